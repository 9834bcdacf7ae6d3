"""Ops that compute indices and use them: `apply`, `min`, `max`, `load` and `store`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.affine.bindings import Inputs, bindings_of
from tensorlab.dialects.affine.dialect import MAP, affine, verify_inputs
from tensorlab.dialects.affine.evaluation import divides_safely, evaluate, largest, smallest
from tensorlab.dialects.affine.scopes import verify_no_dimension_as_symbol, verify_roles
from tensorlab.dialects.affine.text import inline_reader, parse_applied, show_applied, show_inline
from tensorlab.ir import Machine, Op, Value, Values, counted, require
from tensorlab.ir.machine import Array
from tensorlab.ir.memory_access import MEMORY_ACCESS, MemoryAccess
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _results(machine: Machine, op: Op, inputs: Values) -> list[Array]:
    return evaluate(machine, op.attrs["map"].value, inputs)


def _parse_map(parser: Parser, draft: Draft) -> None:
    strict = draft.decl.name == "affine.apply"
    draft.attrs["map"], operands = parse_applied(parser, MAP, strict=strict)
    draft.all_operands = list(operands)


def _verify_arithmetic(op: Op) -> None:
    verify_inputs(op, "operands", op["map"])
    count = len(op["map"].results)
    require(count == 1 or op.name != "affine.apply", f"needs a map with one result, not {count}.")
    require(count, "needs a map with at least one result.")


def _compute(pick: Callable[..., Array], machine: Machine, op: Op, *inputs: Array) -> Array:
    return pick(machine, _results(machine, op, inputs))


for name, doc, pick, verify_in in [
    ("apply", "The one result of a map.", lambda machine, results: results[0], verify_no_dimension_as_symbol),
    ("min", "The smallest of a map's results.", smallest, None),
    ("max", "The largest of a map's results.", largest, None),
]:
    affine.op(
        name,
        doc,
        operands={"operands*": "index"},
        results={"result": "index"},
        attrs={"map": MAP},
        traits="may_trap scoped" if verify_in else "may_trap",
        syntax=[Custom(_parse_map, lambda printer, op: show_applied(printer, *bindings_of(op)), ["map"]), "attr-dict"],
        verify=_verify_arithmetic,
        verify_in=verify_in,
        run=partial(_compute, pick),
        safe=divides_safely,
    )


def _parse_subscripts(parser: Parser, draft: Draft) -> None:
    inputs = Inputs()
    draft.attrs["map"], operands = inputs.map(parser.bracketed("[", inline_reader(parser, inputs), "]"))
    draft.operands["indices"] = list(operands)


def _show_subscripts(printer: Printer, op: Op) -> str:
    return f"[{', '.join(show_inline(printer, *bindings_of(op)))}]"


def verify_access(op: Op, memref: Value, element: Value) -> None:
    type, count = shaped(memref), len(op["map"].results)
    require(element.type is type.element, f"needs a value of type {type.element} for {type}, not {element.type}.")
    require(count == type.rank, f"needs {counted(type.rank, 'subscript')} for {type}, but has {count}.")
    verify_inputs(op, "indices", op["map"])


SUBSCRIPTS = Custom(_parse_subscripts, _show_subscripts, ["map"], glued=True)
_ACCESS = ["$memref", SUBSCRIPTS, "attr-dict `:` type($memref)"]

affine.op(
    "load",
    "Reads the element of a memref that a map picks.",
    operands={"memref": "ranked-memref", "indices*": "index"},
    results={"result": "any"},
    attrs={"map": MAP},
    traits="scoped",
    effects={"memref": "read"},
    syntax=_ACCESS,
    infer=lambda op: op["memref"].type.element,
    verify=lambda op: verify_access(op, op["memref"], op.result),
    verify_in=verify_roles,
    run=lambda machine, op, memref, *inputs: machine.load(memref, _results(machine, op, inputs)),
)
MEMORY_ACCESS[affine.ops["load"]] = MemoryAccess("load", has_map=True)
affine.op(
    "store",
    "Writes the element of a memref that a map picks.",
    operands={"value": "any", "memref": "ranked-memref", "indices*": "index"},
    attrs={"map": MAP},
    traits="scoped",
    effects={"memref": "write"},
    syntax=["$value `,`", *_ACCESS],
    verify=lambda op: verify_access(op, op["memref"], op["value"]),
    verify_in=verify_roles,
    run=lambda machine, op, value, memref, *inputs: machine.store(memref, value, _results(machine, op, inputs)),
)
MEMORY_ACCESS[affine.ops["store"]] = MemoryAccess("store", has_map=True)
