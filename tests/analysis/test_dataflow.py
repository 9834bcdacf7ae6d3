"""The solver, on flows whose steps are plain strings."""

from operator import and_, or_

from tensorlab.analysis.dataflow import Jump, OneOf, Repeat, Touches, backward, forward, live


def seen(step, state):
    return state | {step}


def test_a_join_decides_between_what_may_and_what_must_have_run():
    flow = ["a", OneOf([["b", "c"], ["c", "d"]]), Repeat("head", "e"), "end"]
    assert forward(flow, frozenset(), seen, or_).before["end"] == {"a", "b", "c", "d", "e", "head"}
    assert forward(flow, frozenset(), seen, and_).before["end"] == {"a", "c", "head"}
    assert backward(flow, frozenset(), seen, and_).after["a"] == {"c", "head", "end"}


def test_what_follows_a_jump_is_not_reached():
    solution = forward(["a", Jump(["c"]), "b", "c"], frozenset(), seen, or_)
    assert "b" not in solution.before and solution.before["c"] == {"a"}


def test_a_read_is_live_around_the_loop_but_not_across_a_write():
    flow = ["first", Repeat("head", ["read", OneOf([Jump(["last"]), "write"]), "next"]), "last"]
    solution = live(flow, {"read": Touches({"x"}), "write": Touches(writes={"x"}), "last": Touches({"y"})})
    assert solution.after["next"] == solution.before["first"] == {"x", "y"}
    assert solution.before["write"] == solution.after["read"] == {"y"}


def test_a_loop_that_never_ends_still_reads():
    assert live(["a", "read", Jump(["read"])], {"read": Touches({"x"})}).after["a"] == {"x"}


def test_the_work_is_not_exponential_in_the_nesting():
    flow, visits = "inner", []
    for depth in range(40):
        flow = Repeat(f"head{depth}", [flow, f"tail{depth}"])
    solution = forward(flow, frozenset(), lambda step, state: visits.append(step) or state | {step}, or_)
    assert len(solution.before["inner"]) == 81 and len(visits) < 81**2
