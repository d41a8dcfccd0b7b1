"""The parameters of the main job: the one list from which its form is made."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, ParamSpec, TypeVar

from pydantic import Field

from dante.errors import DanteError
from dante.gwosc import DEFAULT_CACHE_GB

Fields = ParamSpec("Fields")
Form = TypeVar("Form")
Result = TypeVar("Result")

StoreFolder = Annotated[
    str, Field(description="Folder for working data and releases; the same path on every worker.")
]
Destination = Annotated[
    str | None, Field(description="A folder or s3:// URL to which releases are copied.")
]


@dataclass(frozen=True)
class Request:
    """In the words of a command line or a form, so that it can be sent to another worker."""

    source: Annotated[str, Field(description="A GWOSC run such as O4a, or a folder of strain.")]
    store: StoreFolder = "store"
    detectors: Annotated[
        list[str] | None, Field(description="Only these detectors, such as L1. Empty for all.")
    ] = None
    start: Annotated[
        str | None, Field(description="GPS seconds, or UTC such as 2023-05-24T15:00.")
    ] = None
    end: Annotated[str | None, Field(description="GPS seconds or UTC, not included.")] = None
    profile: Annotated[str, Field(description="A profile's name, or a TOML file.")] = "default"
    exclude: Annotated[
        list[str] | None, Field(description="Names of files whose time is recorded as skipped.")
    ] = None
    recalibrate: Annotated[bool, Field(description="Build indexes and thresholds again.")] = False
    reference: Annotated[
        str | None, Field(description="Folder of the release that says what is known.")
    ] = None
    labels: Annotated[str | None, Field(description="A Gravity Spy table, to label families.")] = (
        None
    )
    names: Annotated[str | None, Field(description="A table of your own names for families.")] = (
        None
    )
    publish_to: Destination = None
    device: Annotated[
        str, Field(description="For calibration and scan: auto, cpu, cuda or cuda:N.")
    ] = "auto"
    weights: Annotated[str | None, Field(description="Folder with DINOv2's model.safetensors.")] = (
        None
    )
    cache_gb: Annotated[
        float, Field(gt=0, description="Gigabytes of GWOSC's files to keep in the store.")
    ] = DEFAULT_CACHE_GB
    # A group may download the file on each side of it again: 2 in 32 stays under a tenth.
    shards_per_job: Annotated[
        int, Field(gt=0, description="Shards, of up to 4,096 s, in each job for the GPU pool.")
    ] = 32

    def require_absolute_paths(self) -> None:
        """For a deployment's run, whose workers each have a passing folder of their own."""
        for path in (self.store, self.publish_to):
            if path and "://" not in path and not Path(path).is_absolute():
                raise DanteError(f"{path}: workers can share only a folder with an absolute path")


def takes_fields_of(
    form: Callable[Fields, Form],
) -> Callable[[Callable[[Form], Result]], Callable[Fields, Result]]:
    """Turn a function of one dataclass into a function of its fields, which Prefect can show."""

    def decorate(function: Callable[[Form], Result]) -> Callable[Fields, Result]:
        @wraps(function)
        def of_fields(*args: Fields.args, **kwargs: Fields.kwargs) -> Result:
            return function(form(*args, **kwargs))

        of_fields.__signature__ = inspect.signature(form)  # type: ignore[attr-defined]
        of_fields.__annotations__ = form.__annotations__
        return of_fields

    return decorate
