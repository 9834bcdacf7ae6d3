"""Reading the arguments that a caller gives to a check: `inputs=` and `fixed=`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tensorlab.backends.arguments import convert
from tensorlab.backends.signature import Signature
from tensorlab.checking.observation import Arguments
from tensorlab.ir import Error, RunError, counted, suggestion

_FORMS = "fixed maps the positions or the names of arguments to their values, as in fixed={0: params}."


def given_calls(inputs: Any, signature: Signature) -> list[Arguments]:
    if not isinstance(inputs, tuple | list):
        raise Error("inputs is a tuple of arguments, or a list of such tuples. For one argument, write (x,).")
    is_many = isinstance(inputs, list) and bool(inputs) and all(isinstance(each, tuple) for each in inputs)
    calls = [signature.convert(signature.leaves(tuple(each))) for each in (inputs if is_many else [inputs])]
    return [tuple(map(_on_host, call)) for call in calls]


def fixed_values(fixed: Any, signature: Signature, examples: Mapping[int, Any]) -> dict[int, Any]:
    """By flat position. An argument that is only named keeps the value that the module was imported with."""
    trees = signature.trees[0].children() if signature.trees else None
    counts = [tree.num_leaves for tree in trees] if trees else [1] * len(signature.inputs)
    starts, values = [0, *accumulate(counts)], dict[int, Any]()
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
                values[at] = _on_host(convert(leaf, signature.inputs[at]))
            except RunError as error:
                raise signature.refuse(at, f"has the type {signature.inputs[at]}, but {error.message}") from None
    return values


def _position(key: Any, signature: Signature, starts: Sequence[int]) -> int:
    if isinstance(key, str):
        imported = signature.program.module.metadata.get("parameters", ()) if signature.trees else None
        names = [*imported] if imported is not None else [str(arg.name) for arg in signature.function.body.args]
        if key.removeprefix("%") not in names:
            raise Error(f"@{signature.name} has no argument {key!r}.{suggestion(key, names)} {_FORMS}")
        return names.index(key.removeprefix("%"))
    if not -len(starts) <= key < len(starts):
        raise Error(f"@{signature.name} takes {counted(len(starts), 'argument')}, so it has none at {key}.")
    return int(key) % len(starts)


def _on_host(value: Any) -> Any:
    return np.asarray(value)[()] if hasattr(value, "dtype") else value
