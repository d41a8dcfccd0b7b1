"""What glitches among the windows of an index do to the scores of later ones of their shape."""

import math
from collections.abc import Iterator

import polars as pl
import torch
from matplotlib.figure import Figure
from torch import Tensor

from dante import progress
from dante.detect.score import Background
from dante.errors import DanteError
from dante.method import make_embedder
from dante.shares import plot_interval, share
from dante.studies.output import Results, panels
from dante.studies.sample import Encoded, Injection, Sample

SHARES = (0.0, 1e-4, 1e-3, 0.01, 0.02, 0.05, 0.1)


def poisoning(
    sample: Sample, poison: Injection, fresh: Injection, count: int, windows: int
) -> Results:
    """Tabulate and plot the recall of `fresh` injections by the share of `poison` in the index.

    Each kind is injected `count` times, and each index has its threshold from `windows` quiet ones.
    """
    settings, blocks = sample.profile.calibration, sample.blocks()
    if windows * settings.false_alarm_rate < 1:
        raise DanteError(f"--windows must be at least {math.ceil(1 / settings.false_alarm_rate)}")

    def draw(wanted: int, injection: Injection | None = None) -> Iterator[Encoded]:
        for batch in sample.tokens(blocks, wanted, injection, quiet=not injection):
            wanted -= len(batch.spans)
            yield batch
        if wanted:
            raise DanteError(f"{sample.ifo} has too few quiet windows for an index and a threshold")

    size = settings.index_windows[0]
    clean = torch.cat([batch.embedded.tokens for batch in draw(size)])
    poisoned = draw(max(count, math.ceil(SHARES[-1] * size)), poison)
    glitches = torch.cat([batch.embedded.tokens for batch in poisoned])
    tokens = {part: round(part * clean[..., 0].numel()) for part in SHARES}
    held = [part for part in SHARES if tokens[part] or not part]
    embedder, indexes = make_embedder(sample.profile, sample.encoder), []
    with progress.stage("Building indexes", len(held)) as advance:
        for part in held:
            mixed = contaminate(clean, glitches, tokens[part], sample.testbed.seed)
            indexes.append(embedder.summarise([mixed], settings.centroids).float())
            advance(1)

    def scores(batches: Iterator[Encoded]) -> tuple[Tensor, Tensor]:
        """Give patch scores as [index, window, row, column], and the mask of live patches."""
        maps = []
        for batch in batches:
            maps.append(torch.stack([batch.embedded.scores(index) for index in indexes]))
        return torch.cat(maps, 1), batch.live

    (quiet, live), (later, _) = scores(draw(windows)), scores(draw(count, fresh))
    rows = []
    for part, background, maps in zip(held, quiet, later, strict=True):
        scale = Background(background.half().numpy(), settings).scale(live)
        found = scale.score(maps)
        facts = {"share": part, "deviations": float(found.median()), "threshold": scale.threshold}
        rows.append(facts | share("recall", (found > scale.threshold).numpy()))
    table = pl.DataFrame({"share": SHARES, "tokens": tokens.values()})
    table = table.join(pl.DataFrame(rows), "share", "left", maintain_order="left")
    return {"poisoning": table}, _figure(table.drop_nulls(), fresh)


def contaminate(clean: Tensor, glitches: Tensor, count: int, seed: int) -> Tensor:
    """Replace `count` tokens of `clean` by tokens of `glitches`. Both are [..., feature].

    That is a random sample of the tokens of a far larger set of windows, so a hundred windows can
    stand for a share that is less than one of them. A larger count includes a smaller one's tokens.
    """
    random = torch.Generator().manual_seed(seed)
    mixed, poison = clean.flatten(0, -2).clone(), glitches.flatten(0, -2)
    places, chosen = (torch.randperm(len(t), generator=random)[:count] for t in (mixed, poison))
    mixed[places] = poison[chosen]
    return mixed.view_as(clean)


def _figure(table: pl.DataFrame, fresh: Injection) -> Figure:
    figure, (score, recall) = panels(2)
    percent = 100 * table["share"]
    score.plot(percent, table["deviations"], marker="o", markersize=3, label="median score")
    score.plot(percent, table["threshold"], "--", color="grey", label="threshold")
    score.set(ylabel="deviations above noise")
    score.legend()
    plot_interval(recall, percent, table, "recall")
    recall.set(ylabel="recall", ylim=(-0.03, 1.03))
    for panel in (score, recall):
        panel.set_xscale("symlog", linthresh=100 * SHARES[1])
        panel.set(xlabel="windows of the index with a glitch, %", xlim=(-0.002, 14))
    figure.suptitle(f"{fresh.shape} at SNR {fresh.snr:g}")
    return figure
