"""Coincidence, on clips made by hand and on real mergers and glitches."""

from dataclasses import dataclass

import lal
import numpy as np
import polars as pl
import pytest
from catalogues import write_catalogue
from helpers import T0

from dante.annotate.coincidence import coincidence, snr_needed
from dante.annotate.mergers import known_gw
from dante.annotate.sites import SITES, light_travel_time
from dante.method import half_found_snr
from dante.profile import NAMED
from dante.sources.mergers import shipped_mergers
from dante.strain.formats import DETECTORS

FREQUENCIES = np.arange(4097) / 2
FLAT = np.full(4097, 1e-23)
NEITHER = ["unverifiable"] * 2


@dataclass
class Burst:
    """A sine-Gaussian in strain, `at` seconds after T0."""

    ifo: str
    at: float = 16.0
    snr: float = 25.0
    frequency: float = 120.0
    q: float = 6.0
    phase: float = 0.0
    duration: float | None = None

    def row(self):
        time, half_band = T0 + self.at, 2.5 * self.frequency / self.q
        half = (self.duration or max(0.28, self.q / self.frequency)) / 2
        return {
            **vars(self),
            "time": time,
            "tstart": time - half,
            "tend": time + half,
            "fstart": self.frequency - half_band,
            "fend": self.frequency + half_band,
        }

    def clip(self, asd, random):
        angle = 2 * np.pi * self.frequency * (np.arange(4096) / 4096 - 0.5)
        strain = np.exp(-((angle / self.q) ** 2)) * np.sin(angle + self.phase)
        known = np.isfinite(asd[::2])
        white = np.fft.irfft(np.fft.rfft(strain) * np.nan_to_num(1 / asd[::2]))
        noise = np.fft.irfft(np.fft.rfft(random.standard_normal(4096)) * known)
        return (self.snr * white / np.linalg.norm(white) + noise) / np.sqrt(known.mean())


@pytest.fixture
def verdicts(tmp_path):
    """Of bursts in 28 s of H1 and L1, or of the detectors whose spectra are given."""

    def judge(*bursts, until=None, band=(10, 1700), profile="default", **spectra):
        spectra = spectra or {"H1": FLAT, "L1": FLAT}
        ends = [T0 + (until or {}).get(ifo, 30.0) for ifo in spectra]
        random = np.random.default_rng(5)
        clips = [burst.clip(spectra[burst.ifo], random) for burst in bursts]
        catalogue = write_catalogue(
            tmp_path,
            events=pl.DataFrame([burst.row() for burst in bursts]),
            shards=pl.DataFrame(
                {"ifo": list(spectra), "start": T0 + 2.0, "end": ends}
            ).with_columns(fstart=band[0], fend=band[1]),
            spectra=np.array(list(spectra.values()), np.float32),
            clips=np.array(clips, np.float16).reshape(-1, 4096),
        )
        return coincidence(catalogue, half_found_snr(NAMED[profile])).to_list()

    return judge


def test_sites_are_lalsuites():
    for ifo in DETECTORS:
        detector = lal.cached_detector_by_prefix[ifo]
        assert SITES[ifo].position == pytest.approx(detector.location, abs=1)
        assert SITES[ifo].tensor == pytest.approx(detector.response, abs=1e-4)
    assert light_travel_time("H1", "L1") == pytest.approx(0.010013, abs=1e-6)


@pytest.mark.parametrize(
    ("partner", "delay", "verdict"),
    [("L1", -0.009, "coincident"), ("L1", 0.025, "unverifiable"), ("V1", 0.025, "coincident")],
)
def test_one_wave_is_coincident_within_the_light_travel_time(verdicts, partner, delay, verdict):
    wave = Burst("H1"), Burst(partner, 16 + delay, snr=15, phase=2)
    assert verdicts(*wave, H1=FLAT, **{partner: FLAT}) == [verdict] * 2


def test_a_wave_is_recognised_through_different_spectra_and_sample_rates(verdicts):
    tilted = np.where(FREQUENCIES <= 512, FLAT * (FREQUENCIES / 120 + 0.01) ** -2.5, np.nan)
    wave = Burst("H1", snr=100, q=3), Burst("L1", snr=100, q=3)
    assert verdicts(*wave, H1=FLAT, L1=tilted) == ["coincident"] * 2


@pytest.mark.parametrize("shape", [{"frequency": 160}, {"q": 25}, {"frequency": 900}])
def test_unlike_glitches_at_one_time_are_not_coincident(verdicts, shape):
    assert verdicts(Burst("H1"), Burst("L1", **shape)) == NEITHER


def test_a_match_that_time_slides_give_as_easily_is_not_coincident(verdicts):
    train = [Burst("L1", at, snr=40) for at in (4, 6, 8, 10, 12, 20, 22, 24, 26)]
    assert verdicts(Burst("H1"), Burst("L1"), *train) == NEITHER + ["local"] * 9


