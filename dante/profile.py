"""The method's settings. A profile is data: every profile runs on the same pipeline."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from dante.errors import DanteError
from dante.hashing import value_hash

SCAN_VERSION = 3
"""Raise this when a change to the code changes scores, events or descriptors.

All strain is then scanned again, and no earlier release can serve as a reference.
"""

CATALOGUE_VERSION = 1
"""Raise this when a change to the stages after the scan changes results.

Releases are then made again from the stored shards, and their references stay valid.
"""

FULL_RATE = 4096
"""Faster strain is downsampled to this many samples a second. Slower has a narrower band."""

PATCH_SIZE = 14
"""A DINOv2 patch has this many pixels along its side."""

JOINING_GAP = 1.0
"""Excess power that pauses for no more than these seconds is cut into events together."""

DEFAULT_HALF_FOUND_SNR = 7.0
"""The default scan finds half of the short blips at this SNR, as do those with shorter windows."""

LINE_SECONDS = 32
"""What lasts longer than this at one frequency is a line, and no glitch."""


def plane_count(q_range: tuple[float, float], mismatch: float) -> int:
    """Count the Q planes that gwpy's tiling needs for this range of Q."""
    return math.ceil(math.log(q_range[1] / q_range[0]) / math.sqrt(8 * mismatch / 3))


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise DanteError(rule)


@dataclass(frozen=True)
class Channel:
    """One colour of an image: the most significant of some Q planes, pooled over each pixel."""

    planes: tuple[int, ...]
    """The Q planes, counted from the lowest."""
    pooling: Literal["max", "mean"] = "max"
    bonus: float = 0.0
    """This is added to its significance where a patch's brightest place is sought."""


@dataclass(frozen=True)
class Box:
    """A Gaussian weight in time and frequency, under which the highest Q's energy is summed."""

    duration: float
    """The deviation in time, in seconds."""
    width: float
    """The deviation in the logarithm of frequency, or 0 for a single row."""
    bonus: float = 0.0
    """This gives each size about as many false alarms: see benchmarks/bonuses.py."""

    def __post_init__(self) -> None:
        _require(0 < self.duration <= 8, "a box's duration must lie between 0 and 8")
        _require(self.width == 0 or 0.02 <= self.width <= 2, "a box's width is 0, or 0.02 to 2")


@dataclass(frozen=True)
class ScanSettings:
    """All that decides a patch's score. Times are in seconds, frequencies in hertz."""

    window: int = 32
    padding: int = 4
    """This much strain is read on each side of a window, for the filter and for long tiles."""
    context: int = 256
    """The spectrum and the row medians are estimated from this much strain."""
    fft_length: int = 2
    filter_length: int = 2
    band: tuple[float, float] = (10.0, 1700.0)
    q_range: tuple[float, float] = (4.0, 64.0)
    mismatch: float = 0.2
    channels: tuple[Channel, Channel, Channel] = (
        Channel((0, 1), bonus=2.5),
        Channel((2,), "mean", bonus=-9.0),  # the boxes do its work better
        Channel((3,), bonus=1.0),
    )
    image_size: int = 224
    floor: float = 3.0
    """A pixel below this significance is black."""
    boxes: tuple[Box, ...] = (
        Box(0.3, 0.0),
        Box(1.9, 0.0, bonus=3.5),
        Box(0.12, 0.2, bonus=2.5),
        Box(0.3, 0.5, bonus=5.0),
        Box(0.12, 1.2, bonus=5.0),
        Box(0.75, 1.2, bonus=7.0),
    )
    brightness_weight: float = 2.0
    """The weight in a patch's score of its brightest pixel or box, beside its index distance."""
    depth: int = 1
    """The number of the encoder's 12 blocks that are used."""
    rendering: Literal["significance", "paper"] = "significance"
    """The encoder sees this image. The quiet test and localising always use significance."""
    paper_size: int = 518
    """The papers' image has this many pixels along its side."""
    tokens: Literal["patches", "cls"] = "patches"

    def __post_init__(self) -> None:
        _require(min(self.window, self.fft_length, self.filter_length) > 0, "times must exceed 0")
        _require(self.fft_length <= 4, "fft_length must be at most 4, to fit short stretches")
        _require(self.filter_length <= 3, "filter_length must be at most 3, to fit short stretches")
        _require(self.context >= self.window, "context must be at least one window")
        _require(self.context % self.window == 0, "context must be a multiple of window")
        _require(self.window.bit_count() == 1, "window must be a power of two")
        _require(self.image_size % self.window == 0, "window must divide image_size")
        _require(self.padding >= self.filter_length, "padding must be at least filter_length")
        _require(0 < self.band[0] < self.band[1] <= FULL_RATE / 2, "band must rise, up to 2048")
        _require(4 <= self.q_range[0] < self.q_range[1], "q_range must rise, from 4 or more")
        _require(0 < self.mismatch < 1, "mismatch must lie between 0 and 1")
        _require(1 <= self.depth <= 12, "depth must be from 1 to 12")
        _require(bool(self.boxes), "boxes must not be empty")
        _require(self.brightness_weight >= 0, "brightness_weight must not be negative")
        _require(self.image_size in (224, 448), "image_size must be 224 or 448")
        _require(self.frame >= 16, "a window and its padding must last 16 s, to describe events")
        _require(
            self.paper_size > 0 and self.paper_size % PATCH_SIZE == 0,
            f"paper_size must be a multiple of {PATCH_SIZE}",
        )

    @property
    def grid(self) -> int:
        """Count the tokens along each side of a window."""
        size = self.paper_size if self.rendering == "paper" else self.image_size
        return size // PATCH_SIZE if self.tokens == "patches" else 1

    @property
    def frame(self) -> int:
        """Give the seconds that are transformed together: a window and its padding."""
        return self.window + 2 * self.padding

    @property
    def edge(self) -> int:
        """Give the seconds that the taper and the filter spoil at each end of a stretch."""
        return self.filter_length

    @property
    def reach(self) -> int:
        """Give the seconds beyond which strain has no effect on a window's result."""
        return self.context + max(2 * self.frame, 2 * LINE_SECONDS)


