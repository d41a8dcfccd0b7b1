"""Building an index and a threshold from three disjoint sets of quiet windows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.calibration import Calibration, Threshold, index_hash
from dante.detect.encoder import Encoder
from dante.detect.excess import DETECTOR_LIMITS, SIMULATION_LIMITS, QuietLimits, quiet_windows
from dante.detect.index import build_index, patch_scores
from dante.detect.labelled import LabelledIndex
from dante.detect.score import Background, Scale
from dante.profile import FULL_RATE, Profile, ScanSettings
from dante.signal.frames import tiling_for
from dante.signal.images import live_patches, live_pixels, render
from dante.strain.checks import audit_limits
from dante.strain.spans import Span
from dante.strain.windows import Block

Sample = Callable[[], Sequence[Block]]
"""Reads some strain. It is called only when needed, and at most twice."""


def calibrate(
    samples: Sequence[Sample],
    ifo: str | None,
    rate: int,
    profile: Profile,
    encoder: Encoder,
    allowance: int,
    on_quiet: Callable[[int], object] = lambda windows: None,
    *,
    labelled: LabelledIndex | None = None,
    vetoes: Callable[[Block], Sequence[Span]] = lambda block: (),
) -> Calibration | None:
    """Calibrate on the strain at `rate` in `samples`, or give None if too little is quiet.

    Past the first `allowance` samples, reading stops once the fewest windows that will do are
    found. Whole blocks go to the index, the threshold or the held-out set, so that these share no
    window and no spectrum. Without `ifo`, the result is a Gaussian reference.

    With `labelled`, the result is that index's, and holds the other as `native`. No window is used
    that meets one of its block's `vetoes`.
    """
    settings = profile.calibration
    limits = DETECTOR_LIMITS if ifo else SIMULATION_LIMITS

    def quiet_tokens(block: Block) -> Tensor:
        # Simulated windows are independent without a guard time.
        spacing, vetoed = profile.spacing if ifo else 1, vetoes(block)
        allowed = [
            span.start // profile.scan.window % spacing == 0 and not any(map(span.overlaps, vetoed))
            for span in block.windows
        ]
        images = _quiet_images(block, allowed, profile.scan, encoder.device, limits)
        on_quiet(len(images))
        return encoder.scan_tokens(images, profile.scan)

    def blocks(count: Callable[[], int], fewest: int, most: int) -> Iterator[Block]:
        for number, sample in enumerate(samples):
            if count() >= (most if number < allowance else fewest):
                return
            at_rate = (block for block in sample() if block.stretch.rate == rate)
            yield from takewhile(lambda _: count() < most, at_rate)

    tokens: list[Tensor] = []
    used: set[Span] = set()
    # A little more than its share of the blocks, so that the index is not the first to run short.
    stride = max(int(0.85 * settings.fewest_windows / settings.index_windows[0]), 2)
    for block in islice(blocks(lambda: len(tokens), *settings.index_windows), 0, None, stride):
        used.add(block.windows[0])
        tokens.extend(quiet_tokens(block))
    index_windows = len(tokens)
    if index_windows < settings.index_windows[0]:
        return None
    indexes = [summarise(tokens, settings.centroids, profile)]
    tokens.clear()
    if labelled:
        indexes.append(torch.from_numpy(labelled.centroids).to(encoder.device))

    background: list[Tensor] = []
    held_out: list[Tensor] = []

    def smaller() -> list[Tensor]:
        return min(background, held_out, key=len)

    for block in blocks(lambda: len(smaller()), *settings.background_windows):
        if block.windows[0] not in used:
            quiet = quiet_tokens(block)
            maps = [patch_scores(quiet, centroids.float()).cpu() for centroids in indexes]
            smaller().extend(torch.stack(maps, dim=1))  # [window, index, row, column]
    if len(smaller()) < settings.background_windows[0]:
        return None

    def calibration(index: int) -> Calibration:
        own, tests = (torch.stack([w[index] for w in part]) for part in (background, held_out))
        arrays = indexes[index].cpu().numpy(), own.half().numpy()
        threshold = _state_threshold(*arrays, tests, index_windows, ifo, rate, profile)
        return Calibration(threshold, *arrays)

    native = calibration(0)
    return replace(calibration(1), classes=labelled.classes, native=native) if labelled else native


def summarise(windows: list[Tensor], size: int, profile: Profile) -> Tensor:
    """`size` centroids of the windows' patch tokens, or all of their CLS tokens as they are."""
    tokens = torch.cat([window.flatten(0, -2) for window in windows])
    if profile.scan.tokens == "cls":
        return tokens.half()
    return build_index([tokens], size, profile.calibration.seed)


def _quiet_images(
    block: Block, allowed: list[bool], scan: ScanSettings, device: torch.device, limits: QuietLimits
) -> Tensor:
    """The images of the block's `allowed` windows that are whole, sound and quiet."""
    rendered = render(block, scan, device)
    faults = audit_limits({"whitened_rms": np.array(rendered.whitened_rms)})
    whole = [span.duration == scan.window for span in block.windows]
    sound = [not fault for fault in faults]
    tests = zip(allowed, whole, sound, quiet_windows(rendered, scan, limits), strict=True)
    return rendered.images[list(map(all, tests))]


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
        tiling = tiling_for(scan, rate, torch.device("cpu"))
        live = live_pixels(tiling, [Span(0, seconds)], scan)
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
