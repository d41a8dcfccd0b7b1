"""The download cache and the downloads ahead of the scan, against the stand-in."""

import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
from gwosc_standin import GwoscStandIn

from dante.errors import DanteError
from dante.profile import FULL_RATE
from dante.retries import Patience
from dante.sources.cache import DownloadCache, largest_size, locked
from dante.sources.gwosc import GwoscSource
from dante.sources.prefetch import FILES_AHEAD, PARALLEL_DOWNLOADS, POLL_SECONDS, prefetch
from dante.strain.files import Selection
from dante.strain.stretches import Stretch, read_strain

START = 1368195072.0
HASTY = Patience(attempts=3, first_wait=0.01, stall=0.3)
SETTLE_SECONDS = 3 * POLL_SECONDS


@pytest.fixture
def gwosc():
    with GwoscStandIn() as standin:
        yield standin


@pytest.fixture
def publish(gwosc, tmp_path):
    """Publishes consecutive files of 2 s, and gives them with a cache that has room for some."""

    def publish(count, room=100, detectors=("H1",), patience=HASTY):
        random = np.random.default_rng(0)
        for ifo in detectors:
            for number in range(count):
                samples = 1e-21 * random.standard_normal(2 * FULL_RATE)
                gwosc.add_file("O4a", ifo, Stretch(START + 2 * number, FULL_RATE, samples))
        files = GwoscSource("O4a", DownloadCache(tmp_path)).files(Selection())
        return files, DownloadCache(tmp_path / "cache", room * largest_size(files[0]), patience)

    return publish


def read(cache, file):
    with cache.open(file) as path:
        return path.read_bytes()


def cached(cache):
    return {path.name for path in cache.folder.glob("*/*.hdf5")}


def names(files):
    return {file.name for file in files}


def disk_use(cache):
    return sum(path.stat().st_size for path in cache.folder.glob("*/*"))


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


READER = """
import pickle, sys, time
cache, file, marker = pickle.load(sys.stdin.buffer)
with cache.open(file):
    marker.touch()
    time.sleep(60)
"""


@contextmanager
def reader_process(cache, file, marker):
    """Another process, which opens `file`, touches `marker` and is killed as the context ends."""
    with subprocess.Popen([sys.executable, "-c", READER], stdin=subprocess.PIPE) as process:
        pickle.dump((cache, file, marker), process.stdin)
        process.stdin.close()
        try:
            yield
        finally:
            process.kill()


LASTING_CAUSES = {
    "unavailable": "503",
    "throttle": "429",
    "drop": "closed connection",
    "stall": "timed out",
    "truncate": "IncompleteRead",
    "corrupt": "arrived as md5:",
    "html": "HTML page",
    "endless": "more than the [0-9,]+ bytes",
}


@pytest.mark.parametrize("fault", LASTING_CAUSES)
def test_a_download_outlasts_a_passing_fault(gwosc, publish, fault):
    (file,), cache = publish(1)
    sound = read(cache, file)
    cache.clear()
    gwosc.retry_after = "soon"
    gwosc.fail(file.name, fault, times=2)
    assert read(cache, file) == sound
    assert gwosc.downloads[file.name] == 4


@pytest.mark.parametrize(("fault", "cause"), LASTING_CAUSES.items())
def test_a_lasting_fault_names_file_and_cause_and_leaves_nothing(gwosc, publish, fault, cause):
    (file,), cache = publish(1)
    gwosc.retry_after = "0"
    gwosc.fail(file.name, fault)
    with pytest.raises(DanteError, match=f"{file.name}: .*attempt 3: .*{cause}"):
        read(cache, file)
    assert disk_use(cache) == 0


def test_a_missing_file_is_asked_for_once(gwosc, publish):
    (file,), cache = publish(1)
    gwosc.fail(file.name, "missing")
    with pytest.raises(DanteError, match=f"{file.name}: .*404"):
        read(cache, file)
    assert gwosc.downloads[file.name] == 1


