"""The parts of an imported module's metadata that cannot be pickled as they are."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from functools import partial

from tensorlab.dialects.stablehlo.jax_rules.derivatives import Function, refusing
from tensorlab.ir.machine import Array

Key = tuple[str, int]
"""A composite's name and the number of its rule."""


class Examples(tuple[Array | None, ...]):
    """The arrays that a function was imported with. They may be a model's weights, so a pickle leaves them out."""

    def __reduce__(self) -> tuple[object, ...]:
        return Examples, ((None,) * len(self),)


class Rules(dict[Key, Function]):
    """The numbered derivative rules. A traced rule cannot be pickled, so a copy traces the imported function again."""

    def __init__(self, rules: Mapping[Key, Function], retrace: Callable[[], Mapping[Key, Function]]) -> None:
        super().__init__(rules)
        self._retrace = retrace

    def __reduce__(self) -> tuple[object, ...]:
        try:
            copy = _Copy(pickle.dumps(self._retrace))
        except (pickle.PicklingError, AttributeError, TypeError) as error:  # The ways in which pickle refuses.
            why = f"its derivative rule stayed behind when the module was pickled, with the imported function ({error})"
            return dict, (dict.fromkeys(self, refusing(why)),)
        return dict, ({key: partial(copy.apply, key) for key in self},)


def detached(rules: Mapping[Key, Function]) -> dict[Key, Function]:
    """The rules as functions that can each be pickled alone, and so can join those of another import."""
    return {key: partial(_apply, rules, key) for key in rules} if isinstance(rules, Rules) else dict(rules)


def _apply(rules: Mapping[Key, Function], key: Key, *args: Array) -> object:
    return rules[key](*args)


class _Copy:
    """Loads the function only when a rule is needed, so a process that lacks it can still run the module."""

    def __init__(self, retrace: bytes) -> None:
        self._retrace, self._rules = retrace, dict[Key, Function]()

    def apply(self, key: Key, *args: Array) -> object:
        self._rules = self._rules or pickle.loads(self._retrace)()
        return self._rules[key](*args)

    def __reduce__(self) -> tuple[object, ...]:
        return _Copy, (self._retrace,)
