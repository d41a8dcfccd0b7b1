"""The first paper's taxonomy, on made-up unit vectors of 384 features."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from catalogues import write_catalogue
from helpers import T0
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from dante.families.find import assign
from dante.method import make_sorter
from dante.paper import taxonomy as chaining
from dante.paper import taxonomy as mixture
from dante.paper.taxonomy import taxonomy
from dante.pipeline.interpret import ExternalInputs, interpret
from dante.profile import FamilySettings, Profile
from dante.release.publish import write_record
from dante.release.read import LINEAGE, PROVENANCE, THRESHOLDS, Release
from dante.release.schema import conform, polars_schema

LINKAGE = FamilySettings(method="linkage")
AXES = np.eye(384)
SPAN = {"ifo": "H1", "start": float(T0), "end": T0 + 4096.0}


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def around(axes, seed=0):
    """A vector near each of these axes; those near one are 0.04 apart."""
    return unit(AXES[list(axes)] + np.random.default_rng(seed).normal(0, 0.01, (len(axes), 384)))


def on_a_circle(*degrees):
    angles = np.radians(degrees)[:, None]
    return unit(np.cos(angles) * AXES[0] + np.sin(angles) * AXES[1])


def event_rows(seconds, **columns):
    times = T0 + np.asarray(seconds, float)
    table = pl.DataFrame({"time": times, "tstart": times - 1, "tend": times + 1})
    defaults = {"ifo": pl.lit("H1"), "snr": 20.0, "frequency": 100.0, "q": 5.0, "p_value": 1e-3}
    table = table.with_columns(**{**defaults, **columns})
    return conform(table.with_columns(event_id=pl.format("{}-{}", "ifo", "time")), "events")


def interpreted(folder, descriptors, reference=None, predecessor=None):
    """A catalogue with an event every 10 s, as `interpret` completes it."""
    scanned = write_catalogue(
        folder,
        events=event_rows(5 + 10 * np.arange(len(descriptors))),
        shards=pl.DataFrame([SPAN]),
        descriptors=descriptors,
        clips=np.zeros((len(descriptors), 8), np.float16),
        spectra=np.full((1, 4097), 1e-23, np.float32),
    )
    write_record({"H1": {"background_windows": 999}}, folder / THRESHOLDS)
    write_record({"profile": asdict(Profile(families=LINKAGE))}, folder / PROVENANCE)
    tables, given = interpret(
        scanned, ExternalInputs(reference, predecessor, [], None, None), Profile(families=LINKAGE)
    )
    write_record({"ids_given": given}, folder / LINEAGE)
    write_catalogue(folder, **tables)
    return Release(folder)


def test_chains_in_tiles_are_scipys_single_linkage(monkeypatch):
    monkeypatch.setattr(chaining, "TILE", 64)
    vectors = unit(np.random.default_rng(1).normal(size=(500, 9)))
    expected = fcluster(linkage(vectors.astype(float), "single", "cosine"), 0.17, "distance")
    assert 50 < expected.max() < 450
    assert adjusted_rand_score(chaining.chains(vectors, 0.17), expected) == 1


def test_a_chain_joins_opposites_and_a_wider_step_breaks_it(tmp_path):
    # A cosine distance of 0.25 is 41.4 degrees.
    release = interpreted(tmp_path, on_a_circle(0, 41, 82, 123, 164, 205, 247, 260, 310))
    assert release.events["family_id"].to_list() == ["F001"] * 6 + ["F002"] * 2 + [None]
    assert release.families["status"].to_list() == ["baseline"] * 2
    assert release.table("rates")["events"].to_list() == [6, 2]


def test_linked_families_keep_their_ids_and_a_strange_one_is_new(tmp_path):
    first = interpreted(tmp_path / "first", around([0] * 12 + [1] * 7))
    grown = interpreted(tmp_path / "grown", around([0] * 12 + [1] * 20), predecessor=first)
    assert grown.families.select("family_id", "size").rows() == [("F002", 20), ("F001", 12)]

    later = interpreted(tmp_path / "later", around([2] * 5 + [1] * 3 + [0, 3], 1), reference=first)
    assert later.events["family_id"].to_list() == ["F003"] * 5 + ["F002"] * 3 + ["F001", None]
    assert later.families["status"].to_list() == ["new", "known", "known"]

    placed = assign(
        event_rows([1, 2, 3]),
        on_a_circle(-35, -50, 120),
        first,
        make_sorter(first.profile.families),
    )
    assert placed["family_id"].to_list() == ["F001", None, "F002"]


@pytest.mark.parametrize(("count", "families"), [(0, 0), (1, 0), (3, 1)])
def test_few_events_are_clusters_of_one(tmp_path, count, families):
    release = interpreted(tmp_path, around([0] * count))
    table = release.table("taxonomy")
    assert table.schema == polars_schema("taxonomy")
    assert table["cluster"].to_list() == list(range(count))
    assert table["stability"].null_count() == count
    assert len(release.families) == families


def test_each_stretch_of_each_detector_is_sorted_alone():
    cuts = [
        ("H1", 0, 100, None),
        ("H1", 100, 101, "dropout"),
        ("H1", 101, 200, None),
        ("H1", 200, 300, "no_data"),
        ("H1", 300, 302, "edge"),
        ("H1", 302, 400, None),
        ("L1", 400, 500, None),
    ]
    windows = pl.DataFrame(cuts, ["ifo", "start", "end", "reason"], orient="row")
    windows = conform(windows.with_columns(pl.col("start", "end") + T0), "windows")
    events = event_rows([450, 50, 150, 350], ifo=pl.Series(["L1", "H1", "H1", "H1"]))
    table = taxonomy(events, around([0] * 4), windows, LINKAGE)
    assert (table["stretch"] - T0).to_list() == [400, 0, 0, 300]
    assert table["cluster"].to_list() == [0, 0, 1, 0]


def test_only_a_near_local_event_resolves_an_unverifiable_one():
    verdicts = ["local", "local", "coincident", *["unverifiable"] * 3]
    events = event_rows(range(6), coincidence=pl.Series(verdicts))
    windows = conform(pl.DataFrame([SPAN]), "windows")
    table = taxonomy(events, on_a_circle(0, 30, 180, 20, 73, 180), windows, LINKAGE)
    assert table["resolved_by"].to_list() == [None, None, None, events["event_id"][1], None, None]


def test_the_dimensions_and_the_covariance_follow_the_sample():
    kinds = [mixture.covariance_type(count) for count in (49, 50, 199, 200)]
    assert kinds == ["diag", "tied", "tied", "full"]
    assert mixture.principal_components(around([0, 1] * 10)).shape == (20, 19)
    assert mixture.principal_components(around([0, 1] * 50)).shape == (100, 20)
    # 52 axes span 51 dimensions of equal variance.
    assert mixture.principal_components(AXES[:52]).shape == (52, 46)


@pytest.mark.parametrize("count", [21, 60, 210])
def test_no_component_of_the_mixture_holds_two_shapes(count):
    shapes = np.arange(count) % 3
    clusters, _ = mixture.mixture_clusters(around(shapes), 42)
    assert len(set(zip(clusters, shapes, strict=True))) == clusters.max() + 1 <= 15


def test_real_clusters_are_stable_and_the_parts_of_one_are_not():
    shapes = np.arange(150) % 15
    clusters, stability = mixture.mixture_clusters(around(shapes), 42)
    assert adjusted_rand_score(clusters, shapes) == 1
    assert stability > 0.95
    assert mixture.mixture_clusters(around([0] * 150), 42)[1] < 0.3


def test_copies_of_one_event_are_one_stable_cluster():
    clusters, stability = mixture.mixture_clusters(around([0]).repeat(25, 0), 42)
    assert (clusters.max(), stability) == (0, 1)
