"""Every feature through every way in, on a small and a large program. Prints one table. Arguments choose features.

The ways are the Python call, whose result is not displayed; a cell of an IPython shell, which is the magic if there is
one and else the call, with its display; a widget, with its first picture and one interaction; and a process of the
command line. Each turn gets a new program, and the caches of JAX and of Graphviz's layouts are emptied before it.
"""

import contextlib
import gc
import io
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import tables
from cases import sized_programs as programs
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import tensorlab as tl
from tensorlab.view.graph import layout

TURNS, SECONDS_FOR_TURNS = 3, 0.2
CLOCK = time.perf_counter
SALTS = itertools.count(1)


class Feature(NamedTuple):
    name: str
    program: Callable
    sizes: tuple[int, int]
    call: str
    magic: str = ""
    widget: str = ""
    command: str = ""
    """The words after `tensorlab`. A feature that has a command reads the file in its other ways too."""


CIPHER, LOG = (programs.cipher, (2, 300)), (programs.log, (2, 100))
MIXER, HIGHWAY = (programs.mixer, (1, 24)), (programs.highway, (1, 40))
FILTERS, WAVES = (programs.filters, (1, 10)), (programs.waves, (1, 10))
FILE = "tl.load('program.mlir')"


def passes(name, case, pipeline, file="program.mlir"):
    loaded = f"tl.load({file!r}), {pipeline!r}"
    magic = f"{file} -p {pipeline}"
    return Feature(
        name, *case, f"tl.trace({loaded})", magic, f"step(tl.trace({loaded}))", f"opt {file} -p {pipeline} -o out.mlir"
    )


def run(name, case, backend, arguments, words):
    call = f"tl.run({FILE}, {', '.join(arguments.split())}, backend={backend!r})"
    magic = f"program.mlir --show none --backend {backend} --run {arguments}"
    widget = f"explore({FILE}, {', '.join(arguments.split())})" if backend == "reference" else ""
    return Feature(name, *case, call, magic, widget, f"run program.mlir {words} --backend {backend}")


def check(name, case, pipeline):
    call = f"tl.trace({FILE}, {pipeline!r}, check=True)"
    magic = f"program.mlir -p {pipeline} --check"
    return Feature(name, *case, call, magic, f"step({call})", f"check program.mlir -p {pipeline}")


def prove(name, case, pipeline):
    call = f"tl.prove(tl.trace({FILE}, {pipeline!r}))"
    magic = f"program.mlir -p {pipeline} --prove --show none"
    return Feature(name, *case, call, magic, "", f"check program.mlir -p {pipeline} --prove")


