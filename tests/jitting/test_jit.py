"""A jitted function does what the plain one does."""

import copy
import math
import pickle
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.jitting import assumptions, dispatcher


def assert_same(got, wanted):
    assert type(got) is type(wanted)
    if isinstance(wanted, tuple | list | dict):
        assert len(got) == len(wanted)
        for key in wanted if isinstance(wanted, dict) else range(len(wanted)):
            assert_same(got[key], wanted[key])
    elif isinstance(wanted, np.ndarray | np.inexact | float):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, strict=True)
    else:
        assert got == wanted


def assert_behaves(jitted, *args, **keywords):
    ours, theirs = copy.deepcopy((args, keywords)), copy.deepcopy((args, keywords))
    assert_same(jitted(*ours[0], **ours[1]), jitted.py_func(*theirs[0], **theirs[1]))
    assert_same(ours, theirs)


def floats(*shape):
    return np.random.default_rng(0).random(shape)


@pytest.fixture
def readings(monkeypatch):
    """One item for each time that a function is read."""
    made, read_call = [], dispatcher.read_call
    monkeypatch.setattr(dispatcher, "read_call", lambda *args: made.append(args) or read_call(*args))
    return made


@tl.jit
def axpy(x, y, /, a=2.0, *, shift=0):
    """Adds to `y`."""
    y += a * x + shift


# Arguments and results.


def test_keywords_and_defaults():
    x = floats(5)
    assert_behaves(axpy, x, x + 1)
    assert_behaves(axpy, x, x + 1, 3, shift=np.float32(0.5))
    assert_behaves(axpy, x, x + 1, shift=7, a=0.25)
    assert_behaves(axpy, x, x * 1j, 2 - 1j)
    with pytest.raises(TypeError, match="'y'"):
        axpy(x)


def test_it_stands_in_for_its_function():
    assert (axpy.__name__, axpy.__doc__) == ("axpy", "Adds to `y`.")
    assert pickle.loads(pickle.dumps(axpy)) is axpy
    assert tl.jit(axpy).py_func is axpy.py_func
    assert pickle.loads(pickle.dumps(tl.jit(floats))).py_func is floats


def test_what_is_returned_has_its_type_and_its_structure():
    @tl.jit
    def everything(x, n):
        total = 0
        for i in range(n):
            total += i
        twice = 2 * x
        return total, n / 2, n > 2, x[0], x.sum() > 0, (twice, [None, "text", 3]), (twice[1:], len(x)), x.dtype

    assert_behaves(everything, np.float32([1, 2, 3]), 5)
    assert_behaves(everything, np.uint8([1, 2, 3]), 1)


def test_a_returned_argument_or_view_is_no_copy():
    @tl.jit
    def parts(a):
        b = a + 1
        return a, a[1:, ::-2].T, a[np.argmax(a[:, 0]), None], b, b

    a = np.asfortranarray(floats(4, 5))
    assert_same(got := parts(a), parts.py_func(a))
    assert got[0] is a and got[3] is got[4]
    a += 1
    assert_same(got[:3], parts.py_func(a)[:3])


Grid = namedtuple("Grid", "cells step")


def test_constants_and_containers_as_arguments():
    @tl.jit
    def scaled(grid, mode, dtype, weights, function, *more, bias=None, **options):
        out = np.zeros(options["shape"], dtype)
        for x in more:
            out += x
        if bias is not None:
            out += bias
        return out + (function(grid.cells) if mode == "apply" else grid.cells) * grid.step * weights[1]

    grid = Grid(floats(3), 0.5)
    assert_behaves(scaled, grid, "apply", np.float32, [1, 2], np.sqrt, shape=(2, 3))
    assert_behaves(scaled, grid, "apply", np.float32, [1, 3], np.exp, shape=(4, 3))
    assert_behaves(scaled, grid, "keep", np.dtype(float), (1, 2.5), None, floats(3), 2, shape=3, bias=floats(3))


@pytest.mark.parametrize("wrong", [SimpleNamespace(), [0.0] * 1000, np.ma.ones(3), np.array(["a"])])
def test_what_cannot_be_an_argument_is_refused(wrong):
    with pytest.raises(tl.UnsupportedError):
        axpy(wrong, np.zeros(3))


@pytest.mark.parametrize("layout", [lambda x: x.T, lambda x: x[::-1, ::2], lambda x: x.astype(">f8")])
def test_any_layout(layout):
    x, y = layout(floats(4, 6)), layout(np.ones((4, 6)))
    axpy(x, y)
    np.testing.assert_allclose(y, 1 + 2 * x)


