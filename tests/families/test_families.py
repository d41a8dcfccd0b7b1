"""Families, their ids, novelty and rates, on descriptors drawn around known directions."""

import numpy as np
import polars as pl
import pytest

from dante.annotate.matching import match_events
from dante.families import cluster
from dante.families.find import History, find_families
from dante.families.lineage import keep_event_ids, resolve_clashes
from dante.families.novelty import Knowledge
from dante.families.rates import family_rates, rate_changes
from dante.method import half_found_snr, make_sorter
from dante.profile import DEFAULT, NAMED
from dante.release.schema import conform

FEATURES = 64
DIRECTIONS = np.random.default_rng(0).standard_normal((20, FEATURES))


class Draw:
    """`sizes[n]` events of shape n, and some that are like nothing else."""

    def __init__(self, sizes, seed, strays=0):
        random = np.random.default_rng(seed)
        self.shapes = np.repeat([*range(len(sizes)), -1], [*sizes, strays])
        scatter = np.where(self.shapes < 0, 100, 0.2)[:, None]
        vectors = DIRECTIONS[self.shapes] + scatter * random.standard_normal(
            (len(self.shapes), FEATURES)
        )
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        self.descriptors = vectors.astype(np.float16)
        self.clear = np.ones(len(self.shapes), bool)
        self.frequencies = np.full(len(self.shapes), 100.0)

    def sort(self, history=None):
        events = event_rows(10.0 * np.arange(len(self.shapes)), frequency=self.frequencies)
        return find_families(
            events,
            self.descriptors,
            self.clear,
            1.0,
            history or History(),
            make_sorter(DEFAULT.families),
        )

    def as_reference(self):
        found = self.sort()
        knowledge = Knowledge.learn(found.families, found.events["family_id"], self.descriptors)
        return History(knowledge, ids_given=found.ids_given)

    def ids(self, found):
        """For each shape, the id that nearly all of its events have."""
        ids = {}
        for shape in set(self.shapes.tolist()):
            own = found.events["family_id"].filter(self.shapes == shape)
            ids[shape] = own.mode()[0]
            assert own.eq_missing(ids[shape]).mean() >= 0.95
        return ids


def event_rows(times, **columns):
    times = np.asarray(times, dtype=float)
    table = pl.DataFrame({"time": times, "tstart": times - 1, "tend": times + 1})
    defaults = {
        "ifo": pl.lit("H1"),
        "snr": 20.0,
        "frequency": 100.0,
        "event_id": pl.format("H1-{}", "time"),
    }
    return conform(table.with_columns(**{**defaults, **columns}), "events")


def statuses(found):
    return dict(found.families.select("family_id", "status").iter_rows())


def test_families_of_any_size_are_found_and_strays_stay_out():
    draw = Draw([400, 60, 10], seed=1, strays=6)
    found = draw.sort()
    assert draw.ids(found) == {0: "F001", 1: "F002", 2: "F003", -1: None}
    assert set(found.families["status"]) == {"baseline"}
    assert found.events["novelty_p"].is_null().all()
    assert found.families["stability"][0] > 0.95 > found.families["stability"][2]
    assert found.changes.is_empty()


@pytest.mark.parametrize("size", [40, 300])
def test_one_shape_alone_is_one_family(size):
    draw = Draw([size], seed=2)
    assert draw.ids(draw.sort()) == {0: "F001"}


@pytest.mark.parametrize("strays", [0, 1, 5, 30])
def test_too_few_or_unlike_events_make_no_family(strays):
    assert Draw([], seed=3, strays=strays).sort().families.is_empty()


def test_a_rare_family_is_found_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(cluster, "SAMPLE_SIZE", 200)
    draw = Draw([6000, 3000, 12], seed=4)
    assert draw.ids(draw.sort()) == {0: "F001", 1: "F002", 2: "F003"}


