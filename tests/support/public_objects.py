"""The objects that the public interface hands out, and which of their members are public.

`tests/interface.py` holds later releases to these, and the site's reference documents them.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import tensorlab as tl
from tensorlab.ir.attr_kinds import NAMED_KINDS
from tensorlab.ir.constraints import NAMED_CONSTRAINTS
from tensorlab.ir.traits import EFFECTS


class Public(NamedTuple):
    source: str
    """Where a user gets one, unless its class is in `tl`."""
    members: str


PUBLIC = {
    "tl.Module": Public("", "ops symbols metadata walk with_ops extract text graph widget"),
    "tl.Op": Public(
        "", "name operands results result regions body attrs symbol location walk replace text graph widget"
    ),
    "tl.Value": Public("", "type name graph widget"),
    "Region": Public("`op.regions`", "blocks graph widget"),
    "Block": Public("`op.body`", "args ops terminator graph widget"),
    "Type": Public("`value.type`, `tl.type`", "dtype scalar shape rank"),
    "Own type": Public("`dialect.type`", "params"),
    "Attribute": Public("`op.attrs`", "value"),
    "Location": Public("An op or an error", "file line column scope"),
    "tl.Error": Public("", "location"),
    "tl.Builder": Public("", "add constant create function module region"),
    "Rewriter": Public(
        "The `builder` of a rule's function. It also has the members of `tl.Builder`",
        "constant_of definition inline original symbol uses",
    ),
    "tl.Visitor": Public("", "visit"),
    "tl.Mutator": Public("", "mutate builder"),
    "tl.Dialect": Public("", "op type rules passes"),
    "Machine": Public("The first argument of an op's `run`", "xp region fail_if"),
    "Declaration": Public("`tl.ops()`", "name doc"),
    "Pass": Public("`tl.passes()`, `tl.convert`, `tl.external_pass`", "name doc"),
    "Rule": Public("`tl.rule`", "name check prove"),
    "Graph": Public("`x.graph()`", "source svg save"),
    "Diff": Public("`tl.diff`", "removed added graph widget"),
    "Trace": Public("`tl.trace`, `tl.load_trace`", "before module steps verdict failure blame save graph widget"),
    "Step": Public("`trace.steps`", "name before after seconds rewrites misses verdict error at"),
    "Rewrite": Public("`step.rewrites`", "rule removed added"),
    "Miss": Public("`step.misses`", "op location reason"),
    "Verdict": Public(
        "`tl.check`, `tl.prove`", "status reason inputs trials error tolerance discarded before after graph"
    ),
    "Blame": Public("`trace.blame`", "step rule rewrite scope verdict reproducer cell widget"),
    "Reduction": Public(
        "`tl.reduce`. It is also a module", "pipeline verdict error inputs expected got report is_complete"
    ),
    "Comparison": Public("`tl.compare`", "diff verdict timings obstacle speed"),
    "Timings": Public("`tl.benchmark`", "speeds"),
    "Timing": Public("`timings[name]`", "samples median compile_seconds estimates"),
    "Estimates": Public("`timing.estimates`", "flops transcendentals bytes_accessed temporary_bytes"),
    "Speed": Public("`timings.speeds[name]`", "status speedup interval"),
    "tl.Schedule": Public(
        "",
        "loops statements arrays outline auto split merge separate_tail peel pad reorder tile permute fission fuse "
        "swap move_to parallelize vectorize unroll blend cache cache_reduction pack set_mem_type var_split "
        "var_merge var_reorder var_squeeze var_unsqueeze inline drop_temporaries pluto_permute pluto_fuse align "
        "diamond wavefront var_skew as_matmul",
    ),
    "Jitted": Public("`tl.jit`", "schedule py_func"),
    "Tuning": Public("`tl.tune`", "best parameters candidates speed timings"),
    "Candidate": Public("`tuning.candidates`", "parameters program seconds status reason"),
    "Profile": Public("`tl.profile`", "seconds total costliest graph"),
    "Cost": Public("`profile[name]`", "seconds flops bytes"),
    "Optimization": Public(
        "`tl.optimize`. It is also a trace", "speedup pipeline choices attempts timings profile seconds"
    ),
    "Attempt": Public("`optimization.attempts`", "change reason status speedup"),
    "Dependences": Public("`tl.dependences`", "carried_by space graph"),
    "Dependence": Public("`dependences[i]`", "kind source target buffer carrier commutes example describe"),
    "Space": Public("`dependences.space(...)`", "points arrows"),
    "Vectorization": Public("`tl.vectorization`", "loops is_native"),
    "Outcome": Public("`vectorization.loops`", "depth location forms obstacle"),
    "Code": Public("`tl.native_code`", "llvm assembly"),
    "Facts": Public("`tl.dataflow`", "module"),
    "Tape": Public("`tl.tape`", "bytes"),
    "Range": Public("`with tl.custom_grad() as d`", "backward version"),
    "Tensor": Public("An argument under `tl.record`", "shape ndim dtype"),
    "Lifetimes": Public("`tl.lifetimes`", "peak weights moments traffic saved status"),
    "Moment": Public("`lifetimes.moments`", "op live arguments"),
    "Form": Public("`tl.relative`", "dims scalars ranges bind"),
    "Plan": Public("`tl.memory_plan`", "sizes tiles ops clashes"),
    "Placement": Public("`plan.tiles`", "memref space address size lives"),
    "Explorer": Public("`m.widget()`", "run selected values first_nan nans call array error"),
    "NaN": Public("`explorer.nans`", "source reaches call location index"),
    "Summary": Public("`explorer.values[value]`", "count nans infinities low"),
    "Stepper": Public("`trace.widget()`", "step rewrite module go_to"),
    "Playground": Public("`tl.playground`", "text pipeline module trace error"),
}

_PUBLIC_TRAITS = (
    "broadcast cast commutative constant contraction drop elementwise format_dependent fused implicit_terminator "
    "isolated layout loop may_trap no_terminator pure recursive reduction returns same_type select symbol"
)
WORDS = {
    "trait": _PUBLIC_TRAITS.split(),
    "effect": list(EFFECTS),
    "constraint": list(NAMED_CONSTRAINTS),
    "kind": [kind for kind in NAMED_KINDS if kind not in ("promise", "elements", "function-type", "symbol-name")],
}
"""What a user may write in a call of `Dialect.op`."""

PROGRAM = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %two = arith.constant dense<2.0> : tensor<2xf32>
  %y = arith.mulf %x, %two : tensor<2xf32>
  return %y : tensor<2xf32>
}"""


