"""Installed from a wheel or from git, DANTE runs the main job outside the checkout."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from helpers import blip, write_strain

from dante import open_release

pytestmark = pytest.mark.system
CHECKOUT = Path(__file__).parents[2]


def test_git_and_the_wheel_install_the_same_working_package(tmp_path):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, tmp_path / "clone"], check=True)
    build = [sys.executable, "-m", "build", "--outdir", tmp_path / "dist", tmp_path / "clone"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(*(tmp_path / "dist").glob("*.whl")) as wheel:
        built = {name: wheel.read(name) for name in wheel.namelist() if name.startswith("dante/")}

    venv.create(tmp_path / "env")
    packages = next((tmp_path / "env").glob("lib/*/site-packages"))
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python", "install"]
    subprocess.run(
        [*pip, "--quiet", "--no-deps", "--no-compile", f"git+file://{CHECKOUT}"], check=True
    )
    files = (path for path in (packages / "dante").rglob("*") if path.is_file())
    assert {str(path.relative_to(packages)): path.read_bytes() for path in files} == built

    # Lends the dependencies, but not the editable DANTE, which needs a .pth file of its own.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    write_strain(tmp_path / "mine", 0, 32, [blip(15)])
    command = [tmp_path / "env/bin/dante", "run", "mine"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert len(open_release(output.splitlines()[-1]).events) == 1
