"""Reading assignments: to names, to elements and slices, and in place."""

from __future__ import annotations

import ast
from collections.abc import Sequence

import numpy as np

from tensorlab.frontends.python import varying
from tensorlab.frontends.python.arrays import array
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.complexes import PARTS, fill_gaps, part_of, with_part
from tensorlab.frontends.python.expressions import Expressions, unsupported
from tensorlab.frontends.python.selections import Selection, is_advanced, select, select_flat
from tensorlab.frontends.python.values import Number, Object, View, describe, is_array, kind_of, leaves, shape_of
from tensorlab.frontends.python.views import in_memory, read, subscript
from tensorlab.ir import UnsupportedError, counted


def assign_all(reader: Expressions, targets: Sequence[ast.expr], node: ast.expr) -> None:
    reader.code.assignee = targets[0].id if isinstance(targets[0], ast.Name) else None
    value = reader.evaluate(node)
    if len(targets) > 1 and isinstance(value, Number) and value.shape:  # They all name one array.
        value = in_memory(reader.code, value, reader.code.assignee)
    for target in targets:
        assign(reader, target, value)


def assign(reader: Expressions, target: ast.expr, value: Object) -> None:
    with reader.frame.at(target):
        match target:
            case ast.Name(name):
                reader.frame.rebind(name, reader.frame.variables.bind(name, value))
            case ast.Tuple(targets) | ast.List(targets):
                items = reader.unpacked(value)
                if len(items) != len(targets) and not any(isinstance(each, ast.Starred) for each in targets):
                    raise UnsupportedError(f"cannot unpack {counted(len(items), 'value')} into {len(targets)}.")
                for each, item in zip(targets, items, strict=False):
                    assign(reader, each, item)
            case ast.Attribute(_, name) | ast.Subscript(ast.Attribute(_, name)) if name in PARTS:
                _assign_part(reader, _whole_of(reader, target), name, value)
            case ast.Subscript():
                place = _place(reader, target)
                _store(reader.code, place, array(reader.code, value) if isinstance(value, tuple) else value)
            case ast.Attribute(ast.Name(name) as owner, "shape") if _has_one_name(reader, name):
                assign(reader, owner, reader.routines(np.reshape, reader.evaluate(owner), value))
            case ast.Attribute():
                raise UnsupportedError("assigning an attribute is not supported by from_python.")
            case _:
                raise unsupported(target)


def _whole_of(reader: Expressions, target: ast.Attribute | ast.Subscript) -> ast.Subscript:
    """For `z.real[key]` or `z.real`, the elements `z[key]`, with the array and the key already computed."""
    part = target.value if isinstance(target, ast.Subscript) else target
    assert isinstance(part, ast.Attribute)
    fill_gaps(reader.code, owner := reader.evaluate(part.value))
    key: Object = reader.key(target.slice) if isinstance(target, ast.Subscript) else ...
    return ast.fix_missing_locations(ast.copy_location(ast.Subscript(ast.Constant(owner), ast.Constant(key)), target))


def _assign_part(reader: Expressions, whole: ast.Subscript, name: str, value: Object) -> None:
    value = array(reader.code, value) if isinstance(value, tuple) else value
    assign(reader, whole, with_part(name, reader.code, reader.evaluate(whole), value))


def _has_one_name(reader: Expressions, name: str) -> bool:
    """Whether it is an array that no other name, caller or iteration could see change."""
    frame, array = reader.frame, reader.frame.names.get(name)
    is_own = isinstance(array, View) and array.buffer.born > frame.variables.born and not reader.code.copies.loops
    return is_own and sum(leaf is array for leaf in leaves(frame.names)) == 1


def _place(reader: Expressions, target: ast.Subscript) -> View | Selection:
    if isinstance(target.value, ast.Attribute) and target.value.attr == "flat":
        view = in_memory(reader.code, reader.evaluate(target.value.value))
        return select_flat(reader.code, view, reader.key(target.slice), is_written=True)
    if not is_array(owner := reader.evaluate(target.value)):
        raise UnsupportedError(f"only an array's items can be assigned, and this is {describe(owner)}.")
    view, key = in_memory(reader.code, owner), reader.key(target.slice)
    return select(reader.code, view, key, is_written=True) if is_advanced(key) else subscript(reader.code, view, key)


def _store(code: Code, place: View | Selection, x: Object) -> None:
    if isinstance(place, Selection):
        place.write(code, x)
    else:
        varying.assign(code, place, x)


def update(reader: Expressions, node: ast.AugAssign) -> None:
    code, target = reader.code, node.target
    match target:
        case ast.Attribute(_, name) | ast.Subscript(ast.Attribute(_, name)) if name in PARTS:
            old = part_of(name, code, reader.evaluate(whole := _whole_of(reader, target)))
            _assign_part(reader, whole, name, reader.binary(node.op, old, reader.evaluate(node.value)))
            return
    place = _place(reader, target) if isinstance(target, ast.Subscript) else reader.evaluate(target)
    old = place.read(code) if isinstance(place, Selection) else place if shape_of(place) else read(code, place)
    if isinstance(old, tuple):
        raise UnsupportedError("a tuple or a list cannot be changed. Use an array.")
    new = reader.binary(node.op, old, reader.evaluate(node.value))
    is_element = isinstance(target, ast.Subscript) and not shape_of(old) and "..." not in ast.unparse(target)
    if not isinstance(place, View | Selection):
        assign(reader, target, new)
    elif not is_element and not np.can_cast(kind_of(new).dtype, old.kind.dtype, "same_kind"):
        raise UnsupportedError(f"cannot update an array of {old.kind.dtype} in place with {kind_of(new).dtype}.")
    else:
        _store(code, place, new)
