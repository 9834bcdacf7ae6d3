"""Programs over meshes, against JAX's own results. `test_devices.py` runs this in a process with eight devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding, reshard
from jax.sharding import PartitionSpec as P
from support import op_names
from support.mesh_programs import ODD_COLLECTIVES
from support.xla_oracle import floats, parsed_as_jaxlib_does

import tensorlab as tl

GRID = jax.make_mesh((4, 2), ("x", "y"), (AxisType.Auto,) * 2)
LINE = jax.make_mesh((8,), ("i",), (AxisType.Auto,))
EXPLICIT = jax.make_mesh((4, 2), ("x", "y"), (AxisType.Explicit,) * 2)
TILES = P("x", "y")
X = floats(8, 8)


def on(mesh, *spec):
    return jax.device_put(X, NamedSharding(mesh, P(*spec)))


def mapped(body, ins=TILES, outs=TILES, mesh=GRID, **options):
    return jax.shard_map(body, mesh=mesh, in_specs=ins, out_specs=outs, **options)


def every_collective(a):
    return (
        lax.psum(a * a, "x"),
        lax.all_gather(a, ("y", "x"), axis=1, tiled=True),
        lax.psum_scatter(a, "y", scatter_dimension=1, tiled=True),
        lax.all_to_all(a, "x", 1, 0, tiled=True),
        lax.ppermute(a, "x", [(0, 1), (1, 3)]) * lax.axis_index("y"),
        a - lax.pmax(lax.stop_gradient(a), ("y", "x")),
    )


def ring(a):
    def step(carry, _):
        return jnp.tanh(lax.ppermute(carry, "i", [(i, (i + 1) % 8) for i in range(8)]) + a), None

    return lax.scan(step, a, length=3)[0]


def nested(a):
    def inner(b):
        return lax.psum(b * b, ("x", "y")) + b * lax.axis_index("y")

    return jax.shard_map(inner, in_specs=P(None, "y"), out_specs=P(None, "y"), axis_names={"y"})(a)


def half_manual(a):
    return lax.psum(lax.with_sharding_constraint(jax.nn.relu(a), P(None, "y")), "x") * lax.axis_index("x")


def explicit(a):
    b = reshard(jax.nn.relu(a), NamedSharding(EXPLICIT, P(None, "y")))
    return jnp.einsum("ij,kj->ik", b, b, out_sharding=NamedSharding(EXPLICIT, P("x"))) / a.max()


def unreduced(a):
    terms = jnp.einsum("ij,ik->jk", a, a, out_sharding=NamedSharding(EXPLICIT, P(unreduced={"x"})))
    return reshard(terms, NamedSharding(EXPLICIT, P()))


@jax.custom_vjp
def steep(a):
    return jnp.sin(a) * 2


steep.defvjp(lambda a: (steep(a) + 1, a), lambda a, slope: (slope * a * 5,))


@jax.custom_vjp
def total(a):
    return lax.psum(a, "x")


total.defvjp(lambda a: (total(a), None), lambda _, slope: (lax.pcast(slope, "x", to="varying") * 3,))


@jax.custom_vjp
def scaled(a, w):
    return a * w


scaled.defvjp(lambda a, w: (a * w, (a, w)), lambda kept, g: (g * kept[1], 2 * lax.psum((g * kept[0]).sum(0), "x")))


@jax.custom_jvp
def leaky(a):
    return jnp.where(a > 0, a, 0)


leaky.defjvps(lambda slope, _, a: jnp.where(a > 0, slope, slope / 4))


def noisy(a):
    return a * jax.random.uniform(jax.random.fold_in(jax.random.key(0), lax.axis_index("x")), a.shape)


PROGRAMS = {
    "every collective": (mapped(every_collective), X),
    "replicated": (lambda a: mapped(lambda a, b: lax.pmean(a @ b, "x"), (P("x"), P()), P())(a, a), on(GRID, "x")),
    "constraint": (lambda a: lax.with_sharding_constraint(a * a, NamedSharding(GRID, P(("y", "x")))), on(GRID, "x")),
    "explicit": (explicit, on(EXPLICIT, "x")),
    "pmap": (jax.pmap(lambda a: jax.nn.relu(a) / lax.psum(a * a, "i"), "i"), X),
}
MORE = {
    "sharded input": (lambda a: jnp.tanh(a @ a.T), on(GRID, "x", "y")),
    "ring": (mapped(ring, P("i"), P("i"), LINE), X),
    "half manual": (mapped(half_manual, P("x"), P("x"), axis_names={"x"}), X),
    "two meshes": (lambda a: a + mapped(ring, P("i"), P("i"), LINE)(mapped(lambda b: b * lax.psum(b, "y"))(a)), X),
    "explicit map": (mapped(lambda a: jax.nn.softplus(lax.psum(a, "x")), mesh=EXPLICIT), on(EXPLICIT, "x", "y")),
    "unreduced": (unreduced, on(EXPLICIT, "x")),
    "own derivative": (mapped(steep), X),
    "own derivative of a collective": (mapped(total, P("x"), P()), X),
    "own derivative of shared weights": (lambda a: mapped(scaled, (P("x"), P()), P("x"))(a, a[0]), X),
    "own forward derivative": (mapped(leaky), X),
    "own derivative on explicit axes": (steep, on(EXPLICIT, "x")),
    "own derivative on automatic axes": (steep, on(GRID, "x")),
    "random": (mapped(noisy), X),
    "groups": (
        mapped(lambda a: lax.all_gather(a, "i", axis_index_groups=[[0, 5, 2, 1], [7, 3, 4, 6]]), P("i"), P("i"), LINE),
        X,
    ),
    "half the devices": (jax.pmap(lambda a: lax.psum(a * a, "i"), "i"), X[:4]),
}
CASES = [
    *(pytest.param(*case, id=name) for name, case in PROGRAMS.items()),
    *(pytest.param(*case, id=name, marks=pytest.mark.slow) for name, case in MORE.items()),
]


def assert_close(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)


def gradient(function):
    return jax.jit(jax.grad(lambda a: sum(jnp.sin(leaf).sum() for leaf in jax.tree.leaves(function(a)))))


@pytest.mark.parametrize(("function", "x"), CASES)
def test_a_program_over_a_mesh_computes_what_jax_does(function, x):
    module, wanted = tl.from_jax(function, x), jax.jit(function)(x)
    text = parsed_as_jaxlib_does(str(module))
    assert_close(tl.run(module, x), wanted)
    assert_close(tl.run(text, np.asarray(x), backend="reference"), wanted)
    assert_close(gradient(tl.to_jax(module))(x), gradient(function)(x))
    assert tl.check(module, tl.apply(module, "inline,canonicalize,cse,symbol-dce"), inputs=(x,))


@pytest.mark.parametrize("name", ODD_COLLECTIVES)
def test_jax_agrees_with_the_simulation_on_groups_that_follow_no_axis(name):
    module, x = tl.parse(ODD_COLLECTIVES[name][0]), np.arange(32, dtype=np.float32).reshape(8, 4)
    assert_close(tl.run(module, x), ODD_COLLECTIVES[name][1](x))


@pytest.mark.slow
def test_one_shard_map_inside_another_is_like_one_over_both_axes():
    module = tl.from_jax(mapped(nested, P("x"), P("x"), axis_names={"x"}), X)
    flat = mapped(lambda b: lax.psum(b * b, ("x", "y")) + b * lax.axis_index("y"))
    assert_close(tl.run(module, X), flat(X))
    assert_close(tl.run(module, X, backend="reference"), flat(X))
    assert_close(gradient(tl.to_jax(module))(X), gradient(flat)(X))


def test_shardings_are_kept_and_obeyed():
    module = tl.from_jax(*PROGRAMS["constraint"])
    assert '{sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {}]>}' in str(module)
    for result in tl.run(module, X), tl.run(module, X, device="cpu"), jax.jit(tl.to_jax(module))(X):
        assert result.sharding.is_equivalent_to(NamedSharding(GRID, P(("y", "x"))), 2)


def test_explicit_axes_stay_explicit_for_the_caller():
    function, x = PROGRAMS["explicit"]
    with jax.set_mesh(EXPLICIT):
        module = tl.from_jax(function, x)
        assert jax.typeof(tl.to_jax(module)(x)) == jax.typeof(function(x))
        assert_close(tl.run(module, x, backend="reference"), function(x))


def test_a_program_without_a_mesh_takes_sharded_arguments():
    module = tl.from_jax(lambda a: a.T @ a, X)
    for x in on(GRID, "x"), on(EXPLICIT, "x"):
        assert_close(tl.run(module, x), X.T @ X)


def test_the_callers_order_of_devices_is_used():
    backwards = jax.sharding.Mesh(np.array(jax.devices()[::-1]).reshape(4, 2), ("x", "y"))
    function = mapped(lambda a: lax.psum(a, "x") * lax.axis_index("x"))
    assert_close(jax.jit(tl.to_jax(tl.from_jax(function, X)))(on(backwards, "y")), function(X))


def test_the_gradient_of_a_linear_program_runs_on_the_devices_of_an_argument_that_it_does_not_need():
    function, x = mapped(lambda a: lax.psum(a, "x"), outs=P(None, "y")), on(GRID, "x")
    ours = tl.to_jax(tl.from_jax(function, X))
    gradient = jax.grad(lambda a: ours(a).sum())
    assert_close(gradient(x), np.ones_like(X))
    assert_close(jax.jit(gradient)(x), np.ones_like(X))
    assert "select(" not in jax.jit(ours).lower(x).compile().as_text()


def test_a_device_picks_the_stretch_of_devices_that_a_mesh_gets():
    function, x = MORE["half the devices"]
    module = tl.from_jax(function, x)
    assert tl.run(module, jnp.asarray(x), device=jax.devices()[5]).sharding.device_set == set(jax.devices()[4:])
    with pytest.raises(tl.RunError, match="needs 4 devices, but the caller's mesh has 8"):
        tl.run(module, jax.device_put(x, NamedSharding(GRID, P("x"))))


def test_a_program_over_a_mesh_can_be_mapped_and_timed():
    function = mapped(lambda a: lax.psum(a, "x"), outs=P(None, "y"))
    module = tl.from_jax(function, X)
    assert "stablehlo.all_reduce" in op_names(module)
    assert_close(jax.vmap(tl.to_jax(module))(np.stack([X, -X]))[1], function(-X))
    assert len(tl.benchmark({"a": module}, device="cpu", seconds=0.01).items()) == 1


def test_an_nn_gradient_stays_on_its_device_until_it_is_all_reduced():
    def layers(x, w):
        return x.reshape([1, 1, 8]).conv(w.reshape([1, 1, 3])).gelu().linear(w.repeat(0, 2).reshape([6, 1])).sum()

    w, one = floats(3), np.ones(1, np.float32)
    gradient = tl.to_jax(tl.grad(tl.record(layers, X[:1], w), wrt=1))
    total = tl.to_jax(tl.record(lambda dw: dw.all_reduce(), w))
    step = mapped(lambda x, w: total(gradient(x, w, one)), (P("i"), P()), P(), LINE)
    np.testing.assert_allclose(jax.jit(step)(X, w), sum(gradient(row[None], w, one) for row in X), 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("options", "collective"),
    [({}, lambda a: 2 * lax.psum(a, "x")), ({"kind": "mean", "axis": "x"}, lambda a: lax.pmean(a, "x"))],
)
def test_nn_all_reduce_and_its_gradient_are_those_of_jax(options, collective):
    module, rows = tl.record(lambda a: a.all_reduce(**options) * a, X[:2]), P("x")
    ours = jax.jit(mapped(lambda a: (tl.to_jax(module)(a), tl.to_jax(tl.grad(module, wrt=0))(a, a)), rows, rows))(X)
    result, pull_back = jax.vjp(jax.jit(mapped(lambda a: collective(a) * a, rows, rows)), X)
    np.testing.assert_allclose(ours, [result, *pull_back(X)], 1e-5, 1e-5)
