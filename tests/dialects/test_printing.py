"""`vector.print` and the functions of the runner's library."""

import re

import pytest
from support import BACKENDS, mlir_runner

import tensorlab as tl

VALUES = {
    "dense<[true, false]> : vector<2xi1>": "( 1, 0 )",
    "dense<[[1.5, 1.0e10], [0xFF800000, -0.0]]> : vector<2x2xf32>": "( ( 1.5, 1e+10 ), ( -inf, -0 ) )",
    "dense<7> : vector<i64>": "( 7 )",
    "-1 : index": "18446744073709551615",
    "-3 : i4": "-3",
    "0.1 : f16": "0.0999756",
    "1.5 : bf16": "1.5",
    "1234567.0 : f64": "1.23457e+06",
    "0xFFC00000 : f32": "-nan",
}
PRINTS = "\n".join(
    f"%c{at} = arith.constant {value}\nvector.print %c{at} : {value.partition(' : ')[2]}"
    for at, value in enumerate(VALUES)
)
PROGRAM = f"""
func.func private @printMemrefF32(memref<*xf32>)
func.func private @printMemrefI32(memref<*xi32>)
func.func private @printF64(f64)
func.func private @printComma()
func.func private @printNewline()
memref.global @cube : memref<2x2x2xf32> = dense<[[[1.0, 2.5], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]]>
memref.global @one : memref<i32> = dense<-4>
func.func @main() {{
  {PRINTS}
  vector.print str "{{a}} "
  vector.print punctuation <open>
  vector.print %c4 : i4 punctuation <comma>
  vector.print %c4 : i4 punctuation <no_punctuation>
  vector.print punctuation <close>
  call @printComma() : () -> ()
  call @printF64(%c7) : (f64) -> ()
  call @printNewline() : () -> ()
  %cube = memref.get_global @cube : memref<2x2x2xf32>
  %all = memref.cast %cube : memref<2x2x2xf32> to memref<*xf32>
  call @printMemrefF32(%all) : (memref<*xf32>) -> ()
  %column = memref.subview %cube[1, 0, 1] [1, 2, 1] [1, 1, 1]
    : memref<2x2x2xf32> to memref<2xf32, strided<[2], offset: 5>>
  %part = memref.cast %column : memref<2xf32, strided<[2], offset: 5>> to memref<*xf32>
  call @printMemrefF32(%part) : (memref<*xf32>) -> ()
  %one = memref.get_global @one : memref<i32>
  %any = memref.cast %one : memref<i32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}}"""
LINES = [
    *VALUES.values(),
    "{a} ( -3, -3 ), 1.23457e+06",
    "Unranked Memref base@ = 0x0 rank = 3 offset = 0 sizes = [2, 2, 2] strides = [4, 2, 1] data = ",
    "[[[1,    2.5], ",
    "  [3,    4]], ",
    " [[5,    6], ",
    "  [7,    8]]]",
    "Unranked Memref base@ = 0x0 rank = 1 offset = 5 sizes = [2] strides = [2] data = ",
    "[6,  8]",
    "Unranked Memref base@ = 0x0 rank = 0 offset = 0 sizes = [] strides = [] data = ",
    "[-4]",
]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_run_prints_values_punctuation_and_memrefs(backend, capsys):
    tl.run(tl.parse(PROGRAM), backend=backend)
    assert capsys.readouterr().out.splitlines() == LINES


@pytest.mark.tool
def test_the_runner_prints_the_same_but_for_addresses():
    assert re.sub("0x[0-9a-f]+", "0x0", mlir_runner(PROGRAM)).splitlines() == LINES


def calling(name, type="()", gives="()"):
    argument = "" if type == "()" else f"%x: {type[1:-1]}"
    call = f"call @{name}({argument[:2]}) : {type} -> {gives}"
    return tl.parse(f"func.func private @{name}{type} -> {gives}\nfunc.func @main({argument}) {{\n{call}\nreturn\n}}")


def test_a_tensor_prints_as_the_memref_that_it_would_become(capsys):
    tl.run(calling("printMemrefI64", "(tensor<*xi64>)"), [[1, 2]])
    assert capsys.readouterr().out.endswith("sizes = [1, 2] strides = [2, 1] data = \n[[1,   2]]\n")


def test_a_function_that_the_library_lacks_or_has_with_other_types_is_refused():
    with pytest.raises(tl.UnsupportedError, match=r"has no body\. Did you mean '@printNewline'"):
        tl.run(calling("printNewLine"))
    with pytest.raises(tl.UnsupportedError, match="takes a memref of f32 and gives nothing"):
        tl.run(calling("printMemrefF32", "(memref<*xf64>)"), [1.0])


def test_only_the_reference_backend_reads_a_clock():
    tl.run(calling("rtclock", gives="f64"), backend="reference")
    with pytest.raises(tl.UnsupportedError, match="reads a clock"):
        tl.run(calling("rtclock", gives="f64"))


def test_a_check_compares_what_is_printed():
    module = tl.parse(PROGRAM)
    assert tl.check(module, tl.apply(module, "canonicalize")).status == "agree"
    assert tl.check(module, tl.parse(PROGRAM.replace("8.0", "9.0"))).status == "differ"


def test_the_entry_is_the_one_public_function_that_nothing_calls(capsys):
    helper = 'func.func @greet() {\nvector.print str "hello"\nreturn\n}'
    tl.run(tl.parse(f"{helper}\nfunc.func @start() {{\ncall @greet() : () -> ()\ncall @greet() : () -> ()\nreturn\n}}"))
    assert capsys.readouterr().out == "hello" * 2
