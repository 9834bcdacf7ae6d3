"""How an imported function is called, as a Python literal: its pytrees, its parameters' names and its odd results.

A tree is written as itself, with 0 for each leaf. A node of any other class is a dict of its children by their keys,
with the class's name and its static data under the key `None`.
"""

from __future__ import annotations

import ast
import sys
from collections import OrderedDict, namedtuple
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from tensorlab.frontends.networks import outputs  # noqa: F401  (So that a saved one is found again.)
from tensorlab.ir import ParseError

_NOT_A_LITERAL = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
_KEY_IMPLEMENTATIONS = "threefry2x32", "rbg", "unsafe_rbg"


def spell_convention(metadata: Mapping[str, Any]) -> str:
    arguments, results = map(_as_literal, metadata["pytrees"])
    dtypes = {at: str(dtype) for at, dtype in metadata.get("result_dtypes", {}).items()}
    parameters = tuple(metadata.get("parameters", ()))
    return repr({"parameters": parameters, "arguments": arguments, "results": results, "dtypes": dtypes})


def read_convention(text: str) -> dict[str, object]:
    try:
        call = ast.literal_eval(text)
        return {
            "pytrees": (_tree(call["arguments"]), _tree(call["results"])),
            "parameters": tuple(map(str, call["parameters"])),
            "result_dtypes": {at: _dtype(name) for at, name in call["dtypes"].items()},
        }
    except (*_NOT_A_LITERAL, KeyError, AttributeError) as error:
        raise ParseError(f"the call that this file describes is not as tl.save wrote it: {error!r:.200}.") from None


def _dtype(name: str) -> object:
    if not name.startswith("key<"):
        return np.dtype(name)
    return {str(dtype): dtype for dtype in map(jax.random.key_dtype, _KEY_IMPLEMENTATIONS)}[name]


def _is_literal(value: object) -> bool:
    with suppress(*_NOT_A_LITERAL):
        return bool(ast.literal_eval(repr(value)) == value)
    return False


def _as_literal(tree: PyTreeDef) -> object:
    if (node := tree.node_data()) is None:
        return 0
    (kind, data), children = node, [*map(_as_literal, tree.children())]
    if kind is type(None):
        return None
    if kind in (tuple, list):
        return kind(children)
    if kind is dict and _is_literal(data) and None not in data:
        return dict(zip(data, children, strict=True))
    keys = _keys(tree, kind, data)
    static = (data,) if _is_literal(data) else ()
    return dict([(None, (kind.__module__, kind.__qualname__, *static)), *zip(keys, children, strict=True)])


def _keys(tree: PyTreeDef, kind: type, data: object) -> list[str]:
    """The names by which JAX's paths know the node's children."""
    shallow = _node((kind, data), [jax.tree.structure(0)] * len(tree.children()))
    paths = jax.tree.leaves_with_path(shallow.unflatten(range(shallow.num_leaves)))
    return [jax.tree_util.keystr(path[-1:], simple=True) for path, _ in paths]


def _node(node: tuple[type, object], children: list[PyTreeDef]) -> PyTreeDef:
    return PyTreeDef.from_node_data_and_children(jax.tree_util.default_registry, node, children)


def _tree(literal: Any) -> PyTreeDef:
    if isinstance(literal, tuple | list):
        return _node((type(literal), None), [*map(_tree, literal)])
    if not isinstance(literal, dict):
        return jax.tree.structure(literal)
    if None not in literal:
        return _node((dict, sorted(literal)), [_tree(literal[key]) for key in sorted(literal)])
    module, name, *static = literal.pop(None)
    keys, children = [*literal], [*map(_tree, literal.values())]
    kind = reduce(
        lambda owner, part: vars(owner).get(part) if owner else None, name.split("."), sys.modules.get(module)
    )
    if static and isinstance(kind, type) and jax.tree_util.is_tree_node(kind):
        found = _node((kind, static[0]), children)
        if _keys(found, kind, static[0]) == keys:
            return found
    return _stand_in(name, keys, children)


def _stand_in(name: str, keys: list[str], children: list[PyTreeDef]) -> PyTreeDef:
    """For a class that is not loaded, or has changed: something whose parts have the same names."""
    if keys == [str(at) for at in range(len(keys))]:
        return _node((tuple, None), children)
    if "Dict" not in name:
        with suppress(ValueError):  # Not every key can name a field.
            return _node((namedtuple(name.rpartition(".")[2], keys), None), children)
    return _node((OrderedDict, tuple(keys)), children)
