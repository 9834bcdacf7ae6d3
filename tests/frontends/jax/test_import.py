"""What `from_jax` makes of arguments, constants, names, locations and mistakes."""

import gc
import pickle
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names

import tensorlab as tl
from tensorlab.ir import find_dialect
from tensorlab.ir.locations import Source

X = np.linspace(-1, 2, 6, dtype=np.float32)


def argument_names(module):
    return [arg.name for arg in module["main"].body.args]


def source_line(location):
    return location.quote().splitlines()[0].strip()


def test_importing_tensorlab_does_not_load_jax():
    code = "import sys, tensorlab; tensorlab.from_jax; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_plain_programs_are_the_text_that_jax_prints():
    def network(w, x):
        return jnp.where(x > 0, jnp.tanh(w @ x), x).sum()

    args = np.eye(6, dtype=np.float32), X
    assert tl.structural_equal(tl.from_jax(network, *args), tl.parse(jax.jit(network).lower(*args).as_text()))


def test_each_leaf_is_an_argument_used_or_not():
    module = tl.from_jax(lambda unused, pair, nothing: pair[1], 3, (X, jax.ShapeDtypeStruct((2,), jnp.int8)), None)
    assert str(module["main"]["function_type"]) == "(tensor<i32>, tensor<6xf32>, tensor<2xi8>) -> tensor<2xi8>"


def test_dead_code_is_left_out():
    assert op_names(tl.from_jax(lambda x: (jnp.sin(x), jax.nn.relu(x), -x)[2], X)) == ["stablehlo.negate"]


def test_captured_arrays_are_constants_at_any_depth():
    outer, inner = jnp.arange(600.0).reshape(100, 6), np.arange(600, dtype=np.float32).reshape(6, 100) / 600

    def fn(x):
        return jax.jit(lambda y: inner @ y)(outer @ x), outer

    module = tl.from_jax(fn, X)
    assert len(module["main"].body.args) == 1
    for got, want in zip(tl.run(tl.parse(str(module)), X), fn(X), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5)


def test_pytrees_are_remembered_through_passes():
    def fn(params, x):
        return {"y": [params["w"] * x], "none": None}

    module = tl.apply(tl.from_jax(fn, {"w": X}, X), "inline,canonicalize")
    assert module.metadata["pytrees"] == (jax.tree.structure(({"w": 0}, 0)), jax.tree.structure(fn({"w": 1}, 1)))
    np.testing.assert_allclose(tl.to_jax(module)({"w": X}, X)["y"][0], X * X)
    with pytest.raises(TypeError):
        module.metadata["pytrees"] = None


def test_arguments_are_named_after_their_paths():
    def fn(params, grads, state, scale, *more):
        return scale

    module = tl.from_jax(fn, {"w": X, "b": X}, {"w": X}, (X, X), 1.0, X)
    assert argument_names(module) == ["b", "params_w", "grads_w", "state_0", "state_1", "scale", "arg4"]
    assert_round_trips(tl.from_jax(fn, {"a b": X, "é/": X, "": X}, {0: X}, (), 1.0))


def test_flax_models_keep_their_names_scopes_and_lines():
    nn = pytest.importorskip("flax.linen")

    class Net(nn.Module):
        @nn.compact
        def __call__(self, tokens):
            return nn.Dense(3)(tokens)

    module = tl.from_jax(Net().apply, jax.eval_shape(Net().init, jax.random.key(0), X), X)
    assert argument_names(module) == ["Dense_0_bias", "Dense_0_kernel", "tokens"]
    dot = next(op for op in module.walk() if op.name == "stablehlo.dot_general")
    assert dot.location.scope == "jit(apply)/Net/Dense_0/dot_general"
    assert source_line(dot.location) == "return nn.Dense(3)(tokens)"


def test_locations_are_python_lines_and_do_not_keep_the_text():
    def layer(x):
        with jax.named_scope("gate"):
            gate = jax.nn.sigmoid(x)
        return lax.scan(lambda total, row: (total + lax.cos(row), None), 0.0, gate)[0]

    module = tl.apply(tl.from_jax(layer, X), "inline")
    locations = {op.name: op.location for op in module.walk()}
    assert locations["stablehlo.logistic"].file == __file__
    assert source_line(locations["stablehlo.logistic"]) == "gate = jax.nn.sigmoid(x)"
    assert locations["stablehlo.logistic"].scope.startswith("jit(layer)/gate/")
    assert "lax.cos(row)" in source_line(locations["stablehlo.cosine"])
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is Source and "jit(layer)" in each.text]


def test_jitted_and_partial_functions_import_under_their_own_names():
    def scaled(x, by):
        return x * by

    for fn in jax.jit(partial(scaled, by=2)), partial(scaled, by=2):
        module = tl.from_jax(fn, X)
        assert (module.op.symbol, list(module.symbols), argument_names(module)) == ("jit_scaled", ["main"], ["x"])


