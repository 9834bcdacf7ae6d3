"""The text of `linalg`, what its verifiers refuse, and its table of named ops against MLIR's."""

import pytest
from support import assert_round_trips, assert_text, mlir_opt, op_names
from support.named_linalg_ops import named_op

import tensorlab as tl
from tensorlab.dialects.linalg.table import ROWS

ARGUMENTS = """%a: tensor<2x3xf32>, %b: tensor<3x2xf32>, %c: tensor<2x2xf32>, %v: tensor<2xf32>, %x: f32, %n: index,
  %i: tensor<2x3xi8>, %k: tensor<2x3xi1>, %z: tensor<2x3xcomplex<f64>>, %m: memref<2x3xf32>, %p: tensor<2x2x2xf32>"""
A, B, C, V, P = "tensor<2x3xf32>", "tensor<3x2xf32>", "tensor<2x2xf32>", "tensor<2xf32>", "tensor<2x2x2xf32>"
INTO_C = f"outs(%c : {C}) -> {C}"
EACH, ROW = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (i)>"


def function(text):
    return f"func.func @main({ARGUMENTS}) {{\n{text}\nreturn\n}}"


def products(*subscripts):
    return f"indexing_maps = [{', '.join(f'affine_map<(m, n, k) -> ({each})>' for each in subscripts)}]"


def generic(maps, operands=f"ins(%a : {A}) outs(%v : {V})", body="linalg.yield %e : f32", rest=f"-> {V}"):
    traits = f'{{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}'
    return f"linalg.generic {traits} {operands} {{ ^bb0(%e: f32, %o: f32): {body} }} {rest}"


VALID = function(f"""
  {generic(f"{EACH}, {ROW}", f'ins(%a : {A}) outs(%v : {V}) attrs = {{loop.names = ["i", "j"]}}')}
  linalg.matmul {products("m, k", "n, k", "m, n")} {{note}} ins(%a, %a : {A}, {A}) {INTO_C}
  linalg.matmul {{cast = #linalg.type_fn<cast_unsigned>}} ins(%i, %b : tensor<2x3xi8>, {B}) {INTO_C}
  linalg.contract {products("m, k", "k, n", "n, m")} ins(%a, %b : {A}, {B}) {INTO_C}
  linalg.elementwise kind=#linalg.elementwise_kind<max_signed> indexing_maps = [{ROW}, {EACH}, {EACH}]
    ins(%v, %c : {V}, {C}) {INTO_C}
  linalg.elementwise kind=#linalg.elementwise_kind<erf> ins(%c : {C}) {INTO_C}
  linalg.add ins(%k, %k : tensor<2x3xi1>, tensor<2x3xi1>) outs(%k : tensor<2x3xi1>) -> tensor<2x3xi1>
  linalg.copy ins(%a : {A}) outs(%z : tensor<2x3xcomplex<f64>>) -> tensor<2x3xcomplex<f64>>
  linalg.fill ins(%x : f32) outs(%m : memref<2x3xf32>)
  linalg.map {{ arith.addf {{fastmath = #arith.fastmath<nnan>}} }} ins(%a, %a : {A}, {A}) outs(%a : {A})
  linalg.map outs(%a : {A}) (%old: f32) {{ linalg.yield %x : f32 }}
  linalg.reduce {{ arith.subf }} ins(%a : {A}) outs(%v : {V}) dimensions = [1] {{note}}
  linalg.reduce ins(%a : {A}) outs(%v : {V}) dimensions = [1] (%e: f32, %o: f32) {{
    %d = arith.subf %e, %o : f32
    linalg.yield %d : f32
  }}
  linalg.transpose ins(%a : {A}) outs(%b : {B}) permutation = [1, 0]
  linalg.broadcast ins(%v : {V}) outs(%a : {A}) dimensions = [1]
  linalg.softmax dimension(1) ins(%m : memref<2x3xf32>) outs(%m : memref<2x3xf32>)
  linalg.pack %a padding_value(%x : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2]
    into %p : {A} -> {P}
  linalg.unpack %p inner_dims_pos = [1] inner_tiles = [2] into %a : {P} -> {A}""")

