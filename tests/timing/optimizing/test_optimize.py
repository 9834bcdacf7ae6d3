"""`tl.optimize` from end to end. A program takes as long as its ops say, so no outcome depends on the processor."""

import pickle
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.timing import runners
from tensorlab.timing.optimizing.alternatives import NATIVE, TABLE, Alternative
from tensorlab.timing.optimizing.budget import Budget, OutOfTimeError

RNG = np.random.default_rng(0)
ARGS = tuple(RNG.standard_normal(shape, np.float32) / 4 for shape in [(2, 32), (32, 32), (32, 2), (2, 32)])
BUILT_IN = [each.pass_name for each in TABLE if isinstance(each, Alternative)]
COSTS = {"stablehlo.divide": 1, "stablehlo.tanh": 1, "nn.tanh": 1}


def adapted(x, w, a, b):
    return x @ (w + a @ b)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    def seconds(op):
        sizes = [np.prod([n or 2 for n in x.type.shape]) for x in (*op.operands, *op.results) if "dot" in op.name]
        work = np.prod(sizes) ** 0.5 if sizes else 0  # The multiplications of a product.
        return work * 1e-5 + COSTS.get(op.name, 0) / 10

    def sample(runner, calls):
        return 0.01 + sum(map(seconds, runner.backend.original.program.module.walk()))

    monkeypatch.setattr(runners.ModuleRunner, "sample", sample)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "tl.optimize")
        yield


def only(*own, m, args, **options):
    return tl.optimize(m, *args, alternatives=own, without=BUILT_IN, **options)


def test_the_result_is_a_checked_trace_that_prints_as_its_pipeline():
    m = tl.from_jax(adapted, *ARGS)
    found = tl.optimize(m, *ARGS, without=NATIVE)
    assert [each.change for each in found.choices] == ["stablehlo-reorder-dots"] and found.speedup > 1.5
    assert "fewer multiplications" in found.choices[0].reason
    assert found.before is m and found.steps[-1].after is found.module and found.verdict.trials == 2
    assert tl.structural_equal(tl.apply(m, str(found)), found.module)
    assert found.profile.total.flops < 2 * 2 * 32 * 32 * 1.2
    np.testing.assert_allclose(tl.run(found.module, *ARGS), adapted(*ARGS), atol=1e-5)

    bundle = found._repr_mimebundle_()
    assert not any(word in bundle["text/plain"] for word in ("reorder", "ms", "\N{MULTIPLICATION SIGN}"))
    assert all(part in bundle["text/html"] for part in ("<img", "fewer multiplications", "costs most", str(found)))
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert "digraph" in found.graph().source


def test_with_nothing_to_gain_the_result_is_the_original():
    m = tl.from_jax(jnp.exp, ARGS[0])
    found = tl.optimize(m)
    assert found.module is m and (str(found), found.speedup, found.timings, found.attempts) == ("", 1, None, ())
    assert "Nothing faster" in found._repr_mimebundle_()["text/html"]


def test_your_own_alternatives_are_tried_checked_and_replayed():
    def broken(module):
        raise ValueError("<b>oops")

    right = tl.rule("stablehlo.divide(stablehlo.sine(x), stablehlo.cosine(x)) -> stablehlo.tan(x)")
    wrong = tl.rule("stablehlo.tanh(x) -> x")
    m = tl.from_jax(lambda x: jnp.tanh(jnp.sin(x) / jnp.cos(x)), ARGS[0])
    found = only(wrong, broken, "nn-fuse", right, m=m, args=ARGS[:1])
    assert [each.status for each in found.attempts] == ["different results", "failed", "no change", "kept"]
    assert "given inputs, result 0 differs" in found.attempts[0].problem and "oops" in found.attempts[1].problem
    assert tl.structural_equal(tl.apply(m, found.pipeline), found.module)
    assert "<b>" not in found._repr_mimebundle_()["text/html"]


def test_a_rewrite_that_suits_only_the_given_inputs_is_refused():
    args = ARGS[0], np.zeros_like(ARGS[0])
    m = tl.from_jax(lambda x, bias: x + jnp.tanh(bias), *args)
    found = only(tl.rule("stablehlo.add(x, stablehlo.tanh(y)) -> x"), m=m, args=args)
    assert found.module is m and "other inputs" in found.attempts[0].problem


def test_less_precision_is_used_only_if_it_is_allowed():
    args, others = ARGS[:2], [name for name in BUILT_IN if "bf16" not in name]
    m = tl.from_jax(jnp.dot, *args)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(COSTS, "stablehlo.convert", -0.1)
        options = {}, {"rtol": 1e-4}, {"rtol": 0.05}
        found = [tl.optimize(m, *args, without=others, **each) for each in options]
    assert [[x.status for x in each.attempts] for each in found] == [[], ["different results"], ["kept"]]


