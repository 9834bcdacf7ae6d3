import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, mlir_opt
from support.view_programs import ViewProgram

import tensorlab as tl

EVERYTHING = ("reverse", "atomic", "clone", "tensor")
ALL_BACKENDS = (*BACKENDS, "native")
ROW = "memref<4xi32, strided<[1], offset: ?>>"


def main(signature, body, around=""):
    """The body starts on line 2."""
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(5))
    return tl.parse(f"func.func @main{signature} {{ {constants} %one = arith.constant 1 : i32\n{body}\n}}\n{around}")


def assert_like_numpy(program, module, backend):
    arrays = [array.copy() for array in program.inputs]
    np.testing.assert_array_equal(tl.run(module, *arrays, 1, backend=backend), program.result)
    np.testing.assert_array_equal(arrays, program.outputs)


def test_views_are_numpys_on_reference():
    for seed in range(40):
        program = ViewProgram(seed, extras=EVERYTHING)
        assert_like_numpy(program, tl.parse(program.text), "reference")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("backend", ["jax", "native"])
def test_views_are_numpys_when_compiled(backend, seed):
    program = ViewProgram(seed, extras=EVERYTHING)
    assert_like_numpy(program, tl.parse(program.text), backend)


@pytest.mark.parametrize(
    "name",
    ["cse", "canonicalize", "loop-invariant-code-motion", "affine-scalrep", "affine-loop-fusion", "raise-to-affine"],
)
def test_passes_keep_what_programs_with_views_compute(name):
    for seed in range(10):
        program = ViewProgram(seed, extras=EVERYTHING)
        assert_like_numpy(program, tl.apply(tl.parse(program.text), name), "reference")


@pytest.mark.tool
def test_mlir_opt_reads_views_as_we_print_them():
    modules = [tl.parse(ViewProgram(seed, extras=EVERYTHING).text.replace("@main", f"@f{seed}")) for seed in range(15)]
    module = modules[0].with_ops([each.ops[0] for each in modules])
    assert_round_trips(module)
    assert tl.structural_equal(tl.parse(mlir_opt(str(module))), module)


@pytest.mark.parametrize("backend", ALL_BACKENDS)
@pytest.mark.parametrize(("start", "at", "line"), [(2, 4, 3), (2, -1, 3), (5, 0, 2), (-1, 1, 2)])
def test_leaving_a_view_or_its_source_is_an_error_even_inside_the_allocation(backend, start, at, line):
    module = main(
        "(%m: memref<8xi32>, %start: index, %at: index)",
        f"""%v = memref.subview %m[%start] [4] [1] : memref<8xi32> to {ROW}
        memref.store %one, %v[%at] : {ROW}
        return""",
    )
    with pytest.raises(tl.RunError, match="bounds") as caught:
        tl.run(module, np.zeros(8, np.int32), start, at, backend=backend)
    assert caught.value.location.line == line


TAIL = "memref<2xi32, strided<[1], offset: 2>>"
NEW = f"%m = memref.alloc() : memref<4xi32> %v = memref.subview %m[2] [2] [1] : memref<4xi32> to {TAIL}"
ANY = "memref<?xi32, strided<[?], offset: ?>>"
FAULTS = {
    "was freed": f"memref.dealloc %m : memref<4xi32> memref.store %one, %v[%c0] : {TAIL}",
    "already freed": f"memref.dealloc %v : {TAIL} memref.dealloc %m : memref<4xi32>",
    "never written": f"memref.store %one, %m[%c0] : memref<4xi32> %x = memref.load %v[%c0] : {TAIL}"
    " %y = arith.addi %x, %x : i32 memref.store %y, %m[%c0] : memref<4xi32>",
    "outside its allocation": "%w = memref.reinterpret_cast %v to offset: [0], sizes: [5], strides: [1]"
    f" : {TAIL} to memref<5xi32>",
    "the offset 2": f"%w = memref.cast %v : {TAIL} to {ANY} %x = memref.cast %w : {ANY} to memref<2xi32>",
    "not contiguous": "%w = memref.reinterpret_cast %m to offset: [0], sizes: [2, 2], strides: [%c1, %c2]"
    " : memref<4xi32> to memref<2x2xi32, strided<[?, ?]>>"
    " %x = memref.collapse_shape %w [[0, 1]] : memref<2x2xi32, strided<[?, ?]>> into memref<4xi32, strided<[?]>>",
    "only 6": "%b = memref.alloc() : memref<6xi8> %w = memref.view %b[%c4][] : memref<6xi8> to memref<1xi32>",
    "two elements in one place": "%w = memref.alloc() : memref<2x2xi32, strided<[1, 1]>>",
    "reads memory that was freed": "%w = memref.realloc %m : memref<4xi32> to memref<8xi32>"
    f" %x = memref.load %v[%c0] : {TAIL}",
    "writes memory that was freed": "%w = memref.alloca_scope -> memref<i32> { %s = memref.alloca() : memref<i32>"
    " memref.alloca_scope.return %s : memref<i32> } memref.store %one, %w[] : memref<i32>",
}


