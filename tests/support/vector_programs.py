"""Small functions of the `vector` dialect, each with arguments and with what plain Python says that it gives."""

import re
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

import tensorlab as tl


class Case(NamedTuple):
    """`body` defines `%r`, which is returned, from the arguments, which are given by name as a type and a value."""

    args: dict
    body: str
    result: str
    wanted: object

    @property
    def text(self):
        parameters = ", ".join(f"%{name}: {type}" for name, (type, _) in self.args.items())
        return f"func.func @f({parameters}) -> {self.result} {{\n{self.body}\nreturn %r : {self.result}\n}}"

    @property
    def values(self):
        return [np.array(value, tl.type(type).dtype) for type, value in self.args.values()]


def shaped(kind, shape, element="f32"):
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


def expression(op, result, wanted, **args):
    """In `op`, `$a` stands for the type of `%a`, and `$r` for the result's."""
    types = {"r": result, **{name: type for name, (type, _) in args.items()}}
    body = re.sub(r"\$(\w)", lambda match: types[match[1]], op if re.search(r"%r\b", op) else f"%r = {op}")
    return Case(args, body, result, wanted)


def vector(value, element="f32"):
    return shaped("vector", np.shape(value), element), value


def memref(value, element="f32"):
    return shaped("memref", np.shape(value), element), value


def mask(value):
    return vector(value, "i1")


def index(value):
    return "index", value


A = np.arange(1, 13).reshape(3, 4)
B = np.arange(24).reshape(2, 3, 4) * 7 % 11 - 5
ROW, ON = np.array([3, -1, 4, 2]), np.array([1, 0, 1, 1])
V4, V34, V3 = "vector<4xf32>", "vector<3x4xf32>", "vector<3xf32>"


def _then_whole(rank=2):
    """Ends a body that has written to `%m`."""
    return f"""
        %z = arith.constant 0 : index
        %none = ub.poison : f32
        %r = vector.transfer_read %m[{", ".join(["%z"] * rank)}], %none : $m, $r"""


def _put(array, place, value):
    array = np.array(array)
    array[place] = value
    return array