def test_known_shapes_keep_their_ids_and_an_unknown_one_is_new():
    history = Draw([100, 50, 30], seed=5).as_reference()
    draw = Draw([20, 0, 200, 15], seed=6)
    found = draw.sort(history)
    assert draw.ids(found) == {0: "F001", 2: "F003", 3: "F004"}
    assert statuses(found) == {"F001": "known", "F003": "known", "F004": "new"}
    assert found.changes.select("family_id", "change").rows() == [
        ("F004", "appeared"),
        ("F002", "vanished"),
    ]
    p_values = found.events["novelty_p"].to_numpy()
    assert p_values[draw.shapes == 3].max() < p_values[draw.shapes != 3].min()


def test_novelty_p_is_uniform_when_nothing_is_new():
    found = Draw([300, 200], seed=8).sort(Draw([300, 200], seed=7).as_reference())
    assert set(found.families["status"]) == {"known"}
    for level in (0.1, 0.5):
        assert (found.events["novelty_p"] < level).mean() == pytest.approx(level, abs=0.07)


def test_a_family_of_false_alarms_is_noise_and_never_new():
    draw = Draw([60, 40], seed=10)
    draw.clear[draw.shapes == 1] = False
    found = draw.sort(Draw([100], seed=9).as_reference())
    assert statuses(found) == {"F001": "known", "F002": "noise"}


def test_a_faint_event_at_another_frequency_stays_out():
    draw = Draw([40, 30], seed=13)
    draw.clear[:2] = False
    draw.frequencies[[0, 1]] = 110, 600
    assert draw.sort().events["family_id"][:3].to_list() == ["F001", None, "F001"]


def predecessor(ids, **families):
    table = conform(pl.DataFrame(families), "families")
    return History(None, table, pl.Series(ids, dtype=pl.String), ids_given=9)


def test_the_predecessor_hands_down_ids_and_none_is_used_twice():
    draw = Draw([100, 30, 20], seed=11)
    earlier = ["F007"] * 25 + ["F002"] * 10 + [None] * 65 + ["F001"] * 30 + [None] * 20
    found = draw.sort(
        predecessor(
            earlier, family_id=["F001", "F002", "F007", "F009"], first_release=["O4a/1"] * 4
        )
    )
    assert draw.ids(found) == {0: "F007", 1: "F001", 2: "F010"}
    assert found.families["first_release"].to_list() == ["O4a/1", "O4a/1", None]
    assert found.changes.select("family_id", "change", "merged_into").rows() == [
        ("F010", "appeared", None),
        ("F009", "vanished", None),
        ("F002", "merged", "F007"),
    ]


def test_an_event_keeps_its_id_when_its_peak_moves():
    earlier = event_rows([10, 20, 50], family_id=pl.lit("F001"))
    matched = match_events(event_rows([10.4, 30, 49.2]), earlier)
    assert matched["event_id"].to_list() == ["H1-10.0", None, "H1-50.0"]


def regions(*rows):
    columns = ["event_id", "time", "tstart", "tend", "frequency", "fstart", "fend"]
    table = pl.DataFrame(rows, columns, orient="row")
    return conform(table.with_columns(ifo=pl.lit("H1")), "events")


def test_overlapping_events_continue_the_earlier_ones_of_their_own_band():
    earlier = regions(
        ("storm", 11.52, 0, 600, 25, 10, 500),
        ("blip", 31.52, 31.4, 31.7, 220, 30, 600),
        ("gone", 21.0, 20.9, 21.1, 900, 700, 1200),
    )
    now = regions(
        ("arch", 11.0, 10, 13, 24, 15, 40),
        ("blip at its earlier peak", 11.5, 11.4975, 11.5025, 200, 20, 600),
        ("arch that overlaps it", 13.5, 11.5, 15, 26, 15, 40),
        ("arch around what is gone", 21.0, 20, 23, 25, 15, 40),
        ("arch around the blip", 31.52, 30, 33, 25, 15, 160),
        ("blip", 31.5, 31.4975, 31.5025, 200, 40, 600),
    )
    assert match_events(now, earlier)["event_id"].to_list() == ["storm", *[None] * 4, "blip"]
    assert match_events(now, now)["event_id"].equals(now["event_id"])
    assert match_events(now, earlier.clear())["event_id"].to_list() == [None] * 6
    assert match_events(now.clear(), earlier).is_empty()


