"""The deprecated ops that other front ends still emit."""

import pytest
from support import op_names
from support.xla_oracle import assert_matches_xla, assert_rejected, floats

import tensorlab as tl

ARRAYS = {"v": floats(3), "m": floats(3, 3), "w": floats(3, 2)}


def test_dot_and_broadcast_run_and_canonicalize_to_their_modern_forms():
    module = assert_matches_xla(
        """%r0 = stablehlo.dot %v, %v : (T(v), T(v)) -> f32
           %r1 = stablehlo.dot %m, %v : (T(m), T(v)) -> T(v)
           %r2 = stablehlo.dot %v, %m : (T(v), T(m)) -> T(v)
           %r3 = stablehlo.dot %m, %w, precision = [HIGH, HIGHEST] : (T(m), T(w)) -> T(w)
           %r4 = stablehlo.broadcast %w, sizes = [3, 1] : (T(w)) -> tensor<3x1x3x2xf32>""",
        **ARRAYS,
    )
    modern = tl.apply(module, "canonicalize")
    assert not {"stablehlo.dot", "stablehlo.broadcast"} & set(op_names(modern))
    assert "precision = [HIGH, HIGHEST]" in str(modern)
    assert tl.check(module, modern, inputs=tuple(ARRAYS.values()))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dot %w, %m : (T(w), T(m)) -> T(m)", "contracting dimensions of equal size"),
        ("dot %t, %m : (T(t), T(m)) -> T(t)", "only vectors and matrices"),
        ("broadcast %v, sizes = [2] : (T(v)) -> T(w)", "gives (tensor<2x3xf32>)"),
        ("broadcast %v, sizes = [-1] : (T(v)) -> T(m)", "at least 0"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(f"%r = stablehlo.{line}", message, **ARRAYS, t=floats(1, 3, 3))
