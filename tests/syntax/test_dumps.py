"""What other tools print: resources, elided weights, aliases in foreign types, and formats that need converting."""

import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import assert_round_trips, mlir_opt, mlir_tool

import tensorlab as tl


def section(**blobs):
    entries = ", ".join(f'{name}: "0x04000000{data.tobytes().hex()}"' for name, data in blobs.items())
    return f"\n{{-#\n  dialect_resources: {{builtin: {{{entries}}}}}\n#-}}\n"


def returning(constant, type, op="arith.constant"):
    return f"func.func @main() -> {type} {{\n  %0 = {op} {constant} : {type}\n  return %0 : {type}\n}}"


WEIGHTS = np.float32([[1.5, -2], [0, 4]])
CONSTANT = returning("dense_resource<w>", "tensor<2x2xf32>")
GLOBAL = """
memref.global constant @w : memref<2x2xf32> = dense_resource<w>
func.func @main() -> memref<2x2xf32> {
  %0 = memref.get_global @w : memref<2x2xf32>
  return %0 : memref<2x2xf32>
}"""
NESTED = """func.func private @f() attributes {
  mine.all = [{first = dense_resource<w> : tensor<2x2xf32>}],
  mine.own = #mine.weights<dense_resource<v> : tensor<2x2xf32>>
}"""


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize("text", [CONSTANT, CONSTANT.replace("arith", "stablehlo"), GLOBAL])
def test_a_resource_has_the_elements_of_its_blob(text, backend):
    np.testing.assert_array_equal(tl.run(tl.parse(text + section(w=WEIGHTS)), backend=backend), WEIGHTS)


@pytest.mark.parametrize("text", [CONSTANT, GLOBAL, NESTED])
def test_blobs_are_printed_with_the_module(text):
    m = tl.parse(text + section(w=WEIGHTS, v=-WEIGHTS, unused=WEIGHTS))
    assert_round_trips(m)
    assert "dense_resource<w>" in str(m) and WEIGHTS.tobytes().hex().upper() in str(m) and "unused" not in str(m)


@pytest.mark.tool
@pytest.mark.parametrize("text", [CONSTANT, GLOBAL])
def test_mlir_opt_reads_the_same_blobs_back(text):
    def reprinted(text):
        return subprocess.run([mlir_tool("mlir-opt")], input=text, capture_output=True, text=True, check=True).stdout

    m = tl.parse(text := text + section(w=WEIGHTS))
    assert reprinted(str(m)) == reprinted(m.text(generic=True)) == reprinted(text)
    assert tl.structural_equal(tl.parse(reprinted(text)), m)


def test_two_constants_whose_blobs_have_one_name_keep_their_elements():
    first = tl.parse(CONSTANT + section(w=WEIGHTS))
    second = tl.parse(CONSTANT.replace("@main", "@other") + section(w=-WEIGHTS))
    body = first.op.regions[0]
    both = first.with_op(first.op.with_regions((body.with_blocks((body.entry.with_ops(first.ops + second.ops),)),)))
    for entry, want in ("main", WEIGHTS), ("other", -WEIGHTS):
        np.testing.assert_array_equal(tl.run(tl.parse(str(both)), entry=entry, backend="reference"), want)


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        (section(w=WEIGHTS[0]), r"line 2: tensor<2x2xf32> takes 16 bytes, but dense_resource<w> has 8"),
        (section(w=WEIGHTS).replace("0x04", "0x0g"), "line 6: a resource is a string in hexadecimal"),
        (section(w=WEIGHTS).replace("#-}", ""), "expected"),
        (section(w=WEIGHTS).replace("builtin", "mine"), "resources of the dialect 'mine'"),
    ],
)
def test_a_damaged_resource_is_refused(tail, message):
    with pytest.raises(tl.Error, match=message):
        tl.parse(CONSTANT + tail)


def test_a_reproducer_of_mlir_opt_opens():
    notes = '{-# external_resources: {mlir_reproducer: {pipeline: "builtin.module(cse)", verify_each: true}} #-}'
    assert tl.structural_equal(tl.parse(f"func.func private @f()\n{notes}"), tl.parse("func.func private @f()"))


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize("op", ["arith.constant", "stablehlo.constant"])
def test_elided_weights_are_kept_and_do_not_run(op, backend):
    m = tl.parse(returning("dense_resource<__elided__>", "tensor<2x30xf32>", op))
    assert_round_trips(m)
    assert "const f32" in m.graph().source
    with pytest.raises(tl.UnsupportedError, match=r"line .*elements"):
        tl.run(m, backend=backend)


@pytest.mark.parametrize("dialect", ["arith", "stablehlo"])
@pytest.mark.parametrize("pipeline", ["cse", "canonicalize"])
def test_two_elided_weights_are_not_taken_for_one(dialect, pipeline):
    m = tl.parse(f"""
    func.func @main() -> (tensor<30xf32>, tensor<30xf32>) {{
      %a = {dialect}.constant dense_resource<__elided__> : tensor<30xf32>
      %b = {dialect}.constant dense_resource<__elided__> : tensor<30xf32>
      return %a, %b : tensor<30xf32>, tensor<30xf32>
    }}""")
    assert str(tl.apply(m, pipeline)).count("__elided__") == 2


