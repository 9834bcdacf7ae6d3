"""In a real kernel, an interrupt ends the cell, and what was interrupted works the next time."""

import os
import time
from pathlib import Path
from queue import Empty

import pytest
from jupyter_client import KernelManager

pytestmark = pytest.mark.slow

SETUP = """
import gc, itertools, numpy as np, tensorlab as tl
from support.deep_programs import deep_program
from support.random_programs import integer_program

endless = tl.parse('''func.func @main(%go: i1) -> i64 {
  scf.while : () -> () { scf.condition(%go) } do { scf.yield }
  %big = arith.constant 5000000000 : i64
  return %big : i64 }''')

def squares(backend):
    a = np.float32([3, 0])
    tl.run(deep_program("affine.for", 3), a, True, 1.0, backend=backend)
    return a.tolist()
"""

# What runs over and over until it is interrupted, and what must hold after that.
JOBS = {
    "parse": ("tl.parse(str(endless))", "tl.structural_equal(tl.parse(str(endless)), endless)"),
    "pass": ("tl.apply(deep_program('scf.for', 30), 'canonicalize')", "squares('reference') == [3, 9]"),
    "layout": ("tl.parse(integer_program(n))._repr_mimebundle_()", "'svg' in str(endless._repr_mimebundle_())"),
    "check": ("tl.rule('arith.addi(x, 0) -> x').check()", "not tl.rule('arith.addi(x, 1) -> x').check()"),
    "dependences": (
        "repr(tl.dependences(deep_program('affine.for', 6)))",
        "repr(tl.dependences(deep_program('affine.for', 2)))",
    ),
    "compile jax": ("squares('jax')", "squares('jax') == [3, 9]"),
    "compile native": ("squares('native')", "squares('native') == [3, 9]"),
    **{
        f"run {backend}": (
            f"tl.run(endless, True, backend='{backend}')",
            f"tl.run(endless, False, backend='{backend}') == 5000000000 and squares('{backend}') == [3, 9]",
        )
        for backend in ("reference", "native", "jax")
    },
}


class Kernel:
    def __init__(self):
        self.manager = KernelManager()
        self.manager.start_kernel(env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def run(self, code):
        reply = self.client.execute_interactive(code, timeout=120)["content"]
        assert reply["status"] == "ok", reply["evalue"]

    def interrupt(self, code, after):
        self.client.execute(f"print('started', flush=True)\n{code}", stop_on_error=False)
        while "started" not in self.client.get_iopub_msg(timeout=120)["content"].get("text", ""):
            pass
        time.sleep(after)
        for _ in range(10):  # Python drops an interrupt that lands in a finaliser.
            self.manager.interrupt_kernel()
            try:
                return self.client.get_shell_msg(timeout=10)["content"]["ename"]
            except Empty:
                continue
        pytest.fail("the cell did not end")


@pytest.fixture(scope="module")
def kernel():
    kernel = Kernel()
    try:
        kernel.run(SETUP)
        yield kernel
    finally:
        kernel.client.stop_channels()
        kernel.manager.shutdown_kernel(now=True)


def test_an_interrupt_does_not_leave_jax_half_imported(kernel):
    assert kernel.interrupt("while True: squares('jax')", after=0.4) == "KeyboardInterrupt"
    kernel.run("assert squares('jax') == [3, 9]")


@pytest.mark.parametrize("name", JOBS)
def test_the_kernel_is_as_before_after_an_interrupt(kernel, name):
    job, holds = JOBS[name]
    for after in 0.05, 0.4:
        assert kernel.interrupt(f"for n in itertools.count(): {job}", after) == "KeyboardInterrupt"
        kernel.run(f"assert {holds}")
        kernel.run("import jax; assert gc.isenabled() and not jax.enable_x64.value")
