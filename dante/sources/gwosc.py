"""Provide the strain files of one of GWOSC's observing runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dante.errors import DanteError
from dante.sources import gwosc_api as api
from dante.sources.cache import DownloadCache, estimated_size
from dante.sources.prefetch import prefetch
from dante.strain.files import Selection, StrainFile
from dante.strain.flags import ADVANCED_ERA, REQUIRED_FLAGS
from dante.strain.spans import Skip, Span, subtract, subtract_merged


class GwoscSource:
    """This source gives the 4 kHz files of `run`, which may be named in any letter case.

    Only `name` and `files` ask the API, so a worker that has its files never does.
    """

    def __init__(self, run: str, cache: DownloadCache) -> None:
        self.run = run
        self.cache = cache

    @cached_property
    def name(self) -> str:
        return api.find_run(self.run, self.cache.patience).name

    def files(self, selection: Selection) -> list[StrainFile]:
        """List the selected files with estimated sizes. One not to be read may lack a checksum."""
        excluded = {Path(given).name for given in selection.excluded}
        files, checksums = self._files(selection, lambda name, _: name in excluded)
        # The MD5 list also knows the files that lie outside the selection.
        if files and (unknown := excluded - checksums.keys() - {file.name for file in files}):
            raise DanteError(f"{min(unknown)}: cannot be excluded, as {self.name} has no such file")
        return files

    def all_files(self, excluded: Mapping[str, str]) -> list[StrainFile]:
        """List the run's files, and exclude any whose name and checksum are in `excluded`."""
        return self._files(Selection(), lambda name, checksum: excluded.get(name) == checksum)[0]

    def open(self, file: StrainFile) -> AbstractContextManager[Path]:
        return self.cache.open(file)

    def prefetch(self, files: Iterable[StrainFile]) -> AbstractContextManager[None]:
        return prefetch(self.cache, files)

    def _files(
        self, selection: Selection, is_excluded: Callable[[str, str], bool]
    ) -> tuple[list[StrainFile], dict[str, str]]:
        """Give the selected files, and the checksums of all files in their datasets by name."""
        listed = self._list(selection)
        datasets = {file.dataset for files in listed.values() for file in files}
        checksums: dict[str, str] = {}
        for dataset in sorted(datasets):
            checksums |= api.list_checksums(dataset, self.cache.patience)
        files = [
            replace(file, vetoes=(Skip(file.span, "excluded"),))
            if is_excluded(file.name, file.checksum)
            else file
            for ifo, own in listed.items()
            for file in self._describe(ifo, own, checksums)
        ]
        for file in files:
            if not file.checksum and file.science:
                raise DanteError(f"{file.name}: not in GWOSC's MD5 list; try later, or exclude it")
        return files, checksums

    def _list(self, selection: Selection) -> dict[str, list[api.ListedFile]]:
        """List the selected files of each detector that has any."""
        run = api.find_run(self.run, self.cache.patience)
        if absent := set(selection.detectors) - set(run.detectors):
            raise DanteError(
                f"{run.name} has no detector {min(absent)}; it has {', '.join(run.detectors)}"
            )
        return {
            ifo: files
            for ifo in sorted(set(selection.detectors or run.detectors))
            if (files := api.list_files(run.name, ifo, selection.span, self.cache.patience))
        }

    def _describe(
        self, ifo: str, listed: Sequence[api.ListedFile], checksums: Mapping[str, str]
    ) -> Iterable[StrainFile]:
        # Whole files, so that a file's vetoes do not depend on the selection.
        covered = Span(listed[0].span.start, max(file.span.end for file in listed))
        data = passed = api.list_segments(f"{ifo}_DATA", covered, self.cache.patience)
        if covered.start > ADVANCED_ERA:  # S5 and S6 published only what passes category 1
            passed = api.list_segments(f"{ifo}_CBC_CAT1", covered, self.cache.patience)
        for file in listed:
            missing = subtract_merged(file.span, data)
            present = subtract(file.span, missing)
            failed = [gap for span in present for gap in subtract_merged(span, passed)]
            vetoes = (
                *(Skip(span, REQUIRED_FLAGS["DATA"]) for span in missing),
                *(Skip(span, REQUIRED_FLAGS["CBC_CAT1"]) for span in failed),
            )
            yield StrainFile(
                name=file.name,
                origin=file.url,
                checksum=checksums.get(file.name, ""),
                size=estimated_size(sum(span.duration for span in present)),
                ifo=ifo,
                span=file.span,
                vetoes=vetoes,
            )