@pytest.mark.parametrize("pick", [lambda a: (a, a), lambda a: (a[::2], a[::2]), lambda a: (a[1:], a[:-1])])
def test_aliased_arguments(pick):
    @tl.jit
    def smear(to, source):
        for i in range(1, len(to)):
            to[i] = source[i - 1] + source[i]

    ours, theirs = floats(40), floats(40)
    smear(*pick(ours))
    smear.py_func(*pick(theirs))
    assert_same(ours, theirs)
    assert_behaves(smear, floats(40), floats(40))


def test_an_argument_that_is_also_read_from_outside():
    table = np.ones(5)

    @tl.jit
    def carry(x):
        for i in range(1, 5):
            x[i] += table[i - 1]

    carry(table)
    assert table.tolist() == [1, 2, 3, 4, 5]


def test_a_slice_and_a_mask_of_64_bits():
    @tl.jit
    def hashed(x, part, mask):
        return x[part] * 31 & mask

    for part in slice(1, None), slice(None, None, -2):
        assert_behaves(hashed, np.uint64([1, 2**63, 5]), part, 2**64 - 2)


def test_jitted_helpers_are_inlined():
    @tl.jit
    def twice(x, y, step=axpy):
        axpy(x, y, shift=1)
        step(y, x)
        return x[0]

    assert_behaves(twice, floats(4), floats(4))
    assert "func.call" not in str(tl.from_python(twice, floats(4), floats(4)))


def test_a_change_to_what_it_reads_from_outside_is_seen():
    scale, table, settings, steps = 2.0, np.ones(3), SimpleNamespace(shift=1), [1, 2]

    def helper(x):
        return x * scale

    @tl.jit
    def outside(x):
        return helper(x) + table + settings.shift + steps[0]

    assert_behaves(outside, x := floats(3))
    scale = 3.0
    assert_behaves(outside, x)
    table[1] = 5
    assert_behaves(outside, x)
    settings.shift = 4
    assert_behaves(outside, x)
    steps.reverse()
    assert_behaves(outside, x)
    helper = np.sqrt  # noqa: F811
    assert_behaves(outside, x)


# Versions.


def test_many_sizes_share_a_version(readings):
    @tl.jit
    def outer(x, y, steps):
        table = np.zeros((len(x) + 1, len(y)))
        for _ in range(steps):
            table[1:] += x[:, None] * y
        return table, x

    for n in range(4, 30):
        assert_behaves(outer, floats(n), floats(2 * n), n % 5)
    assert len(readings) == assumptions.SPECIAL_SHAPES + 1
    for n in 0, 1:
        assert_behaves(outer, floats(n), floats(7), 2)


def test_sizes_that_have_kept_in_step_may_part(readings):
    @tl.jit
    def smooth(x, out, n):
        out[: n - 2] = (x[:-2] + x[2:])[: n - 2] / 2
        return x[n - 1], out[-1]

    for n in range(6, 12):
        assert_behaves(smooth, floats(n), floats(n - 2), n)
    assert len(readings) == assumptions.SPECIAL_SHAPES + 1
    schedule = smooth.schedule(floats(20), floats(18), 20)
    assert "min(" not in schedule.outline
    with pytest.raises(tl.RunError, match="in step"):
        tl.run(schedule.module, floats(20), floats(19), 20, backend="native")
    for size, room, n in np.random.default_rng(0).integers([9, 9, 3], [30, 30, 9], (20, 3)).tolist():
        assert_behaves(smooth, floats(size), floats(room), n)
    assert len(readings) <= assumptions.SPECIAL_SHAPES + 3


def blur(a, b):
    b[1:-1, 2:-2] = a[:-2, 4:] + a[2:, :-4] * a[1:-1, 2:-2].sum(axis=1)[:, None]
    return a[5:], a[:9:2].sum(), b[-3:, None, -6:] * 2


def products(a, b):
    return (a @ b.T) @ a - a.mean(axis=0), np.roll(a, 2, axis=1).reshape(-1)[::3]


def triangle(a, b):
    for i in range(min(a.shape)):
        b[i, i:] -= a[i, :i] @ a[:i, i:]
    return b[3, -4]


@pytest.mark.slow
@pytest.mark.parametrize("function", [blur, products, triangle])
@pytest.mark.parametrize("is_square", [False, True])
def test_the_version_for_any_sizes_is_right_down_to_the_least(function, is_square, monkeypatch):
    monkeypatch.setattr(assumptions, "SPECIAL_SHAPES", 1)
    jitted = tl.jit(function)
    for rows, columns in (20, 31), (9, 8), (4, 4), (5, 7), (70, 6), (6, 130):
        assert_behaves(jitted, *floats(2, rows, rows if is_square else columns))


def test_an_axis_of_one_element_still_broadcasts():
    @tl.jit
    def add(x, y):
        return x + y

    for n in range(4, 9):
        assert_behaves(add, floats(n), floats(n))
    assert_behaves(add, floats(1), floats(9))
    with pytest.raises(ValueError):
        add(floats(8), floats(9))


