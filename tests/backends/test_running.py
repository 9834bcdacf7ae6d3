"""Entries, arguments, results and devices."""

import jax
import ml_dtypes
import numpy as np
import pytest
from support.kit import main

import tensorlab as tl


def identity(type):
    return main(f"(%x: {type}) -> {type}", f"return %x : {type}")


@pytest.mark.parametrize(
    ("type", "given", "wanted"),
    [
        ("f32", 0.1, np.float32(0.1)),
        ("f64", 2**70, np.float64(2**70)),
        ("f32", np.inf, np.float32(np.inf)),
        ("bf16", 3, ml_dtypes.bfloat16(3)),
        ("i1", 1, np.True_),
        ("i8", -128, np.int8(-128)),
        ("i3", np.int8(-4), np.int8(-4)),
        ("ui64", 2**64 - 1, np.uint64(2**64 - 1)),
        ("index", 3.0, np.int64(3)),
        ("complex<f32>", 2, np.complex64(2)),
        ("tensor<2xi32>", [True, False], np.int32([1, 0])),
        ("tensor<?xi16>", np.ones(2, ml_dtypes.bfloat16), np.int16([1, 1])),
        ("tensor<0xi32>", [], np.int32([])),
        ("tensor<*xf32>", jax.numpy.ones((1, 2), "int32"), np.float32([[1, 1]])),
        ("tensor<2xi32>", np.array([1, 2], ">i4"), np.int32([1, 2])),
    ],
)
def test_arguments_convert_where_their_value_is_kept(backend, type, given, wanted):
    np.testing.assert_array_equal(np.asarray(tl.run(identity(type), given, backend=backend)), wanted, strict=True)


@pytest.mark.parametrize(
    ("type", "given", "why"),
    [
        ("i32", 0.5, "0.5, which is not an integer"),
        ("i32", np.nan, "nan, which is not an integer"),
        ("i8", 128, "128, which is out of range"),
        ("ui8", -1, "-1, which is out of range"),
        ("i1", 2, "2, which is out of range"),
        ("i3", np.int8(4), "4, which is out of range"),
        ("i64", 2**63, "out of range"),
        ("i64", -(2**63) - 1, "out of range"),
        ("i64", 2.0**63, "out of range"),
        ("f16", 1e6, "out of range"),
        ("f32", 1j, "is not real"),
        ("f32", [1.0], r"the shape \(1,\)"),
        ("tensor<2xf32>", 1.0, "a scalar"),
        ("tensor<?x2xf32>", np.zeros((2, 1)), r"the shape \(2, 1\)"),
        ("tensor<2xf32>", [[1], [2, 3]], "not a number or an array of numbers"),
        ("f32", "4", "not a number"),
        ("f32", None, "not a number"),
        ("i128", 1, "no dtype for i128"),
        ("tuple<f32, i32>", (1,), r"got \(1,\)"),
    ],
)
def test_other_arguments_are_refused_with_the_reason(type, given, why):
    with pytest.raises(tl.RunError, match=rf"argument 0 \(%x\) of @main has the type .*{why}"):
        tl.run(identity(type), given)


def test_the_number_of_arguments_is_checked():
    with pytest.raises(tl.RunError, match=r"@main takes 1 argument \(f32\), but got 2"):
        tl.run(identity("f32"), 1, 2)


def test_tracers_are_cast_only_where_their_dtype_shows_it_to_be_harmless():
    assert jax.jit(tl.to_jax(identity("f32")))(2).dtype == np.float32
    with pytest.raises(tl.RunError, match="traced float32, which may not fit"):
        jax.jit(tl.to_jax(identity("i32")))(2.0)


def functions(*names):
    bodies = (
        f"func.func {name}() -> i8 {{ %n = arith.constant {n} : i8 return %n : i8 }}" for n, name in enumerate(names)
    )
    return tl.parse("\n".join(bodies))


def test_the_entry_is_main_or_the_only_public_function(backend):
    assert tl.run(functions("@other", "@main"), backend=backend) == 1
    assert tl.run(functions("private @other", "@only"), backend=backend) == 1
    assert tl.run(functions("private @other", "@main"), entry="other", backend=backend) == 0


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [
        (functions("@a", "@b"), {}, "say which function to run with entry=, or --entry .* It has @a, @b"),
        (functions("@main"), {"entry": "mian"}, "Did you mean 'main'"),
        (functions("@main"), {"backend": "jaxx"}, "Did you mean 'jax'"),
        (functions("@main"), {"device": "cpus"}, "Did you mean 'cpu'"),
        (functions(), {}, "no function to run"),
        (tl.parse("func.func private @main()"), {}, "no body"),
        ("func.func @main()", {}, "tl.parse"),
    ],
)
def test_wrong_names_get_a_hint(module, options, message):
    with pytest.raises(tl.Error, match=message):
        tl.run(module, **options)


