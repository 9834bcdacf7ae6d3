"""Lists of indices in which each entry is a number or an operand, such as `[0, %i, 4]`.

As in MLIR, the list `offsets` is an attribute of numbers, `static_offsets`, and a group of operands, `offsets`, for the
entries that are `DYNAMIC`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tensorlab.dialects._shaped import with_sizes
from tensorlab.ir import Op, Shape, Value, i64, require
from tensorlab.syntax import Custom, Draft, Parser, Printer

DYNAMIC = -(1 << 63)

Entry = Value | int


def static_entries(op: Op, name: str, attr: str = "") -> Shape:
    """The list, with `None` for each entry that is an operand. `attr` names its attribute, if that is unusual."""
    return tuple([None if number == DYNAMIC else number for number in op[attr or f"static_{name}"]])


def entries(op: Op, name: str, attr: str = "") -> list[Entry]:
    return with_sizes(static_entries(op, name, attr), op[name])


def split_entries(entries: Sequence[Entry]) -> tuple[list[Value], list[int]]:
    """The operands and the attribute that spell a list."""
    values = [each for each in entries if isinstance(each, Value)]
    return values, [DYNAMIC if isinstance(each, Value) else each for each in entries]


def verify_entries(op: Op, name: str, attr: str = "") -> None:
    is_matched = static_entries(op, name, attr).count(None) == len(op[name])
    require(is_matched, f"needs an operand for each of its dynamic {name}.")


def parse_entries(parser: Parser, brackets: str = "[]") -> list[Entry]:
    def entry() -> Entry:
        return parser.operand() if parser.peek().startswith("%") else parser.number(i64).value

    return parser.bracketed(brackets[0], entry, brackets[1])


def show_entries(printer: Printer, entries: Sequence[Entry], brackets: str = "[]") -> str:
    shown = [printer.value(each) if isinstance(each, Value) else str(each) for each in entries]
    return f"{brackets[0]}{', '.join(shown)}{brackets[1]}"


def _parse(name: str, attr: str, brackets: str, parser: Parser, draft: Draft) -> None:
    draft.operands[name], draft.attrs[attr] = split_entries(parse_entries(parser, brackets))


def mixed_list(name: str, attr: str = "", brackets: str = "[]", glued: bool = False) -> Custom:
    """The list's syntax."""
    attr = attr or f"static_{name}"
    return Custom(
        partial(_parse, name, attr, brackets),
        lambda printer, op: show_entries(printer, entries(op, name, attr), brackets),
        attrs=[attr],
        glued=glued,
    )
