"""Several commands share these options."""

from inspect import Parameter
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from dante.pipeline.request import DESTINATION, DEVICE, MERGERS, PROFILE, STORE, WEIGHTS, About


def _option(about: About, *flags: str, note: str = "") -> object:
    return Option(*flags, help=about.text + note, metavar=about.metavar, min=about.least)


Store = Annotated[Path, _option(STORE)]
Device = Annotated[str, _option(DEVICE)]
Weights = Annotated[Path | None, _option(WEIGHTS)]
Mergers = Annotated[Path | None, _option(MERGERS)]
ProfileName = Annotated[str | None, _option(PROFILE)]
PublishTo = Annotated[str | None, _option(DESTINATION)]
ReleaseFolder = Annotated[
    Path, Argument(metavar="RELEASE", help="A release's folder, or a dataset's for its latest.")
]


def on_command_line(field: Parameter) -> Parameter | None:
    """Turn a field of `Request` into an argument or an option."""
    kind, about = get_args(field.annotation)
    if field.name == "shards_per_job":  # only a deployment has a GPU pool
        return None
    if field.default is field.empty:
        return field.replace(annotation=Annotated[kind, Argument(help=about.text)])
    flag = "--detector" if field.name == "detectors" else f"--{field.name.replace('_', '-')}"
    note = " May be repeated." if kind == list[str] | None else ""
    return field.replace(annotation=Annotated[kind, _option(about, flag, note=note)])