@pytest.mark.tool
@pytest.mark.parametrize(
    "text",
    [
        """#rows = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
        !pair = !llvm.struct<(i32, f32)>
        #never = #llvm.loop_unroll<disable = true>
        func.func private @f(!sparse_tensor.storage_specifier<#rows>, !llvm.array<2 x !pair>) attributes {
          mine.loop = #llvm.loop_annotation<unroll = #never>
        }""",
        "func.func private @f() attributes {mine.a = distinct[0]<>, mine.b = [distinct[1]<4 : i32>, distinct[0]<>]}",
        returning('dense<"0x050000FEFFFF">', "tensor<2xi24>"),
        returning('dense<"0x0100000080">', "tensor<3xi40>"),
        'func.func @f() {\n  affine.for %i loc("in.mlir":2:14) = 0 to 4 {\n  }\n  return\n}',
    ],
)
def test_it_means_the_same_to_mlir_opt_once_printed(text):
    assert mlir_opt(str(tl.parse(text))) == mlir_opt(text)


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_an_undefined_value_of_llvm_may_be_stored(backend):
    m = tl.parse("""
    func.func @main(%x: f64) -> f64 {
      %cell = memref.alloca() : memref<f64>
      %any = llvm.mlir.undef : f64
      affine.store %any, %cell[] : memref<f64>
      affine.store %x, %cell[] : memref<f64>
      %y = affine.load %cell[] : memref<f64>
      return %y : f64
    }""")
    assert_round_trips(m)
    assert tl.run(m, 2.5, backend=backend) == 2.5


KERNELS = """
func.func @one() -> i32 {
  %0 = arith.constant 1 : i32
  return %0 : i32
}
"gpu.module"() <{sym_name = "kernels"}> ({
  func.func @one() -> i32 {
    %0 = arith.constant 7 : i32
    return %0 : i32
  }
  func.func @caller() -> i32 {
    %0 = func.call @one() : () -> i32
    return %0 : i32
  }
}) : () -> ()"""


def test_a_call_in_a_foreign_module_means_the_function_beside_it():
    text = str(tl.apply(tl.parse(KERNELS), "inline,canonicalize,cse"))
    assert "call @" not in text and text.count("constant 7") == 2
    with pytest.raises(tl.VerifyError, match="@one, which is not defined"):
        tl.parse(KERNELS.replace("  func.func @one", "  func.func @two"))


def test_a_pipeline_may_be_nested_under_a_foreign_op():
    m = tl.parse(KERNELS)
    assert str(tl.apply(m, "builtin.module(gpu.module(inline))")) == str(tl.apply(m, "inline"))


def test_a_scalable_constant_has_one_value_for_all_its_elements():
    assert_round_trips(tl.parse(returning("dense<1>", "vector<[2]xi32>")))
    with pytest.raises(tl.VerifyError, match="depends on the processor"):
        tl.parse(returning("dense<[1, 2]>", "vector<[2]xi32>"))


# Formats that need converting.


def converted_as_told(path):
    with pytest.raises(tl.UnsupportedError, match="bytecode") as error:
        tl.load(path)
    tool, *flags, _, source, _, target = shlex.split(error.value.message.splitlines()[-1])
    assert target == f"{path}.mlir"
    command = [sys.executable if tool == "python" else mlir_tool(tool), *flags]
    with open(source, "rb") as stream:
        return tl.parse(subprocess.run(command, stdin=stream, capture_output=True, text=True, check=True).stdout)


@pytest.mark.tool
def test_the_command_in_the_error_converts_bytecode(tmp_path):
    text, path = CONSTANT + section(w=WEIGHTS), tmp_path / "my model.mlirbc"
    subprocess.run([mlir_tool("mlir-opt"), "--emit-bytecode", "-o", path], input=text, text=True, check=True)
    assert tl.structural_equal(converted_as_told(path), tl.parse(text))


def test_the_command_in_the_error_converts_what_jax_exports(tmp_path):
    import jax

    artifact = jax.export.export(jax.jit(lambda x: x * x))(WEIGHTS).mlir_module_serialized
    (tmp_path / "model.mlir").write_bytes(artifact)
    m = converted_as_told(tmp_path / "model.mlir")
    np.testing.assert_array_equal(tl.run(m, WEIGHTS, backend="reference"), WEIGHTS * WEIGHTS)
    with pytest.raises(tl.UnsupportedError, match="VHLO bytecode"):
        tl.parse(artifact)


@pytest.mark.parametrize("line", ["vhlo.func_v1 @main() -> () {", '%0:2 = "vhlo.while_v1"() ({'])
def test_vhlo_as_text_is_named(line):
    with pytest.raises(tl.UnsupportedError, match=r"line 2: this is VHLO.*--vhlo-legalize-to-stablehlo"):
        tl.parse(f"module {{\n  {line}\n  }}\n}}")
    assert tl.parse(f"// {line}\nfunc.func private @vhlo.add_v1()").symbols
