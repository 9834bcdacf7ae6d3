"""What a picture says of a structured op: `%a[i,k], %b[k,j] → %c[i,j]`, in the colour of what it does."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tensorlab.dialects.linalg.structure import LOOP_NAMES, REDUCTION, STRUCTURE, is_array
from tensorlab.ir import DenseAttr, Op, Value, use_counts
from tensorlab.ir.appearance import LOOP_LETTERS, Appearance
from tensorlab.ir.declaration import SEGMENTS

_UNSAID = (SEGMENTS, "indexing_maps", "iterator_types", "doc")


def _family(op: Op) -> str:
    structure = STRUCTURE[op.decl](op)
    computes = [inner.name.partition(".")[2] for inner in structure.body.ops[:-1]]
    if REDUCTION not in structure.iterators:
        return "elementwise" if computes else "layout"
    return "contraction" if [name[:3] for name in computes[-2:]] == ["mul", "add"] else "reduction"


def _caption(op: Op, name: Callable[[Value], str]) -> str:
    """An output whose old elements are not read needs no name."""
    structure, given = STRUCTURE[op.decl](op), op.attrs.get(LOOP_NAMES)
    names = given.value if given and isinstance(given.value, tuple) else LOOP_LETTERS
    uses = use_counts(structure.body.ops)
    count, texts = len(structure.inputs), []
    for number, (operand, map, arg) in enumerate(
        zip(structure.operands, structure.maps, structure.body.args, strict=False)
    ):
        subscripts = [each.spell(lambda loop: str((*names[loop.position :], loop)[0])) for each in map.results]
        place = f"[{','.join(subscripts).replace(' + ', '+').replace(' * ', '*')}]"
        is_named = number < count or uses[arg] or not op.results
        texts.append(name(operand) * bool(is_named) + place * ("indexing_maps" in op.attrs and is_array(operand.type)))
    sides = ", ".join(texts[:count]), ", ".join(filter(None, texts[count:]))
    return "; ".join(filter(None, [_function(op), " → ".join(filter(None, sides)), *_settings(op)]))


def _function(op: Op) -> str:
    """The one op of a `map` or a `reduce`, which its text has in place of a body."""
    is_short = "indexing_maps" not in op.attrs and "implied_body" not in op.decl.traits and len(op.body.ops) == 2
    return op.body.ops[0].name.partition(".")[2] if is_short else ""


def _settings(op: Op) -> list[str]:
    said = []
    for key, attr in op.attrs.items():
        is_all_ones = isinstance(attr, DenseAttr) and np.all(attr.value == 1)
        if key in op.decl.attrs and key not in _UNSAID and not is_all_ones:
            said.append(attr.value if isinstance(attr.value, str) else f"{key} {np.asarray(attr.value).tolist()}")
    return said


STRUCTURED = Appearance(_family, _caption, (LOOP_NAMES,))
