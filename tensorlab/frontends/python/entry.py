"""The function that a caller enters: its arguments from their examples, its body, and its results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import FunctionType

from tensorlab import ir
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.dispatch import UntaggedError
from tensorlab.frontends.python.primitives import convert, with_sign, without_sign
from tensorlab.frontends.python.source import Function
from tensorlab.frontends.python.statements import Inliner
from tensorlab.frontends.python.values import (
    KNOWN_NUMBERS,
    Buffer,
    Kind,
    Number,
    Object,
    Size,
    View,
    describe,
    is_array,
    kind_of,
    leaves,
    numpy_kind,
    require_plain,
)
from tensorlab.frontends.python.varying import assign, varies
from tensorlab.frontends.python.views import in_memory, read
from tensorlab.ir import Builder, Module, ShapedType, UnsupportedError, Value, index, type_of_dtype
from tensorlab.ir.display import as_type


def read_function(fn: object, examples: Sequence[object]) -> Module:
    """The program as the source states it, before SSA."""
    return _Examples(source_of(fn), examples).read()


def source_of(fn: object) -> Function:
    fn = getattr(fn, "py_func", fn)  # What `tl.jit` and Numba's decorators wrap.
    if not isinstance(fn, FunctionType):
        raise UnsupportedError(f"from_python needs a function defined with def, not {describe(fn)}.")
    return Function(fn)


class Boundary(ABC):
    """How a function's arguments come in and its results go out. The function may be read several times."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.arguments: list[Object] = []
        """What each of the program's arguments stands for."""

    @abstractmethod
    def enter(self, code: Code) -> tuple[Sequence[Object], dict[str, Object]]:
        """What to call the function with, by position and by keyword."""

    @abstractmethod
    def leave(self, code: Code, returned: Object) -> list[Value]:
        """The program's results."""

    def argument(self, code: Code, name: str, example: object) -> Object:
        """Gives the program one more."""
        with code.inside(code.prologue):
            self.arguments.append(_argument(code, name, example))
        return self.arguments[-1]

    def read(self) -> Module:
        try:
            return self._read_with_fewest_choices(has_tags=False)
        except UntaggedError:  # Few functions need tags, and they lengthen the program.
            return self._read_with_fewest_choices(has_tags=True)

    def _read_with_fewest_choices(self, has_tags: bool) -> Module:
        place = self.function.place(self.function.node)
        module = self._read(code := Code(place, avoids_copies=False, has_tags=has_tags))
        if code.copies.fault():  # Copies give the shorter program, so they are tried first.
            module = self._read(code := Code(place, avoids_copies=True, has_tags=has_tags))
        if fault := code.copies.fault():
            raise fault
        return module

    def _read(self, code: Code) -> Module:
        function, place, self.arguments = self.function, code.location, []
        with code.at(place):
            args, keywords = self.enter(code)
            try:
                returned = Inliner(code, function).run(args, keywords)
            except RecursionError:
                raise UnsupportedError(f"'{function.name}' is nested too deeply.") from None
            with code.at(function.place(function.node.body[-1])):
                code.finish(code.entry, "func.return", *(results := self.leave(code, returned)))
        ops = code.close(code.entry, place).entry.ops
        used = ir.use_counts(ops)  # A loop that was read again has left slots of narrower types behind.
        slots = [op for memref, made in code.slots.items() if memref in used for op in made]
        body = ir.Block((*code.prologue.ops, *slots, *ops), code.prologue.args)
        marks = [{READ_ONLY: ir.UNIT} if isinstance(x, View) and not x.buffer.writes else {} for x in self.arguments]
        type = ir.FunctionType(ir.types_of(body.args), ir.types_of(results))
        attrs = {"sym_name": function.name, "function_type": type} | ({"arg_attrs": marks} if any(marks) else {})
        b = Builder(place)
        b.ops += code.globals
        b.create("func.func", attrs=attrs, regions=[ir.Region((body,))])
        return b.module()


class _Examples(Boundary):
    """A number or an array for each of the first parameters."""

    def __init__(self, function: Function, examples: Sequence[object]) -> None:
        super().__init__(function)
        self.examples = examples

    def enter(self, code: Code) -> tuple[Sequence[Object], dict[str, Object]]:
        function, examples = self.function, self.examples
        parameters = function.node.args.posonlyargs + function.node.args.args
        if len(examples) > len(parameters):
            wanted = ir.counted(len(parameters), "argument")
            raise UnsupportedError(f"'{function.name}' takes {wanted} by name, but has examples for {len(examples)}.")
        for parameter, example in zip(parameters, examples, strict=False):
            with code.at(function.place(parameter)):
                self.argument(code, parameter.arg, example)
        return self.arguments, {}

    def leave(self, code: Code, returned: Object) -> list[Value]:
        return [] if returned is None else [result_of(code, leaf) for leaf in leaves(returned)]


def _signature(name: str, example: object) -> tuple[Kind, ir.Shape | None]:
    """The kind of an argument, and its shape if it is an array."""
    if isinstance(example, str | ir.Type):
        type = as_type(example)
        return numpy_kind(type.dtype), type.shape if isinstance(type, ShapedType) else None
    if isinstance(example, KNOWN_NUMBERS):
        return kind_of(example), None
    if hasattr(example, "shape") and hasattr(example, "dtype"):
        require_plain(name, example)
        return numpy_kind(example.dtype), tuple(size if isinstance(size, int) else None for size in example.shape)
    wanted = 'a number, an array or a type such as "memref<?x4xf32>"'
    raise UnsupportedError(f"the example for '{name}' must be {wanted}, not {describe(example)}.")


def _argument(code: Code, name: str, example: object) -> Number | View:
    kind, dims = _signature(name, example)
    element = type_of_dtype(kind.dtype)
    value = Value(element if dims is None else ir.MemRefType(dims, element), name)
    code.prologue.args += (value,)
    if dims is None:
        return without_sign(code, value, kind)
    shape: list[Size] = []
    for axis, size in enumerate(dims):
        shape.append(code.emit("memref.dim", value, code.constant(axis, index)) if size is None else size)
    code.bounds.sizes.update(size for size in shape if isinstance(size, Value))
    return Buffer(value, kind, tuple(shape)).whole


def result_of(code: Code, x: Object) -> Value:
    if not is_array(x):
        return with_sign(code, convert(code, x, kind_of(x)))
    if isinstance(x, View) and not (x.axes and x == x.buffer.whole and x.buffer.born):
        if varies(code, x):
            assign(code, exact := code.allocate(x.kind, x.shape).whole, x)
            return exact.buffer.memref
        x = read(code, x)  # Only all of an array of the function's own is returned as it is.
    return in_memory(code, x).buffer.memref if is_array(x) else result_of(code, x)
