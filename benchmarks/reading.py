"""Time all that reads a release, on a made-up one of any size.

    PYTHONPATH=tests python benchmarks/reading.py FOLDER --events 1000000

FOLDER must not exist. With the downloaded copy it takes about 22 GB for a million events.
Commands are timed with their start, and each figure but the report's is the best of three.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from fake_release import fake_release
from helpers import dante
from tiny_releases import web_server

from dante.release.arrays import blocks, take
from dante.report.site import write_report

MOST_FAMILIES = 100
QUERIES = 20
NEIGHBOURS = 10
REPEATS = 3
OPEN = "import sys, dante; r = dante.open_release(sys.argv[1]); r.events, r.families, r.windows"


def timed(name, work, who=resource.RUSAGE_CHILDREN, repeats=REPEATS, prepare=lambda: None):
    def clocks():
        usage = resource.getrusage(who)
        return np.array([time.perf_counter(), usage.ru_utime + usage.ru_stime])

    runs = []
    for _ in range(repeats):
        prepare()
        before = clocks()
        work()
        runs.append(clocks() - before)
    wall, processor = np.min(runs, axis=0)
    print(f"{name:32}{wall:7.2f} s by the clock{processor:7.2f} s of processor time")


def command(*arguments):
    return lambda: dante(*arguments).check_returncode()


def recall(release, rows):
    """Give the share of the true nearest neighbours that `similar` finds."""
    descriptors, ids = release.array("descriptors"), release.events["event_id"]
    targets = take(descriptors, rows).astype(np.float32).T
    cosines = np.concatenate(
        [block @ targets / np.linalg.norm(block, axis=1)[:, None] for block in blocks(descriptors)]
    )
    found = 0
    for row, own in zip(rows, cosines.T, strict=True):
        true = ids[np.argsort(-own)[1 : NEIGHBOURS + 1]]
        found += len(set(true) & set(release.similar(ids[row], NEIGHBOURS)["event_id"]))
    return found / (NEIGHBOURS * len(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    given = parser.parse_args()
    folder, events = given.folder.resolve(), given.events
    release = fake_release(
        folder,
        events=events,
        families=min(MOST_FAMILIES, events // 25),
        compared=False,
        cells=max(events // 75, 2),
        length=1152,
        report=lambda made: timed("report", lambda: write_report(made), resource.RUSAGE_SELF, 1),
    )
    sizes = [path.stat().st_size for path in release.path.rglob("*") if path.is_file()]
    print(f"the release has {events:,} events, {len(sizes):,} files and {sum(sizes) / 1e6:,.0f} MB")

    event, page = release.events.row(events // 2, named=True), folder / "page.html"
    opening = [sys.executable, "-c", OPEN, release.path]
    timed("--help", command("--help"))
    timed("open, with its tables", lambda: subprocess.run(opening, check=True))
    timed("verify", command("verify", release.path))
    timed("show, with pictures", command("show", release.path, event["time"], "--out", page))
    timed("similar", command("similar", release.path, event["event_id"]))
    with web_server(release.path.parents[1]) as server:
        for options in (["--tables"], []):
            timed(
                " ".join(["download", *options, "on loopback"]),
                command("download", server.url, folder / "copy", *options),
                prepare=lambda: shutil.rmtree(folder / "copy", ignore_errors=True),
            )
    rows = np.random.default_rng(0).integers(events, size=QUERIES).tolist()
    print(f"similar finds {recall(release, rows):.1%} of the {NEIGHBOURS} nearest neighbours")


if __name__ == "__main__":
    main()