TILING = "outline-sections,convert-tensor-to-tile,tile-assign-storage,tile-reuse-memory,tile-allocate-addresses"
TOY = "inline,canonicalize,toy-shape-inference,convert-toy-to-affine"
FEATURES = [
    Feature("read", *CIPHER, FILE, "program.mlir", f"explore({FILE})", "opt program.mlir"),
    Feature("read-model", *MIXER, FILE, "program.mlir", f"explore({FILE})", "opt program.mlir"),
    Feature("save", *MIXER, "tl.save(m, 'out.mlir')"),
    Feature("from-jax", *MIXER, "tl.from_jax(model, x0)", widget="explore(tl.from_jax(model, x0))"),
    Feature("from-torch", programs.torch_model, (1, 24), "tl.from_torch(model, x0)"),
    Feature(
        "from-onnx", programs.onnx_model, (1, 100), "tl.from_onnx('model.onnx')", "model.onnx",
        "explore(tl.from_onnx('model.onnx'))", "opt model.onnx -o out.mlir",
    ),
    Feature("from-python", *FILTERS, "tl.from_python(kernel, x0)", widget="explore(tl.from_python(kernel, x0))"),
    Feature("record", *HIGHWAY, "tl.record(model, x0)", widget="explore(tl.record(model, x0))"),
    passes("passes", CIPHER, "canonicalize,cse"),
    passes("passes-model", MIXER, "inline,stablehlo-simplify,cse"),
    passes("passes-nn", HIGHWAY, "nn-decompose,nn-fuse"),
    passes("passes-loops", FILTERS, "affine-loop-fusion,affine-scalrep,lower-affine,convert-scf-to-cf"),
    passes("passes-linalg", (programs.mixer, (1, 8)), "convert-stablehlo-to-linalg,linalg-fuse-elementwise-ops"),
    passes("passes-tiles", (programs.sections, (1, 10)), TILING),
    passes("passes-toy", (programs.toy, (2, 40)), TOY, "program.toy"),
    Feature("rule", *MIXER, "tl.trace(m, [rsqrt])", "m -p rsqrt", "step(tl.trace(m, [rsqrt]))"),
    Feature("rule-of-functions", *MIXER, "tl.trace(m, [tl.rule(jnp.tanh, lambda x: -jnp.tanh(-x), like=[x0])])"),
    Feature("within", *MIXER, "tl.trace(m, 'cse', within='channels')", "m -p cse --within channels"),
    Feature("diff", *CIPHER, "tl.diff(m, tl.apply(m, 'cse'))"),
    Feature("playground", *CIPHER, "tl.trace(tl.parse(text), 'canonicalize,cse')", widget="play(text)"),
    Feature(
        "report", programs.cipher, (2, 50), f"tl.trace({FILE}, 'canonicalize,cse').save('report.html')",
        command="view program.mlir -p canonicalize,cse",
    ),
    Feature(
        "log", *LOG, "tl.load_trace('log.txt', source='program.mlir', check=True)",
        widget="step(tl.load_trace('log.txt', source='program.mlir', check=True))",
        command="check log.txt --source program.mlir",
    ),
    run("run-reference", CIPHER, "reference", "3 4", "3 4"),
    run("run-reference-model", MIXER, "reference", "x0", "x0.npy"),
    run("run-reference-loops", (programs.filters, (1, 2)), "reference", "x0", "x0.npy"),
    run("run-jax", MIXER, "jax", "x0", "x0.npy"),
    run("run-native", FILTERS, "native", "x0", "x0.npy"),
    Feature("to-jax", programs.highway, (1, 16), "float(jax.jit(jax.grad(lambda x: tl.to_jax(m)(x)[0, 0]))(x0)[0, 0])"),
    Feature("jit", *WAVES, "tl.jit(kernel)(*args)"),
    check("check", CIPHER, "canonicalize,cse"),
    check("check-model", MIXER, "inline,stablehlo-simplify"),
    check("check-loops", FILTERS, "affine-loop-fusion"),
    Feature(
        "blame", *CIPHER, "tl.trace(m, ['cse', wrong], check=True)", "m -p cse,wrong --check",
        "step(tl.trace(m, ['cse', wrong], check=True))",
    ),
    Feature("reduce", programs.cipher, (2, 100), "tl.reduce(m, ['cse', wrong])", "m -p cse,wrong --reduce"),
    prove("prove", (programs.cipher, (2, 100)), "canonicalize,cse"),
    prove("prove-model", (programs.mixer, (1, 8)), "inline,stablehlo-simplify"),
    Feature("benchmark", *MIXER, "tl.benchmark(m, inputs=args)", "m --time --run x0"),
    Feature("compare", *MIXER, "tl.compare(m, tl.apply(m, [rsqrt]), inputs=args)", "m -p rsqrt --time --run x0"),
    Feature("profile", *MIXER, "tl.profile(m, x0)"),
    Feature("optimize", programs.mixer, (1, 8), "tl.optimize(m, x0, seconds=4)"),
    Feature("tune", *FILTERS, "tl.tune(tl.Schedule(m), lambda s, by: s.split('j0', by), {'by': [8, 32]})"),
    Feature("schedule", *FILTERS, "tl.Schedule(m).split('j0', 8).parallelize('i0').vectorize('l0')"),
    Feature("schedule-auto", *FILTERS, "tl.Schedule(m).auto()", widget="step(tl.Schedule(m).auto())"),
    Feature("dependences", *FILTERS, "tl.dependences(m)"),
    Feature("vectorization", *FILTERS, "tl.vectorization(m)"),
    Feature("native-code", *FILTERS, "tl.native_code(m)"),
    Feature("grad-nn", *HIGHWAY, "tl.grad(m, wrt=0)"),
    Feature("grad-model", *MIXER, "tl.grad(m, wrt=0)"),
    Feature("grad-loops", *FILTERS, "tl.tape(tl.grad(m, wrt=0))"),
    Feature("dataflow", *CIPHER, "tl.dataflow(m, parity, set.union, unknown={0, 1})"),
    Feature("lifetimes", *HIGHWAY, "tl.lifetimes(m)"),
    Feature("relative", *HIGHWAY, "tl.relative(m).bind()"),
    Feature("memory-plan", programs.sections, (1, 10), f"tl.memory_plan(tl.apply(m, {TILING!r}), entry='kernel_cube')"),
]  # fmt: skip