# fmt: off
CASES = {
    "broadcast a scalar": expression("vector.broadcast %a : f32 to $r", V34, np.full((3, 4), 2), a=("f32", 2)),
    "broadcast to no dimensions": expression("vector.broadcast %a : f32 to $r", "vector<f32>", 2, a=("f32", 2)),
    "stretch": expression("vector.broadcast %a : $a to $r", "vector<2x3x4xf32>", np.tile(A[:, :1], (2, 1, 4)),
        a=vector(A[:, :1])),
    "shape_cast": expression("vector.shape_cast %a : $a to $r", "vector<2x6xf32>", A.reshape(2, 6), a=vector(A)),
    "transpose": expression("vector.transpose %a, [2, 0, 1] : $a to $r", "vector<4x2x3xf32>", B.transpose(2, 0, 1),
        a=vector(B)),
    "shuffle rows": expression("vector.shuffle %a, %b [4, 0, 3] : $a, $b", V34, [-A[1], A[0], -A[0]],
        a=vector(A), b=vector(-A[:2])),
    "shuffle scalars": expression("vector.shuffle %a, %b [1, 0, 1] : $a, $b", V3, [2, 1, 2], a=vector(1), b=vector(2)),
    "interleave": expression("vector.interleave %a, %b : $a -> $r", "vector<2x4xf32>", [[1, 5, 2, 6], [3, 7, 4, 8]],
        a=vector([[1, 2], [3, 4]]), b=vector([[5, 6], [7, 8]])),
    "deinterleave": expression("%even, %r = vector.deinterleave %a : $a -> $r", "vector<3x2xf32>", A[:, 1::2],
        a=vector(A)),
    "split bits": expression("vector.bitcast %a : $a to $r", "vector<8xi8>", [0, 0, -128, 63, 0, 0, 0, -64],
        a=vector([1, -2])),
    "join bits": expression("vector.bitcast %a : $a to $r", "vector<1xi16>", [-3551], a=vector([1, 2, 2, -1], "i4")),
    "join booleans": expression("vector.bitcast %a : $a to $r", "vector<1xi8>", [-35], a=mask([1, 0, 1, 1] * 2)),
    "bits to floats": expression("vector.bitcast %a : $a to $r", "vector<2xf16>", [1, -2],
        a=vector([0xC0003C00 - 2**32], "i32")),
    "extract a row": expression("vector.extract %a[1, 2] : $r from $a", V4, B[1, 2], a=vector(B)),
    "extract": expression("vector.extract %a[1, %i] : f32 from $a", "f32", A[1, 2], a=vector(A), i=index(2)),
    "extract from no dimensions": expression("vector.extract %a[] : f32 from $a", "f32", 3, a=vector(3)),
    "insert": expression("vector.insert %a, %b[1, %i] : f32 into $b", V34, _put(A, (1, 2), 0),
        a=("f32", 0), b=vector(A), i=index(2)),
    "insert into no dimensions": expression("vector.insert %a, %b[] : f32 into $b", "vector<f32>", 5,
        a=("f32", 5), b=vector(1)),
    "to and from elements": expression("%e:4 = vector.to_elements %a : $a\n%r = vector.from_elements %e#3, %e#1 : $r",
        "vector<2x1xf32>", [[4], [2]], a=vector([[1, 2], [3, 4]])),
    "step": expression("vector.step : $r", "vector<3xindex>", [0, 1, 2]),
    "extract_strided_slice": expression(
        "vector.extract_strided_slice %a {offsets = [1, 1], sizes = [1, 2], strides = [1, 1]} : $a to $r",
        "vector<1x2x4xf32>", B[1:, 1:], a=vector(B)),
    "insert_strided_slice": expression(
        "vector.insert_strided_slice %a, %b {offsets = [1, 2], strides = [1]} : $a into $b",
        V34, _put(A, np.s_[1, 2:], [-1, -2]), a=vector([-1, -2]), b=vector(A)),
    "create_mask": expression("vector.create_mask %i, %j : $r", "vector<2x3xi1>", [[1, 1, 1], [0, 0, 0]],
        i=index(1), j=index(9)),
    "create_mask below zero": expression("vector.create_mask %i : $r", "vector<i1>", 0, i=index(-1)),
    "constant_mask": expression("vector.constant_mask [2, 1] : $r", "vector<3x2xi1>", [[1, 0], [1, 0], [0, 0]]),
    "fma": expression("vector.fma %a, %a, %b : $r", V34, A * A - A, a=vector(A), b=vector(-A)),
    "arith and math": expression("%s = math.sqrt %a : $r\n%r = arith.subf %s, %a : $r", "vector<f32>", -6, a=vector(9)),
    "outerproduct": expression("vector.outerproduct %a, %b : $a, $b", V34, np.outer(ROW[:3], ROW),
        a=vector(ROW[:3]), b=vector(ROW)),
    "outerproduct with a kind": expression("vector.outerproduct %a, %b, %c {kind = #vector.kind<maxsi>} : $a, $b",
        "vector<3x4xi32>", np.maximum(np.outer(ROW[:3], ROW), A),
        a=vector(ROW[:3], "i32"), b=vector(ROW, "i32"), c=vector(A, "i32")),
    "masked axpy": expression("vector.mask %m { vector.outerproduct %a, %b, %a : $a, f32 } : $m -> $r", V4,
        [9, -1, 12, 6], a=vector(ROW), b=("f32", 2), m=mask(ON)),
    "reduction of no dimensions": expression("vector.reduction <mul>, %a, %b : $a into f32", "f32", 6,
        a=vector(3), b=("f32", 2)),
    "maxnumf skips NaN": expression("vector.reduction <maxnumf>, %a : $a into f32", "f32", 2, a=vector([np.nan, 2, 1])),
    "maximumf keeps NaN": expression("vector.reduction <maximumf>, %a : $a into f32", "f32", np.nan,
        a=vector([1, np.nan, 2])),
    "a sum of i1 is an xor": expression("vector.reduction <add>, %a : $a into i1", "i1", 0, a=mask([1, 0, 1])),
    "a sum of i4 wraps": expression("vector.reduction <add>, %a : $a into i4", "i4", -1, a=vector([7, 7, 1], "i4")),
    "multi_reduction": expression("vector.multi_reduction <add>, %a, %b [0, 2] : $a to $r", V3, B.sum((0, 2)) + ROW[:3],
        a=vector(B), b=vector(ROW[:3])),
    "masked multi_reduction": expression(
        "vector.mask %m { vector.multi_reduction <minimumf>, %a, %b [1] : $a to $r } : $m -> $r", V3, [20, 7, 9],
        a=vector(A), b=vector([20] * 3), m=mask(A > 6)),
    "inclusive scan": expression("%r, %last = vector.scan <add>, %a, %b {inclusive = true, reduction_dim = 0} : $a, $b",
        V34, A.cumsum(0), a=vector(A), b=vector(ROW)),
    "exclusive scan": expression(
        "%all, %r = vector.scan <mul>, %a, %b {inclusive = false, reduction_dim = 1} : $a, $b", "vector<3xi32>",
        ROW[:3] * A[:, :3].prod(1), a=vector(A, "i32"), b=vector(ROW[:3], "i32")),
    "load": expression("vector.load %m[%i, %i] : $m, $r", V3, A[1, 1:], m=memref(A), i=index(1)),
    "store": expression("vector.store %a, %m[%i, %i] : $m, $a" + _then_whole(), V34, _put(A, np.s_[1, 1:], 0),
        a=vector([0] * 3), m=memref(A), i=index(1)),
    "affine.vector_load": expression("affine.vector_load %m[symbol(%i) + 1, 1] : $m, $r", V3, A[2, 1:],
        m=memref(A), i=index(1)),
    "affine.vector_store": expression("affine.vector_store %a, %m[symbol(%i), 1] : $m, $a" + _then_whole(), V34,
        _put(A, np.s_[2, 1:], 0), a=vector([0] * 3), m=memref(A), i=index(2)),
    "maskedload past the end": expression("vector.maskedload %m[%i, %i], %k, %a : $m, $k, $a into $r", V4,
        [11, 12, 4, 2], m=memref(A), i=index(2), k=mask([1, 1, 0, 0]), a=vector(ROW)),
    "maskedstore": expression("vector.maskedstore %m[%i, %i], %k, %a : $m, $k, $a" + _then_whole(), V34,
        _put(A, 0, [3, 2, 4, 2]), m=memref(A), i=index(0), k=mask(ON), a=vector(ROW)),
    "expandload": expression("vector.expandload %m[%i, %i], %k, %a : $m, $k, $a into $r", V4, [6, -1, 7, 8],
        m=memref(A), i=index(1), k=mask(ON), a=vector(ROW)),
    "compressstore": expression("vector.compressstore %m[%i, %i], %k, %a : $m, $k, $a" + _then_whole(), V34,
        _put(A, 1, [5, 3, 4, 2]), m=memref(A), i=index(1), k=mask(ON), a=vector(ROW)),
    "gather across rows": expression("vector.gather %m[%i, %i][%o], %k, %a : $m, $o, $k, $a into $r", V4,
        [12, -1, 1, 7], m=memref(A), i=index(1), o=vector([6, 99, -5, 1], "i32"), k=mask(ON), a=vector(ROW)),
    "gather across the rows of a view": expression("""
        %view = memref.cast %m : $m to memref<3x4xf32, strided<[?, 1], offset: ?>>
        %r = vector.gather %view[%i, %i][%o], %k, %a : memref<3x4xf32, strided<[?, 1], offset: ?>>, $o, $k, $a into $r
        """, V4, [12, -1, 1, 7], m=memref(A), i=index(1), o=vector([6, 99, -5, 1], "i32"), k=mask(ON), a=vector(ROW)),
    "scatter": expression("vector.scatter %m[%i, %i][%o], %k, %a : $m, $o, $k, $a" + _then_whole(), V34,
        _put(A, ([2, 0, 1], [3, 0, 2]), [3, 4, 2]),
        m=memref(A), i=index(1), o=vector([6, 99, -5, 1], "i32"), k=mask(ON), a=vector(ROW)),
    "type_cast": expression("""
        %b = memref.alloca() : memref<vector<3x4xf32>>
        memref.store %a, %b[] : memref<vector<3x4xf32>>
        %rows = vector.type_cast %b : memref<vector<3x4xf32>> to memref<3xvector<4xf32>>
        %row = memref.load %rows[%i] : memref<3xvector<4xf32>>
        vector.store %row, %rows[%j] : memref<3xvector<4xf32>>, vector<4xf32>
        memref.store %v, %rows[%i] : memref<3xvector<4xf32>>
        %r = memref.load %b[] : memref<vector<3x4xf32>>""",
        V34, [A[2], A[1], ROW], a=vector(A), v=vector(ROW), i=index(2), j=index(0)),
    "transfer of no dimensions": expression("""
        %b = memref.alloca() : memref<f32>
        vector.transfer_write %a, %b[] : vector<f32>, memref<f32>
        %r = vector.transfer_read %b[], %p {permutation_map = affine_map<() -> (0)>} : memref<f32>, $r""",
        V3, [7] * 3, a=vector(7), p=("f32", 0)),
}
# fmt: on

