"""On a CPU, `run` on `jax` hands a kernel that is not small to native code, and its caller sees no other difference."""

import signal

import jax
import numpy as np
import pytest
from support.python_programs import assert_matches, define

import tensorlab as tl
from tensorlab.backends.jax.compiled import Compiled

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="native code runs on a CPU")

N = 2000


@pytest.fixture
def no_xla(monkeypatch):
    monkeypatch.setattr(Compiled, "run", lambda *args: pytest.fail("XLA was given the call"))


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(0).uniform(1, 2, shape).astype(dtype)


def scale(x, by):
    x *= by
    return x + 1, x.sum()


def two_tables(u, v, pairs):
    for e in range(len(pairs)):
        i, j = pairs[e, 0], pairs[e, 1]
        u[i] += 0.5 * v[j]
        v[j] -= 0.5 * u[i]


@pytest.mark.parametrize(
    ("body", "size", "why"),
    [
        ("x += 1", 1000, None),
        ("x += 1", 1001, "an array has 1,001 elements"),
        ("x += np.outer(x, x).sum(0)", 40, "an array has 1,600 elements"),
        ("for i in range(len(x)):\n  for j in range(i):\n   x[i] += x[j]", 20, None),
        ("for i in range(len(x)):\n  for j in range(i):\n   x[i] += 0.01 * x[j]", 200, "it may run over 10,000"),
        ("for i in range(n):\n  x[i] += 1", 20, None),
        ("for _ in range(n):\n  x *= 0.5", 20, "it may run over 10,000"),
        ("while x[0] < 9:\n  x[0] *= 2", 20, "it may run over 10,000"),
        ("x[0] = np.ones(n).cumsum()[-1]", 20, "an array has no fixed size"),
    ],
)
def test_a_kernel_goes_to_native_code_unless_it_is_small(body, size, why, request):
    function, args = define(f"def f(x, n):\n {body}"), (floats(size, dtype=np.float64), 3)
    module = tl.from_python(function, *args)
    report = tl.vectorization(module)
    assert report.is_native == bool(why) and report.why.startswith(why or "")
    for text in repr(report), report._repr_mimebundle_()["text/html"]:
        assert ("to native code" in text) == bool(why)
    if why:
        request.getfixturevalue("no_xla")
    assert_matches(module, function, *args, backend="jax")


def test_a_program_of_tensors_stays_with_xla():
    x = floats(N)
    module = tl.from_jax(lambda x: jax.lax.fori_loop(0, 50_000, lambda _, x: x * 0.5, x), x)
    assert not tl.vectorization(module).is_native


def test_each_shape_is_judged_by_itself():
    module = tl.parse("""func.func @main(%x: memref<?xf32>, %y: memref<?xf32>) {
      memref.copy %x, %y : memref<?xf32> to memref<?xf32>
      return
    }""")
    for size in 3, N, 3:
        x, y = floats(size), np.zeros(size, np.float32)
        assert tl.vectorization(module, x, y).is_native == (size == N)
        tl.run(module, x, y)
        np.testing.assert_array_equal(x, y)


def test_what_native_code_refuses_stays_with_xla(capsys):
    module = tl.parse(f"""func.func @main(%x: memref<{N}xf32>) {{
      %first = affine.load %x[0] : memref<{N}xf32>
      vector.print %first : f32
      return
    }}""")
    assert "cannot hand @main to native code: 'vector.print'" in repr(tl.vectorization(module))
    tl.run(module, np.ones(N, np.float32))
    assert capsys.readouterr().out == "1\n"


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_have_the_types_that_xla_gives(dtype, x64):
    def kinds(size):
        x = floats(size, dtype=dtype)
        with jax.enable_x64(x64):
            return [(type(each), each.dtype) for each in tl.run(tl.from_python(scale, x, 2.0), x, 2.0)]

    assert kinds(N) == kinds(3)


def test_only_a_numpy_array_is_updated(no_xla):
    x = floats(N)
    module, wanted = tl.from_python(scale, x, 2.0), 2 * x
    for given in jax.numpy.asarray(x), x.tolist():
        np.testing.assert_array_equal(tl.run(module, given, 2.0)[0], wanted + 1)
        np.testing.assert_array_equal(given, x)
    tl.run(module, x, 2.0)
    np.testing.assert_array_equal(x, wanted)
    x.flags.writeable = False
    with pytest.raises(tl.RunError, match="read-only"):
        tl.run(module, x, 2.0)


def test_results_lie_where_jax_would_put_them(no_xla):
    x, last = floats(N), jax.devices()[-1]
    module = tl.from_python(scale, x, 2.0)
    assert not tl.run(module, x, 2.0)[0].committed
    for result, _ in tl.run(module, x, 2.0, device=last), tl.run(module, jax.device_put(x, last), 2.0):
        assert result.committed and result.device == last
    with jax.default_device(last):
        assert tl.run(module, x, 2.0)[0].device == last


def test_a_result_is_not_overwritten_by_later_calls(no_xla):
    x = floats(100_000)
    module = tl.from_python(define("def f(x, by):\n return x * by"), x, 2.0)
    for by, result in [(by, tl.run(module, x, by)) for by in (1.0, 2.0, 4.0)]:
        np.testing.assert_array_equal(result, x * by)


def test_a_failure_leaves_the_arrays_as_they_were(no_xla):
    u, v, pairs = floats(N), floats(N), np.int32([[0, 1], [1, 2], [N, 0]])
    with pytest.raises(tl.RunError, match="out of bounds") as error:
        tl.run(tl.from_python(two_tables, u, v, pairs), u, v, pairs)
    assert "u[i]" in str(error.value)
    np.testing.assert_array_equal([u, v], [floats(N)] * 2)


def test_an_interrupt_leaves_the_arrays_as_they_were(no_xla):
    function, x = define("def f(x, end):\n while x[0] != end:\n  x[0] = x[1]\n  x[2] = 7"), floats(3)
    module = tl.from_python(function, x, 0.0)
    tl.run(module, x, x[0])
    alarm = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            tl.run(module, x, 0.0)
    finally:
        signal.signal(signal.SIGALRM, alarm)
    np.testing.assert_array_equal(x, floats(3))


def test_two_tables_that_update_each_other_get_the_bits_that_python_gives(no_xla):
    pairs = np.random.default_rng(0).integers(0, N, (3 * N, 2))
    ours, theirs = floats(2, N), floats(2, N)
    tl.run(tl.from_python(two_tables, *ours, pairs), *ours, pairs)
    two_tables(*theirs, pairs)
    np.testing.assert_array_equal(ours, theirs)


def test_what_is_traced_is_all_xlas():
    x = floats(N)
    module = tl.from_python(define("def f(x):\n return (x * x).sum()"), x)
    assert tl.vectorization(module).is_native
    for function in tl.to_jax(module), lambda x: tl.run(module, x):
        assert "custom_call" not in jax.jit(function).lower(x).as_text()
        assert "custom_call" not in jax.export.export(jax.jit(function))(x).mlir_module()
        np.testing.assert_allclose(jax.vmap(jax.grad(function))(x[None]), 2 * x[None])
