"""The main job's parameters are listed once, for both Prefect's form and the command line."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar

from dante.errors import DanteError
from dante.sources import DEFAULT_CACHE_GB

Fields = ParamSpec("Fields")
Form = TypeVar("Form")
Result = TypeVar("Result")


@dataclass(frozen=True)
class About:
    """This describes a parameter to both Prefect's form and `--help`, and imports neither."""

    text: str
    metavar: str | None = None
    least: float | None = None

    def __get_pydantic_json_schema__(
        self, schema: object, handler: Callable[[object], dict[str, Any]]
    ) -> dict[str, Any]:
        bound = {} if self.least is None else {"minimum": self.least}
        return {**handler(schema), "description": self.text, **bound}


STORE = About("Folder for working data and releases; the same path on every worker.", "DIR")
DESTINATION = About("A folder or s3:// URL to which releases are copied.", "URL")
PROFILE = About("A profile's name, or a TOML file.")
DEVICE = About("For calibration and scan: auto, cpu, cuda or cuda:N.")
WEIGHTS = About("Folder with DINOv2's model.safetensors; else $DANTE_WEIGHTS, or the hub.", "DIR")
MERGERS = About("A table of further mergers, with their names and times.", "FILE")

StoreFolder = Annotated[str, STORE]
Destination = Annotated[str | None, DESTINATION]


@dataclass(frozen=True)
class Request:
    """A request holds a run's parameters as plain values, so that it can be sent to a worker."""

    source: Annotated[str, About("A GWOSC run such as O4a, or a folder of strain.")]
    store: StoreFolder = "store"
    detectors: Annotated[list[str] | None, About("Only these, such as L1.", "IFO")] = None
    start: Annotated[str | None, About("GPS, or UTC such as 2023-05-24T15:00.", "TIME")] = None
    end: Annotated[str | None, About("GPS or UTC, not included.", "TIME")] = None
    profile: Annotated[str, PROFILE] = "default"
    exclude: Annotated[list[str] | None, About("Files whose time is skipped.", "FILE")] = None
    recalibrate: Annotated[bool, About("Build indexes and thresholds again.")] = False
    reference: Annotated[str | None, About("The release that says what is known.", "DIR")] = None
    labels: Annotated[str | None, About("A Gravity Spy table, to label families.", "FILE")] = None
    names: Annotated[str | None, About("A table of your own names for families.", "FILE")] = None
    mergers: Annotated[str | None, MERGERS] = None
    publish_to: Destination = None
    device: Annotated[str, DEVICE] = "auto"
    weights: Annotated[str | None, WEIGHTS] = None
    cache_gb: Annotated[
        float, About("Gigabytes of GWOSC's files to keep in the store.", least=0.001)
    ] = DEFAULT_CACHE_GB
    # A group may download the file on each side of it again: 2 in 32 stays under a tenth.
    shards_per_job: Annotated[
        int, About("Shards, of up to 4,096 s, in each job for the GPU pool.", least=1)
    ] = 32

    def require_absolute_paths(self) -> None:
        """Refuse relative paths, since each worker of a deployment has its own temporary folder."""
        for path in (self.store, self.publish_to):
            if path and "://" not in path and not Path(path).is_absolute():
                raise DanteError(f"{path}: workers can share only a folder with an absolute path")


def takes_fields_of(
    form: Callable[Fields, Form],
    adapt: Callable[[inspect.Parameter], inspect.Parameter | None] = lambda field: field,
) -> Callable[[Callable[[Form], Result]], Callable[Fields, Result]]:
    """Turn a function of one dataclass into a function of its fields, for Prefect or typer to show.

    `adapt` may describe a field otherwise, or leave it out.
    """
    fields = list(filter(None, map(adapt, inspect.signature(form).parameters.values())))

    def decorate(function: Callable[[Form], Result]) -> Callable[Fields, Result]:
        @wraps(function)
        def of_fields(*args: Fields.args, **kwargs: Fields.kwargs) -> Result:
            return function(form(*args, **kwargs))

        of_fields.__signature__ = inspect.Signature(fields)  # type: ignore[attr-defined]
        of_fields.__annotations__ = {field.name: field.annotation for field in fields}
        return of_fields

    return decorate
