"""The `convert-nn-to-stablehlo` pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tensorlab.dialects.nn.sources import NO_DATA
from tensorlab.ir import Error, Module, Op, OpDecl, UnsupportedError, Value
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily

_NAME = "convert-nn-to-stablehlo"


def convert_nn_to_stablehlo(module: Module, log: Log) -> Module:
    """Replaces each `nn` op by the StableHLO that its JAX rule traces to. Drops go, and fused groups are opened.

    Two things stay: an `nn.all_reduce` outside any `sdy.manual_computation`, whose devices are not known yet, and the
    `nn.quantize` and `nn.dequantize` of a quantised tensor that crosses the edge of a function or a region.

    The result has the derivatives that `jax.grad(tl.to_jax(m))` gives. Those differ from `tl.grad`'s at 0 in `abs`, at
    ties in `cummin` and `cummax`, at `0 ** 0`, and through `quantize`. An index out of range and an integer division by
    zero no longer raise an error, but give what StableHLO specifies.
    """
    return rewrite_greedily(module, [OpRule(_NAME, _is_converted, _Conversion(module).convert)], log)


def with_assertions(module: Module) -> Module:
    """The same, but what is an error in `nn`, such as an index out of range, stays one."""
    with uninterrupted():
        from tensorlab.dialects.nn.jax_rules.lowering import assert_defined

    conversion = _Conversion(module)

    def convert(op: Op, rewriter: Rewriter) -> Sequence[Value] | None:
        assert_defined(op, rewriter)
        return conversion.convert(op, rewriter)

    return rewrite_greedily(module, [OpRule(_NAME, _is_converted, convert)], Log())


def _is_converted(decl: OpDecl) -> bool:
    # A quantize is converted with each dequantize that reads it, so that every step leaves a valid program.
    return decl.name.startswith("nn.") and "terminator" not in decl.traits and decl.name != "nn.quantize"


class _Conversion:
    def __init__(self, module: Module) -> None:
        self.around: dict[Value, list[Op]] = defaultdict(list)
        """The manual computations around each value's definition."""
        for manual in (op for op in module.walk() if op.name == "sdy.manual_computation" and op.results):
            for op in manual.walk():
                for result in op.results:
                    self.around[result].append(manual)

    def convert(self, op: Op, rewriter: Rewriter) -> Sequence[Value] | None:
        if "drop" in op.decl.traits:
            return ()
        if "fused" in op.decl.traits:
            return rewriter.inline(op.body)
        if op.name == "nn.init":
            return [_constant(op, rewriter)]
        if op.name == "nn.all_reduce":
            return _all_reduce(op, self.around[op.result], rewriter)
        if op.name != "nn.dequantize" or op["scales"] is not None:
            return _expanded(op, op.operands, rewriter)
        source = rewriter.definition(op["x"])
        if source is None or source.name != "nn.quantize":
            return None
        return _expanded(op, _expanded(source, source.operands, rewriter), rewriter)


def _constant(op: Op, rewriter: Rewriter) -> Value:
    """With the very attribute, so a weight keeps its name and its memory."""
    if (data := op.attr("data")) is None:
        raise UnsupportedError(f"'{op.name}' {NO_DATA}", op.location)
    return rewriter.create("stablehlo.constant", attrs={"value": data}, results=op.result.type).result


def _all_reduce(op: Op, around: list[Op], rewriter: Rewriter) -> list[Value] | None:
    axes = [axis for manual in around for axis in manual["manual_axes"] if op["axis"] in (None, axis)]
    if not axes:
        return None
    groups, type = rewriter.symbol(around[0]["out_shardings"][0].mesh)["mesh"].groups(axes), op["x"].type
    (total,) = rewriter.stablehlo.all_reduce(
        op["x"],
        replica_groups=np.array(groups, np.int64),
        channel_handle={"handle": 1, "type": 1},
        use_global_device_ids=True,
        computation=rewriter.region([type.with_shape(())] * 2, rewriter.stablehlo.add, "stablehlo.return"),
        results=type,
    )
    if op["kind"] == "sum":
        return [total]
    return [rewriter.stablehlo.divide(total, rewriter.constant(len(groups[0]), type, "stablehlo"))]


def _expanded(op: Op, operands: Sequence[Value], rewriter: Rewriter) -> Sequence[Value]:
    with uninterrupted():
        from tensorlab.dialects.nn.jax_rules.lowering import expand

    try:
        return expand(op, operands, rewriter)
    except Error as error:
        raise UnsupportedError(f"'{op.name}' {error.message}", op.location) from error.__cause__
    except Exception as error:
        if op.name != "nn.custom":  # No other runs the user's code.
            raise
        reason = f"{type(error).__name__}: {str(error).strip()}".splitlines()[0]
        raise UnsupportedError(f"'{op.name}' could not be traced: {reason}", op.location) from error
