"""Freeze a new version of the release format: `python tests/frozen/make.py /data/tiny`.

It publishes a tiny simulated release, and writes it and its schema beside this file. The folder is
for working data, and its path stays in the provenance. A frozen version is never made again.
"""

import json
import sys
import tarfile
from pathlib import Path

import numpy as np
from layout import layout

from dante import open_release
from dante.flows.local import prefect_server
from dante.release.schema import FORMAT_VERSION
from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import draw_glitches, simulate
from dante.simulate.noise import Noise, Tone
from dante.strain.spans import Span

SCHEMA = Path(__file__).with_name(f"format-{FORMAT_VERSION}.json")
ARCHIVE = SCHEMA.with_suffix(".tar.gz")
T0 = 341_800 * 4096
# The default, but for a calibration that is small enough to commit.
PROFILE = """
[calibration]
false_alarm_rate = 0.025
centroids = 8
index_windows = [8, 8]
background_windows = [40, 40]
"""


def write_strain(folder, ifo, noise, span, shape, times, **options):
    glitches = draw_glitches(T0 + np.array(times), [shape], snr=(40, 60), seed=noise.seed)
    write_gwosc_file(folder, ifo, simulate(noise, span.shifted(T0), glitches), **options)


def publish(folder):
    """A reference with whistles, and then blips and a new line, so that most tables have rows."""
    before, tiny, store = folder / "before", folder / "tiny", folder / "store"
    write_strain(before, "H1", Noise(1), Span(-512, -256), "Whistle", range(-496, -256, 32))
    blips = range(16, 256, 32)
    write_strain(tiny, "H1", Noise(2, lines=(Tone(300, 1e-22),)), Span(0, 4096), "Blip", blips)
    flagged = {"CBC_CAT1": [Span(64, 80).shifted(T0)]}
    write_strain(tiny, "L1", Noise(3), Span(0, 96), "Blip", [28], flags_off=flagged)
    profile, labels = folder / "small.toml", folder / "labels.csv"
    profile.write_text(PROFILE)
    labels.write_text("ifo,GPStime,label\n" + "".join(f"H1,{T0 + t},Blip\n" for t in blips))
    with prefect_server():
        from dante.flows.release import release

        options = {"profile": str(profile), "device": "cpu"}
        release(str(before), str(store), **options)
        return release(str(tiny), str(store), labels=str(labels), **options)


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def freeze(published):
    SCHEMA.write_text(json.dumps(layout(open_release(published)), indent=2) + "\n")
    with tarfile.open(ARCHIVE, "w:gz") as tar:
        tar.add(published, f"tiny/{published.name}", filter=anonymous)


if __name__ == "__main__":
    if ARCHIVE.exists():
        sys.exit(f"{ARCHIVE} is frozen: raise FORMAT_VERSION first")
    freeze(publish(Path(sys.argv[1]).resolve()))
