"""The speed of the core beside xDSL and mlir-opt, in one run.

Each figure is the least processor time of several turns, and every turn gets a fresh program.
"""

import gc
import io
import random
import resource
import shutil
import subprocess
import sys
import time
import tracemalloc

from tables import finish, heading, row
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, linalg, scf, tensor
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

import tensorlab as tl

OPS, TURNS = 10_000, 5
TARGETS = {"parse and verify": 15, "print": 10, "cse": 8, "canonicalize": 8, "parse and verify linalg": 15}
MAX_GROWTH, MAX_BYTES = 13, 700

# Ten ops, with one duplicate for cse and one multiplication by 1 for canonicalize.
STANZA = """
  %one{n} = arith.constant 1 : i64
  %p{n} = arith.{op} %v{m}, %key : i64
  %q{n} = arith.{op} %v{m}, %key : i64
  %same{n} = arith.muli %p{n}, %one{n} : i64
  %sum{n} = scf.for %i{n} = %start to %stop step %step iter_args(%acc{n} = %same{n}) -> (i64) {{
    %t{n} = arith.muli %acc{n}, %key : i64
    %u{n} = arith.subi %t{n}, %q{n} : i64
    scf.yield %u{n} : i64
  }}
  %w{n} = arith.xori %sum{n}, %q{n} : i64
  %v{n} = arith.muli %w{n}, %key : i64"""


def program(ops: int) -> str:
    """Functions of 1,000 ops each."""

    def function() -> str:
        body = "".join(STANZA.format(n=n, m=n - 1, op=random.choice(["divui", "remui"])) for n in range(1, 101))
        parameters = "%v0: i64, %key: i64, %start: index, %stop: index, %step: index"
        return f"func.func @f{random.getrandbits(64)}({parameters}) -> i64 {{{body}\n  func.return %v100 : i64\n}}"

    return "\n".join(function() for _ in range(ops // 1000))


# A layer as torch-mlir writes one: ten ops, and the five more in the bodies that named ops imply.
LAYER = """
  %room{n} = tensor.empty() : {rows}
  %turned{n} = tensor.empty() : {square}
  %w{n} = linalg.transpose ins(%w : {square}) outs(%turned{n} : {square}) permutation = [1, 0]
  %zeros{n} = linalg.fill ins(%zero : f32) outs(%room{n} : {rows}) -> {rows}
  %p{n} = linalg.matmul ins(%v{m}, %w{n} : {rows}, {square}) outs(%zeros{n} : {rows}) -> {rows}
  %v{n} = linalg.generic {{indexing_maps = [#each, #column, #each], iterator_types = ["parallel", "parallel"]}}
      ins(%p{n}, %bias : {rows}, {row}) outs(%room{n} : {rows}) {{
  ^bb0(%x{n}: f32, %b{n}: f32, %old{n}: f32):
    %sum{n} = arith.addf %x{n}, %b{n} : f32
    %scaled{n} = arith.mulf %sum{n}, %b{n} : f32
    %relu{n} = arith.maximumf %scaled{n}, %zero : f32
    linalg.yield %relu{n} : f32
  }} -> {rows}"""


def linalg_program(ops: int) -> str:
    """Functions of 100 layers each, with a width of their own."""

    def function(width: int) -> str:
        rows, square, row = (f"tensor<{shape}{width}xf32>" for shape in ("8x", f"{width}x", ""))
        body = "".join(LAYER.format(n=n, m=n - 1, rows=rows, square=square, row=row) for n in range(1, 101))
        parameters = f"%v0: {rows}, %w: {square}, %bias: {row}, %zero: f32"
        return f"func.func @f{width}({parameters}) -> {rows} {{{body}\n  func.return %v100 : {rows}\n}}"

    maps = "#each = affine_map<(i, j) -> (i, j)>\n#column = affine_map<(i, j) -> (j)>\n"
    return maps + "\n".join(map(function, random.sample(range(2, 10**6), ops // 1000)))


def timed(job):
    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    gc.collect()
    start = clock()
    result = job()
    return clock() - start, result


def tensorlab_times(ops: int = OPS) -> list[float]:
    text, layers = program(ops), linalg_program(ops)
    parse, module = timed(lambda: tl.parse(text))
    jobs = lambda: str(module), lambda: tl.apply(module, "cse"), lambda: tl.apply(module, "canonicalize")
    return [parse, *(timed(job)[0] for job in jobs), timed(lambda: tl.parse(layers))[0]]


def xdsl_parse(text: str, context: Context) -> builtin.ModuleOp:
    module = Parser(context, text).parse_module()
    module.verify()
    return module


def xdsl_times() -> list[float]:
    text, layers, context = program(OPS), linalg_program(OPS), Context()
    for dialect in builtin.Builtin, arith.Arith, func.Func, scf.Scf, linalg.Linalg, tensor.Tensor:
        context.load_dialect(dialect)
    parse, module = timed(lambda: xdsl_parse(text, context))
    copy = module.clone()
    return [
        parse,
        timed(lambda: Printer(stream=io.StringIO()).print_op(module))[0],
        timed(lambda: CommonSubexpressionElimination().apply(context, copy))[0],
        timed(lambda: CanonicalizePass().apply(context, module))[0],
        timed(lambda: xdsl_parse(layers, context))[0],
    ]


def mlir_opt_report(text: str, *flags: str) -> dict[str, float]:
    """Its own timings, which leave out the start of the process."""
    tool = shutil.which("mlir-opt-22") or shutil.which("mlir-opt") or sys.exit("mlir-opt is not installed")
    command = [tool, *flags, "--mlir-timing", "--mlir-timing-display=list", "--mlir-disable-threading"]
    report = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stderr
    return {words[-1]: float(words[0]) for words in map(str.split, report.splitlines()) if "%)" in str(words)}


def mlir_opt_times() -> list[float]:
    text = program(OPS)
    seconds = mlir_opt_report(text, "--cse") | mlir_opt_report(text, "--canonicalize")
    layers = mlir_opt_report(linalg_program(OPS))["Parser"]
    return [*(seconds[name] for name in ("Parser", "Output", "CSE", "Canonicalizer")), layers]


def bytes_per_op() -> float:
    text = program(OPS)
    tracemalloc.start()
    module = tl.parse(text)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / len(list(module.walk()))


def main() -> None:
    random.seed(0)
    contenders = tensorlab_times, xdsl_times, mlir_opt_times, lambda: tensorlab_times(10 * OPS)
    turns = [[contender() for contender in contenders] for _ in range(TURNS)]
    ours, xdsl, mlir, large = ([min(times) for times in zip(*each, strict=True)] for each in zip(*turns, strict=True))

    heading(f"{OPS:,} ops", "tensorlab", "xDSL", "mlir-opt", "Faster than xDSL", "Ten times the ops cost")
    met = []
    for (name, target), a, b, c, d in zip(TARGETS.items(), ours, xdsl, mlir, large, strict=True):
        row(name, *(f"{1000 * seconds:,.0f} ms" for seconds in (a, b, c)), f"{b / a:.1f}x", f"{d / a:.1f}x")
        met.append(b / a >= target and d / a <= MAX_GROWTH)
    size = bytes_per_op()
    print(f"\nA parsed op takes {size:.0f} bytes.")
    wanted = ", ".join(f"{name} {target}x" for name, target in TARGETS.items())
    finish(all(met) and size <= MAX_BYTES, f"{wanted}; growth of at most {MAX_GROWTH}x; {MAX_BYTES} bytes per op")


if __name__ == "__main__":
    main()
