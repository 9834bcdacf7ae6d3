"""Direct calls: on the caller's own memory, with threads and a pool of memory that outlast them."""

import math
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.backends.native import direct
from tensorlab.backends.native.engine import engine


def native(module, *args):
    return tl.run(module, *args, backend="native")


def accumulate(total, x):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            total[i, j] += 2 * x[i, j]


@pytest.fixture(scope="module")
def threaded():
    return tl.Schedule(tl.from_python(accumulate, *["memref<?x?xf64>"] * 2)).parallelize("i").vectorize("j").module


@pytest.fixture
def copied(monkeypatch):
    """The arrays that the backend has copied."""
    arrays, copy_of = [], direct.copy_of
    monkeypatch.setattr(direct, "copy_of", lambda array: arrays.append(array) or copy_of(array))
    return arrays


def misaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


LAYOUTS = {
    "columns": np.asfortranarray,
    "reversed": lambda x: x[::-1].copy()[::-1],
    "gaps": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "misaligned": misaligned,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "subclass": lambda x: x.copy().view(type("Plain", (np.ndarray,), {})),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_written(threaded, layout):
    x = np.arange(35.0).reshape(5, 7)
    total = LAYOUTS[layout](x + 1)
    native(threaded, total, LAYOUTS[layout](x))
    np.testing.assert_array_equal(total, 3 * x + 1)


def test_what_is_no_numpy_array_stays_as_it_is(threaded):
    x = np.ones((2, 3))
    for total in memoryview(x.copy()), x.tolist(), jnp.asarray(x):
        native(threaded, total, x)
        np.testing.assert_array_equal(total, x)


def test_only_an_array_that_is_written_must_be_writable_and_apart(threaded):
    x, total = np.broadcast_to(1.0, (4, 3)), np.zeros((8, 3))
    native(threaded, total[::2], x)
    native(threaded, total[1::2], total[::2])
    assert total[:, 0].tolist() == [2, 4] * 4
    with pytest.raises(tl.RunError, match="read-only"):
        native(threaded, x, total[:4])
    with pytest.raises(tl.RunError, match="must not overlap argument 1"):
        native(threaded, total[1:], total[:-1])


def test_a_tensor_keeps_its_value_while_its_array_is_written():
    module = tl.parse("""func.func @main(%to: memref<4xi64>, %from: tensor<4xi64>) {
      affine.for %i = 0 to 4 {
        %j = affine.apply affine_map<(i) -> (3 - i)>(%i)
        %x = tensor.extract %from[%j] : tensor<4xi64>
        affine.store %x, %to[%i] : memref<4xi64>
      }
      return
    }""")
    native(module, x := np.arange(4), x)
    assert x.tolist() == [3, 2, 1, 0]


def test_code_that_cannot_fail_once_it_writes_gets_no_copy(copied):
    def halve(x, by):
        assert by > 0
        for i in range(len(x)):
            x[i] = (x[i] + i // 2 - i // 2 % 10**6) / by

    x = np.ones(10**5)
    native(module := tl.from_python(halve, x, 2.0), x, 2.0)
    with pytest.raises(tl.RunError):
        native(module, x, -1.0)
    assert (x == 0.5).all() and not copied


def test_only_what_a_failure_could_spoil_is_saved(copied):
    def count(counts, bins, done):
        for i in range(len(bins)):
            counts[bins[i]] += 1
        done[:] = 1

    counts, bins, done = np.zeros(3), np.array([0, 1, 7]), np.zeros(2)
    with pytest.raises(tl.RunError, match="index 7"):
        native(tl.from_python(count, counts, bins, done), counts, bins, done)
    assert not counts.any() and not done.any()
    assert [each is counts for each in copied] == [True]


def test_a_large_result_is_reused_only_when_nothing_refers_to_it():
    def shifted(x, by):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = x[i] + by
        return out

    module = tl.from_python(shifted, x := np.zeros(10**5), 0.0)
    part = native(module, x, 1.0)[5:]
    second = native(module, x, 2.0)
    assert (part == 1).all() and second.flags.writeable
    del second
    addresses = {native(module, x, 3.0).ctypes.data for _ in range(5)}
    assert len(addresses) == 1 and (part == 1).all()


def test_the_pool_is_bounded():
    arrays = [direct.empty((size << 20,), np.dtype(np.uint8)) for size in [100] * 4 + [3] * 50 + [300]]
    del arrays
    assert 64 << 20 <= engine().pooled_bytes.value <= 256 << 20


def test_several_threads_may_call_at_once(threaded):
    def job(number):
        total, x = np.zeros((64, 33)), np.full((64, 33), float(number))
        for _ in range(200):
            native(threaded, total, x)
        return (total == 400 * number).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(job, range(8)))


def churn(rows, n):
    x = 0.5
    for _ in range(n):
        x = 3.9 * x * (1 - x)
    return x


def search(rows, n):
    for i in range(n):
        if math.sin(i) > rows[0]:
            break
    return i


def deep(rows, n):
    for i in range(2):
        for _ in range(2):
            for _ in range(2):
                for _ in range(n):
                    for _ in range(3):
                        rows[i] = 3.9 * rows[i] * (1 - rows[i])


def last_row(rows, n):
    for i in range(len(rows)):
        for _ in range(n if i == len(rows) - 1 else 10**6):
            rows[i] = 3.9 * rows[i] * (1 - rows[i])


def waves(rows, n):
    total = 0.0
    for i in range(n):
        total += math.sin(i)
    return total


ENDLESS = {
    churn: lambda s: s,
    search: lambda s: s,
    deep: lambda s: s,
    last_row: lambda s: s.parallelize("i"),
    waves: lambda s: s.parallelize("i").vectorize("i"),
}


@pytest.mark.parametrize("function", ENDLESS)
def test_any_long_loop_hears_a_signal_and_the_next_call_runs(function):
    rows = np.full(2, 1.0 + (function is search))
    module = ENDLESS[function](tl.Schedule(tl.from_python(function, rows, 1))).module
    native(module, rows, 1)
    threading.Timer(0.1, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        native(module, rows, 2**60)
    assert native(module, rows, 9) == pytest.approx(function(rows, 9))


def test_a_handler_that_returns_lets_the_kernel_go_on():
    """The handler runs while the kernel does, and itself calls the same kernel."""
    module, heard = tl.from_python(churn, rows := np.zeros(1), 1), []

    def handler(*_):
        heard.append(native(module, rows, 3))
        if len(heard) == 3:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    native(module, rows, 1)
    old = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        with pytest.raises(TimeoutError):
            native(module, rows, 2**60)
    finally:
        signal.signal(signal.SIGVTALRM, old)
    assert heard == pytest.approx([churn(rows, 3)] * 3)


@pytest.mark.parametrize("marks", ["", "loop.vectorize", "loop.vectorize, loop.parallel"])
def test_the_stretches_of_a_long_loop_cover_it_once(marks):
    module = tl.parse(f"""func.func @main(%n: index) -> index {{
      %zero = arith.constant 0 : index
      %sum = affine.for %i = 5 to %n step 3 iter_args(%total = %zero) -> index {{
        %more = arith.addi %total, %i : index
        affine.yield %more : index
      }} {{{marks}}}
      return %sum : index
    }}""")
    for count in 1, 2**25, 2**26 + 1, 10**8 + 7:
        assert native(module, 5 + 3 * count) == 5 * count + 3 * count * (count - 1) // 2


FORKING = """
import os, signal, sys
import numpy as np
import tensorlab as tl

def ones(n):
    module = tl.parse(f'''func.func @main(%x: memref<{n}xf64>) {{
      %one = arith.constant 1.0 : f64
      affine.for %i = 0 to {n} {{ affine.store %one, %x[%i] : memref<{n}xf64> }} {{loop.parallel}}
      return
    }}''')
    tl.run(module, x := np.zeros(n), backend="native")
    return x.sum()

assert ones(1000) == 1000
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if ones(1000) == 1000 and ones(77) == 77 else 1)
assert os.wait()[1] == 0 and ones(5) == 5 and "jax" not in sys.modules
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_threads_of_its_own_and_nobody_needs_jax():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
