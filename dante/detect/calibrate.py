"""Build an index and a threshold from three disjoint sets of quiet windows."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.calibration import Calibration, Threshold, index_hash
from dante.detect.embedder import Embedded, Embedder
from dante.detect.score import Background, Scale
from dante.profile import FULL_RATE, Profile
from dante.signal.boxes import box_bank
from dante.signal.frames import tiling_for
from dante.signal.images import (
    Rendered,
    brightest_channel,
    live_patches,
    live_pixels,
    render_blocks,
)
from dante.signal.medians import lower_median
from dante.strain.bands import Band
from dante.strain.quality import audit_limits
from dante.strain.spans import Span
from dante.strain.windows import Block

SHARE_READ, FEWEST_READ = 0.03, 24
QUIET_LIMIT = 21.5
"""Gaussian noise reaches this significance in about one 32 s window in a thousand.

Lower would cut the noise's own tail; higher would let faint glitches raise a threshold.
"""
Sample = Callable[[], Sequence[Block]]
"""A sample reads some strain. It is called only when needed, and at most twice."""


def quiet_windows(rendered: Rendered) -> list[bool]:
    """Tell for each window of one block whether no tile and no box stands out."""
    frames, boxes = rendered.frames, rendered.boxes
    steady = lower_median(boxes) - box_bank(frames.tiling, frames.scan, boxes.device).bonuses
    # A line is part of the noise if it lasts all through its window, and most windows have one.
    usual = lower_median(steady.amax(1))
    passing = boxes.amax(-1) - 3 * steady.clamp(max=usual)
    tiles = brightest_channel(rendered.significance, frames.scan).amax((1, 2))
    return (torch.maximum(tiles, passing.amax(1)) < QUIET_LIMIT).tolist()


def reading_allowance(shards: int, profile: Profile) -> tuple[int, int]:
    """Give how many of a detector's shards calibration reads at will, and how many at most.

    It reads 3% of them, and at least 24. A small run's other shards are read only if those hold
    too few quiet windows, whereas a large run is never read twice in search of quiet time.
    """
    of_large_run, of_small_run = int(SHARE_READ * shards), FEWEST_READ * profile.spacing
    return (of_large_run, of_large_run) if of_large_run > of_small_run else (of_small_run, shards)


def calibrate_indexes(
    samples: Sequence[Sample],
    ifo: str | None,
    rate: int,
    embedder: Embedder,
    allowance: int,
    on_quiet: Callable[[int], object],
    given: Sequence[NDArray[np.float16]] = (),
    vetoes: Callable[[Block], Sequence[Span]] = lambda block: (),
) -> list[Calibration]:
    """Calibrate a new index, and then the `given` ones, on the strain at `rate` in `samples`.

    The list is empty if too little strain is quiet. Past the first `allowance` samples, reading
    stops once the fewest windows that will do are found. Whole blocks go to the index, the
    threshold or the held-out set, so that these share no window and no spectrum. No window is used
    that meets one of its block's `vetoes`. Without `ifo`, the result is a Gaussian reference.
    """
    profile, device = embedder.profile, embedder.encoder.device
    settings = profile.calibration

    def usable(block: Block) -> Embedded:
        """Give the block's windows that are whole, sound, quiet and allowed."""
        rendered = render_blocks([block], profile.scan, device)
        numbers = list(range(len(block.windows)))
        if ifo:  # simulated windows are all that, and independent without a guard time
            numbers = _usable_windows(rendered, profile, vetoes(block))
        on_quiet(len(numbers))
        return embedder.embed(rendered, numbers)

    def blocks(count: Callable[[], int], fewest: int, most: int) -> Iterator[Block]:
        for number, sample in enumerate(samples):
            if count() >= (most if number < allowance else fewest):
                return
            at_rate = (block for block in sample() if block.stretch.rate == rate)
            yield from takewhile(lambda _: count() < most, at_rate)

    used: set[Span] = set()
    index_windows = 0

    def index_tokens() -> Iterator[Tensor]:
        nonlocal index_windows
        # A little over its share of the blocks, so that the index is not the first to run short.
        stride = max(int(0.85 * settings.fewest_windows / settings.index_windows[0]), 2)
        every_block = blocks(lambda: index_windows, *settings.index_windows)
        for block in islice(every_block, 0, None, stride):
            used.add(block.windows[0])
            tokens = usable(block).tokens
            index_windows += len(tokens)
            yield tokens

    indexes = [embedder.summarise(index_tokens(), settings.centroids)]
    if index_windows < settings.index_windows[0]:
        return []
    indexes += [torch.from_numpy(centroids).to(device) for centroids in given]

    background: list[Tensor] = []
    held_out: list[Tensor] = []

    def smaller() -> list[Tensor]:
        return min(background, held_out, key=len)

    for block in blocks(lambda: len(smaller()), *settings.background_windows):
        if block.windows[0] not in used:
            quiet = usable(block)
            maps = [quiet.scores(centroids.float()) for centroids in indexes]
            smaller().extend(torch.stack(maps, dim=1))  # [window, index, row, column]
    if len(smaller()) < settings.background_windows[0]:
        return []

    def calibration(index: int) -> Calibration:
        own, tests = (torch.stack([w[index] for w in part]) for part in (background, held_out))
        arrays = indexes[index].cpu().numpy(), own.half().numpy()
        threshold = _state_threshold(*arrays, tests, index_windows, ifo, rate, profile)
        return Calibration(threshold, *arrays)

    return list(map(calibration, range(len(indexes))))


