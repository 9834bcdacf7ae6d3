"""Ops that tensorlab lacks are kept as they are written, with their results, operands and regions."""

import pytest
from support import assert_round_trips, mlir_opt

import tensorlab as tl

TRITON = """\
module {
  tt.func public @scale(%p: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) attributes {noinline = false} {
    %id = tt.get_program_id x : i32
    %0 = tt.splat %p : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
    %1 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32>
    %at = tt.addptr %0, %1 : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
    %x = tt.load %at : tensor<8x!tt.ptr<f32>>
    %y = arith.mulf %x, %x : tensor<8xf32>
    tt.store %at, %y : tensor<8x!tt.ptr<f32>>
    tt.return
  }
}
"""

TORCH = """\
module {
  func.func @main(%x: !torch.vtensor<[4,8],f32>) -> !torch.vtensor<[4,8],f32> {
    %int-1 = torch.constant.int -1
    %none = torch.constant.none
    %0 = torch.aten.softmax.int %x, %int-1, %none : !torch.vtensor<[4,8],f32>, !torch.int, !torch.none -> !torch.vtensor<[4,8],f32>
    return %0 : !torch.vtensor<[4,8],f32>
  }
}
"""  # noqa: E501

IREE = """\
module {
  vm.export @main
  vm.import private @log(%level : i32, %text : !vm.buffer)
  util.func public @main(%view: !hal.buffer_view, %n: index) -> !hal.buffer_view {
    %x = hal.tensor.import %view : !hal.buffer_view -> tensor<?xf32>{%n}
    %y = flow.dispatch.region -> (tensor<?xf32>{%n}) {
      %0 = arith.negf %x : tensor<?xf32>
      flow.return %0 : tensor<?xf32>
    }
    %z = stream.tensor.import %view : !hal.buffer_view -> tensor<4xf32> in !stream.resource<external>{%n}
    %1 = hal.tensor.export %y : tensor<?xf32>{%n} -> !hal.buffer_view
    util.return %1 : !hal.buffer_view
  }
  stream.cmd.dispatch @main {
    ro 4, wo 8
  }
}
"""

TOSA = """\
module {
  func.func @main(%c: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = tosa.cond_if %c (%y = %x) : tensor<i1> (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%y: tensor<4xf32>):
      %1 = tosa.tanh %y : (tensor<4xf32>) -> tensor<4xf32>
      tosa.yield %1 : tensor<4xf32>
    } else {
    ^bb0(%y: tensor<4xf32>):
      tosa.yield %y : tensor<4xf32>
    }
    return %0 : tensor<4xf32>
  }
}
"""

KERNEL = """
func.func private @square(%x: f32) -> f32 {
  %0 = arith.mulf %x, %x : f32
  return %0 : f32
}
func.func @main(%a: memref<8xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %x = memref.load %a[%i] : memref<8xf32>
    %y = math.exp %x : f32
    %less = arith.cmpf olt, %x, %y : f32
    %z = arith.select %less, %x, %y : f32
    memref.store %z, %a[%i] : memref<8xf32>
  }
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero) -> f32 {
    %x = memref.load %a[%i] : memref<8xf32>
    %y = func.call @square(%x) : (f32) -> f32
    %t = arith.addf %s, %y : f32
    scf.yield %t : f32
  }
  return %sum : f32
}"""

TO_GPU = "--gpu-map-parallel-loops --convert-parallel-loops-to-gpu"
LOWERINGS = [
    "--convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts",
    "--convert-scf-to-cf --convert-cf-to-llvm --finalize-memref-to-llvm",
    "--convert-arith-to-llvm --mlir-print-debuginfo",
    TO_GPU,
    f"{TO_GPU} --gpu-kernel-outlining --mlir-print-debuginfo",
    "--convert-scf-to-openmp",
    "--convert-math-to-spirv",
    "--convert-arith-to-emitc --convert-func-to-emitc",
    "--async-parallel-for=min-task-size=1 --async-to-async-runtime",
]


def function(body):
    return tl.parse(f"func.func @f(%x: i32) {{\n  {body}\n  return\n}}")


def find(module, name):
    return next(op for op in module.walk() if op.name == name)


@pytest.mark.parametrize("text", [TRITON, TORCH, IREE, TOSA], ids=["triton", "torch", "iree", "tosa"])
def test_a_dump_prints_back_and_is_drawn_without_our_notes(text):
    module = tl.parse(text)
    assert str(module) == text
    assert_round_trips(module)
    assert "tensorlab." not in module.graph().source


@pytest.mark.tool
@pytest.mark.parametrize("flags", LOWERINGS)
def test_mlir_reads_our_text_of_its_dump_as_the_same_program(flags):
    dump = mlir_opt(KERNEL, *flags.split())
    module = tl.parse(dump)
    assert mlir_opt(str(module)) == mlir_opt(dump)
    tidied = tl.apply(module, "inline,canonicalize,cse,loop-invariant-code-motion,symbol-dce")
    assert tl.parse(mlir_opt(str(tidied))).symbols.keys() == tidied.symbols.keys()


