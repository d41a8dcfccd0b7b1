"""The CPU image, built from its Containerfile and run without a container engine or registry."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from dante import open_release, verify

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
BUILD_SETTINGS = ("PIP_", "HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA_BUNDLE")
SETTINGS_WITH_PATHS = ("PIP_FIND_LINKS", "PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


def output(*command):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout.strip()


def host_settings(secret):
    """Options that let the build reach packages and weights in the way that this host does."""
    settings = {k: v for k, v in os.environ.items() if k.startswith(BUILD_SETTINGS)}
    secret.write_text("".join(f"{k}={shlex.quote(v)}\n" for k, v in settings.items()))
    paths = {path for name in SETTINGS_WITH_PATHS for path in settings.get(name, "").split()}
    mounts = [f"--volume={path}:{path}:ro" for path in paths if Path(path).exists()]
    return [f"--secret=id=environment,src={secret}", *mounts]


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The command, with a storage of its own. Without overlay mounts, set STORAGE_DRIVER=vfs."""
    storage = tmp_path_factory.mktemp("buildah")
    options = [f"--root={storage}/root", f"--runroot={storage}/run"]
    yield lambda *arguments: output("buildah", *options, *arguments)
    output("buildah", *options, "rm", "--all")
    shutil.rmtree(storage)


@pytest.fixture(scope="module")
def container(buildah, tmp_path_factory):
    base = buildah("from", "scratch")
    packages = "--include=python3,python3-venv,ca-certificates"
    output("debootstrap", "--variant=minbase", packages, "bookworm", buildah("mount", base))
    buildah("config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", base)
    buildah("commit", "--rm", base, "base")
    buildah(
        *("bud", "--isolation=chroot", "--pull-never", "--tag=dante:cpu"),
        "--build-arg=BASE_IMAGE=localhost/base",
        f"--build-arg=TORCH_INDEX={os.environ.get('TORCH_CPU_INDEX', '')}",
        *host_settings(tmp_path_factory.mktemp("build") / "environment"),
        *(f"--file={ROOT}/containers/Containerfile", ROOT),
    )
    return buildah("from", "--pull-never", "localhost/dante:cpu")


@pytest.fixture(scope="module")
def inside(buildah, container):
    return lambda *command: buildah("run", "--isolation=chroot", container, "--", *command)


def test_the_image_publishes_the_demo_as_a_plain_user_without_the_hub(buildah, container, inside):
    assert inside("id", "--user") == "1000"
    assert inside("printenv", "HF_HUB_OFFLINE") == "1"
    printed = inside("dante", "demo", "--store", "/data/store").splitlines()[-1]
    assert printed.startswith("/data/store/releases/demo/")
    release = open_release(verify(buildah("mount", container) + printed))
    assert release.events.height > 20
    assert release.families.height >= 2


def test_the_image_holds_only_pinned_packages_and_can_reach_s3(inside):
    def canonical(lines):
        return {line.partition("+")[0].lower().replace("_", "-") for line in lines.splitlines()}

    unpinned = canonical(inside("pip", "list", "--format=freeze", "--exclude=dante-gw"))
    unpinned -= canonical((ROOT / "constraints.txt").read_text())
    names = {line.partition("==")[0] for line in unpinned} - {"pip", "setuptools"}
    # The CUDA libraries are chosen by the pinned PyTorch.
    assert not {name for name in names if not name.startswith(("nvidia-", "cuda-", "triton"))}
    inside("python", "-c", "import s3fs")


def test_the_image_keeps_no_setting_of_the_build_and_sends_no_telemetry(buildah, container):
    settings = json.loads(buildah("inspect", container))["OCIv1"]["config"]["Env"]
    assert not [setting for setting in settings if setting.startswith(("PIP_", "SSL_"))]
    assert {"DO_NOT_TRACK=1", "PREFECT_SERVER_ANALYTICS_ENABLED=false"} <= set(settings)


def test_the_working_folder_which_prefect_copies_for_each_job_is_not_the_store(inside):
    assert not Path("/data/store").is_relative_to(inside("pwd"))
