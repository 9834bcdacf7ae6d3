"""Indexing maps written as in `einsum`, with a letter for each loop: `mk,kn->mn`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, Indexing
from tensorlab.ir.affine import AffineExpr, Dim
from tensorlab.ir.affine_maps import AffineMap


class Letters(NamedTuple):
    spec: str
    """The subscripts of each operand. A scalar has none."""
    order: str = ""
    """The loops, if they are not those of the output and then the others, as the spec first has them."""
    sliding: str = ""
    """The letters at which a window slides over the first operand. The capital letter is the place in the window."""

    @property
    def operands(self) -> list[str]:
        return self.spec.replace("->", ",").split(",")

    @property
    def loops(self) -> str:
        return self.order or "".join(dict.fromkeys(self.operands[-1] + "".join(self.operands)))

    def map(self, subscripts: str) -> AffineMap:
        return AffineMap(len(self.loops), 0, tuple([self._loop(letter) for letter in subscripts]))

    def _loop(self, letter: str) -> AffineExpr:
        return Dim(self.loops.index(letter))

    def indexing(self, strides: Sequence[int] = (), dilations: Sequence[int] = ()) -> Indexing:
        first, *others = self.operands
        subscripts = {letter: self._loop(letter) for letter in first}
        ones = [1] * len(self.sliding)
        for letter, stride, dilation in zip(self.sliding, strides or ones, dilations or ones, strict=True):
            subscripts[letter] = subscripts[letter] * stride + self._loop(letter.upper()) * dilation
        maps = AffineMap(len(self.loops), 0, tuple(subscripts.values())), *map(self.map, others)
        return Indexing(maps, tuple([PARALLEL if letter in others[-1] else REDUCTION for letter in self.loops]))

    def with_zero_points(self) -> Letters:
        return self._replace(spec=self.spec.replace("->", ",,->"))


# The layouts of images: n is the batch, g a group, c a channel, f a filter, and m one of a channel's own filters.


def _spatial(layout: str) -> str:
    return "".join(letter for letter in layout if letter in "dhw")


def _in_window(layout: str) -> str:
    return "".join(letter.upper() if letter in "dhw" else letter for letter in layout)


def convolution(image: str, filter: str) -> Letters:
    output = image.replace("c", "f")
    summed = _in_window("".join(letter for letter in image if letter not in "ng"))
    return Letters(f"{image},{_in_window(filter)}->{output}", output + summed, _spatial(image))


def depthwise(image: str, filter: str) -> Letters:
    """MLIR's order of loops does not follow the layout here, and in three dimensions has the channel innermost."""
    spatial, each = _spatial(image), "m" if "m" in filter else ""
    inner = each + spatial.upper()
    order = f"n{spatial}{inner}c" if len(spatial) == 3 else f"n{spatial}c{inner}"
    return Letters(f"{image},{_in_window(filter)}->{image}{each}", order, spatial)


def pooling(image: str) -> Letters:
    return Letters(f"{image},{_spatial(image).upper()}->{image}", sliding=_spatial(image))
