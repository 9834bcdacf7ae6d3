"""`within=`: a pipeline acts on the layers of one name, and on nothing else."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

X = np.linspace(-2, 2, 4, dtype=np.float32)
TO_SINE = tl.rule("stablehlo.tanh(x) -> stablehlo.sine(x)")


def stack(layer, count=3):
    def model(x):
        for i in range(count):
            with jax.named_scope(f"h_{i}"):
                x = layer(i, x)
        return x

    return model


def count(module, name):
    return sum(op.name == name for op in module.walk())


def plain(f):
    return lambda x: f(x * 2) + x


def scoped(f):
    return lambda x: jax.named_scope("act")(f)(x * 2) + x


def looped(f):
    return lambda x: jax.lax.scan(lambda x, _: (scoped(f)(x), None), x, length=2)[0]


@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (plain, "h_1"),
        (lambda f: jax.jit(plain(f)), "h_1"),
        (lambda f: jax.jit(scoped(f)), "h_1.act"),
        (lambda f: jax.jit(lambda x: jax.jit(scoped(f))(x) * 3), "h_1"),
        (scoped, "h_1/act"),
        (looped, "h_1"),
    ],
)
def test_only_the_named_layer_changes_even_where_layers_share_a_function(wrap, name):
    old, new = wrap(jnp.tanh), wrap(jnp.sin)
    m = tl.from_jax(stack(lambda _, x: old(x)), X)
    expected = stack(lambda i, x: (new if i == 1 else old)(x))(X)
    np.testing.assert_allclose(tl.run(tl.apply(m, TO_SINE, within=name), X, backend="reference"), expected, rtol=1e-4)


def test_a_name_means_each_layer_that_ends_in_it_inside_loops_too():
    m = tl.from_jax(stack(lambda _, x: jnp.tanh(looped(jnp.tanh)(x))), X)
    expected = stack(lambda _, x: jnp.tanh(looped(jnp.sin)(x)))(X)
    np.testing.assert_allclose(tl.run(tl.apply(m, TO_SINE, within="act"), X), expected, rtol=1e-5)


def test_a_function_that_has_lost_its_callers_goes():
    m = tl.from_jax(stack(lambda _, x: -jax.jit(plain(jnp.tanh))(x), 1), X)
    changed = tl.apply(m, TO_SINE, within="h_0")
    assert (count(changed, "stablehlo.tanh"), count(changed, "stablehlo.sine")) == (0, 1)
    assert count(tl.apply(m, "inline", within="h_0"), "func.func") == 1


SHARED = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = stablehlo.constant dense<2.0> : tensor<f32>
  %twos = stablehlo.broadcast_in_dim %two, dims = [] : (tensor<f32>) -> tensor<4xf32> loc("a/broadcast")
  %p = stablehlo.multiply %x, %twos : tensor<4xf32> loc("a/mul")
  %q = stablehlo.negate %x : tensor<4xf32> loc("b/neg")
  %r = stablehlo.multiply %x, %twos : tensor<4xf32> loc("a/mul")
  %s = stablehlo.add %p, %r : tensor<4xf32> loc("a/add")
  %t = stablehlo.multiply %q, %twos : tensor<4xf32> loc("b/mul")
  %u = stablehlo.subtract %s, %t : tensor<4xf32> loc("b/sub")
  return %u : tensor<4xf32>
}"""


def test_a_constant_that_layers_share_changes_for_one_alone():
    class Triple(tl.Mutator):
        def mutate_scalar(self, number):
            return 3.0

    for name, factor in ("a", 8), ("b", 7):
        np.testing.assert_allclose(tl.run(tl.apply(tl.parse(SHARED), Triple, within=name), X), factor * X, rtol=1e-6)


def test_ops_of_another_layer_in_between_do_not_divide_a_layer():
    m = tl.parse(SHARED)
    assert count(tl.apply(m, "cse", within="a"), "stablehlo.multiply") == 2
    assert tl.apply(m, "cse", within="b") is m


def test_the_rest_of_a_layer_stays_where_it_is():
    m = tl.parse("""
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %a = nn.exp %x loc("h/exp")
      %w = nn.init {data = dense<[1.0, 2.0]> : tensor<2xf32>}
      %b = nn.mul %a, %w loc("h/mul")
      %c = nn.tanh %b loc("h/tanh")
      return %c : tensor<2xf32>
    }""")
    changed = tl.apply(m, tl.rule("nn.tanh(x) -> nn.sin(x)"), within="h")
    assert [op.name for op in tl.diff(m, changed).removed] == ["nn.tanh"]


def test_a_layer_may_be_replaced_by_its_input():
    drop = tl.rule("stablehlo.tanh(x) -> x")
    m = tl.from_jax(stack(lambda _, x: jax.named_scope("act")(jnp.tanh)(x)), X)
    assert tl.run(tl.apply(m, [drop, "cse"], within="act"), X).tolist() == X.tolist()


def test_effects_keep_their_order():
    m = tl.parse("""
    func.func @main(%m: memref<i32>, %x: i32) -> i32 {
      memref.store %x, %m[] : memref<i32> loc("a/store")
      %old = memref.load %m[] : memref<i32> loc("b/load")
      %y = arith.addi %x, %x : i32 loc("a/add")
      memref.store %y, %m[] : memref<i32> loc("a/store")
      return %old : i32
    }""")
    changed = tl.apply(m, tl.rule("arith.addi(x, x) -> arith.muli(x, 3)"), within="a")
    memory = np.zeros((), np.int32)
    assert tl.run(changed, memory, 5, backend="reference") == 5 and memory == 15


def test_a_trace_steps_through_the_layer_and_blames_its_rule():
    m = tl.from_jax(stack(lambda _, x: jnp.tanh(jnp.tanh(x))), X)
    trace = tl.trace(m, TO_SINE, within="h_2", check=True)
    (step,) = trace.steps
    assert len(step.rewrites) == 2 and count(step.at(1), "stablehlo.sine") == 1
    assert "h_2" in trace.blame.scope
    namespace = {}
    *setup, call = trace.blame.cell.split("\n")
    exec("\n".join(setup), namespace)
    assert eval(call, namespace).rule == trace.blame.rule


def test_misses_are_those_of_the_layer():
    m = tl.from_jax(stack(lambda i, x: jnp.tanh(jnp.sin(x) if i else -x)), X)
    (step,) = tl.trace(m, tl.rule("stablehlo.tanh(stablehlo.negate(x)) -> x"), within="h_1").steps
    assert [miss.location.scope for miss in step.misses] == ["jit(model)/h_1/tanh"]


def test_a_pass_that_changes_the_types_at_the_edge_is_refused():
    with pytest.raises(tl.UnsupportedError, match="cannot stay within 'a'"):
        tl.apply(tl.parse(SHARED), lambda _: tl.parse("func.func @main() { return }"), within="a")


def test_an_unknown_layer_is_an_error():
    with pytest.raises(tl.Error, match=r"no layer named 'h1'\. Did you mean 'h_1'"):
        tl.apply(tl.from_jax(stack(lambda _, x: -x), X), "cse", within="h1")
    with pytest.raises(tl.Error, match="has no scopes"):
        tl.apply(tl.parse("func.func @main() { return }"), "cse", within="h")
