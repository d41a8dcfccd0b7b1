import os
from pathlib import Path

import pytest

from dante.flows.local import NO_TELEMETRY, prefect_server
from dante.method import gaussian_reference, make_scanner

os.environ.update(NO_TELEMETRY)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("DANTE_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
    if not (folder / "strain").is_dir():
        pytest.skip(f"no real strain in {folder}: set DANTE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def encoder():
    from dante.detect.encoder import Encoder, choose_device

    return Encoder(choose_device("cpu"))


@pytest.fixture(scope="session")
def run_flow():
    """The release flow, on one real embedded Prefect server for all tests."""
    with prefect_server():
        from dante.flows.release import release

        yield lambda source, store, **options: release(str(source), str(store), **options)


@pytest.fixture(scope="session")
def demo_release(tmp_path_factory):
    """What `dante demo` publishes. Tests must not change it."""
    from helpers import dante

    from dante import open_release

    result = dante("demo", "--store", tmp_path_factory.mktemp("demo"))
    assert result.returncode == 0, result.stderr
    return open_release(result.stdout.splitlines()[-1])


@pytest.fixture(scope="session")
def real_releases(real_data, run_flow, tmp_path_factory):
    """The releases of the two folders of real strain. Tests must not change them."""
    from dante import open_release

    return {
        name: open_release(run_flow(real_data / "strain" / name, tmp_path_factory.mktemp(name)))
        for name in ("gwosc", "o3")
    }


@pytest.fixture(scope="session")
def scanner(encoder):
    """The default profile with the Gaussian reference."""
    from dante.profile import DEFAULT

    return make_scanner("H1", DEFAULT, encoder, gaussian_reference(DEFAULT, lambda: encoder))
