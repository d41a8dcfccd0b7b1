import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import dante
from tiny_releases import CHUNK, FIRST, LARGE, NINTH, TENTH, files, reseal, tiny_release, web_server

from dante import DanteError, download, verify
from dante.release import limits
from dante.release.checksums import MANIFEST, MARKER, problems, seal
from dante.release.listing import LISTING, versions
from dante.release.schema import DESCRIPTOR
from dante.retries import Patience
from dante.transfer import locations as origin


@pytest.fixture
def releases(tmp_path):
    return tmp_path / "releases"


@pytest.fixture
def release(releases):
    return tiny_release(releases)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def server(releases, monkeypatch):
    monkeypatch.setattr(origin, "PATIENCE", Patience(attempts=2, first_wait=0.01))
    with web_server(releases) as running:
        yield running


@pytest.fixture(params=["folder", "http"])
def url(request, releases, server):
    return server.url if request.param == "http" else str(releases)


@pytest.mark.parametrize(
    ("path", "version"),
    [("", TENTH), (f"/{LISTING}", TENTH), ("/my O4/", TENTH), (f"/my O4/{NINTH}", NINTH)],
)
def test_a_url_names_the_root_a_dataset_or_a_release(releases, url, out, path, version):
    for made in (NINTH, TENTH):
        tiny_release(releases, "my O4", made)
    copy = download(url + path, out)
    assert copy == out / "my O4" / version
    assert files(copy) == files(releases / "my O4" / version)


def test_one_of_several_datasets_must_be_chosen(releases, release, url, out):
    tiny_release(releases, "O4b")
    assert download(url, out, dataset="O4b") == out / "O4b" / FIRST
    for path, dataset, cause in [
        ("", None, "--dataset; it lists O4a, O4b"),
        ("/O5", None, "no dataset O5; it lists O4a, O4b"),
        ("/O4a", "O4b", "of O4a, not of O4b"),
        (f"/O4a/{NINTH}", None, "no release"),
    ]:
        with pytest.raises(DanteError, match=cause):
            download(url + path, out, dataset=dataset)


def test_the_commands_print_the_folder_and_call_a_partial_copy_partial(release, server, tmp_path):
    result = dante("download", server.url, "--tables", cwd=tmp_path)
    assert result.stdout == f"{tmp_path / 'O4a' / FIRST}\n", result.stderr
    checked = dante("verify", result.stdout.strip())
    assert checked.returncode == 0
    assert "a partial copy" in checked.stdout
    assert "3 files" in checked.stdout


def test_tables_leave_the_large_files_out_until_they_are_asked_for(release, server, out):
    copy = download(server.url, out, tables=True)
    assert files(copy).keys() == files(release).keys() - LARGE | {MARKER}
    assert not [path for path in server.requests if "zarr" in path or "png" in path]
    assert f"missing: {CHUNK}" in problems(copy)
    assert files(download(server.url, out)) == files(release)
    assert files(download(server.url, out, tables=True)) == files(release)
    assert sum(path.endswith("events.csv") for path in server.requests) == 1


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda copy: (copy / "events.csv").unlink(), "missing: events.csv"),
        (lambda copy: (copy / "events.csv").write_text("x"), "changed: events.csv"),
        (lambda copy: (copy / "extra.png").touch(), "unlisted: extra.png"),
        (lambda copy: (copy / MARKER).unlink(), f"missing: {CHUNK}"),
    ],
)
def test_verify_still_finds_harm_in_a_partial_copy(release, out, harm, cause):
    copy = verify(download(release, out, tables=True))
    harm(copy)
    with pytest.raises(DanteError, match=cause):
        verify(copy)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes().upper()), "does not match"),
        (lambda path: path.write_bytes(bytes(10**6)), "has more than the"),
        (lambda path: path.unlink(), "is missing"),
    ],
)
def test_a_bad_file_gives_no_release_and_the_next_try_goes_on(release, server, out, harm, cause):
    path = release / "report/index.html"
    good = path.read_bytes()
    harm(path)
    with pytest.raises(DanteError, match=f"index.html: {cause}"):
        download(server.url, out)
    assert versions(out / "O4a") == []
    path.write_bytes(good)
    assert files(download(server.url, out)) == files(release)
    assert sum(path.endswith(CHUNK) for path in server.requests) == 1


def test_a_broken_connection_is_tried_again(release, server, out):
    server.faults[f"/O4a/{FIRST}/{CHUNK}"] = True
    server.faults[f"/{LISTING}"] = True
    (release / CHUNK).write_bytes(bytes(2000))
    reseal(release)
    assert files(download(server.url, out)) == files(release)
    assert not server.faults


def test_nothing_of_the_users_is_replaced(releases, release, out):
    copy = download(release, out)
    (copy / "events.csv").write_text("my notes")
    mine = files(copy)
    with pytest.raises(DanteError, match=r"changed: events\.csv"):
        download(release, out)
    tiny_release(releases, text="another with the same name")
    with pytest.raises(DanteError, match="is not a copy of"):
        download(release, out)
    assert files(copy) == mine


def test_downloads_side_by_side_do_not_harm_each_other(release, server, out):
    with ThreadPoolExecutor() as pool:
        [copy] = set(pool.map(lambda _: download(server.url, out), range(4)))
    assert files(copy) == files(release)


@pytest.mark.parametrize(
    "name", ["../x", "a/../../x", "{tmp}/x", "..\\x", "C:x", "a//x", "%2e%2e/x", MANIFEST, MARKER]
)
def test_a_manifest_that_points_outside_is_refused(release, url, out, tmp_path, name):
    with (release / MANIFEST).open("a") as manifest:
        manifest.write(f"{'0' * 64}  {name.format(tmp=tmp_path)}\n")
    with pytest.raises(DanteError, match=r"SHA256SUMS: (line \d+ is not|may not list)"):
        download(url, out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("dataset", "version"),
    [("..", FIRST), ("../x", FIRST), ("", FIRST), ("O4a", "../../x"), ("O4a", ".."), ("O4a", 1)],
)
def test_a_listing_or_provenance_that_points_outside_is_refused(releases, out, dataset, version):
    release = tiny_release(releases, claims={"dataset": dataset, "version": version})
    entry = {"latest": version, "versions": []}
    (releases / LISTING).write_text(json.dumps({"datasets": {dataset: entry}}))
    for url in (releases, release):
        with pytest.raises(DanteError, match="do not name a release inside it"):
            download(url, out)
    assert not out.exists()


@pytest.mark.parametrize("text", ["<html>", "[]", '{"datasets": {"a": 1}}'])
def test_a_listing_that_is_none_is_refused(releases, release, out, text):
    (releases / LISTING).write_text(text)
    with pytest.raises(DanteError, match="not a list of releases"):
        download(releases, out)


def test_a_descriptor_without_sizes_is_refused(release, out):
    (release / DESCRIPTOR).write_text("{}")
    seal(release)
    with pytest.raises(DanteError, match="do not describe it"):
        download(release, out)


@pytest.mark.parametrize("limit", ["LARGEST_RECORD", "MOST_FILES", "LARGEST_RELEASE"])
def test_limits_are_stated_before_anything_is_written(release, out, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(DanteError, match=r"limit is 5|more than the 5 bytes"):
        download(release, out)
    assert not out.exists()


def test_a_disk_that_is_too_small_is_noticed_first(release, out, monkeypatch):
    usage = shutil.disk_usage(release)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(DanteError, match="has 10 bytes free"):
        download(release, out)
