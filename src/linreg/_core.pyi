"""Types of the kernels. Their formulas are in `_core.pyx` and the files that it includes."""

from collections.abc import Callable

from linreg.sources.block import Array, Floats

def accumulate(
    pieces: list[Array], count: int, features: int, weights: Floats | None, precise: bool
) -> tuple[Floats, Floats, bool]: ...
def centre(sums: Floats, shift: Floats) -> None: ...
def merge(first: Floats, second: Floats, q: int) -> Floats: ...
def group_sums(
    pieces: list[Array], codes: Array, groups: int, shift: Floats | None, weights: Floats | None
) -> Floats: ...
def eliminate(
    moments: Floats,
    noise: Floats,
    width: int,
    epsilon: tuple[float, ...],
    intercept: bool,
    ridge: Floats | None,
    precise: bool,
    for_each: Callable[[Callable[[int], None], list[int]], None] | None = None,
) -> tuple[Floats, int, float, float]: ...

class Projection:
    def __init__(self, matrix: Floats, offset: Floats, shift: Floats) -> None: ...
    def apply(self, pieces: list[Array], count: int, out: Floats | None = None) -> Floats: ...

def is_small(rows: int, columns: int) -> bool: ...
def small_product(left: Array, right: Array) -> Array | None: ...
def gradient(features: list[Array], target: Array, weights: Floats | None, parameters: Floats) -> Floats: ...
def shifted_sums(X: Array, centre: Array, sums: Array) -> None: ...
def rescale(X: Array, centre: Array, scale: Array, out: Array) -> None: ...
def shuffle(order: Array, seed: int) -> None: ...
def row_steps(
    X: Array,
    y: Array,
    weights: Array,
    l2: Array,
    total_weight: float,
    rate: float,
    single: bool,
    parameters: Array,
    losses: Array,
) -> None: ...
def moment_steps(
    gram: Array,
    cross: Array,
    covariance: Array,
    origin: Array,
    variance: float,
    l2: Array,
    rate: float,
    single: bool,
    parameters: Array,
    losses: Array,
) -> None: ...

class ActiveSet:
    def __init__(self, gram: Floats, coef: Floats) -> None: ...
    def solve(self, correlations: Floats, thresholds: Floats, ridge: Floats) -> int: ...