# Widgets, asked what their scripts ask in a browser.


def shown(widget):
    widget._repr_mimebundle_()
    return widget


def explore(module, *inputs):
    """Opens the explorer, and selects an op in the middle."""
    explorer = shown(module.widget(*inputs))
    scene = explorer.answer_state(None)["scene"]
    json.dumps([scene, explorer.answer_lines(0, 100)])
    explorer.answer_pick_line(scene["lines"] // 2)
    json.dumps(explorer.answer_state(scene["number"]))
    explorer.close()


def step(trace):
    """Opens the stepper, and goes to the last rewrite of the first pass, or else to that pass."""
    stepper = shown(trace.widget())
    stepper.answer_change(stepper.position)
    stepper.answer_change((0, -1 if trace.steps[0].rewrites else None))
    stepper.close()


def play(text):
    """Opens the playground, and changes one op."""
    playground = shown(tl.playground(text))
    for edited in text, text.replace("arith.subi", "arith.muli", 1):
        playground.text = edited
        json.dumps([playground.answer_result(), playground.answer_change()])
    playground.close()


# Measuring.


def ways_of(feature: Feature, shell: InteractiveShell) -> list[Callable[[], object] | None]:
    def call():
        eval(feature.call, shell.user_ns)

    def cell():
        with contextlib.redirect_stdout(io.StringIO()) as output:
            result = shell.run_cell(f"%tensorir {feature.magic}" if feature.magic else feature.call)
        if not result.success or "Traceback" in output.getvalue():  # IPython only prints the error of a display.
            raise RuntimeError(output.getvalue())

    def widget():
        eval(feature.widget, shell.user_ns)

    def command():
        words = [Path(sys.executable).with_name("tensorlab"), *feature.command.split()]
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)

    return [call, cell, widget if feature.widget else None, command if feature.command else None]


def seconds(way, feature: Feature, size: int, shell: InteractiveShell, turns: int = TURNS) -> float:
    """The least of a few turns, or of one if it is slow."""
    times: list[float] = []
    while len(times) < turns and sum(times) < SECONDS_FOR_TURNS:
        shell.push(feature.program(size, next(SALTS)))
        shell.displayhook.flush()
        jax.clear_caches()
        layout.to_svg.cache_clear()
        start = CLOCK()
        way()
        times.append(CLOCK() - start)
    return min(times)


def row(feature: Feature, shell: InteractiveShell) -> list[str]:
    ways = ways_of(feature, shell)
    for way in filter(None, ways[1:3]):  # Loads what the feature needs.
        seconds(way, feature, feature.sizes[0], shell, turns=1)
    gc.collect()
    gc.freeze()  # Else each collection would walk all that earlier features imported.
    times = [way and [seconds(way, feature, size, shell) for size in feature.sizes] for way in ways]
    cells = [" / ".join(f"{each * 1000:,.0f}" for each in pair) if pair else "" for pair in times]
    worst = max(pair[1] for pair in times[1:] if pair) / times[0][1]
    program = f"{feature.program.__name__} {feature.sizes[0]} / {feature.sizes[1]}"
    return [feature.name, program, *cells, f"{worst:.1f}"]


def new_shell() -> InteractiveShell:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.extension_manager.load_extension("tensorlab")
    shell.push({"tl": tl, "jax": jax, "explore": explore, "step": step, "play": play})
    return shell


def main(names: list[str]) -> None:
    known = {feature.name: feature for feature in FEATURES}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no feature {unknown[0]}. The features are: {', '.join(known)}.")
    shell = new_shell()
    titles = "Call (ms)", "Cell (ms)", "Widget (ms)", "Command (ms)", "Slowest over call, large"
    tables.heading("Feature", "Program, small / large", *titles, left=2)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in names or known:
            tables.row(*row(known[name], shell))


if __name__ == "__main__":
    main(sys.argv[1:])
