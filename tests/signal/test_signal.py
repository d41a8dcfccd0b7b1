"""The torch front end, held to gwpy's on real strain and to what noise must look like."""

import numpy as np
import pytest
import torch
from gwpy.signal.qtransform import QTiling
from gwpy.timeseries import TimeSeries
from helpers import T0, blip, strain

from dante.profile import DEFAULT
from dante.signal.images import render_blocks
from dante.signal.tiles import Tiling, pixel_frequencies
from dante.signal.whiten import fade, median_asd, segment_power, whiten, whitening_response
from dante.strain.spans import Span
from dante.strain.windows import plan_blocks

CPU = torch.device("cpu")
SCAN = DEFAULT.scan


@pytest.fixture(params=["H-H1_LOSC_4_V2-1126259446-32", "L-L1_LOSC_4_V1-1167559920-32"])
def series(request, real_data):
    return TimeSeries.read(
        real_data / "strain/gwosc" / f"{request.param}.hdf5", format="hdf5.gwosc"
    )


def torch_whiten(series, overlap, highpass):
    samples = torch.from_numpy(series.value.copy())
    asd = median_asd(segment_power(samples, 4096, 2, overlap))
    samples -= samples.mean()
    fade(samples, 4096)
    return whiten(samples[None], whitening_response(asd, 4096, 32, 2, highpass), len(samples))


@pytest.mark.parametrize("overlap", [0.0, 0.5])
def test_spectrum_agrees_with_gwpy(series, overlap):
    ours = median_asd(segment_power(torch.from_numpy(series.value), 4096, 2, overlap))
    np.testing.assert_allclose(ours, series.asd(2, 2 * overlap, method="median").value, rtol=1e-6)


@pytest.mark.parametrize(("overlap", "highpass"), [(0.0, 0.0), (0.5, 9.0)])
def test_whitening_agrees_with_gwpy(series, overlap, highpass):
    valid = slice(2 * 4096, -2 * 4096)
    theirs = series.whiten(2, 2 * overlap, highpass=highpass).value[valid]
    ours = torch_whiten(series, overlap, highpass)[0, valid].numpy()
    assert np.abs(ours - theirs).max() < 1e-3 * theirs.std()


def test_tile_energies_agree_with_gwpy(series):
    white = series.whiten(2, 1, highpass=9)
    band = (20, 1290)
    tiling = Tiling(32, band, (4, 64), 0.2, nyquist=2048, base_rate=1, device=CPU)
    energies = tiling.energies(torch.from_numpy(white.value).float()[None])
    ours = [row for energy in energies for row in energy[0].numpy()]
    spectrum = white.fft()
    planes = list(QTiling(32, 4096, frange=band))
    theirs = [row.value for plane in planes for row in plane.transform(spectrum, epoch=0).energies]

    assert tiling.qs == pytest.approx([plane.q for plane in planes])
    for number, plane in enumerate(planes):
        np.testing.assert_allclose(tiling.frequencies(number), plane.frequencies)
    for row, expected in zip(ours, theirs, strict=True):
        # Relative to the tile, or for a tile near zero to the row's median, which is one.
        np.testing.assert_allclose(row / np.median(row), expected, rtol=1e-3, atol=1e-3)


def rendered(stretch, start, end):
    (block,) = plan_blocks([stretch], Span(T0 + start, T0 + end), SCAN)
    return render_blocks([block], SCAN, CPU)


def test_whitened_noise_has_unit_variance_and_a_flat_floor():
    windows = rendered(strain(-8, 264), 0, 256)
    assert windows.frames.white[:, 4 * 4096 : -4 * 4096].std() == pytest.approx(1, abs=0.05)
    lit = (windows.significance > 4).float().mean((0, 3))
    for channel in lit:
        by_band = channel[20:200].view(6, -1).mean(1)
        assert (by_band > 0.001).all()
        assert (by_band < 0.05).all()


def test_a_pulse_shows_at_its_time_and_frequency():
    image = rendered(strain(-8, 72, [blip(10.1, frequency=200, q=12)]), 0, 32).significance[0, 0]
    row, column = np.unravel_index(int(image.argmax()), image.shape)
    assert column == int(10.1 * 7)
    assert pixel_frequencies(SCAN.band, 224)[row] == pytest.approx(200, rel=0.1)


def test_absent_time_and_band_are_masked():
    from dante.simulate.noise import Noise

    live = rendered(Noise(1).strain(Span(T0 + 6, T0 + 20), rate=1024), 0, 32).live[0]
    assert live.any(0).nonzero().flatten().tolist() == [4, 5, 6, 7, 8]  # from 8 to 18 s
    assert live.any(1).sum() == 12  # of 16: up to 470 Hz
