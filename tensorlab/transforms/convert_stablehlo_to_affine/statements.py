"""Rewrites a nest whose values may be tensors into one whose values are all scalars."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count

from tensorlab.analysis.nests import (
    Apply,
    Body,
    Buffer,
    Choice,
    Declare,
    Effect,
    Expr,
    Load,
    Nest,
    Number,
    Statement,
    Store,
    Var,
    While,
    Whole,
    as_expr,
)
from tensorlab.analysis.nests.arithmetic import choice, constant
from tensorlab.analysis.nests.rewriting import with_bodies, with_expressions, with_parts
from tensorlab.analysis.nests.statements import inputs
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.dialects._shaped import shaped
from tensorlab.ir import (
    NO_ATTRS,
    UNIT,
    ArrayAttr,
    Attribute,
    Builder,
    DenseAttr,
    DictAttr,
    Location,
    MemRefType,
    Op,
    TensorType,
    Type,
    UnsupportedError,
    Value,
)
from tensorlab.transforms.convert_stablehlo_to_affine import loops, scalars, views
from tensorlab.transforms.convert_stablehlo_to_affine.loops import Loops
from tensorlab.transforms.convert_stablehlo_to_affine.views import View, everywhere, view_of


def _is_tensor(type: Type) -> bool:
    return isinstance(type, TensorType)


def _parts(type: Type) -> tuple[Type, tuple[int, ...]]:
    assert isinstance(type, TensorType)
    if not type.is_static:
        raise UnsupportedError(f"has the type {type}, but loops need static shapes. Run specialize-shapes first.")
    return scalars.require_element(type), type.static_shape


class Conversion(Loops):
    def __init__(self, taken: set[str]) -> None:
        super().__init__()
        self.taken = taken
        """The names of the module's symbols."""
        self.globals: list[Op] = []
        self.constants: dict[Attribute, View] = {}
        self.buffers: dict[Expr, Buffer] = {}
        """For each tensor argument, and each variable that holds a tensor."""
        self.views: dict[Expr, View] = {}
        self.returned: set[Expr] = set()

    def function(self, nest: Nest) -> Nest:
        function, self.returned = nest.function, set(nest.results)
        with self._about(function.location, f"an argument of @{function.symbol}"):
            arguments = tuple(map(self._argument, nest.arguments))
        self._convert(nest.body)
        results: list[Expr] = []
        for result in nest.results:
            results.append(self._result(result, results) if _is_tensor(result.type) else self.saved(result))
        old = function.attrs.get("arg_attrs")
        items = old.items if isinstance(old, ArrayAttr) else [NO_ATTRS] * len(arguments)
        marks = [dict(each.entries) for each in items if isinstance(each, DictAttr)]
        for mark, before, after in zip(marks, nest.arguments, arguments, strict=True):
            mark.update({} if before is after else {READ_ONLY: UNIT})
        if any(marks):
            function = function.replace(attrs={"arg_attrs": marks})
        return Nest(function, arguments, tuple(self.statements), tuple(results))

    def _argument(self, argument: Buffer | Var) -> Buffer | Var:
        if isinstance(argument, Buffer) or not _is_tensor(argument.type):
            return argument
        element, shape = _parts(argument.type)
        value = Value(type := MemRefType(shape, element), argument.value.name)
        self.buffers[argument] = Buffer(value.name, element, tuple(map(as_expr, shape)), "argument", None, type, value)
        return self.buffers[argument]

    def _result(self, result: Expr, others: Sequence[Expr]) -> Expr:
        """Each result has memory of its own."""
        buffer = self.buffers.get(result)
        if buffer is None or not buffer.is_local or Whole(buffer) in others:
            self.assign(buffer := self.local("result", *_parts(result.type), freed=False), result)
        return Whole(buffer)

    @contextmanager
    def _about(self, location: Location, subject: str) -> Iterator[None]:
        self.location = location
        try:
            yield
        except UnsupportedError as error:
            if not error.names_op:
                error.message, error.names_op = f"{subject} {error.message}", True
            raise error.at(location) from None

    # Statements.

    def _convert(self, body: Body) -> None:
        for statement in body:
            self._forget(statement.writes if statement.bodies else frozenset())
            with self._about(statement.location, "this value"):
                self._statement(statement)
            self._forget(statement.writes)

    def _forget(self, written: frozenset[Buffer]) -> None:
        self.views = {expr: view for expr, view in self.views.items() if written.isdisjoint(expr.reads)}

    def _nested(self, body: Body, then: Callable[[], object] = tuple) -> Body:
        around = self.statements, self.views
        self.statements, self.views = [], dict(self.views)
        self._convert(body)
        then()
        converted, (self.statements, self.views) = tuple(self.statements), around
        return converted

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Declare(variable) if _is_tensor(variable.element):
                is_freed = variable[()] not in self.returned
                self.buffers[variable[()]] = self.local(variable.name, *_parts(variable.element), freed=is_freed)
            case Store(variable, _, value) if _is_tensor(value.type):
                if variable in value.reads:  # Later elements must not see the earlier ones change.
                    self.assign(new := self.local(None, *_parts(value.type)), value)
                    self.put(self.buffers[variable[()]], view_of(new))
                else:
                    self.assign(self.buffers[variable[()]], value)
            case Effect(op) if any(_is_tensor(value.type) for value in (*inputs(op), *op.results)):
                with self._about(op.location, f"'{op.name}'"):
                    self._effect(op, statement.args, [self.buffers.get(each[()], each) for each in statement.results])
            case While(before, condition, body):
                tests: list[Expr] = []
                before = self._nested(before, lambda: tests.append(self.saved(condition)))
                self.statements.append(statement.replace(before=before, condition=tests[0], body=self._nested(body)))
            case _:
                converted = with_bodies(with_expressions(statement, self.scalar), self._nested)
                self.statements.append(converted)

    def _effect(self, op: Op, args: Sequence[Expr], outs: Sequence[Buffer]) -> None:
        match op.name, args:
            case "loop.read_slice", [Whole(memref), *box]:
                where = views.in_box(op, outs[0].type.static_shape, self.operands(op, box))
                self.fill(outs[0], lambda at: Load(memref, where(at), location=op.location))
            case "loop.write_slice", [value, Whole(memref), *box]:
                x, *operands = self.operands(op, [value, *box])
                self.put(memref, x, views.in_box(op, x.shape, operands))
            case name, _ if name in loops.RULES:
                loops.RULES[name](self, op, outs, *self.operands(op, args, is_reread=name in loops.REREADING))
            case _:
                raise UnsupportedError("cannot become loops.")

    def assign(self, buffer: Buffer, expr: Expr) -> None:
        if isinstance(expr, Apply) and expr.name in loops.RULES and expr not in self.views:
            with self._about(expr.location, f"'{expr.name}'"):
                self._effect(_op_of(expr), expr.args, [buffer])
        else:
            self.put(buffer, self.view(expr))

    # Expressions.

    def operands(self, op: Op, args: Sequence[Expr], is_reread: bool = False) -> list[View]:
        for arg in args:
            x = self.view(arg)
            self.location = op.location
            self.views[arg] = self.stored(x, arg.type.scalar) if is_reread else x
        return [self.views[arg] for arg in args]

    def scalar(self, expr: Expr) -> Expr:
        return expr if isinstance(expr, Whole) else self.view(expr).at(())

    def saved(self, expr: Expr) -> Expr:
        """A scalar that is needed after the end of its body, where the buffers that it reads are freed."""
        if isinstance(x := self.scalar(expr), Whole) or all(buffer.is_variable for buffer in x.reads):
            return x
        self.fill(variable := self.local(None, x.type, ()), everywhere(x))
        return variable[()]

    def view(self, expr: Expr) -> View:
        if expr not in self.views:
            self.views[expr] = self._view(expr)
        return self.views[expr]

    def _view(self, expr: Expr) -> View:
        if expr in self.buffers:
            return view_of(self.buffers[expr])
        if isinstance(expr, Apply) and "constant" in expr.decl.traits and _is_tensor(expr.type):
            return self._constant(expr.attrs["value"])
        if isinstance(expr, Apply) and any(_is_tensor(part.type) for part in (expr, *expr.args)):
            with self._about(expr.location, f"'{expr.name}'"):
                return self._applied(expr, _op_of(expr))
        if not _is_tensor(expr.type):
            return View((), everywhere(with_parts(expr, tuple(map(self.scalar, expr.parts)))))
        if isinstance(expr, Number):
            return self._constant(expr.attribute)
        assert isinstance(expr, Choice)
        holds, a, b = map(self.view, expr.parts)
        return View(a.shape, lambda at: choice(holds.at(()), a.at(at), b.at(at)), is_cheap=False)

    def _applied(self, expr: Apply, op: Op) -> View:
        if op.name == "tensor.extract":
            x, *indices = self.operands(op, expr.args, is_reread=bool(shaped(op.operands[0]).rank))
            return View((), everywhere(x.at(tuple(index.at(()) for index in indices))))
        if op.name == "tensor.dim":
            sizes, axis = _parts(expr.args[0].type)[1], expr.args[1].number
            if axis is not None and 0 <= axis < len(sizes):
                return View((), everywhere(as_expr(sizes[axis])))
        if not _is_tensor(expr.type):
            raise UnsupportedError("cannot become loops.")
        element, shape = _parts(expr.type)
        if rule := scalars.rule_for(op):
            xs = self.operands(
                op, expr.args, is_reread=bool(shape) and any(not getattr(arg.type, "dims", ()) for arg in expr.args)
            )
            rule(op, *(Var(Value(arg.type.scalar)) for arg in expr.args))  # It refuses now, and not at its user.
            return View(shape, cache(lambda at: rule(op, *(x.at(at if x.shape else ()) for x in xs))), is_cheap=False)
        if op.name in views.RULES:
            return View(shape, cache(views.RULES[op.name](op, *self.operands(op, expr.args, is_reread=True))))
        self._effect(op, expr.args, [buffer := self.local(expr.hint, element, shape)])
        return view_of(buffer)

    def _constant(self, attribute: Attribute) -> View:
        if not isinstance(attribute, DenseAttr):
            raise UnsupportedError("is a constant whose elements are not in this module.")
        element, shape = _parts(attribute.type)
        if attribute.is_splat or not shape:
            return View(shape, everywhere(constant(attribute.data.reshape(())[()], element)))
        if attribute not in self.constants:
            self.taken.add(name := next(name for n in count() if (name := f"constant_{n}") not in self.taken))
            type = MemRefType(shape, element)
            attrs = {"sym_name": name, "sym_visibility": "private", "type": type, "initial_value": attribute}
            self.globals.append(Builder(self.location).create("memref.global", attrs={**attrs, "constant": True}))
            self.constants[attribute] = view_of(Buffer(name, element, tuple(map(as_expr, shape)), "global", None, type))
        return self.constants[attribute]


def _op_of(expr: Apply) -> Op:
    operands = tuple(Value(arg.type) for arg in expr.args)
    return Op(expr.decl, operands, (Value(expr.type),), expr.attrs, location=expr.location)
