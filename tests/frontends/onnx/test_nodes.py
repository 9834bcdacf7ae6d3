"""ONNX's own tests of single ops. Every input but the first is made a constant, since it may decide a shape."""

import warnings

import jax
import numpy as np
import pytest
from support.onnx_models import onnx

import tensorlab as tl

pytestmark = [pytest.mark.tool, pytest.mark.slow]

EVERY = 30
"""With 1, all the cases run, in about two minutes."""
MAY_BE_REFUSED = {
    "a shape depends on values": "BlackmanWindow HammingWindow HannWindow MelWeightMatrix ConstantOfShape Range Loop "
    "NonZero Unique NonMaxSuppression",
    "no layer of a network": "Adagrad Adam Momentum ArrayFeatureExtractor Binarizer TreeEnsemble TfIdfVectorizer "
    "ImageDecoder OptionalGetElement OptionalHasElement",
    "lacking, or lacking in one form": "AveragePool DequantizePacked FlexAttention RoiAlign Scan",
}


def is_plain(case):
    values = [value for side in case.data_sets[0] for value in side]
    is_left_out = any(word in case.name for word in ("expanded", "bernoulli", "training_dropout", "random"))
    return not is_left_out and all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in values)


def fault_in(case):
    (inputs, outputs), graph = case.data_sets[0], case.model.graph
    for value, declared in zip(inputs[1:], graph.input[1:], strict=True):
        graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))
    del graph.input[1:]
    try:
        results = jax.tree.leaves(tl.run(tl.from_onnx(case.model), *inputs[:1], backend="reference"))
        for ours, theirs in zip(results, outputs, strict=True):
            rtol, atol = (1e-2, 1e-3) if theirs.dtype == np.float16 else (case.rtol, max(case.atol, 1e-5))
            np.testing.assert_allclose(ours, theirs, rtol, atol, strict=True)
    except tl.UnsupportedError as error:
        return None if graph.node[-1].op_type in " ".join(MAY_BE_REFUSED.values()).split() else str(error)
    except AssertionError as error:
        return str(error)


def test_a_sample_of_onnxs_cases_give_their_results():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = [*filter(is_plain, collect_testcases(None))]
    assert len(cases) > 1000
    assert {case.name: fault for case in cases[::EVERY] if (fault := fault_in(case))} == {}
