"""Profiles by name, or from a TOML file that lists only what differs from the default."""

import json
import tomllib
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dante.errors import DanteError
from dante.profile import DEFAULT, Profile

NAMED = {"default": DEFAULT}


def load_profile(name: str) -> Profile:
    if name.lower() in NAMED:
        return NAMED[name.lower()]
    if not Path(name).is_file():
        raise DanteError(f"{name}: neither a profile ({', '.join(NAMED)}) nor a file")
    try:
        settings = tomllib.loads(Path(name).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise DanteError(f"{name}: not TOML in UTF-8 ({error})") from error
    return parse_profile(settings, name)


def parse_profile(settings: dict[str, Any], origin: str) -> Profile:
    try:
        # As JSON, where strict validation still takes a list for a tuple.
        text = json.dumps(settings, default=str)
        return TypeAdapter(Profile).validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        cause = "no such setting" if first["type"].startswith("unexpected") else first["msg"]
        raise DanteError(f"{origin}: {'.'.join(map(str, first['loc']))}: {cause}") from error
    except DanteError as error:
        raise DanteError(f"{origin}: {error}") from error
