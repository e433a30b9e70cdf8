"""Chooses rows by their positions alone, so that the choice is the same however a source is cut into blocks."""

import numpy as np

from linreg.sources.block import Array


def scrambled(positions: Array, seed: int = 0) -> Array:
    """A pseudo-random number below 2³¹ for each position: the mixing function of SplitMix64."""
    mixed = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return (mixed >> np.uint64(33)).view(np.int64)