def test_a_device_is_a_name_or_a_jax_device():
    cpu = jax.devices("cpu")[0]
    for device in "cpu", cpu:
        assert tl.run(identity("f32"), 1, device=device).devices() == {cpu}
        assert tl.run(identity("f64"), 0.1, device=device) == 0.1
        assert tl.run(identity("f32"), 1, device=device, backend="reference") == 1
    missing = "gpu" if jax.default_backend() == "tpu" else "tpu"
    with pytest.raises(tl.RunError, match=f"no {missing} here. It has: .*cpu device"):
        tl.run(identity("f32"), 1, device=missing)


COPY = main(
    "(%from: memref<2xf32> {tensorlab.readonly}, %to: memref<2xf32>, %spare: memref<2xf32>) -> f32",
    "kit.copy %from, %to : (memref<2xf32>, memref<2xf32>) -> () return %f1 : f32",
)


def test_run_writes_through_views_and_lets_unwritten_arguments_overlap(backend):
    source, target = np.float32([1, 2]), np.zeros(4)
    source.flags.writeable = False
    tl.run(COPY, source, target[::2], source, backend=backend)
    assert target.tolist() == [1, 0, 2, 0]


def test_run_refuses_arrays_that_it_cannot_update_and_leaves_them_alone(backend):
    x = np.float32([1, 2, 3])
    for target, why in [
        (x[1:], "must not overlap argument 0"),
        (np.int32([0, 0]), "needs an array of float32"),
        (np.broadcast_to(np.float32(0), 2), "its array is read-only"),
    ]:
        with pytest.raises(tl.RunError, match=rf"argument 1 \(%to\) of @main is written, .*{why}"):
            tl.run(COPY, x[:2], target, [0, 0], backend=backend)
    assert x.tolist() == [1, 2, 3]


def test_writing_to_a_read_only_argument_is_an_error(backend):
    module = main("(%m: memref<f32> {tensorlab.readonly})", "kit.store %f1, %m : (f32, memref<f32>) -> () return")
    with pytest.raises(tl.RunError, match=r"'kit.store' writes to an argument that is marked read-only"):
        tl.run(module, np.zeros(()), backend=backend)


def test_to_jax_is_pure_and_returns_every_memref_not_marked_read_only(backend):
    target = np.zeros(2, np.float32)
    outputs = tl.to_jax(COPY, backend=backend)([1, 2], target, [3, 4])
    assert [output.tolist() for output in outputs] == [1, [1, 2], [3, 4]]
    assert not target.any()


def test_what_cannot_be_traced_says_so():
    with pytest.raises(tl.UnsupportedError, match="cannot run under jit"):
        jax.jit(tl.to_jax(identity("f32"), backend="reference"))(1.0)
    with pytest.raises(tl.RunError, match="Use to_jax"):
        jax.jit(lambda x: tl.run(COPY, x, x, x))(np.zeros(2))


def test_remembered_pytrees_shape_the_arguments_and_results(backend):
    flat = main("(%w: f32, %key: tensor<2xui32>) -> (tensor<2xui32>, f32)", "return %key, %w : tensor<2xui32>, f32")
    key, trees = jax.random.key(5), (jax.tree.structure(({"w": 0}, 0)), jax.tree.structure({"key": 0, "y": [0]}))
    module = tl.Module(flat.op, {"pytrees": trees, "result_dtypes": {0: key.dtype}})
    assert tl.run(module, {"w": 2}, key, backend=backend) == {"key": key, "y": [2]}
    assert tl.run(flat, 2, key, backend=backend)[0].tolist() == [0, 5]
    with pytest.raises(tl.RunError, match="do not have the structure"):
        tl.run(module, {"v": 2}, key, backend=backend)
    with pytest.raises(tl.RunError, match=r"args\[0\]\['w'\]"):
        tl.run(module, {"w": [1, 2]}, key, backend=backend)
