"""The `stablehlo-native-layers` pass.

Ops are met from the last to the first, and each joins the layer that holds all its users, if it suits that. So a layer
has one result, and no op outside it lies between two of its own.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from tensorlab import ir
from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.control import NATIVE
from tensorlab.dialects.stablehlo.dialect import is_hlo
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Block, Builder, Cloner, DenseAttr, Module, Op, TensorType, Uses, Value
from tensorlab.ir.equality import structural_key
from tensorlab.ir.names import unused_names
from tensorlab.ir.uses import symbols_reached
from tensorlab.passes.stablehlo.sites import chooser, layer_kind
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily
from tensorlab.rewrite.layers import function_of, inputs_of

_MOVES = {f"stablehlo.{name}" for name in ("reshape", "transpose", "slice", "broadcast_in_dim", "concatenate", "pad")}
_MAX_OPS = 100


def native_layers(module: Module, log: Log, *, at: str = "") -> Module:
    """Marks layers for tensorlab's own code: on a CPU, the `jax` backend compiles each one and calls it from XLA.

    A layer here is a product, a convolution or a pooling with the element-wise ops after it, or the reductions of a
    softmax or a norm with the element-wise ops around them. It must be in f32 or f64. Apply the pass last, to
    convolutions whose channels are last. Rounding may change.

    Each layer becomes a `stablehlo.composite` named `tensorlab.native`, which is turned into loops and scheduled by
    `Schedule.auto`. Each distinct layer is compiled once in a process. On another device, in an export, and under
    `grad` or `vmap`, it runs as it did before. A layer is not divided among devices: sharded operands are gathered
    first.

    `at` chooses the layers, as in `{at=convolution,product:128x384*384x384}`. Each item is a kind (`product`,
    `convolution`, `depthwise`, `pooling` or `reduction`), or a kind with the shapes of its operands.
    """
    composites = [op for op in module.walk() if op.name == "stablehlo.composite"]
    # A layer's function goes in the outermost table of symbols, which an op inside another cannot see.
    kept = {*symbols_reached(composites, module.symbols.get), *filter(ir.is_symbol_table, module.ops)}
    blocks = [block for top in module.ops if top not in kept for op in (top, *top.walk()) for block in op.blocks]
    is_chosen, outliner = chooser(at), _Outliner(module)
    for block in dict.fromkeys(blocks):
        for layer in _layers(block, module):
            if layer.anchors and all(map(is_chosen, layer.anchors)):
                outliner.layers[layer.ops[0].result] = layer
    rule = OpRule("outline-layer", is_hlo, outliner.outline)
    module = rewrite_greedily(module, [rule], log)
    return module.with_ops([*module.ops, *outliner.functions.values()])


@dataclass(eq=False)
class _Layer:
    ops: list[Op] = field(default_factory=list)
    """From the last to the first."""
    anchors: list[Op] = field(default_factory=list)
    """Its costly ops."""
    feeding: set[Op] = field(default_factory=set)
    """Its one op that reads elements many times, and those that give that its operands."""

    def accepts(self, role: str, users: list[Op]) -> bool:
        if len(self.ops) >= _MAX_OPS:
            return False
        if not self.feeding.isdisjoint(users):  # Any arithmetic here is better done as the end of the layer before.
            return role == "move"
        if role == "reduction":
            return not self.feeding
        return role in ("move", "elementwise") or not self.anchors


def _role(op: Op, module: Module) -> str | None:
    """A kind of site, `elementwise` or `move`. `None` for an op that can be in no layer."""
    types = ir.types_of(op.operands + op.results)
    if len(op.results) != 1 or not all(isinstance(type, TensorType) for type in types) or not is_static(op):
        return None
    if op.name == "stablehlo.composite" and op["name"] != NATIVE:
        functions = symbols_reached([op], module.symbols.get)
        if any(len(function.blocks) != 1 for function in functions):
            return None
        inside = [each for function in functions for each in function.body.ops[:-1]]
        roles = {_role(each, module) for each in inside if each.operands and "decomposed" not in each.decl.traits}
        return "elementwise" if roles <= {"elementwise", "move"} else None
    if not is_hlo(op.decl):
        return None
    if "elementwise" in op.decl.traits:
        return "elementwise"
    if op.name in _MOVES:
        return "move"
    return layer_kind(op) if type_of(op.result).element in (ir.f32, ir.f64) and "algorithm" not in op.attrs else None


def _layers(block: Block, module: Module) -> Iterator[_Layer]:
    users: dict[Value, list[Op]] = {}
    homes: dict[Op, _Layer] = {}
    for op in reversed(block.ops):
        if role := _role(op, module):
            own = users.get(op.result, [])
            found = {homes.get(user) for user in own}
            layer = found.pop() if len(found) == 1 else None
            layer = homes[op] = layer if layer and layer.accepts(role, own) else _Layer()
            layer.ops.append(op)
            if role not in ("move", "elementwise"):
                layer.anchors.append(op)
            if role not in ("move", "elementwise", "reduction") or not layer.feeding.isdisjoint(own):
                layer.feeding.add(op)
        for value in ir.free_values(op):
            users.setdefault(value, []).append(op)
    return iter(dict.fromkeys(homes.values()))


class _Outliner:
    def __init__(self, module: Module) -> None:
        self.layers: dict[Value, _Layer] = {}
        """By their results."""
        self.functions: dict[Hashable, Op] = {}
        """Like layers share one."""
        self.uses, self.taken = Uses(module), set(module.symbols)

    def outline(self, op: Op, rewriter: Rewriter) -> Op | None:
        if len(op.results) != 1 or not (layer := self.layers.pop(op.result, None)):
            return None
        ops, members = list[Op](), set(layer.ops)
        for each in reversed(layer.ops):
            copies = (copy for value in ir.free_values(each) for copy in self._copies(value))
            ops += [*(copy for copy in copies if copy not in members), each]
        ops = [*dict.fromkeys(ops)]
        inputs, anchor = inputs_of(ops), layer.anchors[-1]
        attrs = {"name": NATIVE, "decomposition": self._function(ops, inputs, anchor).symbol}
        return Builder(anchor.location).create("stablehlo.composite", inputs, attrs=attrs, results=[op.result.type])

    def _copies(self, value: Value) -> list[Op]:
        """The ops that give a value, if it is cheaper to repeat them in each layer than to store it."""
        op = self.uses.definition(value)
        if op is None:
            return []
        if op.name == "stablehlo.broadcast_in_dim" and is_static(op):
            return [*self._copies(op.operands[0]), op]
        constant = ir.constant_of(op)
        return [op] if op.name == "stablehlo.iota" or (isinstance(constant, DenseAttr) and constant.is_splat) else []

    def _function(self, ops: list[Op], inputs: list[Value], anchor: Op) -> Op:
        copies = Cloner({value: Value(value.type) for value in inputs}, lambda _: ir.UNKNOWN).ops(ops)
        function = function_of("layer", copies, copies[-1].results, sym_visibility="private")
        if (key := structural_key(function)) not in self.functions:
            name = next(unused_names(f"{layer_kind(anchor)}_", self.taken))
            self.taken.add(name)
            self.functions[key] = function.replace(attrs={"sym_name": name})
        return self.functions[key]
