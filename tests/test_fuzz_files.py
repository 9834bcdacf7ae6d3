"""A damaged log, saved model or ONNX file is refused, or else gives a program that can be used."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.fuzzing import ROUNDS, may_refuse, survivors
from support.mutations import mutated

import tensorlab as tl

SAVED = Path(__file__).with_name("samples") / "saved"
FUNCTION = "func.func @{}(%x: i32) -> i32 {{\n  %0 = arith.{} %x, %x : i32\n  return %0 : i32\n}}\n".format


def nested(op):
    inner = f"module @inner {{\n{FUNCTION('g', op)}}}\n"
    return "module {\n" + re.sub("(?m)^(?=.)", "  ", FUNCTION("f", op) + inner) + "}\n"


def log(when):
    dumps = [
        ("CSE (cse)", FUNCTION("f", "addi")),
        ("CSE (cse)", FUNCTION("g", "addi")),
        ("Canonicalizer (canonicalize)", FUNCTION("f", "muli")),
        ("Inliner (inline)", nested("muli") + "\n"),
        ("CSE (cse)", FUNCTION("g", "subi")),
    ]
    return "".join(f"// -----// IR Dump {when} {title} //----- //\n{text}\n" for title, text in dumps)


def shuffled(text, rng, ops):
    """With some dumps lost, repeated or out of order, and perhaps cut short."""
    dumps = re.split("(?m)^(?=// -----)", text)
    text = mutated("".join(rng.choices(dumps, k=rng.randint(1, 6))), rng, ops)
    return text[: rng.choice([len(text), rng.randint(0, len(text))])]


@pytest.mark.parametrize("source", [None, nested("addi"), FUNCTION("other", "addi")], ids=["alone", "source", "wrong"])
@pytest.mark.parametrize("when", ["Before", "After"])
def test_damaged_logs(when, source, tmp_path):
    def read(text):
        (tmp_path / "log.txt").write_text(text, encoding="utf-8")
        return tl.load_trace(tmp_path / "log.txt", source=source and tl.parse(source))

    for trace in survivors(read, log(when), 40, shuffled):
        assert tl.structural_equal(tl.parse(str(trace.module)), trace.module)


def in_the_first_line(text, rng, ops):
    """Half the time inside the string that describes the call, which would otherwise be one token."""
    return re.sub(rng.choice([".*", '(?<=call = ")[^"]*']), lambda part: mutated(part[0], rng), text, count=1)


@pytest.mark.parametrize("damage", [mutated, in_the_first_line])
@pytest.mark.parametrize("name", ["q4s", "pytrees"])
def test_damaged_text_of_a_saved_model(name, damage, tmp_path):
    def read(text):
        (tmp_path / "m.mlir").write_text(text, encoding="utf-8")
        return tl.load(tmp_path / "m.mlir")

    shutil.copy(SAVED / "q4s.mlir.safetensors", tmp_path)
    for module in survivors(read, (SAVED / f"{name}.mlir").read_text(), 50, damage)[: 3 * ROUNDS]:
        tl.save(module, tmp_path / "again.mlir")
        assert tl.structural_equal(tl.load(tmp_path / "again.mlir"), module)


def test_a_damaged_index_of_saved_weights(tmp_path):
    def read(index):
        index = index.encode()
        (tmp_path / "q4s.mlir.safetensors").write_bytes(len(index).to_bytes(8, "little") + index + whole[end:])
        return tl.load(text)

    text, whole = shutil.copy(SAVED / "q4s.mlir", tmp_path), (SAVED / "q4s.mlir.safetensors").read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    for module in survivors(read, whole[8:end].decode(), 60)[: 3 * ROUNDS]:
        with may_refuse(tl.UnsupportedError):  # A weight that has lost its name has no elements.
            assert tl.run(module, {"x": np.ones((1, 16), np.float32)}, backend="reference")["y"][0].shape == (1, 32)


ONNX = """g (float[1, 2, 4, 4] x) => (float[?, ?] y) <int64[2] shape = {2, -1}, int64[2] at = {1, 0}, float one = {1}> {
  c = Conv <pads = [1, 1, 1, 1], dilations = [1, 1], group = 1> (x, k)
  p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
  r = Reshape (p, shape)
  t = Gather <axis = 0> (r, at)
  j = Concat <axis = -1> (r, t)
  m = Max (j, one)
  y = Scan <num_scan_inputs = 1, body = b (float[8] row) => (float[8] out) { out = Softmax <axis = 0> (row) }> (m)
}"""


def in_one_part(data, rng, ops):
    """Most changes to a byte only break the encoding, so most of these change a node."""
    from support.onnx_models import onnx

    model = onnx.load_model_from_string(data)
    node, other = rng.choices(model.graph.node, k=2)
    attribute, number = rng.choice([*node.attribute] or [onnx.AttributeProto()]), rng.choice([0, 1, -1, 2, 3, -3, 7])
    match rng.randrange(5):
        case 0:
            at = rng.randrange(len(data))
            return data[:at] + rng.randbytes(1) + data[at + 1 :]
        case 1:
            node.op_type = other.op_type
        case 2:
            node.input[rng.randrange(len(node.input))] = rng.choice(["", *other.input])
        case 3 if attribute.ints:
            attribute.ints[-1] = number
        case 3:
            attribute.i = number
        case 4:
            rng.choice(model.graph.input[0].type.tensor_type.shape.dim).dim_value = number
    return model.SerializeToString()


@pytest.mark.tool
def test_damaged_onnx_files():
    from support.onnx_models import model, normal

    whole = model(ONNX, k=normal(2, 2, 3, 3))
    for module in [tl.from_onnx(whole), *survivors(tl.from_onnx, whole.SerializeToString(), 200, in_one_part, False)]:
        assert tl.structural_equal(tl.parse(module.text()), module)
