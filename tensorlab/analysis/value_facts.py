"""`tl.dataflow`: a user's forward analysis, from a transfer function and a join."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from time import process_time
from typing import Any

import numpy as np

from tensorlab.analysis.entries import find_entry
from tensorlab.analysis.propagation import Analysis, propagate
from tensorlab.ir import Displayable, Error, Module, Op, Value, counted, suggestion
from tensorlab.ir.effects import function_run_by
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.uses import is_private, symbols_used
from tensorlab.rewrite import require_module
from tensorlab.syntax import Printer

Fact = Any

_MAX_CHANGES = 1_000
_FEW_CHANGES, _PATIENCE = 12, 3.0
"""A fact that doubles in size each time never gets to the limit. So after a few changes it has only so many seconds."""


class ValueFacts(Displayable, Mapping[Value, Fact]):
    """The fact of each value that the analysis reached. Any other value has the unknown fact."""

    def __init__(self, module: Module, facts: dict[Value, Fact], unknown: Fact) -> None:
        self.module = module
        """The program that was analysed."""
        self._facts, self._unknown = facts, unknown

    def __getitem__(self, value: Value | str) -> Fact:
        """By a value, or by its name in the printed program, such as `"%x"`."""
        if isinstance(value, str):
            value = self._named("%" + value.removeprefix("%"))
        if not isinstance(value, Value):
            raise Error(f"facts belong to values, such as op.result or '%x', and not to {value!r}.")
        return self._facts.get(value, self._unknown)

    def __contains__(self, value: object) -> bool:
        return value in self._facts

    def __iter__(self) -> Iterator[Value]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __repr__(self) -> str:
        return f"<Facts of {counted(len(self), 'value')}>"

    def _named(self, name: str) -> Value:
        printer = Printer(brief=True)
        printer.op(self.module.op)
        found = [value for value, each in printer.names.items() if each == name]
        if not found:
            raise Error(f"the program has no value {name}.{suggestion(name, printer.names.values())}")
        if len(found) > 1:
            raise Error(f"{len(found)} values are called {name}, so give the value itself, such as op.result.")
        return found[0]


def dataflow(
    m: Module,
    transfer: Callable[..., Fact],
    join: Callable[[Fact, Fact], Fact],
    *,
    args: Sequence[Fact] | None = None,
    entry: str | None = None,
    unknown: Fact = None,
    counter: Callable[..., Fact] | None = None,
    widen: Callable[[Fact, Fact], Fact] | None = None,
    max_changes: int | None = None,
) -> ValueFacts:
    """Computes a fact for each value that holds in every run, through branches, loops and calls.

    The result maps values, or names such as `"%sum"`, to facts, and displays beside the program. Facts are compared
    with `==`, and may be or hold NumPy arrays and NaN. Your functions must not modify them.

    Both arms of every branch count. Each call is analysed with the facts of its own arguments, and a value inside a
    function gets the join over its calls. Memory has no facts, so `transfer` is called for a load as for any other op.
    It is also called for an op whose control flow is not known, such as a parallel loop or an op of yours with regions.
    The arguments of those regions are unknown.

    Args:
        transfer: `transfer(op, *facts)` takes the facts of an op's operands. It returns the fact of the result, a list
            for several results, or `None` if it knows nothing.
        join: `join(a, b)` returns a fact that holds wherever either does.
        args, entry: Facts for the arguments of one function. The result then holds only for such calls. Without either,
            it holds for any call of any public function.
        unknown: The fact that says nothing. If it is `None`, `join` never sees it, and a join with it is `None`.
        counter: `counter(loop, *facts)` gives the fact of a loop's induction variable, from those of the loop's
            operands. Without it, induction variables are unknown.
        widen: `widen(old, new)` is applied after the join wherever a fact comes back around a loop or a recursion, to
            make it settle.
        max_changes: How often such a fact may change before that is an error. By default 1,000 times, or fewer if that
            takes seconds.
    """
    require_module(m)
    optional = {name: each for name, each in {"counter": counter, "widen": widen}.items() if each is not None}
    functions = {"transfer": transfer, "join": join, **optional}
    for name, function in functions.items():
        if not callable(function):
            raise Error(f"{name} must be a function, not {function!r}.")
    if max_changes is not None and not (isinstance(max_changes, int) and max_changes > 0):
        raise Error(f"max_changes must be a positive integer, not {max_changes!r}.")
    user = _UserAnalysis(functions, unknown, max_changes)
    frames = propagate(m, _roots(m, entry, args, unknown), Analysis(user.results, user.made_up, user.merged))
    facts: dict[Value, Fact] = {}
    for frame in frames:
        for value, fact in frame.facts.items():
            facts[value] = user.joined(frame.function, facts[value], fact) if value in facts else fact
    return ValueFacts(m, facts, unknown)


def _roots(m: Module, entry: str | None, args: Sequence[Fact] | None, unknown: Fact) -> dict[Op, list[Fact]]:
    """The functions that may be called from somewhere that the analysis does not see, with their arguments' facts."""
    ops = list(m.walk())
    called = set(map(function_run_by, ops))
    escaping = {symbol.name for op in ops for symbol in symbols_used(op) if symbol.name != function_run_by(op)}
    is_whole = entry is None and args is None
    roots = {
        op: [unknown] * len(op.body.args)
        for name, op in m.symbols.items()
        if "function" in op.decl.traits and op.regions[0].blocks
        if name in escaping or (is_whole and not (is_private(op) and name in called))
    }
    if roots and is_whole:
        return roots
    function = find_entry(m, entry, "analyse")
    count = len(function.body.args)
    if args is not None and not (isinstance(args, list | tuple) and len(args) == count):
        raise Error(f"args must be a list of {counted(count, 'fact')}, for the arguments of @{function.symbol}.")
    return {function: [unknown if fact is None else fact for fact in args or [None] * count]} | roots


