"""The Shape dialect beside `mlir-opt`: on MLIR's own test files, and on every mix of operand and result types."""

import itertools
import re
import subprocess

import pytest
from support import corpus, mlir_tool

import tensorlab as tl

pytestmark = pytest.mark.tool

MARKER = "// -----"


def judged(texts, *flags):
    """What one run of `mlir-opt` prints for each text, which is nothing if it refuses that one."""
    command = [mlir_tool("mlir-opt"), "--allow-unregistered-dialect", "--mlir-print-op-generic", *flags]
    command += ["--mlir-print-local-scope", "--split-input-file", f"--output-split-marker={MARKER}"]
    done = subprocess.run(command, input=f"\n{MARKER}\n".join(texts), capture_output=True, text=True)
    outputs = [output.strip() for output in done.stdout.split(MARKER)]
    assert len(outputs) == len(texts), done.stderr
    return outputs


def cases(name):
    """Some builds of `mlir-opt` have a dialect called `test`, which these files mean as an unknown one."""
    text = (corpus("shape") / name).read_text().replace('"test.', '"sample.')
    return [re.sub("//.*", "", part) for part in text.split(MARKER)]


def parses(text):
    try:
        tl.parse(text)
    except tl.Error:
        return False
    return True


def work(module):
    return sum("constant" not in op.decl.traits and op.name != "tensor.cast" for op in module.walk())


@pytest.mark.parametrize("name", ["ops.mlir", "canonicalize.mlir", "outline-shape-computation.mlir"])
def test_mlir_opt_reads_the_same_program_from_what_we_print(name):
    texts = cases(name)
    wanted, modules = judged(texts), list(map(tl.parse, texts))
    assert all(wanted)
    assert judged([str(module) for module in modules]) == wanted
    assert judged([module.text(generic=True) for module in modules]) == wanted


def test_what_mlir_opt_refuses_is_refused():
    texts = cases("invalid.mlir")
    assert list(map(parses, texts)) == list(map(bool, judged(texts)))


@pytest.mark.parametrize("name", ["canonicalize.mlir", "unranked-tensor-lowering.mlir"])
def test_canonicalize_leaves_no_more_work_than_mlir_opt(name):
    texts = cases(name)
    ours = [tl.apply(tl.parse(text), "canonicalize,cse") for text in texts]
    assert all(judged(list(map(str, ours))))
    for module, theirs in zip(ours, judged(texts, "--canonicalize", "--cse"), strict=True):
        assert work(module) <= work(tl.parse(theirs)), f"{module}\n{theirs}"


TYPES = ["!shape.shape", "!shape.size", "index", "tensor<?xindex>", "tensor<2xindex>", "tensor<3xindex>"]
RARER = ["!shape.value_shape", "tensor<2xi32>", "tensor<*xindex>", "tensor<?x?xindex>", "memref<?xindex>", "i1"]
UNARY = ["rank", "num_elements", "shape_of", "value_as_shape", "value_of", "from_extents"]
UNARY += ["from_extent_tensor", "to_extent_tensor", "index_to_size", "size_to_index"]
BINARY = ["add", "div", "get_extent", "dim", "broadcast", "concat", "meet", "any", "with_shape"]


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_ops_take_the_types_that_mlir_opt_takes(name):
    mixes = list(itertools.product(TYPES + RARER, repeat=2) if name in UNARY else itertools.product(TYPES, repeat=3))
    if name == "meet":  # MLIR 22 lets an index meet an extent tensor, which can have no meaning.
        mixes = [mix for mix in mixes if mix[:2] != ("index", "tensor<?xindex>")]
    texts = []
    for *inputs, result in mixes:
        names = ["%a", "%b"][: len(inputs)]
        parameters = ", ".join(map("{}: {}".format, names, inputs))
        result = "!shape.value_shape" if name == "with_shape" else result
        op = f'"shape.{name}"({", ".join(names)}) : ({", ".join(inputs)}) -> {result}'
        texts.append(f"func.func @f({parameters}) {{ %r = {op} return }}")
    verdicts = zip(mixes, texts, judged(texts), strict=True)
    assert [(mix, bool(theirs)) for mix, text, theirs in verdicts if parses(text) != bool(theirs)] == []
