"""Time the report, `dante similar` and `dante show` on a made-up release of a million events.

PYTHONPATH=tests python benchmarks/reading.py FOLDER [EVENTS]

FOLDER must not exist, and takes about 11 GB for a million events.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from fake_release import fake_release
from helpers import dante

from dante.release.arrays import blocks, take
from dante.report.site import write_report

FAMILIES = 100
QUERIES = 20
NEIGHBOURS = 10


def timed(name, work):
    wall, processor = time.perf_counter(), processor_seconds()
    result = work()
    used = processor_seconds() - processor
    print(f"{name}: {time.perf_counter() - wall:.1f} s wall, {used:.1f} s of processor time")
    return result


def processor_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def recall(release, rows):
    """The share of the true nearest neighbours that `similar` finds."""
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


def main(folder, events=1_000_000):
    events = int(events)
    release = fake_release(
        Path(folder),
        events=events,
        families=FAMILIES,
        compared=False,
        cells=events // 75,
        length=1152,
        report=lambda release: timed("report", lambda: write_report(release)),
    )
    files = [path for path in (release.path / "report").rglob("*") if path.is_file()]
    largest = max(path.stat().st_size for path in files)
    print(f"report: {len(files)} files, the largest of {largest / 1e3:.0f} kB")

    event = release.events.row(events // 2, named=True)
    for command, subject in (("similar", event["event_id"]), ("show", event["time"])) * 3:
        timed(command, lambda c=command, s=subject: dante(c, release.path, s)).check_returncode()
    rows = np.random.default_rng(0).integers(events, size=QUERIES).tolist()
    print(f"similar finds {recall(release, rows):.1%} of the {NEIGHBOURS} nearest neighbours")


if __name__ == "__main__":
    main(*sys.argv[1:])
