"""Strain files as other programs write them, and what DANTE makes of a folder."""

import gzip
import itertools

import h5py
from helpers import T0

from dante.profile import DEFAULT
from dante.sources.folder import LocalSource
from dante.strain.files import Selection
from dante.strain.ingest import read_ahead
from dante.strain.plan import SHARD_SECONDS, make_plan
from dante.strain.spans import ALL_TIME
from dante.strain.stretches import read_strain


def write_series(path, stretch, name="H1:STRAIN", start=None, **storage):
    """gwpy's layout. `storage` goes to h5py."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(name, data=stretch.samples, **storage)
        dataset.attrs.update(x0=start or stretch.start, dx=1 / stretch.rate, xunit="s")
    return path


def write_text(path, stretch, edit=lambda text: text):
    """GWOSC's text format."""
    text = (
        "# Gravitational wave strain for GW170817_CLN_V1 for H1 (see http://losc.ligo.org)\n"
        f"# This file has {stretch.rate} samples per second\n"
        f"# starting GPS {stretch.start:.0f} duration {stretch.span.duration:.0f}\n"
    ) + "".join(f"{sample:.16e}\n" for sample in stretch.samples.tolist())
    content = edit(text).encode()
    path.write_bytes(gzip.compress(content, 1) if path.suffix.lower() == ".gz" else content)
    return path


def read_all(*roots):
    source = LocalSource(*roots)
    return read_strain(source, source.files(Selection()), ALL_TIME).stretches


def ingested(folder, selection=None, shard_seconds=SHARD_SECONDS):
    """The plan, and the strain of each of its shards."""
    source = LocalSource(folder)
    plan = make_plan(source, selection or Selection(), DEFAULT.scan, shard_seconds)
    return plan, [strain for _, strain in read_ahead(source, plan, DEFAULT.scan)]


def timeline(folder, selection=None, shard_seconds=SHARD_SECONDS):
    """(start, end, reason) from T0, with neighbours of one reason joined; None is analysed.

    Fails unless each instant is there exactly once.
    """
    plan, shards = ingested(folder, selection, shard_seconds)
    rows = list(plan.skips["H1"])
    for divided in shards:
        rows += [(span, None) for block in divided.blocks for span in block.windows]
        rows += [(window.span, window.reason) for window in divided.skipped]
    rows.sort(key=lambda row: row[0])
    assert all(a[0].end == b[0].start for a, b in itertools.pairwise(rows))
    groups = ((reason, list(group)) for reason, group in itertools.groupby(rows, lambda r: r[1]))
    return [(group[0][0].start - T0, group[-1][0].end - T0, reason) for reason, group in groups]