def test_waits_double(gwosc, publish):
    (file,), cache = publish(1, patience=Patience(first_wait=0.05))
    gwosc.fail(file.name, "unavailable", times=4)
    began = time.monotonic()
    read(cache, file)
    assert time.monotonic() - began >= 0.05 * (1 + 2 + 4 + 8)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(gwosc, publish, as_date):
    (file,), cache = publish(1)
    began = time.time()
    gwosc.retry_after = formatdate(began + 2, usegmt=True) if as_date else "1"
    gwosc.fail(file.name, "throttle", times=1)
    read(cache, file)
    assert time.time() - began >= 1


def test_a_copy_damaged_on_disk_is_fetched_again(gwosc, publish):
    (file,), cache = publish(1)
    sound = read(cache, file)
    with cache.open(file) as path:
        time.sleep(0.02)  # File times move in ticks.
        path.write_bytes(sound[::-1])
    assert read(cache, file) == sound
    assert gwosc.downloads[file.name] == 2


def test_a_cache_that_cannot_be_written_is_named(publish):
    (file,), cache = publish(1)
    cache.folder.touch()
    with pytest.raises(DanteError, match=f"{cache.folder}: .*download cache"):
        read(cache, file)
    with pytest.raises(DanteError, match="download cache"), prefetch(cache, [file]):
        read(cache, file)


def test_a_disk_that_fills_is_named_at_once_and_nothing_is_left(gwosc, publish, monkeypatch):
    (file,), cache = publish(1)
    partial, real_open = cache.entry(file).partial, Path.open

    def open_on_full_disk(path, mode="r", **options):
        return real_open(
            Path("/dev/full") if (path, mode) == (partial, "r+b") else path, mode, **options
        )

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_on_full_disk)
        with pytest.raises(DanteError, match=f"{file.name}: cannot be saved .*No space left"):
            read(cache, file)
    assert (gwosc.downloads[file.name], disk_use(cache)) == (1, 0)
    assert read(cache, file)


def test_threads_and_processes_share_one_download(gwosc, publish, tmp_path):
    (file,), cache = publish(1, patience=Patience())
    gwosc.fail(file.name, "stall")
    with reader_process(cache, file, tmp_path / "opened"), ThreadPoolExecutor(6) as threads:
        wait_until(lambda: gwosc.downloads)
        copies = [threads.submit(read, cache, file) for _ in range(6)]
        time.sleep(SETTLE_SECONDS)
        gwosc.heal()
        assert len({copy.result() for copy in copies}) == 1
        wait_until((tmp_path / "opened").exists)
    assert gwosc.downloads[file.name] == 1


def test_a_killed_download_leaves_no_file_and_blocks_nobody(gwosc, publish, tmp_path):
    (file,), cache = publish(1, patience=Patience())
    gwosc.fail(file.name, "stall", times=1)
    with reader_process(cache, file, tmp_path / "opened"):
        wait_until(lambda: gwosc.downloads)
    assert not cached(cache)
    assert len(read(cache, file)) == disk_use(cache)


def test_a_file_in_use_is_kept_until_its_process_dies(publish, tmp_path):
    (first, *others), cache = publish(8, room=2)
    with reader_process(cache, first, tmp_path / "opened"):
        wait_until((tmp_path / "opened").exists)
        for file in others:
            read(cache, file)
            assert disk_use(cache) <= cache.capacity
        cache.clear()
        assert cached(cache) == {first.name}
    size = disk_use(cache)
    assert cache.clear() == size
    assert not cached(cache)


def test_the_file_read_longest_ago_goes_first(publish):
    (a, b, c), cache = publish(3, room=2)
    for file in a, b, a, c:
        read(cache, file)
        time.sleep(0.02)
    assert cached(cache) == names([a, c])


def test_open_files_may_pass_the_capacity_but_not_for_long(publish):
    (*files, last), cache = publish(4, room=1)
    with ExitStack() as stack:
        paths = [stack.enter_context(cache.open(file)) for file in files]
        assert all(path.exists() for path in paths)
    read(cache, last)
    assert cached(cache) == {last.name}


