"""What a new version of the scan, of the later stages or of the format keeps of earlier work."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import blip, dante, write_strain

from dante import DanteError, open_release
from dante.profile import CATALOGUE_VERSION
from dante.release.checksums import MANIFEST, seal
from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import draw_glitches, simulate
from dante.simulate.noise import Noise
from dante.strain.spans import Span

FORMAT_1 = Path(__file__).parents[1] / "frozen" / "format-1.tar.gz"
TINY_START = 1_400_012_800


def test_a_new_catalogue_version_scans_nothing_and_keeps_the_reference(
    run_flow, tmp_path, monkeypatch
):
    store = tmp_path / "store"
    write_strain(tmp_path / "O1", 0, 16)
    write_strain(tmp_path / "O2", 8192, 8208, [blip(8200)])
    reference, old = (open_release(run_flow(tmp_path / name, store)) for name in ("O1", "O2"))

    for module in ("dante.profile", "dante.release.provenance"):
        monkeypatch.setattr(f"{module}.CATALOGUE_VERSION", CATALOGUE_VERSION + 1)
    monkeypatch.delattr("dante.scanner.Scanner.scan")
    new = open_release(run_flow(tmp_path / "O2", store))
    assert new.path != old.path
    assert new.provenance["catalogue_version"] == CATALOGUE_VERSION + 1
    assert new.provenance["method_version"] == old.provenance["method_version"]
    assert new.provenance["reference"]["name"] == reference.name
    assert new.provenance["novelty_p_floor"] == 1 / (len(reference.events) + 1)
    assert new.table("shards").equals(old.table("shards"))
    assert new.events["event_id"].to_list() == old.events["event_id"].to_list() != []

    shutil.rmtree(reference.path)
    with pytest.raises(DanteError, match=f"{reference.name}, is not there"):
        run_flow(tmp_path / "O2", store)


def test_format_1_hands_on_ids_names_and_labels_and_its_reference_is_renewed(
    run_flow, tmp_path, caplog
):
    store = tmp_path / "store"
    with tarfile.open(FORMAT_1) as tar:
        tar.extractall(store / "releases", filter="data")
    old = open_release(store / "releases/tiny")
    name_family(old, "Pings")
    # The start of the strain that the frozen release was made from.
    blips = draw_glitches(TINY_START + np.arange(16, 256, 32), ["Blip"], snr=(40, 60), seed=2)
    strain = simulate(Noise(2), Span(0, 256).shifted(TINY_START), blips)
    write_gwosc_file(tmp_path / "tiny", "H1", strain)
    earlier = old.events.filter(ifo="H1", label="Blip")
    assert len(earlier) == 8

    def assert_handed_on(release):
        kept = release.events.filter(label="Blip")
        assert kept["event_id"].to_list() == earlier["event_id"].to_list()
        assert set(kept["family_id"]) == {"F002"}
        families = release.families.select("family_id", "name", "label", "first_release")
        assert families.rows() == [("F002", "Pings", "Blip", old.name)]

    result = dante("run", tmp_path / "tiny", "--store", store)
    assert result.returncode == 0, result.stderr
    alone = open_release(result.stdout.strip())
    assert_handed_on(alone)
    assert alone.provenance["reference"] is None
    assert "so this release has none" in " ".join(result.stderr.split())

    write_strain(tmp_path / "before", 0, 16)
    renewed = open_release(run_flow(tmp_path / "before", store))
    compared = open_release(run_flow(tmp_path / "tiny", store))
    assert_handed_on(compared)
    assert compared.provenance["reference"]["name"] == renewed.name
    assert f"so {renewed.name} takes its place" in caplog.text


def name_family(release, name):
    """Name a copy's family, as the frozen release has no name, and seal the copy again."""
    release.families.with_columns(name=pl.lit(name)).write_parquet(
        release.path / "families.parquet"
    )
    (release.path / MANIFEST).unlink()
    seal(release.path)
