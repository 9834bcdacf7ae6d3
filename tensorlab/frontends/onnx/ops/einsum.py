"""`Einsum`, as matrix products from left to right."""

from __future__ import annotations

import math
from string import digits

from tensorlab.frontends.networks.layers import matmul
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import VerifyError

Named = tuple[Staged, str]
"""A tensor, with a letter for each axis."""


def _spelled_out(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with digits for the axes of an ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    counts = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=False)]
    dots = digits[: max(counts)]
    terms = [term.replace("...", dots[len(dots) - count :]) for term, count in zip(terms, counts, strict=False)]
    single = sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
    result = result.replace("...", dots) if arrow else dots + "".join(single)
    suits = left.count(",") + 1 == len(ranks) and [*map(len, terms)] == ranks
    if not suits or len(set(result) & set("".join(terms))) != len(result):
        raise VerifyError(f"the equation '{equation}' does not suit operands of the ranks {ranks}.")
    return terms, result


def _distinct(x: Staged, letters: str) -> Named:
    """Without the axes of size 1, which broadcast, and with the diagonal in place of two axes of one letter."""
    letters = "".join(letter for letter, size in zip(letters, x.shape, strict=True) if size != 1)
    x = x.reshape(size for size in x.shape if size != 1)
    for letter in letters:
        while (last := letters.rindex(letter)) != (first := letters.index(letter)):
            square, size = x.moveaxis(last, -1).moveaxis(first, -1), x.shape[first]
            x = square.reshape([*square.shape[:-2], size * size])[..., :: size + 1]
            letters = letters[:first] + letters[first + 1 : last] + letters[last + 1 :] + letter
    return x, letters


def _arranged(x: Staged, letters: str, wanted: str) -> Staged:
    """With these axes, in this order. The others are summed."""
    kept = [letter for letter in letters if letter in wanted]
    total = x.reduce("sum", [axis for axis, letter in enumerate(letters) if letter not in wanted])
    return total.permute(kept.index(letter) for letter in wanted if letter in kept)


def _product(first: Named, second: Named, needed: str, sizes: dict[str, int]) -> Named:
    """Sums over the letters that are not needed later."""

    def among(letters: str, others: str, is_shared: bool, is_needed: bool) -> str:
        return "".join(each for each in letters if (each in others, each in needed) == (is_shared, is_needed))

    def matrices(named: Named, *groups: str) -> Staged:
        shape = [*map(sizes.__getitem__, batch), *(math.prod(map(sizes.__getitem__, each)) for each in groups)]
        return _arranged(*named, batch + "".join(groups)).reshape(shape)

    a, b = first[1], second[1]
    batch, inner = among(a, b, True, True), among(a, b, True, False)
    rows, columns = among(a, b, False, True), among(b, a, False, True)
    left, right = matrices(first, rows, inner), matrices(second, inner, columns)
    y = matmul(left, right) if inner else left * right
    return y.reshape(sizes[letter] for letter in batch + rows + columns), batch + rows + columns


@row("Einsum")
def _einsum(node: Node, *operands: Staged, equation: str) -> Staged:
    terms, result = _spelled_out(equation, [each.ndim for each in operands])
    sizes = dict[str, int]()
    for letter, size in zip("".join(terms), (size for each in operands for size in each.shape), strict=True):
        if size != 1 and sizes.setdefault(letter, size) != size:
            raise VerifyError(f"in '{equation}', one axis has the sizes {sizes[letter]} and {size}.")
    y, *rest = map(_distinct, operands, terms)
    for at, other in enumerate(rest, 2):
        y = _product(y, other, result + "".join(terms[at:]), sizes)
    return _arranged(*y, result).reshape(sizes.get(letter, 1) for letter in result)
