"""The function that a caller enters: its arguments from their examples, its body, and its results."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType

from tensorlab import ir
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.dispatch import UntaggedError
from tensorlab.frontends.python.primitives import convert, with_sign, without_sign
from tensorlab.frontends.python.source import Function
from tensorlab.frontends.python.statements import Call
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
    numpy_kind,
    require_plain,
)
from tensorlab.frontends.python.variables import leaves
from tensorlab.frontends.python.views import in_memory, read
from tensorlab.ir import Builder, Module, ShapedType, UnsupportedError, Value, index, type_of_dtype
from tensorlab.ir.display import as_type


def read_function(fn: object, examples: Sequence[object]) -> Module:
    """The program as the source states it, before SSA."""
    fn = getattr(fn, "py_func", fn)  # What Numba's decorators wrap.
    if not isinstance(fn, FunctionType):
        raise UnsupportedError(f"from_python needs a function defined with def, not {describe(fn)}.")
    function = Function(fn)
    try:
        return _read_with_fewest_choices(function, examples, has_tags=False)
    except UntaggedError:  # Few functions need tags, and they lengthen the program.
        return _read_with_fewest_choices(function, examples, has_tags=True)


def _read_with_fewest_choices(function: Function, examples: Sequence[object], has_tags: bool) -> Module:
    place = function.place(function.node)
    module = _read(code := Code(place, avoids_copies=False, has_tags=has_tags), function, examples)
    if code.copies.fault():  # Copies give the shorter program, so they are tried first.
        module = _read(code := Code(place, avoids_copies=True, has_tags=has_tags), function, examples)
    if fault := code.copies.fault():
        raise fault
    return module


def _read(code: Code, function: Function, examples: Sequence[object]) -> Module:
    place = code.location
    with code.at(place):
        parameters = function.node.args.posonlyargs + function.node.args.args
        if len(examples) > len(parameters):
            wanted = ir.counted(len(parameters), "argument")
            raise UnsupportedError(f"'{function.name}' takes {wanted} by name, but has examples for {len(examples)}.")
        args = []
        for parameter, example in zip(parameters, examples, strict=False):
            with code.at(function.place(parameter)), code.inside(code.prologue):
                args.append(_argument(code, parameter.arg, example))
        try:
            returned = Call(code, function).run(args, {})
        except RecursionError:
            raise UnsupportedError(f"'{function.name}' is nested too deeply.") from None
        with code.at(function.place(function.node.body[-1])):
            results = [] if returned is None else [_result(code, leaf) for leaf in leaves(returned)]
            code.finish(code.entry, "func.return", *results)
    ops = code.close(code.entry, place).entry.ops
    used = ir.use_counts(ops)  # A loop that was read again has left slots of narrower types behind.
    slots = [op for memref, made in code.slots.items() if memref in used for op in made]
    body = ir.Block((*code.prologue.ops, *slots, *ops), code.prologue.args)
    marks = [{READ_ONLY: ir.UNIT} if isinstance(arg, View) and not arg.buffer.writes else {} for arg in args]
    attrs = {"sym_name": function.name, "function_type": ir.FunctionType(ir.types_of(body.args), ir.types_of(results))}
    b = Builder(place)
    b.ops += code.globals
    b.create("func.func", attrs=attrs | ({"arg_attrs": marks} if any(marks) else {}), regions=[ir.Region((body,))])
    return b.module()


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


def _result(code: Code, x: Object) -> Value:
    if not is_array(x):
        return with_sign(code, convert(code, x, kind_of(x)))
    if isinstance(x, View) and not (x.axes and x == x.buffer.whole and x.buffer.born):
        x = read(code, x)  # Only all of an array of the function's own is returned as it is.
    return in_memory(code, x).buffer.memref if is_array(x) else _result(code, x)