@dataclass(frozen=True)
class CalibrationSettings:
    """These settings make scores and thresholds. Sizes count quiet windows."""

    top_k: tuple[int, ...] = (1, 4)
    false_alarm_rate: float = 0.01
    """The share of quiet windows that pass the threshold."""
    centroids: int = 256
    index_windows: tuple[int, int] = (100, 300)
    """The fewest that will do, and the most that are used."""
    background_windows: tuple[int, int] = (500, 2500)
    """The fewest and the most for the threshold. As many again are held out to measure its rate."""
    simulated_windows: Literal["fewest", "most"] = "most"
    """This says which of these sizes the Gaussian reference has."""
    guard: int = 0
    """These seconds lie between any two windows of a native calibration."""
    anti_coincidence: bool = False
    """With this, calibration leaves out the windows in which another detector is not quiet."""
    interval: Literal["binomial", "bootstrap"] = "binomial"
    """This method finds the threshold's 95% interval."""
    class_windows: int = 0
    """The most windows of each labelled class that make the labelled index; 0 for no such index."""
    seed: int = 42

    def __post_init__(self) -> None:
        _require(min(self.top_k, default=0) > 0, "top_k must list positive numbers")
        _require(0 < self.false_alarm_rate < 0.5, "false_alarm_rate must lie between 0 and 0.5")
        _require(self.centroids > 0, "centroids must exceed 0")
        _require(min(self.guard, self.class_windows) >= 0, "guard and class_windows start at 0")
        _require(self.seed >= 0, "seed must be 0 or more")
        for fewest, most in (self.index_windows, self.background_windows):
            _require(0 < fewest <= most, "numbers of windows are [fewest, most], above 0")
        _require(
            self.background_windows[0] * self.false_alarm_rate >= 1,
            "background_windows must be at least 1 / false_alarm_rate",
        )

    @property
    def fewest_windows(self) -> int:
        return self.index_windows[0] + 2 * self.background_windows[0]

    @property
    def most_windows(self) -> int:
        return self.index_windows[1] + 2 * self.background_windows[1]

    @property
    def simulated_size(self) -> int:
        return self.most_windows if self.simulated_windows == "most" else self.fewest_windows


