"""StableHLO's ops that make and move elements."""

import numpy as np
import pytest
from support.xla_oracle import assert_matches_xla, assert_rejected, floats

import tensorlab as tl

X, S = floats(3, 4), np.float32(9)


def test_layout_ops_match_xla():
    assert_matches_xla(
        """
        %r0 = stablehlo.broadcast_in_dim %x, dims = [2, 0] : (T(x)) -> tensor<4x2x3xf32>
        %r1 = stablehlo.transpose %r0, dims = [1, 2, 0] : (tensor<4x2x3xf32>) -> tensor<2x3x4xf32>
        %r2 = stablehlo.reshape %r1 : (tensor<2x3x4xf32>) -> tensor<6x1x4xf32>
        %r3 = stablehlo.broadcast_in_dim %r2, dims = [0, 1, 2] : (tensor<6x1x4xf32>) -> tensor<6x2x4xf32>
        %r4 = stablehlo.reverse %x, dims = [1, 0] : T(x)
        %r5 = stablehlo.slice %x [1:3, 0:4:3] : (T(x)) -> tensor<2x2xf32>
        %r6 = stablehlo.slice %x [1:1, 0:4] : (T(x)) -> tensor<0x4xf32>
        %r7 = stablehlo.concatenate %x, %r6, %r4, dim = 0 : (T(x), tensor<0x4xf32>, T(x)) -> tensor<6x4xf32>
        %r8 = stablehlo.iota dim = 1 : tensor<2x3xf32>
        %r9 = stablehlo.constant dense<[1, -2]> : tensor<2xi8>
        %ra = stablehlo.constant dense<0xFF800000> : tensor<30x30xf32>
        %rb = stablehlo.slice %s [] : (f32) -> f32
        %rc = stablehlo.reverse %s, dims = [] : f32
        %re = stablehlo.pad %x, %s, low = [-1, 2], high = [1, -3], interior = [1, 2] : (T(x), f32) -> tensor<5x9xf32>
        %rd:2 = stablehlo.optimization_barrier %x, %s : T(x), f32
        """,
        x=X,
        s=S,
    )


@pytest.mark.slow
def test_padding_of_every_sign_matches_xla():
    x, lines = floats(4), []
    for n, (low, high, interior) in enumerate(np.ndindex(5, 5, 3)):
        low, high = 3 * low - 8, 3 * high - 7
        if (size := low + high + 4 + 3 * interior) > 0:
            attrs = f"low = [{low}], high = [{high}], interior = [{interior}]"
            lines.append(f"%r{n} = stablehlo.pad %x, %s, {attrs} : (T(x), f32) -> tensor<{size}xf32>")
    assert_matches_xla("\n".join(lines), x=x, s=S)


@pytest.mark.parametrize("starts", [np.int32([-1, 1]), np.uint32([2**32 - 1, 3])])
def test_dynamic_windows_are_clamped_and_never_wrap(starts):
    assert_matches_xla(
        """
        %r0 = stablehlo.dynamic_slice %x, %i, %j, sizes = [2, 2] : (T(x), T(i), T(i)) -> T(u)
        %r1 = stablehlo.dynamic_update_slice %x, %u, %i, %j : (T(x), T(u), T(i), T(i)) -> T(x)
        """,
        x=X,
        u=floats(2, 2),
        i=starts[0],
        j=starts[1],
    )


def test_the_builder_infers_result_types():
    builder = tl.Builder()

    def body(x):
        hlo = builder.stablehlo
        columns = hlo.slice(
            hlo.transpose(x, permutation=[1, 0]), start_indices=[0, 0], limit_indices=[4, 3], strides=[2, 1]
        )
        numbers = {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]}
        product = hlo.dot_general(columns, x, dot_dimension_numbers=numbers)
        return hlo.add(product, builder.constant(1, product.type, "stablehlo"))

    builder.function("main", ["tensor<3x4xf32>"], body)
    np.testing.assert_allclose(tl.run(builder.module(), X), X.T[::2] @ X + 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("broadcast_in_dim %x, dims = [0] : (T(x)) -> T(x)", "one entry in 'dims' for each dimension of the operand"),
        ("broadcast_in_dim %x, dims = [0, 2] : (T(x)) -> T(x)", "has 2 in 'dims', but the result has 2 dimensions"),
        ("broadcast_in_dim %x, dims = [1, 0] : (T(x)) -> T(x)", "cannot stretch dimension 0"),
        ("reshape %x : (T(x)) -> tensor<5xf32>", "cannot turn the 12 elements"),
        ("reshape %x : (T(x)) -> tensor<12xi32>", "needs the same element type"),
        ("reshape %x : (T(x)) -> tensor<?xf32>", "statically shaped"),
        ("transpose %x, dims = [0, 0] : (T(x)) -> T(x)", "names a dimension twice"),
        ("transpose %x, dims = [1, 0] : (T(x)) -> T(x)", "gives (tensor<4x3xf32>)"),
        ("reverse %x, dims = [-1] : T(x)", "has -1 in 'dims'"),
        ("slice %x [0:4, 0:4] : (T(x)) -> T(x)", "cannot take 0:4 from dimension 0"),
        ("slice %x [0:3:0, 0:4] : (T(x)) -> T(x)", "'strides' to be at least 1"),
        ("dynamic_slice %x, %i, sizes = [3, 4] : (T(x), i32) -> T(x)", "one entry in 'start_indices'"),
        ("dynamic_slice %x, %i, %i, sizes = [3, 5] : (T(x), i32, i32) -> T(x)", "cannot take a slice of sizes [3, 5]"),
        ("dynamic_update_slice %x, %s, %i, %i : (T(x), f32, i32, i32) -> T(x)", "cannot fit the update"),
        ("concatenate %x, %y, dim = 0 : (T(x), T(y)) -> T(x)", "differ only in dimension 0"),
        ("concatenate %x, %x, dim = 2 : (T(x), T(x)) -> T(x)", "has 2 in 'dim'"),
        ("pad %x, %s, low = [-4, 0], high = [0, 0], interior = [0, 0] : (T(x), f32) -> T(x)", "removes more than"),
        ("pad %x, %x, low = [0, 0], high = [0, 0], interior = [0, 0] : (T(x), T(x)) -> T(x)", "0-dimensional"),
        ("iota dim = 2 : T(x)", "has 2 in 'dim'"),
        ("constant 1.0 : f32", "a dense constant"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(f"%r = stablehlo.{line}", message, x=X, y=floats(3, 2), s=S, i=np.int32(0))


def test_a_dynamic_reshape_of_known_sizes_keeps_the_number_of_elements():
    line = "%r = stablehlo.dynamic_reshape %x, %shape : (T(x), T(shape)) -> tensor<5xf32>"
    assert_rejected(line, "cannot turn the 6 elements", x=floats(2, 3), shape=np.int32([5]))
