"""Reading ops as expressions, and memrefs as views."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tensorlab.dialects.affine.bindings import Binding, bindings_of
from tensorlab.ir import Block, Interface, MemRefType, Op, UnsupportedError, Value, index, op_decl
from tensorlab.ir.affine import AffineExpr, Constant, Symbol, Variable
from tensorlab.ir.memory_access import VIEW, element_access, memory_access
from tensorlab.loops import arithmetic
from tensorlab.loops.arithmetic import all_of, applied, as_index, choice, compare, constant, maximum, minimum
from tensorlab.loops.expressions import Buffer, Expr, Load, Number, Whole, as_expr
from tensorlab.loops.views import Indices, View

EXPRESSIONS: Interface[Callable[[Values, Op], Expr | None]] = Interface("expression")
"""What an op's result is, where that is no `Apply` of the op. A row may decline with `None`."""

CONDITIONS: Interface[Callable[[Values, Op], Expr]] = Interface("condition")
"""For a branch with two regions: when it runs the first."""

_MAX_INNER_BRANCHES = 4
"""No variable can cut an expression inside a choice, where a chain of branches doubles it at each link."""

_OPERATORS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "+": Expr.__add__,
    "*": arithmetic.times,
    "floordiv": arithmetic.floordiv,
    "ceildiv": arithmetic.ceildiv,
    "mod": arithmetic.mod,
}


def refuse(op: Op, why: str) -> UnsupportedError:
    return UnsupportedError(f"'{op.name}' {why}, so its function cannot be treated as loop nests.", op.location)


def is_expression(op: Op) -> bool:
    """Whether the op only computes one value, as does a branch that only chooses between such values."""
    if len(op.results) != 1:
        return False
    if not op.regions:
        return not op.decl.traits.isdisjoint(("pure", "may_trap")) or element_access(op) == "load"
    computes = op.decl in CONDITIONS and all(is_expression(x) for region in op.regions for x in region.entry.ops[:-1])
    return computes and sum(inner.decl in CONDITIONS for inner in op.walk()) <= _MAX_INNER_BRANCHES


class Values:
    """What each value stands for, at the op that is being read."""

    def __init__(self) -> None:
        self.env: dict[Value, Expr] = {}
        self.globals: dict[str, Buffer] = {}
        self.views: dict[Value, View] = {}
        self.has_tested_bounds = False

    def of(self, values: Iterable[Value]) -> tuple[Expr, ...]:
        return tuple([self.env[value] for value in values])

    def results(self, binding: Binding) -> tuple[Expr, ...]:
        return _evaluated(binding.function.results, self.of(binding.dims), self.of(binding.symbols))

    def view(self, memref: Value) -> View:
        whole = self.env[memref]
        return View(whole.buffer, whole.buffer.shape) if isinstance(whole, Whole) else self.views[memref]

    def element(self, op: Op) -> tuple[Buffer, tuple[Expr, ...]]:
        """The buffer that a load or a store touches, and where."""
        access = memory_access(op)
        assert access
        indices = self.results(Binding(access.map, access.indices)) if access.map else self.of(access.indices)
        if len(indices) != len((view := self.view(access.memref)).shape):
            raise refuse(op, "takes a memref that was cast to a rank that it does not have")
        return view.buffer, tuple(view.place(indices))

    def expression(self, op: Op) -> Expr:
        result, hint = op.result, op.result.name if op.result.is_named else None
        if (row := EXPRESSIONS.get(op.decl)) and (expr := row(self, op)):
            return expr
        if (
            op.decl in VIEW and "reinterprets" not in op.decl.traits
        ):  # It stays an `Apply` too, for the ops that take it whole.
            self.views[result] = self._view_by(op)
        elif isinstance(result.type, MemRefType):
            raise refuse(op, "gives a memref that depends on data")
        if element_access(op):
            return Load(*self.element(op), location=op.location, hint=hint)
        if op.regions:
            sides = (self._yielded(region.entry) for region in op.regions)
            return choice(CONDITIONS[op.decl](self, op), *sides, location=op.location, hint=hint)
        return applied(op.decl, self.of(op.operands), result.type, op.attrs, location=op.location, hint=hint)

    def _yielded(self, block: Block) -> Expr:
        for op in block.ops[:-1]:
            self.env[op.result] = self.expression(op)
        return self.env[block.terminator.operands[0]]

    def _view_by(self, op: Op) -> View:
        source = self.view(op.operands[0])
        known, rank = (*source.shape, *self.of(op.operands[1:])), len(source.shape)
        symbols = [Symbol(position) for position in range(len(known))]
        sizes, subscripts, *_ = VIEW[op.decl](op, symbols[:rank], symbols[rank:])
        shape = _evaluated(sizes, (), known)

        def place(at: Indices) -> Indices:
            """What is outside the view may be inside its buffer. It is sent out of that too, to stay an error."""
            indices = _evaluated(subscripts, at, known)
            if (shape, indices) == (source.shape, tuple(at)):
                return indices
            self.has_tested_bounds = True
            tests = [compare("sge", i, 0) for i in at] + [compare("slt", *pair) for pair in zip(at, shape, strict=True)]
            return *(choice(all_of(tests), first, as_expr(-1)) for first in indices[:1]), *indices[1:]

        return source.reindexed(shape, place)


def _evaluated(results: Iterable[AffineExpr], dims: Indices, symbols: Indices) -> tuple[Expr, ...]:
    def leaf(expr: Constant | Variable) -> Expr:
        return as_expr(expr.pick(dims, symbols))

    return tuple([expr.fold(leaf, lambda name, a, b: _OPERATORS[name](a, b)) for expr in results])


def _constant(values: Values, op: Op) -> Expr:
    return constant(op["value"], index) if op.result.type is index else Number(op.attrs["value"], op.result.type)


def _index_cast(values: Values, op: Op) -> Expr | None:
    return as_index(values.env[op.operands[0]]) if op.result.type is index else None


def _global(values: Values, op: Op) -> Expr:
    type = op.result.type
    assert isinstance(type, MemRefType)
    fresh = Buffer(op["name"], type.element, tuple(map(as_expr, type.static_shape)), "global", declared=type)
    return Whole(values.globals.setdefault(op["name"], fresh))


def _dim(values: Values, op: Op) -> Expr | None:
    if (axis := values.env[op.operands[1]].number) is None:
        return None
    return shape[axis] if 0 <= axis < len(shape := values.view(op.operands[0]).shape) else None


def _in_set(values: Values, op: Op) -> Expr:
    pairs = zip(values.results(*bindings_of(op)), op["condition"].equalities, strict=True)
    return all_of(compare("eq" if is_equality else "sge", value, 0) for value, is_equality in pairs)


EXPRESSIONS[op_decl("arith.constant")] = _constant
EXPRESSIONS[op_decl("arith.index_cast")] = _index_cast
EXPRESSIONS[op_decl("memref.get_global")] = _global
EXPRESSIONS[op_decl("memref.dim")] = _dim
EXPRESSIONS[op_decl("affine.apply")] = lambda values, op: values.results(*bindings_of(op))[0]
EXPRESSIONS[op_decl("affine.min")] = lambda values, op: minimum(*values.results(*bindings_of(op)))
EXPRESSIONS[op_decl("affine.max")] = lambda values, op: maximum(*values.results(*bindings_of(op)))
CONDITIONS[op_decl("affine.if")] = _in_set
CONDITIONS[op_decl("scf.if")] = lambda values, op: values.env[op.operands[0]]
