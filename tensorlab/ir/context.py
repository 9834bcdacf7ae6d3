"""What a `verify_in` hook may ask about the surroundings of its op."""

from __future__ import annotations

from tensorlab.ir.errors import VerifyError, suggestion
from tensorlab.ir.nodes import Op
from tensorlab.ir.values import Value


class Context:
    """The verifier keeps it up to date as it goes."""

    def __init__(self) -> None:
        self.ancestors: list[Op] = []
        """The ops around the one being checked, from the module inwards."""
        self.owners: dict[Value, Op] = {}
        """For each value met so far, the op that has it as a result or as an argument of a block."""
        self.tables: dict[Op, dict[str, Op]] = {}

    @property
    def parent(self) -> Op:
        return self.ancestors[-1]

    def symbol(self, name: str) -> Op:
        """The op of this name in the nearest symbol table."""
        symbols = next(self.tables[op] for op in reversed(self.ancestors) if op in self.tables)
        if name not in symbols:
            raise VerifyError(f"refers to @{name}, which is not defined.{suggestion(name, symbols, '@')}")
        return symbols[name]