def test_an_integer_that_varies_is_left_open_and_may_size_an_array(readings):
    @tl.jit
    def squares(n, scale):
        out = np.empty(n)
        for i in range(n):
            out[i] = scale * i * i
        return out

    for n in range(20):
        assert_behaves(squares, n, n / 3)
    assert len(readings) == 2
    with pytest.raises(ValueError, match="negative"):
        squares(-1, 1.0)


def test_a_number_that_must_be_a_constant_stays_one():
    @tl.jit
    def along(x, axis):
        return x.sum(axis=axis)

    for n in range(2, 7):
        assert_behaves(along, floats(n, 3), n % 2)


def test_threads_may_make_the_first_call_together():
    @tl.jit
    def total(x):
        return (x * x).sum()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(total, [np.ones(n) for n in range(2, 8)])) == list(range(2, 8))


# Exceptions.


class OwnError(Exception):
    pass


def faulty(x, which, n):
    if which == "subscript":
        return x[n]
    if which == "division":
        return 1 // (n - 9)
    if which == "domain":
        return math.sqrt(-x[0] - n)
    if which == "overflow":
        return np.int8(1) + n * 100
    if which == "assertion":
        assert n < x[0], "too many"
    if which == "own" and n > x[0]:
        raise OwnError("too many", 3)
    if which == "shapes":
        return x + np.ones(n)
    if which == "product":
        return x @ np.ones(n)
    if which == "reshape":
        return x.reshape(n, -1)
    if which == "axis":
        return x.sum(axis=n)
    if which == "empty":
        return x[n:].max()
    if which == "read-only":
        x[0] = n
    if n < x[0]:
        late = 1
    return late


@pytest.mark.parametrize(
    "which",
    [
        "subscript",
        "division",
        "domain",
        "overflow",
        "assertion",
        "own",
        "shapes",
        "product",
        "reshape",
        "axis",
        "empty",
        "read-only",
        "late",
    ],
)
def test_an_exception_is_of_the_kind_that_python_raises(which):
    x = np.broadcast_to(1.0, 4)
    with pytest.raises(Exception) as plain:
        faulty(x, which, 9)
    with pytest.raises(ValueError if which == "axis" else plain.type) as ours:
        tl.jit(faulty)(x, which, 9)
    again = pickle.loads(pickle.dumps(ours.value))
    assert (type(again), str(again)) == (ours.type, str(ours.value))
    if which == "own":
        assert ours.value.args == plain.value.args and "raise OwnError" in ours.value.__notes__[0]


def test_what_cannot_be_read_is_refused_at_its_line():
    @tl.jit
    def listed(x):
        return {2 * each for each in x}

    with pytest.raises(tl.UnsupportedError, match=r"(?s)a set.*return \{2"):
        listed(floats(3))


# Schedules.


def row_sums(a, rows):
    out = np.zeros(rows)
    for i in range(rows):
        for j in range(a.shape[1]):
            out[i] += a[i, j]
    return out


def test_the_schedule_is_a_program_for_the_same_arguments():
    a = floats(64, 300)
    schedule = tl.jit(row_sums).schedule(a, 64)
    assert "vectorize" in repr(schedule)
    assert_same(tl.run(schedule.module, a, 64, backend="native"), row_sums(a, 64))
    with pytest.raises(tl.RunError, match="is for rows = 64"):
        tl.run(schedule.module, a, 3, backend="native")


def test_a_schedule_of_the_users_own():
    jitted = tl.jit(schedule=lambda s: s.split("j", 4).parallelize("i"))(row_sums)
    assert_behaves(jitted, a := floats(6, 9), 6)
    assert repr(jitted.schedule(a, 6)).endswith(".split('j', 4).parallelize('i')")
    with pytest.raises(tl.ScheduleError, match="'k'"):
        tl.jit(row_sums, schedule=lambda s: s.unroll("k"))(a, 6)
    with pytest.raises(tl.Error, match="must give a Schedule"):
        tl.jit(row_sums, schedule=lambda s: None)(a, 6)


# JAX.


def test_under_transformations_it_is_to_jax():
    @tl.jit
    def energy(x, scale, n):
        total = np.zeros(n, x.dtype)
        for i in range(len(x)):
            total[i % n] += scale * x[i] ** 2
        return total.sum()

    x = np.float32([1, 2, 3])
    assert jax.jit(energy, static_argnums=2)(x, 0.5, 2) == energy(jnp.asarray(x), 0.5, n=2) == 7
    np.testing.assert_allclose(jax.grad(energy)(x, 0.5, 2), x)
    assert jax.grad(energy, 1)(x, 0.5, 2) == 14
    assert jax.vmap(lambda row: energy(row, 1.0, 3))(np.stack([x, 2 * x])).tolist() == [14, 56]
    np.testing.assert_allclose(jax.jit(axpy)(x, x), 3 * x)