@dataclass(frozen=True)
class EventSettings:
    view_seconds: tuple[int, ...] = (1, 4, 16)
    """The widths of the pictures that are kept for people to look at."""
    portrait_seconds: tuple[float, ...] = (1.5, 6.0)
    """The widths of the images that are encoded, besides one that fits the event."""
    planes: tuple[int, int, int] = (0, 2, 3)
    """The Q plane in each colour of a portrait."""
    floor: float = 4.0
    depth: int = 8
    descriptor: Literal["portraits", "mil"] = "portraits"
    """With `mil`, a flagged window is one candidate, described by its Top-k tokens."""
    known_cosine: float = 0.8
    """A candidate that is this near to a labelled centroid is of a known class."""

    def __post_init__(self) -> None:
        _require(0 < self.known_cosine <= 1, "known_cosine must lie between 0 and 1")
        _require(bool(self.view_seconds), "view_seconds must not be empty")
        _require(set(self.view_seconds) <= {1, 2, 4, 8, 16, 32}, "view_seconds: 1, 2, 4 ... 32")
        _require(min(self.portrait_seconds, default=1) > 0, "portrait_seconds must exceed 0")
        _require(1 <= self.depth <= 12, "depth must be from 1 to 12")


@dataclass(frozen=True)
class FamilySettings:
    method: Literal["density", "linkage"] = "density"
    """This is HDBSCAN, or the first paper's mixtures and single linkage."""
    linkage_distance: float = 0.25
    """The cosine distance at which single linkage is cut, and within which it resolves events."""
    dimensions: int = 24
    smallest: int = 7
    """Events in the smallest family."""
    seed: int = 42

    def __post_init__(self) -> None:
        _require(0 < self.linkage_distance < 2, "linkage_distance must lie between 0 and 2")
        _require(self.dimensions > 0, "dimensions must exceed 0")
        _require(self.seed >= 0, "seed must not be negative")
        _require(self.smallest > 5, "smallest must exceed 5")


@dataclass(frozen=True)
class Profile:
    scan: ScanSettings = field(default_factory=ScanSettings)
    calibration: CalibrationSettings = field(default_factory=CalibrationSettings)
    events: EventSettings = field(default_factory=EventSettings)
    families: FamilySettings = field(default_factory=FamilySettings)

    def __post_init__(self) -> None:
        count = plane_count(self.scan.q_range, self.scan.mismatch)
        planes = {
            *self.events.planes,
            *(p for channel in self.scan.channels for p in channel.planes),
        }
        _require(planes <= set(range(count)), f"planes are numbered from 0 to {count - 1}")
        _require(
            self.calibration.false_alarm_rate >= 0.002 * self.scan.window / 32,
            "false_alarm_rate must be at least 0.002 in 32 s: the quiet test cuts the tail beyond",
        )
        _require(max(self.events.view_seconds) <= self.scan.frame, "a view must fit in a frame")
        _require(all(channel.planes for channel in self.scan.channels), "a channel needs a plane")
        _require(
            self.events.descriptor == "mil" or not self.calibration.class_windows,
            'class_windows needs descriptor = "mil"',
        )

    @property
    def spacing(self) -> int:
        """Give the n for which a native calibration uses every nth window, to keep its guard."""
        return 1 + math.ceil(self.calibration.guard / self.scan.window)

    @property
    def hash(self) -> str:
        return value_hash(SCAN_VERSION, CATALOGUE_VERSION, self)

    @property
    def calibration_hash(self) -> str:
        """Hash only the settings on which an index and a threshold depend."""
        return value_hash(SCAN_VERSION, self.scan, self.calibration)

    @property
    def scan_hash(self) -> str:
        """Hash all but the families' settings. Where this is equal, events can be compared."""
        return value_hash(self.calibration_hash, self.events)


DEFAULT = Profile()

PAPER = Profile(
    # gwpy ends the band where a row of the lowest Q, the root of 32, would pass 2,048 Hz.
    ScanSettings(
        band=(20.0, 2048 / (1 + math.sqrt(11 / 32))),
        brightness_weight=0.0,
        depth=12,
        rendering="paper",
    ),
    CalibrationSettings(
        top_k=(68,),
        centroids=1216,
        simulated_windows="fewest",
        guard=32,
        anti_coincidence=True,
        interval="bootstrap",
        class_windows=30,
    ),
    EventSettings(descriptor="mil"),
    FamilySettings(method="linkage"),
)

CLS = replace(
    PAPER,
    scan=replace(PAPER.scan, tokens="cls"),
    calibration=replace(PAPER.calibration, top_k=(1,)),
)


def _short_windows(seconds: int) -> Profile:
    scan = ScanSettings(window=seconds, padding=(16 - seconds) // 2, context=64)
    return Profile(scan, CalibrationSettings(simulated_windows="fewest"))


NAMED = {
    "default": DEFAULT,
    "paper": PAPER,
    "cls": CLS,
    "2s": _short_windows(2),
    "4s": _short_windows(4),
}
