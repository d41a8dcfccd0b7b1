"""Choose which stored calibration a run uses, and when it is time for a new one."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from dante.detect.calibration import Calibration
from dante.hashing import value_hash
from dante.profile import Profile
from dante.release.checksums import problems
from dante.store.store import Store
from dante.strain.plan import Plan

BASIS_FILE = "basis.json"


@dataclass(frozen=True)
class Basis:
    """This records how much strain one detector had when it was calibrated, and at what rate."""

    science_seconds: float
    rate: int

    @classmethod
    def of(cls, plan: Plan, ifo: str) -> "Basis":
        return cls(sum(shard.science_seconds for shard in plan.shards_of(ifo)), plan.top_rate(ifo))

    def may_suffice(self, profile: Profile) -> bool:
        """Say whether this strain could hold enough quiet windows for a native calibration."""
        windows = self.science_seconds / profile.scan.window / profile.spacing
        return windows >= profile.calibration.fewest_windows

    def save(self, folder: Path) -> None:
        (folder / BASIS_FILE).write_text(json.dumps(asdict(self)))


def choose_calibration(
    store: Store, plan: Plan, ifo: str, profile: Profile, anew: bool, labelled: str | None = None
) -> str:
    """Give the key of the latest calibration of this dataset, detector and profile, or the next.

    `labelled` is the key of the labelled index, if there is one.
    """
    series = f"{ifo}-{value_hash(plan.dataset, profile.calibration_hash, labelled)[:24]}"
    stored = store.calibration(series).parent.glob(f"{series}-*")
    generation = max((int(folder.name.rpartition("-")[2]) for folder in stored), default=0)
    folder = store.calibration(f"{series}-{generation}")
    if not problems(folder) and (anew or _outgrown(folder, Basis.of(plan, ifo), profile)):
        generation += 1
    return f"{series}-{generation}"


def _outgrown(folder: Path, now: Basis, profile: Profile) -> bool:
    then = Basis(**json.loads((folder / BASIS_FILE).read_bytes()))
    if Calibration.load(folder).threshold.nominal:
        return now.science_seconds > then.science_seconds and now.may_suffice(profile)
    return now.science_seconds >= 2 * then.science_seconds or now.rate != then.rate
