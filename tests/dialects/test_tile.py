"""Tiles ignore their padding, storage is real bytes, and mistakes are reported at their op."""

import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips

import tensorlab as tl

T, REF = "!tile.tile<4x4xi32, vec>", "!tile.memref<4x4xi32, vec>"
DATA = np.arange(1, 17, dtype=np.int32).reshape(4, 4)


def program(*lines):
    """The lines start at line 4."""
    start = ["func.func @main(%m: memref<4x4xi32>, %n: index) {", "%c0 = arith.constant 0 : index"]
    return tl.parse("\n".join([*start, '%vec = tile.memory : memref<256xi8, "vec">', *lines, "return }"]))


def stored(tile, *lines, n=3, backend="reference"):
    module, data = program(*lines, f"tile.store {tile}, %m[%c0, %c0] : memref<4x4xi32>"), DATA.copy()
    assert_round_trips(module)
    tl.run(module, data, n, backend=backend)
    return data


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "kind, ufunc", [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("and", np.bitwise_and)]
)
def test_a_reduction_sees_only_the_valid_shape(kind, ufunc, backend):
    got = stored(
        "%row",
        f"%t = tile.load %m[%c0, %c0] valid [%n, 2] : {T}",
        f"%r = tile.reduce {kind} %t axes [0] : !tile.tile<4xi32, vec>",
        "%row = tile.reshape %r : !tile.tile<1x4xi32, vec>",
        backend=backend,
    )
    assert got[0].tolist() == [*ufunc.reduce(DATA[:3, :2]), 3, 4]


def test_padding_cannot_make_an_op_trap():
    got = stored(
        "%q",
        f"%a = tile.alloc %vec at 0 : {REF}",
        f"%b = tile.alloc %vec at 0 : {REF}",
        "tile.load %m[%c0, %c0] valid [2, 2] into %a",
        "tile.full(0 : i32) into %b",
        "%c = tile.alloc %vec at 0 : !tile.memref<6xi32, vec>",
        "tile.full(5 : i32) into %c",
        f"%q = tile.map arith.divsi(%a, %a) : {T}",
    )
    assert got[:2].tolist() == [[1, 1, 3, 4], [1, 1, 7, 8]]


@pytest.mark.parametrize("backend", BACKENDS)
def test_tiles_at_overlapping_addresses_overwrite_each_other(backend):
    got = stored(
        "%a",
        f"%a = tile.alloc %vec at 0 : {REF}",
        "%b = tile.alloc %vec at 56 : !tile.memref<4xf32, vec>",
        "tile.load %m[%c0, %c0] into %a",
        "tile.full(1.0 : f32) into %b",
        backend=backend,
    )
    assert got.ravel().tolist() == [*range(1, 15), 0x3F800000, 0x3F800000]


LOADED = f"%a = tile.load %m[%c0, %c0] : {T}"
PLACED = [f"%a = tile.alloc %vec at 0 : {REF}", "tile.load %m[%c0, %c0] into %a"]


@pytest.mark.parametrize(
    "lines, message",
    [
        ([f"%a = tile.load %m[%n, %c0] : {T}"], "takes 4 from 5 on, out of bounds"),
        ([f"%a = tile.load %m[%c0, %c0] valid [%n, 1] : {T}"], "needs valid sizes from 1"),
        ([LOADED, "tile.store %a, %m[%c0, %n] : memref<4x4xi32>"], "out of bounds of dimension 1"),
        (
            [LOADED, f"%b = tile.full(1 : i32) valid [4, 3] : {T}", f"%c = tile.map arith.addi(%a, %b) : {T}"],
            "one valid",
        ),
        ([LOADED, f"%b = tile.full(0 : i32) : {T}", f"%c = tile.map arith.divsi(%a, %b) : {T}"], "zero"),
        ([*PLACED, "tile.transpose %a dims [1, 0] into %a"], "over its own input"),
        ([*PLACED, f"%b = tile.alloc %vec at 4 : {REF}", "tile.copy %a into %b"], "address 4 over its own input at 0"),
        (
            [*PLACED, "%b = tile.alloc %vec at 0 : !tile.memref<4x4xi64, vec>", "tile.map arith.extsi(%a) into %b"],
            "own",
        ),
        ([f"%a = tile.alloc %vec at 176 : {REF}", f"%b = tile.offset %a[%n] : {REF}"], "out of a memory of 256"),
    ],
)
def test_undefined_behaviour_is_reported_at_its_op(lines, message):
    with pytest.raises(tl.RunError, match=message) as caught:
        tl.run(program(*lines), DATA.copy(), 5, backend="reference")
    assert caught.value.location.line == 3 + len(lines)


@pytest.mark.parametrize(
    "line, message",
    [
        ("%b = tile.alloc : !tile.memref<4x4xi32, vex>", "Did you mean 'vec'"),
        ("%b = tile.alloc : !tile.memref<?x4xi32, vec>", "fixed shape"),
        ("%b = tile.alloc : !tile.memref<0xi32, vec>", "size 0"),
        ("%b = tile.alloc : !tile.memref<4xindex, vec>", "not index"),
        ("%b = tile.alloc : !tile.memrf<4xi32, vec>", "Did you mean '!tile.memref'"),
        (f"%b = tile.alloc %vec at 200 : {REF}", "in a memory of 256"),
        (f"%b = tile.alloc %vec at 2 : {REF}", "multiple of 4"),
        ("%b = tile.alloc %vec at 0 : !tile.memref<4xi32, acc>", "in the space vec"),
        (f"%b = tile.load %m[%c0] : {T}", "needs 2 offsets"),
        (f"%b = tile.load %m[%c0, %c0] valid [5, 4] : {T}", "from 1 to 4, not 5"),
        (f"%b = tile.full(1.0 : f32) : {T}", "one number of type i32"),
        (f"%b = tile.map arith.adi(%a, %a) : {T}", "Did you mean 'arith.addi'"),
        (f"%b = tile.map arith.addf(%a, %a) : {T}", "float"),
        (f"%b = tile.map func.call(%a) : {T}", "element-wise"),
        ("%b = tile.matmul %a, %a : !tile.tile<4x4xi32, acc>", "in the space left"),
        (f"%b = tile.reduce add %a axes [0] : {T}", "gives !tile.tile<4xi32, vec>"),
        (f"%b = tile.transpose %a dims [0, 2] : {T}", "order of its 2 axes"),
        ("%b = tile.reshape %a : !tile.tile<16xi32, vec>", "cannot turn"),
        (f"%b = tile.broadcast %a dims [0, 0] : {T}", "a different axis"),
        ("tile.copy %a into %a", "!tile.memref"),
    ],
)
def test_a_wrong_op_is_refused(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        program(LOADED, line)
    assert caught.value.location.line == 5


def test_a_tile_cannot_come_from_python():
    with pytest.raises(tl.RunError, match="between Python and the chip"):
        tl.run(tl.parse(f"func.func @main(%t: {T}) {{ return }}"), DATA, backend="reference")


def test_tiles_have_derivatives_until_they_are_bytes():
    x = np.arange(15, dtype=np.float32).reshape(3, 5)
    tiled = tl.apply(tl.from_jax(lambda x: (x * x).sum(), x), "convert-tensor-to-tile{rows=2 depth=2}")
    np.testing.assert_allclose(jax.grad(tl.to_jax(tiled))(x), 2 * x)
    with pytest.raises(tl.UnsupportedError, match="no derivative"):
        jax.grad(tl.to_jax(tl.apply(tiled, "tile-assign-storage")))(x)
