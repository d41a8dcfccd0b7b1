"""A file that cannot be used stops the run, quickly, with its name and the cause."""

import gzip
import os
import subprocess
import sys
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest
from gwpy.timeseries import TimeSeries
from helpers import T0, strain, write_strain
from strain_files import read_all, timeline, write_series, write_text

from dante.errors import DanteError
from dante.profile import DEFAULT
from dante.sources.folder import LocalSource
from dante.strain.files import Selection
from dante.strain.plan import make_plan
from dante.strain.spans import Span

CLEAN = strain(0, 8)
NOBODY = 65534
CAPPED = """
import os, resource, sys
from pathlib import Path
from dante.errors import DanteError
from dante.strain.files import Selection
from dante.sources.folder import LocalSource
from dante.strain.spans import ALL_TIME
from dante.strain.stretches import read_strain

in_use = int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGESIZE")
resource.setrlimit(resource.RLIMIT_DATA, (in_use + 2**27,) * 2)
for path in sys.argv[1:]:
    try:
        source = LocalSource(Path(path))
        read_strain(source, source.files(Selection()), ALL_TIME)
    except DanteError as error:
        print(error)
"""


def write_frame(path, stretch):
    name = "H1:STRAIN"
    TimeSeries(stretch.samples, t0=stretch.start, dt=1 / stretch.rate, name=name).write(path)


def replaced(path, name, **dataset):
    """`path`, with another dataset under the same name and attributes."""
    with h5py.File(path, "r+") as file:
        attributes = dict(file[name].attrs)
        del file[name]
        file.create_dataset(name, **dataset).attrs.update(attributes)
    return path


@contextmanager
def as_ordinary_user():
    own = os.geteuid()
    os.seteuid(own or NOBODY)
    try:
        yield
    finally:
        os.seteuid(own)


