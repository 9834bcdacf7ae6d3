"""Writing a check as a cell of Python, and keeping the objects that have no spelling."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from tensorlab import ir
from tensorlab.checking.arrays import is_inexact
from tensorlab.checking.options import Options
from tensorlab.ir import Error, Module, Op
from tensorlab.ir.locations import NameLocation
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Pass, Rule
from tensorlab.syntax import Printer, parse
from tensorlab.syntax.printer import spell_location
from tensorlab.syntax.weights import constants_in, written_bytes

_MAX_LINES, _MAX_CHARACTERS, _MAX_ELEMENTS = 150, 20_000, 128

_kept: dict[str, list[object]] = defaultdict(list)
_keeping = Lock()


def recall(name: str, number: int = 1) -> Any:
    """Fetches an object for the Python that `trace.blame` prints to reproduce a fault.

    That code cannot spell out a function, a mutator, or a large array or module, so it calls `tl.recall` for them. You
    get the very object that was blamed. To try a mended rule, write it in place of the call. The object is kept from
    when the code is shown until the process ends. `number` tells objects of one name apart.
    """
    objects = _kept.get(str(name), [])
    if not isinstance(number, int) or not 1 <= number <= len(objects):
        raise Error(
            f"no blame in this process has kept {name!r}{f' number {number!r}' * (number != 1)}. "
            "Show the blame again, or put the object itself in place of this call."
        )
    return objects[number - 1]


@dataclass(frozen=True, eq=False)
class Cell:
    """A check of a program against what some steps make of it, or against another program."""

    program: Module
    against: tuple[Pass, ...] | Module
    options: Options
    is_text: bool = False
    """Whether the programs' text is enough to show the fault."""

    def __str__(self) -> str:
        options = {key: _value(value, key) for key, value in self.options.stated().items()}
        uses_numpy = any("np." in each for each in options.values())
        lines = [*["import numpy as np"] * uses_numpy, "import tensorlab as tl"]
        if isinstance(self.against, Module):
            keywords = "".join(f", {key}={value}" for key, value in options.items())
            lines += [self._assigned("before", self.program), self._assigned("after", self.against)]
            return "\n".join([*lines, f"tl.check(before, after{keywords})"])
        check = "{" + ", ".join(f"{key!r}: {value}" for key, value in options.items()) + "}" if options else "True"
        call = f"tl.trace(reproducer, [{', '.join(map(_step, self.against))}], check={check}).blame"
        return "\n".join([*lines, self._assigned("reproducer", self.program), call])

    def _assigned(self, name: str, module: Module) -> str:
        if not self.is_text:
            return f"{name} = {_recalled(name, module)}"
        lines = (line.encode("unicode_escape").decode() for line in ScopePrinter().op(module.op).split("\n"))
        text = "\n".join(lines).replace('"""', r"\"\"\"")
        return f'{name} = tl.parse("""\n{text}\n""")'


def pasted(module: Module) -> Module | None:
    """The module that its text in a cell gives, unless that text is too long."""
    if len(ir.all_ops(module.ops)) > _MAX_LINES or written_bytes(constants_in(module.ops)) > _MAX_CHARACTERS:
        return None
    text = ScopePrinter().op(module.op)
    return parse(f"\n{text}\n") if len(text) <= _MAX_CHARACTERS else None


class ScopePrinter(Printer):
    """A rule may read an op's scope. The rest of a location is a path, which varies by machine."""

    def op(self, op: Op) -> str:
        text, scope = super().op(op), op.location.scope
        return f"{text} loc({spell_location(NameLocation(scope))})" if scope else text


def _recalled(name: str, thing: object) -> str:
    with _keeping:
        objects = _kept[name]
        if not any(each is thing for each in objects):
            objects.append(thing)
        number = next(number for number, each in enumerate(objects, 1) if each is thing)
    return f"tl.recall({name!r}{f', {number}' * (number > 1)})"


def _step(step: Pass) -> str:
    if step.within:
        return _recalled(step.name, step)
    return step.code or " + ".join(map(_rule, step.rules)) or _recalled(step.name, step.function or step)


def _rule(rule: Rule) -> str:
    return rule.code or _recalled(rule.name, rule)


def is_short(value: object) -> bool:
    return _literal(value) is not None


def _value(value: object, name: str) -> str:
    return _literal(value) or _recalled(name, value)


def _literal(value: Any) -> str | None:
    """An expression that gives exactly this value, if there is a short one."""
    if isinstance(value, np.ndarray | np.generic):
        return _array(value) if value.size <= _MAX_ELEMENTS else None
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if type(value) in (str, bool, int, float):
        return repr(value)
    if type(value) not in (tuple, list) or len(value) > _MAX_ELEMENTS:
        return None
    items = [*map(_literal, value)]
    text = ", ".join(filter(None, items))
    if None in items or len(text) > _MAX_CHARACTERS / 5:
        return None
    return f"[{text}]" if isinstance(value, list) else f"({text}{',' * (len(items) == 1)})"


def _array(value: Array) -> str | None:
    """Floats get the fewest digits that tell them apart. Complex numbers and a NaN's bits have no such spelling."""
    array, dtype = np.asarray(value), value.dtype
    if dtype.kind in "cO":
        return None
    numbers = np.reshape([float(str(x)) for x in array.flat], array.shape) if is_inexact(array) else array
    copy = np.array(items := numbers.tolist(), dtype)
    if copy.shape != array.shape or copy.tobytes() != array.tobytes() or not (text := _literal(items)):
        return None
    if isinstance(value, np.generic) and dtype.kind in "iuf" and hasattr(np, dtype.name):
        return f"np.{dtype.name}({text})"
    return f"np.array({text}, {dtype.name!r})"
