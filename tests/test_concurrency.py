"""Threads that all start at once, and forks. Each test needs a process in which nothing is loaded yet."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import tensorlab as tl

def squared(backend):
    m = tl.parse("func.func @main(%x: f32) -> f32 { %y = arith.mulf %x, %x : f32 return %y : f32 }")
    return float(tl.run(m, 3.0, backend=backend))

def product():  # The reference backend leaves this op to JAX.
    dot = "%y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (!T, !T) -> !T"
    return tl.parse("!T = tensor<2x2xf32> func.func @main(%x: !T) -> !T {" + dot + " return %y : !T }")
"""


def output_of(code):
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_threads_can_be_the_first_to_use_everything_at_once(tmp_path):
    (tmp_path / "kernels.py").write_text("def shift(a):\n    for i in range(1, 8):\n        a[i] = a[i - 1]\n")
    code = f"""
from concurrent.futures import ThreadPoolExecutor
sys.path.insert(0, {str(tmp_path)!r})
from kernels import shift
sys.setswitchinterval(1e-4)

def polling():
    while "tensorlab.backends.jax.compiled" not in sys.modules:
        assert squared("reference") == 9
        time.sleep(0.002)
    return True

jobs = [
    lambda: squared("jax") == 9,
    lambda: squared("native") == 9,
    lambda: tl.run(product(), np.ones((2, 2)), backend="reference").sum() == 8,
    lambda: len(tl.dependences(tl.from_python(shift, "memref<8xf32>"))) == 1,
    lambda: len(tl.apply(tl.from_toy("def main() {{ print(1); }}"), "convert-toy-to-affine,lower-affine").ops) == 1,
    lambda: "nn.conv" in tl.ops() and "cse" in tl.passes(),
    polling,
] * 2
with ThreadPoolExecutor(len(jobs)) as pool:
    print(*[bool(each.result()) for each in [pool.submit(job) for job in jobs]])
"""
    assert output_of(code) == [" ".join(["True"] * 14)]


def test_threads_that_make_one_type_get_one_object():
    code = """
from tensorlab.ir import TensorType, f32
sys.setswitchinterval(1e-6)
made = [[], [], []]
types = lambda: (TensorType((n,), f32) for n in range(5_000))
threads = [threading.Thread(target=each.extend, args=(types(),)) for each in made]
[each.start() for each in threads], [each.join() for each in threads]
print(sum(len(set(map(id, same))) > 1 for same in zip(*made)))
"""
    assert output_of(code) == ["0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gives_the_result_or_says_why_not():
    code = """
import jax

def in_child(job):
    sys.stdout.flush()
    if os.fork() == 0:
        signal.alarm(60)
        try:
            print(job(), flush=True)
        except tl.UnsupportedError as error:
            print(error.message, flush=True)
        os._exit(0)
    assert os.wait()[1] == 0

in_child(lambda: squared("jax"))  # JAX is imported, but has not started.
m, x = product(), np.ones((2, 2))
squared("jax"), squared("native"), tl.run(m, x, backend="reference")
in_child(lambda: squared("reference"))
in_child(lambda: squared("native"))
in_child(lambda: squared("jax"))
in_child(lambda: tl.run(product(), x, backend="reference"))
in_child(lambda: tl.run(m, x, backend="reference"))
in_child(lambda: tl.check(m, product()).reason.splitlines()[0])
in_child(lambda: tl.benchmark(m))
in_child(lambda: tl.to_jax(m, backend="native")(x))
"""
    before, plain, native, *refusals = output_of(code)
    assert before == plain == native == "9.0"
    assert len(refusals) == 6 and all("forked" in each and "spawn" in each for each in refusals), refusals
