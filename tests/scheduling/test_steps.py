"""Each step on a small nest: what it makes, and that the program still computes what Python does."""

import numpy as np
import pytest
from support.python_programs import define
from support.schedule_programs import assert_runs_as, with_marked_loops_backwards

import tensorlab as tl

KERNELS = {
    "gemm": """
        for i in range(5):
            for j in range(7):
                dot = 0
                for k in range(6):
                    dot += a[i, k] * b[k, j]
                c[i, j] = dot - c[i, j]""",
    "matmul": """
        for i in range(5):
            for j in range(7):
                c[i, j] = 0
                for k in range(6):
                    c[i, j] += a[i, k] * b[k, j]""",
    "stencil": """
        for i in range(1, 7):
            for j in range(7):
                a[i, j] = a[i - 1, j + 1] - b[i, j]""",
    "triangle": """
        for i in range(n):
            for j in range(i + 1):
                c[i, j] += a[j, i]""",
    "pipeline": """
        t = np.empty((6, 7), np.int64)
        for i in range(6):
            for j in range(7):
                t[i, j] = 2 * a[i, j]
        for i in range(1, 7):
            for j in range(6):
                c[i, j] = t[i - 1, j] - t[i - 1, j + 1]""",
    "pair": """
        for i in range(7):
            a[i, 0] = b[i, 0]
            c[i, 0] = b[i, 1]
            b[i + 1, 1] = a[i, 0]""",
    "shifted": """
        t = np.empty(7, np.int64)
        for i in range(7):
            t[i] = a[i, 0] + 1
        for i in range(7):
            a[i, 0] = 0
        for i in range(7):
            c[i, 0] = t[i] + a[i + 1, 0]""",
    "guarded": """
        for i in range(7):
            if i > 1:
                for j in range(7):
                    c[i, j] = a[i - 2, j]""",
    "branches": """
        for i in range(7):
            if b[i, 1] > 0:
                for j in range(7):
                    c[i, j] = a[i, j]
            else:
                a[i, 0] = 1
                for j in range(7):
                    c[i, j] -= a[i, 0]""",
    "flipping": """
        for i in range(7):
            if a[i, 0] > 0:
                for j in range(7):
                    a[i, j] = -1
            else:
                c[i, 0] = 1""",
    "quotient": """
        for i in range(n):
            for j in range(6 // n):
                if i < 4 // n:
                    c[i, j] = a[j, i]""",
    "wedge": """
        for i in range(n):
            for j in range(i):
                for k in range(6 // (n - 1)):
                    c[j, k] += a[i, k]""",
    "scatter": """
        for i in range(7):
            c[b[i, 0], 0] = a[i, 0]""",
    "pivot": """
        for k in range(7):
            for j in range(7):
                a[0, j] += a[0, k] * b[k, j]""",
}
TILED = ".fission('i', before='k').tile('i#2', 'j#2', size=(2, 4)).reorder('k', 'i#2_inner', 'j#2_inner')"


def start(name, sizes="8x8"):
    function = define(f"    def kernel(a, b, c, n):{KERNELS[name]}")
    return function, tl.Schedule(tl.from_python(function, *[f"memref<{sizes}xi64>"] * 3, 7))


def arguments():
    a, b, c = np.random.default_rng(0).integers(-9, 9, (3, 8, 8))
    b[:, 0] = [3, 1, 4, 0, 5, 7, 2, 6]
    return a, b, c, 7