@pytest.mark.tool
@pytest.mark.parametrize("flags", LOWERINGS)
def test_operands_and_guessed_types_are_those_of_the_generic_form(flags):
    dump = mlir_opt(KERNEL, *flags.split())
    generic = tl.parse(mlir_opt(dump, "--mlir-print-op-generic"))
    ours, theirs = ([op for op in each.walk() if op.results] for each in (tl.parse(dump), generic))
    assert [(op.name, len(op.operands)) for op in ours] == [(op.name, len(op.operands)) for op in theirs]
    for op, truth in zip(ours, theirs, strict=True):
        for value, typed in zip(op.results, truth.results, strict=True):
            assert str(value.type) in (str(typed.type), "!tensorlab.unknown")


def test_a_type_is_taken_from_the_text_or_left_unknown():
    triton, iree = tl.parse(TRITON), tl.parse(IREE)
    types = [str(find(triton, f"tt.{name}").result.type) for name in ("splat", "make_range", "load", "addptr")]
    assert types == ["tensor<8x!tt.ptr<f32>>", "tensor<8xi32>", "tensor<8xf32>", "!tensorlab.unknown"]
    assert str(find(iree, "stream.tensor.import").result.type) == "!stream.resource<external>"
    assert str(find(function("%0 = my.less %x, %x : i32"), "my.less").result.type) == "!tensorlab.unknown"


@pytest.mark.parametrize(
    ("user", "type"),
    [
        ("%1 = arith.xori %0, %0 : i1", "i1"),
        ("%1 = math.exp %0 : vector<4xf32>", "vector<4xf32>"),
        ("%1 = arith.select %0, %x, %x : i32", "i1"),
        ("%1 = arith.cmpi eq, %x, %0 : i32", "i32"),
        ("%m = my.buffer\n  %i = my.place\n  memref.store %0, %m[%i] : memref<4xf16>", "f16"),
    ],
)
def test_an_op_that_we_know_tells_the_type_of_its_operand(user, type):
    assert str(find(function(f"%0 = my.value : i64\n  {user}"), "my.value").result.type) == type


def test_passes_update_the_operands_of_a_foreign_op_but_never_merge_or_remove_one():
    body = "%a = arith.addi %x, %x : i32\n  %b = arith.addi %x, %x : i32\n  %0 = my.get [%a]\n  %1 = my.get [%b]"
    assert str(tl.apply(function(body), "cse,canonicalize")).count("my.get [%a]") == 2


def test_an_inlined_region_gets_names_of_its_own():
    module = tl.parse("""
    func.func private @g(%n: i32) {
      my.repeat %i = %n {
        my.use %i, %n
      }
      return
    }
    func.func @f(%i: i32) {
      call @g(%i) : (i32) -> ()
      return
    }""")
    text = str(tl.apply(module, "inline"))
    assert "my.repeat %i_0 = %i {" in text and "my.use %i_0, %i" in text


@pytest.mark.parametrize("user", ["my.start {\n my.call @g()\n}", "my.configure @g {\n my.end\n}", "my.export @g"])
def test_a_function_that_only_a_foreign_op_names_is_kept(user):
    module = tl.apply(tl.parse(f"{user}\nfunc.func private @g() {{ return }}"), "symbol-dce")
    assert module["g"].name == "func.func"


def test_of_two_foreign_ops_that_name_a_symbol_the_one_with_a_body_defines_it():
    assert tl.parse(IREE)["main"].name == "util.func"


def test_a_diff_sees_a_changed_word_but_no_renaming():
    before = tl.parse(TRITON)
    assert tl.structural_equal(before, tl.parse(TRITON.replace("%at", "%7").replace("%p", "%arg0")))
    assert [op.name for op in tl.diff(before, tl.parse(TRITON.replace("_id x", "_id y"))).added] == [
        "tt.get_program_id"
    ]


def test_an_op_may_run_over_lines_or_share_one():
    clean = function("%0 = my.op %x, %x : i32\n  %1 = my.op %0 : i32")
    assert tl.structural_equal(function("%0 = my.op %x, // Why.\n    %x\n    : i32 %1 = my.op %0 : i32"), clean)


@pytest.mark.parametrize(
    "name", ["mhlo.constant", "flow.call", "check.expect_true", "memref.prefetch", "arith.scaling_extf"]
)
def test_an_op_from_elsewhere_is_no_near_miss(name):
    assert [value.name for value in find(function(f"{name} %x : i32"), name).operands] == ["x"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%0 = stablehlo.mul %x, %x : i32", "Did you mean 'stablehlo.multiply'"),
        ("%0 = memref.allocate() : memref<f32>", "Did you mean 'memref.alloca'"),
        ("%0 = artih.addi %x, %x : i32", "Did you mean 'arith.addi'"),
        ("%0 = Arith.addi %x, %x : i32", "Did you mean 'arith.addi'"),
        ("flow.brake", "Did you mean 'flow.break'"),
        ("my.op %y : i32", "%y is not defined"),
        ("my.op %x : i32,", "expected the rest of 'my.op'"),
        ("my.op [%x) : i32", "expected ']'"),
        ("my.op #map", "the alias #map is not defined"),
        ("my.op ^exit", r"the block \^exit is not defined"),
    ],
)
def test_a_mistake_is_reported_at_its_line(body, message):
    with pytest.raises(tl.ParseError, match=message) as caught:
        function(body)
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("name", "message"), [("my.op", "declare it first"), ("llvm.add", "tensorlab does not have it")]
)
def test_running_a_foreign_op_is_refused_at_its_line(name, message):
    with pytest.raises(tl.UnsupportedError, match=f"line 2: '{name}' cannot run.*{message}"):
        tl.run(function(f"%0 = {name} %x, %x : i32"), 1, backend="reference")