def test_an_id_that_falls_back_displaces_no_other_into_a_repeat():
    own, earlier = pl.Series(["A", "B", "C"]), pl.Series([None, "A", "B"])
    assert keep_event_ids(own, earlier).to_list() == ["A", "B", "C"]


def test_an_event_that_splits_again_gives_no_id_twice():
    own, earlier = pl.Series(["H1-10", "H1-13", "H1-21"]), pl.Series([None, "H1-10", "H1-20"])
    assert keep_event_ids(own, earlier).to_list() == ["H1-10", "H1-13", "H1-20"]


def test_only_an_id_that_a_changed_reference_uses_otherwise_is_replaced():
    earlier = pl.DataFrame(
        {"family_id": ["F001", "F002", "F003"], "first_release": ["a/1", "b/1", "b/1"]}
    )
    reference = pl.DataFrame({"family_id": ["F001", "F002"], "first_release": ["a/1", "a/2"]})
    assert resolve_clashes(earlier, reference, ids_given=3) == {"F002": "F004"}


def hours(count):
    starts = np.arange(0.0, 3600 * count, 32)
    table = pl.DataFrame({"start": starts, "end": starts + 32})
    return table.with_columns(ifo=pl.lit("H1"), status=pl.lit("analysed"))


def family_at(times, **columns):
    return event_rows(np.sort(times), family_id=pl.lit("F001"), **columns)


def test_bursts_widen_a_rate_interval():
    steady, bursty = (
        family_rates(family_at(np.linspace(1, end, 400)), hours(8), ["F001"]).row(0, named=True)
        for end in (8 * 3600 - 1, 1000)
    )
    assert steady["rate_per_hour"] == bursty["rate_per_hour"] == 50
    assert (steady["rate_low"], steady["rate_high"]) == pytest.approx((45.2, 55.1), abs=0.1)
    assert bursty["rate_high"] > 150


@pytest.mark.parametrize(
    ("profile", "least", "rate"),
    [
        ("default", 8, 225),
        ("2s", 8, 225),
        ("4s", 8, 225),
        ("paper", 1896 / 7, 150),
        ("cls", 360, 75),
    ],
)
def test_rates_are_compared_above_an_snr_that_the_profile_finds(profile, least, rate):
    before = family_at(np.linspace(1, 8 * 3600 - 1, 200), snr=pl.lit(400.0)), hours(8)
    snrs = pl.Series([8.0, 300.0, 400.0] * 300)
    after = family_at(np.linspace(1, 4 * 3600 - 1, 900), snr=snrs), hours(4)
    changes = rate_changes(before, after, ["F001"], half_found_snr(NAMED[profile]))
    assert changes.select("min_snr", "rate_before", "rate_after").rows() == [(least, 25, rate)]


def test_only_a_change_that_bursts_and_faint_events_do_not_explain_is_listed():
    random = np.random.default_rng(12)
    before = family_at(random.uniform(0, 8 * 3600, 200)), hours(8)

    def changes(times, **columns):
        return rate_changes(before, (family_at(times, **columns), hours(4)), ["F001"])

    (tripled,) = changes(random.uniform(0, 4 * 3600, 300)).iter_rows(named=True)
    assert tripled["change"] == "rose"
    assert 1 < tripled["ratio_low"] < 3 < tripled["ratio_high"]
    assert changes(random.uniform(0, 4 * 3600, 100)).is_empty()
    assert changes([*random.uniform(0, 4 * 3600, 100), *random.uniform(0, 300, 200)]).is_empty()
    mostly_faint = pl.Series(np.where(np.arange(300) % 3, 6.0, 20.0))
    assert changes(random.uniform(0, 4 * 3600, 300), snr=mostly_faint).is_empty()
