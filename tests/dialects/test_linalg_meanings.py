"""What the ops of `linalg` compute, against NumPy, plain loops and `mlir-runner`."""

import itertools
import re
import tracemalloc
from functools import partial

import jax
import numpy as np
import pytest
from support import BACKENDS, mlir_opt, mlir_runner, observe
from support.named_linalg_ops import arguments, named_op

import tensorlab as tl
from tensorlab.backends.faults import BudgetError, UndefinedError
from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.signature import Signature
from tensorlab.dialects.linalg.decompositions import DECOMPOSITIONS
from tensorlab.dialects.linalg.running import tiling
from tensorlab.dialects.linalg.table import ROWS
from tensorlab.ir import DenseAttr, TensorType, type_of_dtype

on_each_backend = pytest.mark.parametrize("backend", BACKENDS)
on_reference = partial(tl.run, backend="reference")


def numbers(*shape, dtype=np.float32, seed=0):
    """Small and whole, so that no order of summation rounds."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


def type_of(array, kind="tensor"):
    return f"{kind}<{'?x' * array.ndim}{type_of_dtype(array.dtype)}>"


def generic(spec, body, *arrays, kind="tensor", before=""):
    """`spec` is such as `i k: i, k; k -> i`. The operands are %x0, %x1, ..., and their elements %a, %b, ..."""
    loops, inputs, outputs = re.split(":|->", spec)
    subscripts, count = [*filter(None, inputs.split(";")), *outputs.split(";")], len(arrays) - outputs.count(";") - 1
    maps = ", ".join(f"affine_map<({', '.join(loops.split())}) -> ({each})>" for each in subscripts)
    iterators = ", ".join('"parallel"' if loop in outputs else '"reduction"' for loop in loops.split())
    types, names = [type_of(array, kind) for array in arrays], [f"%x{number}" for number in range(len(arrays))]
    ins, outs = (
        f"({', '.join(names[part])} : {', '.join(types[part])})" for part in (slice(count), slice(count, None))
    )
    elements = ", ".join(f"%{name}: {type_of_dtype(array.dtype)}" for name, array in zip("abcd", arrays, strict=False))
    given = types[count:] if kind == "tensor" else []
    results, result_types = ", ".join(f"%r{number}" for number in range(len(given))), ", ".join(given)
    arguments = ", ".join(map(": ".join, zip(names, types, strict=True)))
    return tl.parse(f"""func.func @main({arguments}) -> ({result_types}) {{
      {before}
      {results and f"{results} ="} linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
        {f"ins{ins}" * bool(count)} outs{outs} {{
      ^bb0({elements}):
        {body}
      }} {results and f"-> ({result_types})"}
      return {results and f"{results} : {result_types}"}
    }}""")


def by_loops(spec, compute, sizes, *arrays):
    """The outputs, from the nest written in Python."""
    loops, inputs, outputs = re.split(":|->", spec.replace("floordiv", "//").replace("mod", "%"))
    subscripts, arrays = [*filter(None, inputs.split(";")), *outputs.split(";")], [array.copy() for array in arrays]
    count = len(arrays) - outputs.count(";") - 1
    for point in itertools.product(*map(range, sizes)):
        places = [eval(f"({each})", dict(zip(loops.split(), point, strict=True))) for each in subscripts]
        new = compute(point, *[array[place] for array, place in zip(arrays, places, strict=True)])
        for array, place, value in zip(arrays[count:], places[count:], np.atleast_1d(new), strict=True):
            array[place] = value
    return arrays[count:]


def yielding(*lines, type="f32"):
    """The lines give %0, %1, ..., and the last is yielded."""
    ops = [f"%{number} = {line}{'' if ':' in line else f' : {type}'}" for number, line in enumerate(lines)]
    return "\n".join([*ops, f"linalg.yield %{len(lines) - 1} : {type}"])


COPY = "linalg.yield %a : f32"
ADD = yielding("arith.addf %a, %b")
MULTIPLY_ADD = yielding("arith.mulf %a, %b", "arith.addf %c, %0")
ARGMAX = """%k = linalg.index 1 : index
  %n = arith.index_cast %k : index to i32
  %f = arith.sitofp %n : i32 to f32
  %is = arith.cmpf ogt, %a, %b : f32
  %0 = arith.select %is, %a, %b : f32
  %1 = arith.select %is, %f, %c : f32
  linalg.yield %0, %1 : f32, f32"""
BRANCH = """%i = linalg.index 0 : index
  %is = arith.cmpf ogt, %a, %b : f32
  %0 = scf.if %is -> f32 { scf.yield %a : f32 } else { %s = arith.subf %b, %a : f32  scf.yield %s : f32 }
  linalg.yield %0 : f32"""


def add(point, a, b):
    return a + b


def multiply_add(point, a, b, c):
    return c + a * b


# The maps, the body in MLIR and in Python, the sizes of the loops, and the shapes of the operands.
NESTS = {
    "transpose": ("i j k: k, i, j -> j, k, i", ADD, add, (2, 3, 4), [(4, 2, 3), (3, 4, 2)]),
    "diagonal": ("i: i, i -> i", ADD, add, (3,), [(3, 3), (3,)]),
    "into a diagonal": ("i: i -> i, i", ADD, add, (3,), [(3,), (3, 3)]),
    "reverse": ("i: i -> 3 - i", COPY, lambda _, a, b: a, (4,), [(4,), (4,)]),
    "into every other": ("i j: i, j -> 2 * j + 1, i", ADD, add, (2, 3), [(2, 3), (8, 2)]),
    "split": ("i: i floordiv 3, i mod 3 -> i", ADD, add, (6,), [(2, 3), (6,)]),
    "merge": ("i j: i, j -> 3 * i + j", ADD, add, (2, 3), [(2, 3), (6,)]),
    "overlapping writes": ("i j: i, j -> i + j", ADD, add, (4, 3), [(4, 3), (6,)]),
    "kept dimension": ("i j: i, j -> i, 0", ADD, add, (2, 5), [(2, 5), (2, 1)]),
    "total": ("i j: i, j -> ", ADD, add, (9, 11), [(9, 11), ()]),
    "no loops": (":  -> ", ADD, add, (), [(), ()]),
    "empty loop": ("i j: i, j -> i", ADD, add, (2, 0), [(2, 0), (2,)]),
    "last wins": ("i j: i, j -> j", COPY, lambda _, a, b: a, (70, 2), [(70, 2), (2,)]),
    "in order": ("i j: j, i -> j", yielding("arith.subf %a, %b"), lambda _, a, b: a - b, (70, 2), [(2, 70), (2,)]),
    "maximum": (
        "i j k: i, j, k -> j",
        yielding("arith.maxnumf %a, %b"),
        lambda _, *x: max(x),
        (7, 2, 5),
        [(7, 2, 5), (2,)],
    ),
    "products": (
        "b m k n: m, b, k; n, k, b -> n, b, m",
        MULTIPLY_ADD,
        multiply_add,
        (2, 3, 9, 5),
        [(3, 2, 9), (5, 9, 2), (5, 2, 3)],
    ),
    "one-sided sum": ("i j k: i, k; j -> i", MULTIPLY_ADD, multiply_add, (2, 3, 4), [(2, 4), (3,), (2,)]),
    "short window": ("i k: 2 * i + k; k -> i", MULTIPLY_ADD, multiply_add, (4, 3), [(9,), (3,), (4,)]),
    "long window": ("i k: i + k; k -> i", MULTIPLY_ADD, multiply_add, (30, 141), [(170,), (141,), (30,)]),
    "argmax": (
        "i k: i, k -> i; i",
        ARGMAX,
        lambda at, a, b, c: (a, at[1]) if a > b else (b, c),
        (3, 70),
        [(3, 70), (3,), (3,)],
    ),
    "map and sum": (
        "i k: i, k -> k, i; i",
        "%0 = arith.mulf %a, %a : f32  %1 = arith.addf %0, %c : f32  linalg.yield %0, %1 : f32, f32",
        lambda _, a, b, c: (a * a, c + a * a),
        (2, 5),
        [(2, 5), (5, 2), (2,)],
    ),
    "running sum": (
        "i k: i, k -> i, k; i",
        "%0 = arith.addf %a, %c : f32  linalg.yield %0, %0 : f32, f32",
        lambda _, a, b, c: (a + c, a + c),
        (2, 5),
        [(2, 5), (2, 5), (2,)],
    ),
    "branch": ("i j: i, j -> i", BRANCH, lambda _, a, b: a if a > b else b - a, (3, 4), [(3, 4), (3,)]),
}


def assert_nest(name, kind, backend):
    spec, body, compute, sizes, shapes = NESTS[name]
    arrays = [numbers(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    wanted = by_loops(spec, compute, sizes, *arrays)
    seen = observe(generic(spec, body, *arrays, kind=kind), *arrays, backend=backend)
    for got, want in zip(seen[: len(wanted)] if kind == "tensor" else seen[-len(wanted) :], wanted, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@on_each_backend
@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize("name", NESTS)
def test_a_generic_computes_what_its_loops_do(name, kind, backend):
    assert_nest(name, kind, backend)


@on_each_backend
def test_tiles_of_a_reduction_add_up(backend, monkeypatch):
    monkeypatch.setattr(tiling, "_ROOMY", 1)
    assert_nest("long window", "tensor", backend)


@on_each_backend
@pytest.mark.parametrize(
    ("op", "type", "oracle"),
    [
        ("maxui", np.int8, lambda x: x.view(np.uint8).max(1)),
        ("muli", np.int8, np.prod),
        ("addi", bool, np.logical_xor.reduce),
    ],
    ids=["unsigned", "wrapping", "boolean"],
)
def test_a_reduction_of_integers_is_that_of_its_op(op, type, oracle, backend):
    x = numbers(3, 7, dtype=type) | (op == "muli")
    wanted, start = np.array([oracle(row[None] if op == "maxui" else row) for row in x]), np.full(3, op == "muli", type)
    module = generic("i k: i, k -> i", yielding(f"arith.{op} %a, %b", type=str(type_of_dtype(type))), x, start)
    np.testing.assert_array_equal(tl.run(module, x, start, backend=backend), wanted.astype(type).ravel())


def test_a_sum_of_halves_is_added_in_32_bits():
    x, start = np.ones(4096, np.float16), np.zeros((), np.float16)
    assert on_reference(generic("i: i -> ", yielding("arith.addf %a, %b", type="f16"), x, start), x, start) == 4096


LOOK_UP = """%j = linalg.index 1 : index
  %i = arith.index_cast %a : i32 to index
  %k = affine.apply affine_map<(j) -> (j mod 2)>(%j)
  %0 = tensor.extract %table[%i, %k] : tensor<3x2xf32>
  linalg.yield %0 : f32"""
TABLE = "%table = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>"


@on_each_backend
def test_a_body_looks_up_a_table_within_its_bounds(backend):
    rows, out = np.int32([2, 0]), numbers(2, 3)
    module = generic("i j: i -> i, j", LOOK_UP, rows, out, before=TABLE)
    assert tl.run(module, rows, out, backend=backend).tolist() == [[5, 6, 5], [1, 2, 1]]
    with pytest.raises(tl.RunError, match=r"'tensor.extract' reads \[3, 0\], out of bounds"):
        tl.run(module, np.int32([1, 3]), out, backend=backend)


@on_each_backend
@pytest.mark.parametrize(
    ("spec", "shapes", "message"),
    [
        ("i: i -> i", (3, 4), "two sizes for its loop d0"),
        ("i: i + 1 -> i", (3, 3), "reaches 3"),
        ("i: i mod 4 -> i", (3, 5), "reaches 3"),
    ],
)
def test_sizes_that_do_not_fit_are_an_error_at_the_op(spec, shapes, message, backend):
    arrays = [numbers(size) for size in shapes]
    with pytest.raises(tl.RunError, match=message) as raised:
        tl.run(generic(spec, ADD, *arrays), *arrays, backend=backend)
    assert raised.value.location.line == 3


def program(text, result="tensor<2xf32>"):
    return tl.parse(f"""func.func @main(%x: tensor<2x2xf32>) -> {result} {{
      %one = arith.constant 1.0 : f32
      %row = tensor.empty() : tensor<2xf32>
      %square = tensor.empty() : tensor<2x2xf32>
      %ones = linalg.fill ins(%one : f32) outs(%row : tensor<2xf32>) -> tensor<2xf32>
      {text}
      return %r : {result}
    }}""")


def test_an_output_that_is_read_before_it_is_set_is_poison():
    module = program(
        "%r = linalg.reduce { arith.addf } ins(%x : tensor<2x2xf32>) outs(%row : tensor<2xf32>) dimensions = [1]"
    )
    with pytest.raises(UndefinedError, match="never set"):
        on_reference(module, numbers(2, 2))


@pytest.mark.parametrize("row", [0, 1])
def test_poison_reaches_only_its_own_row_of_a_product(row):
    module = program(
        f"""%half = tensor.insert_slice %ones into %square[0, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<2x2xf32>
        %p = linalg.matmul ins(%half, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%x : tensor<2x2xf32>)
          -> tensor<2x2xf32>
        %r = tensor.extract_slice %p[{row}, 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>"""
    )
    x = numbers(2, 2)
    if row:
        with pytest.raises(UndefinedError, match="never set"):
            on_reference(module, x)
    else:
        np.testing.assert_array_equal(on_reference(module, x), x[0] + x.sum(0))


def test_the_window_of_a_pooling_is_never_read():
    module = tl.parse("""func.func @main(%x: tensor<1x4x1xf32>, %y: tensor<1x3x1xf32>) -> tensor<1x3x1xf32> {
      %window = tensor.empty() : tensor<2xf32>
      %r = linalg.pooling_nwc_sum ins(%x, %window : tensor<1x4x1xf32>, tensor<2xf32>) outs(%y : tensor<1x3x1xf32>)
        -> tensor<1x3x1xf32>
      return %r : tensor<1x3x1xf32>
    }""")
    x, y = numbers(1, 4, 1), numbers(1, 3, 1)
    np.testing.assert_array_equal(on_reference(module, x, y), y + x[:, 1:] + x[:, :-1])


@on_each_backend
@pytest.mark.parametrize(("source", "target"), [(0, 0), (0, 1), (1, 0), (0, 4)])
def test_memrefs_that_overlap_give_what_the_loops_would(source, target, backend):
    first, second = (f"memref<4xf32, strided<[1], offset: {offset}>>" for offset in (source, target))
    module = tl.parse(f"""func.func @main(%x: memref<8xf32>) {{
      %a = memref.subview %x[{source}] [4] [1] : memref<8xf32> to {first}
      %b = memref.subview %x[{target}] [4] [1] : memref<8xf32> to {second}
      linalg.add ins(%a, %b : {first}, {second}) outs(%b : {second})
      return
    }}""")
    wanted = np.arange(1, 9, dtype=np.float32)
    (got,) = observe(module, wanted, backend=backend)
    for i in range(4):
        wanted[target + i] += wanted[source + i]
    np.testing.assert_array_equal(got, wanted)


def convolution(size, channels):
    image, filter, out = (
        f"1x{size + 2}x{size + 2}x{channels}",
        f"3x3x{channels}x{channels}",
        f"1x{size}x{size}x{channels}",
    )
    return tl.parse(f"""func.func @main(%x: tensor<{image}xf32>, %w: tensor<{filter}xf32>, %y: tensor<{out}xf32>)
      -> tensor<{out}xf32> {{
      %r = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<{image}xf32>, tensor<{filter}xf32>) outs(%y : tensor<{out}xf32>)
        -> tensor<{out}xf32>
      return %r : tensor<{out}xf32>
    }}""")


def lax_convolution(x, w, y):
    return y + jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def test_a_layer_of_a_resnet_takes_few_steps():
    module, arrays = convolution(56, 64), [numbers(1, 58, 58, 64), numbers(3, 3, 64, 64), numbers(1, 56, 56, 64)]
    signature = Signature(module, None)
    assert interpret(signature, arrays, Hooks()).steps < 1000
    np.testing.assert_array_equal(tl.run(module, *arrays, backend="reference"), lax_convolution(*arrays))
    with pytest.raises(BudgetError):
        interpret(signature, arrays, Hooks(budget=100))


def test_no_array_is_much_larger_than_the_operands():
    x, y, out = numbers(300, 301), numbers(299, 301), numbers(300, 299)
    module = generic("i j k: i, k; j, k -> i, j", yielding("arith.maxnumf %a, %b", "arith.addf %c, %0"), x, y, out)
    tracemalloc.start()
    got, peak = tl.run(module, x, y, out, backend="reference"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 299 * 301
    np.testing.assert_array_equal(got[::50], out[::50] + np.maximum(x[::50, None], y).sum(2))


def test_jax_sees_a_convolution_and_differentiates_it():
    function, arrays = tl.to_jax(convolution(4, 2)), [numbers(1, 6, 6, 2), numbers(3, 3, 2, 2), numbers(1, 4, 4, 2)]
    text = jax.jit(function).lower(*arrays).as_text()
    assert "stablehlo.convolution" in text and "while" not in text and "gather" not in text
    ours, theirs = (
        jax.grad(lambda *x, f=f: (f(*x) ** 2).sum(), (0, 1, 2))(*arrays) for f in (function, lax_convolution)
    )
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


# Softmax, pack and unpack, as they are and decomposed.

in_both_ways = pytest.mark.parametrize("rules", [[], DECOMPOSITIONS], ids=["whole", "decomposed"])


def applied(text, rules):
    module = tl.apply(tl.parse(text), rules)
    assert not rules or not re.search("softmax|pack", str(module))
    return module


@on_each_backend
@in_both_ways
@pytest.mark.parametrize("type", ["tensor<?x3xf32>", "memref<?x3xf32>", "tensor<2x3xf16>"])
def test_softmax_does_not_overflow(type, rules, backend):
    gives = f"-> {type}" * type.startswith("tensor")
    op = f"linalg.softmax dimension(0) ins(%x : {type}) outs(%x : {type}) {gives}"
    module = applied(
        f"func.func @main(%x: {type}) {gives} {{ {f'%r = {op} return %r : {type}' if gives else f'{op} return'} }}",
        rules,
    )
    x = (numbers(2, 3) + 1000).astype(tl.type(type).dtype)
    np.testing.assert_allclose(observe(module, x, backend=backend)[0], jax.nn.softmax(np.float32(x), 0), rtol=1e-3)


@on_each_backend
@in_both_ways
@pytest.mark.parametrize(
    ("plain", "packed", "tile"),
    [("5x2x7", "2x3x2x4x2", "4"), ("?x?x?", "?x?x?x?x2", "%t"), ("5x2x7", "?x3x?x4x2", "4")],
)
def test_unpack_undoes_pack(plain, packed, tile, rules, backend):
    plain, packed = f"tensor<{plain}xf32>", f"tensor<{packed}xf32>"
    tiles = f"outer_dims_perm = [2, 0, 1] inner_dims_pos = [2, 0] inner_tiles = [{tile}, 2]"
    text = f"""func.func @main(%x: {plain}, %room: {packed}) -> ({packed}, {plain}) {{
      %t = arith.constant 4 : index
      %nine = arith.constant 9.0 : f32
      %p = linalg.pack %x padding_value(%nine : f32) {tiles} into %room : {plain} -> {packed}
      %u = linalg.unpack %p {tiles} into %x : {packed} -> {plain}
      return %p, %u : {packed}, {plain}
    }}"""
    x, wanted = numbers(5, 2, 7), np.full((2, 3, 2, 4, 2), 9, np.float32)
    for (i, j, k), element in np.ndenumerate(x):
        wanted[k // 4, i // 2, j, k % 4, i % 2] = element
    got, back = tl.run(applied(text, rules), x, wanted * 0, backend=backend)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(back, x)


@pytest.mark.parametrize("name", [name for name in ROWS if "3d" not in name][::4])
def test_a_named_op_means_the_same_on_jax(name):
    module = named_op(name)
    got, wanted = (tl.run(module, *arguments(module), backend=backend) for backend in ("jax", "reference"))
    np.testing.assert_allclose(got, wanted, rtol=1e-12)


def _printing(name, module):
    """Calls the module's function, and prints each element of its result as a float."""
    type, lines = module["main"]["function_type"], []
    for number, (each, array) in enumerate(zip(type.inputs, arguments(module), strict=True)):
        is_tensor = isinstance(each, TensorType)
        lines.append(f"%{name}{number} = arith.constant {DenseAttr(array, each) if is_tensor else f'{array} : {each}'}")
    (result,), operands = type.results, ", ".join(f"%{name}{number}" for number in range(len(lines)))
    lines.append(f"%{name} = call @{name}({operands}) : {type}")
    lines.append(f"%{name}.any = tensor.cast %{name} : {result} to tensor<*x{result.element}>")
    lines.append(f"call @printMemref{str(result.element).upper()}(%{name}.any) : (tensor<*x{result.element}>) -> ()")
    return "\n".join(lines)


@pytest.mark.tool
def test_the_named_ops_compute_what_mlir_runner_does():
    modules = {name: named_op(name) for name in ROWS}
    text = "\n".join(str(module["main"]).replace("@main", f"@{name}_") for name, module in modules.items())
    text += f"""func.func private @printMemrefF64(tensor<*xf64>)
      func.func private @printMemrefI32(tensor<*xi32>)
      func.func @main() {{ {" ".join(_printing(f"{name}_", module) for name, module in modules.items())} return }}"""
    passes = "--one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops --convert-math-to-llvm"
    output = mlir_runner(mlir_opt(text, *passes.split(), "--convert-math-to-libm"))
    for (name, module), printed in zip(modules.items(), output.split("Unranked Memref")[1:], strict=True):
        wanted = [float(each) for each in re.findall(r"[^\s,\[\]]+", printed.partition("data =")[2])]
        np.testing.assert_allclose(on_reference(module, *arguments(module)).ravel(), wanted, rtol=1e-5, err_msg=name)
