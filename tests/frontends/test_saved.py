"""`tl.save`, and `tl.load` of what it wrote."""

import dataclasses
import shutil
import subprocess
from typing import NamedTuple

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import mlir_tool

import tensorlab as tl
from tensorlab import ir

RNG = np.random.default_rng(0)
W, X = RNG.standard_normal((32, 32), np.float32), RNG.standard_normal((2, 32), np.float32)


def returning(*constants):
    b = tl.Builder()
    b.function("main", [], lambda: [b.stablehlo.constant(value=each) for each in constants])
    return b.module()


def layer(w=W):
    def f(x):
        with jax.named_scope("h_0"):
            return jnp.tanh(x @ w)

    return tl.from_jax(f, X)


def again(m, folder):
    tl.save(m, folder / "m.mlir")
    return tl.load(folder / "m.mlir")


def test_weights_are_beside_the_text_and_scopes_come_back(tmp_path):
    loaded = again(m := layer(), tmp_path)
    assert (tmp_path / "m.mlir").stat().st_size < W.nbytes
    np.testing.assert_array_equal(*load_file(tmp_path / "m.mlir.safetensors").values(), W)
    assert tl.structural_equal(loaded, m)
    assert [op.location.scope for op in loaded.walk()] == [op.location.scope for op in m.walk()]
    np.testing.assert_allclose(tl.run(loaded, X), np.tanh(X @ W), atol=1e-5)


