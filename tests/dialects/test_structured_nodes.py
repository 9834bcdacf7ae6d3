"""Each op that is documented for a node of PyPTO or FreeTensor has a sample that round-trips, draws and runs."""

import math
import re

import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips

import tensorlab as tl
from tensorlab.dialects.flow.dialect import flow
from tensorlab.dialects.loop.dialect import loop

FUNCTIONS = ["sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "floor", "ceil"]

# An op on the arguments a = -7, b = 2, x = 2.25 and y = -0.5, and what Python makes of the same.
SCALARS = {
    "i32": {
        "arith.addi %a, %b": -5,
        "arith.subi %a, %b": -9,
        "arith.muli %a, %b": -14,
        "math.ipowi %a, %b": 49,
        "arith.minsi %a, %b": -7,
        "arith.maxsi %a, %b": 2,
        "math.absi %a": 7,
        "arith.select %yes, %a, %b": -7,
        "arith.floordivsi %a, %b": -4,
        "arith.ceildivsi %a, %b": -3,
        "arith.divsi %a, %b": -3,
        "arith.remsi %a, %b": -1,
        "arith.andi %a, %b": -7 & 2,
        "arith.ori %a, %b": -7 | 2,
        "arith.xori %a, %b": -7 ^ 2,
        "arith.shli %a, %b": -28,
        "arith.shrsi %a, %b": -2,
    },
    "f32": {
        "arith.addf %x, %y": 1.75,
        "arith.subf %x, %y": 2.75,
        "arith.mulf %x, %y": -1.125,
        "arith.negf %y": 0.5,
        "arith.minimumf %x, %y": -0.5,
        "arith.maximumf %x, %y": 2.25,
        "math.powf %x, %y": 2 / 3,
        "arith.divf %x, %y": -4.5,
        "arith.remf %x, %y": 0.25,
        "math.absf %y": 0.5,
        **{f"math.{name} %x": getattr(math, name)(2.25) for name in FUNCTIONS},
    },
}
CONVERSIONS = {
    "arith.extsi %a : i32 to i64": -7,
    "arith.trunci %a : i32 to i8": -7,
    "arith.extf %x : f32 to f64": 2.25,
    "arith.truncf %x : f32 to f16": 2.25,
    "arith.sitofp %a : i32 to f32": -7,
    "arith.fptosi %x : f32 to i32": 2,
    "arith.index_cast %a : i32 to index": -7,
}


def scalars():
    rows = {f"{op} : {type}": value for type, table in SCALARS.items() for op, value in table.items()} | CONVERSIONS
    names, types = ", ".join(f"%r{n}" for n in range(len(rows))), ", ".join(row.split()[-1] for row in rows)
    body = "\n".join(f"%r{n} = {row}" for n, row in enumerate(rows))
    signature = f"(%a: i32, %b: i32, %x: f32, %y: f32, %yes: i1) -> ({types})"
    text = f"func.func @main{signature} {{ {body}\n return {names} : {types} }}"
    return text, (-7, 2, 2.25, -0.5, True), [*rows.values()]


CONTROL = """
func.func private @twice(%x: index) -> index attributes {flow.kind = "helper"} {
  %y = arith.addi %x, %x : index
  return %y : index
}
func.func @main(%n: index, %x: f32) -> (index, index, index, index, index, i1, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> (index) {
    %more = arith.addi %s, %i : index
    scf.yield %more : index
  }
  %power = scf.while (%p = %c1) : (index) -> index {
    %small = arith.cmpi slt, %p, %n : index
    scf.condition(%small) %p : index
  } do {
  ^body(%q: index):
    %next = func.call @twice(%q) : (index) -> index
    scf.yield %next : index
  }
  %modulo = affine.apply affine_map<()[n] -> (-n mod 3)>()[%n]
  %large = affine.if affine_set<()[n] : (n - 4 >= 0)>()[%n] -> index {
    affine.yield %c1 : index
  } else {
    affine.yield %c0 : index
  }
  %pair = flow.tuple(%sum, %x) : index, f32
  %first = flow.section vector -> (index) {
    %item = flow.item %pair[0] : tuple<index, f32>
    flow.yield %item : index
  }
  %same = arith.cmpf oeq, %x, %x : f32
  cf.assert %same, "a number"
  loop.assume %same
  %hidden = loop.unbound %same
  %picked = scf.if %hidden -> (index) {
    scf.yield %n : index
  } else {
    scf.yield %c0 : index
  }
  %start = flow.token
  %cube, %done = flow.ordered after(%start : !flow.token) -> (f32, !flow.write_token) {
    loop.eval "note(%)"(%x) : (f32) -> ()
    %y = loop.intrinsic "cube(%)"(%x) : (f32) -> f32
    flow.yield %y : f32
  }
  return %first, %power, %modulo, %large, %picked, %hidden, %cube : index, index, index, index, index, i1, f32
}"""

EXITS = """
func.func @main(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %down = arith.constant -1 : index
  %result = flow.scope -> (index) {
    %sum = flow.for %i = %n to %c0 step %down iter_args(%s = %c0) -> (index) {
      %odd = arith.index_cast %i : index to i1
      flow.if %odd {
        flow.continue %s : index
      }
      %more = arith.addi %s, %i : index
      flow.yield %more : index
    }
    %again = flow.loop iter_args(%t = %sum) -> (index) {
      flow.break %t : index
    }
    flow.return %again : index
  }
  return %result : index
}"""

MEMORY = """
func.func @main(%a: memref<2x2xf32>) -> (f32, f32, index, index, tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %back = arith.constant -1 : index
  %zero = arith.constant 0.0 : f32
  %c = memref.alloc() : memref<2x2xf32>
  affine.for %i = 0 to 2 {
    loop.no_deps %c : memref<2x2xf32>
    affine.store %zero, %c[%i, 0] : memref<2x2xf32>
    affine.store %zero, %c[%i, 1] : memref<2x2xf32>
  } {loop.parallel}
  loop.matmul %a, %a into %c : memref<2x2xf32>, memref<2x2xf32>, memref<2x2xf32> {
    affine.for %i = 0 to 2 {
      affine.for %j = 0 to 2 {
        affine.for %k = 0 to 2 {
          %left = affine.load %a[%i, %k] : memref<2x2xf32>
          %right = affine.load %a[%k, %j] : memref<2x2xf32>
          %product = arith.mulf %left, %right : f32
          loop.reduce add %product into %c[%i, %j] : memref<2x2xf32>
        }
      }
    }
  }
  %size = memref.dim %a, %c0 : memref<2x2xf32>
  %last = loop.wrap %back, %size
  %corner = memref.load %c[%last, %last] : memref<2x2xf32>
  %cell = memref.alloca() : memref<f32>
  memref.store %corner, %cell[] : memref<f32>
  %row = loop.read_slice %a[0, 0] [1, 2] [1, 1] : memref<2x2xf32> to tensor<2xf32>
  %length = tensor.dim %row, %c0 : tensor<2xf32>
  loop.write_slice %row into %c[0, 1] [2, 1] [1, 1] : tensor<2xf32> into memref<2x2xf32>
  %moved = memref.load %c[%last, %last] : memref<2x2xf32>
  memref.dealloc %c : memref<2x2xf32>
  %soft = stablehlo.logistic %row : tensor<2xf32>
  return %corner, %moved, %last, %length, %soft : f32, f32, index, index, tensor<2xf32>
}"""

TILES = """
func.func @main(%x: tensor<2x2xf32>, %n: index) -> memref<2x2xf32> {
  %c0 = arith.constant 0 : index
  %vec = tile.memory : memref<256xi8, "vec">
  %first = tile.alloc %vec at 32 : !tile.memref<4x4xf32, vec>
  %moved = tile.offset %first[%n] : !tile.memref<4x4xf32, vec>
  %a = tile.load %x[%c0, %c0] valid [%n, 2] : !tile.tile<4x4xf32, left>
  %flipped = tile.transpose %a dims [1, 0] : !tile.tile<4x4xf32, left>
  %b = tile.copy %flipped : !tile.tile<4x4xf32, right>
  %ones = tile.full(1.0 : f32) valid [2, 2] : !tile.tile<4x4xf32, acc>
  %c = tile.matmul %a, %b plus %ones : !tile.tile<4x4xf32, acc>
  tile.copy %c into %moved
  %least = tile.reduce min %moved axes [1] : !tile.tile<4xf32, vec>
  %column = tile.reshape %least : !tile.tile<4x1xf32, vec>
  %spread = tile.broadcast %column dims [0, 1] valid [2, %n] : !tile.tile<4x4xf32, vec>
  tile.map arith.subf(%moved, %spread) into %moved
  %y = memref.alloc() : memref<2x2xf32>
  tile.store %moved, %y[%c0, %c0] : memref<2x2xf32>
  return %y : memref<2x2xf32>
}"""

VERSIONS = """func.func @main(%x: memref<2x2xf32> {tensorlab.readonly}) -> f32 {
  %y = memref.alloca() : memref<f32>
  loop.custom_grad {
    %then = loop.mark_version %x : memref<2x2xf32>
    %corner = affine.load %x[1, 1] : memref<2x2xf32>
    affine.store %corner, %y[] : memref<f32>
    loop.backward {
      %dx = loop.gradient %x : memref<2x2xf32>
      %c0 = arith.constant 0 : index
      %old = loop.load_version %then[%c0, %c0] : memref<2x2xf32>
      loop.reduce add %old into %dx[1, 1] : memref<2x2xf32>
    }
  }
  %result = affine.load %y[] : memref<f32>
  return %result : f32
}"""

MATRIX = np.array([[1, 2], [3, 4]], np.float32)
SAMPLES = {
    "scalars": scalars(),
    "control": (CONTROL, (5, 2.0), [10, 8, 1, 1, 5, True, 8]),
    "exits": (EXITS, (5,), [6]),
    "memory": (MEMORY, (MATRIX,), [22, 2, 1, 2, 1 / (1 + np.exp(-MATRIX[0]))]),
    "versions": (VERSIONS, (MATRIX,), [4]),
    "tiles": (TILES, (MATRIX, 2), [[[0, 6], [0, 14]]]),
}


@pytest.fixture
def notes():
    tl.implement("cube(%)", lambda x: x**3)
    tl.implement("note(%)", (noted := []).append)
    return noted


def test_every_op_in_the_lists_of_nodes_has_a_sample():
    lists = "".join(dialect.doc.partition("has a counterpart")[2] for dialect in (flow, loop))
    listed = set(re.findall(r"`(\w+\.\w+)`", lists))
    modules = [tl.parse(text) for text, _, _ in SAMPLES.values()]
    assert len(listed) > 90
    assert listed - {op.name for module in modules for op in (module.op, *module.walk())} == set()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_round_trips_and_draws(name):
    module = tl.parse(SAMPLES[name][0])
    assert_round_trips(module)
    assert "<svg" in module.graph().svg


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_runs(name, backend, notes):
    text, args, wanted = SAMPLES[name]
    results = tl.run(tl.parse(text), *args, backend=backend)
    for got, want in zip(results if isinstance(results, tuple) else [results], wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)
    assert notes == [2] * (name == "control")


def function(body, signature="(%x: f32, %m: memref<f32>)", attributes=""):
    return f"func.func @main{signature} {attributes} {{\n{body}\nreturn }}"


@pytest.mark.parametrize(
    "text, message",
    [
        (function("flow.section cubic { }"), "cube"),
        (function("%y = flow.section cube -> (f32) { }"), "to yield"),
        (function("", attributes='attributes {flow.kind = "fast"}'), "one of the strings opaque"),
        (function("%t = flow.tuple(%m) : memref<f32>"), "other than a memref"),
        (function("%t = flow.tuple(%x) : f32\n%y = flow.item %t[1] : tuple<f32>"), "takes item 1"),
        (function("%t = flow.ordered -> (!flow.read_token) { memref.store %x, %m[] : memref<f32> }"), "more than read"),
        (function('loop.eval "% %% %"(%x) : (f32) -> ()'), "has 1 operand, but 2"),
    ],
)
def test_a_wrong_node_is_refused(text, message):
    with pytest.raises(tl.Error, match=message):
        tl.parse(text)


def test_an_intrinsic_runs_as_its_latest_function_and_has_a_derivative():
    module = tl.parse("""func.func @main(%x: f32) -> f32 {
        %y = loop.intrinsic "latest(%)"(%x) : (f32) -> f32
        return %y : f32 }""")
    with pytest.raises(tl.UnsupportedError, match=r"tl\.implement\('latest\(%\)'") as caught:
        tl.run(module, 3.0)
    assert caught.value.location.line == 2
    tl.implement("latest(%)", lambda x: x + 1)
    assert tl.run(module, 3.0) == 4
    tl.implement("latest(%)")(lambda x: x * x)
    assert (tl.run(module, 3.0), jax.grad(tl.to_jax(module))(3.0)) == (9, 6)


def test_wildcards_match_any_expression_and_any_statements():
    seen = []
    tl.apply(tl.parse(CONTROL), [tl.rule("scf.for(0, _, *rest) | flow.section")(lambda op: seen.append(op.name))])
    assert seen == ["scf.for", "flow.section"]
