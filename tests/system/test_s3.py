"""Publishing and downloading through a real S3 server, SeaweedFS, on loopback."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack
from uuid import uuid4

import pytest
import requests
import tenacity
from helpers import dante
from tiny_releases import CHUNK, FIRST, NINTH, files, reseal, tiny_release

from dante import DanteError, download, verify
from dante.errors import Transient
from dante.release.listing import LISTING
from dante.transfer.mirror import mirror

pytestmark = pytest.mark.system

KEY, SECRET = "test-key", "test-secret"
IDENTITIES = [
    {
        "name": "publisher",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    },
    {"name": "anonymous", "actions": ["Read"]},
]
PORTS = [f"{p}.port{kind}" for p in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def free_ports(names):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {name: s.getsockname()[1] for name, s in zip(names, sockets, strict=True)}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    (folder / "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
    ports = free_ports(PORTS)
    command = [
        *("weed", f"-logdir={folder}", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    settings = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            tenacity.Retrying(stop=tenacity.stop_after_delay(120), wait=tenacity.wait_fixed(0.2))(
                requests.get, url, timeout=5
            )
            # After its first volume a new master pauses for 10 s, and uploads then get errors.
            grow = f"http://127.0.0.1:{ports['master.port']}/vol/grow?count=2"
            requests.get(grow, timeout=120).raise_for_status()
            yield url
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def s3(endpoint):
    from s3fs import S3FileSystem

    return S3FileSystem(use_listings_cache=False, skip_instance_cache=True)


@pytest.fixture
def public(s3):
    bucket = uuid4().hex
    s3.mkdir(bucket)
    return f"s3://{bucket}/releases"


@pytest.fixture
def releases(tmp_path):
    return tmp_path / "store" / "releases"


def test_a_release_goes_through_s3_unchanged(releases, public, endpoint, s3, tmp_path):
    release = tiny_release(releases)
    # Large enough to be uploaded in parts.
    (release / CHUNK).write_bytes(os.urandom(110 * 2**20))
    reseal(release)
    mirror(releases, public)
    assert files(download(public, tmp_path / "signed")) == files(release)
    assert len(s3.find(public)) == len(files(release)) + 1

    web = f"{endpoint}/{public.removeprefix('s3://')}/O4a"
    assert (verify(download(web, tmp_path / "web", tables=True)) / "events.csv").exists()
    assert requests.get(f"{web}/{FIRST}/report/index.html").headers["Content-Type"] == "text/html"
    unsigned = {**os.environ, "FSSPEC_S3_ANON": "true", "AWS_SECRET_ACCESS_KEY": "unused"}
    result = dante("download", f"{public}/O4a/{FIRST}", tmp_path / "unsigned", env=unsigned)
    assert result.returncode == 0, result.stderr
    assert files(verify(result.stdout.strip())) == files(release)


@pytest.mark.parametrize("fatal", ["events.csv", "SHA256SUMS"])
def test_a_broken_upload_is_invisible_and_then_finished(
    releases, public, s3, tmp_path, monkeypatch, fatal
):
    tiny_release(releases)
    mirror(releases, public)
    release = tiny_release(releases, version=NINTH)
    put_file, sent = type(s3)._put_file, []

    async def breaks_once(system, source, target):
        sent.append(source)
        if source.endswith(fatal) and sent.count(source) == 1:
            raise ConnectionResetError("the line broke")
        await put_file(system, source, target)

    monkeypatch.setattr(type(s3), "_put_file", breaks_once)
    with pytest.raises(Transient, match="the line broke"):
        mirror(releases, public)
    assert s3.exists(f"{public}/O4a/{NINTH}/{CHUNK}")
    assert download(public, tmp_path).name == FIRST
    with pytest.raises(DanteError, match="no release"):
        download(f"{public}/O4a/{NINTH}", tmp_path)

    other = tmp_path / "other" / "releases"
    tiny_release(other, version=NINTH, text="from another store")
    with pytest.raises(DanteError, match="holds files that are not from"):
        mirror(other, public)

    mirror(releases, public)
    assert files(download(public, tmp_path)) == files(release)
    assert sent.count(str(release / CHUNK)) == 1
    with pytest.raises(DanteError, match="published already"):
        mirror(other, public)


def test_two_stores_share_a_bucket(releases, public, s3, tmp_path):
    other = tmp_path / "other" / "releases"
    for store, dataset in [(releases, "O4a"), (other, "O4b"), (releases, "O4a")]:
        tiny_release(store, dataset)
        mirror(store, public)
    assert list(json.loads(s3.cat_file(f"{public}/{LISTING}"))["datasets"]) == ["O4a", "O4b"]


def test_a_missing_bucket_and_a_wrong_key_are_one_message(releases, public, monkeypatch):
    tiny_release(releases)
    with pytest.raises(DanteError, match="s3://absent"):
        download("s3://absent/releases")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(DanteError, match=f"{public}: ") as refusal:
        mirror(releases, public)
    assert not isinstance(refusal.value, Transient)
