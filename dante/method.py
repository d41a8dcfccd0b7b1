"""This module builds the parts that a profile asks for: the default's, or the papers'.

Each function imports what it needs, so that planning a run needs no torch and a scan no polars.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dante.detect.calibration import Calibration
from dante.hashing import value_hash
from dante.paper.labelled import LabelledIndex, load_calibration, one_calibration
from dante.profile import DEFAULT_HALF_FOUND_SNR, FamilySettings, Profile

if TYPE_CHECKING:
    from dante.detect.calibrate import Sample
    from dante.detect.embedder import Embedder
    from dante.detect.encoder import Encoder
    from dante.families.find import Sorter
    from dante.scanner import Scanner
    from dante.store.store import Store
    from dante.strain.spans import Span
    from dante.strain.windows import Block


def make_embedder(profile: Profile, encoder: "Encoder") -> "Embedder":
    from dante.detect.embedder import Embedder
    from dante.paper.scanner import PaperEmbedder

    is_papers = profile.scan.rendering == "paper" or profile.scan.tokens == "cls"
    return (PaperEmbedder if is_papers else Embedder)(profile, encoder)


def make_scanner(
    ifo: str,
    profile: Profile,
    encoder: "Encoder",
    calibration: Calibration,
    reference: Calibration | None = None,
) -> "Scanner":
    from dante.paper.scanner import CandidateScanner
    from dante.scanner import Scanner

    kind = CandidateScanner if profile.events.descriptor == "mil" else Scanner
    return kind(ifo, make_embedder(profile, encoder), calibration, reference)


def make_sorter(settings: FamilySettings) -> "Sorter":
    from dante.families.find import Sorter
    from dante.paper.taxonomy import LinkageSorter

    return (LinkageSorter if settings.method == "linkage" else Sorter)(settings)


def half_found_snr(profile: Profile) -> float:
    """Give the SNR at which the profile's scan finds half of the short blips.

    `dante study mdc --shape ShortBlip` measured these in Gaussian noise. A user's profile gets the
    figure of the named one that shows the encoder the same image and takes the same tokens.
    """
    if profile.scan.tokens == "cls":
        return 315.0
    return 237.0 if profile.scan.rendering == "paper" else DEFAULT_HALF_FOUND_SNR


def calibrate(
    samples: Sequence["Sample"],
    ifo: str,
    rate: int,
    profile: Profile,
    encoder: "Encoder",
    allowance: int,
    on_quiet: Callable[[int], object] = lambda windows: None,
    *,
    labelled: LabelledIndex | None = None,
    vetoes: Callable[["Block"], Sequence["Span"]] = lambda block: (),
) -> Calibration | None:
    """Calibrate on a detector's own strain, as `calibrate_indexes` does, or give None."""
    from dante.detect.calibrate import calibrate_indexes

    embedder, given = make_embedder(profile, encoder), [labelled.centroids] if labelled else []
    made = calibrate_indexes(samples, ifo, rate, embedder, allowance, on_quiet, given, vetoes)
    return one_calibration(made, labelled) if made else None


def simulate_reference(
    profile: Profile, encoder: "Encoder", labelled: LabelledIndex | None = None
) -> Calibration:
    """Calibrate on simulated Gaussian noise, which takes minutes on a CPU."""
    from dante import progress
    from dante.detect.gaussian import simulate_references

    embedder, given = make_embedder(profile, encoder), [labelled.centroids] if labelled else []
    windows = profile.calibration.simulated_size
    with progress.stage("Calibrating on Gaussian noise", windows) as advance:
        return one_calibration(simulate_references(embedder, advance, given), labelled)


def gaussian_reference(
    profile: Profile,
    encoder: Callable[[], "Encoder"],
    labelled: LabelledIndex | None = None,
    store: "Store | None" = None,
) -> Calibration:
    """Give the shipped Gaussian reference, or else simulate one and keep it in `store`."""
    from dante.detect.gaussian import shipped_reference

    if not labelled and (shipped := shipped_reference(profile)):
        return shipped
    if not store:
        return simulate_reference(profile, encoder(), labelled)

    def write(folder: Path) -> None:
        simulate_reference(profile, encoder(), labelled).save(folder)

    # One simulation serves all detectors and datasets.
    key = value_hash(profile.calibration_hash, labelled and labelled.hash)
    store.ensure(folder := store.calibration(f"gaussian-{key}"), write)
    return load_calibration(folder)
