"""The `vector` dialect: its text and checks, poison and undefined lanes, and what passes and tools make of it."""

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, mlir_opt, op_names
from support.vector_programs import CASES, random_contraction, random_transfer

import tensorlab as tl

X = np.arange(1, 7, dtype=np.float32)
ARGUMENTS = """%s: f32, %i: index, %v: vector<4xf32>, %w: vector<2x4xf32>, %k: vector<4xi1>, %n: vector<4xi32>,
    %m: memref<6xf32>, %g: memref<6x6xf32>, %t: tensor<6xf32>"""
SCALABLE = """func.func @f(%a: vector<2x[4]xf32>, %i: index) -> f32 {
  %n = vector.vscale
  %k = vector.create_mask %i : vector<[4]xi1>
  %ones = arith.constant dense<1.0> : vector<[4]xf32>
  %row = vector.extract %a[1] : vector<[4]xf32> from vector<2x[4]xf32>
  %part = vector.scalable.extract %row[0] : vector<2xf32> from vector<[4]xf32>
  %r = vector.reduction <add>, %ones : vector<[4]xf32> into f32
  return %r : f32
}"""


def function(arguments, result, body):
    end = f"return %r : {result}" if result else "return"
    return tl.parse(f"func.func @f({arguments}) -> ({result}) {{\n{body}\n{end}\n}}")


@pytest.mark.tool
def test_both_forms_mean_to_mlir_opt_what_the_text_did():
    cases = [
        *CASES.values(),
        *(random_transfer(seed, "tensor") for seed in range(20)),
        *map(random_contraction, range(20)),
    ]
    text = "\n".join([SCALABLE, *(case.text.replace("@f", f"@f{at}") for at, case in enumerate(cases))])
    module = tl.parse(text)
    assert mlir_opt(str(module)) == mlir_opt(module.text(generic=True)) == mlir_opt(text)


# fmt: off
MISTAKES = {
    "vector.broadcast %v : vector<4xf32> to vector<4x2xf32>": "only adds leading dimensions",
    "vector.shape_cast %v : vector<4xf32> to vector<3x2xf32>": "another number of elements",
    "vector.transpose %w, [0, 0] : vector<2x4xf32> to vector<2x2xf32>": "each dimension of vector<2x4xf32> once",
    "vector.shuffle %v, %v [8] : vector<4xf32>, vector<4xf32>": "only 8 rows",
    "vector.bitcast %v : vector<4xf32> to vector<4xi8>": "as many bits",
    "vector.extract %w[2] : vector<4xf32> from vector<2x4xf32>": "out of bounds",
    "vector.insert %s, %w[0] : f32 into vector<2x4xf32>": "to be vector<4xf32>, not f32",
    "vector.from_elements %s, %s : vector<3xf32>": "needs 3 elements",
    "vector.to_elements %v : vector<4xf32>\nvector.step : vector<2xi32>": "a 1-d vector of index",
    "vector.extract_strided_slice %v {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>":
        "takes 2 from 3",
    "vector.constant_mask [5] : vector<4xi1>": "lies outside",
    "vector.reduction <xor>, %v : vector<4xf32> into f32": "cannot combine values of type f32",
    "vector.multi_reduction <add>, %w, %v [2] : vector<2x4xf32> to vector<4xf32>": "not dimensions of",
    'vector.contract {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["reduction"]} %v, %v, %s'
    " : vector<4xf32>, vector<4xf32> into f32": "an indexing map for each",
    "vector.transfer_read %g[%i], %s : memref<6x6xf32>, vector<4xf32>": "an index for each",
    "vector.transfer_read %m[%i], %s : memref<6xf32>, vector<2x4xf32>": "needs a permutation_map",
    "vector.transfer_read %m[%i], %s, %k : memref<6xf32>, vector<3xf32>": "mask to be vector<3xi1>",
    "vector.transfer_write %v, %m[%i] {permutation_map = affine_map<(i) -> (0)>} : vector<4xf32>, memref<6xf32>":
        "cannot broadcast",
    "vector.load %m[%i] : memref<6xf32>, vector<4xi32>": "same type of element",
    "vector.maskedstore %g[%i, %i], %k, %w : memref<6x6xf32>, vector<4xi1>, vector<2x4xf32>": "the shape of",
    "vector.mask %k { arith.addf %v, %v : vector<4xf32> } : vector<4xi1> -> vector<4xf32>": "cannot mask 'arith.addf'",
    "vector.type_cast %m : memref<6xf32> to memref<vector<4xf32>>": "the same dimensions",
    "vector.print %t : tensor<6xf32>": "or a vector",
    "ub.poison : tensor<[4]xf32>": "only a vector can have a scalable dimension",
    "ub.poison : vector<0xf32>": "at least one element",
}
# fmt: on


