"""A function that shows a wrong result under `mlir-runner`, for a reader who does not have tensorlab.

It holds the inputs, calls the program, and returns the one number that goes wrong. The runner prints that itself, so
no library for printing has to be found.
"""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tensorlab import ir
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Builder, MemRefType, Module, Op, ShapedType, Value
from tensorlab.ir.machine import Array
from tensorlab.ir.names import unused_name

_TO_LOOPS = (
    "--convert-elementwise-to-linalg --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops"
)
_TO_LLVM = (
    "--convert-vector-to-scf --expand-strided-metadata --lower-affine --convert-scf-to-cf --arith-expand"
    " --convert-vector-to-llvm --convert-to-llvm --reconcile-unrealized-casts"
)
_LOWERED = re.compile(r"(affine|arith|bufferization|cf|complex|func|index|linalg|math|memref|scf|tensor|ub|vector)\.")


class Driver(NamedTuple):
    module: Module
    instructions: list[str]


def driver_for(verdict: Verdict, tool: str, command: str) -> Driver | None:
    """`None` if MLIR's own tools cannot run the program, or the difference is not in one number."""
    assert verdict.trial
    module, mismatch, function = verdict.before, verdict.trial.mismatch, verdict.before[str(verdict.entry)]
    is_number = mismatch and mismatch.index is not None and re.fullmatch(r"(argument|result) \d+", mismatch.name)
    if not all(_LOWERED.match(op.name) for op in module.walk()) or (mismatch and not is_number):
        return None
    name, builder = unused_name("driver", module.symbols), Builder()
    globals_ = Builder()

    def body() -> list[Value]:
        pairs = zip(function.body.args, verdict.trial.args if verdict.trial else (), strict=False)
        args = [
            _argument(builder, globals_, unused_name(f"input{at}", module.symbols), *pair)
            for at, pair in enumerate(pairs)
        ]
        results = builder.func.call(args, callee=function.symbol, results=function["function_type"].results)
        if not mismatch:
            return []
        kind, position = mismatch.name.split()
        element = _element(builder, (args if kind == "argument" else results)[int(position)], mismatch.index or ())
        return [_printable(builder, element, mismatch.expected[mismatch.index], mismatch.got[mismatch.index])]

    try:
        driver = builder.function(name, [], body)
        whole = module.with_ops([*module.ops, *globals_.ops, driver])
        ir.verify(whole)
    except ir.Error:  # There is no constant for an argument, or the runner cannot print the number.
        return None
    return Driver(whole, _instructions(driver, whole, tool, command))


def _instructions(driver: Op, module: Module, tool: str, command: str) -> list[str]:
    optimiser = tool if Path(tool).name.startswith("mlir-opt") else "mlir-opt"
    runner = "mlir-runner".join(optimiser.rsplit("mlir-opt", 1))
    has_tensors = any(isinstance(x.type, ir.TensorType) for op in module.walk() for x in op.operands)
    passes = f"{_TO_LOOPS if has_tensors else '--convert-linalg-to-loops'} {_TO_LLVM}"
    [result] = driver["function_type"].results or ["void"]
    run = f"{shlex.quote(runner)} -e {driver.symbol} -entry-point-result={result}"
    shown = "returns the number that goes wrong" if result != "void" else "makes the call, whose fault need not show"
    return [
        f"@{driver.symbol} {shown}. With this file as bug.mlir:",
        f"  run() {{ {shlex.quote(optimiser)} {passes} | {run}; }}",
        "  run < bug.mlir",
        f"  cat bug.mlir | {command} | run",
    ]


def _argument(builder: Builder, globals_: Builder, name: str, parameter: Value, content: Array) -> Value:
    type = parameter.type
    if not isinstance(type, ShapedType):
        return builder.constant(content, type)
    if not isinstance(type, MemRefType):
        value, cast = builder.constant(content, type.with_shape(np.shape(content))), "tensor.cast"
    else:
        stored, cast = MemRefType(np.shape(content), type.element, None, type.space), "memref.cast"
        initial = ir.DenseAttr(content, ir.TensorType(stored.dims, type.element))
        attrs = {"sym_name": name, "sym_visibility": "private", "type": stored, "initial_value": initial}
        globals_.create("memref.global", attrs=attrs)
        value = builder.create("memref.get_global", attrs={"name": name}, results=stored).result
    return value if value.type is type else builder.create(cast, [value], results=type).result


def _element(builder: Builder, value: Value, index: tuple[int, ...]) -> Value:
    if not isinstance(value.type, ShapedType):
        return value
    if isinstance(value.type, ir.VectorType):
        attrs = {"static_position": list(index)}
        return builder.create("vector.extract", [value], attrs=attrs, results=value.type.element).result
    indices = {at: builder.constant(at, ir.index) for at in dict.fromkeys(index)}
    load = "memref.load" if isinstance(value.type, MemRefType) else "tensor.extract"
    return builder.create(load, [value, *map(indices.__getitem__, index)]).result


def _printable(builder: Builder, number: Value, expected: Array, got: Array) -> Value:
    """The runner prints an `i64`, or seven digits of an `f32`. Where those would read alike, the bits are shown."""

    def converted(name: str, value: Value, type: ir.Type) -> Value:
        return value if value.type is type else builder.create(name, [value], results=type).result

    if isinstance(type := number.type, ir.FloatType):
        with np.errstate(all="ignore"):
            if f"{np.float32(expected):e}" != f"{np.float32(got):e}":
                return converted("arith.truncf" if type.width > 32 else "arith.extf", number, ir.f32)
        number = converted("arith.bitcast", number, ir.IntegerType(type.width))
    widening = "arith.index_cast" if type is ir.index else "arith.extui" if type is ir.i1 else "arith.extsi"
    return converted(widening, number, ir.i64)
