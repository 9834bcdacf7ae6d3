"""The arguments that a check makes up suit what the program does with them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.hints import Hints
from tensorlab.checking.options import Options
from tensorlab.checking.values import RandomValues

SCORES = np.random.default_rng(0).standard_normal((4, 100), np.float32)
LABELS = np.arange(4, dtype=np.int32)
PARAMS = {"gain": SCORES[0], "bias": SCORES[1]}


def briefly(a, b, *args, effort=0.0):
    """With no effort, a check makes only the trials that the largest model would get."""
    return Experiment(tl.from_jax(a, *args), tl.from_jax(b, *args), Options(), effort=effort, shrinks=False).run()


def attend(p, x, mask):
    return jax.nn.softmax(jnp.where(mask > 0, x * p["gain"] + p["bias"], -1e9))


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32])
def test_a_mask_that_hides_nothing_in_the_example_is_varied(dtype):
    verdict = briefly(attend, lambda p, x, mask: attend(p, x, 1), PARAMS, SCORES, np.ones((4, 100), dtype))
    assert verdict.status == "differ"


def test_even_a_short_mask_always_changes():
    values = RandomValues(Hints([], []), False, np.random.default_rng(0))
    assert all(values.near_mask(np.ones(2, bool)).tolist() == [True, False] for _ in range(20))


def test_a_mask_stays_one_and_leaves_no_row_empty():
    def added(p, x, mask):
        return jax.nn.softmax(x * p["gain"] + p["bias"] + (mask - 1) * 1e9)

    assert briefly(attend, added, PARAMS, SCORES, np.tri(4, 100, dtype=np.int32), effort=0.1)


def test_a_mask_that_is_counted_up_is_no_index():
    def placed(p, mask):
        return jnp.exp(p["gain"][mask.cumsum(-1) - 1]) * mask

    def selected(p, mask):
        return jnp.where(mask > 0, jnp.exp(p["gain"][mask.cumsum(-1) - 1]), 0)

    assert briefly(placed, selected, PARAMS, np.ones((2, 8), np.int32))


def test_one_hot_labels_cover_their_classes_and_no_more():
    def by_product(scores, labels):
        return (jax.nn.one_hot(labels, 100) * scores).sum(-1)

    assert briefly(by_product, lambda x, labels: by_product(x, labels % 50), SCORES, LABELS).status == "differ"
    assert briefly(by_product, lambda x, labels: x[jnp.arange(4), labels], SCORES, LABELS, effort=0.1)


def test_the_guards_inside_logsumexp_and_argmax_ask_for_no_infinity_or_nan():
    def shifted(x):
        return x - jax.nn.logsumexp(x, -1, keepdims=True)

    assert briefly(shifted, jax.nn.log_softmax, SCORES)
    assert briefly(lambda x, y: jax.nn.softmax(x * y).argmax(-1), lambda x, y: (x * y).argmax(-1), SCORES, SCORES)


def test_a_test_for_finite_numbers_is_given_nan_too():
    finite, bounded = (lambda x: jnp.where(jax.lax.is_finite(x), x, 0)), (lambda x: jnp.where(jnp.isinf(x), 0, x))
    assert briefly(finite, bounded, SCORES, effort=0.1).status == "differ"


def test_a_program_of_tokens_alone_has_no_gradient_to_compare():
    table = jnp.asarray(SCORES)
    verdict = briefly(lambda ids: jax.lax.stop_gradient(table[ids]), lambda ids: table[ids], LABELS)
    assert verdict
    assert "gradient" not in verdict.reason
