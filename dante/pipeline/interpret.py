"""All that a catalogue says of its events beyond where they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.annotate.coincidence import coincidence
from dante.annotate.labels import apply_labels
from dante.annotate.matching import match_events
from dante.annotate.mergers import known_gw
from dante.annotate.spectrum_changes import spectrum_changes
from dante.families.find import History, find_families
from dante.families.lineage import keep_event_ids, resolve_clashes
from dante.families.novelty import Knowledge
from dante.families.rates import family_rates, rate_changes
from dante.method import half_found_snr, make_sorter
from dante.profile import Profile
from dante.release.coverage import seconds
from dante.release.provenance import at_floor
from dante.release.read import LINEAGE, Release
from dante.release.schema import polars_schema
from dante.sources.mergers import Merger


@dataclass(frozen=True)
class ExternalInputs:
    """What a catalogue draws on besides its own scan."""

    reference: Release | None
    predecessor: Release | None
    mergers: Sequence[Merger]
    labels: pl.DataFrame | None
    names: Mapping[str, str] | None


def interpret(
    scanned: Release, inputs: ExternalInputs, profile: Profile
) -> tuple[dict[str, pl.DataFrame], int]:
    """Give the tables that follow a scan, by name, and the highest number in a family id."""
    reference, predecessor = inputs.reference, inputs.predecessor
    half_found = half_found_snr(profile)
    events = scanned.events.with_columns(
        coincidence=coincidence(scanned, half_found),
        known_gw=known_gw(scanned.events, inputs.mergers),
    )
    numbers = [old.record(LINEAGE)["ids_given"] for old in (reference, predecessor) if old]
    history = History(Knowledge.of(reference) if reference else None, ids_given=max([0, *numbers]))
    renumbered: dict[str, str] = {}
    if predecessor:
        earlier = match_events(events, predecessor.events)
        events = events.with_columns(
            event_id=keep_event_ids(events["event_id"], earlier["event_id"])
        )
        if reference:
            renumbered = resolve_clashes(
                predecessor.families, reference.families, history.ids_given
            )
        history = replace(
            history,
            families=predecessor.families.with_columns(pl.col("family_id").replace(renumbered)),
            family_ids=earlier["family_id"].replace(renumbered),
            ids_given=history.ids_given + len(renumbered),
        )

    descriptors = np.asarray(scanned.array("descriptors")[:])
    sorter = make_sorter(profile.families)
    hours = seconds(scanned.windows) / 3600
    found = find_families(events, descriptors, clear_of_noise(scanned), hours, history, sorter)
    events, families = apply_labels(
        found.events,
        found.families,
        inputs.labels,
        inputs.names,
        reference,
        predecessor,
        renumbered,
    )
    tables = {
        "events": events,
        "families": families,
        "rates": family_rates(events, scanned.windows, families["family_id"].to_list()),
        "changes": found.changes,
        "spectrum_changes": polars_schema("spectrum_changes").to_frame(),
        **sorter.further_tables(events, descriptors, scanned.windows),
    }
    if reference:
        before, after = (reference.events, reference.windows), (events, scanned.windows)
        moved = rate_changes(before, after, reference.families["family_id"].to_list(), half_found)
        tables["changes"] = pl.concat([found.changes, moved])
        tables["spectrum_changes"] = spectrum_changes(scanned, reference)
    return tables, found.ids_given


def clear_of_noise(release: Release) -> NDArray[np.bool_]:
    """Mark the events that score above every window of their detector's background."""
    return at_floor(release.events, release.thresholds).to_numpy()
