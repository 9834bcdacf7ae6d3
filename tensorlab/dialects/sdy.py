"""The `sdy` dialect: the annotations with which JAX says how arrays are spread over devices.

They are kept as they were written, and do not change what a program computes.
"""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.ir import Dialect, Op, OpaqueAttr, require
from tensorlab.syntax import Custom, Draft, Parser, Printer

sdy = Dialect("sdy", "How arrays are spread over devices.")
sdy.is_partial = True


def _bare(name: str) -> Custom:
    """The attribute `#sdy.name<...>`, of which only the brackets are written."""
    prefix = f"#sdy.{name}"

    def parse(parser: Parser, draft: Draft) -> None:
        if parser.peek() != "<":
            parser.expected("'<'")
        draft.attrs[name] = OpaqueAttr(prefix + parser.balanced())

    def show(printer: Printer, op: Op) -> str:
        return str(op.attrs[name]).removeprefix(prefix)

    return Custom(parse, show, attrs=[name])


def _is_a(name: str) -> Callable[[Op], None]:
    return lambda op: require(str(op.attrs[name]).startswith(f"#sdy.{name}<"), f"needs a #sdy.{name}<...>.")


sdy.op(
    "mesh",
    "Names a grid of devices.",
    attrs={"sym_name": "symbol-name", "mesh": "any"},
    traits="symbol",
    syntax=["$sym_name `=`", _bare("mesh"), "attr-dict"],
    verify=_is_a("mesh"),
)
for name, doc in {
    "sharding_constraint": "Its operand, which should be spread over a mesh in this way.",
    "reshard": "Its operand, moved so that it is spread over a mesh in this way.",
}.items():
    sdy.op(
        name,
        doc,
        operands={"input": "tensor"},
        results={"result": "tensor"},
        attrs={"sharding": "any"},
        traits="pure same_type",
        syntax=["$input", _bare("sharding"), "attr-dict `:` type($result)"],
        verify=_is_a("sharding"),
        run=lambda machine, op, value: value,
    )
