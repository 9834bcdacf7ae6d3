"""The ops of `arith` and `math` print as they were written, and wrong ones are refused in the user's terms."""

import pytest
from support import assert_round_trips, mlir_opt

import tensorlab as tl
from tensorlab.ir import Uses, is_speculatable

ARGUMENTS = (
    "%i: i32, %n: index, %f: f32, %d: f64, %c: i1, %t: tensor<?xf32>, %mask: tensor<?xi1>, %m: memref<2xi32>, %w: i128"
)

SPELLINGS = [
    "arith.constant true",
    "arith.constant {note} -0.000000e+00 : f32",
    "arith.constant dense<[1, 2]> : tensor<2xui8>",
    "arith.addi %i, %i overflow<nsw> : i32",
    "arith.shli %w, %w overflow<nuw> {note = 1 : i64} : i128",
    "arith.divsi %n, %n exact : index",
    "arith.addui_extended %i, %i : i32, i1",
    "arith.cmpi uge, %n, %n : index",
    "arith.mulf %t, %t fastmath<nnan,ninf> : tensor<?xf32>",
    "arith.cmpf true, %t, %t fastmath<fast> : tensor<?xf32>",
    "arith.select %c, %t, %t : tensor<?xf32>",
    "arith.select %c, %m, %m : memref<2xi32>",
    "arith.select %mask, %t, %t : tensor<?xi1>, tensor<?xf32>",
    "arith.extsi %i : i32 to i128",
    "arith.extui %mask : tensor<?xi1> to tensor<?xi8>",
    "arith.trunci %i overflow<nsw> : i32 to i1",
    "arith.extf %f fastmath<none> : f32 to f64",
    "arith.truncf %d : f64 to bf16",
    "arith.truncf %d toward_zero fastmath<contract> : f64 to f32",
    "arith.sitofp %i : i32 to f16",
    "arith.uitofp %c : i1 to f32",
    "arith.fptosi %f : f32 to i64",
    "arith.fptoui %f : f32 to i8",
    "arith.index_cast %m : memref<2xi32> to memref<2xindex>",
    "arith.index_castui %n : index to i8",
    "arith.bitcast %f : f32 to i32",
    "math.fpowi %f, %i fastmath<afn> : f32, i32",
    "math.clampf %f to [%f, %f] fastmath<fast> : f32",
    "math.isnan %t : tensor<?xf32>",
    "math.isinf %f : f32",
    "math.isfinite %f {fastmath = #arith.fastmath<nsz>} : f32",
    "math.isnormal %d : f64",
]
DECLARATIONS = [decl for name, decl in tl.ops().items() if name.startswith(("arith.", "math."))]


def plain_spelling(decl):
    value, type = ("%f", "f32") if "float" in decl.operands[0].constraint.description else ("%i", "i32")
    return f"{decl.name} {', '.join([value] * len(decl.operands))} : {type}"


SPELLINGS += [plain_spelling(d) for d in DECLARATIONS if "same_type" in d.traits and d.name != "math.clampf"]


def function(*lines):
    return "\n".join([f"func.func @f({ARGUMENTS}) {{", *lines, "return }"])


def test_every_op_prints_as_it_was_written():
    module = tl.parse(function(*SPELLINGS))
    assert [line.partition(" = ")[2] for line in str(module).splitlines()[2:-3]] == SPELLINGS
    assert {op.decl for op in module.walk()} >= set(DECLARATIONS)
    assert_round_trips(module)


@pytest.mark.tool
def test_mlir_opt_reads_both_forms_as_it_reads_the_original():
    text = function(*SPELLINGS)
    module, expected = tl.parse(text), mlir_opt(text)
    assert mlir_opt(str(module)) == mlir_opt(module.text(generic=True)) == expected
    assert tl.structural_equal(tl.parse(expected), module)


MISTAKES = [
    ("arith.constant 1 : ui8", "needs a signless integer type, such as i8"),
    ("arith.constant [1]", "expected a number or a dense constant"),
    ("arith.constant {value = 2} 1", "given twice"),
    ('"arith.constant"() {value = 1} : () -> i32', "giving i32, but its value is 1 : i64"),
    ("arith.addi %f, %f : f32", "to be a signless integer or index"),
    ("arith.addf %f, %d : f32", "f64"),
    ("arith.addi %i, %i overflow<nws> : i32", "nsw"),
    ("arith.cmpi lt, %i, %i : i32", "Did you mean"),
    ("arith.cmpi eq, %i, %n : i32", "%n has the type index, not i32"),
    ('"arith.cmpf"(%t, %t) {predicate = 1} : (tensor<?xf32>, tensor<?xf32>) -> i1', r"gives tensor<\?xi1>"),
    ("arith.addui_extended %i, %i : i32, tensor<i1>", r"needs the types \(i32, i32, i32, i1\)"),
    ("arith.select %mask, %f, %f : tensor<?xi1>, f32", "condition must be i1, not"),
    ("arith.extsi %i : i32 to i32", "needs a wider result"),
    ("arith.truncf %f : f32 to f64", "needs a narrower result"),
    ("arith.bitcast %f : f32 to i64", "same width"),
    ("arith.index_cast %i : i32 to i64", "index on exactly one side"),
    ("arith.extf %t : tensor<?xf32> to tensor<2xf64>", "changes only the type of the elements"),
    ('"arith.truncf"(%d) {roundingmode = 1} : (f64) -> f32', "needs 'roundingmode' to be one of"),
    ("math.fpowi %t, %i : tensor<?xf32>, i32", "same shape"),
    ("math.sqrt %i : i32", "to be a float"),
]


@pytest.mark.parametrize(("line", "message"), MISTAKES)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(function(line))
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("name", "safe"),
    [("arith.divsi", [2]), ("arith.floordivsi", [2]), ("arith.remsi", [-1, 2]), ("math.ipowi", [0, 2])]
    + [(f"arith.{name}", [-1, 2]) for name in ("divui", "ceildivui", "remui")],
)
def test_an_op_that_may_trap_can_run_early_only_with_a_harmless_constant(name, safe):
    lines = [f"%k{n} = arith.constant {n} : i32 {name} %i, %k{n} : i32" for n in (-1, 0, 2)]
    module = tl.parse(function(*lines, f"{name} %i, %i : i32"))
    found = [is_speculatable(op, Uses(module).constant) for op in module.walk() if op.name == name]
    assert found == [n in safe for n in (-1, 0, 2, None)]
