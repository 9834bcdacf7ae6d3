"""A schedule as an object: its labels, its text, and what it shares with a trace."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from bs4 import BeautifulSoup
from support.python_programs import define

import tensorlab as tl

TWICE = define("""
    def twice(a, b):
        for i in range(4):
            for j in range(6):
                b[i, j] = 2 * a[i, j]
        for i in range(4):
            for j in range(6):
                a[i, j] += b[i, j]
""")


@pytest.fixture(scope="module")
def start():
    return tl.Schedule(tl.from_python(TWICE, np.zeros((4, 6)), np.zeros((4, 6))))


def test_labels_follow_their_loops_and_a_step_leaves_its_schedule_as_it_was(start):
    after = start.reorder("j#2", "i#2").split("j#2", np.int64(2)).unroll("j", immediate=True)
    assert after.loops == ["i", "j#2_outer", "j#2_inner", "i#2"]
    assert len(after.statements) == 7
    assert (start.loops, start.arrays, start.module) == (["i", "j", "i#2", "j#2"], ["a", "b"], start.before)
    assert start.statements["S2"] == "a[i, j] += b[i, j]"
    assert str(after) == "tl.Schedule(module).reorder('j#2', 'i#2').split('j#2', 2).unroll('j', immediate=True)"


def test_a_loop_may_bring_its_label():
    module = tl.parse("""
        func.func @f(%m: memref<4xf32>, %x: f32) {
          affine.for %i = 0 to 4 { affine.store %x, %m[%i] : memref<4xf32> } {loop.label = "rows"}
          return
        }
        func.func @g() { return }
    """)
    schedule = tl.Schedule(module, entry="f").split("rows", 2)
    assert schedule.loops == ["rows_outer", "rows_inner"]
    assert schedule.module["g"] is module["g"]
    assert str(schedule).startswith("tl.Schedule(module, entry='f')")


def test_a_map_replays_though_its_loops_are_named_as_python_forbids():
    module = tl.parse("""
        func.func @f(%m: memref<4x4xf32>, %x: f32) {
          affine.for %in = 0 to 4 { affine.for %a.b = 0 to 4 { affine.store %x, %m[%in, %a.b] : memref<4x4xf32> } }
          return
        }
    """)
    schedule = tl.Schedule(module).permute(["in", "a.b"], lambda *point: np.array([[1, 1], [0, 1]]) @ point)
    assert tl.structural_equal(eval(str(schedule)).module, schedule.module)


def test_a_schedule_is_a_trace(start):
    schedule = start.fuse("i", "i#2").parallelize("i")
    first, second = schedule.steps
    assert (first.name, first.before, first.after, second.after) == (
        "fuse('i', 'i#2')",
        start.module,
        second.before,
        schedule.module,
    )
    assert tl.structural_equal(first.applied_to(tl.parse(str(start.module))), first.after)
    assert tl.check(schedule)
    assert "digraph" in schedule.graph().source
    assert type(schedule.widget()).__name__ == "Stepper"
    shown = schedule._repr_mimebundle_()
    assert "i (parallel)" in shown["text/plain"]
    assert "parallelize" in shown["text/html"]


def test_a_step_is_written_only_when_it_is_looked_at(start, monkeypatch):
    written, write = [], tl.loops.write
    monkeypatch.setattr(tl.loops, "write", lambda nest: written.append(nest) or write(nest))
    schedule = start.split("j", 2).split("j#2", 3).split("i", 2).split("i#2", 2).parallelize("i_outer")
    assert repr(schedule.steps[1]) == "<Step split('j#2', 3): 1 rewrite>"
    schedule._repr_mimebundle_()
    assert not written
    stepper = schedule.widget()
    stepper._repr_mimebundle_()
    stepper.answer_change(stepper.position)
    schedule.graph()
    assert len(written) == 1
    for position in (2, None), (2, 0):
        assert "added" in stepper.answer_change(position)
    assert len(written) == 3


def test_a_step_is_pickled_with_its_programs(start):
    step = start.split("j", 2).split("i", 2).steps[1]
    copy = pickle.loads(pickle.dumps(step))
    assert (copy.name, str(copy.before), str(copy.after)) == (step.name, str(step.before), str(step.after))


def test_the_outline_keeps_its_indentation_in_an_exported_notebook(start):
    exported = str(BeautifulSoup(start._repr_mimebundle_()["text/html"], "html.parser"))
    assert start.outline in BeautifulSoup(exported, "html.parser").get_text()


def test_the_outline_has_only_the_parentheses_of_a_sum_that_matter():
    function = define("def kernel(a):\n  a[0] = a[1] + a[2] - a[3] - (a[4] - a[5])")
    assert "a[1] + a[2] - a[3] - (a[4] - a[5])" in tl.Schedule(tl.from_python(function, np.zeros(6))).outline


def test_the_outline_tells_apart_two_arrays_of_one_name_as_steps_do():
    function = define("""
        def kernel(a):
            t = np.zeros(4)
            t[a[0]] = 1
            a[1] = t[a[2]]
            t = np.zeros(5)
            t[a[1]] = 2
            a[3] = t[a[2]]
    """)
    schedule = tl.Schedule(tl.from_python(function, np.zeros(4, np.uint8)))
    assert schedule.arrays == ["a", "t", "t#2"]
    assert "t: f64[4]" in schedule.outline and "t#2: f64[5]" in schedule.outline


def test_the_outline_spells_a_test_for_nan():
    module = tl.parse("""func.func @main(%x: f32, %flag: memref<i1>) {
      %is_nan = arith.cmpf uno, %x, %x : f32
      memref.store %is_nan, %flag[] : memref<i1>
      return
    }""")
    assert "isnan(x)" in tl.Schedule(module).outline


def test_a_schedule_in_place_of_a_module_gets_a_hint(start):
    with pytest.raises(tl.Error, match=r"\.module"):
        tl.apply(start, "cse")
    with pytest.raises(tl.Error, match=r"\.module"):
        tl.run(start)
    with pytest.raises(tl.Error, match="two programs"):
        tl.check(start.module)


def test_a_layer_of_a_model_is_converted_to_loops_first():
    def layer(x, w):
        return jnp.maximum(x @ w, 0)

    x, w = np.random.default_rng(0).standard_normal((2, 9, 9), np.float32)
    schedule = tl.Schedule(tl.from_jax(layer, x, w)).auto()
    assert schedule.steps[0].name == "convert-stablehlo-to-affine"
    assert ".cache_reduction(" in str(schedule)
    np.testing.assert_allclose(tl.run(schedule.module, x, w, backend="native"), layer(x, w), atol=1e-5)


def test_a_scratch_array_does_not_tie_the_trips_together():
    function = define("""
        def kernel(a):
            row = np.empty(3)
            for i in range(4):
                for j in range(3):
                    row[j] = 2 * a[i, j]
                a[i, 0] = row[1] + row[2]
    """)
    schedule = tl.Schedule(tl.from_python(function, np.zeros((4, 3)))).parallelize("i")
    assert [step.name for step in schedule.steps] == ["sink-buffers", "parallelize('i')"]
    assert tl.check(schedule)
