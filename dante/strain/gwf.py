"""Strain in frame files, which gwpy reads whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.strain import flags
from dante.strain.series import Series, Unusable, require_floats, strain_channel

LARGEST_FILE = 2**32
"""Bytes; GWOSC's largest has an eighth of this."""


@contextmanager
def open_gwf(path: Path) -> Iterator[Series]:
    from gwpy.io.gwf import get_channel_names
    from gwpy.timeseries import TimeSeries

    if (size := path.stat().st_size) > LARGEST_FILE:
        raise Unusable(f"has {size:,} bytes, and the limit for GWF is {LARGEST_FILE:,}")
    try:
        names = get_channel_names(str(path))
        channel = strain_channel(names)
        strain = TimeSeries.read(path, channel, format="gwf")
    except ImportError as error:
        raise Unusable("reading GWF needs DANTE's `gwf` extra: install dante-gw[gwf]") from error
    require_floats(strain.shape, strain.dtype)

    # A frame does not name its bits, and before O1 the injection bits meant something else.
    masks = {"DQMASK": flags.QUALITY_FLAGS}
    if strain.t0.value > flags.ADVANCED_ERA:
        masks["INJMASK"] = flags.INJECTION_FLAGS
    vetoes = []
    for ending, bits in masks.items():
        if channel.endswith("STRAIN") and (name := channel.replace("STRAIN", ending)) in names:
            mask = TimeSeries.read(path, name, format="gwf")
            vetoes += flags.vetoes(mask.value, bits, float(mask.t0.value))

    def read_into(first: int, out: NDArray[np.float64]) -> None:
        out[:] = strain.value[first : first + len(out)]

    start, step = float(strain.t0.value), float(strain.dt.value)
    yield Series(channel, start, step, len(strain), read_into, tuple(vetoes))
