"""Rewrites a nest whose values may be tensors into one whose values are all scalars."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import count

from tensorlab.conversions.stablehlo_to_affine import loops, scalars, sizes, tensors
from tensorlab.conversions.stablehlo_to_affine.loops import Loops
from tensorlab.conversions.stablehlo_to_affine.tensors import Shape, Tensor, everywhere, sizes_of, tensor_in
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
from tensorlab.loops import (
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
    uncast,
)
from tensorlab.loops.arithmetic import args_of, choice
from tensorlab.loops.reading import memref_argument
from tensorlab.loops.rewriting import with_bodies, with_expressions, with_parts
from tensorlab.loops.statements import inputs, op_of
from tensorlab.passes.meanings import require_traceable


def _is_tensor(type: Type) -> bool:
    return isinstance(type, TensorType)


class Conversion:
    """Of one function. It decides where each tensor lives, and has `b` collect the statements."""

    def __init__(self, taken: set[str]) -> None:
        self.b = Loops()
        self.taken = taken
        """The names of the module's symbols."""
        self.globals: list[Op] = []
        self.constants: dict[Attribute, Tensor] = {}
        self.buffers: dict[Expr, Buffer] = {}
        """For each tensor argument, and each variable that holds a tensor."""
        self.tensors: dict[Expr, Tensor] = {}
        self.returned: set[Expr] = set()
        self.steady: set[Buffer] = set()
        self.unsized: set[Buffer] = set()
        """The present body's variables that get their buffer once their value gives them sizes."""

    def function(self, nest: Nest) -> Nest:
        self.steady = sizes.steady_variables(nest)
        nest = sizes.with_shapes_listed(nest, self.steady)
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
        return Nest(function, arguments, tuple(self.b.statements), tuple(results))

    def _argument(self, argument: Buffer | Var) -> Buffer | Var:
        if isinstance(argument, Buffer) or not _is_tensor(argument.type):
            return argument
        type = MemRefType(sizes.stated(argument.type), argument.type.scalar)
        self.buffers[argument] = memref_argument(Value(type, argument.value.name))
        return self.buffers[argument]

    def _result(self, result: Expr, others: Sequence[Expr]) -> Expr:
        """Each result has memory of its own."""
        buffer = self.buffers.get(result)
        if buffer is None or not buffer.is_local or Whole(buffer) in others:
            self.assign(buffer := self.b.local("result", result.type.scalar, self._shape(result), False), result)
        return Whole(buffer)

    @contextmanager
    def _about(self, location: Location, subject: str) -> Iterator[None]:
        self.b.location = location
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
        self.tensors = {expr: tensor for expr, tensor in self.tensors.items() if written.isdisjoint(expr.reads)}

    def _nested(self, body: Body, then: Callable[[], object] = tuple) -> Body:
        def add() -> None:
            self._convert(body)
            then()

        around = self.tensors, self.unsized
        self.tensors, self.unsized = dict(self.tensors), set()
        converted = self.b.apart(add)
        self.tensors, self.unsized = around
        return converted

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Declare(variable) if sizes.is_dynamic(variable.element):
                self.unsized.add(variable)
            case Declare(variable) if _is_tensor(variable.element):
                self._declare(variable, sizes.static(variable.element))
            case Store(variable, _, value) if sizes.is_dynamic(value.type):
                self.assign(self._buffers_for([variable], self._shape(value))[0], value)
            case Store(variable, _, value) if _is_tensor(value.type):
                if variable in value.reads:  # Later elements must not see the earlier ones change.
                    self.assign(new := self.b.local(None, value.type.scalar, sizes.static(value.type)), value)
                    self.b.put(self.buffers[variable[()]], tensor_in(new))
                else:
                    self.assign(self.buffers[variable[()]], value)
            case Effect(op) if any(_is_tensor(value.type) for value in (*inputs(op), *op.results)):
                with self._about(op.location, f"'{op.name}'"):
                    self._effect(op, statement.args, partial(self._buffers_for, statement.results))
            case While(before, condition, body):
                tests: list[Expr] = []
                before = self._nested(before, lambda: tests.append(self.saved(condition)))
                self.b.statements.append(statement.replace(before=before, condition=tests[0], body=self._nested(body)))
            case _:
                converted = with_bodies(with_expressions(statement, self.scalar), self._nested)
                self.b.statements.append(converted)

    def _declare(self, variable: Buffer, shape: Shape) -> None:
        is_freed = variable[()] not in self.returned
        self.buffers[variable[()]] = self.b.local(variable.name, variable.element.scalar, shape, is_freed)

    def _buffers_for(self, variables: Sequence[Buffer], shape: Shape) -> list[Buffer]:
        """A variable that a loop or a branch sets could change its sizes, which a buffer cannot."""
        for variable in variables:
            if variable in self.unsized:
                self.unsized.remove(variable)
                self._declare(variable, shape)
            elif sizes.is_dynamic(variable.element):
                raise sizes.needs_static(variable.element)
        return [self.buffers[variable[()]] for variable in variables]

    def _effect(self, op: Op, args: Sequence[Expr], outs: Callable[[Shape], Sequence[Buffer]]) -> None:
        """`outs` gives the buffers for results of a shape."""
        match op.name, [*map(uncast, args)]:
            case "loop.read_slice", [Whole(memref), *box]:
                scalars.require_element(op.result.type)
                shape, where = tensors.in_box(op, op.result, self.operands(op, box))
                self.b.fill(outs(self._steadied(shape))[0], lambda at: Load(memref, where(at), location=op.location))
            case "loop.write_slice", [value, Whole(memref), *box]:
                x, *operands = self.operands(op, [value, *box])
                shape, where = tensors.in_box(op, op["value"], operands)
                self.b.put(memref, x._replace(shape=sizes.agreed(self.b, x.shape, sizes_of(shape))), where)
            case name, _ if name in loops.RULES:
                xs = self.operands(op, args, is_reread=name in loops.REREADING)
                loops.RULES[name](self.b, op, outs(sizes.of_result(self.b, op, xs)), *xs)
            case _:
                require_traceable(op)
                raise UnsupportedError("cannot become loops.")

    def assign(self, buffer: Buffer, expr: Expr) -> None:
        if isinstance(expr, Apply) and expr.name in loops.RULES and expr not in self.tensors:
            with self._about(expr.location, f"'{expr.name}'"):
                self._effect(op_of(expr), expr.args, lambda shape: [buffer])
        else:
            self.b.put(buffer, self.tensor(expr))

    # Sizes.

    def _shape(self, expr: Expr) -> Shape:
        return self.tensor(expr).shape if sizes.is_dynamic(expr.type) else sizes.static(expr.type)

    def _steadied(self, shape: Sequence[Expr]) -> Shape:
        """A buffer's sizes must stay what they were when it was made."""

        def steadied(size: Expr) -> Expr:
            if self.steady.issuperset(size.reads):
                return size
            self.b.fill(variable := self.b.local("size", size.type, ()), everywhere(size))
            self.steady.add(variable)
            return variable[()]

        return sizes_of(map(steadied, shape))

    def _listed(self, op: Op, shape: Expr) -> Shape:
        typed = sizes.stated(op.result.type)
        entries = [*map(self.scalar, args_of(shape, "tensor.from_elements"))]
        entries = entries or [self.tensor(shape).at((as_expr(axis),)) for axis in range(len(typed))]
        listed = self._steadied([*map(scalars.subscript, entries)])
        return sizes.agreed(self.b, listed, typed)

    # Expressions.

    def operands(self, op: Op, args: Sequence[Expr], is_reread: bool = False) -> list[Tensor]:
        for arg in args:
            x = self.tensor(arg)
            self.b.location = op.location
            self.tensors[arg] = self.b.stored(x, arg.type.scalar) if is_reread else x
        return [self.tensors[arg] for arg in args]

    def scalar(self, expr: Expr) -> Expr:
        return expr if isinstance(expr, Whole) else self.tensor(expr).at(())

    def saved(self, expr: Expr) -> Expr:
        """A scalar that is needed after the end of its body, where the buffers that it reads are freed."""
        if isinstance(x := self.scalar(expr), Whole) or all(buffer.is_variable for buffer in x.reads):
            return x
        self.b.fill(variable := self.b.local(None, x.type, ()), everywhere(x))
        return variable[()]

    def tensor(self, expr: Expr) -> Tensor:
        if expr not in self.tensors:
            self.tensors[expr] = self._tensor(expr)
        return self.tensors[expr]

    def _tensor(self, expr: Expr) -> Tensor:
        if expr in self.buffers:
            return tensor_in(self.buffers[expr])
        if isinstance(expr, Apply) and "constant" in expr.decl.traits and _is_tensor(expr.type):
            return self._constant(expr.attrs["value"])
        if isinstance(expr, Apply) and any(_is_tensor(part.type) for part in (expr, *expr.args)):
            with self._about(expr.location, f"'{expr.name}'"):
                return self._applied(expr, op_of(expr))
        if not _is_tensor(expr.type):
            return Tensor((), everywhere(with_parts(expr, tuple(map(self.scalar, expr.parts)))))
        if isinstance(expr, Number):
            return self._constant(expr.attribute)
        assert isinstance(expr, Choice)
        shape, (holds, a, b) = sizes.static(expr.type), map(self.tensor, expr.parts)
        return Tensor(shape, lambda at: choice(holds.at(()), a.at(at), b.at(at)), is_cheap=False)

    def _applied(self, expr: Apply, op: Op) -> Tensor:
        if op.name == "tensor.extract":
            x, *indices = self.operands(op, expr.args, is_reread=bool(shaped(op.operands[0]).rank))
            return Tensor((), everywhere(x.at(tuple(index.at(()) for index in indices))))
        if op.name == "tensor.dim":
            shape, axis = self._shape(expr.args[0]), expr.args[1].number
            if axis is not None and 0 <= axis < len(shape):
                return Tensor((), everywhere(as_expr(shape[axis])))
        if not _is_tensor(expr.type):
            raise UnsupportedError("cannot become loops.")
        has_axes = bool(sizes.stated(expr.type))
        if rule := scalars.rule_for(op):
            repeats = has_axes and any(not getattr(arg.type, "dims", ()) for arg in expr.args)
            xs = self.operands(op, expr.args, is_reread=repeats)
            rule(op, *(Var(Value(arg.type.scalar)) for arg in expr.args))  # It refuses now, and not at its user.
            formula = cache(lambda at: rule(op, *(x.at(at if x.shape else ()) for x in xs)))
            return Tensor(sizes.of_result(self.b, op, xs), formula, is_cheap=False)
        if op.name in tensors.RULES:
            xs = self.operands(op, expr.args[:1] if op.name in sizes.RESHAPING else expr.args, is_reread=True)
            if op.name in sizes.RESHAPING:
                wanted = self._listed(op, expr.args[1]) if expr.args[1:] else sizes.static(expr.type)
                xs.append(Tensor(wanted, everywhere(as_expr(0))))
            return Tensor(sizes.of_result(self.b, op, xs), cache(tensors.RULES[op.name](op, *xs)))
        outs: list[Buffer] = []

        def declare(shape: Shape) -> list[Buffer]:
            outs.append(self.b.local(expr.hint, expr.type.scalar, shape))
            return outs

        self._effect(op, expr.args, declare)
        return tensor_in(outs[0])

    def _constant(self, attribute: Attribute) -> Tensor:
        if not isinstance(attribute, DenseAttr):
            raise UnsupportedError("is a constant whose elements are not in this module.")
        element, shape = attribute.type.scalar, sizes.static(attribute.type)
        if attribute.is_splat or not shape:
            return Tensor(shape, everywhere(scalars.literal(attribute.data.reshape(())[()], element)))
        if attribute not in self.constants:
            self.taken.add(name := next(name for n in count() if (name := f"constant_{n}") not in self.taken))
            type = MemRefType(shape, element)
            attrs = {"sym_name": name, "sym_visibility": "private", "type": type, "initial_value": attribute}
            self.globals.append(Builder(self.b.location).create("memref.global", attrs={**attrs, "constant": True}))
            buffer = Buffer(name, element, tuple(map(as_expr, shape)), "global", declared=type)
            self.constants[attribute] = tensor_in(buffer)
        return self.constants[attribute]
