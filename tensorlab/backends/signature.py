"""The function that a run enters, and the shape in which its arguments and results come and go."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.analysis.entries import find_entry
from tensorlab.backends.arguments import convert, plain_layout
from tensorlab.backends.evaluator import laid_out
from tensorlab.backends.program import program_of
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.ir import Error, MemRefType, Module, RunError, UnsupportedError, counted, listed
from tensorlab.ir.loading import if_imported
from tensorlab.ir.machine import Array, Memref
from tensorlab.rewrite import Trace
from tensorlab.rewrite.provisional import require_ops

_PLAIN = frozenset([np.ndarray, bool, int, float, complex])


@lru_cache(maxsize=64)
def _is_jax_array(kind: type) -> bool:
    """It asks once for each class, since a model has hundreds of arrays."""
    return (jax := if_imported("jax")) is not None and issubclass(kind, jax.Array)


class Outcome(NamedTuple):
    """What a backend gives: the results, and by position the final contents of each memref argument that it wrote."""

    results: list[Array]
    written: dict[int, Array]
    steps: int = 0
    """How many ops ran, where the backend counts them."""


def _restored(array: Array, dtype: DTypeLike) -> Array:
    """A result of an imported function, in a dtype that programs hold as another: a random key or a narrow integer."""
    jax = sys.modules["jax"]
    if not jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
        return array.astype(dtype)
    try:
        return jax.random.wrap_key_data(array, dtype=dtype)
    except TypeError:
        raise RunError(f"a result was imported as a random key, but is now {array.dtype}{list(array.shape)}.") from None


def _leaves_by_key(args: tuple[object, ...], tree: Any) -> list[object] | None:
    """Containers of another class will do if they have the same keys: a saved module has only names of classes."""
    tree_util = sys.modules["jax"].tree_util

    def keyed(value: object) -> dict[tuple[str, ...], object]:
        pairs = tree_util.tree_leaves_with_path(value)
        return {tuple(tree_util.keystr((key,), simple=True) for key in path): leaf for path, leaf in pairs}

    try:
        given, wanted = keyed(args), keyed(tree.unflatten(range(tree.num_leaves)))
    except ValueError:  # A dict whose keys cannot be sorted is no pytree.
        return None
    return (
        [given[path] for path in wanted] if given.keys() == wanted.keys() and len(wanted) == tree.num_leaves else None
    )


class Signature:
    def __init__(self, module: Module, entry: str | None) -> None:
        if not isinstance(module, Module):
            hints = {str: " Read it with tl.parse first.", Trace: " Its result is its .module."}
            hint = "".join(text for kind, text in hints.items() if isinstance(module, kind))
            raise Error(f"only a Module can run, not a {type(module).__name__}.{hint}")
        require_ops(module)
        self.program, self.function = program_of(module), find_entry(module, entry)
        self.name = str(self.function.symbol)
        self.inputs, self.results = self.function["function_type"].inputs, self.function["function_type"].results
        marks = attr.value if (attr := self.function.attrs.get("arg_attrs")) else [()] * len(self.inputs)
        self.memrefs = [at for at, type in enumerate(self.inputs) if isinstance(type, MemRefType)]
        self.writable = [at for at in self.memrefs if READ_ONLY not in marks[at]]
        self._layouts = [*map(plain_layout, self.inputs)]
        self.trees = module.metadata.get("pytrees") if self.name == "main" else None
        if self.trees and [tree.num_leaves for tree in self.trees] != [len(self.inputs), len(self.results)]:
            self.trees = None  # A pass changed the signature, so they describe another function.
        names = module.metadata.get("parameters", ())
        is_flat = self.trees and self.trees[0].num_nodes - 1 == len(self.inputs) == len(names)
        self._parameters: Sequence[str] = names if is_flat else ()
        """If each is one array, they can be given in one dict, as a tokenizer's are."""

    def paths(self, parameters: Sequence[str] = ()) -> list[str]:
        """Where each argument of an imported function is in its pytree. The pytrees are named after `parameters`."""
        if not self.trees:
            return []
        tree_util, paths = sys.modules["jax"].tree_util, []
        for (first, *rest), _ in tree_util.tree_leaves_with_path(self.trees[0].unflatten(range(len(self.inputs)))):
            name = parameters[first.idx] if first.idx < len(parameters) else f"args{first}"
            paths.append(name + tree_util.keystr(tuple(rest)))
        return paths

    def refuse(self, at: int, why: str) -> RunError:
        """An error about one argument."""
        name = f" (%{name})" if (name := self.function.body.args[at].name) else ""
        if paths := self.paths(self._parameters):
            name = f" ({paths[at]})"
        return RunError(f"argument {at}{name} of @{self.name} {why}", self.function.location)

    def leaves(self, args: tuple[object, ...]) -> Sequence[object]:
        """One Python value for each of the function's arguments."""
        wanted = len(self.trees[0].children()) if self.trees else len(self.inputs)
        if len(args) == 1 and self._parameters and isinstance(args[0], Mapping):
            return self._by_name(args[0])
        if len(args) != wanted:
            types = f" {listed(self.inputs)}" if 0 < wanted <= 8 and not self.trees else ""
            message = f"@{self.name} takes {counted(wanted, 'argument')}{types}, but got {len(args)}."
            raise RunError(message, self.function.location)
        try:
            return self.trees[0].flatten_up_to(args) if self.trees else args
        except (ValueError, TypeError) as error:
            if self.trees and (leaves := _leaves_by_key(args, self.trees[0])) is not None:
                return leaves
            message = f"the arguments do not have the structure that @{self.name} was imported with: {error!s:.400}"
            raise RunError(message, self.function.location) from None

    def _by_name(self, given: Mapping[str, object]) -> list[object]:
        if set(given) != set(self._parameters):
            message = f"@{self.name} takes {', '.join(self._parameters)}, but got {', '.join(map(str, given))}."
            raise RunError(message, self.function.location)
        return [given[name] for name in self._parameters]

    def convert(self, leaves: Sequence[object]) -> list[Array]:
        values = []
        for at, (leaf, layout) in enumerate(zip(leaves, self._layouts, strict=True)):
            try:
                kind: type = type(leaf)
                array: Array = np.asarray(leaf) if kind in _PLAIN else leaf
                is_ready = (kind in _PLAIN or _is_jax_array(kind)) and (array.dtype, array.shape) == layout
                values.append(array if is_ready else convert(leaf, self.inputs[at]))
            except RunError as error:
                raise self.refuse(at, f"has the type {self.inputs[at]}, but {error.message}") from None
        return values

    def memref(self, at: int, contents: Array, kind: Callable[..., Memref]) -> Memref:
        """An argument in a backend's kind of memory, laid out as its type says."""
        try:
            return laid_out(contents, self.inputs[at], partial(kind, read_only=at not in self.writable))
        except UnsupportedError as error:
            raise error.at(self.function.location) from None

    def returned(self, results: Sequence[Array], memory: Sequence[Array] = ()) -> Any:
        if self.trees and not memory:
            dtypes = self.program.module.metadata.get("result_dtypes", {})
            return self.trees[1].unflatten(
                [_restored(x, dtypes[at]) if at in dtypes else x for at, x in enumerate(results)]
            )
        outputs = (*results, *memory)
        return outputs[0] if len(outputs) == 1 else outputs or None
