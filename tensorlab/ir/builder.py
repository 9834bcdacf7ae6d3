"""Creating ops from Python: `builder.arith.addi(x, y)`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from tensorlab.ir.attributes import DictAttr
from tensorlab.ir.declaration import OpDecl, Owner, flatten_groups
from tensorlab.ir.dialect import Dialect, all_dialects, find_dialect, op_decl
from tensorlab.ir.display import TypesLike, as_type, as_types
from tensorlab.ir.errors import Error, VerifyError, counted, suggestion
from tensorlab.ir.implied import completed
from tensorlab.ir.locations import UNKNOWN, Location
from tensorlab.ir.nodes import Block, Module, Op, Region
from tensorlab.ir.numbers import can_hold, number_attr
from tensorlab.ir.substitution import Cloner
from tensorlab.ir.types import FunctionType, IntegerType, Type
from tensorlab.ir.values import Label, Value, require_values, types_of
from tensorlab.ir.verifier import check_inputs, naming, verify


class Builder:
    """Collects new ops in `ops`, each at `location`.

    `builder.dialect.op(*operands, **parts)` adds an op and returns its result, or a tuple of them.
    A variadic group is one list, or the trailing arguments. Attributes, regions and successors go
    by their declared names. `results=` gives the result types where they cannot be inferred, and
    `name=` names the results. A Python keyword takes an underscore: `builder.scf.for_(...)`.
    """

    def __init__(self, location: Location = UNKNOWN) -> None:
        self.ops: list[Op] = []
        self.location = location

    def __getattr__(self, name: str) -> Any:
        if dialect := find_dialect(name):
            return _DialectBuilder(self, dialect)
        hint = "" if name.startswith("_") else suggestion(name, [dialect.name for dialect in all_dialects()])
        raise AttributeError(f"unknown dialect '{name}'.{hint}")

    def add(self, op: Op) -> Op:
        """Adds an existing op."""
        self.ops.append(op)
        return op

    def create(
        self,
        name: str | OpDecl,
        operands: Iterable[Value] = (),
        *,
        attrs: Mapping[str, object] | DictAttr | None = None,
        results: TypesLike | None = None,
        regions: Iterable[Region] = (),
        successors: Iterable[Label] = (),
        value_name: str | None = None,
    ) -> Op:
        """Adds an op from its flat parts, as the generic form lists them, and returns the op."""
        decl = op_decl(name) if isinstance(name, str) else name
        attrs = attrs if isinstance(attrs, DictAttr) else decl.wrap_attrs(attrs or {})
        op = Op(decl, tuple(operands), (), attrs, tuple(regions), tuple(successors), self.location)
        require_values(op.operands, f"an operand of '{decl.name}'")
        op = completed(op) if decl.regions else op
        types = self._result_types(op) if results is None else as_types(results)
        if "elementwise" in decl.traits and op.operands:  # An element type will do for a tensor.
            types = tuple(op.operands[-1].type.with_scalar(type) if type.scalar is type else type for type in types)
        return self.add(op.replace(results=[Value(type, value_name) for type in types]))

    def _result_types(self, op: Op) -> tuple[Type, ...]:
        with naming(op):
            check_inputs(op)
            types = op.decl.infer_results(op)
            if types is None:
                raise VerifyError("cannot infer its result types: give them with results=...")
        return types

    def build(self, op: str | OpDecl, /, *operands: Any, **parts: Any) -> Any:
        """What `builder.dialect.op(...)` calls."""
        decl = op_decl(op) if isinstance(op, str) else op
        results = parts.pop("results", None)
        name = None if "name" in decl.attrs else parts.pop("name", None)
        regions: list[Region] = []
        for slot in decl.regions:
            given = parts.pop(slot.name, [] if slot.arity == "*" else Region())
            regions += [given] if isinstance(given, Region) else given
        successors = [parts.pop(label) for label in decl.successors if label in parts]
        for key in parts:
            if key not in decl.attrs and "." not in key:
                raise VerifyError(f"'{decl.name}' has no attribute '{key}'.{suggestion(key, decl.getters)}")
        flat = flatten_groups(decl, _groups(decl, operands), parts)
        made = self.create(
            decl, flat, attrs=parts, results=results, regions=regions, successors=successors, value_name=name
        )
        return made.results[0] if decl.has_one_result and made.results else made.results

    def constant(self, value: object, type: Type | str, dialect: str | Owner | None = None) -> Value:
        """A constant, made with the op that `dialect` prefers. One number fills a whole tensor."""
        type = as_type(type)
        if type.scalar.storage is not None and not can_hold(type, value):
            raise VerifyError(f"{repr(value)[:80]} does not fit in {type}.")
        dialect = find_dialect(dialect) if isinstance(dialect, str) else dialect
        if dialect and dialect.make_constant and (made := dialect.make_constant(self, value, type)):
            return made
        if isinstance(type.scalar, IntegerType) and type.scalar.sign:
            raise VerifyError(f"arith has no constants of type {type}: name a dialect that has, such as 'stablehlo'.")
        return self.create("arith.constant", attrs={"value": number_attr(value, type)}, results=type).result

    def region(self, args: Iterable[Type | str | Value], body: Callable[..., Any], end: str | None = None) -> Region:
        """A region of one block, filled by calling `body` with the block's arguments.

        With `end`, the name of a terminator, the values that `body` returns become that op's operands.
        """
        args = [args] if isinstance(args, str | Type | Value) else args
        values = tuple(arg if isinstance(arg, Value) else Value(as_type(arg)) for arg in args)
        outer, self.ops = self.ops, []
        try:
            returned = body(*values)
            if end:
                is_many = isinstance(returned, list | tuple)
                self.create(end, returned if is_many else () if returned is None else [returned])
            return Region((Block(tuple(self.ops), values),))
        finally:
            self.ops = outer

    def function(self, name: str, args: Iterable[Type | str | Value], body: Callable[..., Any], **attrs: object) -> Op:
        """Adds a `func.func` that returns whatever `body` returns."""
        region = self.region(args, body, "func.return")
        type = FunctionType(types_of(region.entry.args), types_of(region.entry.terminator.operands))
        return self.create("func.func", attrs={"sym_name": name, "function_type": type, **attrs}, regions=[region])

    def module(self) -> Module:
        """A verified module of the ops added so far."""
        body = Region((Block(tuple(self.ops)),))
        module = Module(Op(op_decl("builtin.module"), regions=(body,), location=self.location))
        verify(module)
        return module


class _DialectBuilder:
    def __init__(self, builder: Builder, dialect: Dialect) -> None:
        self._builder, self._dialect = builder, dialect

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._builder.build, op_decl(f"{self._dialect.name}.{name.removesuffix('_')}"))

    def __dir__(self) -> list[str]:
        return list(self._dialect.ops)


def splice(block: Block, operands: Sequence[Value], builder: Builder) -> tuple[Value, ...]:
    """Adds a copy of the block's ops, at the builder's location, and gives what it returns."""
    *ops, end = Cloner(zip(block.args, operands, strict=True), lambda _: builder.location).ops(block.ops)
    for op in ops:
        builder.add(op)
    return end.operands


def _groups(decl: OpDecl, operands: Sequence[Any]) -> list[Sequence[Value]]:
    """One group for each argument, with empty groups for the variadic slots that were left out at the end."""
    groups: list[Sequence[Value]] = [
        item if isinstance(item, list | tuple) else () if item is None else (item,) for item in operands
    ]
    if decl.has_segments and len(groups) > len(decl.operands):
        raise Error(f"'{decl.name}' takes {counted(len(decl.operands), 'group')} of operands: pass each as a list.")
    return groups + [()] * (len(decl.operands) - len(groups))
