"""Finding the op that must fail in a specialised function.

Only the ops that are sure to run count. A constraint in a branch or a loop is left to fail if it is reached.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab import ir
from tensorlab.analysis.elementwise import same_shaped
from tensorlab.dialects._shaped import Definitions, known_integer
from tensorlab.dialects.shape.static import surely_differ
from tensorlab.ir import Block, Op
from tensorlab.passes.shape.specialize.conflicts import Conflict, Origins, origin, shapes_of
from tensorlab.passes.shape.specialize.knowledge import best_type, is_cast
from tensorlab.passes.shape.specialize.specializer import Specializer

_REQUIREMENTS = ("shape.cstr_require", "cf.assert")


def report_failures(specializer: Specializer, name: str, checked: set[str], context: str = "") -> None:
    """Raises at the first op of a function, or of what it calls, that cannot succeed."""
    checked.add(name)
    record = specializer.results[name]
    program, origins = ir.Uses(record.function), Origins(record.original, record.function)
    for op in _sure_to_run(record.function.body):
        if "call" in op.decl.traits and op["callee"] in specializer.results and op["callee"] not in checked:
            callee = specializer.results[op["callee"]].original.symbol
            passed = origins.lines(shapes_of(op.operands, program))
            called = f"\nThat is in @{callee}, which line {op.location.line} calls{' with:' if passed else '.'}{passed}"
            report_failures(specializer, op["callee"], checked, called + context)
        elif reason := _reason(op, program, origins, record.conflicts, specializer):
            written = origins.behind(origin(op.location)) or [op]
            raise ir.VerifyError(f"'{written[0].name}' must fail{reason}{context}", op.location)


def _sure_to_run(block: Block) -> Iterator[Op]:
    for op in block.ops:
        yield op
        if op.name == "shape.assuming":
            yield from _sure_to_run(op.body)


def _is_refuted(op: Op, program: Definitions) -> bool:
    """Whether the op needs a condition or a witness that is known to be false."""
    return op.name in (*_REQUIREMENTS, "shape.assuming") and known_integer(op.operands[0], program) == 0


def _reason(
    op: Op, program: Definitions, origins: Origins, conflicts: dict[ir.Location, Conflict], specializer: Specializer
) -> str | None:
    def told(conflict: Conflict) -> str:
        return f"These shapes {conflict.verdict}:{origins.lines(conflict.parties)}"

    if op.name.startswith("shape.cstr_") and op.name not in _REQUIREMENTS and origin(op.location) in conflicts:
        return f". {told(conflicts[origin(op.location)])}"
    if _is_refuted(op, program):
        places = [origin(each.location) for each in origins.behind(origin(op.location))]
        causes = [f" {told(conflicts[place])}" for place in places if place in conflicts]
        return (f": {op['msg'].rstrip('.')}." if op.name in _REQUIREMENTS else ".") + "".join(causes[:1])
    together = shapes_of([value for value in same_shaped(op) if value in op.operands], program)
    if surely_differ([party.shape for party in together]):
        return f". {told(Conflict('differ', together))}"
    if is_cast(op) and not ir.compatible(best_type(op.operands[0], program), op.result.type):
        return f". This shape does not fit {op.result.type}:{origins.lines(shapes_of(op.operands, program))}"
    if op.name in specializer.shape_functions:
        block, has_conflict = specializer.evaluate_shape_function(op, program)
        inner = ir.Uses(block)
        if has_conflict or any(_is_refuted(each, inner) for each in _sure_to_run(block)):
            name = specializer.shape_functions[op.name].function.symbol
            return f". Its shape function @{name} refuses these shapes:{origins.lines(shapes_of(op.operands, program))}"
    return None