@pytest.mark.parametrize("body", MISTAKES, ids=MISTAKES.values())
def test_a_mistake_is_refused_at_its_op(body):
    with pytest.raises(tl.Error, match=MISTAKES[body]) as caught:
        function(ARGUMENTS, "", body)
    assert caught.value.location.line == 3 + body.count("\n")


def test_scalable_vectors_are_kept_but_neither_run_nor_fold():
    module = tl.parse(SCALABLE)
    assert_round_trips(module)
    assert "vector.reduction" in op_names(tl.apply(module, "canonicalize"))
    with pytest.raises(tl.Error, match="depends on the processor"):
        tl.run(module, np.ones((2, 4)), 1)
    with pytest.raises(tl.UnsupportedError, match=r"'vector\.step' uses vector<\[4\]xindex>, whose length depends"):
        tl.run(function("", "", "vector.step : vector<[4]xindex>"))


# Poison. `%padded` has the last two elements of `X`, and then two lanes of poison.

PADDED = """
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %none = ub.poison : f32
    %zero = arith.constant 0.0 : f32
    %two = vector.constant_mask [2] : vector<4xi1>
    %padded = vector.transfer_read %m[%c4], %none : memref<6xf32>, vector<4xf32>
"""
FIRST_TWO = """
    %r = vector.extract_strided_slice %x {offsets = [0], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
"""
# fmt: off
UNUSED_POISON = {
    "arithmetic": ("%x = arith.addf %padded, %padded : vector<4xf32>" + FIRST_TWO, [10, 12]),
    "a masked reduction": ("""
        %sum = vector.mask %two { vector.reduction <add>, %padded : vector<4xf32> into f32 } : vector<4xi1> -> f32
        %r = vector.broadcast %sum : f32 to vector<2xf32>""", [11, 11]),
    "other rows of a reduction": ("""
        %rows = vector.broadcast %padded : vector<4xf32> to vector<3x4xf32>
        %x = vector.multi_reduction <add>, %rows, %padded [0] : vector<3x4xf32> to vector<4xf32>""" + FIRST_TWO,
        [20, 24]),
    "other rows of a contraction": ("""
        %rows = vector.broadcast %padded : vector<4xf32> to vector<3x4xf32>
        %ones = arith.constant dense<1.0> : vector<3xf32>
        %x = vector.contract {iterator_types = ["parallel", "reduction"], indexing_maps = [
          affine_map<(i, k) -> (k, i)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}
          %rows, %ones, %padded : vector<3x4xf32>, vector<3xf32> into vector<4xf32>""" + FIRST_TWO, [20, 24]),
    "later lanes of a scan": ("""
        %start = vector.broadcast %none : f32 to vector<f32>
        %x, %last = vector.scan <add>, %padded, %start {inclusive = true, reduction_dim = 0}
          : vector<4xf32>, vector<f32>""" + FIRST_TWO, [5, 11]),
    "inserting into poison": ("""
        %a = ub.poison : vector<2xf32>
        %b = vector.insert %zero, %a[0] : f32 into vector<2xf32>
        %r = vector.insert %zero, %b[1] : f32 into vector<2xf32>""", [0, 0]),
    "a shuffle": ("%x = vector.shuffle %padded, %padded [1, 4, -1, 3] : vector<4xf32>, vector<4xf32>" + FIRST_TWO,
        [6, 5]),
    "filling an empty tensor": ("""
        %empty = tensor.empty() : tensor<2xf32>
        %full = vector.transfer_write %padded, %empty[%c0] : vector<4xf32>, tensor<2xf32>
        %r = vector.transfer_read %full[%c0], %none : tensor<2xf32>, vector<2xf32>""", [5, 6]),
    "a masked store": ("""
        vector.maskedstore %m[%c0], %two, %padded : memref<6xf32>, vector<4xi1>, vector<4xf32>
        %r = vector.load %m[%c0] : memref<6xf32>, vector<2xf32>""", [5, 6]),
    "a vector kept in memory": ("""
        %b = memref.alloca() : memref<vector<4xf32>>
        memref.store %padded, %b[] : memref<vector<4xf32>>
        %x = memref.load %b[] : memref<vector<4xf32>>""" + FIRST_TWO, [5, 6]),
    "lanes kept in memory": ("""
        %b = memref.alloca() : memref<8xf32>
        vector.store %padded, %b[%c0] : memref<8xf32>, vector<4xf32>
        %x = vector.load %b[%c0] : memref<8xf32>, vector<4xf32>""" + FIRST_TWO, [5, 6]),
}
# fmt: on


