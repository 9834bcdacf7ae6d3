"""The scale that turns the numbers of one picture into colours."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from statistics import median_low

from tensorlab.view.palette import NEGATIVE, NOT_FINITE, POSITIVE, Paint, blend

_WIDE_RANGE = 100
_FAINTEST = 0.12
_STEPS = 4


class Scale:
    """White is zero, and a colour deepens with the magnitude: by its logarithm, if most would be too faint."""

    def __init__(self, numbers: Iterable[float], spell: Callable[[float], str], caption: str) -> None:
        self.numbers, self.spell = list(numbers), spell
        sizes = [abs(number) for number in self.numbers if number and math.isfinite(number)]
        self.least, self.most = min(sizes, default=0), max(sizes, default=0)
        self.is_logarithmic = bool(sizes) and self.most > median_low(sizes) * _WIDE_RANGE
        self.caption = ", ".join(filter(None, [caption, "logarithmic scale" * self.is_logarithmic]))

    def paint(self, number: float) -> Paint:
        if not math.isfinite(number):
            return NOT_FINITE
        return blend(NEGATIVE if number < 0 else POSITIVE, abs(self._place(number)))

    def steps(self) -> list[tuple[str, Paint]]:
        """For a legend: a few numbers from the least to the greatest, and those that are off the scale."""
        finite = sorted({number for number in self.numbers if math.isfinite(number)})
        if len(finite) > _STEPS + 1:
            # Each step is a number of the picture, so that a scale of counts has no fractions.
            ends, between = [finite[0], finite[-1]], [step / _STEPS for step in range(1, _STEPS)]
            low, high = map(self._place, ends)
            places = [low + share * (high - low) for share in between]
            nearest = [min(finite, key=lambda number: abs(self._place(number) - place)) for place in places]
            finite = sorted({*ends, *nearest})
        others = sorted((number for number in self.numbers if not math.isfinite(number)), key=str)
        return list({self.spell(number): self.paint(number) for number in finite + others}.items())

    def _place(self, number: float) -> float:
        """From -1 to 1. Only zero is near 0, so that a small number does not look like none."""
        if not number:
            return 0
        depth = abs(number) / self.most
        if self.is_logarithmic:
            depth = (math.log(abs(number)) - math.log(self.least)) / (math.log(self.most) - math.log(self.least))
        return math.copysign(_FAINTEST + (1 - _FAINTEST) * depth, number)
