"""Each kind of edit, on a program that only it can make small. The faults are text, so no rule points at them."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_text, op_names

import tensorlab as tl


def swapping(old, new, *needed):
    """A pass that mistakes one op for another, where the program has all the ops that are `needed`."""

    def swap(module):
        text = module.text(generic=True)
        return tl.parse(text.replace(f'"{old}"', f'"{new}"')) if all(f'"{x}"' in text for x in needed) else module

    return swap


def failing(*needed):
    def fail(module):
        if set(needed) <= {op.name for op in module.walk()}:
            raise ValueError("no")
        return module

    return fail


def reduced(module, step):
    small = tl.reduce(tl.parse(module) if isinstance(module, str) else module, [step])
    assert tl.check(small, tl.apply(small, [step])).status == "differ"
    return small


def largest_array(module):
    values = [value for op in module.walk() for value in (*op.operands, *op.results)]
    return max(int(np.prod(value.type.shape)) for value in values if hasattr(value.type, "shape"))


NESTS = {
    "scf": """%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x, %t = %y) -> (i32, i32) {
          %p = arith.cmpi ne, %s, %t : i32
          %u = scf.if %p -> i32 { %d = arith.subi %s, %t : i32  scf.yield %d : i32 } else { scf.yield %x : i32 }
          scf.yield %u, %s : i32, i32
        }
        return %r#0 : i32""",
    "else": """%p = arith.cmpi eq, %x, %y : i32
        %r = scf.if %p -> i32 { scf.yield %x : i32 } else { %d = arith.subi %x, %y : i32  scf.yield %d : i32 }
        return %r : i32""",
    "while": """%r:2 = scf.while (%i = %c0, %s = %x) : (index, i32) -> (index, i32) {
          %p = arith.cmpi slt, %i, %n : index
          scf.condition(%p) %i, %s : index, i32
        } do {
        ^bb0(%j: index, %t: i32):
          %k = arith.addi %j, %c1 : index
          %d = arith.subi %t, %y : i32
          scf.yield %k, %d : index, i32
        }
        return %r#1 : i32""",
    "blocks": """%p = arith.cmpi eq, %x, %y : i32
        cf.cond_br %p, ^end(%x : i32), ^other
        ^other:
          %d = arith.subi %x, %y : i32
          cf.br ^end(%d : i32)
        ^end(%r: i32):
          return %r : i32""",
    "parallel": """%m = memref.alloca() : memref<9xi32>
        affine.parallel (%i) = (0) to (9) { %d = arith.subi %x, %y : i32  affine.store %d, %m[%i] : memref<9xi32> }
        %r = affine.load %m[0] : memref<9xi32>
        return %r : i32""",
    "call": """%r = call @twice(%x, %y) : (i32, i32) -> i32
        return %r : i32 }
        func.func @other() { return }
        func.func private @twice(%a: i32, %b: i32) -> i32 {
          %d = arith.subi %a, %b : i32
          %r = arith.addi %d, %d : i32
          return %r : i32""",
}


def program(kind):
    constants = "".join(f"%{name} = arith.constant {n} : index\n" for name, n in [("c0", 0), ("c1", 1), ("n", 9)])
    return tl.parse(f"func.func @main(%x: i32, %y: i32, %unused: f32) -> i32 {{\n{constants}{NESTS[kind]} }}")


@pytest.mark.parametrize("kind", NESTS)
def test_control_flow_goes_where_the_result_changes(kind, monkeypatch):
    monkeypatch.setattr("tensorlab.checking.reducing.reduction.try_cuts", lambda *args: False)
    assert op_names(reduced(program(kind), swapping("arith.subi", "arith.addi"))) == ["arith.subi"]


@pytest.mark.parametrize("kind", NESTS)
def test_control_flow_goes_where_a_pass_fails(kind):
    assert op_names(tl.reduce(program(kind), [failing("arith.subi")])) == ["arith.subi"]


def test_a_loop_that_matters_loses_its_other_carries_and_its_length():
    small = reduced(program("scf"), swapping("arith.subi", "arith.addi", "scf.for"))
    loop = next(op for op in small.walk() if op.name == "scf.for")
    assert len(loop.results) <= 1 and "scf.if" not in op_names(small)
    assert all(op["value"] <= 1 for op in small.walk() if op.name == "arith.constant")