def test_typed_keys_go_in_and_come_out():
    def fn(key, x):
        key, used = jax.random.split(key)
        return key, x + jax.random.uniform(used, x.shape)

    key = jax.random.key(3)
    module = tl.from_jax(fn, key, X)
    assert "sdy" not in str(module)
    (got_key, got), (want_key, want) = tl.to_jax(module)(key, X), fn(key, X)
    assert got_key == want_key
    np.testing.assert_allclose(got, want, rtol=1e-6)


def test_sharding_annotations_are_kept_and_do_not_change_results():
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("rows",))
    sharding = jax.NamedSharding(mesh, jax.P("rows"))
    module = tl.from_jax(lambda x: lax.with_sharding_constraint(-x, sharding), X)
    assert "sdy.sharding_constraint" in op_names(module)
    assert_round_trips(module)
    np.testing.assert_array_equal(tl.run(module, X), -X)


def test_examples_are_64_bits_wide_only_with_x64():
    x = np.array([1 + 2.0**-40])
    assert "f64" not in str(tl.from_jax(jax.nn.relu, x))
    with jax.enable_x64(True):
        module = tl.from_jax(jax.nn.relu, x)
    assert np.asarray(tl.run(module, x))[0] == x[0]


def test_the_functions_own_exception_surfaces():
    def broken(x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        tl.from_jax(broken, X)
    with pytest.raises(TypeError, match="incompatible shapes"):
        tl.from_jax(lambda x: x + x[:2], X)


def test_bad_arguments_are_named():
    with pytest.raises(tl.Error, match="takes a function"):
        tl.from_jax(X)
    with pytest.raises(tl.Error, match=r"argument 2\['mode'\] is a str"):
        tl.from_jax(lambda x, options: x, X, {"mode": "fast"})
    with pytest.raises(tl.UnsupportedError, match="captures a value that JAX is tracing"):
        jax.jit(lambda w: tl.from_jax(lambda x: w * x, X))(X)
    with pytest.raises(tl.UnsupportedError, match="a Ref"):
        tl.from_jax(lambda ref: ref[...], jax.new_ref(X))


def test_four_bit_integers_go_in_and_come_out_as_such():
    x = jnp.array([7, -8], jnp.int4)
    result = jax.jit(tl.to_jax(tl.from_jax(lambda x: x + x, x)))(x)
    assert (result.dtype, result.tolist()) == (jnp.int4, [-2, 0])


def test_ordered_effects_are_refused():
    with pytest.raises(tl.UnsupportedError, match="ordered effects"):
        tl.from_jax(lambda x: jax.debug.print("{}", x, ordered=True), X)


@pytest.mark.parametrize("name", ["sine", "sort"])
def test_a_missing_op_is_named_at_its_python_line(monkeypatch, name):
    def fn(x):
        return jnp.sort(jnp.sin(x))

    assert f"stablehlo.{name}" in op_names(tl.from_jax(fn, X))
    monkeypatch.delitem(find_dialect("stablehlo").ops, name)
    with pytest.raises(tl.UnsupportedError, match=f"'stablehlo.{name}', an op that tensorlab does not have") as caught:
        tl.from_jax(fn, X)
    assert source_line(caught.value.location) == "return jnp.sort(jnp.sin(x))"


def test_a_module_remembers_its_examples_through_passes_but_not_in_a_pickle():
    weights, x, key = jnp.ones(3), np.zeros(3, np.float32), jax.random.key(7)
    args = {"w": weights}, x, 2.0, key, jax.ShapeDtypeStruct((2,), np.int32)
    module = tl.apply(tl.from_jax(lambda p, x, scale, key, _: (p["w"] * x * scale * 1, key), *args), "inline,cse")
    examples = module.metadata["examples"]
    assert examples[0] is weights
    assert examples[1] is x
    assert (examples[2].dtype, examples[2], examples[3].tolist(), examples[4]) == (np.float32, 2, [0, 7], None)
    copy = pickle.loads(pickle.dumps(module))
    assert copy.metadata["examples"] == (None,) * 5
    assert tl.run(copy, *args[:4], [0, 0])[1] == key


@pytest.mark.parametrize(("platform", "loops"), [("cpu", True), ("gpu", False), ("cuda", False), ("tpu", False)])
def test_each_platform_has_its_own_lowering_of_the_same_function(platform, loops):
    key = jax.random.key(1)
    module = tl.from_jax(lambda key: jax.random.bits(key, (4,)), key, platform=platform)
    assert ("stablehlo.while" in str(module)) == loops
    assert tl.run(module, key, backend="reference").tolist() == jax.random.bits(key, (4,)).tolist()


def test_what_only_a_gpu_can_lower_needs_that_platform():
    x = np.eye(2, dtype=np.float32)
    exported = jax.export.export(jax.jit(jnp.abs), platforms=["cuda"])(x)
    for function in exported.call, lambda x: jnp.dot(x, x, precision="TF32_TF32_F32"):
        with pytest.raises(tl.UnsupportedError, match="with platform='cpu'"):
            tl.from_jax(function, x)
        assert tl.run(tl.from_jax(function, x, platform="gpu"), x, backend="reference").tolist() == x.tolist()
    with pytest.raises(tl.Error, match=r"one of 'cpu', 'gpu', .* not 'GPU'"):
        tl.from_jax(jnp.abs, x, platform="GPU")
