"""Profiles by name, or from a TOML file that lists only what differs from a named one."""

import json
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dante.errors import DanteError
from dante.profile import NAMED, Profile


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
        text = json.dumps(_on_base(_lower_case(settings)), default=str, allow_nan=False)
        return TypeAdapter(Profile).validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        cause = "no such setting" if first["type"].startswith("unexpected") else first["msg"]
        raise DanteError(f"{origin}: {'.'.join(map(str, first['loc']))}: {cause}") from error
    except ValueError as error:
        raise DanteError(f"{origin}: no setting may be nan or inf") from error
    except DanteError as error:
        raise DanteError(f"{origin}: {error}") from error


def _on_base(changes: dict[str, Any]) -> dict[str, Any]:
    """Give all the settings of the profile that `changes` names as its base, with those changes."""
    base = str(changes.pop("base", "default"))
    if base not in NAMED:
        raise DanteError(f"base: {base} is none of the profiles {', '.join(NAMED)}")
    settings = asdict(NAMED[base])
    for section, values in changes.items():
        settings[section] = settings.get(section, {}) | values if type(values) is dict else values
    return settings


def _lower_case(value: Any) -> Any:
    if isinstance(value, dict):
        keys = [key.lower() for key in value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise DanteError(f"{twice[0]}: given twice")
        return dict(zip(keys, map(_lower_case, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_lower_case, value))
    return value.lower() if isinstance(value, str) else value
