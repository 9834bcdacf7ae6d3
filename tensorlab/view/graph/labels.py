"""What `graph(labels=...)` is given: numbers and text for ops, values and scopes, and how several become one."""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tensorlab.ir import Error, Op, Value
from tensorlab.view.text.listing import shortened

Key = Op | Value | str
Label = float | str

_WIDTH = 36
_TALLIED = 2
_WHOLE_BELOW = 10**9
_COMBINATIONS = {"sum": "sum", "max": "maximum"}


class Reading(NamedTuple):
    """What is written on one shape, and the number that shades it."""

    text: str = ""
    number: float | None = None


def spelled(number: float) -> str:
    """A count has all its digits, and a measurement three."""
    if math.isnan(number):
        return "NaN"
    is_whole = abs(number) < _WHOLE_BELOW and (number == int(number) or abs(number) >= 100)
    return f"{round(number):,}" if is_whole else f"{number:.3g}"


class Labels:
    """`title` says in the legend what the numbers measure, and `spell` writes one, with its unit if it has any."""

    def __init__(
        self, labels: object, combine: object = "sum", title: str = "", spell: Callable[[float], str] = spelled
    ) -> None:
        if not isinstance(labels, Mapping):
            raise Error(f"labels is a mapping from ops, values or names of scopes, not a {type(labels).__name__}.")
        if not isinstance(combine, str) or combine not in _COMBINATIONS:
            raise Error(f"combine is 'sum' or 'max', not {combine!r}.")
        for key in labels:
            if not isinstance(key, Key):
                raise Error(f"a key of labels is an op, a value or the name of a scope, not a {type(key).__name__}.")
        self.given: dict[Key, Label] = {key: _label(each) for key, each in labels.items() if each is not None}
        self.combination, self.title, self.spell = _COMBINATIONS[combine], title, spell

    def listed(self, keys: Collection[Key]) -> Reading:
        """The labels of one op and its results, side by side."""
        labels = [self.given[key] for key in keys]
        texts = [each if isinstance(each, str) else self.spell(each) for each in labels]
        return Reading(shortened(", ".join(texts), _WIDTH), self._combined(labels))

    def total(self, keys: Collection[Key]) -> Reading:
        """The labels inside a group: one number for all the numbers, and a count of the commonest texts."""
        labels = [self.given[key] for key in keys]
        number, tally = self._combined(labels), Counter(each for each in labels if isinstance(each, str))
        texts = [] if number is None else [self.spell(number)]
        for text, count in tally.most_common(_TALLIED):
            texts.append(
                f"{count:,} \N{MULTIPLICATION SIGN} " * (count > 1) + shortened(text, _WIDTH // len(tally) + 8)
            )
        return Reading(", ".join(texts) + ", …" * (len(tally) > _TALLIED), number)

    def _combined(self, labels: list[Label]) -> float | None:
        """A NaN wins, since it is what one looks for."""
        numbers = [each for each in labels if not isinstance(each, str)]
        if any(map(math.isnan, numbers)):
            return math.nan
        return (sum(numbers) if self.combination == "sum" else max(numbers)) if numbers else None


def as_text(thing: object) -> str:
    """On one line, and the same on every run, which the order of a set is not."""
    if isinstance(thing, set | frozenset):
        thing = "{" + ", ".join(sorted(map(str, thing))) + "}"
    return " ".join(str(thing).split())


def _label(thing: Any) -> Label:
    """An array of one element is that element. True and false are text."""
    if hasattr(thing, "__array__") and getattr(thing, "size", None) == 1:
        thing = np.asarray(thing).item()
    if isinstance(thing, bool) or not isinstance(thing, Real):
        return as_text(thing)
    if isinstance(thing, Integral) and abs(int(thing)) > sys.float_info.max:
        return math.inf if int(thing) > 0 else -math.inf
    return float(thing)
