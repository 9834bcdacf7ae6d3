"""The `index` dialect, and the ops of `affine` that join and split indices."""

from itertools import product

import numpy as np
import pytest
from support import BACKENDS, assert_pass, assert_round_trips, assert_same_results, mlir_opt, op_names

import tensorlab as tl

LOWEST = -(1 << 63)


def unsigned(x):
    return x % (1 << 64)


def signed(x):
    return unsigned(x - LOWEST) + LOWEST


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


IN_PYTHON = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "divs": truncated,
    "divu": lambda a, b: unsigned(a) // unsigned(b),
    "ceildivs": lambda a, b: -(-a // b),
    "ceildivu": lambda a, b: -(-unsigned(a) // unsigned(b)),
    "floordivs": lambda a, b: a // b,
    "rems": lambda a, b: a - truncated(a, b) * b,
    "remu": lambda a, b: unsigned(a) % unsigned(b),
    "maxs": max,
    "maxu": lambda a, b: max(a, b, key=unsigned),
    "mins": min,
    "minu": lambda a, b: min(a, b, key=unsigned),
    "shl": lambda a, b: a << b % 64,
    "shrs": lambda a, b: a >> b % 64,
    "shru": lambda a, b: unsigned(a) >> b % 64,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
}
PAIRS = list(product([0, 7, -7, 1 << 40, LOWEST, -LOWEST - 1], [1, 3, -2, 63, LOWEST]))


def on_pairs():
    """A loop that applies each binary op to each pair."""
    lines = []
    for row, name in enumerate(IN_PYTHON):
        lines.append(f"%r{row} = index.{name} %a, {'%amount' if name.startswith('sh') else '%b'}")
        lines.append(f"affine.store %r{row}, %out[{row}, %i] : memref<?x?xindex>")
    body = "\n".join(lines)
    return tl.parse(f"""func.func @main(%pairs: memref<?x2xindex>, %out: memref<?x?xindex>) {{
      affine.for %i = 0 to {len(PAIRS)} {{
        %a = affine.load %pairs[%i, 0] : memref<?x2xindex>
        %b = affine.load %pairs[%i, 1] : memref<?x2xindex>
        %bits = index.sizeof
        %amount = index.remu %b, %bits
        {body}
      }}
      return
    }}""")


OTHERS = tl.parse("""func.func @main(%a: index, %b: i8) -> (i1, i1, i1, index, index, i8) {
  %one = index.constant 1
  %less = index.cmp slt(%a, %one)
  %below = index.cmp ult(%a, %one)
  %true = index.bool.constant {note} true
  %signed = index.casts %b : i8 to index
  %unsigned = index.castu %b : i8 to index
  %sum = index.add %a, %one {note}
  %low = index.casts %sum : index to i8
  return %less, %below, %true, %signed, %unsigned, %low : i1, i1, i1, index, index, i8
}""")
SPLIT = tl.parse("""func.func @main(%k: index, %n: index) -> (index, index, index, index, index) {
  %a:3 = affine.delinearize_index %k into (%n, 4) : index, index, index
  %b:3 = affine.delinearize_index %k into (2, %n, 4) : index, index, index
  %back = affine.linearize_index disjoint [%b#0, %b#1, %b#2] by (2, %n, 4) : index
  %turned = affine.linearize_index [%a#2, %a#1] by (%n) : index
  return %a#0, %a#1, %a#2, %back, %turned : index, index, index, index, index
}""")


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_binary_ops_compute_what_python_does(backend):
    out = np.zeros((len(IN_PYTHON), len(PAIRS)), np.int64)
    tl.run(on_pairs(), np.array(PAIRS), out, backend=backend)
    for found, (name, function) in zip(out, IN_PYTHON.items(), strict=True):
        assert found.tolist() == [signed(function(*pair)) for pair in PAIRS], name


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_comparisons_and_casts_say_how_they_read_a_sign(backend):
    assert [*map(int, tl.run(OTHERS, -258, -1, backend=backend))] == [1, 0, 1, -1, 255, -1]


def test_a_cast_ignores_the_sign_of_a_type():
    module = tl.parse("""func.func @main(%x: ui8) -> index {
      %y = index.casts %x : ui8 to index
      return %y : index
    }""")
    assert tl.run(module, 255, backend="reference") == -1


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
@pytest.mark.parametrize(
    "line", ["%r = index.divu %k, %n", "%q, %r = affine.delinearize_index %k into (%n) : index, index"]
)
def test_a_division_by_zero_is_an_error(backend, line):
    module = tl.parse(f"func.func @main(%k: index, %n: index) -> index {{\n{line}\nreturn %r : index }}")
    with pytest.raises(tl.RunError, match="divides by"):
        tl.run(module, 1, 0, backend=backend)


def test_constants_fold_to_those_of_index():
    before = """func.func @main(%x: index) -> (index, i1) {
      %a = index.constant 7
      %b = index.constant 6
      %one = index.sub %a, %b
      %y = index.mul %x, %one
      %less = index.cmp slt(%a, %b)
      return %y, %less : index, i1
    }"""
    after = """func.func @main(%x: index) -> (index, i1) {
      %less = index.bool.constant false
      return %x, %less : index, i1
    }"""
    assert_pass("canonicalize", before, after, 5)


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
@pytest.mark.parametrize("k", [0, 17, 100, -5])
def test_an_index_is_split_by_division_that_rounds_down(backend, k):
    rest, last = divmod(k, 4)
    first, middle = divmod(rest, 3)
    assert [*map(int, tl.run(SPLIT, k, 3, backend=backend))] == [first, middle, last, k, last * 3 + middle]


def test_indices_that_are_not_disjoint_as_promised_give_poison():
    module = tl.parse(str(SPLIT).replace("by (2, %n, 4)", "by (2, %n, 2)"))
    with pytest.raises(tl.RunError, match="index 3 for the size 2, but is marked disjoint"):
        tl.run(module, 3, 3, backend="reference")


def test_lower_affine_spells_out_the_divisions():
    after = tl.apply(SPLIT, "lower-affine")
    assert not any(name.startswith("affine.") for name in op_names(after))
    assert_same_results(SPLIT, after, -17, 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("index.casts %k : index to index", "index on exactly one side"),
        ("index.cmp less(%k, %k)", "slt"),
        ("affine.delinearize_index %k into (2, 3) : index", "2 sizes for 1 index"),
        ("affine.delinearize_index %k into (0) : index, index", "positive"),
        ("affine.linearize_index [%k, %k, %k] by (2) : index", "1 size for 3 indices"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(f"func.func @f(%k: index) {{\n{line}\nreturn }}")
    assert caught.value.location.line == 2


@pytest.mark.tool
@pytest.mark.parametrize("module", [on_pairs(), OTHERS, SPLIT], ids=["binary", "others", "split"])
def test_mlir_opt_reads_both_forms_alike(module):
    assert_round_trips(module)
    expected = mlir_opt(str(module))
    assert mlir_opt(module.text(generic=True)) == expected
    assert tl.structural_equal(tl.parse(expected), module)
