"""Time families, stability and novelty for a million made-up descriptors, against a reference."""

import resource
import time

import numpy as np
import polars as pl

from dante.families.find import FamilyTables, History, find_families
from dante.families.novelty import Knowledge
from dante.method import make_sorter
from dante.profile import DEFAULT
from dante.release.schema import conform

FEATURES, SHAPES, FREEDOMS = 1152, 40, 6
RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.standard_normal((SHAPES, FEATURES), np.float32)
AXES = RANDOM.standard_normal((SHAPES, FREEDOMS, FEATURES), np.float32)
SCATTER = RANDOM.standard_normal((50_000, FEATURES), np.float32)


def sort(sizes: list[int], history: History) -> tuple[FamilyTables, np.ndarray, np.ndarray]:
    """Find families among `sizes[n]` events of shape n; also give the shapes and descriptors."""
    shapes = RANDOM.permutation(np.repeat(range(len(sizes)), sizes))
    descriptors = np.empty((len(shapes), FEATURES), np.float16)
    for shape in range(len(sizes)):
        for rows in np.array_split(np.flatnonzero(shapes == shape), 20):
            along = RANDOM.standard_normal((len(rows), FREEDOMS), np.float32) @ AXES[shape]
            scatter = SCATTER[RANDOM.integers(len(SCATTER), size=len(rows))]
            vectors = CENTRES[shape] + 0.12 * along + 0.15 * scatter
            descriptors[rows] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    events = conform(
        pl.DataFrame({"event_id": np.arange(len(shapes)), "frequency": 100.0}), "events"
    )
    began = time.perf_counter()
    clear = np.ones(len(shapes), bool)
    found = find_families(events, descriptors, clear, 1.0, history, make_sorter(DEFAULT.families))
    print(f"{len(shapes):,} events: {time.perf_counter() - began:.0f} s")
    return found, shapes, descriptors


def main() -> None:
    shares = 1 / np.arange(1, SHAPES - 4) ** 1.5
    shares /= shares.sum()
    found, _, descriptors = sort((20_000 * shares).astype(int).tolist(), History())
    knowledge = Knowledge.learn(found.families, found.events["family_id"], descriptors)

    new_sizes = [50_000, 5000, 500, 50, 15]
    sizes = [*(945_000 * shares).astype(int).tolist(), *new_sizes]
    found, shapes, _ = sort(sizes, History(knowledge, ids_given=found.ids_given))
    print(f"planted new families: {new_sizes}")
    print(f"found as new: {found.families.filter(status='new')['size'].to_list()}")
    print(f"families: {len(found.families)} for {shapes.max() + 1} shapes")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
