"""The `check` dialect's assertions fail when they should, on both backends."""

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips

import tensorlab as tl

TYPE = "tensor<3xf32>"
ONE_UP = np.nextafter(np.float32(1), np.float32(2))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("line", "passes", "fails"),
    [
        (f"check.expect_eq %x, %y : {TYPE}", 1, ONE_UP),
        (f"check.expect_eq_const %x, dense<[0x7FC00000, 1.0, 0x7F800000]> : {TYPE}", 1, np.nan),
        (f"check.expect_almost_eq %x, %y, tolerance = 0.1 : {TYPE}", 1.05, 1.2),
        (f"check.expect_almost_eq_const %x, dense<[0x7FC00000, 1.0, 0x7F800000]> : {TYPE}", 1.00005, 1.001),
        (f"check.expect_close %x, %y : {TYPE}, {TYPE}", ONE_UP, np.nextafter(ONE_UP, np.float32(2))),
        (f"stablehlo.custom_call @check.expect_close(%x, %y) : ({TYPE}, {TYPE}) -> ()", ONE_UP, -1),
    ],
)
def test_a_check_names_the_first_wrong_element(line, passes, fails, backend):
    module = tl.parse(f"func.func @main(%x: {TYPE}, %y: {TYPE}) {{\n{line}\nreturn }}")
    assert_round_trips(module)
    module, wanted = tl.apply(module, "canonicalize"), [np.nan, 1, np.inf]
    assert tl.run(module, [np.nan, passes, np.inf], wanted, backend=backend) is None
    with pytest.raises(tl.RunError, match=r"where 1\.0 was expected, at element 1"):
        tl.run(module, [np.nan, fails, np.inf], wanted, backend=backend)
