"""Reading expressions."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from types import FunctionType, NoneType

import numpy as np

from tensorlab.frontends.python import arrays, gradients, reductions
from tensorlab.frontends.python.arithmetic import OPERATOR_OF, apply_operator, truth
from tensorlab.frontends.python.complexes import PARTS
from tensorlab.frontends.python.frame import Frame
from tensorlab.frontends.python.library import ATTRIBUTES, QUERIES, SCALAR_FUNCTIONS
from tensorlab.frontends.python.liveness import Scope, free_names
from tensorlab.frontends.python.nested import Inline, Nested, consumes, of_comprehension, of_lambda
from tensorlab.frontends.python.primitives import Primitives, convert
from tensorlab.frontends.python.routines import METHODS, Routines, is_routine
from tensorlab.frontends.python.routines.arguments import Call
from tensorlab.frontends.python.routines.grids import grid, is_grid
from tensorlab.frontends.python.selections import is_advanced, is_boolean, select, select_flat
from tensorlab.frontends.python.source import is_definition
from tensorlab.frontends.python.unions import TAG, hold, holding
from tensorlab.frontends.python.values import (
    BOOL,
    INT,
    KNOWN_NUMBERS,
    List,
    Method,
    Number,
    Object,
    View,
    are_alike,
    describe,
    is_array,
    is_known,
    kind_of,
    leaves,
    limit_of,
    sequence_like,
)
from tensorlab.frontends.python.variables import Slot, flag_of
from tensorlab.frontends.python.views import in_memory, parts_of, read, subscript
from tensorlab.ir import UnsupportedError, suggestion

_LIBRARIES = {*sys.stdlib_module_names, "jax", "numpy", "scipy", "tensorlab"}
"""Their functions are not helpers to be read."""

_PLAIN = (View, Slot, Number, NoneType, str, *KNOWN_NUMBERS)
"""A name that holds anything else, such as an inner function, may lead to arrays that the source does not mention."""

_CONSTRUCTS = {
    **dict.fromkeys(["Set", "SetComp"], "a set"),
    **dict.fromkeys(["Dict", "DictComp"], "a dict"),
    **dict.fromkeys(["Import", "ImportFrom"], "an import inside a function"),
    **dict.fromkeys(["Try", "TryStar"], "'try'"),
    "ClassDef": "a class",
    "Delete": "'del' of an item",
    "GeneratorExp": "a generator, except as the only argument of sum, min, max, any, all, list or tuple,",
    "JoinedStr": "an f-string",
    "NamedExpr": "':='",
    "Starred": "'*' here",
}


def unsupported(node: ast.AST) -> UnsupportedError:
    name = type(node).__name__
    return UnsupportedError(f"{_CONSTRUCTS.get(name, repr(name.lower()))} is not supported by from_python.")


def _is_helper(function: FunctionType) -> bool:
    return is_definition(function) or (function.__module__ or "").partition(".")[0] not in _LIBRARIES


def is_table(items: tuple[Object, ...]) -> bool:
    """Whether a run-time subscript can pick among them: they are numbers, or tuples of numbers that are all alike."""
    if items and all(are_alike(x, items[0]) for x in items):
        return all(map(is_table, zip(*items, strict=True)))
    return bool(items) and all(isinstance(x, (Number, *KNOWN_NUMBERS)) and not is_array(x) for x in items)


class Expressions:
    def __init__(self, frame: Frame, inline: Inline) -> None:
        self.frame, self.code, self.inline = frame, frame.code, inline
        self.routines = Routines(self.code, inline)
        self._masks: dict[str, tuple[int, list[Object], View]] = {}
        """By its text: when a mask was last computed, what its names were bound to, and the mask."""

    def evaluate(self, node: ast.expr) -> Object:
        with self.frame.at(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Object:
        code = self.code
        match node:
            case ast.Constant(value):
                return code.capture("constant", value)
            case ast.Name(name):
                return self._look_up(name)
            case ast.Tuple(items):
                return self.items(items)
            case ast.List(items):
                return List(self.items(items))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.evaluate(part) for part in (lower, upper, step)))
            case ast.Attribute(owner, name):
                return self._attribute(self.evaluate(owner), name)
            case ast.Subscript(ast.Attribute(owner, name), key) if name in PARTS:
                return self._item_of_part(self.evaluate(owner), name, self.key(key))
            case ast.Subscript(ast.Attribute(owner, "flat"), key):
                picked = select_flat(code, in_memory(code, self.evaluate(owner)), self.key(key))
                return read(code, picked) if isinstance(picked, View) else picked.read(code)
            case ast.Subscript(owner, key):
                return self.item(self.evaluate(owner), self.key(key))
            case ast.UnaryOp(ast.Not(), operand):
                return apply_operator(code, operator.xor, self.test(operand), True)
            case ast.UnaryOp(op, operand):
                return apply_operator(code, OPERATOR_OF[type(op)], self.evaluate(operand))
            case ast.BinOp(ast.Name(name) as left, ast.Mult() as op, ast.Name(other) as right) if name == other:
                square = self.binary(op, self.evaluate(left), self.evaluate(right))
                is_float = isinstance(square, Number) and square.kind.dtype.kind == "f"
                return replace(square, is_natural=True) if is_float else square
            case ast.BinOp(left, op, right):
                return self.binary(op, self.evaluate(left), self.evaluate(right))
            case ast.Compare(left, ops, others):
                return self._chain(self.evaluate(left), ops, others)
            case ast.BoolOp(op, operands):
                return self._short_circuit(op, operands, self.evaluate)
            case ast.IfExp(test, body, orelse):
                return self.choose(self.test(test), partial(self.evaluate, body), partial(self.evaluate, orelse))
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return self.closure(of_lambda(node), node)
            case ast.ListComp():
                return self._comprehension(node, list)
        raise unsupported(node)

    def items(self, nodes: Sequence[ast.expr]) -> tuple[Object, ...]:
        items: list[Object] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.unpacked(self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return tuple(items)

    def unpacked(self, x: Object) -> tuple[Object, ...]:
        if isinstance(x, tuple):
            return x
        if not (is_array(x) and x.shape and isinstance(x.shape[0], int)):
            raise UnsupportedError(f"cannot unpack {describe(x)}.")
        view = in_memory(self.code, x)
        return tuple(self.item(view, at) for at in range(x.shape[0]))

    # Names and their parts.

    def _look_up(self, name: str) -> Object:
        if name in self.frame.names:
            if (flag := self.frame.names.get(flag_of(name), True)) is not True:
                is_assigned = convert(self.code, self.frame.variables.value(flag), BOOL)
                self.code.cf.assert_(is_assigned.value, msg=f"'{name}' is read before it is assigned")
            return self.frame.variables.value(self.frame.names[name])
        if name in self.frame.function.locals:
            raise UnsupportedError(f"'{name}' is read before it is assigned.")
        return self.code.look_up(self.frame.function.function, name, self.frame.function.lookup(name))

    def _attribute(self, owner: Object, name: str) -> Object:
        if isinstance(owner, Number | View):
            if name in ATTRIBUTES:
                return ATTRIBUTES[name](self.code, owner)
            if name in METHODS:
                return Method(name, owner)
            hint = suggestion(name, [*ATTRIBUTES, *METHODS], ".")
            raise UnsupportedError(f"'.{name}' is not supported by from_python.{hint}")
        if isinstance(owner, KNOWN_NUMBERS) and name in METHODS:
            return Method(name, owner)
        if not hasattr(owner, name):
            raise UnsupportedError(f"{describe(owner)} has no attribute '{name}'.{suggestion(name, dir(owner))}")
        return self.code.look_up(owner, name, partial(getattr, owner, name))

    def key(self, node: ast.expr) -> Object:
        """A subscript. A mask that is spelled twice, as in `a[a < 0] = -a[a < 0]`, is computed once."""
        if isinstance(node, ast.Tuple) and not any(isinstance(part, ast.Starred) for part in node.elts):
            return tuple(map(self.key, node.elts))
        if not isinstance(node, ast.Compare | ast.BinOp | ast.UnaryOp | ast.Call):
            return self.evaluate(node)
        code, text, now = self.code, ast.dump(node), self.code.clock
        bindings = [self.frame.names.get(each.id) for each in ast.walk(node) if isinstance(each, ast.Name)]
        if not all(isinstance(leaf, _PLAIN) for leaf in leaves(bindings)):
            return self.evaluate(node)
        if text in self._masks:
            since, before, mask = self._masks[text]
            buffers = [leaf.buffer for leaf in leaves(bindings) if isinstance(leaf, View)]
            is_unchanged = all(map(operator.is_, before, bindings)) and code.formulas.holds(since + 1, *buffers)
            if is_unchanged and code.sees(mask.buffer.memref):
                return mask
        if is_boolean(key := self.evaluate(node)) and is_array(key):
            key = in_memory(code, key)
            self._masks |= {text: (now, bindings, key)} if key.buffer.born > now else {}
        return key

    def _item_of_part(self, owner: Object, name: str, key: Object) -> Object:
        """`z.real[i]` is read as `z[i].real`, which takes no copy of the other elements."""
        if is_array(owner):
            return self._attribute(self.item(owner, key), name)
        return self.item(self._attribute(owner, name), key)

    def item(self, owner: Object, key: Object) -> Object:
        if isinstance(owner, gradients.Gradients):
            return owner.of(self.code, key)
        if is_grid(owner):
            return grid(self.code, self.routines, owner, key)
        if isinstance(owner, tuple) and isinstance(key, Number) and not key.shape and is_table(owner):
            return self._pick(owner, convert(self.code, key, INT) if is_boolean(key) else key)
        if isinstance(owner, tuple | dict | range):
            try:
                item = self.code.capture("item", owner[key])
                return List(item) if isinstance(owner, List) and isinstance(key, slice) else item
            except (LookupError, TypeError, ValueError):
                raise UnsupportedError(f"{describe(owner)} has no item {describe(key)}.") from None
        if is_advanced(key):
            return select(self.code, in_memory(self.code, owner), key).read(self.code)
        view = subscript(self.code, in_memory(self.code, owner), key)
        keeps_view = view.axes or any(part is ... for part in parts_of(key))
        return view if keeps_view else self._element(view)

    def _element(self, view: View) -> Object:
        """One that is read again unchanged is seen to be equal, and so are the lengths of slices up to it."""
        number, code = read(self.code, view), self.code
        state = view.buffer, len(view.buffer.writes), *code.copies.loops[-1:]
        code.bounds.identify(number.value, state, *view.offsets)
        return number

    def _pick(self, numbers: tuple[Object, ...], at: Number) -> Object:
        if isinstance(numbers[0], tuple):
            return sequence_like(numbers[0], (self._pick(column, at) for column in zip(*numbers, strict=True)))
        code, kind = self.code, holding(numbers)
        held = [x if is_known(x) and not kind.cases else hold(code, x, kind) for x in numbers]
        picked = convert(code, self.item(arrays.array(code, tuple(held), kind.dtype), at), kind)
        tags = tuple(Number(x.tag, TAG) for x in held if isinstance(x, Number) and x.tag)
        if len(tags) == len(held):
            picked = replace(picked, tag=self.item(arrays.array(code, tags), at).value)
        return replace(picked, limit=max(map(limit_of, numbers)))

    # Operators.

    def binary(self, op: ast.operator, left: Object, right: Object) -> Object:
        if isinstance(op, ast.MatMult):
            return reductions.matmul(self.code, left, right)
        if isinstance(op, ast.Add) and isinstance(left, tuple) and isinstance(right, tuple):
            return List(left + right) if isinstance(left, List) else left + right
        return apply_operator(self.code, OPERATOR_OF[type(op)], left, right)

    def _compare(self, op: ast.cmpop, left: Object, right: Object) -> Object:
        apply = partial(apply_operator, self.code)
        if isinstance(op, ast.IsNot | ast.NotIn):
            opposite = ast.Is() if isinstance(op, ast.IsNot) else ast.In()
            return apply(operator.xor, self._compare(opposite, left, right), True)
        if isinstance(op, ast.Is):
            if left is not None and right is not None:
                raise UnsupportedError("'is' is supported only with None. Use ==.")
            return left is right
        if isinstance(op, ast.In):
            tests = (truth(self.code, self._compare(ast.Eq(), left, each)) for each in self.unpacked(right))
            return reduce(partial(apply, operator.or_), tests, False)
        if isinstance(op, ast.Eq | ast.NotEq) and isinstance(left, tuple) and isinstance(right, tuple):
            tests = (truth(self.code, self._compare(ast.Eq(), a, b)) for a, b in zip(left, right, strict=False))
            equal = reduce(partial(apply, operator.and_), tests, are_alike(left, right))
            return equal if isinstance(op, ast.Eq) else apply(operator.xor, equal, True)
        is_broadcast = all(isinstance(left, kind) or isinstance(right, kind) for kind in (tuple, np.generic))
        if is_known((left, right)) and isinstance(op, ast.Eq | ast.NotEq) and not is_broadcast:
            return OPERATOR_OF[type(op)](left, right)
        return apply(OPERATOR_OF[type(op)], left, right)

    def _chain(self, left: Object, ops: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Object:
        right = self.evaluate(others[0])
        holds = self._compare(ops[0], left, right)
        if len(ops) == 1:
            return holds
        rest = partial(self._chain, right, ops[1:], others[1:])
        return self._unless(ast.And(), holds, rest, all(map(self._is_harmless, others[1:])))

    def test(self, node: ast.expr) -> bool | Number:
        """A condition. Only its truth matters, so the operands of `and` and `or` need no common type."""
        with self.frame.at(node):
            if isinstance(node, ast.BoolOp):
                return truth(self.code, self._short_circuit(node.op, node.values, self.test))
            return truth(self.code, self.evaluate(node))

    def _short_circuit(self, op: ast.boolop, operands: Sequence[ast.expr], evaluate: Callable[..., Object]) -> Object:
        result = evaluate(operands[0])
        for operand in operands[1:]:
            is_plain = isinstance(operand, ast.Compare) and self._is_harmless(operand)
            result = self._unless(op, result, partial(evaluate, operand), is_plain)
        return result

    def _unless(self, op: ast.boolop, first: Object, second: Callable[[], Object], is_plain: bool) -> Object:
        """`first and second()`, or `first or second()`. It needs no branch if the second is a plain comparison."""
        is_and, holds = isinstance(op, ast.And), truth(self.code, first)
        if isinstance(holds, Number) and kind_of(first).dtype == bool and is_plain:
            count, other = len(self.code.ops), second()
            kind = holding([first, other])
            asserts = not all(op.results for op in self.code.ops[count:])  # That must not run where Python skips it.
            if kind.dtype == bool and not (asserts or is_array(other) or (kind.cases and self.code.has_tags)):
                return Number(Primitives(self.code, kind, ())("and" if is_and else "or", first, other), kind)
            self.code.drop(count)
        decided = first
        if isinstance(first, Number) and first.kind.dtype == bool:
            decided = (not is_and) if first.kind.weak else np.bool_(not is_and)
        return self.choose(holds, second, lambda: decided) if is_and else self.choose(holds, lambda: decided, second)

    def _is_harmless(self, node: ast.expr) -> bool:
        """Whether it can be computed where Python would skip it: it only adds and compares names and constants."""
        match node:
            case ast.Compare(left, _, others):
                return all(map(self._is_harmless, [left, *others]))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
                return self._is_harmless(left) and self._is_harmless(right)
            case ast.UnaryOp(_, operand):
                return self._is_harmless(operand)
        return isinstance(node, ast.Name | ast.Constant)

    def choose(self, condition: bool | Number, if_true: Callable[[], Object], if_false: Callable[[], Object]) -> Object:
        if not isinstance(condition, Number):
            return if_true() if condition else if_false()
        frame = self.frame
        return frame.variables.choose(frame.hidden("value"), condition.value, if_true, if_false, frame.names)

    # Calls.

    def closure(self, function: ast.FunctionDef, scope: Scope) -> Nested:
        return Nested(function, free_names(scope), self.frame, self._look_up)

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp, consumer: object) -> Object:
        return self.inline(self.closure(of_comprehension(node, consumer), node), (), {})

    def _call(self, node: ast.Call) -> Object:
        callee = self.evaluate(node.func)
        match node.args, node.keywords:
            case [ast.ListComp() | ast.GeneratorExp() as items], [] if consumes(callee, items):
                return self._comprehension(items, callee)
        args, keywords = self.items(node.args), {}
        for keyword in node.keywords:
            if keyword.arg is None:
                raise UnsupportedError("'**' in a call is not supported by from_python.")
            keywords[keyword.arg] = self.evaluate(keyword.value)
        name = ast.unparse(node.func)
        if isinstance(callee, Method):
            return self.routines.read(Call(name, METHODS[callee.name], (callee.owner, *args), keywords))
        if isinstance(callee, Nested):
            return self.inline(callee, args, keywords)
        callee = getattr(callee, "py_func", callee)  # What Numba's decorators wrap.
        if not callable(callee) or type(callee).__hash__ is None:
            raise UnsupportedError(f"{describe(callee)} cannot be called.")
        is_pure = callee in SCALAR_FUNCTIONS or callee in QUERIES
        if is_pure and is_known((*args, *keywords.values())):
            try:
                with np.errstate(all="ignore"):
                    return callee(*args, **keywords)
            except (ArithmeticError, TypeError, ValueError) as error:
                if isinstance(error, TypeError) or callee in QUERIES or isinstance(callee, type):
                    raise UnsupportedError(f"{name} fails: {error}") from None
        if callee is slice and 1 <= len(args) <= 3:
            return slice(*args)
        if is_routine(callee):
            return self.routines.read(Call(name, callee, args, keywords))
        if isinstance(callee, FunctionType) and _is_helper(callee):
            return self.inline(callee, args, keywords)
        raise UnsupportedError(f"calling {name} is not supported by from_python{' with run-time arguments' * is_pure}.")
