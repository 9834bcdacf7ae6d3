"""The options of a check, and the arguments that two of them give: `inputs=` and `fixed=`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate

import numpy as np

from tensorlab.backends.arguments import convert
from tensorlab.backends.running import check_backend
from tensorlab.backends.signature import Signature
from tensorlab.checking.arrays import on_host
from tensorlab.checking.observation import Arguments
from tensorlab.ir import Error, Module, RunError, counted, suggestion
from tensorlab.ir.machine import Array
from tensorlab.rewrite.provisional import sized_for

_FORMS = "fixed maps the positions or the names of arguments to their values, as in fixed={0: params}."


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """`check` says what each means."""

    backend: str = "reference"
    floats: str = "close"
    rtol: float | None = None
    atol: float | None = None
    seed: int = 0
    fixed: object = None
    entry: str | None = None
    inputs: object = None

    def __post_init__(self) -> None:
        check_backend(self.backend)
        if self.floats not in ("close", "strict"):
            hint = suggestion(str(self.floats), ["close", "strict"])
            raise Error(f"floats is 'close' or 'strict', not {self.floats!r}.{hint}")
        for name, value in ("rtol", self.rtol), ("atol", self.atol):
            if value is not None and not (isinstance(value, int | float | np.floating) and 0 <= value < math.inf):
                raise Error(f"{name} must be a number, and not negative, but is {value!r}.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise Error(f"seed must be a whole number, and not negative, but is {self.seed!r}.")

    @property
    def is_strict(self) -> bool:
        return self.floats == "strict"

    def stated(self) -> dict[str, object]:
        """Those that do not have their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))
        return {f.name: x for f, x in pairs if x is not None and (f.default is None or x != f.default)}


OPTIONS = tuple(field.name for field in fields(Options))


def calls_in(inputs: object) -> Sequence[Sequence[object]]:
    if not isinstance(inputs, tuple | list):
        raise Error("inputs is a tuple of arguments, or a list of such tuples. For one argument, write (x,).")
    is_many = isinstance(inputs, list) and bool(inputs) and all(isinstance(each, tuple) for each in inputs)
    return inputs if is_many else [inputs]


def sized_by(inputs: object, module: Module) -> Module:
    """If its sizes are provisional, the first call gives them."""
    return module if inputs is None else sized_for(module, calls_in(inputs)[0])


def given_calls(inputs: object, signature: Signature) -> list[Arguments]:
    return [tuple(map(on_host, signature.convert(signature.leaves(tuple(call))))) for call in calls_in(inputs)]


def fixed_values(fixed: object, signature: Signature, examples: Mapping[int, Array]) -> dict[int, Array]:
    """By flat position. An argument that is only named keeps the value that the module was imported with."""
    trees = signature.trees[0].children() if signature.trees else None
    counts = [tree.num_leaves for tree in trees] if trees else [1] * len(signature.inputs)
    starts, values = [0, *accumulate(counts)], dict[int, Array]()
    keys = [fixed] if isinstance(fixed, int | str) else fixed
    if not isinstance(keys, Iterable) or not all(isinstance(key, int | np.integer | str) for key in keys):
        raise Error(_FORMS)
    for key in keys:
        position = _position(key, signature, starts[:-1])
        places = range(starts[position], starts[position + 1])
        if not isinstance(fixed, Mapping):
            if not examples.keys() >= set(places):
                raise Error(f"the module remembers no example for argument {key!r}. {_FORMS}")
            values |= {at: examples[at] for at in places}
            continue
        try:
            leaves = trees[position].flatten_up_to(fixed[key]) if trees else [fixed[key]]
        except (ValueError, TypeError) as error:
            raise Error(f"fixed[{key!r}] does not have the structure of that argument: {error!s:.400}") from None
        for at, leaf in zip(places, leaves, strict=True):
            try:
                values[at] = on_host(convert(leaf, signature.inputs[at]))
            except RunError as error:
                raise signature.refuse(at, f"has the type {signature.inputs[at]}, but {error.message}") from None
    return values


def _position(key: int | str, signature: Signature, starts: Sequence[int]) -> int:
    if isinstance(key, str):
        imported = signature.program.module.metadata.get("parameters", ()) if signature.trees else None
        names = [*imported] if imported is not None else [str(arg.name) for arg in signature.function.body.args]
        if key.removeprefix("%") not in names:
            raise Error(f"@{signature.name} has no argument {key!r}.{suggestion(key, names)} {_FORMS}")
        return names.index(key.removeprefix("%"))
    if not -len(starts) <= key < len(starts):
        raise Error(f"@{signature.name} takes {counted(len(starts), 'argument')}, so it has none at {key}.")
    return int(key) % len(starts)
