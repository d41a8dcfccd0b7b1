"""Catalogues of noise transients in gravitational-wave strain.

`scan` finds the events in your own files, and `open_release` reads a published catalogue.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dante.api import Scan, scan
    from dante.errors import DanteError
    from dante.profile_file import load_profile
    from dante.release.read import Release, open_release, verify
    from dante.transfer.download import download

__all__ = [
    "DanteError",
    "Release",
    "Scan",
    "download",
    "load_profile",
    "open_release",
    "scan",
    "verify",
]

# Imported on first use: reading a release must not wait for torch, nor a bare scan need polars.
_MODULES = {
    "DanteError": "errors",
    "Release": "release.read",
    "Scan": "api",
    "download": "transfer.download",
    "load_profile": "profile_file",
    "open_release": "release.read",
    "scan": "api",
    "verify": "release.read",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'dante' has no attribute {name!r}")
        return getattr(import_module(f"dante.{_MODULES[name]}"), name)