def running_sum(a):
    for i in range(1, 4):
        a[i] += a[i - 1]


def total(a):
    result = 0.0
    for i in range(4):
        result += a[i]
    return result


def examples():
    """An object for each row of `PUBLIC`, got as a user gets it."""
    m, x, seen = tl.parse(PROGRAM), np.ones(2, np.float32), {}
    op, loops = m["main"].body.ops[0], tl.from_python(running_sum, "memref<4xf32>")

    class Spy(tl.Mutator):
        def mutate_op(self, op):
            seen["tl.Mutator"] = self

    dialect = tl.Dialect("spy", "For the listing.")
    dialect.op("op", "Keeps its machine.", run=lambda machine, op: seen.update(Machine=machine))
    tl.run(tl.parse('func.func @main() { "spy.op"() : () -> ()\n return }'), backend="reference")
    tl.apply(m, [Spy(), tl.rule("arith.mulf(x, y)")(lambda x, y, builder: seen.update(Rewriter=builder))])
    network = tl.record(lambda x: seen.setdefault("Tensor", x) * 2, x)
    with tl.custom_grad() as seen["Range"]:
        pass

    wrong = tl.rule("arith.mulf(x, 2) -> x")
    trace = tl.trace(m, [tl.rule("arith.mulf(x, 3) -> x"), wrong], check=True)
    comparison, schedule = tl.compare(m, trace.module, seconds=0.01), tl.Schedule(loops)
    timings = tl.benchmark(m, trace.module, seconds=0.01)
    tuning = tl.tune(schedule, lambda s, n: s.split("i", n), {"n": [2]}, seconds=0.01)
    dependences, vectorization, lifetimes = tl.dependences(loops), tl.vectorization(loops), tl.lifetimes(network)
    plan, explorer = tl.memory_plan(tl.load(Path(__file__).parents[1] / "samples" / "tile.mlir")), m.widget(x)
    profile, optimization = tl.profile(m, x, seconds=0.01), tl.optimize(m, x, alternatives=[wrong], seconds=600)
    return seen | {
        "tl.Module": m,
        "tl.Op": op,
        "Reduction": tl.reduce(m, [wrong]),
        "Jitted": tl.jit(total),
        "tl.Value": op.result,
        "Region": m["main"].regions[0],
        "Block": m["main"].body,
        "Type": op.result.type,
        "Own type": dialect.type("handle"),
        "Attribute": op.attrs["value"],
        "Location": op.location,
        "tl.Error": tl.Error(""),
        "tl.Builder": tl.Builder(),
        "tl.Visitor": tl.Visitor(),
        "tl.Dialect": dialect,
        "Declaration": tl.ops()["arith.addi"],
        "Pass": tl.passes()["cse"],
        "Rule": wrong,
        "Graph": m.graph(),
        "Diff": comparison.diff,
        "Trace": trace,
        "Step": trace.steps[1],
        "Rewrite": trace.steps[1].rewrites[0],
        "Miss": trace.steps[0].misses[0],
        "Verdict": trace.verdict,
        "Blame": trace.blame,
        "Comparison": comparison,
        "Timings": timings,
        "Timing": timings[[*timings][1]],
        "Estimates": timings[[*timings][1]].estimates,
        "Speed": timings.speeds[[*timings][1]],
        "tl.Schedule": schedule,
        "Tuning": tuning,
        "Candidate": tuning.candidates[0],
        "Profile": profile,
        "Cost": profile.total,
        "Optimization": optimization,
        "Attempt": optimization.attempts[0],
        "Dependences": dependences,
        "Dependence": dependences[0],
        "Space": dependences.space("i"),
        "Vectorization": vectorization,
        "Outcome": vectorization.loops[0],
        "Code": tl.native_code(loops),
        "Tape": tl.tape(tl.grad(tl.from_python(total, "memref<4xf32>"), wrt=0)),
        "Facts": tl.dataflow(m, lambda op, *facts: None, max),
        "Lifetimes": lifetimes,
        "Moment": lifetimes.moments[0],
        "Form": tl.relative(network),
        "Plan": plan,
        "Placement": plan.tiles[0],
        "Explorer": explorer,
        "NaN": m.widget(x * np.nan).nans[0],
        "Summary": explorer.values[op.result],
        "Stepper": trace.widget(),
        "Playground": tl.playground(m),
    }