FOLDS = {
    "add": np.add, "mul": np.multiply, "minsi": min, "maxsi": max,
    "minui": lambda a, b: min(a, b, key=lambda x: x % 256), "maxui": lambda a, b: max(a, b, key=lambda x: x % 256),
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "minnumf": min, "maxnumf": max, "minimumf": min, "maximumf": max,
}  # fmt: skip

for _kind, _fold in FOLDS.items():
    _element, _lanes, _on = "f32" if _kind[-1] == "f" else "i8", [3, -7, -2, 1, 5], [1, 0, 1, 0, 1]
    _op = f"vector.reduction <{_kind}>, %a : $a into $r"
    CASES[f"<{_kind}>"] = expression(
        _op, _element, np.int8(np.int64(reduce(_fold, _lanes))), a=vector(_lanes, _element)
    )
    CASES[f"masked <{_kind}>"] = expression(
        f"vector.mask %m {{ {_op} }} : $m -> $r",
        _element,
        reduce(_fold, _lanes[::2]),
        a=vector(_lanes, _element),
        m=mask(_on),
    )


def _map(count, results):
    inputs, outputs = (", ".join("0" if at is None else f"d{at}" for at in each) for each in (range(count), results))
    return f"affine_map<({inputs}) -> ({outputs})>"


