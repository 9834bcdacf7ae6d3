"""Moves parts of a long function into functions of their own.

Many of LLVM's passes take time that is quadratic in the size of a function. In parts of a bounded size, it is linear.

A part is a run of lines that is entered at the top, and left at the bottom or by a failure, which goes to `%exit`.
Its function takes the registers that it uses from outside, under their own names, and returns whether it succeeded.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from tensorlab.backends.native.writer import Function, Register

PART_LINES = 1000
"""A part ends with the first statement that makes it this long."""

_NAME = re.compile(r"%[\w.]+")


class Part(NamedTuple):
    name: str
    """Of its function. Until that is written, a line with this text holds its place."""
    lines: list[str]
    inherited: int
    """How many slots there were before the body that it is in. Those may keep a value from one call to the next."""


def cut(f: Function, start: int, inherited: int) -> Part:
    """Takes out the lines from `start` on."""
    part = Part(f"@{f.unit.unique('part')}", f.lines[start:], inherited)
    f.lines[start:] = [part.name]
    return part


def outline(f: Function, parts: Sequence[Part], attributes: str, pinned: Collection[Register]) -> None:
    """Writes the parts' functions and the calls. An inner part comes before the part around it.

    The `pinned` slots must be up to date even after a failure.
    """
    mentions = _names_in(chain(f.lines, *(part.lines for part in parts)))
    order = {name: at for at, name in enumerate(f.slots)}
    variables = {name for name, type in f.slots.items() if not type.startswith("[")} - {x.text for x in pinned}
    calls: dict[str, list[str]] = {}

    def with_calls(lines: list[str]) -> list[str]:
        return [each for line in lines for each in calls.get(line, [line])]

    whole = f.lines
    for part in parts:
        callee, lines = Function(f.unit, ""), with_calls(part.lines)
        mentions.subtract(used := _names_in(lines))
        labels = {"%exit", *(f"%{line[:-1]}" for line in lines if line.endswith(":"))}
        defined = {line.split()[0] for line in lines if line.startswith("  %")}
        taken: list[Register] = []
        copied: list[str] = []
        results: list[str] = []
        for name in used:
            if name in defined:
                results += [name] * bool(mentions[name])
            elif name in f.slots and not mentions[name] and order.get(name, part.inherited) >= part.inherited:
                callee.prologue[name] = f.prologue.pop(name)
            elif name in variables:
                copied.append(name)
            elif name not in labels:
                taken.append(Register(name, f.types.get(name, "ptr")))
        f.lines = calls[part.name] = []
        parameters = _call(f, part.name, taken, copied, results)
        mentions.update(_names_in(f.lines))
        callee.header = f"internal i1 {part.name}({parameters}) noinline {attributes}"
        _define(callee, lines, {name: f.slots[name] for name in copied}, {name: f.types[name] for name in results})
    f.lines = with_calls(whole)


def _names_in(lines: Iterable[str]) -> Counter[str]:
    return Counter(_NAME.findall("\n".join(lines)))


def _call(f: Function, function: str, taken: list[Register], copied: list[str], results: list[str]) -> str:
    """Gives the function's parameters. Each result comes back through a slot."""
    slots = [f.slot(f.types[name]) for name in results]
    arguments = [*taken, *(Register(name, "ptr") for name in copied), *slots]
    f.leave_unless(f.let(f"call i1 {function}({', '.join(map(str, arguments))})", "i1"), "%exit")
    for name, slot in zip(results, slots, strict=True):
        f.do(f"{name} = load {f.types[name]}, {slot}, align 8")
    return ", ".join([*map(str, taken), *(f"ptr {name}.outer" for name in (*copied, *results))])


def _define(f: Function, lines: list[str], copied: dict[str, str], results: dict[str, str]) -> None:
    """It works on copies of the caller's variables, which LLVM can then keep in registers. The dicts give types."""
    for name, type in copied.items():
        f.prologue[name] = [f"  {name} = alloca {type}, align 8"]
        f.do(f"{name}.first = load {type}, ptr {name}.outer, align 8")
        f.do(f"store {type} {name}.first, ptr {name}, align 8")
    f.lines += lines
    for name, type in copied.items():
        f.do(f"{name}.last = load {type}, ptr {name}, align 8")
        f.do(f"store {type} {name}.last, ptr {name}.outer, align 8")
    for name, type in results.items():
        f.do(f"store {type} {name}, ptr {name}.outer, align 8")
    f.do("ret i1 true")
    f.start("%exit")
    f.do("ret i1 false")
