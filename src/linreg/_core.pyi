"""Types of the kernels. Their formulas are in `_core.pyx` and the files that it includes."""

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
) -> tuple[Floats, int, float, float]: ...

class Projection:
    def __init__(self, matrix: Floats, offset: Floats, shift: Floats) -> None: ...
    def apply(self, pieces: list[Array], count: int, out: Floats | None = None) -> Floats: ...
