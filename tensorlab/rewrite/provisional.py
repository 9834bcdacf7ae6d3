"""Modules whose sizes are placeholders, and making them again for the sizes of a call.

`nn` has only static shapes. So a model with open dimensions is imported with provisional sizes, and remembers how it
was made: the import, then each step that has changed it since.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from tensorlab.ir import Error, Module, Op, RunError, structural_equal

KEY = "provisional"
"""In a module's metadata."""
ADVICE = "Give the sizes at import, as in tl.from_onnx(path, *example_inputs), or with --sizes on the command line."
_KEPT_VERSIONS = 8

Dims = tuple[int | str, ...]
"""A size, or the name of an open dimension, for each axis."""
Shapes = tuple[tuple[int, ...], ...]


class Change(NamedTuple):
    name: str
    redo: Callable[[Module], Module]
    is_ours: bool
    """The user's own code may read variables that have changed since, or may suit only some sizes."""

    def __reduce__(self) -> tuple[object, ...]:
        """The step is loaded only for other sizes, so a process that lacks it can still run the module."""
        try:
            pickled = pickle.dumps(self.redo)
        except (pickle.PicklingError, AttributeError, TypeError):  # The ways in which pickle refuses.
            pickled = None
        return Change, (self.name, partial(_redo_pickled, self.name, pickled), self.is_ours)


def _redo_pickled(name: str, pickled: bytes | None, module: Module) -> Module:
    if pickled is None:
        raise Error(f"other sizes need '{name}', which stayed behind when the module was pickled. {ADVICE}")
    changed: Module = pickle.loads(pickled)(module)
    return changed


@dataclass(frozen=True, eq=False)
class Provisional:
    op: Op
    """The program that all this gives. A module with another op was changed in a way that cannot be repeated."""
    inputs: Mapping[str, Dims | None]
    """`None` where even the rank is open."""
    shapes: Shapes | None
    """Those of its inputs. `None` if no placeholders suited the model, so that it has no ops yet."""
    make: Callable[[Shapes], Module]
    changes: tuple[Change, ...] = ()
    versions: dict[Shapes, Module] = field(default_factory=dict, init=False)

    @property
    def names(self) -> str:
        dims = (dim for name, dims in self.inputs.items() for dim in ([name] if dims is None else dims))
        return ", ".join(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))

    def version(self, shapes: Shapes) -> Module:
        if shapes not in self.versions:
            if not self.versions and self.shapes is not None and not all(each.is_ours for each in self.changes):
                self._require_repeatable(self.shapes)
            self.versions[shapes] = self._made(shapes)
            if len(self.versions) > _KEPT_VERSIONS:
                del self.versions[next(iter(self.versions))]
        return self.versions[shapes]

    def _made(self, shapes: Shapes) -> Module:
        module = self.make(shapes)
        for change in self.changes:
            before, module = module, change.redo(module)
            if module is before and not change.is_ours:
                raise Error(f"'{change.name}' changed the provisional program, but not that for these sizes. {ADVICE}")
        return module

    def _require_repeatable(self, shapes: Shapes) -> None:
        if not structural_equal(self._made(shapes).op.body, self.op.body):
            names = ", ".join(f"'{each.name}'" for each in self.changes if not each.is_ours)
            raise Error(f"other sizes need {names} to be applied again, but the result is no longer the same. {ADVICE}")


def with_provisional(module: Module, provisional: Provisional) -> Module:
    return Module(module.op, MappingProxyType({**module.metadata, KEY: provisional}))


def lacks_ops(module: object) -> bool:
    return isinstance(module, Module) and KEY in module.metadata and module.metadata[KEY].shapes is None


def require_ops(module: Module) -> None:
    if lacks_ops(module):
        raise Error(f"this model has no ops until it has sizes for {module.metadata[KEY].names}. {ADVICE}")


def require_final_sizes(module: Module) -> None:
    """For what would silently keep the placeholders."""
    if provisional := module.metadata.get(KEY):
        raise Error(f"this model's sizes for {provisional.names} are only provisional. {ADVICE}")


def remembering(before: Module, after: Module, change: Change) -> Module:
    """`after`, which can follow the sizes of a call if `before` could."""
    provisional = before.metadata.get(KEY)
    if provisional is None or provisional.op is not before.op:
        return after
    return with_provisional(after, replace(provisional, op=after.op, changes=(*provisional.changes, change)))


def sized_for(module: Any, args: object) -> Any:
    """The version for a tuple of arguments. Anything else, and a module with final sizes, comes back as it is."""
    provisional = module.metadata.get(KEY) if isinstance(module, Module) else None
    if provisional is None or not isinstance(args, tuple | list):
        return module
    shapes = _shapes(args, list(provisional.inputs))
    if shapes is None and provisional.shapes is None:
        raise RunError(f"the model takes an array for each of {', '.join(provisional.inputs)}.")
    if shapes is None or shapes == provisional.shapes:
        return module
    if provisional.op is not module.op:
        raise RunError(f"this program was changed outside a pipeline, so it has only its provisional sizes. {ADVICE}")
    for (name, dims), shape in zip(provisional.inputs.items(), shapes, strict=True):
        require_shape(name, shape, dims)
    return provisional.version(shapes)


def require_shape(name: str, shape: Sequence[int], dims: Dims | None) -> None:
    if dims is None:
        return
    if len(shape) != len(dims) or any(dim != n for dim, n in zip(dims, shape, strict=True) if isinstance(dim, int)):
        raise RunError(f"the input {name!r} must have the shape [{', '.join(map(str, dims))}], not {list(shape)}.")


def _shapes(args: Sequence[Any], names: Sequence[str]) -> Shapes | None:
    """The inputs come first, as in a gradient, or by name in one mapping."""
    if len(args) == 1 and isinstance(named := args[0], Mapping):
        args = [named[name] for name in names if name in named]
    try:
        return tuple(tuple(np.shape(arg)) for arg in args[: len(names)]) if len(args) >= len(names) else None
    except ValueError:  # A ragged list.
        return None