@pytest.mark.parametrize("name", UNUSED_POISON)
def test_poison_in_a_lane_that_nothing_uses_is_harmless(name):
    body, wanted = UNUSED_POISON[name]
    module = function("%m: memref<6xf32>", "vector<2xf32>", PADDED + body)
    for backend in BACKENDS:
        assert tl.run(module, X.copy(), backend=backend).tolist() == wanted


@pytest.mark.parametrize("name", [name for name, (body, _) in UNUSED_POISON.items() if body.endswith(FIRST_TWO)])
def test_poison_in_a_lane_that_is_returned_is_an_error(name):
    body = UNUSED_POISON[name][0].replace("offsets = [0]", "offsets = [1]")
    with pytest.raises(tl.RunError, match="poison, and it reaches the caller"):
        tl.run(function("%m: memref<6xf32>", "vector<2xf32>", PADDED + body), X.copy(), backend="reference")


@pytest.mark.parametrize(
    ("body", "user"),
    [
        ("vector.store %padded, %m[%c0] : memref<6xf32>, vector<4xf32>", "memory"),
        ("vector.print %padded : vector<4xf32>", "'vector.print'"),
    ],
    ids=["store", "print"],
)
def test_poison_must_not_leave_the_program(body, user):
    with pytest.raises(tl.RunError, match=f"'ub.poison' has no value.*reaches {user}"):
        tl.run(function("%m: memref<6xf32>", "", PADDED + body), X.copy(), backend="reference")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("op", "start", "message"),
    [
        ("vector.load %m[%i] : memref<6xf32>, vector<4xf32>", 3, r"reads \[6\]"),
        ("vector.transfer_read %m[%i], %s {in_bounds = [true]} : memref<6xf32>, vector<4xf32>", 4, r"reads \[6\]"),
        ("vector.transfer_write %v, %m[%i] : vector<4xf32>, memref<6xf32>", -1, r"writes \[-1\]"),
        ("vector.compressstore %m[%i], %k, %v : memref<6xf32>, vector<4xi1>, vector<4xf32>", 5, r"writes \[6\]"),
    ],
    ids=["load", "promise", "before the start", "compress"],
)
def test_an_active_lane_out_of_bounds_is_an_error(op, start, message, backend):
    module = function("%m: memref<6xf32>, %i: index, %s: f32, %v: vector<4xf32>, %k: vector<4xi1>", "", op)
    with pytest.raises(tl.RunError, match=message + r", out of bounds of the shape \(6,\)") as caught:
        tl.run(module, X.copy(), start, 0, X[:4], [1, 0, 0, 1], backend=backend)
    assert caught.value.location.line == 2


def test_the_reference_backend_adds_lanes_in_order():
    module = function("%v: vector<4xf32>", "f32", "%r = vector.reduction <add>, %v : vector<4xf32> into f32")
    assert tl.run(module, [1e8, 1, -1e8, 1], backend="reference") == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_pass_through_fills_the_lanes_that_are_off_and_padding_those_past_the_end(backend):
    body = """%r = vector.mask %k, %v { vector.transfer_read %t[%i], %s : tensor<6xf32>, vector<4xf32> }
        : vector<4xi1> -> vector<4xf32>"""
    module = function(
        "%t: tensor<6xf32>, %i: index, %s: f32, %v: vector<4xf32>, %k: vector<4xi1>", "vector<4xf32>", body
    )
    assert tl.run(module, X, 4, 9, -X[:4], [1, 0, 1, 0], backend=backend).tolist() == [5, -2, 9, -4]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_memref_of_vectors_is_an_array_with_their_dimensions_last(backend):
    body = """%x = vector.transfer_read %m[%i], %v : memref<?xvector<2xf32>>, vector<2x2xf32>
        vector.store %v, %m[%i] : memref<?xvector<2xf32>>, vector<2xf32>
        %r = vector.shape_cast %x : vector<2x2xf32> to vector<4xf32>"""
    module = function("%m: memref<?xvector<2xf32>>, %i: index, %v: vector<2xf32>", "vector<4xf32>", body)
    memory = X.reshape(3, 2).copy()
    assert tl.run(module, memory, 2, [8, 9], backend=backend).tolist() == [5, 6, 8, 9]
    assert memory.tolist() == [[1, 2], [3, 4], [8, 9]]


# Passes and tools.

DOT = """func.func @f(%a: memref<10xf32>, %b: memref<10xf32>) -> f32 {
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %sums = affine.for %i = 0 to 10 step 4 iter_args(%sum = %zeros) -> vector<4xf32> {
    %x = vector.transfer_read %a[%i], %zero : memref<10xf32>, vector<4xf32>
    %y = vector.transfer_read %b[%i], %zero : memref<10xf32>, vector<4xf32>
    %next = vector.fma %x, %y, %sum : vector<4xf32>
    vector.transfer_write %next, %a[%i] : vector<4xf32>, memref<10xf32>
    affine.yield %next : vector<4xf32>
  }
  %first = affine.load %a[8] : memref<10xf32>
  %r = vector.reduction <add>, %sums, %first : vector<4xf32> into f32
  return %r : f32
}"""
ROWS = np.arange(10, dtype=np.float32), np.arange(10, 0, -1, dtype=np.float32)