INVALID = {
    "no size for the loop d1": generic(f"affine_map<(i, j) -> (i, i + j)>, {ROW}"),
    "indexing maps for 1": generic(EACH),
    "1 subscript in its map #0": generic(f"{ROW}, {ROW}"),
    "to be 3, as its loop d0 is, not 2": generic(f"affine_map<(i, j) -> (j, i)>, {ROW}"),
    "either tensors or memrefs": generic(f"{EACH}, {ROW}", f"ins(%m : memref<2x3xf32>) outs(%v : {V})"),
    "gives its tensor outputs": generic(f"{EACH}, {ROW}", rest=""),
    "to yield (f32), not (index)": generic(f"{EACH}, {ROW}", body="linalg.yield %n : index"),
    "asks for loop 2": generic(f"{EACH}, {ROW}", body="%j = linalg.index 2 : index linalg.yield %e : f32"),
    "directly inside a structured op": "%j = linalg.index 0 : index",
    "takes 2 inputs and 1 output": f"linalg.matmul ins(%a : {A}) {INTO_C}",
    "or (d2, d0) or (d2)": f"linalg.matmul {products('m', 'k, n', 'm, n')} ins(%v, %b : {V}, {B}) {INTO_C}",
    "only one of its inputs has": f"linalg.contract {products('m, k', 'n', 'm, n')} ins(%a, %v : {A}, {V}) {INTO_C}",
    "reaches the index 2": f"linalg.conv_2d ins(%a, %c : {A}, {C}) {INTO_C}",
    "cannot compute exp on (i8)": f"linalg.exp ins(%i : tensor<2x3xi8>) outs(%a : {A}) -> {A}",
    "to be a scalar": f"linalg.fill ins(%c : {C}) {INTO_C}",
    "increasing order": f"linalg.reduce {{ arith.addf }} ins(%p : {P}) outs(%v : {V}) dimensions = [1, 0]",
    "different dimensions": f"linalg.transpose ins(%a : {A}) outs(%b : {B}) permutation = [1, 1]",
    f"needs a {B}": f"linalg.transpose ins(%a : {A}) outs(%a : {A}) permutation = [1, 0]",
    "needs a padding_value": f"linalg.pack %a inner_dims_pos = [1] inner_tiles = [2] into %p : {A} -> {P}",
    "the packed form": f"linalg.unpack %p inner_dims_pos = [0] inner_tiles = [2] into %a : {P} -> {A}",
    "has the dimension 2": f"linalg.softmax dimension(2) ins(%c : {C}) {INTO_C}",
}


def test_every_form_round_trips():
    assert_round_trips(tl.parse(VALID))


@pytest.mark.parametrize("name", ROWS)
def test_a_named_op_is_printed_without_its_body(name):
    module = named_op(name)
    assert "yield" not in str(module) and op_names(module)[-1] == "linalg.yield"
    assert_round_trips(module)


@pytest.mark.parametrize("message", INVALID)
def test_a_wrong_op_is_refused_at_its_line(message):
    with pytest.raises(tl.Error) as raised:
        tl.parse(function(INVALID[message]))
    assert message in raised.value.message and raised.value.location.line == 3


def test_a_named_op_with_another_body_keeps_it_in_generic_form():
    module = tl.parse(named_op("add").text(generic=True).replace("arith.addf", "arith.subf"))
    assert "arith.subf" in str(module)
    assert_round_trips(module)


def test_passes_leave_an_implied_body_alone():
    module = named_op("fill_rng_2d")
    assert tl.apply(module, "canonicalize,cse") is module


@pytest.mark.tool
def test_mlir_reads_both_forms_as_it_reads_the_text():
    module, wanted = tl.parse(VALID), mlir_opt(VALID)
    assert mlir_opt(str(module)) == mlir_opt(module.text(generic=True)) == wanted
    assert_text(module, wanted)


@pytest.mark.tool
def test_the_table_has_mlirs_maps_and_bodies():
    modules = [named_op(name) for name in ROWS]
    text = "// -----\n".join(map(str, modules))
    read = mlir_opt(text, "--split-input-file").split("// -----")
    generalized = mlir_opt(text, "--split-input-file", "--linalg-generalize-named-ops").split("// -----")
    for name, module, as_read, as_generic in zip(ROWS, modules, read, generalized, strict=True):
        assert_text(module, as_read)
        ours, theirs = (
            next(op for op in each.walk() if op.name == "linalg.generic")
            for each in (tl.apply(module, "linalg-generalize-named-ops"), tl.parse(as_generic))
        )
        assert ours.attrs is theirs.attrs, name
