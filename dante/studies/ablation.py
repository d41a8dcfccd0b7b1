"""What the k of the Top-k score does to injections, from one patch to all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from dante.detect.score import Background, top_k_means
from dante.shares import plot_interval, share
from dante.studies.output import Results, panels
from dante.studies.sample import Batch, Injection, Sample

KS = (1, 2, 4, 8, 16, 32, 68, 128, 256, 512)
NOISE = Injection("none", 0.0)


def ablation(sample: Sample, shapes: Sequence[str], snrs: Sequence[float], count: int) -> Results:
    """Tabulate and plot recall by k. The shape `none` shows what passes without an injection."""
    injections = [Injection(shape, snr) for shape in shapes for snr in snrs]
    batches = {NOISE: sample.scores(count)} | {i: sample.scores(count, i) for i in injections}
    rows = sweep(sample.scorer.background, batches)
    table = pl.DataFrame(rows).sort("shape", "snr", "k")

    figure, axes = panels(2 * len(shapes), columns=2)
    for shape, recall, deviations in zip(shapes, axes[::2], axes[1::2], strict=True):
        for snr in snrs:
            own = table.filter(shape=shape, snr=snr)
            plot_interval(recall, own["k"], own, "recall", label=f"SNR {snr:g}")
            deviations.plot(own["k"], own["deviations"], marker="o", markersize=3)
        deviations.plot(own["k"], own["threshold"], "--", color="grey", label="threshold")
        rate = sample.profile.calibration.false_alarm_rate
        recall.set(ylabel=f"recall at {100 * rate:g}% false alarms", ylim=(-0.03, 1.03))
        deviations.set_yscale("symlog", linthresh=1)
        deviations.set(ylabel="deviations above noise")
        for panel in (recall, deviations):
            panel.set(title=shape, xscale="log", xlabel="k")
            panel.legend()
    return {"ablation": table}, figure


def sweep(quiet: Background, batches: dict[Injection, Batch]) -> Iterator[dict[str, Any]]:
    """Yield each batch's recall at each k, against the `quiet` windows' threshold at that k."""
    live = next(iter(batches.values())).live
    patches = int(live.sum())
    for k in [*(k for k in KS if k < patches), patches]:
        background = Background(quiet.maps.half().numpy(), replace(quiet.settings, top_k=(k,)))
        scale = background.scale(live)
        for injection, (_, maps, _) in batches.items():
            scores = scale.score(maps)
            yield {
                **injection._asdict(),
                "k": k,
                "windows": len(maps),
                "score": float(top_k_means(maps[:, live], (k,)).median()),
                "deviations": float(scores.median()),
                "threshold": scale.threshold,
                **share("recall", (scores > scale.threshold).numpy()),
            }
