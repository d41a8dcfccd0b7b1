import json
from dataclasses import asdict, replace

import pytest

from dante import DanteError, load_profile
from dante.profile import DEFAULT, NAMED, PAPER
from dante.profile_file import parse_profile


def profile_file(tmp_path, text):
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode())
    return str(path)


def test_a_file_changes_only_what_it_lists(tmp_path):
    text = "\ufeff[scan]\r\nband = [20, 1000]\r\n\r\n[families]\r\nsmallest = 9\r\n"
    profile = load_profile(profile_file(tmp_path, text))
    assert (profile.scan.band, profile.families.smallest) == ((20.0, 1000.0), 9)
    assert profile.calibration == DEFAULT.calibration
    assert profile.calibration_hash != DEFAULT.calibration_hash


def test_restating_a_default_keeps_the_hash(tmp_path):
    assert load_profile(profile_file(tmp_path, "[scan]\nfloor = 3")).hash == DEFAULT.hash


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[scan]\ndepht = 3", "scan.depht: no such setting"),
        ("[scan]\ndepth = 'deep'", "scan.depth: Input should be a valid integer"),
        ("[scan]\ndepth = 13", "depth must be from 1 to 12"),
        ("[events]\nplanes = [0, 1, 4]", "planes are numbered from 0 to 3"),
        ("[scan", "not TOML"),
        ("base = 'papers'", "base: papers is none of the profiles default, paper, cls"),
        ("[scna]\ndepth = 3", "scna: no such setting"),
        ("scan = 3", "scan: Input should be an object"),
        ("[scan]\ndepth = 3\nDepth = 4", "depth: given twice"),
        ("[scan]\ntokens = 'all'", "scan.tokens: Input should be 'patches' or 'cls'"),
        ("[calibration]\nclass_windows = 5", 'class_windows needs descriptor = "mil"'),
    ],
)
def test_a_wrong_key_or_value_is_named(tmp_path, text, message):
    with pytest.raises(DanteError, match=f"mine.toml: {message}"):
        load_profile(profile_file(tmp_path, text))


def test_a_file_may_start_from_a_named_profile_in_any_letter_case(tmp_path):
    text = 'Base = "Paper"\n[SCAN]\nDepth = 2\nTokens = "CLS"'
    expected = replace(PAPER, scan=replace(PAPER.scan, depth=2, tokens="cls"))
    assert load_profile(profile_file(tmp_path, text)) == expected


@pytest.mark.parametrize("name", NAMED)
def test_a_named_profile_survives_a_release_s_provenance(name):
    recorded = json.loads(json.dumps(asdict(load_profile(name.upper()))))
    assert parse_profile(recorded, "provenance").hash == NAMED[name].hash