@pytest.mark.parametrize("message", FAULTS)
def test_reference_reports_the_misuse_of_memory_through_views(message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.run(main("()", f"{NEW}\n{FAULTS[message]}\nreturn"), backend="reference")
    assert caught.value.location.line == 3


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_a_view_of_a_read_only_argument_is_read_only(backend):
    body = f"%v = memref.subview %m[2] [2] [1] : memref<4xi32> to {TAIL} memref.store %one, %v[%c0] : {TAIL} return"
    with pytest.raises(tl.RunError, match="read-only"):
        tl.run(main("(%m: memref<4xi32> {tensorlab.readonly})", body), np.zeros(4, np.int32), backend=backend)


def tiles(step):
    return main(
        "(%m: memref<16xi32>)",
        f"""scf.parallel (%i) = (%c0) to (%c3) step (%c1) {{
          %start = arith.muli %i, %c{step} : index
          %v = memref.subview %m[%start] [4] [1] : memref<16xi32> to {ROW}
          scf.for %j = %c0 to %c4 step %c1 {{ memref.store %one, %v[%j] : {ROW} }}
        }}
        return""",
    )


def test_iterations_race_only_if_their_views_overlap():
    tl.run(tiles(4), np.zeros(16, np.int32), backend="reference")
    with pytest.raises(tl.RunError, match="race"):
        tl.run(tiles(3), np.zeros(16, np.int32), backend="reference")


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_atomic_updates_do_not_race(backend):
    module = main(
        "(%m: memref<3xi32>, %tickets: memref<4xi32>)",
        """scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
          %unused = memref.atomic_rmw addi %one, %m[%c0] : (i32, memref<3xi32>) -> i32
          %old = memref.generic_atomic_rmw %m[%c1] : memref<3xi32> {
          ^bb0(%x: i32):
            %twice = arith.addi %x, %x : i32
            memref.atomic_yield %twice : i32
          }
          memref.store %old, %tickets[%i] : memref<4xi32>
          %negative = memref.atomic_rmw minu %one, %m[%c2] : (i32, memref<3xi32>) -> i32
        }
        return""",
    )
    tl.run(module, m := np.int32([0, 1, -1]), tickets := np.zeros(4, np.int32), backend=backend)
    assert (m.tolist(), sorted(tickets)) == ([4, 16, 1], [1, 2, 4, 8])


@pytest.mark.parametrize("backend", BACKENDS)
def test_bytes_can_be_viewed_as_other_elements(backend):
    module = main(
        "(%x: memref<2x2xf32>) -> (memref<4xi32>, i8)",
        """%bytes = memref.alloc() : memref<20xi8>
        %floats = memref.view %bytes[%c4][] : memref<20xi8> to memref<2x2xf32>
        %integers = memref.view %bytes[%c4][] : memref<20xi8> to memref<4xi32>
        memref.copy %x, %floats : memref<2x2xf32> to memref<2x2xf32>
        %byte = affine.load %bytes[7] : memref<20xi8>
        return %integers, %byte : memref<4xi32>, i8""",
    )
    integers, byte = tl.run(module, x := np.float32([[1.5, -2], [3, 4]]), backend=backend)
    assert (integers.tolist(), byte) == (x.view(np.int32).ravel().tolist(), x.view(np.int8)[0, 3])


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_reshape_and_realloc_keep_the_elements(backend):
    module = main(
        "(%x: memref<4xi32>, %shape: memref<2xindex>) -> memref<2x3xi32>",
        """%m = memref.alloc() : memref<4xi32>
        memref.copy %x, %m : memref<4xi32> to memref<4xi32>
        %more = memref.realloc %m : memref<4xi32> to memref<6xi32>
        affine.for %i = 4 to 6 { affine.store %one, %more[%i] : memref<6xi32> }
        %r = memref.reshape %more(%shape) : (memref<6xi32>, memref<2xindex>) -> memref<2x3xi32>
        return %r : memref<2x3xi32>""",
    )
    assert tl.run(module, [5, 6, 7, 8], [2, 3], backend=backend).tolist() == [[5, 6, 7], [8, 1, 1]]
    with pytest.raises(tl.RunError, match="sizes"):
        tl.run(module, [5, 6, 7, 8], [3, 2], backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("strided<[?, ?], offset: ?>", (0, 3, 1)),
        ("strided<[?, 2], offset: 5>", (5, 5, 2)),
        ("strided<[-3, 1], offset: ?>", (3, -3, 1)),
        ("affine_map<(i, j)[s] -> (j * s + i + 1)>", (1, 1, 2)),
    ],
)
def test_an_argument_is_laid_out_as_its_type_says(backend, layout, numbers):
    type = f"memref<2x3xi32, {layout}>"
    module = main(
        f"(%m: {type}) -> ({type}, index, index, index)",
        f"""%d:6 = memref.extract_strided_metadata %m : {type} -> memref<i32>, index, index, index, index, index
        return %m, %d#1, %d#4, %d#5 : {type}, index, index, index""",
    )
    same, *found = tl.run(module, [[1, 2, 3], [4, 5, 6]], backend=backend)
    assert (same.tolist(), tuple(found)) == ([[1, 2, 3], [4, 5, 6]], numbers)


