"""The papers' method on the same pipeline, and the short windows that they ask for."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import T0, blip, scan_stretch, strain, write_strain

from dante import DanteError, open_release
from dante.detect.calibrate import quiet_windows
from dante.detect.score import block_interval
from dante.method import calibrate, make_embedder, make_scanner, simulate_reference
from dante.paper.examples import choose_examples
from dante.paper.images import coloured, loudest_plane, white_windows
from dante.paper.scanner import PaperEmbedder, mil_vector, verdict
from dante.pipeline.calibrate import partners_transients
from dante.pipeline.job import Job
from dante.pipeline.labelled import labelled_key
from dante.pipeline.request import Request
from dante.profile import CLS, NAMED, PAPER
from dante.signal.images import render_blocks
from dante.signal.whiten import Whitener
from dante.simulate.noise import Noise
from dante.sources.folder import LocalSource
from dante.strain.files import Selection
from dante.strain.formats import open_recording
from dante.strain.plan import make_plan
from dante.strain.spans import Span
from dante.strain.stretches import Stretch
from dante.strain.windows import plan_blocks

CPU = torch.device("cpu")
FEW = {
    "false_alarm_rate": 0.2,
    "centroids": 32,
    "index_windows": (2, 2),
    "background_windows": (5, 5),
}
REDUCED = """
base = "paper"
[scan]
window = 8
context = 32
depth = 4
paper_size = 112
[calibration]
top_k = [4]
guard = 8
false_alarm_rate = 0.2
centroids = 32
index_windows = [2, 2]
background_windows = [5, 5]
[events]
view_seconds = [1]
"""


def reduced(profile, **scan):
    calibration = replace(profile.calibration, **FEW)
    return replace(profile, scan=replace(profile.scan, depth=1, **scan), calibration=calibration)


@pytest.mark.parametrize("name", ["H1-1266281937-128", "L1-GW190527_092055-1242984005-121"])
def test_images_of_real_strain_are_those_of_the_gwpy_recipe(real_data, name):
    recipe = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "recipe.py")["image"]
    path = real_data / "strain" / "o3" / f"{name}.hdf5"
    with open_recording(path) as recording:
        data = Stretch(recording.span.start, recording.rate, recording.read(recording.span))
    # For slow strain gwpy stretches a narrower band over the image.
    scan = replace(PAPER.scan, band=(20.0, PAPER.scan.band[1] * data.rate / 4096))
    windows = data.span.padded(-4).cells(32)[1:-1]
    assert len(windows) >= 2
    for block in plan_blocks([data], Span(windows[0].start, windows[-1].end), scan):
        images = coloured(loudest_plane(white_windows(block, Whitener.fit(block, scan, CPU)), scan))
        for span, image in zip(block.windows, images.numpy(), strict=True):
            for ours, theirs in zip(image, recipe(path, span.start), strict=True):
                assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


def test_tokens_come_back_with_frequency_first(encoder):
    scan = replace(PAPER.scan, depth=1, context=32)
    data = strain(-4, 36, [blip(28, snr=60, frequency=40, q=30)])
    (block,) = plan_blocks([data], Span(T0, T0 + 32), scan)
    embedder = make_embedder(replace(PAPER, scan=scan), encoder)
    images = embedder.images(render_blocks([block], scan, CPU))
    time, frequency = divmod(int(images[0, 0].argmax()), 518)
    assert (time // 14, frequency // 14) == (32, 6)
    (tokens,) = embedder.tokens(images)
    likeness = tokens @ tokens.mean((0, 1))
    row, column = divmod(int(likeness[2:-2, 2:-2].argmin()), 33)
    assert (row + 2, column + 2) == (pytest.approx(6, abs=1), pytest.approx(32, abs=1))


def test_what_short_slow_strain_lacks_looks_like_noise_and_is_masked():
    data = Noise(3).strain(Span(T0 + 3, T0 + 15), 1024)
    (block,) = plan_blocks([data], data.span, PAPER.scan)
    (energy,) = loudest_plane(
        white_windows(block, Whitener.fit(block, PAPER.scan, CPU)), PAPER.scan
    )
    times, frequencies = (slice(45, 100), slice(110, None)), (slice(0, 180), slice(205, None))
    medians = [float(energy[time, band].median()) for time in times for band in frequencies]
    np.testing.assert_allclose(medians, 1.1, atol=0.2)
    (live,) = render_blocks([block], PAPER.scan, CPU).live
    assert live.any(0).nonzero().flatten().tolist() == list(range(5, 16))
    assert live.any(1).nonzero().flatten().tolist() == list(range(29))


def test_the_cls_score_is_the_largest_cosine_to_a_reference_window(encoder):
    profile = reduced(CLS, window=8, context=16, paper_size=112)
    reference = simulate_reference(profile, encoder)
    assert len(reference.centroids) == reference.threshold.index_windows
    scanner, data = (
        make_scanner("H1", profile, encoder, reference),
        strain(-8, 16, [blip(4, snr=100)]),
    )
    rendered, _, patches, _ = scanner.score(*plan_blocks([data], Span(T0, T0 + 8), profile.scan))
    normalised = (scanner.embedder.images(rendered) - encoder._mean) / encoder._deviation
    hidden = encoder.model(normalised, output_hidden_states=True).hidden_states[1]
    token = torch.nn.functional.normalize(encoder.model.layernorm(hidden)[:, 0])
    cosines = token @ torch.from_numpy(reference.centroids).float().T
    assert float(1 - patches) == pytest.approx(float(cosines.max()), abs=1e-6)

    found = scan_stretch(scanner, data, Span(T0, T0 + 8), described=True)
    assert [(round(event.time - T0, 1), event.details["verdict"]) for event in found.events] == [
        (4, "robust")
    ]
    np.testing.assert_allclose(found.descriptions["descriptors"], token, atol=1e-3)


def test_the_mil_vector_is_the_mean_of_the_highest_live_tokens():
    patches, live = torch.tensor([[0.9, 0.1], [0.5, 0.7]]), torch.tensor([[0, 1], [1, 1]]).bool()
    vector = mil_vector(torch.eye(4).view(2, 2, 4), patches, live, k=2)
    np.testing.assert_allclose(vector, [0, 0, 0.5**0.5, 0.5**0.5], atol=1e-6)


def test_the_bootstrap_interval_widens_where_neighbours_are_alike():
    scores = np.random.default_rng(1).standard_normal(8000).astype(np.float32)
    low, high = block_interval(scores, 80, seed=0)
    assert low < 2.326 < high < low + 0.25
    alike = block_interval(np.repeat(scores[:800], 10), 80, seed=0)
    assert alike[1] - alike[0] > 2 * (high - low)
    verdicts = [verdict(score, (low, high)) for score in (2.0, 2.326, 2.6)]
    assert verdicts == ["background", "ambiguous", "robust"]


def test_native_windows_keep_the_guard_time_and_avoid_vetoes(encoder, monkeypatch):
    profile = reduced(PAPER, window=8, context=32, paper_size=56)
    profile = replace(profile, calibration=replace(profile.calibration, guard=8))
    samples = [partial(plan_blocks, [strain(-8, 392)], Span(T0, T0 + 384), profile.scan)]
    veto, used = Span(T0 + 40, T0 + 70), []

    def record(self, rendered, windows, embed=PaperEmbedder.embed):
        used.extend(rendered.windows[number].start - T0 for number in windows)
        return embed(self, rendered, windows)

    monkeypatch.setattr(PaperEmbedder, "embed", record)
    assert calibrate(samples, "H1", 4096, profile, encoder, 1, vetoes=lambda _: [veto])
    assert np.diff(sorted(used)).min() == 16
    assert [start for start in sorted(used) if 30 < start < 90] == [32, 80]


def test_only_sure_labels_in_the_source_are_examples(tmp_path):
    write_strain(tmp_path, 0, 160)
    plan = make_plan(LocalSource(tmp_path), Selection(), PAPER.scan)
    profile = replace(PAPER, calibration=replace(PAPER.calibration, class_windows=2))
    rows = [
        *(f"h1,{T0 + time},Blip,0.99,12" for time in (10, 40, 70, 100)),
        *(f"H1,{T0 + time},Tomte,0.95,7.5" for time in (130, 131)),
        f"H1,{T0 + 10},Unsure,0.94,12",
        f"H1,{T0 + 10},Faint,0.99,7.4",
        f"H1,{T0 + 200},Later,0.99,12",
        f"L1,{T0 + 10},Elsewhere,0.99,12",
    ]

    keys = []

    def chosen(header):
        (table := tmp_path / "labels.csv").write_text("\n".join([header, *rows]))
        examples = choose_examples(table, plan, profile)
        keys.append(labelled_key(examples, plan, None, profile))
        return sorted(example.label for example in examples)

    assert chosen("ifo,event_time,ml_label,ml_confidence,snr") == ["Blip", "Blip", "Tomte"]
    assert chosen("ifo,event_time,ml_label,a,b") == ["Blip", "Blip", "Faint", "Tomte", "Unsure"]
    rows.pop()
    chosen("ifo,event_time,ml_label,ml_confidence,snr")
    assert keys[0] == keys[2] != keys[1]
    rows.append(f"H1,{T0},Blip,high,9")
    with pytest.raises(DanteError, match="line 11: 'high' is not a number"):
        chosen("ifo,event_time,ml_label,ml_confidence,snr")


def test_short_windows_tell_quiet_time_and_localise(encoder):
    profile = reduced(NAMED["4s"], context=32)
    data = strain(-8, 72, [blip(41.3, snr=15)])
    blocks = plan_blocks([data], Span(T0, T0 + 64), profile.scan)
    quiet = [quiet_windows(render_blocks([block], profile.scan, CPU)) for block in blocks]
    assert np.flatnonzero(~np.concatenate(quiet)).tolist() == [10]
    scanner = make_scanner("H1", profile, encoder, simulate_reference(profile, encoder))
    found = scan_stretch(scanner, data, Span(T0 + 40, T0 + 44), described=True)
    loudest = max(found.events, key=lambda event: event.snr)
    assert loudest.time == pytest.approx(T0 + 41.3, abs=0.02)
    assert loudest.tend - loudest.tstart < 0.5


def test_a_partner_s_transient_vetoes_its_window(tmp_path):
    write_strain(tmp_path, 0, 96, [blip(10)])
    write_strain(tmp_path, 0, 96, [blip(50)], ifo="L1", seed=8)
    job = Job.parse(Request(str(tmp_path), profile="paper", device="cpu"))
    plan = make_plan(job.source, job.selection, PAPER.scan)
    (block,) = plan_blocks([strain(0, 96)], Span(T0, T0 + 96), PAPER.scan)
    assert partners_transients(job, plan, "H1")(block) == [Span(T0 + 32, T0 + 64)]


def test_a_paper_run_builds_a_labelled_index_and_a_later_run_inherits_it(run_flow, tmp_path):
    (profile := tmp_path / "reduced.toml").write_text(REDUCED)
    glitches = {"Low": blip(100, 8, 40, 30), "High": blip(108, 8, 400, 30)}
    rows = [f"H1,{glitch.time},{label}" for label, glitch in glitches.items()]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["ifo,event_time,ml_label", *rows]))
    for name in ("earlier", "later"):
        (tmp_path / name).mkdir()
    write_strain(tmp_path / "earlier", 0, 384, glitches.values())
    write_strain(tmp_path / "earlier", 32, 64, [blip(52)], ifo="L1", seed=8)
    write_strain(tmp_path / "later", 4096, 4128, [blip(4108, 200, 150, 40)])
    run = partial(run_flow, store=tmp_path / "store", profile=str(profile))

    earlier = open_release(run(tmp_path / "earlier", labels=str(labels)))
    own, partner = earlier.calibration("H1"), earlier.calibration("L1")
    assert own.classes == partner.classes == ("High",) * 8 + ("Low",) * 8
    assert [made.native.threshold.background for made in (own, partner)] == ["native", "gaussian"]
    events = earlier.events
    assert earlier.array("descriptors").shape == (len(events), 384)
    assert earlier.array("saliency").shape == (len(events), 8, 8)
    assert events["known_class"].equals(events["class_cosine"] >= 0.8)
    assert set(events["nearest_class"]) <= {"High", "Low"}

    later = open_release(run(tmp_path / "later", reference=str(earlier.path)))
    assert later.calibration("H1").labelled.hash == own.labelled.hash
    (event,) = later.at(T0 + 4108, within=0.1).events.iter_rows(named=True)
    assert event["verdict"] == "robust"
    assert event["native_score"] != event["score"]
