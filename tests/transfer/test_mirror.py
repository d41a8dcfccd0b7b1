import json
import shutil

import pytest
from fsspec.implementations.local import LocalFileSystem
from tiny_releases import CHUNK, FIRST, NINTH, TENTH, files, tiny_release

from dante import DanteError, verify
from dante.release.listing import LISTING, versions
from dante.transfer import locations
from dante.transfer.mirror import mirror


@pytest.fixture
def releases(tmp_path):
    return tmp_path / "store" / "releases"


@pytest.fixture
def public(tmp_path):
    return tmp_path / "public"


def listed(folder):
    return json.loads((folder / LISTING).read_text())["datasets"]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_mirror_equals_the_store_and_repeating_it_writes_nothing(releases, public):
    made = [tiny_release(releases, version=version) for version in (NINTH, TENTH)]
    mirror(releases, str(public))
    for release in made:
        assert files(public / "O4a" / release.name) == files(release)
    assert (public / LISTING).read_text() == (releases / LISTING).read_text()
    before = stamps(public)
    mirror(releases, str(public))
    assert stamps(public) == before


def test_what_others_listed_is_kept_and_latest_never_goes_back(releases, public, tmp_path):
    other = tmp_path / "other" / "releases"
    tiny_release(other, "O3b")
    tiny_release(other, version=TENTH)
    mirror(other, str(public))
    tiny_release(releases, version=NINTH)
    mirror(releases, str(public))
    assert listed(public) == {
        "O3b": {"latest": FIRST, "versions": [FIRST]},
        "O4a": {"latest": TENTH, "versions": [NINTH, TENTH]},
    }


def test_a_published_release_is_never_replaced(releases, public):
    published = files(tiny_release(releases))
    mirror(releases, str(public))
    tiny_release(releases, text="different")
    with pytest.raises(DanteError, match="published already, and differs"):
        mirror(releases, str(public))
    assert files(public / "O4a" / FIRST) == published


def test_a_broken_upload_is_invisible_and_then_finished(releases, public, monkeypatch):
    tiny_release(releases)
    mirror(releases, str(public))
    release = tiny_release(releases, version=NINTH)
    put_file, sent = LocalFileSystem.put_file, []

    def breaks_once(system, source, target):
        sent.append(source)
        put_file(system, source, target)
        if source.endswith("events.csv") and sent.count(source) == 1:
            system.pipe_file(target, b"half")
            raise OSError("No space left on device")

    monkeypatch.setattr(LocalFileSystem, "put_file", breaks_once)
    with pytest.raises(DanteError, match="No space left"):
        mirror(releases, str(public))
    assert versions(public / "O4a") == listed(public)["O4a"]["versions"] == [FIRST]
    mirror(releases, str(public))
    assert files(verify(public / "O4a")) == files(release)
    assert sent.count(str(release / CHUNK)) == 1
    assert sorted(path.name for path in (public / "O4a").iterdir()) == [FIRST, NINTH]


def test_a_complete_release_that_a_crash_left_unlisted_is_listed(releases, public):
    shutil.copytree(tiny_release(releases), public / "O4a" / FIRST)
    mirror(releases, str(public))
    assert listed(public)["O4a"]["latest"] == FIRST


def test_a_damaged_release_is_not_published(releases, public):
    (tiny_release(releases) / CHUNK).write_text("rot")
    with pytest.raises(DanteError, match=f"changed: {CHUNK}"):
        mirror(releases, str(public))
    assert not public.exists()


@pytest.mark.parametrize(
    ("name", "cause"), [(f"O4a/{FIRST}/notes", "move them away"), (LISTING, "not a list")]
)
def test_files_of_others_are_not_overwritten(releases, public, name, cause):
    tiny_release(releases)
    (public / name).parent.mkdir(parents=True)
    (public / name).write_text("mine")
    with pytest.raises(DanteError, match=cause):
        mirror(releases, str(public))
    assert (public / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("destination", "cause"),
    [("", "neither"), ("ftp://127.0.0.1/x", "neither"), ("s3://bucket", r"pip install '.\[s3\]'")],
)
def test_an_unusable_destination_is_named(releases, destination, cause, monkeypatch):
    monkeypatch.setattr(locations, "find_spec", lambda name: None)
    tiny_release(releases)
    with pytest.raises(DanteError, match=cause):
        mirror(releases, destination)
