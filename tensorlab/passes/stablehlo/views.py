"""A chain of transposes and reshapes, read as NumPy would: as one buffer, and the strides by which it is walked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Builder, Value
from tensorlab.ir.layouts import Descriptor
from tensorlab.passes.stablehlo.layout_rules import Dims, reshaped, transposed
from tensorlab.rewrite import Rewriter

_LONGEST_CHAIN = 16


class Run(NamedTuple):
    size: int
    stride: int


class View(NamedTuple):
    source: Value
    dims: Sequence[Sequence[Run]]
    """The runs of each dimension, from the outermost. It has several if a reshape has merged what lay apart."""

    @staticmethod
    def plain(value: Value) -> View:
        sizes, strides, _ = Descriptor.dense(shape_of(value))
        return View(value, [[run] for run in map(Run, sizes, strides)])

    @staticmethod
    def of(value: Value, builder: Rewriter, depth: int = _LONGEST_CHAIN) -> View:
        op = builder.definition(value)
        if not (op and depth and op.name in ("stablehlo.transpose", "stablehlo.reshape") and is_static(op)):
            return View.plain(value)
        inner = View.of(op["operand"], builder, depth - 1)
        if op.name == "stablehlo.transpose":
            return inner.transposed(op["permutation"])
        return inner.reshaped(shape_of(value)) or View.plain(value)

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.dims for run in runs]

    @property
    def order(self) -> list[int]:
        """The positions of the runs, in the order in which they lie in memory."""
        keys = [(-size * stride, -stride) for size, stride in self.runs]
        return sorted(range(len(keys)), key=keys.__getitem__)

    @property
    def is_permuted(self) -> bool:
        return self.order != sorted(self.order)

    def transposed(self, permutation: Dims) -> View:
        return View(self.source, [self.dims[dim] for dim in permutation])

    def reshaped(self, shape: Dims) -> View | None:
        """`None` if a new dimension would end in the middle of a run."""
        if 0 in shape:
            return None
        left, stride, dims = _joined(self.runs)[::-1], prod(shape), list[list[Run]]()
        for size in shape:
            dims.append([Run(1, stride)] if size == 1 else [])
            while size > 1:
                run = left.pop()
                if max(size, run.size) % (taken := min(size, run.size)):
                    return None
                if taken < run.size:
                    left.append(Run(run.size // taken, run.stride))
                size, stride = size // taken, run.stride * run.size // taken
                dims[-1].append(Run(taken, stride))
        return View(self.source, dims)

    def built(self, builder: Builder) -> Value:
        """The value, by one transpose at most."""
        runs, order = self.runs, self.order
        shape = [prod(run.size for run in runs) for runs in self.dims]
        if len(_joined(runs)) <= 1:
            return reshaped(self.source, shape, builder)
        stored = reshaped(self.source, [runs[at].size for at in order], builder)
        return reshaped(transposed(stored, inverse(order), builder), shape, builder)


def inverse(permutation: Dims) -> list[int]:
    return [permutation.index(dim) for dim in range(len(permutation))]


def _joined(runs: Iterable[Run]) -> list[Run]:
    """The fewest runs that walk the same way."""
    joined: list[Run] = []
    for size, stride in runs:
        if size > 1:
            follows = joined and joined[-1].stride == size * stride
            joined.append(Run(size * joined.pop().size if follows else size, stride))
    return joined