@pytest.mark.parametrize("backend", ALL_BACKENDS)
@pytest.mark.parametrize("layout", ["strided<[2], offset: 1>", "affine_map<(i) -> (i floordiv 2, i mod 2)>"])
def test_allocations_and_globals_take_layouts(backend, layout):
    type = f"memref<3xi32, {layout}>"
    module = main(
        f"() -> {type}",
        f"""%g = memref.get_global @g : {type}
        %m = memref.alloc() : {type}
        memref.copy %g, %m : {type} to {type}
        memref.store %one, %m[%c1] : {type}
        return %m : {type}""",
        f"memref.global @g : {type} = dense<[7, 8, 9]>",
    )
    assert tl.run(module, backend=backend).tolist() == [7, 1, 9]


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_a_call_takes_and_gives_views_that_overlap(backend):
    shift = f"""func.func private @shift(%from: {ROW}, %to: {ROW}) -> {ROW} attributes {{no_inline}} {{
      affine.for %i = 0 to 4 {{
        %x = affine.load %from[%i] : {ROW}
        affine.store %x, %to[%i] : {ROW}
      }}
      return %to : {ROW}
    }}"""
    module = main(
        f"(%m: memref<8xi32>) -> {ROW}",
        f"""%a = memref.subview %m[%c0] [4] [1] : memref<8xi32> to {ROW}
        %b = memref.subview %m[%c2] [4] [1] : memref<8xi32> to {ROW}
        %c = call @shift(%a, %b) : ({ROW}, {ROW}) -> {ROW}
        return %c : {ROW}""",
        shift,
    )
    assert tl.run(module, np.arange(8, dtype=np.int32), backend=backend).tolist() == [0, 1, 0, 1]


def test_jax_slices_a_view_whose_offset_is_traced():
    tile = "memref<2x2xi32, strided<[8, 2], offset: ?>>"
    module = main(
        "(%m: memref<6x8xi32>, %i: index, %j: index)",
        f"""%a = memref.subview %m[%i, %j] [2, 2] [1, 2] : memref<6x8xi32> to {tile}
        %b = memref.subview %m[%j, %i] [2, 2] [1, 2] : memref<6x8xi32> to {tile}
        memref.copy %a, %b : {tile} to {tile}
        return""",
    )
    with jax.enable_x64(True):
        traced = str(jax.make_jaxpr(tl.to_jax(module))(np.zeros((6, 8), np.int32), np.int64(1), np.int64(3)))
    assert "dynamic_update_slice" in traced and "gather" not in traced


def test_check_compares_programs_whose_arguments_have_layouts():
    a, b = (tl.parse(ViewProgram(1).text.replace("arith.subf", name)) for name in ("arith.subf", "arith.addf"))
    assert tl.check(a, tl.apply(a, "cse"), inputs=(*ViewProgram(1).inputs, 1))
    assert tl.check(a, b, inputs=(*ViewProgram(1).inputs, 1)).status == "differ"


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("memref.subview %m[0, 1] [2, 2] [1, 1] : M to memref<2x2xi32>", r"strided<\[4, 1\], offset: 1>"),
        ("memref.transpose %m (i, j) -> (j, i) : M to memref<4x2xi32>", r"strided<\[1, 4\]>"),
        ("memref.transpose %m (i, j) -> (i, i) : M to M", "permutation"),
        ("memref.cast %m : M to memref<2x4xi32, strided<[8, 1]>>", "other strides"),
        ("memref.cast %m : M to memref<2x4xi32, strided<[1]>>", "a stride for each"),
        ("memref.reinterpret_cast %m to offset: [1], sizes: [2], strides: [1] : M to memref<2xi32>", "other offsets"),
        ("memref.collapse_shape %m [[0, 1]] : M into memref<8xi32, strided<[2]>>", "gives memref<8xi32>"),
        ("memref.atomic_rmw addf %one, %m[%c0, %c0] : (i32, M) -> i32", "cannot apply addf"),
    ],
)
def test_a_view_must_have_the_type_that_follows_from_its_source(op, message):
    with pytest.raises(tl.Error, match=message) as caught:
        main("(%m: memref<2x4xi32>)", f"%v = {op.replace('M', 'memref<2x4xi32>')}\nreturn")
    assert caught.value.location.line == 2


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_an_empty_allocation_is_freed_through_its_base(backend):
    module = tl.parse("""
    func.func @main(%x: memref<?xf32>) -> index {
      %first = arith.constant 0 : index
      %count = memref.dim %x, %first : memref<?xf32>
      %room = memref.alloc(%count) : memref<?xf32>
      %base = memref.reinterpret_cast %room to offset: [0], sizes: [], strides: [] : memref<?xf32> to memref<f32>
      memref.dealloc %base : memref<f32>
      return %count : index
    }""")
    assert tl.run(module, np.zeros(0, np.float32), backend=backend) == 0
