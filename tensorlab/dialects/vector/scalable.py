"""The ops that only scalable vectors need. They are read, checked and printed, but have no meaning here."""

from __future__ import annotations

from tensorlab.dialects.vector.dialect import vector, vectors, verify_same_element
from tensorlab.ir import Op, Type, require

_ROW = vectors("a 1-d vector", lambda type: type.rank == 1)
_SCALABLE_ROW = vectors("a scalable 1-d vector", lambda type: type.rank == 1 and type.scalable)


def _verify_part(op: Op, part: Type, whole: Type) -> None:
    verify_same_element(part, whole)
    require(op["pos"] % part.lanes[0] == 0, f"needs a position that is a multiple of the length of {part}.")


vector.op(
    "vscale",
    "The factor by which this processor's scalable vectors are longer than their types say.",
    results={"res": "index"},
    traits="pure",
    syntax="attr-dict",
)
vector.op(
    "scalable.extract",
    "The part of a scalable vector that starts at a position.",
    operands={"source": _SCALABLE_ROW},
    results={"result": _ROW},
    attrs={"pos": "i64"},
    traits="pure",
    syntax="$source `[` $pos `]` attr-dict `:` type($result) `from` type($source)",
    verify=lambda op: _verify_part(op, op.result.type, op["source"].type),
)
vector.op(
    "scalable.insert",
    "A scalable vector with the part that starts at a position replaced.",
    operands={"valueToStore": _ROW, "dest": _SCALABLE_ROW},
    results={"result": _SCALABLE_ROW},
    attrs={"pos": "i64"},
    traits="pure",
    syntax="$valueToStore `,` $dest `[` $pos `]` attr-dict `:` type($valueToStore) `into` type($dest)",
    infer=lambda op: op["dest"].type,
    verify=lambda op: _verify_part(op, op["valueToStore"].type, op["dest"].type),
)
