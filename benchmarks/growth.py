"""What ten times the program costs each pass and the native backend. Prints two Markdown tables.

Arguments choose rows by a part of their name. Every turn gets a fresh program, so no cache can answer for a pass.
"""

import gc
import sys
import time
import tracemalloc

import numpy as np
from tables import finish, heading, row

import tensorlab as tl

STAGES, TURNS, MAX_GROWTH = 20, 2, 30
OPS, MAX_NATIVE_GROWTH = 1_000, 13
MATRIX = "tensor<8x8xf32>"


def chain(stages: int, stage: str, start: str, end: str) -> tl.Module:
    """A function of one stage after another. In a stage, `{n}` is its number and `{m}` that of the one before."""
    body = "\n".join(stage.format(n=n + 1, m=n, T=MATRIX) for n in range(stages))
    return tl.parse(f"func.func @main{start} {{\n{body}\n{end.format(n=stages)} }}")


def network(stages: int) -> tl.Module:
    weights = np.eye(8, dtype=np.float32)

    def layers(x):
        for _ in range(stages):
            x = (x.linear(weights).linear(weights).softmax(1) * 0.5 + x).tanh()
        return x

    return tl.record(layers, MATRIX)


def products(stages: int) -> tl.Module:
    stage = """
      %t{n} = stablehlo.transpose %v{m}, dims = [1, 0] : ({T}) -> {T}
      %p{n} = stablehlo.dot_general %t{n}, %a, contracting_dims = [1] x [0] : ({T}, {T}) -> {T}
      %q{n} = stablehlo.dot_general %t{n}, %b, contracting_dims = [1] x [0] : ({T}, {T}) -> {T}
      %u{n} = stablehlo.negate %q{n} : {T}
      %w{n} = stablehlo.negate %u{n} : {T}
      %v{n} = stablehlo.add %p{n}, %w{n} : {T}"""
    start = f"(%v0: {MATRIX}, %a: {MATRIX}, %b: {MATRIX}) -> {MATRIX}"
    return chain(stages, stage, start, f"return %v{{n}} : {MATRIX}")


def variables(stages: int) -> tl.Module:
    """As `from_python` reads it: each stage has a variable in memory, and a loop with a `break`."""
    stage = """
      %s{n} = memref.alloca() : memref<f32>
      memref.store %v{m}, %s{n}[] : memref<f32>
      flow.for %i{n} = %zero to %stop step %one {{
        %x{n} = memref.load %s{n}[] : memref<f32>
        %over{n} = arith.cmpf ogt, %x{n}, %v0 : f32
        flow.if %over{n} {{ flow.break }}
        %y{n} = arith.addf %x{n}, %x{n} : f32
        memref.store %y{n}, %s{n}[] : memref<f32>
        flow.yield
      }}
      %v{n} = memref.load %s{n}[] : memref<f32>"""
    return chain(stages, stage, "(%v0: f32, %zero: index, %one: index, %stop: index) -> f32", "return %v{n} : f32")


def loops(stages: int) -> tl.Module:
    """Each stage fills a new array from the one before."""
    stage = """
      %v{n} = memref.alloc() : memref<8xf32>
      affine.for %i{n} = 0 to 8 {{
        %x{n} = affine.load %v{m}[%i{n}] : memref<8xf32>
        %y{n} = arith.mulf %x{n}, %x{n} : f32
        affine.if affine_set<(i) : (i >= 0)>(%i{n}) {{ affine.store %y{n}, %v{n}[%i{n}] : memref<8xf32> }}
      }}"""
    end = "%last = affine.load %v{n}[7] : memref<8xf32>\nreturn %last : f32"
    return chain(stages, stage, "(%v0: memref<8xf32>) -> f32", end)


ARITHMETIC = """
      %c{n} = arith.constant {n}.5 : f32
      %p{n} = arith.mulf %v{m}, %v0 : f32
      %q{n} = arith.addf %p{n}, %c{n} : f32
      %v{n} = arith.subf %q{n}, %v{m} : f32"""


def one_block(stages: int) -> tl.Module:
    return chain(stages, ARITHMETIC, "(%v0: f32) -> f32", "return %v{n} : f32")


def one_loop(stages: int) -> tl.Module:
    stage = ARITHMETIC.replace("%v0", "%k")
    text = "\n".join(stage.format(n=n + 1, m=n) for n in range(stages))
    return tl.parse(f"""func.func @main(%a: memref<1000xf32>, %k: f32) {{
      affine.for %i = 0 to 1000 {{
        %v0 = affine.load %a[%i] : memref<1000xf32> {text}
        affine.store %v{stages}, %a[%i] : memref<1000xf32>
      }}
      return
    }}""")


def gradient(module: tl.Module) -> tl.Module:
    return tl.grad(module, wrt=0)