def test_bounds_and_sizes_shrink_together_and_idle_axes_go():
    text = """func.func @main(%a: memref<?x30x50xi32>) {
      affine.for %t = 0 to 3 { affine.for %i = 0 to 30 { affine.for %j = 1 to 49 {
        %x = affine.load %a[%t, %i, %j - 1] : memref<?x30x50xi32>
        %y = affine.load %a[%t, %i, %j + 1] : memref<?x30x50xi32>
        %s = arith.addi %x, %y : i32
        affine.store %s, %a[%t, %i, %j] : memref<?x30x50xi32>
      } } }
      return
    }"""

    def parallel(module):
        return tl.parse(re.sub(r"affine.for %j = (\d+) to (\d+)", r"affine.parallel (%j) = (\1) to (\2)", str(module)))

    small = reduced(text, parallel)
    assert op_names(small) == ["affine.for", "affine.load", "affine.store", "affine.yield"]
    assert small.inputs[0].shape in ((3,), (4,))


def test_sizes_shrink_through_reshapes_slices_and_products():
    def attention(x, w):
        q, k = jnp.split(x @ w, 2, -1)
        return jnp.einsum("thd,shd->hts", q.reshape(24, 4, 16), k.reshape(24, 4, 16)) - 1

    model = tl.from_jax(attention, np.ones((24, 64), np.float32), np.ones((64, 128), np.float32))

    def careless(module):
        is_whole = op_names(module).count("stablehlo.dot_general") == op_names(module).count("stablehlo.slice") == 2
        is_joined = len(module["main"].body.args) == 2 and op_names(module).count("stablehlo.reshape") == 2
        return swapping("stablehlo.subtract", "stablehlo.add")(module) if is_whole and is_joined else module

    assert largest_array(reduced(tl.apply(model, "inline"), careless)) <= 4


def test_the_sizes_of_a_convolution_shrink():
    def net(x, w):
        return (x.conv(w, padding=1).tanh().reshape([2, 8 * 14 * 14]) - 1).softmax(1)

    model = tl.record(net, "tensor<2x3x14x14xf32>", "tensor<8x3x3x3xf32>")
    small = reduced(model, swapping("nn.tanh", "nn.abs", "nn.conv", "nn.reshape"))
    assert len(op_names(small)) == 3 and largest_array(small) <= 9


def test_the_sizes_and_the_body_of_a_structured_op_shrink():
    text = """func.func @main(%a: tensor<20x30xf32>, %b: tensor<30x10xf32>, %z: f32) -> tensor<20x10xf32> {
      %e = tensor.empty() : tensor<20x10xf32>
      %c = linalg.fill ins(%z : f32) outs(%e : tensor<20x10xf32>) -> tensor<20x10xf32>
      %r = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
          affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
          ins(%a, %b : tensor<20x30xf32>, tensor<30x10xf32>) outs(%c : tensor<20x10xf32>) {
      ^bb0(%x: f32, %y: f32, %s: f32):
        %p = arith.mulf %x, %y : f32
        %t = arith.subf %s, %p : f32
        linalg.yield %t : f32
      } -> tensor<20x10xf32>
      return %r : tensor<20x10xf32>
    }"""
    small = reduced(text, swapping("arith.subf", "arith.addf", "linalg.generic"))
    assert op_names(small) == ["linalg.generic", "arith.subf", "linalg.yield"] and largest_array(small) == 1


def test_a_view_shrinks_with_its_memory():
    text = """func.func @main(%a: memref<16x24xi32>, %y: i32) {
      %v = memref.subview %a[2, 4] [8, 12] [1, 1] : memref<16x24xi32> to memref<8x12xi32, strided<[24, 1], offset: 52>>
      affine.for %i = 0 to 8 { affine.for %j = 0 to 12 {
        %x = memref.load %v[%i, %j] : memref<8x12xi32, strided<[24, 1], offset: 52>>
        %d = arith.subi %x, %y : i32
        memref.store %d, %v[%i, %j] : memref<8x12xi32, strided<[24, 1], offset: 52>>
      } }
      return
    }"""

    def careless(module):
        view = next((op.result for op in module.walk() if op.name == "memref.subview"), None)
        is_stored = any(op.name == "memref.store" and view in op.operands for op in module.walk())
        return swapping("arith.subi", "arith.addi")(module) if is_stored else module

    assert largest_array(reduced(text, careless)) <= 4


