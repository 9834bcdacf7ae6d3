"""`print` leaves out weights that would swamp it, and says so. Nothing reads such a text as if it were whole."""

import gc
import pickle

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ir

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 400), np.float32)


def network(*attrs):
    def layers(x):
        for attr in attrs:
            x = x @ type(x)(x.builder, x.builder.nn.init(data=attr))
        return x

    return tl.record(layers, X)


def weight(name="w"):
    return ir.weight(name, RANDOM.standard_normal((400, 400), np.float32))


def test_print_keeps_a_large_constant_without_a_name_until_memory_is_at_stake():
    def scaling(size):
        return tl.record(lambda x: x * RANDOM.standard_normal(size, np.float32), f"tensor<{size}xf32>")

    m = scaling(1_000_000)
    assert str(m) == m.text()
    assert str(scaling(8_000_001)).startswith("// Left out: 1 weight, 32.0 MB")


def test_print_names_large_weights_and_says_that_it_left_them_out():
    m = network(weight("fc.weight"))
    assert str(m).startswith("// Left out: 1 weight, 0.6 MB") and "dense_resource<fc.weight>" in str(m)
    assert max(len(str(each)) for each in (m, m["main"], m["main"].regions[0], m["main"].body)) < 1000


def test_text_is_complete():
    m = network(w := weight())
    assert w.data.tobytes().hex().upper() in m.text() and w.data.tobytes().hex().upper() in m["main"].text()
    assert tl.structural_equal(tl.parse(m.text()), m)


def test_a_printed_text_is_parsed_with_its_weights_even_after_an_edit():
    unnamed = ir.DenseAttr((w := weight()).value + 1, w.type)
    m = network(w, weight(), unnamed)
    assert tl.structural_equal(tl.parse(str(m).replace("%0", "%first")), m)


def test_a_printed_text_outlives_its_module():
    text = str(network(weight()))
    gc.collect()
    assert tl.run(tl.parse(text), X, backend="reference").any()
    assert len(pickle.dumps(text)) < 1000


def test_two_models_with_the_same_names_keep_their_own_weights():
    a, b = network(weight()), network(weight())
    texts = str(a), str(b)
    assert all(map(tl.structural_equal, map(tl.parse, texts), (a, b)))


def test_a_text_whose_weights_have_gone_is_refused():
    text = str(network(weight()))[:]
    gc.collect()
    with pytest.raises(tl.ParseError, match=r"line 4: print left out the weights .* 'w'.* tl\.save"):
        tl.parse(text)
    bare = tl.apply(tl.parse(text.partition("\n")[2]), "nn-fold-chains,canonicalize,cse")
    with pytest.raises(tl.UnsupportedError, match="whose elements tensorlab does not have"):
        tl.run(bare, X)


def test_a_file_is_not_completed_from_memory(tmp_path):
    m = network(weight())
    (tmp_path / "m.mlir").write_text(str(m))
    with pytest.raises(tl.ParseError, match="print left out the weights"):
        tl.load(tmp_path / "m.mlir")


def test_a_weight_is_interned_by_all_of_its_bytes():
    array = RANDOM.standard_normal(1 << 18, np.float32)
    other = array.copy()
    other[77_777] += 1
    first = ir.weight("w", array)
    assert ir.weight("w", array.copy()) is first and ir.weight("w", other) is not first


def test_a_weight_shares_a_constants_memory_and_never_a_callers():
    array = RANDOM.standard_normal((40, 40))
    array.flags.writeable = False
    first = ir.weight("w", array)
    assert not np.shares_memory(first.value, array) and not first.data.flags.writeable
    assert np.shares_memory(ir.weight("v", first.value.reshape(-1)).value, first.value)
    np.testing.assert_array_equal(ir.weight("t", first.value.T).value, array.T)


def test_a_pickle_holds_a_weight_once():
    w = weight()
    assert len(pickle.dumps(w)) < 1.1 * w.data.nbytes and pickle.loads(pickle.dumps(w)) is w
