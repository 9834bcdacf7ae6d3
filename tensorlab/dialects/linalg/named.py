"""Declaring the named ops, whose maps and bodies follow from their rows in the table."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

from tensorlab.dialects.linalg.dialect import ARRAY, CAST, MAPS
from tensorlab.dialects.linalg.implied import Computation, declare_implied
from tensorlab.dialects.linalg.letters import Letters
from tensorlab.dialects.linalg.structure import PARALLEL, Indexing, projection, shape_of
from tensorlab.dialects.linalg.table import ROWS, Row
from tensorlab.ir import Attribute, AttrKind, DenseAttr, Op, TensorType, VerifyError, i64, require


class _Steps(AttrKind):
    """Strides or dilations. They are a dense constant, whose type is a tensor in some texts and a vector in others."""

    def __init__(self, count: int) -> None:
        self.count, self.description = count, f"{count} numbers, as in dense<1> : tensor<{count}xi64>"

    def accepts(self, attr: Attribute) -> bool:
        return isinstance(attr, DenseAttr) and attr.type.dims == (self.count,) and attr.type.element is i64

    def wrap(self, value: Any) -> Attribute:
        return DenseAttr(value, TensorType((self.count,), i64))


@lru_cache(maxsize=1024)
def _lettered(letters: Letters, *steps: Attribute | None) -> Indexing:
    return letters.indexing(*[attr.value.tolist() if attr else () for attr in steps])


@lru_cache(maxsize=1024)
def _pointwise(ranks: tuple[int, ...]) -> Indexing:
    loops = ranks[-1]
    return Indexing(tuple([projection(loops, range(loops if rank else 0)) for rank in ranks]), (PARALLEL,) * loops)


def _indexing(row: Row, op: Op) -> Indexing:
    if isinstance(row.letters, int):
        return _pointwise(tuple([len(shape_of(each.type)) for each in op.operands]))
    if "strides" in row.attrs:
        return _lettered(row.letters, op.attrs.get("strides"), op.attrs.get("dilations"))
    plain = _lettered(row.letters)
    return plain._replace(maps=op["indexing_maps"]) if row.layouts else plain


def _verify_layouts(letters: Letters, layouts: tuple[str, ...], op: Op) -> None:
    if (maps := op["indexing_maps"]) == _lettered(letters).maps:
        return
    require(len(maps) == len(layouts), f"needs {len(layouts)} indexing maps, but has {len(maps)}.")
    for number, (given, usual, others) in enumerate(zip(maps, letters.operands, layouts, strict=True)):
        allowed = [letters.map(each) for each in (usual, *others.split())]
        if given not in allowed:
            choices = " or ".join(str(each).partition(" -> ")[2].removesuffix(">") for each in allowed)
            raise VerifyError(f"needs its indexing map #{number} to give {choices}, but it is {given}.")


def _declare(name: str, row: Row) -> None:
    letters = row.letters
    steps = _Steps(0 if isinstance(letters, int) else len(letters.sliding))
    parts: dict[str, Any] = {"attrs": {f"{each}?": CAST if each == "cast" else steps for each in row.attrs.split()}}
    if row.layouts and isinstance(letters, Letters):
        parts["attrs"]["indexing_maps"] = MAPS
        parts |= {
            "usual_maps": lambda op: _lettered(letters).maps,
            "verify": partial(_verify_layouts, letters, row.layouts),
        }
    declare_implied(
        name,
        row.doc,
        partial(_indexing, row),
        lambda op: Computation(
            letters if isinstance(letters, int) else len(letters.operands) - 1, row.body, row.unsigned
        ),
        operands={"inputs*": row.inputs, "outputs*": ARRAY},
        traits=row.traits,
        **parts,
    )


for name, row in ROWS.items():
    _declare(name, row)
