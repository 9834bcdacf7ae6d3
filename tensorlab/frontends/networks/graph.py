"""A graph under construction: its inputs, weights and ops, and the module that they make in the end."""

from __future__ import annotations

import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any

import jax
import numpy as np

from tensorlab import ir
from tensorlab.dialects._jax_settings import reference_settings
from tensorlab.dialects.nn.dialect import kind_of
from tensorlab.dialects.nn.jax_rules.lowering import lowered_function
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.frontends.networks.folding import compact, fold
from tensorlab.frontends.networks.staged import Staged, as_number
from tensorlab.frontends.networks.weights import Stored, Weights
from tensorlab.ir import Block, Builder, Location, Module, Op, Region, TensorType, Type, Value
from tensorlab.ir.builder import splice
from tensorlab.ir.locations import NameLocation
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import ops_needed

_LAYERS_LISTED = 3


class Graph:
    """Makes `Staged` values, and records the ops between them.

    `stored` holds the weights' copies. Two imports of one model share them if they are given the same dict.
    """

    def __init__(self, stored: Stored | None = None) -> None:
        self.builder, self.inputs = Builder(), list[Value]()
        self._weights = Weights({} if stored is None else stored)
        self._outermost = self.builder.ops
        self._constants: ChainMap[Hashable, Tensor] = ChainMap()
        self._identities: dict[Type, Op] = {}
        self._refused: dict[tuple[str, str], list[Location]] = defaultdict(list)

    # Where values come from.

    def input(self, name: str, shape: Iterable[int], dtype: Any) -> Staged:
        """The next argument of the program."""
        self.inputs.append(Value(tensor_type(shape, dtype), identifier(name)))
        return self.staged(self.inputs[-1])

    def weight(self, name: str, array: Array) -> Staged:
        """A named constant, which nothing is folded into. It is copied once, at the end, and only if it is used."""
        value = Value(tensor_type(array.shape, array.dtype), identifier(name))
        self._weights.add(value, name, array)
        return self.staged(value)

    def constant(self, data: Any, dtype: Any = None) -> Staged:
        """A known number, list or array. A staged value stays as it is, but for its dtype."""
        if isinstance(data, Staged):
            return data if dtype is None else data.astype(dtype)
        with np.errstate(over="ignore"):
            return Staged(self, np.asarray(data, dtype))

    def full(self, shape: Iterable[int], number: Any, dtype: Any) -> Staged:
        return self.constant(number, dtype).expand(shape)

    def staged(self, value: Value) -> Staged:
        return Staged(self, Tensor(self.builder, value))

    def data(self, x: Staged) -> Array | None:
        """The elements of a known value or of a weight."""
        return x.held if not isinstance(x.held, Tensor) else self._weights.array(x.held.value)

    def tensor(self, x: Staged) -> Tensor:
        """A known value becomes ops only here, where an op needs it. Equal ones share them."""
        if isinstance(x.held, Tensor):
            return x.held
        small = compact(x.held)
        key = x.shape, x.dtype, small.shape, small.tobytes()
        if key not in self._constants:
            self._constants[key] = self._spelled(small, tensor_type(x.shape, x.dtype))
        return self._constants[key]

    def _spelled(self, small: Array, type: TensorType) -> Tensor:
        if kind_of(type) == "?":
            whole = np.broadcast_to(small, type.static_shape)
            return Tensor(self.builder, self.builder.constant(whole, type, "stablehlo"))
        if small.size == 1:
            return Tensor(self.builder, self.builder.nn.full(value=as_number(small), results=type))
        made = Tensor(self.builder, self.builder.nn.init(data=ir.DenseAttr(small, type.with_shape(small.shape))))
        return made if made.shape == type.shape else made.expand(type.shape)

    # Ops. Each is computed at once if its operands are all known.

    def nn(self, name: str, /, *args: Any, **attrs: Any) -> Any:
        """An op of `nn`, with the arguments that `Tensor` takes for it. Operands are staged values, or `None`."""
        operands = [each for each in args if isinstance(each, Staged)]
        if not all(each.is_known for each in operands):
            first, *rest = (self.tensor(each) if isinstance(each, Staged) else each for each in args)
            return jax.tree.map(partial(Staged, self), first.apply(name, *rest, **attrs))
        scratch = Builder()
        stand_ins = {id(each): Tensor(scratch, Value(each.type)) for each in operands}
        first, *rest = (stand_ins.get(id(each), each) for each in args)
        made, op = first.apply(name, *rest, **attrs), scratch.ops[-1]
        results = dict(zip(op.results, fold(op, [each.held for each in operands]), strict=True))
        return jax.tree.map(lambda each: Staged(self, results[each.value]), made)

    def stablehlo(self, name: str, /, *operands: Staged, **parts: Any) -> Any:
        """One op of StableHLO, as `Builder` takes it. This alone is never computed at once."""
        made = self.builder.build(f"stablehlo.{name}", *(self.tensor(each).value for each in operands), **parts)
        return jax.tree.map(self.staged, made)

    def traced(self, function: Callable[..., Any], *operands: Staged, **settings: Any) -> Any:
        """The StableHLO of `function(*operands, **settings)`, a JAX function that gives an array or a tuple of them.

        It is traced with 64-bit types on, once for each signature. Settings must be hashable: tuples, not lists.
        """
        if all(each.is_known for each in operands):
            with reference_settings():
                results = function(*(jax.numpy.asarray(each.held) for each in operands), **settings)
                return jax.tree.map(self.constant, results)
        block, tree = _traced(function, tuple(each.type for each in operands), repr(settings), *settings.items())
        results = splice(block, [self.tensor(each).value for each in operands], self.builder)
        return tree.unflatten(map(self.staged, results))

    def without_gradient(self, x: Staged) -> Staged:
        """The same value, marked as `from_jax` marks a `stop_gradient`."""
        if x.is_known or not x.is_float:
            return x
        if x.type not in self._identities:
            name = f"stop_gradient_{len(self._identities)}"
            self._identities[x.type] = Builder().function(name, [x.type], lambda x: x, sym_visibility="private")
        parts = {"name": "jax.lax.stop_gradient", "decomposition": self._identities[x.type].symbol, "results": x.type}
        marked: Staged = self.stablehlo("composite", x, **parts)[0]
        return marked

    def region(self, types: Iterable[Type], body: Callable[..., Iterable[Staged]]) -> Region:
        """For an op of StableHLO. The body may use the values around it."""

        def returned(*args: Value) -> list[Value]:
            return [self.tensor(each).value for each in body(*map(self.staged, args))]

        self._constants = self._constants.new_child()
        try:
            return self.builder.region(list(types), returned, "stablehlo.return")
        finally:
            self._constants = self._constants.parents

    # Where ops come from, and which of them could not be imported.

    @contextmanager
    def importing(self, kind: str, layers: Iterable[str], place: Location = ir.UNKNOWN) -> Iterator[None]:
        """Around the import of one op of the source. What is added inside has the scope `layer/layer/kind`.

        A `tl.Error` ends the block, but not the import, so that `check` can list every op that was refused.
        """
        outer, self.builder.location = self.builder.location, NameLocation("/".join([*layers, kind]), place)
        try:
            yield
        except ir.Error as error:
            self._refused[kind, error.message].append(self.builder.location)
        finally:
            self.builder.location = outer

    def check(self) -> None:
        """Raises one error for all the ops that were refused."""
        lines = []
        for (kind, reason), locations in self._refused.items():
            layers = list(dict.fromkeys(each.scope.rpartition("/")[0] or "the model itself" for each in locations))
            more = f" and {len(layers) - _LAYERS_LISTED} more" if len(layers) > _LAYERS_LISTED else ""
            lines.append(f"  {kind}, in {', '.join(layers[:_LAYERS_LISTED])}{more}: {reason}")
        if lines:
            heading = f"cannot import {ir.counted(len(lines), 'kind')} of op:"
            raise ir.UnsupportedError("\n".join([heading, *lines]), next(iter(self._refused.values()))[0])

    def module(self, results: Iterable[Staged], metadata: Mapping[str, object]) -> Module:
        """The program that gives these results, without the ops that they do not need.

        `metadata` has the `pytrees` of the arguments and the results, the `parameters`' names and the `examples`.
        """
        self.check()
        returned = [self.tensor(each).value for each in results]
        end = self.builder.create("func.return", returned)
        ops = self._weights.placed(ops_needed(self._outermost, lambda op: op is end))
        body = Region((Block(tuple(ops), tuple(self.inputs)),))
        outer, type = Builder(), ir.FunctionType(ir.types_of(self.inputs), ir.types_of(returned))
        main = outer.create("func.func", attrs={"sym_name": "main", "function_type": type}, regions=[body])
        called = {op["decomposition"] for op in main.walk() if op.name == "stablehlo.composite"}
        outer.ops += [function for function in self._identities.values() if function.symbol in called]
        return Module(outer.module().op, MappingProxyType(dict(metadata)))


def tensor_type(shape: Iterable[int], dtype: Any) -> TensorType:
    return TensorType(tuple(map(int, shape)), ir.type_of_dtype(dtype))


def identifier(name: str) -> str:
    """A name for a value, from one such as `h.0.attn.weight` or `/conv/Conv_output_0`."""
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return word if word[:1].isalpha() else f"_{word}"


@lru_cache(maxsize=512)
def _traced(
    function: Callable[..., Any], types: tuple[Type, ...], spelling: str, *settings: tuple[str, Any]
) -> tuple[Block, Any]:
    """The settings' `spelling` tells 0 from 0.0 and -0.0, which are equal as keys."""
    trees = []

    def flat(*arrays: Array) -> list[Array]:
        leaves, tree = jax.tree.flatten(function(*arrays, **dict(settings)))
        trees.append(tree)
        return leaves

    return lowered_function(flat, types, x64=True), trees[0]
