"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Store = Annotated[Path, Option(metavar="DIR", help="Folder for working data and releases.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Weights = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        envvar="DANTE_WEIGHTS",
        help="Folder with DINOv2's model.safetensors, instead of the Hugging Face hub.",
    ),
]
ReleaseFolder = Annotated[
    Path, Argument(metavar="RELEASE", help="A release's folder, or a dataset's for its latest.")
]
PublishTo = Annotated[
    str | None, Option(metavar="URL", help="A folder or s3:// URL to which releases are copied.")
]