def test_downloads_ahead_run_in_parallel_and_in_order(gwosc, publish):
    files, cache = publish(12, patience=Patience())
    gwosc.fail(".hdf5", "stall")
    with prefetch(cache, files):
        wait_until(lambda: len(gwosc.downloads) >= PARALLEL_DOWNLOADS)
        assert set(gwosc.downloads) == names(files[:PARALLEL_DOWNLOADS])
        gwosc.heal()
        wait_until(lambda: cached(cache) == names(files[:FILES_AHEAD]))
        read(cache, files[0])
        wait_until(lambda: cached(cache) == names(files[: FILES_AHEAD + 1]))
        time.sleep(SETTLE_SECONDS)
    assert gwosc.downloads.total() == FILES_AHEAD + 1


def test_unread_files_are_not_evicted_until_the_context_ends(gwosc, publish):
    files, cache = publish(20, room=6)
    with prefetch(cache, files[:10]):
        wait_until(lambda: cached(cache) == names(files[:3]))
        for file in files[10:]:
            read(cache, file)
        assert cached(cache) & names(files[:10]) == names(files[:3])
        assert disk_use(cache) <= cache.capacity
    cache.clear()
    assert not cached(cache)


def test_several_prefetchers_together_leave_half_the_cache_to_readers(gwosc, publish):
    files, cache = publish(18, room=6)
    with prefetch(cache, files[:6]), prefetch(cache, files[6:12]), prefetch(cache, files[12:]):
        wait_until(lambda: len(cached(cache)) >= 3)
        time.sleep(SETTLE_SECONDS)
        assert disk_use(cache) <= cache.capacity / 2


def test_skipped_files_do_not_stop_the_downloads_ahead(gwosc, publish):
    files, cache = publish(40)
    with prefetch(cache, files):
        for file in files[::2]:
            wait_until(lambda file=file: file.name in cached(cache))
            read(cache, file)


def test_a_failure_ahead_is_reported_by_the_reader_alone(gwosc, publish):
    (bad, good), cache = publish(2)
    gwosc.fail(bad.name, "corrupt")
    with prefetch(cache, [bad, good]):
        wait_until(lambda: cached(cache) == {good.name})
        with pytest.raises(DanteError, match=bad.name):
            read(cache, bad)


def test_leaving_the_context_cuts_a_long_wait_short(gwosc, publish):
    files, cache = publish(1)
    gwosc.retry_after = "30"
    gwosc.fail(".hdf5", "throttle")
    began = time.monotonic()
    with prefetch(cache, files):
        wait_until(lambda: gwosc.downloads)
        time.sleep(SETTLE_SECONDS)
    assert time.monotonic() - began < 10
    assert gwosc.downloads.total() == 1


@pytest.mark.parametrize("readers", [1, 3])
def test_a_run_far_larger_than_the_cache_downloads_little_more_than_itself(gwosc, publish, readers):
    files, cache = publish(60, room=10, detectors=("H1", "L1"))
    sizes, uses = {}, []

    def neighbourhood(own):
        return [f for f in files if f.ifo == own.ifo and f.span.overlaps(own.span.padded(1))]

    def scan_shard(own):
        source = GwoscSource("O4a", cache)
        assert read_strain(source, neighbourhood(own), own.span.padded(1)).stretches
        sizes[own] = len(read(cache, own))
        with locked(cache.folder / "ledger.lock"):
            uses.append(disk_use(cache))

    order = [file for own in files for file in neighbourhood(own)]
    with prefetch(cache, order), ThreadPoolExecutor(readers) as threads:
        list(threads.map(scan_shard, files))
    assert sum(sizes.values()) > 7 * cache.capacity
    assert gwosc.strain_bytes_sent < 1.1 * sum(sizes.values())
    assert max(uses) <= cache.capacity