@pytest.mark.parametrize(
    ("name", "steps", "shown"),
    [
        ("stencil", ".split('j', 3)", "for j_inner in range(min(3, -3 * j_outer + 7))"),
        ("stencil", ".split('j', 3, shift=1)", "3 * j_outer + j_inner - 1"),
        ("triangle", ".split('i', nparts=2)", "for i_outer in range(2)"),
        ("stencil", ".merge('i', 'j')", "for i_j in range(42)"),
        ("stencil", ".split('j', 3).separate_tail()", "for j_inner in range(3)"),
        ("guarded", ".separate_tail('i')", "for i in range(2, 7)"),
        ("pivot", ".peel('j', 'k').vectorize('j_head').vectorize('j_tail')", "for j_tail in range(k + 1, 7)"),
        ("gemm", ".reorder('i', 'k', 'j')", "dot[j] += a[i, k] * b[k, j]"),
        ("gemm", ".reorder('k', 'i', 'j')", "dot: i64[5, 7]"),
        ("triangle", ".reorder('j', 'i')", "for i in range(j, n)"),
        ("guarded", ".reorder('j', 'i').parallelize('j')", "j (parallel)"),
        ("triangle", ".reorder(['j', 'i'])", "for i in range(j, n)"),
        ("branches", ".reorder('j', 'i')", "if b[i, 1] <= 0"),
        ("branches", ".tile(['i', 'j#2'], size=3)", "j#2_inner"),
        ("branches", ".fission('i', before='j#2')", "i#2"),
        ("branches", ".move_to('j#2', after='i')", "if b[i, 1] <= 0"),
        ("triangle", ".tile('i', 'j', size=3)", "for j_outer in range(i_outer + 1)"),
        ("stencil", ".permute(['i', 'j'], lambda i, j: (2 * i + j, i)).parallelize('i')", "for i_j in range(2, 19)"),
        ("stencil", ".permute(['i', 'j'], lambda i, j: (i, i + j)).tile('i', 'i_j', size=3)", "i_j_inner"),
        ("gemm", ".fission('i', after='k')", "c[i, j] = dot[i, j] - c[i, j]"),
        ("pipeline", ".fuse('i', 'i#2')", "c[i + 1, j] = t[i, j] - t[i, j + 1]"),
        ("pair", ".swap('S1', 'S2')", "range(7):\nS2"),
        ("pair", ".move_to('S1', after='S2')", "range(7):\nS2"),
        ("matmul", ".move_to('S1', before='i')", "j#2      for j in range(7):\nS1"),
        ("gemm", ".split('i', 5).blend('i_inner')", "dot#5 += a[5 * i_outer + 4, k] * b[k, j]"),
        ("stencil", ".split('j', 3).unroll('j_inner')", "j_inner (unrolled)"),
        ("stencil", ".unroll('j', immediate=True)", "a[i, 6] = a[i - 1, 7] - b[i, 6]"),
        ("gemm", ".vectorize('k').parallelize('i')", "k (vectorized)"),
        ("scatter", ".parallelize('i', no_deps=['c'])", "i (parallel)"),
        ("stencil", ".cache('j', 'a')", "a_cache: i64[2, 8]"),
        ("pipeline", ".cache('j', 't').var_squeeze('t_cache', 0)", "t_cache: i64[7]"),
        ("matmul", ".cache_reduction('k', 'c')", "c_cache += a[i, k] * b[k, j]"),
        ("matmul", f"{TILED}.pack('k', 'b', along='j#2_inner')", "b_packed: i64[6, 4]"),
        ("matmul", f"{TILED}.cache_reduction('k', 'c').pad('j#2_inner').pad('i#2_inner')", "j_inner in range(4)"),
        ("pipeline", ".var_split('t', 1, 4)", "t: i64[6, 2, 4]"),
        ("pipeline", ".var_merge('t', 0)", "t[7 * i + j]"),
        ("pipeline", ".var_reorder('t', [1, 0]).var_unsqueeze('t', 2)", "t: i64[7, 6, 1]"),
        ("pipeline", ".inline('t')", "(a[i - 1, j] * 2) - (a[i - 1, j + 1] * 2)"),
        ("matmul", ".as_matmul('i')", "with loop.matmul(a, b, c)"),
        ("matmul", ".as_matmul('i').cache('k', 'b')", "b_cache: i64[6, 1]"),
    ],
)
def test_a_step_changes_the_nest_and_keeps_its_results(name, steps, shown):
    function, schedule = start(name)
    schedule = eval(f"schedule{steps}")
    assert shown in schedule.outline
    assert_runs_as(function, with_marked_loops_backwards(schedule), arguments())
    replayed = eval(str(schedule), {"tl": tl, "module": schedule.before})
    assert tl.structural_equal(tl.parse(str(schedule.module)), replayed.module)


