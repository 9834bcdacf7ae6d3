"""Text that the first release wrote still opens, and means the same.

For each of our dialects, `samples/` holds a module in custom form, the same in generic form, and calls of its functions
with what they gave. Add to these files, and never change what is in them. nbval runs `samples/magics.ipynb`.
"""

import json
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.dialects.flow.sections import FUNCTION_ATTRS
from tensorlab.dialects.loop.dialect import LABEL, PARALLEL, UNROLL, VECTORIZE
from tensorlab.dialects.stablehlo.contractions import NARROWED
from tensorlab.ir.dialect import find_dialect

SAMPLES = Path(__file__).parent / "samples"
DIALECTS = ["flow", "loop", "nn", "tile", "toy"]


@cache
def sample(name):
    return tl.load(SAMPLES / f"{name}.mlir")


def calls(dialect):
    return [json.loads(line) for line in (SAMPLES / f"{dialect}.jsonl").read_text().splitlines()]


def arguments(module, call):
    types = module[call["entry"]]["function_type"].inputs
    return [np.array(value, type.dtype) for value, type in zip(call["args"], types, strict=True)]


def assert_stored(got, stored, entry):
    got = () if got is None else got if isinstance(got, tuple | list) else (got,)
    for value, wanted in zip(got, stored, strict=True):
        assert np.shape(value) == np.shape(wanted), entry
        np.testing.assert_allclose(np.asarray(value, float), wanted, rtol=1e-4, atol=1e-5, err_msg=entry)


@pytest.fixture(autouse=True)
def meanings():
    tl.implement("sample_hypot(%, %)", lambda x, y: (x * x + y * y) ** 0.5)
    tl.implement("sample_print(%)", print)
    tl.implement("product and summed difference", lambda a, b: (a * b, (a - b).sum(0)))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_both_forms_are_one_module(dialect):
    assert tl.structural_equal(sample(dialect), sample(f"{dialect}.generic"))


@pytest.mark.parametrize("dialect", ["flow", "loop", "tile", "toy"])
def test_a_sample_gives_its_stored_results(dialect, capsys):
    for call in calls(dialect):
        args = arguments(sample(dialect), call)
        results = tl.run(sample(dialect), *args, entry=call["entry"], backend="reference")
        assert_stored(results, call["results"], call["entry"])
        assert_stored(args, call.get("args_after", call["args"]), call["entry"])
        assert capsys.readouterr().out == call.get("printed", "")


def test_the_nn_sample_gives_its_stored_results(quick_compiles):
    """All calls are compiled together, which is several times quicker than one by one."""
    module, stored = sample("nn"), calls("nn")
    functions = [tl.to_jax(module, entry=call["entry"]) for call in stored]
    run_all = jax.jit(lambda inputs: [function(*args) for function, args in zip(functions, inputs, strict=True)])
    for results, call in zip(run_all([arguments(module, call) for call in stored]), stored, strict=True):
        assert_stored(results, call["results"], call["entry"])


def test_a_stored_custom_gradient_is_still_used():
    gradient = tl.grad(sample("loop"), wrt=0, entry="custom")
    assert tl.run(gradient, np.array(3, np.float32), 2.0, entry="custom", backend="reference") == 6


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_public_function_of_a_sample_is_called(dialect):
    public = {name for name, op in sample(dialect).symbols.items() if op["sym_visibility"] != "private"}
    assert {call["entry"] for call in calls(dialect)} == public


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_sample_has_every_op_attribute_and_type(dialect):
    """An attribute with a single keyword, which is its default, is never stored."""
    declared, ops = find_dialect(dialect), list(sample(dialect).walk())
    wanted = {decl.name for decl in declared.ops.values()} | {
        f"{decl.name} {name}"
        for decl in declared.ops.values()
        for name, slot in decl.attrs.items()
        if len(getattr(slot.kind, "cases", ())) != 1
    }
    found = {op.name for op in ops} | {f"{op.name} {name}" for op in ops for name in op.attrs}
    assert wanted - found == set(), f"add these to samples/{dialect}.mlir and to its generic form"
    types = {str(value.type).partition("<")[0] for op in ops for value in op.results}
    assert types >= {f"!{dialect}.{name}" for name in [*declared.types, *declared.type_readers]}


def test_the_samples_have_every_mark():
    text = str(sample("flow")) + str(sample("loop"))
    marks = [PARALLEL, VECTORIZE, UNROLL, LABEL, *FUNCTION_ATTRS, READ_ONLY, NARROWED]
    assert [mark for mark in marks if mark not in text] == []


def test_a_saved_model_opens_with_its_weights_scopes_and_pytrees():
    model, weight = tl.load(SAMPLES / "saved" / "model.mlir"), (np.arange(512) % 7).reshape(16, 32)
    np.testing.assert_array_equal(tl.run(model, {"x": np.ones((1, 16), np.float32)})["y"][0], [weight.sum(0)])
    assert "dense_resource<fc.weight>" in str(model.extract("fc"))