def test_a_rule_for_nn_gets_its_turn_before_the_conversion():
    m = tl.record(lambda x: x.tanh() * 0.0 + x, ARGS[0])
    found = only(tl.rule("nn.tanh(x) -> x"), m=m, args=ARGS[:1])
    assert len(found.choices) == 1 and not any("tanh" in op.name for op in found.module.walk())


def test_open_sizes_are_those_of_the_arguments():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 32"), np.float32)
    m = tl.from_jax(adapted, shape, *ARGS[1:])
    found = tl.optimize(m, *ARGS, without=NATIVE)
    assert str(found).startswith("specialize-shapes{shapes=2x32,") and "reorder-dots" in str(found)


def test_a_loop_that_might_not_end_is_run_only_on_the_given_inputs():
    def count_down(x):
        return jax.lax.while_loop(lambda x: x != 0, lambda x: x - 1, x) + jnp.tanh(x - x)

    m = tl.from_jax(count_down, np.float32(3))
    assert only(tl.rule("stablehlo.tanh(x) -> x"), m=m, args=[np.float32(3)]).verdict.trials == 1


@pytest.mark.slow
def test_layers_inside_a_scan_are_found():
    def stack(x, ws, a, b):
        return jax.lax.scan(lambda x, w: (adapted(x, w, a * w[0, 0], b), None), x, ws)[0]

    args = ARGS[0], np.stack([ARGS[1]] * 3), *ARGS[2:]
    found = tl.optimize(tl.from_jax(stack, *args), *args, without=NATIVE)
    assert "reorder-dots" in str(found) and found.verdict.trials == 2


def test_a_tiny_budget_gives_the_original():
    m = tl.from_jax(adapted, *ARGS)
    found = tl.optimize(m, *ARGS, seconds=1e-6)
    assert found.module is m and found.ending == "The time ran out." and found.profile is None


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "ending"), [(OutOfTimeError(""), "ran out"), (KeyboardInterrupt(), "interrupted")])
def test_it_can_stop_between_two_native_layers(monkeypatch, stop, ending):
    def report(budget, task, done=None):
        if "layers" in task:
            raise stop

    monkeypatch.setattr(Budget, "report", report)
    args = [RNG.standard_normal(shape, np.float32) for shape in [(3, 37), (37, 41), (41, 2), (2, 41)]]
    m = tl.from_jax(lambda x, w, a, b: x @ w @ (a @ b), *args)
    found = tl.optimize(m, *args, device="cpu")
    assert ending in found.ending and "reorder-dots" in str(found) and NATIVE not in str(found)
    assert found.speedup > 1 and found.verdict and "as fast" in found._repr_mimebundle_()["text/html"]


def double(x):
    for i in range(len(x)):
        x[i] *= 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: tl.optimize(adapted, *ARGS), "expected a module, not function"),
        (lambda m: tl.optimize(m, *ARGS[:2]), "takes 4 arguments"),
        (lambda m: tl.optimize(m, *ARGS, seconds="1"), "seconds must be a positive number"),
        (lambda m: tl.optimize(m, *ARGS, second=1), "Did you mean 'seconds'"),
        (lambda m: tl.optimize(m, *ARGS, rtol=-1), "rtol must be a number"),
        (lambda m: tl.optimize(m, *ARGS, alternatives="cs"), "unknown pass 'cs'"),
        (lambda m: tl.optimize(m, *ARGS, without="stablehlo-native-layer"), "Did you mean 'stablehlo-native-layers'"),
        (lambda m: tl.optimize(m, ARGS[0] * np.nan, *ARGS[1:]), "nothing but NaN"),
        (lambda m: tl.optimize(tl.from_python(double, ARGS[0][0]), ARGS[0][0]), "tl.Schedule"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(tl.Error, match=message):
        call(tl.from_jax(adapted, *ARGS))


@pytest.mark.slow
def test_every_alternative_together_keeps_a_network_right(monkeypatch):
    """Each candidate seems faster than the last, so that the search piles up all that applies."""
    order = {}
    monkeypatch.setattr(runners.ModuleRunner, "sample", lambda x, calls: 0.9 ** order.setdefault(x, len(order)))
    kernels = [RNG.standard_normal(shape, np.float32) / 4 for shape in [(8, 4, 3, 3), (8, 1, 3, 3)]]

    def network(x):
        x = jax.nn.relu(jax.lax.conv_general_dilated(x, kernels[0], (1, 1), "SAME"))
        x = jax.lax.conv_general_dilated(x, kernels[1], (1, 1), "SAME", feature_group_count=8)
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")

    x = RNG.standard_normal((1, 4, 8, 8), np.float32)
    m = tl.from_jax(network, x)
    found = tl.optimize(m, x, seconds=600)
    assert {each.status for each in found.attempts} <= {"kept", "same program"} and len(found.choices) > 3
    assert tl.structural_equal(tl.apply(m, str(found)), found.module)
    np.testing.assert_allclose(tl.run(found.module, -x), network(-x), atol=1e-4)
