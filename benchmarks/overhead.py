"""What the flow costs around the science, in one real `dante run` on simulated strain.

    python benchmarks/overhead.py FOLDER --hours 10      # whole files, with a glitch a minute
    python benchmarks/overhead.py FOLDER --shards 300    # 12 s each, to show what a shard costs

FOLDER keeps the strain for the next time. Each run starts with an empty store.

A thread reads every other thread's stack and processor clock a hundred times a second. Processor
time goes to the kind of work on that stack, imports included; torch's and polars' own threads go
to the kind that has the clock. Science has the clock while any thread is at it, and otherwise the
busiest thread has. All but hashing before the flow's first line is the start, which counts for no
share: the server's own, and the imports that are made meanwhile.
"""

import argparse
import gc
import os
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from multiprocessing import Process
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import walk_stack

START, PREFECT, SCAN, FAMILIES = "start", "Prefect", "read, calibrate, scan", "families, exports"
SCANNING = ("detect", "events", "gwosc", "signal", "simulate", "strain", "studies")
KINDS = {
    "hashing": ("/hashing.py", "/release/checksums.py"),
    "quality checks": ("/expectations/",),
    "report": ("/dante/report/",),
    FAMILIES: ("/dante/families/", "/release/exports.py"),
    SCAN: ("/scanner.py", *(f"/dante/{p}/" for p in SCANNING)),
    "tables and arrays": ("/dante/release/", "/zarr/"),
}
"""A stack's work is the first kind whose files it holds. The rest is Prefect's and its server's."""
OVERHEAD = (PREFECT, "quality checks", "hashing", "report")


def simulate(source, hours, shards):
    from simulated import START as FIRST
    from simulated import write_source

    from dante.simulate.files import write_gwosc_file
    from dante.simulate.glitches import draw_glitches
    from dante.simulate.noise import Noise
    from dante.strain.plan import SHARD_SECONDS
    from dante.strain.spans import Span

    if not shards:
        span = Span(FIRST, FIRST + round(3600 * hours))
        times = range(FIRST + 30, span.end - 30, 60)
        shapes = [("Blip", "Whistle", "ScatteredLight")[n % 3] for n in range(len(times))]
        write_source(source, Noise(11), span, draw_glitches(times, shapes, (10, 300), seed=11))
    elif not source.exists():
        for start in range(FIRST, FIRST + shards * SHARD_SECONDS, SHARD_SECONDS):
            write_gwosc_file(source, "H1", Noise(11).strain(Span(start + 2, start + 14)))


@cache
def rank(file):
    fitting = (n for n, parts in enumerate(KINDS.values()) if any(part in file for part in parts))
    return next(fitting, len(KINDS))


def stacks():
    """Give the code objects on each thread's stack, by the thread's ident."""
    # In Python 3.11, a collection while another thread's frames are read can crash the process.
    thresholds = gc.get_threshold()
    gc.set_threshold(0)
    found = {
        ident: [frame.f_code for frame, _ in walk_stack(top)]
        for ident, top in sys._current_frames().items()
    }
    gc.set_threshold(*thresholds)
    return found


def kind_of(stack):
    return [*KINDS, PREFECT][min(rank(code.co_filename) for code in stack)]


def is_flow(code):
    return code.co_name == "release" and "/flows/" in code.co_filename


def server_use():
    """Give the processor seconds and peak bytes of this process's children."""
    seconds = peak = 0
    for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        ticks = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]
        seconds += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        peak += peak_memory(child)
    return seconds, peak


def peak_memory(process):
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


class Sampler(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.wall, self.processor, self.readings = Counter(), Counter(), {}
        self.done, self.started, self.server_peak = threading.Event(), False, 0

    def since_last(self, clock, reading):
        used, self.readings[clock] = reading - self.readings.get(clock, 0), reading
        return max(used, 0)

    def run(self):
        self.since_last("wall", time.perf_counter())
        self.since_last("process", time.process_time())
        self.since_last(os.getpid(), thread_seconds(os.getpid()))
        while not self.done.wait(0.01):
            with suppress(OSError, IndexError):  # a thread or the server has just ended
                self.sample()

    def sample(self):
        found, used = stacks(), Counter()
        main = found[threading.main_thread().ident]
        self.started = self.started or any(map(is_flow, main))
        for thread in threading.enumerate():
            if thread is not self and thread.ident in found:
                kind = kind_of(found[thread.ident])
                seconds = self.since_last(thread.native_id, thread_seconds(thread.native_id))
                used[kind if self.started or kind == "hashing" else START] += seconds
        owner = SCAN if SCAN in used else max(used, key=used.get)
        if used[owner] < 1e-3 and self.started and owner != SCAN:  # all wait for disk or server
            owner = kind_of(main)
        own = self.since_last("sampler", time.thread_time())
        used[owner] += self.since_last("process", time.process_time()) - own - used.total()
        self.wall[owner] += self.since_last("wall", time.perf_counter())
        self.processor.update(used)
        seconds, peak = server_use()
        self.processor[PREFECT if self.started else START] += self.since_last("server", seconds)
        self.server_peak = max(self.server_peak, peak)


def thread_seconds(native_id):
    # Linux's id for a thread's clock. Unlike pthread_getcpuclockid, it is safe once that has ended.
    return time.clock_gettime(~native_id << 3 | 6)


def print_shares(sampler, shards):
    print(f"\nstart, with the server's: {sampler.wall.pop(START):.1f} s by the clock, ", end="")
    print(f"{sampler.processor.pop(START):.1f} s of processor time")
    print(f"{'':24}{'clock':>16}{'processor':>16}{'for each shard':>16}")
    rows = {kind: [kind] for kind in (*KINDS, PREFECT)}
    rows |= {"overhead": OVERHEAD, "all": list(rows)}
    for name, kinds in rows.items():
        cells = ""
        for seconds in (sampler.wall, sampler.processor):
            part = sum(seconds[kind] for kind in kinds)
            cells += f"{part:8.1f} s{part / seconds.total():6.1%}"
        print(f"{name:24}{cells}{1e3 * part / shards:13.0f} ms")
    print(f"overhead is {', '.join(OVERHEAD)}")
    own, server = peak_memory("self") / 1e9, sampler.server_peak / 1e9
    print(f"peak memory: {own:.2f} GB, and {server:.2f} GB for the server")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--shards", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    source = given.folder / (f"{given.shards}shards" if given.shards else f"{given.hours:g}h")
    # Elsewhere, so that its memory and imports are not this process's.
    simulation = Process(target=simulate, args=(source, given.hours, given.shards))
    simulation.start()
    simulation.join()

    with TemporaryDirectory(dir=given.folder) as store:
        sampler = Sampler()
        sampler.start()
        from dante.cli.app import app

        app(["run", str(source), "--store", store, "--device", given.device], standalone_mode=False)
        sampler.done.set()
        sampler.join()
        print_shares(sampler, len(list(Path(store).glob("work/shards/*"))))


if __name__ == "__main__":
    main()
