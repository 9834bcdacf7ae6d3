"""StableHLO's reductions, pooling, sorting and indexing: on JAX's usual regions, and on any other."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support.xla_oracle import (
    assert_gives,
    assert_lowering_matches,
    assert_matches_xla,
    assert_rejected,
    assert_same_gradients,
    floats,
    lowered,
    program,
)

import tensorlab as tl

X = floats(4, 6)
TIED = np.round(X)
INDICES = np.int32([[3, -1], [9, 3], [0, 2]])


def region(*lines, type="f32"):
    """Of two elements %a and %b, returning %v."""
    returned = "i1" if "%v = stablehlo.compare" in lines[-1] else type
    return f"{{ ^bb0(%a: {type}, %b: {type}): {' '.join(lines)} stablehlo.return %v : {returned} }}"


def applying(name, operands="%a, %b", type="f32"):
    return region(f"%v = stablehlo.{name} {operands} : {type}", type=type)


def comparing(direction, operands="%a, %b"):
    return region(f"%v = stablehlo.compare {direction}, {operands} : (f32, f32) -> i1")


DISGUISED_ADD = region("%m = stablehlo.negate %b : f32", "%v = stablehlo.subtract %a, %m : f32")


def reductions(x):
    logical = (x > 0).all(0), (x > 0).any(1), lax.reduce_xor(x.astype(int), [0])
    return x.sum(0), x.max(1), x.min(), x.prod(1), x * x.argmax(0), x.argmin(1), x[:0].sum(0), logical


def poolings(x):
    largest = lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 2), "SAME")
    sums = lax.reduce_window(x, 0.0, lax.add, (2, 2), (1, 2), [(1, 0), (0, 1)], (2, 1), (1, 2))
    return largest, sums, lax.reduce_window(x, np.inf, lax.min, (1, 2))


def cumulative(x):
    return lax.cumsum(x, 1), lax.cumprod(x, 0, reverse=True), lax.cummax(x, 1), lax.cumlogsumexp(x, 1)


def sorts(x):
    return jnp.sort(x, 0), jnp.argsort(x, descending=True), lax.sort((x.astype(int), -x, x * x), num_keys=2)


def indexing(x, i):
    rows = x.at[i[:, 0]]
    reads = rows.get(mode="fill", fill_value=0), jnp.take_along_axis(x[:3], i % 6, 1), x[i[:, 1] % 4, 1:3]
    writes = rows.add(x[:3]), rows.max(x[1:]), x.at[:, i[2]].set(x[:, :2]), x.at[1].multiply(x[0]), rows.subtract(x[1:])
    return reads, writes, jax.vmap(lambda row, at: row.at[at].min(-row[:2]))(x[:3], i), (x > 0).at[i[2]].max(x[0] > 0)


@pytest.mark.parametrize("function", [reductions, poolings, sorts, pytest.param(cumulative, marks=pytest.mark.slow)])
def test_jaxs_own_regions_keep_their_values_and_their_gradients_at_ties(function):
    assert_same_gradients(function, assert_lowering_matches(function, TIED), TIED)


def test_gathers_and_scatters_keep_their_values_and_gradients():
    assert_same_gradients(indexing, assert_lowering_matches(indexing, X, INDICES), X, INDICES)


@pytest.mark.slow
def test_the_gradient_of_pooling_can_be_run_and_differentiated_again():
    gradient = jax.grad(lambda x: sum((y**3).sum() for y in poolings(x)[::2]))
    module = assert_lowering_matches(gradient, TIED)
    assert "select_and_scatter" in lowered(tl.to_jax(module), TIED)
    assert_same_gradients(gradient, module, X)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_jaxs_comparator_is_recognised_after_its_constants_are_shared(dtype):
    x = np.array([np.nan, 0.0, -0.0, -np.inf, 1, -np.nan, 0.0], dtype)
    module = assert_lowering_matches(lambda x: (x == 0, jnp.where(x != x, np.nan, 0), jnp.argsort(x)), x)
    assert "while" not in lowered(tl.to_jax(module), x)


def test_reduce_keeps_both_of_its_custom_forms():
    text = str(tl.parse(lowered(lambda x: (x.sum(0), x.argmax(1)), X)))
    assert "stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [0] :" in text
    assert "reducer(%arg1: tensor<f32>, %arg3: tensor<f32>) (%arg2: tensor<i32>, %arg4: tensor<i32>) {" in text


def test_unusual_reductions_match_xla():
    """XLA leaves the initial value out of the padding, against the specification, so the sum from 0.75 has none."""
    window = "window_dimensions = array<i64: 2, 3>, padding = dense<[[1, 0], [-1, 1]]> : tensor<2x2xi64>"
    assert_matches_xla(
        f"""
        %zero = stablehlo.constant dense<0.0> : f32
        %no = stablehlo.constant dense<false> : i1
        %r0 = stablehlo.reduce(%x init: %s) applies stablehlo.maximum across dimensions = [1]
            : (T(x), f32) -> tensor<4xf32>
        %r1 = "stablehlo.reduce"(%x, %zero) <{{dimensions = array<i64: 1, 0>}}> ({DISGUISED_ADD}) : (T(x), f32) -> f32
        %r2 = stablehlo.reduce(%p init: %no) applies stablehlo.add across dimensions = [0] : (T(p), i1) -> tensor<6xi1>
        %r3 = "stablehlo.reduce_window"(%x, %zero) <{{{window}}}> ({DISGUISED_ADD}) : (T(x), f32) -> tensor<4x4xf32>
        %r4 = "stablehlo.reduce_window"(%x, %s) <{{{window}}}> ({applying("maximum", "%b, %a")})
            : (T(x), f32) -> tensor<4x4xf32>
        %r5 = "stablehlo.reduce_window"(%x, %s) <{{window_dimensions = array<i64: 1, 3>}}> ({applying("add")})
            : (T(x), f32) -> tensor<4x4xf32>
        %r6 = "stablehlo.reduce_window"(%p, %no) <{{{window}}}> ({applying("maximum", type="i1")})
            : (T(p), i1) -> tensor<4x4xi1>
        """,
        x=X,
        s=np.float32(0.75),
        p=X > 0.5,
    )


def test_a_reducer_may_work_in_a_wider_type():
    x, init = np.int8([100, 100, 100]), np.int8(0)
    line = f'%r = "stablehlo.reduce"(%x, %s) <{{dimensions = array<i64: 0>}}> ({applying("add", type="i32")})'
    assert_gives(tl.parse(program(f"{line} : (T(x), T(s)) -> i32", x=x, s=init)), [x, init], [np.int32(300)])


def test_a_reducer_may_use_a_computed_value_from_outside():
    body = region("%m = stablehlo.maximum %a, %b : f32", "%v = stablehlo.minimum %m, %s : f32")
    line = f'%r = "stablehlo.reduce"(%x, %s) <{{dimensions = array<i64: 0, 1>}}> ({body}) : (T(x), f32) -> f32'
    limit = np.float32(0.5)
    assert_gives(tl.parse(program(line, x=X, s=limit)), [X, limit], [limit])


def test_the_value_beside_an_argmax_has_a_gradient():
    def larger(a, b):
        return tuple(lax.select(a[0] > b[0], x, y) for x, y in zip(a, b, strict=True))

    def largest(x):
        return lax.reduce((x, lax.broadcasted_iota(np.int32, x.shape, 1)), (np.float32(-np.inf), 0), larger, [1])

    assert_same_gradients(lambda x: x.max(1), assert_lowering_matches(largest, X), X)


@pytest.mark.slow
def test_unusual_select_and_scatter_matches_xla():
    plain, padded = (
        f"window_dimensions = array<i64: 3, 3>, window_strides = array<i64: 1, 2>{more}"
        for more in ("", ", padding = dense<[[0, 0], [1, -1]]> : tensor<2x2xi64>")
    )
    cases = [(plain, comparing("GT"), applying("add")), (plain, comparing("GE", "%b, %a"), applying("add"))]
    cases += [(padded, comparing("GE"), applying("add")), (padded, comparing("LE"), applying("maximum"))]
    lines = [
        f'%r{n} = "stablehlo.select_and_scatter"(%x, %g, %s) <{{{window}}}> ({select}, {scatter})'
        ": (T(x), T(g), f32) -> T(x)"
        for n, (window, select, scatter) in enumerate(cases)
    ]
    assert_matches_xla("\n".join(lines), x=TIED, g=floats(2, 2), s=np.float32(0.25))


def test_select_and_scatter_of_a_scalar_does_not_reach_xla_which_would_abort():
    regions, x = f"{comparing('GE')}, {applying('add')}", np.float32(2)
    line = f'%r = "stablehlo.select_and_scatter"(%x, %x, %x) <{{window_dimensions = array<i64>}}> ({regions})'
    assert_gives(tl.parse(program(f"{line} : (f32, f32, f32) -> f32", x=x)), [x], [x + x])


def test_sort_takes_the_last_dimension_by_default():
    line = f'%r = "stablehlo.sort"(%x) ({comparing("GT")}) : (T(x)) -> T(x)'
    assert_gives(tl.parse(program(line, x=X)), [X], [-np.sort(-X)], ["jax"])


@pytest.mark.parametrize("shape", [(1, 2), (37, 3)])
def test_any_comparator_sorts_stably(shape):
    assert_matches_xla(
        """
        %r:2 = "stablehlo.sort"(%x, %y) <{dimension = 0 : i64, is_stable = true}> ({
        ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
          %m = stablehlo.abs %a : f32
          %n = stablehlo.abs %b : f32
          %v = stablehlo.compare GT, %m, %n : (f32, f32) -> i1
          stablehlo.return %v : i1
        }) : (T(x), T(x)) -> (T(x), T(x))
        """,
        x=np.round(floats(*shape)),
        y=floats(*shape, seed=1),
    )


def gather(numbers, sizes="1, 2", result="tensor<2x2xf32>"):
    attrs = f"dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = array<i64: {sizes}>"
    return f'"stablehlo.gather"(%x, %i) <{{{attrs}}}> : (T(x), T(i)) -> {result}'


def scatter(numbers, update):
    attrs = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
    return f'"stablehlo.scatter"(%x, %i, %u) <{{{attrs}}}> ({update}) : (T(x), T(i), T(u)) -> T(x)'


def test_index_vectors_may_lie_along_any_dimension_and_out_of_bounds():
    indices = np.int32([[[0, 3, -1, 9]], [[4, 5, 1, 2]]]).reshape(2, 1, 4)
    reading = "offset_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [2], start_index_map = [1]"
    writing = """update_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [2],
                 scatter_dims_to_operand_dims = [1], index_vector_dim = 1"""
    rows = "offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 3"
    lines = [
        gather(f"{reading}, index_vector_dim = 1", result="T(u)"),
        gather(rows, result="tensor<2x2x1x4xf32>"),
        gather("offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [1, 0]", result="tensor<1x2x4xf32>"),
        *(scatter(writing, update) for update in (applying("add"), DISGUISED_ADD, applying("subtract", "%b, %b"))),
    ]
    assert_matches_xla("\n".join(f"%r{n} = {line}" for n, line in enumerate(lines)), x=X, i=indices, u=floats(2, 2, 4))


def test_a_scatter_may_update_several_tensors():
    assert_matches_xla(
        """
        %r:2 = "stablehlo.scatter"(%x, %n, %i, %u, %i) <{scatter_dimension_numbers = #stablehlo.scatter<
            inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 2>}> ({
        ^bb0(%a: f32, %b: i32, %c: f32, %d: i32):
          %e = stablehlo.maximum %a, %c : f32
          %f = stablehlo.add %b, %d : i32
          stablehlo.return %e, %f : f32, i32
        }) : (T(x), T(n), T(i), T(u), T(i)) -> (T(x), T(n))
        """,
        x=floats(5),
        n=np.arange(5, dtype=np.int32),
        i=INDICES,
        u=floats(3, 2),
    )


def reduce(dims="0", applies="stablehlo.add", init="s", result="tensor<6xf32>"):
    types = f"(T(x), T({init})) -> {result}"
    return f"stablehlo.reduce(%x init: %{init}) applies {applies} across dimensions = [{dims}] : {types}"


def reduce_window(attrs, body=applying("add")):  # noqa: B008
    return f'"stablehlo.reduce_window"(%x, %s) <{{window_dimensions = {attrs}}}> ({body}) : (T(x), f32) -> T(x)'


READ = "offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0, 1], index_vector_dim = 1"
WRITE = (
    "update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1"
)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (reduce(dims="2"), "has 2 in 'dimensions', but the input has 2 dimensions"),
        (reduce(dims="1"), "gives (tensor<4xf32>)"),
        (reduce(init="x"), "0-dimensional"),
        (reduce(applies="stablehlo.maximun"), "Did you mean 'stablehlo.maximum'?"),
        (reduce(applies="stablehlo.or"), "tensor of booleans"),
        (reduce(applies="stablehlo.complex"), "region 'body' to return (tensor<f32>)"),
        (reduce_window("array<i64: 1>"), "one entry in 'window_dimensions' for each dimension"),
        (reduce_window("array<i64: 1, 0>"), "at least 1"),
        (reduce_window("array<i64: 1, 1>, padding = dense<0> : tensor<2xi64>"), "tensor<Nx2xi64>"),
        (reduce_window("array<i64: 1, 1>", applying("add", type="i32")), "region 'body' to take (tensor<f32>, tensor"),
        (f'"stablehlo.sort"(%x) <{{dimension = 2 : i64}}> ({comparing("LT")}) : (T(x)) -> T(x)', "along dimension 2"),
        (f'"stablehlo.sort"(%x) ({applying("add")}) : (T(x)) -> T(x)', "'comparator' to return (tensor<i1>)"),
        (
            '"stablehlo.select_and_scatter"(%x, %x, %s) <{window_dimensions = array<i64: 2, 2>}> '
            f"({comparing('GE')}, {applying('add')}) : (T(x), T(x), f32) -> T(x)",
            "one element for each window: tensor<3x5xf32>",
        ),
        (gather(READ), "gives (tensor<3x2xf32>)"),
        (gather(READ, sizes="2, 2"), "its slice size must be 1, not 2"),
        (gather(READ, sizes="1, 7"), "cannot take a slice of sizes [1, 7]"),
        (gather(READ.replace("[0, 1]", "[0]")), "one entry in 'start_index_map' for each number in an index vector"),
        (gather(READ.replace("dim = 1", "dim = 3")), "index_vector_dim of 3"),
        (gather(READ.replace("[1]", "[1, 2]")), "add up to the operand's 2 dimensions, not to 3"),
        (gather(READ.replace("[1]", "[2]")), "has 2 in 'offset_dims'"),
        (gather(f"{READ}, start_indices_batching_dims = [0]"), "batching dimensions of sizes [] in its operand"),
        (scatter(WRITE, applying("add")), "cannot fit dimension 1 of tensor<3x7xf32>"),
        (scatter(WRITE.replace("[1]", "[0]"), applying("add")), "needs one window for each index"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(f"%r = {line}", message, x=X, s=np.float32(0), i=INDICES, u=floats(3, 7))