def auto(module: tl.Module) -> tl.Module:
    return tl.Schedule(module).auto().module


def split(module: tl.Module) -> tl.Module:
    return tl.Schedule(module).split("i1", 4).module


ASSIGNED = "convert-tensor-to-tile,tile-assign-storage"
CLEAN_UPS = ["forward-stores", "remove-dead-stores", "sink-buffers", "shrink-buffers", "hoist-guards"]
LOOP_PASSES = ["simplify-bounds", *CLEAN_UPS, "affine-loop-fusion", "affine-scalrep"]
# A program, the passes that prepare it, and what is measured on it.
ROWS = [
    (network, "", ["nn-decompose", "nn-fold-chains", "nn-fuse", "nn-insert-drops", "nn-quantize-weights"]),
    (network, "", ["convert-nn-to-stablehlo", gradient, tl.lifetimes]),
    (network, "nn-decompose", ["nn-recognize"]),
    (network, "nn-fuse", ["nn-unfuse"]),
    (products, "", [name for name in tl.passes() if name.startswith("stablehlo-")]),
    (products, "", ["convert-stablehlo-to-affine", "convert-tensor-to-tile"]),
    (products, "convert-tensor-to-tile", ["tile-assign-storage"]),
    (products, ASSIGNED, ["tile-reuse-memory"]),
    (products, f"{ASSIGNED},tile-reuse-memory", ["tile-allocate-addresses"]),
    (variables, "", ["remove-break-continue"]),
    (variables, "remove-break-continue", ["convert-to-ssa"]),
    (loops, "lower-affine", ["raise-to-affine"]),
    (loops, "", LOOP_PASSES),
    (loops, "simplify-bounds", ["vectorize-loops", gradient, tl.dependences, split, auto]),
]
COMPILED = [one_block, one_loop, loops, products]


def seconds(job, module: tl.Module) -> float:
    gc.collect()
    start = time.process_time()
    job(module)
    return time.process_time() - start


def peak_bytes(job, module: tl.Module) -> int:
    tracemalloc.start()
    job(module)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def size_of(module: tl.Module) -> int:
    return sum(1 for _ in module.walk())


def pass_growth(make, preparation: str, step) -> float:
    """Prints a row, and gives the larger of its two factors."""

    def job(module: tl.Module) -> object:
        return tl.apply(module, step) if isinstance(step, str) else step(module)

    def fresh(stages: int) -> tl.Module:
        return tl.apply(make(stages), preparation)

    job(fresh(2))  # Loads what the pass needs.
    gc.freeze()  # Else each collection would walk all that was imported.
    small, large = (min(seconds(job, fresh(stages)) for _ in range(TURNS)) for stages in (STAGES, 10 * STAGES))
    memory = peak_bytes(job, module := fresh(10 * STAGES)) / peak_bytes(job, fresh(STAGES))
    figures = f"{size_of(module):,}", f"{large * 1000:,.0f} ms", f"{large / small:.1f}x", f"{memory:.1f}x"
    row(f"`{name_of(step)}`", make.__name__, *figures)
    return max(large / small, memory)


def native_growth(make) -> float:
    """Of the first run, which compiles. No two turns have the same length, or the engine would know their code."""

    def job(module: tl.Module) -> object:
        types = [argument.type for argument in module["main"].body.args]
        return tl.run(module, *(np.zeros(getattr(type, "dims", ()), type.dtype) for type in types), backend="native")

    job(make(2))
    gc.freeze()
    stages = OPS // (size_of(make(2)) - size_of(make(1)))
    small = min(seconds(job, make(stages + turn)) for turn in range(TURNS))
    large = seconds(job, module := make(10 * stages))
    row(make.__name__, f"{size_of(module):,}", f"{large:.1f} s", f"{large / small:.1f}x")
    return large / small


def name_of(step) -> str:
    return step if isinstance(step, str) else step.__name__


def main(parts: list[str]) -> None:
    def is_chosen(name: str) -> bool:
        return any(part in name for part in parts or [""])

    heading("", "Program", "Ops", "Time", "Time grew", "Memory grew", left=2)
    cases = [(make, preparation, step) for make, preparation, steps in ROWS for step in steps]
    passes = [pass_growth(*case) for case in cases if is_chosen(name_of(case[2]))]
    heading("Compiled on `native`", "Ops", "Time", "Time grew")
    compiled = [native_growth(make) for make in COMPILED if is_chosen(f"native {make.__name__}")]
    finish(max(passes, default=0) <= MAX_GROWTH, f"ten times the ops in {MAX_GROWTH} times the time and memory")
    finish(max(compiled, default=0) <= MAX_NATIVE_GROWTH, f"ten times the ops compiled in {MAX_NATIVE_GROWTH} times")


if __name__ == "__main__":
    main(sys.argv[1:])
