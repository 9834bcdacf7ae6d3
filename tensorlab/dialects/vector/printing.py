"""`vector.print`, which writes what MLIR's runner does."""

from __future__ import annotations

from tensorlab.dialects._runner import PUNCTUATION, spell_vector
from tensorlab.dialects.vector.dialect import VECTOR, Keyword, vector
from tensorlab.ir import Machine, Op, as_constraint, require
from tensorlab.ir.machine import Array


def _verify_print(op: Op) -> None:
    is_alone = op["source"] is None and "punctuation" not in op.attrs
    require(op["stringLiteral"] is None or is_alone, "prints a string on its own, with no value and no punctuation.")


def _print(machine: Machine, op: Op, *values: Array) -> None:
    if op["stringLiteral"] is not None:
        return machine.print(lambda: op["stringLiteral"])
    end = PUNCTUATION[op["punctuation"]]
    return machine.print(lambda *values: "".join(spell_vector(x, op["source"].type) for x in values) + end, *values)


vector.op(
    "print",
    "Writes a number or a vector, and then some punctuation, which is a new line by default. Or writes a string.",
    operands={"source?": as_constraint("integer|index|float") | VECTOR},
    attrs={"punctuation": vector.attribute(Keyword("vector.punctuation", PUNCTUATION)), "stringLiteral?": "string"},
    defaults={"punctuation": "newline"},
    syntax="($source^ `:` type($source))? (`str` $stringLiteral^)? (`punctuation` $punctuation^)? attr-dict",
    verify=_verify_print,
    run=_print,
)
