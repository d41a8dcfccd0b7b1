"""Draw a map of descriptor space, on which events of similar shape lie together."""

import numpy as np
import polars as pl

from dante.release.arrays import take
from dante.release.read import Release
from dante.release.search import SEARCH
from dante.report.chart import Axis, Chart, Note
from dante.report.text import file_stem

MOST_POINTS = 2000
FEWEST_POINTS = 5
MOST_LABELS = 40


def descriptor_map(
    release: Release, colours: dict[str | None, str], pictured: list[int]
) -> Chart | None:
    """Lay out an equal sample of each family by t-SNE, so that small families stay visible."""
    from sklearn.manifold import TSNE

    events = release.events.select("family_id", "event_id").with_row_index("row")
    turn = pl.int_range(pl.len()).shuffle(seed=0).over("family_id")
    shown = events.sort(turn, "row").head(MOST_POINTS).sort("row")
    if len(shown) < FEWEST_POINTS:
        return None
    vectors = take(release.array(SEARCH), shown["row"]).astype(np.float32)
    # With more neighbours than a family has members, it would shrink to a point.
    perplexity = float(np.clip(len(shown) / shown["family_id"].n_unique() / 3, 3, 30))
    layout = TSNE(perplexity=perplexity, init="random", max_iter=400, angle=0.8, random_state=0)
    x, y = layout.fit_transform(vectors).T
    shown = shown.with_columns(x=x, y=y).sort("family_id")

    chart = Chart(_padded(x), _padded(y), 760, 600)
    labelled = set(
        release.families.sort(pl.col("status") != "new", -pl.col("size"))["family_id"][:MOST_LABELS]
    )
    for (family,), members in shown.group_by("family_id", maintain_order=True):
        link = f"families/{file_stem(family)}.html" if family else ""
        colour, has_page = colours[family], pl.col("row").is_in(pictured)
        others = members.filter(~has_page)
        chart.dots(others["x"], others["y"], colour, family or "In no family", link)
        for event in members.filter(has_page).iter_rows(named=True):
            name = event["event_id"]
            chart.dots([event["x"]], [event["y"]], colour, name, f"events/{file_stem(name)}.html")
        if family in labelled:
            across = float(chart.across(np.median(members["x"].to_numpy())))
            down = float(chart.down(np.quantile(members["y"].to_numpy(), 0.97))) - 14
            chart.notes.append(Note(across, down, family, colour, link=link))
    return chart


def _padded(values: np.ndarray) -> Axis:
    margin = 0.08 * float(np.ptp(values))
    return Axis("", float(values.min()) - margin, float(values.max()) + margin)
