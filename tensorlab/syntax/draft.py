"""The parts of an op while it is being read."""

from __future__ import annotations

from typing import Any

from tensorlab.ir import Label, OpDecl, Region, Type, Value
from tensorlab.ir.declaration import SEGMENTS, flatten_groups, sizes_in_order


class Draft:
    """A custom syntax fills in operands and result types by their declared names, or all of them at once.

    Attributes may be plain Python values. Result types that are left out are inferred.
    """

    __slots__ = ("all_operands", "all_results", "attrs", "decl", "operands", "regions", "results", "successors")

    def __init__(self, decl: OpDecl) -> None:
        self.decl = decl
        self.operands: dict[str, list[Value]] = {}
        self.results: dict[str, list[Type]] = {}
        self.all_operands: list[Value] | None = None
        self.all_results: list[Type] | None = None
        self.attrs: dict[str, Any] = {}
        self.regions: list[Region] = []
        self.successors: list[Label] = []

    def operand_list(self) -> tuple[Value, ...]:
        if self.all_operands is not None:
            if self.decl.has_segments and SEGMENTS not in self.attrs and "optional_in_order" in self.decl.traits:
                self.attrs[SEGMENTS] = sizes_in_order(self.decl, self.all_operands)
            return tuple(self.all_operands)
        groups = []
        for slot in self.decl.operands:
            groups.append(self.operands.get(slot.name, ()))
        return flatten_groups(self.decl, groups, self.attrs)

    def result_list(self, operands: tuple[Value, ...]) -> list[Type] | None:
        """The result types, or `None` if the declaration's `infer` has to be asked."""
        if self.all_results is not None:
            return self.all_results
        types = []
        for slot in self.decl.results:
            if slot.name in self.results:
                types += self.results[slot.name]
            elif self.decl.infer:
                return None
            elif not slot.arity:
                shared = operands[0].type if operands and "same_type" in self.decl.traits else None
                if (type := slot.constraint.only or shared) is None:
                    return None
                types.append(type)
        return types
