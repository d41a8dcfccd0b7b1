"""Promises 3 and 4 for any order of runs, kills, damage and new input.

The store, checksums and publishing are the real ones; a shard is a few numbers.
"""

import json
import os
import shutil
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from dante.hashing import file_hash
from dante.release.arrays import write_array
from dante.release.checksums import MANIFEST
from dante.release.listing import LISTING
from dante.release.read import Release
from dante.release.schema import conform
from dante.store.releases import publish
from dante.store.store import Store

STEPS = ("mkdir", "rename", "replace", "rmdir", "unlink", "fsync")
HARMS = {
    "change": lambda path: path.write_bytes(
        bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:]
    ),
    "empty": lambda path: path.write_bytes(b""),
    "remove": lambda path: path.unlink(),
    "add": lambda path: path.with_name("stray").write_text("stray"),
}


class Killed(BaseException):
    pass


@contextmanager
def killed_at(root, step):
    """End the block before its `step`th change to a folder, and undo all tidying after that."""
    steps, frozen = count(), root.with_name("frozen")

    def fatal(change):
        def changed(*arguments, **options):
            if threading.current_thread() is threading.main_thread() and next(steps) == step:
                shutil.copytree(root, frozen)
                raise Killed
            return change(*arguments, **options)

        return changed

    try:
        with ExitStack() as patches:
            for name in STEPS:
                patches.enter_context(patch.object(os, name, fatal(getattr(os, name))))
            yield
    except Killed:
        shutil.rmtree(root)
        frozen.rename(root)


def snapshot(folder):
    return {path: file_hash(path) for path in folder.rglob("*") if path.is_file()}


class StoreMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary = TemporaryDirectory()
        self.store = Store(Path(self.temporary.name, "store"))
        self.store.root.mkdir()
        self.inputs = [1, 2]
        self.sound = {}
        """The files of each result that has appeared, and that no rule has harmed since."""
        self.harmed = {}

    def teardown(self):
        self.temporary.cleanup()

    def job(self):
        def make(folder, write):
            def checked(staged):
                assert folder not in self.sound, f"{folder} is made again"
                write(staged)

            self.store.ensure(folder, checked)
            return folder

        def scan(number):
            return lambda staged: [(staged / name).write_text(str(number)) for name in "ab"]

        def gather(staged):
            times = [float((shard / "a").read_text()) for shard in shards]
            conform(pl.DataFrame({"time": times}), "events").write_parquet(
                staged / "events.parquet"
            )
            conform(pl.DataFrame(), "families").write_parquet(staged / "families.parquet")
            write_array(staged, "descriptors", [np.float16([[time, 1] for time in times])])

        shards = [make(self.store.shards / str(number), scan(number)) for number in self.inputs]
        fingerprint = str(len(self.inputs))
        catalogue = make(self.store.catalogues / fingerprint, gather)
        provenance = {"dataset": "O4a", "fingerprint": fingerprint, "inputs": self.inputs}
        return publish(self.store, catalogue, {**provenance, "planned": ""}, lambda release: None)

    def releases(self):
        return sorted(self.store.releases.glob("O4a/*"), key=lambda p: int(p.suffix[1:]))

    @rule()
    def run(self):
        before = self.releases()
        folder = self.job()
        assert Release(folder).events["time"].to_list() == self.inputs
        assert Release(folder).array("descriptors")[:, 0].tolist() == self.inputs
        assert folder not in self.harmed
        listed = json.loads((self.store.releases / LISTING).read_bytes())["datasets"]["O4a"]
        assert listed == {"latest": folder.name, "versions": [p.name for p in self.releases()]}
        if before and before[-1] in self.sound:
            unchanged = Release(before[-1]).provenance["inputs"] == self.inputs
            assert (folder == before[-1]) == unchanged

    @rule(step=st.integers(0, 90))
    def kill(self, step):
        with killed_at(self.store.root, step):
            self.job()

    @rule()
    def add_input(self):
        self.inputs = [*self.inputs, len(self.inputs) + 1]

    @precondition(lambda self: self.sound)
    @rule(which=st.integers(0, 99), file=st.integers(0, 99), harm=st.sampled_from(sorted(HARMS)))
    def corrupt(self, which, file, harm):
        folder = sorted(self.sound)[which % len(self.sound)]
        files = sorted(self.sound.pop(folder))
        HARMS[harm](files[file % len(files)])
        self.harmed[folder] = snapshot(folder)

    @invariant()
    def results_are_whole_or_absent_and_never_change(self):
        for folder in [f for f in self.sound if f.parent == self.store.catalogues]:
            if not folder.exists():  # publishing used it up
                del self.sound[folder]
        assert all(path.stat().st_nlink == 1 for path in snapshot(self.store.releases))
        for folder, files in self.sound.items():
            assert snapshot(folder) == files
        for folder in self.releases():
            assert self.harmed.get(folder) in (None, snapshot(folder))
        work = (*self.store.shards.glob("*"), *self.store.catalogues.glob("*"))
        for folder in {*work, *self.releases()} - self.sound.keys():
            files = snapshot(folder)
            if folder in self.harmed and files.items() <= self.harmed[folder].items():
                continue  # not replaced yet, though a kill may have caught its removal
            lines = (
                f"{h}  {p.relative_to(folder)}" for p, h in files.items() if p.name != MANIFEST
            )
            assert sorted(lines) == sorted((folder / MANIFEST).read_text().splitlines())
            self.harmed.pop(folder, None)
            self.sound[folder] = files


TestStore = StoreMachine.TestCase
TestStore.settings = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    stateful_step_count=12,
    suppress_health_check=list(HealthCheck),
)


def test_a_kill_before_any_step_leaves_a_store_that_the_next_run_finishes():
    machine = StoreMachine()
    published = Counter()
    for step in range(0, 90, 5):
        shutil.rmtree(machine.store.root)
        machine.store.root.mkdir()
        machine.sound.clear()
        machine.kill(step)
        machine.results_are_whole_or_absent_and_never_change()
        published[len(machine.releases())] += 1
        machine.run()
    machine.teardown()
    assert published.keys() == {0, 1}, "the kills must reach from before publishing to after it"
