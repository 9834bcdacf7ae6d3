"""Running a cell again keeps nothing of the time before."""

import gc

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.backends.native.engine import engine
from tensorlab.view.widgets.lifetime import MOST_OPEN

PROGRAM = """func.func @main(%a: memref<?xf32>, %i: index) -> f32 {
  %x = memref.load %a[%i] : memref<?xf32>
  %y = memref.load %a[%i] : memref<?xf32>
  %z = arith.addf %x, %y : f32
  return %z : f32
}"""
ARGS = np.ones(2, np.float32), 1


def count(kind):
    for _ in range(2):  # A module goes first, and then what was cached for it.
        gc.collect()
    return sum(issubclass(type(each), kind) for each in gc.get_objects())


@pytest.mark.slow
def test_no_cache_keeps_a_module():
    def cell():
        run = tl.trace(tl.parse(PROGRAM), ["cse", tl.rule("arith.addf(x, x) -> arith.mulf(x, 2.0)")])
        run._repr_mimebundle_()
        assert [tl.run(run.module, *ARGS, backend=each) for each in ("reference", "jax", "native")] == [2] * 3

    cell()
    before = count(tl.Module)
    cell()
    cell()
    assert count(tl.Module) <= before


def test_native_code_is_shared_by_cells_and_each_error_names_its_own():
    modules = [tl.parse(PROGRAM, filename=f"cell {number}") for number in range(3)]
    tl.run(modules[0], *ARGS, backend="native")
    compiled = len(engine().libraries)
    for number in 1, 2, 0:
        with pytest.raises(tl.RunError, match=f"cell {number}, line 2"):
            tl.run(modules[number], ARGS[0], 2, backend="native")
    assert len(engine().libraries) == compiled


def test_an_old_widget_takes_its_layout_along():
    layouts = [tl.parse(PROGRAM).widget().layout for _ in range(MOST_OPEN + 1)]
    assert layouts[0].comm is None
    assert layouts[1].comm is not None