class _UserAnalysis:
    """Calls a user's functions, which may fail, know nothing, or never settle."""

    def __init__(self, functions: Mapping[str, Callable[..., Fact]], unknown: Fact, max_changes: int | None) -> None:
        self.functions, self.unknown, self.max_changes = functions, unknown, max_changes
        self.changes: Counter[int] = Counter()
        self.deadlines: dict[int, float] = {}

    def call(self, name: str, op: Op, *arguments: Fact) -> Fact:
        """Values share their facts, so the function gets copies of those that `|=` and its like would change."""
        try:
            return self.functions[name](*(copy(x) if isinstance(x, set | list | dict) else x for x in arguments))
        except Exception as error:
            line = f" on line {op.location.line}" if op.location.line else ""
            raise from_user_code(f"the {name} function, at '{op.name}'{line},", error).at(op.location) from error

    def or_unknown(self, fact: Fact) -> Fact:
        return self.unknown if fact is None else fact

    def results(self, op: Op, facts: Sequence[Fact]) -> list[Fact]:
        found, count = self.call("transfer", op, op, *facts), len(op.results)
        if count == 1 or found is None:
            return [self.or_unknown(found)] * count
        if not (isinstance(found, list | tuple) and len(found) == count):
            wanted = f"a list of {count} facts or None"
            raise Error(f"'{op.name}' has {count} results, so transfer must give {wanted}, not {found!r}.", op.location)
        return list(map(self.or_unknown, found))

    def made_up(self, op: Op, facts: Sequence[Fact]) -> Fact:
        counts = "counter" in self.functions and "loop" in op.decl.traits
        return self.or_unknown(self.call("counter", op, op, *facts) if counts else None)

    def joined(self, op: Op, old: Fact, new: Fact, name: str = "join") -> Fact:
        if _is_same(op, old, new):
            return old
        fact = None if old is None or new is None else self.or_unknown(self.call(name, op, old, new))
        return old if _is_same(op, old, fact) else fact

    def merged(self, op: Op, value: Value, old: Fact, new: Fact, cycle: int | None) -> Fact:
        fact = self.joined(op, old, new)
        if cycle is not None and "widen" in self.functions:
            fact = self.joined(op, old, fact, "widen")
        if cycle is not None and fact is not old and self._is_restless(cycle):
            what = f"the loop '{op.name}'" if op.regions else f"the cycle through this '{op.name}'"
            name = f"%{value.name}" if value.is_named else "a value"
            raise Error(
                f"the analysis does not settle in {what}: the fact of {name} has changed {self.changes[cycle]:,} times"
                ". Use facts with few levels that compare with ==, or pass widen=, or a larger max_changes=.",
                op.location,
            )
        return fact

    def _is_restless(self, cycle: int) -> bool:
        self.changes[cycle] += 1
        if self.changes[cycle] > (self.max_changes or _MAX_CHANGES):
            return True
        is_timed = self.max_changes is None and self.changes[cycle] >= _FEW_CHANGES
        return is_timed and process_time() > self.deadlines.setdefault(cycle, process_time() + _PATIENCE)


def _is_same(op: Op, a: Fact, b: Fact) -> bool:
    try:
        return _same(a, b)
    except Exception as error:
        raise from_user_code(f"comparing two facts with ==, at '{op.name}',", error).at(op.location) from error


def _same(a: Fact, b: Fact) -> bool:
    """As `==`, but for arrays too. NaN is the same as NaN, and 0.0 is not the same as -0.0."""
    if a is b:
        return True
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if dataclasses.is_dataclass(a) and type(a) is type(b) and not isinstance(a, Value):
        return all(_same(getattr(a, each.name), getattr(b, each.name)) for each in dataclasses.fields(a))
    is_array = [isinstance(x, float | complex) or hasattr(x, "__array__") for x in (a, b)]
    if not any(is_array):
        return bool(a == b)
    if not all(flag or isinstance(x, int) for flag, x in zip(is_array, (a, b), strict=True)):
        return False
    a, b = np.asarray(a), np.asarray(b)
    if a.shape != b.shape or not ((a == b) | ((a != a) & (b != b))).all():
        return False
    return not a.dtype.kind == b.dtype.kind == "f" or bool((np.signbit(a) == np.signbit(b))[a == 0].all())
