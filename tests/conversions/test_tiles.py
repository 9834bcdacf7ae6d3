"""From tensors to planned tiles, with every step run against the one before."""

import itertools
import re

import jax.numpy as jnp
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, observe, op_names
from support.tile_programs import PLANNING, carry_program, tensor_chain

import tensorlab as tl

TILING = "convert-tensor-to-tile{rows=4 columns=4 depth=4}"
PIPELINE = f"canonicalize,cse,outline-sections,{TILING},{PLANNING}"
T = "!tile.tile<2xi32, vec>"


def product(a, b, c):
    with tl.section("cube"):
        c[:] = a @ b


def blocked_product(a, b, c):
    for i in range(0, a.shape[0], 4):
        for k in range(0, a.shape[1], 5):
            with tl.section("cube"):
                c[i : i + 4] += a[i : i + 4, k : k + 5] @ b[k : k + 5]


def softmax(x, y):
    with tl.section("vector"):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        y[:] = e / e.sum(axis=1, keepdims=True)


def symmetrise(x):
    with tl.section("vector"):
        x[:] = x + x.T


def shift(x):
    x[1:] = x[:-1] * 2


def arrays(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


KERNELS = {
    product: [(6, 7), (7, 5), (6, 5)],
    blocked_product: [(6, 7), (7, 5), (6, 5)],
    softmax: [(5, 7), (5, 7)],
    symmetrise: [(6, 6)],
    shift: [(10,)],
}


@pytest.mark.parametrize("backend", ["reference", pytest.param("jax", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
def test_a_planned_kernel_computes_what_python_does(kernel, backend):
    args = arrays(*KERNELS[kernel])
    planned = tl.apply(tl.from_python(kernel, *args), PIPELINE)
    assert [name for name in op_names(planned) if name.startswith("stablehlo.")] == []
    got = observe(planned, *args, backend=backend)
    kernel(*args)
    np.testing.assert_allclose(got[-1], args[-1], rtol=1e-5, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [product, softmax], ids=lambda kernel: kernel.__name__)
def test_the_whole_pipeline_passes_its_check(kernel):
    trace = tl.trace(tl.from_python(kernel, *arrays(*KERNELS[kernel])), PIPELINE, check=True)
    assert trace.blame is None
    assert trace.verdict.status == "agree"
    assert "loop.read_slice" not in op_names(trace.module)


def test_a_product_is_fused_with_what_follows_it_and_accumulates_in_place():
    a, b, bias = arrays((6, 7), (7, 5), (5,))
    module = tl.from_jax(lambda a, b, bias: jnp.maximum(a @ b + bias, 0), a, b, bias)
    planned = tl.apply(module, f"{TILING},{PLANNING}")
    assert op_names(planned).count("tile.store") == 1
    assert "plus %total into %total" in str(planned)
    assert_same_results(module, planned, a, b, bias, backends=BACKENDS)


def test_sizes_that_are_known_only_at_run_time_are_tiled_and_compared():
    module = tl.parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
        %z = arith.addf %x, %y : tensor<?xf32>
        return %z : tensor<?xf32> }""")
    planned = tl.apply(module, f"{TILING},{PLANNING}")
    assert "arith.addf" not in op_names(planned)
    for size in 0, 3, 9:
        assert_same_results(module, planned, *arrays(size, size))
    with pytest.raises(tl.RunError, match="sizes of two tensors differ"):
        tl.run(planned, *arrays(3, 4), backend="reference")


def test_a_kernel_that_is_passed_one_array_twice_reads_before_it_writes():
    module = tl.parse("""
    func.func private @flip(%a: memref<6x6xf32>, %b: memref<6x6xf32>) {
      %x = loop.read_slice %a[0, 0] [6, 6] [1, 1] : memref<6x6xf32> to tensor<6x6xf32>
      %y = stablehlo.transpose %x, dims = [1, 0] : (tensor<6x6xf32>) -> tensor<6x6xf32>
      loop.write_slice %y into %b[0, 0] [6, 6] [1, 1] : tensor<6x6xf32> into memref<6x6xf32>
      return
    }
    func.func @main(%a: memref<6x6xf32>) {
      call @flip(%a, %a) : (memref<6x6xf32>, memref<6x6xf32>) -> ()
      return
    }""")
    assert_same_results(module, tl.apply(module, TILING), *arrays((6, 6)))


def assert_each_step_holds(module, pipeline, args):
    """Also half way through each pass, which is what the stepper shows."""
    trace = tl.trace(module, pipeline)
    for step in trace.steps:
        assert_same_results(module, step.at(len(step.rewrites) // 2), *args)
    assert_same_results(module, trace.module, *args)
    return trace.module


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, slow))]


@pytest.mark.parametrize("seed", seeds(6, 30))
def test_random_tensor_programs_keep_their_meaning(seed):
    module, args = tensor_chain(seed)
    sizes = f"rows={2 + seed % 2} columns={1 + seed % 4} depth={2 + seed % 3}"
    assert_each_step_holds(module, f"convert-tensor-to-tile{{{sizes}}},{PLANNING}", args)


@pytest.mark.parametrize("seed", seeds(15, 75))
def test_random_carries_and_swaps_keep_their_meaning(seed):
    module, args = carry_program(seed)
    planned = assert_each_step_holds(module, PLANNING, args)
    assert tl.memory_plan(planned).clashes == []
    assert "!tile.tile" not in str(planned)
    assert_round_trips(planned)


@pytest.mark.parametrize("seed", seeds(3, 15))
def test_a_plan_that_corrupts_a_result_is_always_among_the_clashes(seed):
    module, args = carry_program(seed, exits=False)
    text, wanted, corrupted = str(tl.apply(module, PLANNING)), observe(module, *args, backend="reference")[0], 0
    places = list(re.finditer(r"at (\d+) : !tile.memref<4x4xi32", text))
    for place, address in itertools.product(places[:4], sorted({place[1] for place in places})[:3]):
        bad = tl.parse(text[: place.start(1)] + address + text[place.end(1) :])
        try:
            is_right = (observe(bad, *args, backend="reference")[0] == wanted).all()
        except tl.RunError:
            is_right = False
        assert is_right or tl.memory_plan(bad).clashes
        corrupted += not is_right
    assert corrupted


def carrying(body, yielded):
    return tl.parse(f"""
    func.func @main(%m: memref<6xi32>) {{
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      %x = tile.load %m[%c0] : {T}
      %y = tile.load %m[%c2] : {T}
      %z = tile.load %m[%c4] : {T}
      %r:3 = affine.for %i = 0 to 5 iter_args(%a = %x, %b = %y, %c = %z) -> ({T}, {T}, {T}) {{
        {body}
        affine.yield {yielded} : {T}, {T}, {T}
      }}
      tile.store %r#0, %m[%c0] : memref<6xi32>
      tile.store %r#1, %m[%c2] : memref<6xi32>
      tile.store %r#2, %m[%c4] : memref<6xi32>
      return
    }}""")


SUM = f"%s = tile.map arith.addi(%a, %b) : {T}"


@pytest.mark.parametrize(
    "body, yielded, copies, tiles",
    [
        (SUM, "%s, %b, %c", 0, 3),
        ("", "%b, %a, %c", 3, 4),
        ("", "%b, %c, %a", 4, 4),
        ("", "%b, %c, %c", 2, 3),
        (SUM, "%b, %s, %c", 2, 4),
    ],
    ids=["in place", "swap", "rotation", "chain", "fibonacci"],
)
def test_carries_take_no_more_copies_than_they_need(body, yielded, copies, tiles):
    module = carrying(body, yielded)
    stored = tl.apply(module, "tile-assign-storage")
    assert (op_names(stored).count("tile.copy"), op_names(stored).count("tile.alloc")) == (copies, tiles)
    assert_same_results(module, tl.apply(stored, PLANNING), np.arange(1, 7, dtype=np.int32))


def test_a_check_blames_the_pass_that_puts_the_scratch_tile_on_a_carry():
    def careless(module):
        return tl.parse(re.sub(r"(%scratch = tile.alloc %vec at) \d+", r"\1 0", str(module)))

    trace = tl.trace(carrying("", "%b, %a, %c"), [PLANNING, careless], check=True)
    assert trace.blame.step.name == "careless"
    plan = tl.memory_plan(trace.module)._repr_mimebundle_()
    assert "%scratch may overwrite each other" in plan["text/plain"]
    assert "may overwrite" in trace.module._repr_mimebundle_()["text/html"]


def test_tiles_cross_calls_as_values():
    module = tl.parse(f"""
    func.func private @double(%t: {T}) -> {T} {{
      %u = tile.map arith.addi(%t, %t) : {T}
      return %u : {T}
    }}
    func.func @main(%m: memref<2xi32>) {{
      %c0 = arith.constant 0 : index
      %x = tile.load %m[%c0] : {T}
      %y = call @double(%x) : ({T}) -> {T}
      %z = tile.map arith.addi(%x, %y) : {T}
      tile.store %z, %m[%c0] : memref<2xi32>
      return
    }}""")
    planned = tl.apply(module, PLANNING)
    assert_same_results(module, planned, np.array([1, 2], np.int32))
    with pytest.raises(tl.Error, match="say which one with entry="):
        tl.memory_plan(planned)


def test_a_space_that_overflows_is_an_error_at_the_python_line_until_memory_is_reused():
    stored = tl.apply(tl.from_python(softmax, *arrays((5, 7), (5, 7))), f"{TILING},tile-assign-storage")
    allocate = "tile-allocate-addresses{capacity=vec:256}"
    with pytest.raises(
        tl.Error, match=r"space vec overflows: @softmax needs \d+ bytes of it, and it holds 256"
    ) as error:
        tl.apply(stored, allocate)
    assert error.value.location.line == softmax.__code__.co_firstlineno + 2
    planned = tl.apply(stored, ["tile-reuse-memory", allocate])
    assert tl.memory_plan(planned).sizes["vec"] <= 256
    assert tl.apply(planned, PLANNING) is planned
    with pytest.raises(tl.Error, match=r"Use smaller tiles\."):
        tl.apply(planned, "tile-allocate-addresses{capacity=vec:8}")


@pytest.mark.parametrize(
    "pipeline, message",
    [
        ("convert-tensor-to-tile{rows=0}", "go from 1"),
        ("tile-allocate-addresses", "Apply tile-assign-storage first"),
        ("tile-allocate-addresses{alignment=24}", "power of two"),
        ("tile-allocate-addresses{capacity=vex:10}", "Did you mean 'vec'"),
    ],
)
def test_a_wrong_pipeline_is_refused(pipeline, message):
    with pytest.raises(tl.Error, match=message):
        tl.apply(carrying(SUM, "%s, %b, %c"), pipeline)