@pytest.mark.parametrize(
    ("name", "steps", "message"),
    [
        (
            "stencil",
            ".reorder('j', 'i')",
            "cannot reorder('j', 'i'): it would break a read-after-write dependence on 'a': a[i, j] is written at "
            "(i=1, j=1), and a[i - 1, j + 1] is then read at (i=2, j=0). The second would come first.",
        ),
        ("stencil", ".tile('i', 'j', size=3)", "read-after-write dependence on 'a'"),
        ("stencil", ".blend('i')", "read-after-write dependence on 'a'"),
        ("stencil", ".parallelize('i')", "different iterations of 'i'"),
        ("stencil", ".permute(['i', 'j'], lambda i, j: (-i, j))", "dependence on 'a'"),
        ("stencil", ".permute(['i', 'j'], lambda i, j: (2 * i, j))", "determinant 1 or -1"),
        ("stencil", ".permute(['i', 'j'], lambda i, j: (i * j, j))", "multiply them by integers"),
        ("stencil", ".permute(['i', 'j'], lambda i, j: (i * 0.5, j))", "multiply them by integers"),
        ("stencil", ".permute(['j', 'i'], lambda j, i: (i, j))", "as they are nested"),
        ("stencil", ".parallelize('j').cache('S1', 'b').cache('j', 'a').cache('S1', 'q')", "no array is called 'q'"),
        ("scatter", ".vectorize('i')", "promise it with no_deps=['c']"),
        ("scatter", ".parallelize('i', no_deps=['c']).cache('S1', 'c')", "different iterations of 'i'"),
        ("gemm", ".parallelize('k', reductions=False)", "dot is updated at (i=0, j=0, k=0)"),
        ("pair", ".fission('i', before='S3')", "dependence on 'b'"),
        ("pair", ".fission('i', before='S1')", "nothing before 'S1'"),
        ("pair", ".swap('S1', 'S3')", "dependence on 'a'"),
        ("pair", ".move_to('S2', before='i')", "dependence on 'b'"),
        ("shifted", ".fuse('i#2', 'i#3')", "a[i + 1, 0] is then read at (i=0)"),
        ("shifted", ".fuse('i', 'i#3')", "does not come right after"),
        ("shifted", ".inline('t')", "write-after-read dependence on 'a'"),
        ("shifted", ".reorder('i#2', 'i')", "not one inside the other"),
        ("pipeline", ".fuse('i', 'i#2').fuse('j', 'j#2')", "'j' has 7 iterations, and 'j#2' has 6"),
        ("pipeline", ".var_squeeze('t', 0)", "has the size 6"),
        ("pipeline", ".var_reorder('t', [0, 0])", "each of the 2 axes"),
        ("pipeline", ".var_split('a', 0, 2)", "must stay as it is. .cache('i', 'a') gives a local copy"),
        ("pipeline", ".set_mem_type('t', 'disk')", "'heap', 'stack', 'registers'"),
        ("pipeline", ".split('j', 4).pad('j_inner')", "not sure to be in a local"),
        ("pipeline", ".as_matmul('i')", "no matrix product"),
        ("triangle", ".merge('i', 'j')", "depends on 'i'"),
        ("triangle", ".unroll('i')", "no constant length"),
        ("matmul", ".cache_reduction('j', 'c')", "c[i, j] is assigned"),
        ("gemm", ".split('i', 2).split('i_outr', 2)", "Did you mean 'i_outer'?"),
        ("gemm", ".split('i', 0)", "must be an integer from 1"),
        ("gemm", ".split('i', 2.5)", "not 2.5"),
        ("gemm", ".split()", "missing a required argument: 'loop'"),
        ("gemm", ".reorder('i', 'i')", "named twice"),
        ("gemm", ".reorder('j')", "name two loops or more"),
        ("gemm", ".unroll('j', 4)", "The step is unroll(loop, *, immediate=False)"),
        ("gemm", ".cache('a', 'j')", "no loop or statement is called 'a'. That is an array."),
        ("gemm", ".fuse('i', 'j')", "merge joins such loops"),
        ("shifted", ".merge('i', 'i#2')", "fuse joins such loops"),
        ("flipping", ".reorder('j', 'i')", "its body changes 'a'"),
        ("wedge", ".reorder('k', 'i')", "might fail where 'j' has no iterations"),
        ("matmul", ".as_matmul('i').as_matmul('i')", "already"),
    ],
)
def test_a_step_is_refused_with_the_reason(name, steps, message):
    with pytest.raises(tl.ScheduleError) as error:
        eval(f"schedule{steps}", {"schedule": start(name)[1]})
    assert message in str(error.value)


@pytest.mark.parametrize(
    "step",
    ["reorder('j', 'i')", "tile('i', 'j', size=2)", "merge('i', 'j')", "separate_tail('i')"],
)
def test_a_bound_that_might_fail_is_computed_only_where_the_program_computed_it(step):
    function, schedule = start("quotient")
    module = eval(f"schedule.{step}", {"schedule": schedule}).module
    for n in 0, 2:
        assert_runs_as(function, module, (*arguments()[:3], n))


def test_a_parallel_loop_cannot_move_to_where_it_carries_a_dependence():
    function = define("""
        def kernel(a):
            for i in range(1, 5):
                for j in range(1, 5):
                    a[i, j] = a[i - 1, j - 1]
    """)
    schedule = tl.Schedule(tl.from_python(function, np.zeros((5, 5))))
    assert schedule.reorder("j", "i").loops == ["j", "i"]
    with pytest.raises(tl.ScheduleError, match="different iterations of 'j'"):
        schedule.parallelize("j").reorder("j", "i")


def test_extra_trips_may_not_overwrite_what_is_read_later():
    function = define("""
        def kernel(a):
            t = np.zeros(8)
            for i in range(7):
                t[i] = a[i]
            return t[7] + t[0] if a[0] > 0 else 0.0
    """)
    with pytest.raises(tl.ScheduleError, match="'t'"):
        tl.Schedule(tl.from_python(function, np.zeros(8))).split("i", 4).pad("i_inner")


def test_memory_types_choose_the_allocation():
    schedule = start("pipeline")[1]
    assert "memref.alloca" in str(schedule.set_mem_type("t", "registers").module)
    assert "memref.alloca" not in str(schedule.set_mem_type("t", "stack").set_mem_type("t", "heap").module)
    with pytest.raises(tl.ScheduleError, match="picked by data"):
        start("scatter")[1].cache("i", "c").set_mem_type("c_cache", "registers")
