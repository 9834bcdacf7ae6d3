"""What Shift-Tab shows for an op or a pass."""

from __future__ import annotations

import inspect

from tensorlab.ir import OpDecl
from tensorlab.ir.declaration import SEGMENTS, AttrSlot, RegionSlot, ValueSlot
from tensorlab.notebook.completion import TOY_FUNCTIONS, is_in_pipeline
from tensorlab.notebook.cursor import Cursor
from tensorlab.notebook.scopes import op_named, op_on
from tensorlab.rewrite import Pass, find_pass

_ARITIES = {"": "", "?": " (optional)", "*": " (any number)"}


def explain(cursor: Cursor) -> str | None:
    """`None` among the options unless it is on a pass, since IPython knows the magic and the variables."""
    if cursor.part == "options":
        found = find_pass(cursor.word(r"\w-")) if is_in_pipeline(cursor) else None
        return _describe_pass(found) if found else None
    if cursor.part == "toy":
        word = cursor.word(r"\w") or cursor.typed(r"\w(").rstrip("(").rpartition("(")[2]
        decl = op_named(f"toy.{word}") if word in TOY_FUNCTIONS else None
    else:
        decl = op_named(cursor.word(r"\w.")) or op_on(cursor.left + cursor.right)
    return _describe_op(decl) if decl else ""


def _describe_pass(found: Pass) -> str:
    options = " ".join(f"{name}=<{str(each.annotation).partition(' |')[0]}>" for name, each in found.parameters.items())
    return f"{found.name}{options and f'{{{options}}}'}\n\n{found.doc}"


def parts_of(decl: OpDecl) -> dict[str, list[str]]:
    """Under each title, a line for each part that the op declares."""
    return {
        "Operands": list(map(_value, decl.operands)),
        "Attributes": [_attribute(slot) for slot in decl.attrs.values() if slot.name != SEGMENTS],
        "Regions": list(map(_region, decl.regions)),
        "Successors": list(decl.successors),
        "Results": list(map(_value, decl.results)),
        "Effects": [f"{effect} {name}" for name, effect in decl.effects.items()],
        "Traits": [", ".join(sorted(decl.traits))] if decl.traits else [],
        "Syntax": [decl.syntax] if isinstance(decl.syntax, str) and decl.syntax else [],
    }


def _describe_op(decl: OpDecl) -> str:
    operands, results = (", ".join(slot.name + slot.arity for slot in each) for each in (decl.operands, decl.results))
    table = [f"{'' if at else title:12}{row}" for title, rows in parts_of(decl).items() for at, row in enumerate(rows)]
    signature = f"{decl.name}({operands}){results and f' -> {results}'}"
    return "\n\n".join(filter(None, [signature, inspect.cleandoc(decl.doc), "\n".join(table)]))


def _value(slot: ValueSlot) -> str:
    return f"{slot.name}: {slot.constraint.description}{_ARITIES[slot.arity]}"


def _attribute(slot: AttrSlot) -> str:
    remark = _ARITIES["?" if slot.optional else ""] if slot.default is None else f" (by default {slot.default})"
    return f"{slot.name}: {slot.kind.description}{remark}"


def _region(slot: RegionSlot) -> str:
    return f"{slot.name}{f': ends in {slot.terminator}' if slot.terminator else ''}{_ARITIES[slot.arity]}"
