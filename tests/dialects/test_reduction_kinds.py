"""The columns of the table of reductions agree with each other."""

import itertools

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ir
from tensorlab.dialects._reductions import KINDS

SAMPLES = {ir.f32: [-np.inf, -1.5, 0, 2, np.inf], ir.i8: [-128, -1, 0, 5, 127]}
PAIRS = [(kind, type) for kind in KINDS.values() for type in SAMPLES if type is ir.i8 or not kind.is_bitwise]


def binary(name, type):
    return tl.parse(f"""func.func @main(%a: {type}, %b: {type}) -> {type} {{
      %c = {name} %a, %b : {type}
      return %c : {type}
    }}""")


@pytest.mark.parametrize(("kind", "type"), PAIRS, ids=lambda each: str(getattr(each, "name", each)))
def test_every_form_of_a_kind_gives_the_same_and_the_identity_changes_nothing(kind, type):
    a, b = np.array([*itertools.product(SAMPLES[type], repeat=2)], type.dtype).T
    with np.errstate(all="ignore"):
        wanted = getattr(np, kind.ufunc)(a, b)
        np.testing.assert_array_equal(kind.combine(np, a, b), wanted)
    for name in filter(None, [kind.stablehlo, kind.float_op if type is ir.f32 else kind.integer_op]):
        np.testing.assert_array_equal(tl.run(binary(name, f"tensor<25x{type}>"), a, b, backend="reference"), wanted)
    np.testing.assert_array_equal(kind.combine(np, a, type.dtype.type(kind.identity(type))), a)
    with np.errstate(all="ignore"):
        assert np.array_equal(kind.combine(np, a, a), a) == kind.is_idempotent


def test_an_identity_is_the_end_of_its_types_range():
    assert [KINDS["min"].identity(each) for each in (ir.IntegerType(5), ir.IntegerType(8, "u"))] == [15, 255]
    assert KINDS["max"].identity(ir.FloatType("f8E4M3FN")) == -448
    assert (KINDS["max"].identity(ir.i1), KINDS["max"].array_identity(ir.i1)) == (1, False)
