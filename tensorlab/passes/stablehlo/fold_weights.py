"""The `stablehlo-fold-weights` pass."""

from __future__ import annotations

from tensorlab import ir
from tensorlab.analysis.liveness import bytes_of
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.ir import Builder, Cloner, DenseAttr, Module, Op, ResourceAttr, Value
from tensorlab.ir.host import host
from tensorlab.ir.machine import Array
from tensorlab.ir.names import unused_name
from tensorlab.passes.stablehlo.constants import SMALL_BYTES, Constants, largest
from tensorlab.passes.stablehlo.scales import Scales
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily
from tensorlab.rewrite.layers import function_of


def fold_weights(module: Module, log: Log) -> Module:
    """Does the work on constant weights once: their transposes, a batch norm's vectors, `w + a @ b`.

    A scale for each channel moves into the layer before it. That changes rounding, and the point at which floats
    overflow. Broadcasts and quantised weights stay, and so does any value that is over four times the size of its
    sources.

    A weight computed from the weight `w` is named `w.folded`. To train by the old names, differentiate the original.
    """
    module = rewrite_greedily(module, Scales(module).rules(), log)
    folder = _Folder(module, log)
    return rewrite_greedily(module, [OpRule("fold-weight", lambda decl: bool(decl.results), folder.fold)], log)


class _Folder:
    """Only the last value of a computation is stored, so those on the way take no memory afterwards."""

    def __init__(self, module: Module, log: Log) -> None:
        self.constants, self.wanted, self.log = Constants(module), set[Value](), log
        data = (ir.constant_of(op) for op in module.walk())
        self.names = {each.blob.name for each in data if isinstance(each, ResourceAttr)}
        needed, room = set[Value](), self.constants.room
        for op in reversed(list(module.walk())):
            if len(op.results) != 1 or op.result not in self.constants.sources:
                needed.update(op.operands)
            elif op.result in needed and op.operands:
                size = bytes_of(op.result.type)
                cost = size if size > SMALL_BYTES else 0
                if self.constants.is_storable(op.result) and cost <= room:
                    self.wanted.add(op.result)
                    room -= cost
                else:
                    needed.update(op.operands)

    def fold(self, op: Op, builder: Rewriter) -> Op | None:
        if self.wanted.isdisjoint(op.results):
            return None
        self.wanted.remove(op.result)
        try:
            array = _computed(op, builder)
        except (ir.RunError, ir.UnsupportedError) as error:
            self.log.skip(op, f"it cannot be computed now: {error.message}")
            return None
        main = largest(each for each in self.constants.sources[op.result] if isinstance(each, ResourceAttr))
        if not isinstance(main, ResourceAttr) or ir.type_of_dtype(array.dtype) is not op.result.type.scalar:
            return builder.create("stablehlo.constant", attrs={"value": DenseAttr(array, type_of(op.result))})
        name = unused_name(f"{main.blob.name.partition('.folded')[0]}.folded", self.names)
        self.names.add(name)
        return builder.create("stablehlo.constant", attrs={"value": ir.weight(name, array)}, value_name=name)


def _computed(op: Op, rewriter: Rewriter) -> Array:
    if op.name == "stablehlo.reshape" and (data := rewriter.constant_of(op["operand"])):
        return data.value.reshape(shape_of(op.result))  # A run would copy it.
    return host().compute(_program_of(op, rewriter))


def _program_of(last: Op, rewriter: Rewriter) -> Module:
    """A function that takes nothing and gives the op's result."""
    ops: dict[Op, None] = {}
    pending = [last]
    while pending:
        sources = (rewriter.definition(value) for value in ir.free_values(pending[-1]))
        if missing := [source for source in sources if source and source not in ops]:
            pending += missing
        else:
            ops[pending.pop()] = None
    builder = Builder()
    builder.ops += Cloner().ops([function_of("main", [*ops], last.results)])
    return builder.module()
