import numpy as np
import pytest
from support import assert_text

import tensorlab as tl


def test_a_function_with_a_loop_is_built_and_runs():
    b = tl.Builder()

    def power(x, n):
        zero, one = b.constant(0, "index"), b.constant(1, "index")
        body = b.region(["index", x.type], lambda i, acc: b.arith.mulf(acc, x, name="next"), end="scf.yield")
        return b.scf.for_(zero, n, one, [b.constant(1, x.type)], region=body, results=[x.type])

    b.function("main", ["f32", "index"], power)
    module = b.module()
    assert "%next = arith.mulf" in str(module)
    assert tl.run(module, 2.0, 5, backend="reference") == 32


def test_attributes_are_plain_values_and_result_types_are_inferred():
    b = tl.Builder()
    b.function("f", ["tensor<2xi32>"], lambda x: b.arith.cmpi(x, b.constant(np.arange(2), x.type), predicate="slt"))
    assert_text(
        b.module(),
        """func.func @f(%x: tensor<2xi32>) -> tensor<2xi1> {
          %c = arith.constant dense<[0, 1]> : tensor<2xi32>
          %less = arith.cmpi slt, %x, %c : tensor<2xi32>
          return %less : tensor<2xi1>
        }""",
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda b, x: b.arith.adi(x, x), "Did you mean 'arith.addi'"),
        (lambda b, x: b.arith.addi(x), "takes 2 operands"),
        (lambda b, x: b.arith.addi(x, 1), "builder.constant"),
        (lambda b, x: 1.0, "builder.constant"),
        (lambda b, x: b.arith.addf(x, x), "to be a float"),
        (lambda b, x: b.arith.cmpi(x, x, predicat="eq"), "Did you mean 'predicate'"),
        (lambda b, x: b.arith.cmpi(x, x, predicate="less"), "one of eq, ne"),
        (lambda b, x: b.arith.extsi(x), "results="),
        (lambda b, x: b.constant(0.5, x.type), "does not fit in i32"),
        (lambda b, x: b.constant([0.5, 1], "tensor<2xi32>"), "does not fit in tensor<2xi32>"),
        (lambda b, x: b.constant("one", x.type), "does not fit in i32"),
        (lambda b, x: b.constant(1, "i32 i32"), "the end of the type"),
    ],
)
def test_a_mistake_is_explained(build, message):
    b = tl.Builder()
    with pytest.raises(tl.Error, match=message):
        b.function("f", ["i32"], lambda x: build(b, x))