def test_a_chain_of_views_gets_new_layouts():
    text = """func.func @f(%a: memref<6x8x10xi32>) {
      %s = memref.subview %a[3, 2, 0] [1, 4, 10] [1, 1, 1]
        : memref<6x8x10xi32> to memref<4x10xi32, strided<[10, 1], offset: 260>>
      %t = memref.transpose %s (i, j) -> (j, i)
        : memref<4x10xi32, strided<[10, 1], offset: 260>> to memref<10x4xi32, strided<[1, 10], offset: 260>>
      %c = memref.collapse_shape %s [[0, 1]]
        : memref<4x10xi32, strided<[10, 1], offset: 260>> into memref<40xi32, strided<[1], offset: 260>>
      return
    }"""

    def fail(module):
        views = [op for op in module.walk() if op.name.startswith("memref.")]
        return 1 / 0 if len(views) == 3 and all(op.operands == views[0].results for op in views[1:]) else module

    assert largest_array(tl.reduce(tl.parse(text), [fail])) == 1


@pytest.mark.slow
def test_a_loop_of_jax_is_shortened():
    model = tl.from_jax(lambda x: jax.lax.fori_loop(0, 50, lambda i, y: jnp.sin(y) - x, x), np.ones(40, np.float32))
    small = reduced(model, swapping("stablehlo.sine", "stablehlo.cosine", "stablehlo.while", "stablehlo.compare"))
    assert len(op_names(small)) <= 9 and largest_array(small) == 1 and "dense<50>" not in str(small)


@pytest.mark.parametrize("holder", ["func.func @f(%p: !acc.ptr) {", '"acc.kernel"() ({ ^bb0(%p: !acc.ptr):'])
def test_foreign_ops_go_too(holder):
    body = """
      %a = "acc.load"(%p) : (!acc.ptr) -> !acc.tile
      %b = "acc.scale"(%a) : (!acc.tile) -> !acc.tile
      "acc.repeat"() ({
        %c = "acc.bad"(%b) : (!acc.tile) -> !acc.tile
        "acc.store"(%c, %p) : (!acc.tile, !acc.ptr) -> ()
        "acc.end"() : () -> ()
      }) : () -> ()
    """
    end = "return }" if holder.startswith("func") else '"acc.end"() : () -> () }) : () -> ()'
    names = op_names(tl.reduce(tl.parse(holder + body + end), [failing("acc.bad")]))
    assert names == (["acc.bad"] if holder.startswith("func") else ["acc.kernel", "acc.load", "acc.bad"])


def test_foreign_ops_in_custom_form_keep_their_text():
    text = """func.func @f(%p: !acc.ptr<f32>, %n: i32) -> f32 {
      %row = acc.load_tile %p[%n] {masked} : !acc.ptr<f32> -> tensor<8xf32>
      %sum = acc.fold %row over [0] : tensor<8xf32> -> f32
      %twice = arith.addf %sum, %sum : f32
      return %twice : f32
    }"""
    small = tl.reduce(tl.parse(text), [failing("acc.fold")])
    assert_text(small, str(small))
    assert op_names(small) == ["acc.fold"] and "acc.fold %row over [0] : tensor<8xf32> -> f32" in str(small)


def test_a_size_that_a_foreign_op_states_in_its_text_stays():
    text = "func.func @f(%x: tensor<8xf32>) {\n %y = acc.exp %x : (tensor<8xf32>) -> tensor<8xf32>\n return\n}"
    assert_text(tl.reduce(tl.parse(text), [failing("acc.exp")]), text)


def test_a_switch_goes_one_way():
    m = tl.parse("""func.func @main(%k: i32, %x: i32) -> i32 {
      cf.switch %k : i32, [default: ^end(%x : i32), 1: ^end(%k : i32), 2: ^square(%x : i32)]
    ^square(%y: i32):
      %z = arith.muli %y, %y : i32
      cf.br ^end(%z : i32)
    ^end(%r: i32):
      return %r : i32
    }""")
    assert op_names(tl.reduce(m, [failing("arith.muli")])) == ["arith.muli"]