@pytest.fixture
def open_folder():
    """Unlike `tmp_path`, other users can reach it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
@pytest.mark.parametrize("suffix", [".hdf5", ".txt", ".txt.gz", ".gwf"])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    write_strain(tmp_path, 8, 16)
    path = tmp_path / f"H-H1_GWOSC_4KHZ_R1-{T0}-8{suffix}"
    {".hdf5": write_series, ".gwf": write_frame}.get(suffix, write_text)(path, CLEAN)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(DanteError, match=f"{path.name}: (damaged|its header announces|lacks)"):
        timeline(tmp_path)
    assert timeline(tmp_path, Selection(excluded=[path.name]))[0] == (0, 8, "excluded")


@pytest.mark.parametrize("name", ["page.hdf5", "page.gwf"])
def test_a_web_page_in_place_of_strain_is_named(tmp_path, name):
    (tmp_path / name).write_text("<html>Not found</html>" * 100)
    with pytest.raises(DanteError, match=f"{name}: damaged, or not a strain file"):
        read_all(tmp_path)


def test_gwf_without_its_extra_names_the_extra(tmp_path, monkeypatch):
    def without_backend(path):
        raise ImportError("no GWF API available")

    monkeypatch.setattr("gwpy.io.gwf.get_channel_names", without_backend)
    write_frame(tmp_path / "H1.gwf", CLEAN)
    with pytest.raises(DanteError, match=r"H1\.gwf: .*dante-gw\[gwf\]"):
        read_all(tmp_path)


@pytest.mark.parametrize("place", [0, 0.5, 0.9999])
def test_one_changed_bit_in_a_chunk_is_noticed(tmp_path, place):
    path = write_strain(tmp_path, 0, 8)
    with h5py.File(path) as file:
        chunk = file["strain/Strain"].id.get_chunk_info(3)
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + int(place * chunk.size)] ^= 1
    path.write_bytes(content)
    with pytest.raises(DanteError, match=f"{path.name}: damaged.*does not decompress"):
        read_all(tmp_path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("duration 8", "duration 7"), "announces 28,672 .* holds more"),
        (lambda text: text.replace("starting", ""), "lacks GWOSC's header"),
        (lambda text: text.replace("for H1", ""), "cannot tell its detector"),
        (lambda text: text.replace(".", ","), "damaged.*could not convert"),
    ],
)
def test_a_text_file_that_is_not_as_its_header_says_is_refused(tmp_path, edit, message):
    write_text(tmp_path / "mine.txt", CLEAN, edit)
    with pytest.raises(DanteError, match=f"mine.txt: .*{message}"):
        read_all(tmp_path)


def test_what_may_be_strain_is_never_passed_over(tmp_path):
    write_strain(tmp_path, 0, 8)
    with h5py.File(tmp_path / "mine.h5", "w") as file:
        file["data"] = CLEAN.samples
    with pytest.raises(DanteError, match=r"mine\.h5: data has no start and rate"):
        read_all(tmp_path)


def test_a_source_without_strain_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("Nothing yet")
    for root, message in [
        (tmp_path, "holds no strain file"),
        (tmp_path / "notes.txt", "lacks GWOSC's header"),
        (tmp_path / "typo", "no such file or folder"),
    ]:
        with pytest.raises(DanteError, match=f"{root.name}: {message}"):
            read_all(root)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (Selection(span=Span(T0 + 5, T0)), "the end, .* is not after the start"),
        (Selection(span=Span(T0 + 900, T0 + 999)), "no strain in the requested time"),
        (Selection(["L1"]), "no L1 strain"),
    ],
)
def test_a_selection_of_nothing_is_refused(tmp_path, selection, message):
    write_strain(tmp_path, 0, 8)
    with pytest.raises(DanteError, match=message):
        timeline(tmp_path, selection)


@pytest.mark.parametrize("name", ["later.hdf5", "L1"])
def test_a_link_to_what_is_gone_is_named(tmp_path, name):
    write_strain(tmp_path, 0, 8)
    (tmp_path / name).symlink_to(tmp_path / "unmounted")
    with pytest.raises(DanteError, match=f"{name}: (cannot be read|links to .*unmounted)"):
        read_all(tmp_path)


def test_read_only_is_enough_but_what_is_forbidden_is_named(open_folder):
    write_strain(open_folder, 0, 8)
    later = write_strain(open_folder / "later", 8, 16)
    whole = timeline(open_folder)
    for path, mode in [(later.parent, 0o000), (later.parent, 0o444), (later, 0o000)]:
        path.chmod(mode)
        with as_ordinary_user(), pytest.raises(DanteError, match=r"later.*: cannot be read \(Perm"):
            timeline(open_folder)
        later.parent.chmod(0o555)
    with as_ordinary_user():
        assert timeline(open_folder, Selection(excluded=[later.name]))[-1] == (8, 16, "excluded")
    later.chmod(0o444)
    with as_ordinary_user():
        assert timeline(open_folder) == whole


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_strain_that_lies_in_another_file_is_refused(tmp_path, way):
    other = write_series(tmp_path / "other.h5", CLEAN, "h")
    path, shape = tmp_path / "H1.h5", CLEAN.samples.shape
    with h5py.File(path, "w") as file:
        if way == "link":
            file["h"] = h5py.ExternalLink(str(other), "h")
        elif way == "storage":
            file.create_dataset("h", shape, "f8", external=str(other))
        else:
            layout = h5py.VirtualLayout(shape, "f8")
            layout[:] = h5py.VirtualSource(str(other), "h", shape)
            file.create_virtual_dataset("h", layout)
        file["h"].attrs.update(x0=T0, dx=1 / 4096)
    with pytest.raises(DanteError, match=r"H1\.h5: /?h lies in another file"):
        read_all(path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads its memory from /proc")
def test_what_is_past_a_limit_is_refused_within_128_megabytes(tmp_path):
    def gwosc(name, **dataset):
        return replaced(write_strain(tmp_path / str(len(cases)), 0, 1), name, **dataset)

    cases = {}
    for message, name, shape, dtype, chunk in [
        ("declares 1,099,511,627,776 samples", "strain/Strain", 2**40, "f8", 4096),
        ("chunks of 2,147,483,648 bytes", "strain/Strain", 2**28, "f8", 2**28),
        ("DQmask has 17,179,869,184 bytes", "quality/simple/DQmask", 2**32, "u4", 4096),
        ("DQShortnames has 4,294,967,296 bytes", "quality/simple/DQShortnames", 2**22, "S1024", 8),
    ]:
        cases[message] = gwosc(name, shape=shape, dtype=dtype, chunks=(chunk,), compression=1)

    swollen = gwosc("strain/Strain", data=np.ones(4096), chunks=(4096,), compression=1)
    with h5py.File(swollen, "r+") as file:
        file["strain/Strain"].id.write_direct_chunk((0,), zlib.compress(bytes(160 * 2**20), 4))
    cases["does not decompress"] = swollen

    endless = write_text(
        tmp_path / "endless.txt.gz", CLEAN.crop(Span(T0, T0 + 1)), lambda t: t[:200]
    )
    endless.write_bytes(endless.read_bytes() + gzip.compress(b"1" * 2**22) * 250)
    cases["lines are longer than the limit"] = endless

    command = [sys.executable, "-c", CAPPED, *cases.values()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    for message, line in zip(cases, result.stdout.splitlines(), strict=True):
        assert message in line


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("H1-later.hdf5.part", "half downloaded"),
        ("H-H1_LOSC_4_V2-1126259478-32.txt.gz", "not gzipped"),
    ],
)
def test_a_failed_download_is_not_passed_over(tmp_path, name, cause):
    write_strain(tmp_path, 0, 8)
    (tmp_path / name).write_text("<html>Service unavailable</html>")
    with pytest.raises(DanteError, match=f"{name}: .*{cause}"):
        LocalSource(tmp_path).files(Selection())


def write_unnamed(path, written=None):
    """As gwpy saves a series that names no detector; only `written` samples reach the disk."""
    with h5py.File(path, "w") as file:
        series = file.create_dataset("Strain", CLEAN.samples.shape, float, chunks=(4096,))
        series.attrs.update(x0=float(T0), dx=1 / 4096)
        series[:written] = CLEAN.samples[:written]


def test_a_half_written_file_is_not_taken_for_a_gate(tmp_path):
    write_unnamed(tmp_path / "H1.h5", written=8192)
    with pytest.raises(DanteError, match="never written"):
        read_all(tmp_path)


def test_a_version_in_a_name_is_not_virgo(tmp_path):
    for name in ("H1_gw150914_v1.h5", "V1_gw170814.h5"):
        write_unnamed(tmp_path / name)
    assert [file.ifo for file in LocalSource(tmp_path).files(Selection())] == ["H1", "V1"]
    write_unnamed(tmp_path / "gw150914_v1.h5")
    with pytest.raises(DanteError, match="cannot tell its detector"):
        LocalSource(tmp_path).files(Selection())


def test_an_excluded_file_of_unknown_time_stays_among_the_inputs(tmp_path):
    write_strain(tmp_path, 0, 8)
    (tmp_path / "H1-part2.h5").write_bytes(b"truncated")
    plan = make_plan(LocalSource(tmp_path), Selection(excluded=["H1-part2.h5"]), DEFAULT.scan)
    assert [veto.reason for file in plan.files for veto in file.vetoes] == ["excluded"]
    assert [shard.span for shard in plan.shards] == [CLEAN.span]