@pytest.mark.parametrize(
    ("burst", "partners", "verdict"),
    [
        (Burst("H1"), {"L1": FLAT}, "local"),
        (Burst("H1"), {}, "unverifiable"),
        (Burst("H1", snr=10), {"L1": FLAT}, "unverifiable"),
        (Burst("H1"), {"L1": 3 * FLAT}, "unverifiable"),
        (Burst("H1"), {"L1": 3 * FLAT, "V1": FLAT / 2}, "local"),
        (Burst("H1"), {"V1": FLAT}, "unverifiable"),  # its antenna points elsewhere
        (Burst("H1"), {"L1": np.where(FREQUENCIES < 200, 5 * FLAT, FLAT / 5)}, "unverifiable"),
        (
            Burst("H1", frequency=380),
            {"L1": np.where(FREQUENCIES <= 512, FLAT, np.nan)},
            "unverifiable",
        ),
        (Burst("H1"), {"L1": FLAT * np.nan}, "unverifiable"),
    ],
)
def test_local_needs_a_partner_that_would_have_seen_it(verdicts, burst, partners, verdict):
    assert verdicts(burst, H1=FLAT, **partners) == [verdict]


@pytest.mark.parametrize(
    ("profile", "local"), [("default", 3), ("2s", 3), ("4s", 3), ("paper", 2), ("cls", 1)]
)
def test_local_needs_an_snr_that_the_profile_would_have_found(verdicts, profile, local):
    bursts = Burst("H1", 8, snr=700), Burst("H1", 16, snr=500), Burst("H1", 24, snr=25)
    assert verdicts(*bursts, profile=profile) == ["local"] * local + ["unverifiable"] * (3 - local)


@pytest.mark.parametrize("profile", ["default", "2s", "4s"])
def test_the_significance_profiles_need_the_documented_snrs(profile):
    half_found = half_found_snr(NAMED[profile])
    needed = [snr_needed("H1", partner, half_found) for partner in ("L1", "V1")]
    assert needed == pytest.approx([13.0, 41.6], abs=0.05)


def test_a_partner_is_no_witness_outside_its_analysed_band(verdicts):
    bursts = Burst("H1", 8, frequency=30), Burst("H1"), Burst("H1", 24, frequency=950)
    assert verdicts(*bursts, band=(40, 900)) == ["unverifiable", "local", "unverifiable"]


def test_events_of_5_ms_are_compared_with_their_surroundings(verdicts):
    brief = {"snr": 40, "duration": 0.005}
    assert verdicts(Burst("H1", **brief), Burst("L1", 16.008, **brief)) == ["coincident"] * 2


def test_the_wings_of_short_events_tell_them_apart(verdicts):
    brief = {"snr": 40, "duration": 0.005}
    assert verdicts(Burst("H1", q=22, **brief), Burst("L1", q=50, **brief)) == NEITHER


def test_a_wave_inside_a_long_glitch_is_coincident_alone(verdicts):
    arch = Burst("H1", 15.8, snr=60, frequency=25, q=40, duration=4)
    assert verdicts(arch, Burst("H1"), Burst("L1")) == ["unverifiable", *["coincident"] * 2]


def test_a_partner_that_stopped_during_the_event_is_no_witness(verdicts):
    assert verdicts(Burst("H1", 10), Burst("H1"), until={"L1": 16.1}) == ["local", "unverifiable"]


def test_a_catalogue_may_have_no_events(verdicts):
    assert verdicts() == []


def judged(release):
    events = release.events
    return events.with_columns(coincidence(release), known_gw(events, shipped_mergers()))


def near(events, time):
    close = events.filter((pl.col("time") - time).abs() < 0.1)
    return close.sort("ifo").select("ifo", "coincidence", "known_gw").rows()


def test_gw150914_is_coincident_and_a_real_blip_is_local(real_releases):
    events = judged(real_releases["gwosc"])
    assert near(events, 1126259462.42) == [(ifo, "coincident", "GW150914") for ifo in ("H1", "L1")]
    assert near(events, 1186741855.77) == [("L1", "local", None)]


def test_in_o3_no_merger_is_local_and_no_glitch_is_coincident(real_releases, real_data):
    events = judged(real_releases["o3"])
    transients = pl.read_csv(real_data / "strain/transients.csv")
    mergers = transients.filter("is_merger", pl.col("file").str.starts_with("o3"))
    found = [row for time in mergers["time"] for row in near(events, time)]
    assert len(found) >= 5
    assert all(verdict != "local" and name for _, verdict, name in found)
    assert set(events.filter(coincidence="coincident")["known_gw"]) == {
        "GW190521_074359",
        "GW191109_010717",
    }
    assert events.drop_nulls("known_gw")["frequency"].min() > 30
    assert events.filter(ifo="L1", known_gw="GW190514_065416").is_empty()  # only arches are there
