"""The columns of each row in the table of scalar functions agree with each other."""

import math
from itertools import product

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.dialects._scalars.row import SCALAR
from tensorlab.dialects._scalars.table import ROWS

SHARED = [row for row in ROWS if row.floats and len(row.ops.split()) > 1 and row.name not in ("select", "convert")]
EDGES = [-math.inf, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, math.inf, math.nan]


def applying(name, count):
    type, values = "tensor<5xf32>", [f"%x{at}" for at in range(count)]
    return tl.parse(f"""func.func @main({", ".join(f"{value}: {type}" for value in values)}) -> {type} {{
      %r = "{name}"({", ".join(values)}) : ({", ".join([type] * count)}) -> {type}
      return %r : {type}
    }}""")


def test_each_op_belongs_to_one_row():
    ops = tl.ops()
    assert [op for row in ROWS for op in row.ops.split() if SCALAR[ops[op]] is not row] == []


@pytest.mark.parametrize("row", SHARED, ids=lambda row: row.name)
def test_the_ops_of_a_row_compute_one_function(row):
    count = len(tl.ops()[row.floats].operands)
    args = np.float32([[-0.75, 0.5, 0.875, 1.5, 2.5], [2, -3, 0.25, 1.25, 3], [1, 2, 3, 4, 5]])[:count]
    expected, *others = (tl.run(applying(op, count), *args, backend="reference") for op in row.ops.split())
    for found in others:
        np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("row", [row for row in ROWS if row.outside], ids=lambda row: row.name)
def test_a_domain_is_that_of_python(row):
    function = getattr(math, {"power": "pow", "remainder": "fmod"}.get(row.name, row.name))

    def raises(operands):
        try:
            function(*operands)
        except ValueError:
            return True
        return False

    cases = list(product(EDGES, repeat=len(row.operands.split())))
    assert [each for each in cases if row.outside(np, *np.float64(each)) != raises(each)] == []