def _usable_windows(rendered: Rendered, profile: Profile, vetoed: Sequence[Span]) -> list[int]:
    window = profile.scan.window
    faults = audit_limits({"whitened_rms": np.array(rendered.whitened.rms)})
    verdicts = zip(rendered.windows, faults, quiet_windows(rendered), strict=True)
    return [
        number
        for number, (span, fault, quiet) in enumerate(verdicts)
        if span.duration == window and quiet and not fault
        if span.start // window % profile.spacing == 0 and not any(map(span.overlaps, vetoed))
    ]


def _state_threshold(
    centroids: NDArray[np.float16],
    maps: NDArray[np.float16],
    held_out: Tensor,
    index_windows: int,
    ifo: str | None,
    rate: int,
    profile: Profile,
) -> Threshold:
    from scipy.stats import binomtest

    scan, settings = profile.scan, profile.calibration
    background = Background(maps, settings)

    def scale(rate: int, seconds: float) -> Scale:
        cpu = torch.device("cpu")
        live = live_pixels(
            tiling_for(scan, rate, cpu), [Span(0, seconds)], [Band(0, rate / 2)], scan, cpu
        )
        return background.scale(live_patches(live, scan)[0])

    whole = scale(rate, scan.window)
    alarms = binomtest(int((whole.score(held_out) > whole.threshold).sum()), len(held_out))
    lengths = [scan.window / parts for parts in (1, 2, 4, 8)]
    return Threshold(
        ifo=ifo,
        background="native" if ifo else "gaussian",
        profile_hash=profile.calibration_hash,
        index_hash=index_hash(centroids, maps),
        sample_rate=rate,
        threshold=whole.threshold,
        interval=list(whole.interval),
        by_rate_and_seconds={
            str(slower): {f"{seconds:g}": scale(slower, seconds).threshold for seconds in lengths}
            for slower in (FULL_RATE, FULL_RATE // 2, FULL_RATE // 4)
            if slower <= rate
        },
        false_alarm_rate=settings.false_alarm_rate,
        index_windows=index_windows,
        background_windows=len(maps),
        held_out_windows=len(held_out),
        held_out_rate=float(alarms.statistic),
        held_out_interval=[float(bound) for bound in alarms.proportion_ci()],
    )