def test_vector_ops_on_constants_fold():
    body = """%a = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi32>
        %b = vector.transpose %a, [1, 0] : vector<2x2xi32> to vector<2x2xi32>
        %c = vector.extract %b[0] : vector<2xi32> from vector<2x2xi32>
        %d = vector.reduction <mul>, %c : vector<2xi32> into i32
        %r = vector.broadcast %d : i32 to vector<2xi32>"""
    folded = tl.apply(function("", "vector<2xi32>", body), "canonicalize")
    assert op_names(folded) == ["arith.constant"]
    assert tl.run(folded, backend="reference").tolist() == [3, 3]


def test_a_masked_op_is_neither_folded_nor_merged_with_one_that_has_no_mask():
    body = """%v = arith.constant dense<[1.0, 2.0]> : vector<2xf32>
        %all = vector.reduction <add>, %v : vector<2xf32> into f32
        %some = vector.mask %k { vector.reduction <add>, %v : vector<2xf32> into f32 } : vector<2xi1> -> f32
        %r = arith.subf %all, %some : f32"""
    assert tl.run(tl.apply(function("%k: vector<2xi1>", "f32", body), "cse,canonicalize"), [True, False]) == 2


@pytest.mark.parametrize(
    "pipeline",
    [
        "canonicalize,cse",
        "affine-scalrep",
        "affine-loop-fusion",
        "loop-invariant-code-motion",
        "lower-affine",
        "vectorize-loops",
    ],
)
def test_a_pass_keeps_what_a_loop_over_vectors_computes(pipeline):
    module = tl.parse(DOT)
    assert_same_results(module, tl.apply(module, pipeline), *ROWS, backends=BACKENDS)


def test_a_pass_on_statements_puts_nothing_into_a_mask():
    body = """%one = arith.constant 1 : index
        %r = vector.mask %k { vector.transfer_read %m[%one], %s : memref<6xf32>, vector<2xf32> }
            : vector<2xi1> -> vector<2xf32>
        scf.for %i = %one to %one step %one { memref.store %s, %m[%i] : memref<6xf32> }"""
    module = function("%m: memref<6xf32>, %k: vector<2xi1>, %s: f32", "vector<2xf32>", body)
    after = tl.apply(module, "raise-to-affine")
    assert after is not module
    assert tl.run(after, X.copy(), [True, False], 9).tolist() == [2, 9]


def test_native_code_refuses_vectors():
    with pytest.raises(tl.UnsupportedError, match=r"does not run values of vector type\. Use backend='jax'"):
        tl.run(tl.parse(DOT), *ROWS, backend="native")


def test_affine_accesses_of_vectors_are_lowered_but_not_scheduled():
    body = """affine.for %i = 0 to 3 {
        %v = affine.vector_load %m[%i + 2] : memref<6xf32>, vector<2xf32>
        affine.vector_store %v, %m[%i] : memref<6xf32>, vector<2xf32>
    }"""
    module = function("%m: memref<6xf32>", "", body)
    lowered = tl.apply(module, "lower-affine")
    assert {"vector.load", "vector.store"} <= set(op_names(lowered))
    assert_same_results(module, lowered, X, backends=BACKENDS)
    with pytest.raises(tl.Error, match="keeps vectors in memory"):
        tl.Schedule(module)


def test_a_loop_over_a_memref_of_vectors_runs_and_is_checked():
    body = """affine.for %i = 0 to 3 {
        %v = affine.load %m[%i] : memref<3xvector<2xf32>>
        %square = arith.mulf %v, %v : vector<2xf32>
        affine.store %square, %m[%i] : memref<3xvector<2xf32>>
    }
    %r = memref.rank %m : memref<3xvector<2xf32>>"""
    module = function("%m: memref<3xvector<2xf32>>", "index", body)
    for backend in BACKENDS:
        assert tl.run(module, memory := X.reshape(3, 2).copy(), backend=backend) == 1
        assert memory.ravel().tolist() == (X * X).tolist()
    assert tl.check(module, tl.apply(module, "lower-affine")).status == "agree"


def test_a_check_makes_vector_arguments_and_compares_vector_results():
    text = CASES["masked multi_reduction"].text
    assert tl.check(tl.parse(text), tl.parse(text.replace("%a", "%x"))).status == "agree"
    assert tl.check(tl.parse(text), tl.parse(text.replace("minimumf", "maximumf"))).status == "differ"
