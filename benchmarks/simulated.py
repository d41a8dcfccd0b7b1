"""Simulated sources on disk, and the main job run on them as a user would."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import Glitch, simulate
from dante.simulate.noise import Noise
from dante.strain.plan import SHARD_SECONDS
from dante.strain.spans import Span

START = 330_000 * SHARD_SECONDS


def write_source(folder: Path, noise: Noise, span: Span, glitches: Sequence[Glitch] = ()) -> Path:
    """Write gzipped H1 files on GWOSC's grid, unless `folder` is there from an earlier run."""
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        for piece in span.split(SHARD_SECONDS):
            write_gwosc_file(unfinished, "H1", simulate(noise, piece, glitches))
        unfinished.rename(folder)
    return folder


def dante_run(source: Path, store: Path, *options: str) -> Path:
    """Call `dante run`, and give the folder of the release that it publishes."""
    command = [Path(sys.executable).with_name("dante"), "run", source, "--store", store, *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path(output.splitlines()[-1])
