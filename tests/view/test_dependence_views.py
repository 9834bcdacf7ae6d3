import base64
import re
from itertools import product
from xml.etree import ElementTree

import pytest

import tensorlab as tl


def relax(a):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            a[i, j] = a[i - 1, j + 1] + a[i, j - 1] + a[i + 1, j]


def totals(x, y, n):
    for i in range(n):
        y[i] = 0
        for k in range(i + 1):
            y[i] += x[k]
    for i in range(n):
        x[i] = y[i]


def rows(starts, x, y):
    for i in range(4):
        for k in range(starts[i], starts[i + 1]):
            y[i] += x[k]


@pytest.fixture(scope="module")
def stencil():
    return tl.from_python(relax, "memref<?x?xf32>")


@pytest.fixture(scope="module")
def triangle():
    return tl.dependences(tl.from_python(totals, "memref<?xf32>", "memref<?xf32>", 3))


def shown(subject):
    bundle = subject._repr_mimebundle_()
    for data in re.findall(r'base64,([^"]+)', bundle["text/html"]):
        ElementTree.fromstring(base64.b64decode(data))
    return bundle["text/plain"].splitlines()


def test_the_table_has_kinds_carriers_and_distances(stencil):
    assert shown(tl.dependences(stencil)) == [
        "@relax has 3 dependences. Loops that must run in order: i, j.",
        "write after read: S1 a[i + 1, j] -> S1 a[i, j], carried by i at (1, 0)",
        "read after write: S1 a[i, j] -> S1 a[i - 1, j + 1], carried by i at (1, -1)",
        "read after write: S1 a[i, j] -> S1 a[i, j - 1], carried by j at (0, 1)",
    ]


def test_the_arrows_are_those_that_a_run_shows(stencil):
    points, wanted = list(product(range(1, 5), repeat=2)), set()
    for i, j in points:
        for other in {(i - 1, j + 1), (i, j - 1), (i + 1, j)}.intersection(points):
            wanted.add((other, (i, j), "read after write") if other < (i, j) else ((i, j), other, "write after read"))
    space = tl.dependences(stencil).space(trips=4)
    assert (list(space.points), set(space.arrows)) == (points, wanted)


def test_a_schedule_is_drawn_as_it_stands(stencil):
    found = tl.dependences(tl.Schedule(stencil).split("j", 2))
    assert [len(found.carried_by(loop)) for loop in ("j_outer", "j_inner")] == [1, 1]
    assert shown(found.space("j_inner", "j_outer", trips=2))[1:] == ["read after write: (0, 1) (1, -1)"]


def test_a_triangle_with_a_size_of_our_choice(triangle):
    space = triangle.space("i", "k", sizes={"n": 3})
    assert space.points == ((0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2))
    assert shown(space) == ["6 iterations of (i, k) with n = 3.", "reduction: (0, 1)"]
    assert shown(triangle.space("i#2", sizes={"n": 0})) == ["0 iterations of (i#2) with n = 0."]


def test_bounds_that_depend_on_data_are_shown_from_zero():
    found = tl.dependences(tl.from_python(rows, "memref<5xi64>", "memref<9xf32>", "memref<4xf32>"))
    assert found.space(trips=2).points == ((0, 0), (0, 1), (1, 0), (1, 1))


def test_the_graph_joins_statements(triangle):
    assert shown(triangle)[0].endswith("Loops that carry only reductions: k. Loops that carry nothing: i, i#2.")
    edges = {(e.source.title[:2], e.target.title[:2], e.kind, e.label) for e in triangle.graph().picture.edges}
    assert {("S1", "S2", "write after write", "y"), ("S2", "S3", "write after read", "x")} <= edges


def test_a_function_without_loops():
    found = tl.dependences(tl.parse("func.func @main() { return }"))
    assert shown(found) == ["@main has 0 dependences."]
    with pytest.raises(tl.Error, match="has no loop"):
        found.space()


@pytest.mark.parametrize(
    ("loops", "options", "message"),
    [
        (["z"], {}, "no loop 'z'"),
        (["k", "i#2"], {}, "two nested ones"),
        (["i", "i"], {}, "two nested ones"),
        ([], {"trips": 99}, "from 1 to 12"),
        ([], {"sizes": {"size": 2}}, "no size 'size'"),
        ([], {"sizes": {"n": "2"}}, "an integer for each name"),
    ],
)
def test_a_bad_request_is_explained(triangle, loops, options, message):
    with pytest.raises(tl.Error, match=message):
        triangle.space(*loops, **options)
