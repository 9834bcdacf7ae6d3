"""Where an op is, in the user's terms: its layer, or else its function and the loops around it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

from tensorlab.ir import Op, all_ops
from tensorlab.ir.scopes import Path, is_function, scope_of, shared_path
from tensorlab.ir.uses import is_private, symbols_used
from tensorlab.view.graph.groups import title_of
from tensorlab.view.text.listing import Listing, shortened

_NAME_WIDTH = 60
_MOST_CALLERS = 3
_NUMBER = re.compile(r"[0-9]{1,9}")


class Places:
    """The places of one listing's ops."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._scopes: dict[Op, dict[Op, Path]] = {}
        self._titles: dict[Op, str] = {}
        self._callers: dict[Op | None, str] = {}

    def of(self, op: Op) -> Path:
        """Such as `("Block_3", "Dense_0")` or `("@f", "for %i")`."""
        around = self._around(op)
        symbol = self.symbol_around(op)
        if symbol is None:
            return tuple(map(self._title, reversed(around[1:-1])))
        inside = around[: around.index(symbol)]
        scope = self.scope(op)
        if scope and symbol is self._model:
            return scope
        return self._title(symbol), *(scope or map(self._title, reversed(inside[1:])))

    def scope(self, op: Op) -> Path:
        """Its name scopes, without those that the whole model shares."""
        if (symbol := self.symbol_around(op)) is None:
            return ()
        if symbol not in self._scopes:
            self._scopes[symbol] = _scopes_in(symbol, is_model=symbol is self._model)
        return self._scopes[symbol].get(op, ())

    def symbol_around(self, op: Op) -> Op | None:
        """The function or the global that the op is in, or is."""
        return self._symbols.get(op)

    def users(self, symbol: Op | None) -> list[Op]:
        """The ops that call a function or read a global."""
        return self._users.get(symbol.symbol, []) if symbol else []

    def text(self, op: Op) -> str:
        return path_text(self.of(op))

    def heading(self, op: Op) -> str:
        """Its place, and that of its function's callers."""
        if (symbol := self.symbol_around(op)) not in self._callers:
            users = spans(self.text(user) for user in self.users(symbol))
            self._callers[symbol] = f", used in {some(users, _MOST_CALLERS)}" if users else ""
        return self.text(op) + self._callers[symbol]

    def _around(self, op: Op) -> list[Op]:
        """From the op itself out to the module."""
        chain = [op]
        while parent := self.listing.parents.get(chain[-1]):
            chain.append(parent)
        return chain

    def _title(self, op: Op) -> str:
        """Loops side by side often have one counter's name, so the second is `for %i #2`."""
        if op not in self._titles:
            seen = Counter[str]()
            for sibling in self.listing.parents[op].inner_ops:
                if sibling.regions or sibling.symbol is not None:
                    seen[name := self._name(sibling)] += 1
                    self._titles[sibling] = name + f" #{seen[name]}" * (seen[name] > 1)
        return self._titles[op]

    def _name(self, op: Op) -> str:
        if is_function(op):
            return f"@{op.symbol}"
        counters = [argument for block in op.blocks for argument in block.args[:1]] if "loop" in op.decl.traits else []
        return f"{title_of(op)} {self.listing.names.get(counters[0], '') if counters else ''}".strip()

    @cached_property
    def _symbols(self) -> dict[Op, Op | None]:
        symbols: dict[Op, Op | None] = {}
        for op in all_ops(self.listing.ops):
            if parent := self.listing.parents.get(op):
                symbols[op] = op if is_function(op) else symbols.get(parent)
        return symbols

    @cached_property
    def _model(self) -> Op | None:
        """The only public function, whose name goes without saying."""
        public = [op for op in self.listing.ops[0].inner_ops if "function" in op.decl.traits and not is_private(op)]
        return public[0] if len(public) == 1 else None

    @cached_property
    def _users(self) -> dict[str | None, list[Op]]:
        users = defaultdict[str | None, list[Op]](list)
        for op in all_ops(self.listing.ops):
            for symbol in symbols_used(op):
                users[symbol.name].append(op)
        return users


def path_text(path: Path) -> str:
    return "/".join(shortened(name, _NAME_WIDTH) for name, _ in groupby(path)) or "the module"


def spans(names: Iterable[str]) -> list[str]:
    """The distinct names, with `Block_0/Dense_0 … Block_11/Dense_0` for three or more that count up or down."""
    runs: list[list[str]] = []
    awaited: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        run = awaited.pop(name, [])
        if not run or name not in _neighbours(run[-1]):
            runs.append(run := [])
        run.append(name)
        awaited.update(dict.fromkeys(_neighbours(name), run))
    return [name for run in runs for name in (run if len(run) < 3 else [f"{run[0]} … {run[-1]}"])]


def _neighbours(name: str) -> list[str]:
    number = _NUMBER.search(name)
    return [_NUMBER.sub(str(int(number[0]) + step), name, count=1) for step in (1, -1)] if number else []


def some(given: Iterable[str], most: int) -> str:
    """The distinct names: `a, b and 3 more`."""
    names = list(dict.fromkeys(given))
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"


def _scopes_in(function: Op, is_model: bool) -> dict[Op, Path]:
    """An op without a name goes with the op around it, or else with the next one.

    A constant goes with its first user, since JAX puts all the weights that a model closes over at the top.
    """
    ops = all_ops([function])[1:]
    own = {op: path for op in ops if "constant" not in op.decl.traits and (path := scope_of(op))}
    shared = len(shared_path(list(own.values()))) if own and is_model else 0
    own = {op: path[shared:] for op, path in own.items()}
    between: Path = ()
    for op in function.inner_ops:  # An activation between two layers is in neither.
        if own.get(op):
            between = (f"the ops after {own[op][0]}",)
        elif op in own:
            own[op] = between
    scopes: dict[Op, Path] = {function: ()}
    for parent in all_ops([function]):
        following = scopes[parent]
        for op in reversed(parent.inner_ops):
            scopes[op] = following = own.get(op) or scopes[parent] or (() if op in own else following)
    first_users = {value: op for op in reversed(ops) for value in op.operands}
    for op in ops:
        if "constant" in op.decl.traits and (user := first_users.get(op.results[0])):
            scopes[op] = scopes[user]
    return scopes
