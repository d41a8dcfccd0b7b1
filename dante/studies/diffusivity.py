"""Whether a release's families are tighter than events of mere noise are."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.stats import mannwhitneyu

from dante import progress
from dante.detect.encoder import Encoder
from dante.detect.score import Scorer
from dante.errors import DanteError
from dante.families.landmarks import Descriptors
from dante.method import make_scanner
from dante.release.read import Release
from dante.simulate.noise import Noise
from dante.strain.ingest import divide
from dante.strain.spans import Span
from dante.strain.stretches import Strain
from dante.studies.output import Results, panels
from dante.studies.testbed import SIMULATED_SPAN

BACKGROUND = "background"
LENIENT_RATE = 0.49
"""At this rate of false alarms, noise makes enough events to compare with."""
MOST_MEMBERS = 300
FAMILIES_SHOWN = 12


def diffusivity(release: Release, background: Descriptors, seed: int) -> Results:
    if len(background) < 2:
        raise DanteError("the noise gave fewer than two events; raise --windows")
    descriptors = np.asarray(release.array("descriptors")[:])
    ids = release.events["family_id"].to_numpy()
    groups = {BACKGROUND: background} | {
        family: descriptors[ids == family]
        for family in release.families.filter(pl.col("size") > 1)["family_id"]
    }
    distances = {name: _pairwise(members, seed) for name, members in groups.items()}
    noise = distances[BACKGROUND]
    table = pl.DataFrame(
        {
            "family_id": name,
            "events": len(groups[name]),
            **dict(zip(("median", "p5", "p95"), np.percentile(own, [50, 5, 95]), strict=True)),
            "wider_than_noise": mannwhitneyu(own, noise, method="asymptotic").statistic
            / (len(own) * len(noise)),
        }
        for name, own in distances.items()
    )

    figure, (axes,) = panels()
    shown = list(distances)[: FAMILIES_SHOWN + 1][::-1]
    boxes = [distances[name] for name in shown]
    axes.boxplot(boxes, tick_labels=shown, orientation="horizontal", whis=(5, 95), showfliers=False)
    axes.axvspan(*np.percentile(noise, [25, 75]), color="grey", alpha=0.2, lw=0)
    axes.set(xlabel="pairwise cosine distance", xlim=(0, None))
    return {"diffusivity": table}, figure


def noise_descriptors(release: Release, encoder: Encoder, windows: int, seed: int) -> Descriptors:
    """Describe the events that the release's scan finds in simulated noise at a low threshold."""
    profile, ifo = release.profile, min(release.thresholds)
    calibration = release.calibration(ifo)
    scanner = make_scanner(ifo, profile, encoder, calibration)
    lenient = replace(profile.calibration, false_alarm_rate=LENIENT_RATE)
    scanner.scorer = Scorer(calibration, lenient, encoder.device)
    span = Span(0, windows * profile.scan.window).shifted(SIMULATED_SPAN.start)
    noise = Noise(seed).strain(span.padded(profile.scan.padding), calibration.threshold.sample_rate)
    with progress.stage("Scanning noise", span.duration) as advance:
        found = scanner.scan(divide(Strain([noise], []), span, profile.scan), on_scanned=advance)
    return found.descriptions["descriptors"]


def _pairwise(members: Descriptors, seed: int) -> NDArray[np.float64]:
    rows = np.random.default_rng(seed).permutation(len(members))[:MOST_MEMBERS]
    return np.asarray(pdist(members[rows].astype(np.float64), "cosine"))