def random_transfer(seed, kind="memref"):
    """A read or a write, with a permutation, perhaps broadcasts and a mask, and lanes past the end."""
    rng = np.random.default_rng(seed)
    is_read, rank = seed % 2 == 0, int(rng.integers(1, 4))
    base = rng.integers(1, 99, rng.integers(2, 5, rank))
    starts = [int(rng.integers(size)) for size in base.shape]
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
    if is_read and rng.random() < 0.4:
        axes.insert(rng.integers(len(axes) + 1), None)
    shape = rng.integers(1, 4, len(axes)).tolist()
    order = sorted((dim for dim, axis in enumerate(axes) if axis is not None), key=axes.__getitem__)
    masking = rng.choice(["none", "own", "around"])
    on = rng.random([shape[dim] for dim in order]) < (2 if masking == "none" else 0.7)
    fits = [axis is None or starts[axis] + size <= base.shape[axis] for axis, size in zip(axes, shape, strict=True)]
    promised = ", ".join(str(bool(each and rng.random() < 0.7)).lower() for each in fits)

    value, read, written = -rng.integers(1, 99, shape), np.full(shape, -1), base.copy()
    for lane in np.ndindex(*shape):
        place = tuple(start + (lane[axes.index(axis)] if axis in axes else 0) for axis, start in enumerate(starts))
        if on[tuple(lane[dim] for dim in order)] and all(np.less(place, base.shape)):
            read[lane], written[place] = base[place], value[lane]

    args = {"m": (shaped(kind, base.shape), base), "p": ("f32", -1), "v": vector(value), "k": mask(on)}
    args |= {"abc"[axis]: index(start) for axis, start in enumerate(starts)}
    at, own = f"%m[{', '.join('%' + name for name in 'abc'[:rank])}]", ", %k" * (masking == "own")
    attrs = f"{{permutation_map = {_map(rank, axes)}, in_bounds = [{promised}]}}"
    op = (
        f"transfer_read {at}, %p{own} {attrs} : $m, $v" if is_read else f"transfer_write %v, {at}{own} {attrs} : $v, $m"
    )
    gives = "$v" if is_read else "$m" if kind == "tensor" else ""
    op = f"vector.mask %k {{ vector.{op} }} : $k {gives and '->'} {gives}" if masking == "around" else f"vector.{op}"
    if gives:
        return expression(op, args[gives[1]][0], read if is_read else written, **args)
    return expression(op + _then_whole(rank), shaped("vector", base.shape), written, **args)


def random_contraction(seed, is_plain=False):
    """Loops of every role, in any order. Unless `is_plain`, with any kind, wider totals and perhaps a mask."""
    rng = np.random.default_rng(seed)
    roles = rng.permutation(["ab", *rng.choice(["ab", "ac", "bc", "abc"], rng.integers(4))]).tolist()
    sizes = rng.integers(1, 4, len(roles))
    loops = {name: rng.permutation([at for at, role in enumerate(roles) if name in role]).astype(int) for name in "abc"}
    arrays = {name: rng.integers(-4, 5, sizes[loops[name]]) for name in "abc"}
    narrow, wide = [("f32", "f32"), ("i32", "i32"), ("f16", "f32"), ("i8", "i32")][seed % (2 if is_plain else 4)]
    kind = (
        "add" if is_plain else rng.choice(["add", "maxnumf", "minimumf"] if wide == "f32" else ["add", "maxsi", "xor"])
    )
    is_masked = not is_plain and rng.random() < 0.5
    on, wanted = rng.random(sizes) < (0.7 if is_masked else 2), np.array(arrays["c"])
    for point in product(*map(range, sizes)):
        a, b, c = (tuple(point[loop] for loop in loops[name]) for name in "abc")
        if on[point]:
            wanted[c] = FOLDS[kind](wanted[c], arrays["a"][a] * arrays["b"][b])

    maps = ", ".join(_map(len(roles), loops[name]) for name in "abc")
    iterators = ", ".join('"parallel"' if "c" in role else '"reduction"' for role in roles)
    trait = f"{{indexing_maps = [{maps}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}"
    op = f"vector.contract {trait} %a, %b, %c : $a, $b into $c"
    acc = vector(arrays["c"], wide) if wanted.ndim else (wide, arrays["c"])
    args = {"a": vector(arrays["a"], narrow), "b": vector(arrays["b"], narrow), "c": acc, "k": mask(on)}
    return expression(f"vector.mask %k {{ {op} }} : $k -> $c" if is_masked else op, acc[0], wanted, **args)
