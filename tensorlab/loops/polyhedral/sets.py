"""isl, which is imported when it is first used, and the points of its sets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorlab.ir import UnsupportedError
from tensorlab.ir.loading import uninterrupted

Iteration = tuple[int, ...]
"""The value of the variable of each loop around a statement. For a `while`, the number of the iteration."""


class _LateImport:
    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):  # Tools that inspect a module ask for such names.
            raise AttributeError(name)
        try:
            with uninterrupted():
                import islpy
        except ImportError:
            raise UnsupportedError("dependence analysis needs islpy, which has no build for Windows.") from None
        return vars(self).setdefault(name, getattr(islpy, name))


if TYPE_CHECKING:
    import islpy as isl
else:
    isl = _LateImport()


def integer(number: int) -> isl.Val:
    """isl takes a number directly only if it fits a C `long`."""
    return isl.Val(number if abs(number) < 1 << 31 else str(number))


def coordinates(point: isl.Point) -> Iteration:
    axes = range(point.get_space().dim(isl.dim_type.set))
    return tuple(point.get_coordinate_val(isl.dim_type.set, axis).to_python() for axis in axes)


def first_point(points: isl.Set) -> Iteration:
    """The lexicographically least of a set that is bounded below and not empty.

    It is found by bisection, since isl's `lexmin` and `dim_min_val` go wrong on some unions of strided sets.
    """
    point = coordinates(points.sample_point())
    for axis in range(len(point)):
        step = 1
        while step:  # It doubles while there are points that much lower, and halves while there are none.
            lower = points.upper_bound_val(isl.dim_type.set, axis, integer(point[axis] - step)).sample_point()
            point, step = (point, step // 2) if lower.is_void() else (coordinates(lower), step * 2)
        points = points.fix_val(isl.dim_type.set, axis, integer(point[axis]))
    return point


def first_pair(relation: isl.Map) -> tuple[Iteration, Iteration]:
    """The earliest pair without a negative coordinate, or else any pair, for some values of the parameters."""
    pairs = relation.project_out_all_params().wrap().flatten()
    natural = pairs & isl.Set.nat_universe(pairs.get_space())
    numbers = coordinates(pairs.sample_point()) if natural.is_empty() else first_point(natural)
    return numbers[: (cut := relation.dim(isl.dim_type.in_))], numbers[cut:]
