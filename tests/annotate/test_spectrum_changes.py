"""Changes of the spectrum against a reference, from spectra of simulated noise."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
import torch
from catalogues import write_catalogue
from helpers import T0

from dante.annotate.spectrum_changes import spectrum_changes
from dante.signal.whiten import median_asd, segment_power
from dante.simulate.noise import Noise, Tone, restless_noise
from dante.strain.spans import Span

HOUR = 3600
TEETH = [100.0 * k for k in range(1, 8)]
COMB = tuple(Tone(frequency, 1e-22) for frequency in TEETH)


@dataclass(frozen=True)
class Bump(Noise):
    """Four times the noise from 200 to 260 Hz."""

    def asd(self, frequencies, time):
        return super().asd(frequencies, time) * np.where(abs(frequencies - 230) < 30, 4, 1)


def release(folder, noises, first_hour=0, seconds=32, rate=4096, ifo="H1"):
    """A shard an hour for each of `noises`, of which only `seconds` were analysed."""
    starts = T0 + HOUR * (first_hour + np.arange(len(noises), dtype=float))
    spectra = np.full((len(noises), 4097), np.nan, np.float32)
    for spectrum, noise, start in zip(spectra, noises, starts, strict=True):
        strain = noise.strain(Span(start, start + seconds), rate)
        spectrum[: rate + 1] = median_asd(
            segment_power(torch.from_numpy(strain.samples), rate, 2)
        ).numpy()
    shards = pl.DataFrame({"ifo": ifo, "start": starts, "end": starts + HOUR})
    windows = shards.with_columns(end=pl.col("start") + seconds, status=pl.lit("analysed"))
    return write_catalogue(folder, shards=shards, windows=windows, spectra=spectra)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return release(tmp_path_factory.mktemp("reference"), [restless_noise(1)] * 5, -100, 64)


@pytest.fixture(scope="module")
def combed(tmp_path_factory):
    plain = restless_noise(2)
    noises = [plain] * 3 + [replace(plain, lines=plain.lines + COMB)] * 3 + [plain]
    return release(tmp_path_factory.mktemp("combed"), noises)


def test_a_comb_of_three_hours_is_reported_tooth_by_tooth(combed, reference):
    changes = spectrum_changes(combed, reference)
    assert ((changes["fstart"] + changes["fend"]) / 2).to_list() == pytest.approx(TEETH, abs=0.5)
    when = changes.select("ifo", "kind", "start", "end", "hours").unique().rows()
    assert when == [("H1", "line", T0 + 3 * HOUR, T0 + 6 * HOUR, 3)]
    # A steady tone's peak in the median of 2 s Hann segments.
    tooth = 1e-22 * np.sqrt(2 / 3 / np.log(2)) / Noise(0).asd(np.array(TEETH), 0)
    assert changes["ratio"].to_list() == pytest.approx(tooth, rel=0.25)


def test_a_line_that_is_gone_has_a_ratio_below_one(tmp_path, reference):
    plain = restless_noise(3)
    changes = spectrum_changes(
        release(tmp_path, [replace(plain, lines=plain.lines[1:])]), reference
    )
    ((kind, fstart, fend, ratio),) = changes.select("kind", "fstart", "fend", "ratio").rows()
    assert kind == "line"
    assert 58 < fstart < 60 < fend < 62
    assert ratio < 0.1


def test_a_raised_band_is_one_row(tmp_path):
    catalogue = release(tmp_path / "after", [Noise(4), Bump(4)])
    (change,) = spectrum_changes(catalogue, release(tmp_path, [Noise(9)])).rows(named=True)
    assert (change["kind"], change["start"], change["hours"]) == ("band", T0 + HOUR, 1)
    assert (change["fstart"], change["fend"]) == pytest.approx((200, 260), abs=3)
    assert change["ratio"] == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(("seconds", "rate"), [(4, 4096), (17, 4096), (32, 1024)])
def test_drift_wandering_lines_and_short_shards_are_no_change(tmp_path, reference, seconds, rate):
    catalogue = release(tmp_path, [restless_noise(5)] * 4, seconds=seconds, rate=rate)
    assert spectrum_changes(catalogue, reference).rows() == []
    assert spectrum_changes(reference, catalogue).rows() == []


def test_a_line_that_wandered_since_a_brief_reference_is_no_change(tmp_path):
    before, after = (Noise(6, lines=(Tone(frequency, 1e-22),)) for frequency in (816, 824))
    catalogue = release(tmp_path / "after", [after], 9)
    assert spectrum_changes(catalogue, release(tmp_path / "before", [before])).rows() == []
    assert len(spectrum_changes(catalogue, release(tmp_path / "none", [Noise(7)]))) == 1


@dataclass(frozen=True)
class Louder(Noise):
    factor: float = 1.0

    def asd(self, frequencies, time):
        return super().asd(frequencies, time) * self.factor


@pytest.mark.parametrize(("factor", "rows"), [(2.1, 0), (2.8, 1)])
def test_the_whole_spectrum_may_drift_further_than_a_band(tmp_path, factor, rows):
    catalogue = release(tmp_path / "after", [Louder(10, factor=factor)], seconds=64)
    assert len(spectrum_changes(catalogue, release(tmp_path, [Noise(11)], seconds=64))) == rows


def test_a_detector_that_the_reference_lacks_has_no_changes(tmp_path, reference):
    catalogue = release(tmp_path, [Noise(8, lines=COMB)], ifo="V1")
    assert spectrum_changes(catalogue, reference).rows() == []