@pytest.mark.parametrize(
    "dtype", [bool, np.uint16, np.float16, np.complex128, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
)
def test_every_dtype_keeps_its_bits(dtype, tmp_path):
    array = RNG.integers(0, 4, (40, 40)).astype(dtype)
    m = returning(ir.weight("w", array), ir.DenseAttr(array[::-1], ir.weight("w", array).type))
    assert tl.structural_equal(again(m, tmp_path), m)


def test_odd_weights_keep_their_names_and_elements(tmp_path):
    arrays = [W, W.T, np.zeros((0, 3), np.float32), np.float32(2), np.ones(5), W + 1, W + 2, W + 3]
    names = ["w", "w", "empty", "scalar", "ones", "__metadata__", 'a "b"/é', "new\nline"]
    m = returning(*map(ir.weight, names, arrays))
    assert tl.structural_equal(again(m, tmp_path), m)


def test_a_program_without_large_constants_is_one_file(tmp_path):
    m = tl.parse("func.func @f(%x: f32) -> f32 { return %x : f32 }")
    assert tl.structural_equal(again(m, tmp_path), m)
    assert [path.name for path in tmp_path.iterdir()] == ["m.mlir"]


class Pair(NamedTuple):
    z: object
    a: object


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    value: object
    name: str = dataclasses.field(metadata={"static": True})


def test_pytrees_come_back_with_their_classes(tmp_path):
    def f(pair, rest, key):
        return {"p": Pair(pair.a, [pair.z, None]), "s": State(rest[3].value * 2, "out"), "k": key}

    args = Pair(X, X + 1), {3: State(X, "in"), 1: ()}, jax.random.key(0)
    got, wanted = tl.run(again(tl.from_jax(f, *args), tmp_path), *args), f(*args)
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    assert jax.tree.all(jax.tree.map(lambda a, b: (a == b).all(), got, wanted))


def test_a_class_that_cannot_be_found_is_known_by_its_fields(tmp_path):
    class Local(NamedTuple):
        z: object
        a: object

    loaded = again(tl.from_jax(lambda p: Local(p.z - p.a, p.a), Local(X, X)), tmp_path)
    for given in Local(X, 3 * X), {"a": 3 * X, "z": X}:
        np.testing.assert_allclose(tl.run(loaded, given).z, -2 * X, rtol=1e-6)
    with pytest.raises(tl.RunError, match="structure"):
        tl.run(loaded, {"a": X, "y": X})


def test_both_files_may_be_renamed_and_moved(tmp_path):
    tl.save(layer(), tmp_path / "m.mlir")
    (tmp_path / "far").mkdir()
    for suffix in "", ".safetensors":
        shutil.move(tmp_path / f"m.mlir{suffix}", tmp_path / "far" / f"n.mlir{suffix}")
    assert tl.structural_equal(tl.load(tmp_path / "far" / "n.mlir"), layer())


def test_weights_that_are_missing_foreign_or_damaged_are_named(tmp_path):
    tl.save(layer(), tmp_path / "m.mlir")
    tl.save(layer(-W), tmp_path / "other.mlir")
    weights = tmp_path / "m.mlir.safetensors"
    ((name, _),), whole = load_file(weights).items(), weights.read_bytes()
    for damage, message in [
        (weights.unlink, r"m\.mlir\.safetensors, which is not beside"),
        (lambda: shutil.copy(tmp_path / "other.mlir.safetensors", weights), "saved with another text"),
        (lambda: weights.write_bytes(whole[:-9]), "cut short"),
        (lambda: save_file({name: W[1:]}, weights), r"it is F32 \[31, 32\]"),
    ]:
        damage()
        with pytest.raises(tl.Error, match=message):
            tl.load(tmp_path / "m.mlir")


def test_a_result_that_is_no_longer_a_random_key_is_an_error(tmp_path):
    tl.save(tl.from_jax(lambda key: (key, jnp.ones(3)), key := jax.random.key(0)), file := tmp_path / "m.mlir")
    file.write_text(file.read_text().replace("{0: 'key<", "{1: 'key<"))
    with pytest.raises(tl.RunError, match=r"random key, but is now float32\[3\]"):
        tl.run(tl.load(file), key)


def test_weights_of_ones_own_may_take_the_place_of_those_saved(tmp_path):
    tl.save(returning(ir.weight("fc.weight", W)), tmp_path / "m.mlir")
    save_file({"fc.weight": -W}, tmp_path / "m.mlir.safetensors")
    np.testing.assert_array_equal(tl.run(tl.load(tmp_path / "m.mlir")), -W)


def test_a_later_format_is_refused_by_its_number(tmp_path):
    tl.save(layer(), path := tmp_path / "m.mlir")
    path.write_text(path.read_text().replace("format = 1", "format = 2"))
    with pytest.raises(tl.UnsupportedError, match="format 2"):
        tl.load(path)


def test_a_failure_leaves_both_files_as_they_were(tmp_path, monkeypatch):
    def interrupted(arrays, file, notes):
        file.write_bytes(b"half")
        raise KeyboardInterrupt

    tl.save(layer(), tmp_path / "m.mlir")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("safetensors.numpy.save_file", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tl.save(layer(-W), tmp_path / "m.mlir")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_models_own_files_are_never_replaced(tmp_path):
    for name in "model.safetensors", "model.onnx":
        (tmp_path / name).write_bytes(b"mine")
        with pytest.raises(tl.Error, match=r"End the name with \.mlir"):
            tl.save(layer(), tmp_path / name)
    tl.save(layer(), tmp_path / "model.mlir")
    assert (tmp_path / "model.safetensors").read_bytes() == (tmp_path / "model.onnx").read_bytes() == b"mine"
    assert (tmp_path / "model.mlir.safetensors").stat().st_mode == (tmp_path / "model.onnx").stat().st_mode


@pytest.mark.tool
def test_what_mlir_opt_makes_of_the_text_finds_the_same_weights(tmp_path):
    b = tl.Builder()
    b.function("main", [], lambda: [b.arith.constant(value=ir.weight("h.0/w", W))])
    tl.save(b.module(), tmp_path / "m.mlir")
    subprocess.run([mlir_tool("mlir-opt"), "--cse", "m.mlir", "-o", "out.mlir"], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(tl.run(tl.load(tmp_path / "out.mlir")), W)
