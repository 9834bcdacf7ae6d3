"""Which operand of an op is a weight, in `nn` and in StableHLO.

A layer of `nn` names its weight. A product does not, so there it depends on where the operands come from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from tensorlab.dialects.nn.quantization import STORED
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.stablehlo.convolution import layout_of
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import is_private, weight_of

_LAYERS = {"nn.linear": 0, "nn.conv": 1, "nn.conv_transpose": 0, "nn.deform_conv": 1, "nn.embedding": 1}
"""The axis of each one's `w` that it sums over, or an embedding's row."""
WITH_WEIGHTS = (*_LAYERS, "nn.matmul", "stablehlo.dot_general", "stablehlo.convolution", "stablehlo.gather")

TRANSPOSES = {"stablehlo.transpose": "permutation", "nn.permute": "axes"}
_RESHAPES = {"stablehlo.reshape", "nn.reshape"}
_PARTS = {"stablehlo.slice", "stablehlo.dynamic_slice", "nn.slice"}
_KEEPING = {*TRANSPOSES, *_RESHAPES, *_PARTS, "stablehlo.convert", "nn.cast"}
"""What these make of a weight is still one."""


class Weight(NamedTuple):
    position: int
    """Among the op's operands."""
    axis: int
    """That of its input features."""


class _Origin(IntEnum):
    """The later, the likelier a value is a weight."""

    COMPUTED = 0
    ARGUMENT = 1
    QUANTIZED = 2
    PARAMETER = 3
    """An argument that came in a pytree with others, as those of Flax and Equinox do."""
    CONSTANT = 4


class Weights:
    def __init__(self, module: Module) -> None:
        self._symbols, self._origins = module.symbols, dict[Value, _Origin]()
        self._visited: set[Block] = set()
        for function in module.ops:
            if "function" in function.decl.traits and function.blocks and not is_private(function):
                self._visit(function.body, _origins_of_arguments(module, function))
        dots = [op for op in module.walk() if op.name == "stablehlo.dot_general"]
        has_better = any(self._origin(op["rhs"]) > _Origin.ARGUMENT for op in dots)
        self._least = _Origin.QUANTIZED if has_better else _Origin.ARGUMENT
        """A lone argument is data, if other products have likelier weights."""

    def of(self, op: Op) -> Weight | None:
        """`None` too if it is quantised already."""
        origins = [*map(self._origin, op.operands)]
        best = max(self._candidates(op), key=lambda each: origins[each.position], default=None)
        return None if best and origins[best.position] is _Origin.QUANTIZED else best

    def _candidates(self, op: Op) -> Iterator[Weight]:
        """The right operand comes first."""
        left, right = map(self._origin, op.operands[:2])
        match op.name:
            case name if name in _LAYERS:
                yield Weight([slot.name for slot in op.decl.operands].index("w"), _LAYERS[name])
            case "nn.matmul" if right is _Origin.CONSTANT:
                yield Weight(1, -2)
            case "stablehlo.convolution" if right:
                yield Weight(1, layout_of(op["dimension_numbers"], "kernel")[1])
            case "stablehlo.gather" if left >= self._least:
                if len(shape := op["operand"].type.shape) == 2 and op["slice_sizes"] == (1, shape[1]):
                    yield Weight(0, 1)
            case "stablehlo.dot_general":
                summed, is_batched = paired_dimensions(op, "contracting"), bool(paired_dimensions(op, "batching")[0])
                for at, origin in (1, right), (0, left):
                    least = self._least if at == 1 and not is_batched else _Origin.QUANTIZED
                    if origin >= least and summed[at] and type_of(op.operands[at]).rank > 1:
                        yield Weight(at, summed[at][-1])

    def _origin(self, value: Value) -> _Origin:
        return self._origins.get(value, _Origin.COMPUTED)

    def _visit(self, block: Block, origins: Iterable[_Origin]) -> None:
        """A function's argument is a weight only if it is one in every call, so origins only fall."""
        pairs = zip(block.args, origins, strict=True)
        given = {arg: _Origin(min(origin, self._origins.get(arg, origin))) for arg, origin in pairs}
        if block in self._visited and given.items() <= self._origins.items():
            return
        self._visited.add(block)
        self._origins |= given
        for op in block.ops:
            operands = [*map(self._origin, op.operands)]
            if "constant" in op.decl.traits or (op.name == "nn.init" and "data" in op.attrs):
                self._origins[op.result] = _Origin.CONSTANT
            elif _dequantizes(op, operands):
                self._origins[op.result] = _Origin.QUANTIZED
            elif op.name in _KEEPING:
                self._origins[op.result] = operands[0]
            elif "call" in op.decl.traits and (callee := self._symbols.get(op["callee"])) and callee.blocks:
                self._visit(callee.body, operands)
                if len(callee.blocks) == 1:
                    self._origins.update(
                        zip(op.results, map(self._origin, callee.body.terminator.operands), strict=False)
                    )
            for inner in op.blocks:
                self._visit(inner, _carried(op, inner, operands))


def _dequantizes(op: Op, operands: Sequence[_Origin]) -> bool:
    if op.name == "stablehlo.convert":
        return op.operands[0].type.scalar in STORED
    return op.name == "nn.dequantize" or (op.name == "stablehlo.multiply" and operands[0] is _Origin.QUANTIZED)


def _carried(op: Op, block: Block, operands: Sequence[_Origin]) -> list[_Origin]:
    """A scan over layers hands its stacked weights on unchanged."""
    if op.name != "stablehlo.while":
        return [_Origin.COMPUTED] * len(block.args)
    body = op.blocks[1]
    steps = zip(operands, body.args, body.terminator.operands, strict=True)
    return [origin if before is after else _Origin.COMPUTED for origin, before, after in steps]


def _origins_of_arguments(module: Module, function: Op) -> list[_Origin]:
    trees = module.metadata["pytrees"][0].children() if "pytrees" in module.metadata else []
    sizes = [tree.num_leaves for tree in trees for _ in range(tree.num_leaves)]
    sizes = sizes if len(sizes) == len(function.body.args) else [1] * len(function.body.args)
    return [_Origin.PARAMETER if size == max(sizes) > 1 else _Origin.ARGUMENT for size in sizes]


def named_data(value: Value, definition: Callable[[Value], Op | None]) -> tuple[str, Array] | None:
    """The name and the elements of a named weight, seen through reshapes."""
    op = definition(value)
    while op and op.name in _RESHAPES:
        op = definition(op.operands[0])
    return (data.blob.name, data.value.reshape(shape_of(value))) if (data := weight_of(op)) else None
