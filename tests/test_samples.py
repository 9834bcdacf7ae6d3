"""What a release wrote still opens, and means the same. Add to `samples/`, and never change what is there.

For each of our dialects, and for our marks on the ops of others, it holds a module in custom form, the same in generic
form, and calls of its functions with what they gave. nbval runs `samples/magics.ipynb`.
"""

import json
from collections import OrderedDict
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.dialects._functions import READ_ONLY
from tensorlab.dialects.flow.sections import FUNCTION_ATTRS
from tensorlab.dialects.linalg.structure import LOOP_NAMES
from tensorlab.dialects.loop.dialect import LABEL, PARALLEL, UNROLL, VECTORIZE
from tensorlab.dialects.stablehlo.contractions import NARROWED
from tensorlab.dialects.stablehlo.control import NATIVE
from tensorlab.dialects.stablehlo.indexing import IN_BOUNDS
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


@pytest.mark.parametrize("dialect", [*DIALECTS, "marks"])
def test_both_forms_are_one_module(dialect):
    assert tl.structural_equal(sample(dialect), sample(f"{dialect}.generic"))


@pytest.mark.parametrize("dialect", ["flow", "loop", "tile", "toy", "marks"])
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


@pytest.mark.parametrize("dialect", [*DIALECTS, "marks"])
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
    text = str(sample("flow")) + str(sample("loop")) + str(sample("marks"))
    marks = [PARALLEL, VECTORIZE, UNROLL, LABEL, *FUNCTION_ATTRS, READ_ONLY, NARROWED, IN_BOUNDS, LOOP_NAMES, NATIVE]
    assert [mark for mark in marks if mark not in text] == []


def test_stored_marks_still_decide_gradients_and_the_names_of_loops():
    promised, stopped = (tl.to_jax(sample("marks"), entry=entry) for entry in ("promised", "stopped"))
    assert jax.grad(lambda x: promised(x, np.int32([[0], [7]])).sum())(np.ones(3, np.float32)).tolist() == [1, 0, 0]
    assert jax.grad(stopped)(np.float32(3)) == 3
    sums = sample("marks").with_ops([sample("marks")["named_loops"]])
    assert "affine.for %column" in str(tl.apply(sums, "convert-linalg-to-affine-loops"))


@pytest.mark.parametrize("pipeline", (SAMPLES / "pipelines.txt").read_text().splitlines())
def test_a_pipeline_that_optimize_printed_still_applies(pipeline, quick_compiles):
    """A site that was spelled another way would choose no layer, and its step would change nothing."""
    trace, (call,) = tl.trace(sample("layers"), pipeline), calls("layers")
    assert all(step.after is not step.before for step in trace.steps if f"{step.name}{{" in pipeline)
    assert_stored(tl.run(trace.module, *arguments(trace.module, call), backend="reference"), call["results"], pipeline)


def test_the_cell_of_a_blame_asks_for_what_it_recalls_and_runs_with_it():
    *setup, last = (SAMPLES / "blame.txt").read_text().splitlines()
    exec("\n".join(setup), names := {})
    with pytest.raises(tl.Error, match=r"'sample_doubling'.*put the object itself in place of this call"):
        eval(last, names)
    rule = tl.rule("arith.muli(x, 2)", name="sample_doubling")(lambda x: "arith.shli(x, 2)")
    assert last in tl.trace(names["reproducer"], rule, check=True).blame.cell
    assert eval(last, names).rule == "sample_doubling"


def test_a_saved_model_opens_with_its_weights_scopes_and_pytrees():
    model, weight = sample("saved/model"), (np.arange(512) % 7).reshape(16, 32)
    np.testing.assert_array_equal(tl.run(model, {"x": np.ones((1, 16), np.float32)})["y"][0], [weight.sum(0)])
    assert "dense_resource<fc.weight>" in str(model.extract("fc"))


@pytest.mark.parametrize(
    ("scheme", "stored"), [("q4s", [47.14286, 48.85715, 50.57143]), ("e4m3", [45.64286, 47.89286, 49.71429])]
)
def test_a_saved_model_opens_with_its_quantised_weights(scheme, stored):
    results = tl.run(sample(f"saved/{scheme}"), {"x": np.ones((1, 16), np.float32)}, backend="reference")
    assert_stored(results["y"][0][0, :3], [stored], scheme)


def test_saved_constants_keep_their_dtypes_and_names():
    """Each of the first ten is named after its dtype. The next has a name that was taken, and the last has none."""
    *named, twin, nameless = (op.attrs["value"] for op in sample("saved/dtypes")["main"].body.ops[:-1])
    numbers = np.arange(6).reshape(2, 3) % 4
    assert len(named) == 10 and twin.blob.name == "int8" and str(nameless).startswith("dense<")
    for weight in named:
        assert weight.value.dtype.name == weight.blob.name
        assert weight.value.tolist() == numbers.astype(weight.blob.name).tolist()
    assert twin.value.tolist() == numbers.T.tolist() and nameless.value.tolist() == [*range(256)]


def test_a_saved_function_takes_and_gives_its_pytrees():
    """Its named tuple and its dataclass were defined in a notebook, so they are known by their fields."""
    x, key = np.float32([1, 2]), jax.random.key(7)
    rest = {3: {"value": 3 * x}, 1: OrderedDict(b=4 * x, a=())}
    out = tl.run(sample("saved/pytrees"), {"first": x, "second": 10 * x}, rest, key=key)
    assert list(out) == ["total", "state", "parts", "key"] and out.parts[0] is None and out.key == key
    assert [each.tolist() for each in (out[0], out.state.value, *out.parts[1])] == [[11, 22], [6, 12], [4, 8]]
