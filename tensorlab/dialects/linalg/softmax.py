"""`linalg.softmax`, which takes more than one nest of loops."""

from __future__ import annotations

from tensorlab.dialects._shaped import misfit_if, shaped
from tensorlab.dialects.linalg.checks import infer_results, verify_results
from tensorlab.dialects.linalg.dialect import ARRAY, linalg
from tensorlab.dialects.linalg.running.operands import read, write
from tensorlab.dialects.math.floats import widened
from tensorlab.ir import FloatType, Machine, Op, Values, compatible_shapes, require
from tensorlab.ir.appearance import APPEARANCE, Appearance
from tensorlab.ir.machine import Array


def _verify(op: Op) -> None:
    source, dest, axis = shaped(op["input"]), shaped(op["output"]), op["dimension"]
    verify_results(op, infer_results([op["output"]]))
    require(source.element is dest.element, f"needs one type of element, but has {source} and {dest}.")
    require(compatible_shapes(source.dims, dest.dims), f"needs one shape, but has {source} and {dest}.")
    require(0 <= axis < source.rank, f"has the dimension {axis}, which {source} lacks.")


def _run(machine: Machine, op: Op, source: Array, dest: Array) -> Values:
    axis, xp = op["dimension"], machine.xp
    require(isinstance(op["input"].type.scalar, FloatType), f"needs floats, not {op['input'].type.scalar}.")
    misfit_if(machine, source.shape != dest.shape, f"needs one shape, but was given {source.shape} and {dest.shape}.")

    @widened
    def shares(xp: Array, x: Array) -> Array:
        powers = xp.exp(x - xp.max(x, axis, keepdims=True, initial=-xp.inf))
        return powers / xp.sum(powers, axis, keepdims=True)

    def whole_rows(mask: Array) -> Array:
        return mask | mask.any(axis, keepdims=True)

    result = machine.derive(lambda x: shares(xp, x), read(machine, op["input"], source), reach=whole_rows)
    return write(machine, op["output"], dest, result)


softmax = linalg.op(
    "softmax",
    "The exponential of each element, divided by the sum of those along one dimension.",
    operands={"input": ARRAY, "output": ARRAY},
    results={"result*": "ranked-tensor"},
    attrs={"dimension": "i64"},
    traits="tensor_or_memref tracks_poison reduction",
    effects={"input": "read", "output": "read write"},
    syntax="attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)`"
    " `outs` `(` $output `:` type($output) `)` (`->` type($result)^)?",
    infer=lambda op: infer_results(op.operands[1:]),
    verify=_verify,
    run=_run,
)
APPEARANCE[softmax] = Appearance(
    lambda op: "reduction", lambda op, name: f"{name(op['input'])}; dimension {op['dimension']}"
)
