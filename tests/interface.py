"""Lists the public interface. Run as a script, it adds what is new to `interface.txt`, and leaves removals to you.

A listing maps each public thing to a set of facts about it, chosen so that a compatible change only adds facts.
"""

import argparse
import inspect
import re
from pathlib import Path

import numpy as np

import tensorlab as tl
from tensorlab import cli
from tensorlab.backends.running import BACKENDS
from tensorlab.dialects.flow.sections import FUNCTION_ATTRS
from tensorlab.dialects.tile.dialect import SPACES
from tensorlab.ir.attr_kinds import NAMED_KINDS
from tensorlab.ir.constraints import NAMED_CONSTRAINTS
from tensorlab.ir.dialect import find_dialect
from tensorlab.ir.host import host
from tensorlab.ir.traits import EFFECTS, TRAITS
from tensorlab.notebook import options

HERE = Path(__file__).parent
STORED, PAGE = HERE / "interface.txt", HERE.parent / "docs" / "interface.md"
OWN_DIALECTS = ("flow", "loop", "nn", "tile", "toy")
PRIVATE_PARAMETERS = ("location", "pair", "safe", "verify_in")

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
    """An object for each row of the page's table, got as a user gets it."""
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
    plan, explorer = tl.memory_plan(tl.load(HERE / "samples" / "tile.mlir")), m.widget(x)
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


def parameter_facts(function):
    """Positions, names and defaults. The required ones are one fact, so that another is a change."""
    parameters = inspect.signature(function).parameters.values()
    facts, required = set(), []
    for at, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            facts.add("*" if each.kind is each.VAR_POSITIONAL else "**")
            continue
        place = "" if each.kind is each.KEYWORD_ONLY else f"{at}:"
        if each.default is each.empty:
            required.append(place + each.name)
        elif each.name not in PRIVATE_PARAMETERS:
            facts.add(f"{place}{each.name}={each.default!r}")
    return facts | {f"({', '.join(required)})"}


def names():
    for name in tl.__all__:
        thing = getattr(tl, name)
        if inspect.isclass(thing) and issubclass(thing, tl.Error):
            yield f"tl.{name}", {"is a tl.Error"}
        else:  # Nodes come from a builder or the parser, so their constructors are private.
            yield f"tl.{name}", set() if thing in (tl.Module, tl.Op) else parameter_facts(thing)


def members():
    table = PAGE.read_text(encoding="utf-8").partition("\n## Members")[2].partition("\n## ")[0]
    found = examples()
    for label, listed in re.findall(r"^\| `?([\w.]+)`? \|[^|]*\| (.*`.*) \|$", table, re.MULTILINE):
        for name in re.findall(r"`(\w+)`", listed):
            if name not in dir(found[label]):
                yield f"{label}.{name} is on the page, but does not exist", set()
            elif inspect.isfunction(inspect.getattr_static(type(found[label]), name, None)):
                yield f"{label}.{name}", parameter_facts(getattr(found[label], name))
            else:
                yield f"{label}.{name}", set()


def magics():
    choices = {"--show": options.SHOWS, "--check": options.CHECKS, "--lang": options.READERS, "--backend": BACKENDS}
    for flag in options.OPTIONS:
        yield f"%tensorir {flag}", set(choices.get(flag, ()))


def commands():
    for name, command in cli._COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        for action in parser._actions:
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"tensorlab {name} {flag}", set(action.choices or ())


def passes():
    for name, each in tl.passes().items():
        settings = [p for p in inspect.signature(each.run).parameters.values() if p.kind is p.KEYWORD_ONLY]
        yield f"pass {name}", {f"{p.name.replace('_', '-')}={p.default!r}" for p in settings}


def op_facts(decl):
    """The names of its parts, which builders and rules use, and its keywords, which may be stored by position."""
    groups = {"operand": decl.operands, "result": decl.results, "region": decl.regions}
    facts = {f"{noun} {at}:{slot.name}{slot.arity}" for noun in groups for at, slot in enumerate(groups[noun])}
    for name, slot in decl.attrs.items():
        facts.add(name + "?" * slot.optional if slot.default is None else f"{name}={slot.kind.unwrap(slot.default)!r}")
        facts.update(f"{name} {at}:{case}" for at, case in enumerate(getattr(slot.kind, "cases", ())))
    return facts


def dialects():
    for name, decl in tl.ops().items():
        if name.partition(".")[0] in OWN_DIALECTS:
            yield f"op {name}", op_facts(decl)
    for dialect in host().dialects:
        if dialect not in OWN_DIALECTS:
            yield f"dialect {dialect}", set(find_dialect(dialect).ops)
    words = {"trait": TRAITS, "effect": EFFECTS, "constraint": NAMED_CONSTRAINTS, "kind": NAMED_KINDS}
    manual = (PAGE.parent / "extending.md").read_text(encoding="utf-8").replace('"', "`")
    for noun, known in words.items():
        yield f"words {noun}", {word for word in known if f"`{word}`" in manual}
    for name, cases in {**FUNCTION_ATTRS, "space": SPACES}.items():
        yield f"words {name}", set(cases)


def current():
    return dict([*names(), *members(), *magics(), *commands(), *passes(), *dialects()])


def stored():
    rows = [line.split(" | ") for line in STORED.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    return {name: set(facts) for name, *facts in rows}


def lacking(wanted, listing):
    """What the first listing has and the second has not, as lines."""
    return [
        " | ".join([name, *sorted(facts - listing.get(name, set()))])
        for name, facts in sorted(wanted.items())
        if name not in listing or not facts <= listing[name]
    ]


if __name__ == "__main__":
    old, new = stored(), current()
    print(*lacking(new, old), sep="\n")
    merged = {name: old.get(name, set()) | new.get(name, set()) for name in old | new}
    heading = "# The public interface. `python tests/interface.py` adds to it. A removal needs a step in CHANGELOG.md."
    STORED.write_text("\n".join([heading, *lacking(merged, {}), ""]), encoding="utf-8")
