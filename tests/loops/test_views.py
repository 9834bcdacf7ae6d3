import numpy as np
import pytest
from support import op_names

import tensorlab as tl
from tensorlab.ir import Value, f32, index
from tensorlab.ir.affine import Dim
from tensorlab.ir.memory_access import VIEW, IndexMap
from tensorlab.loops import Buffer, Declare, Loop, Store, Var, View, as_expr, listing, read, redirected
from tensorlab.loops.reading.reader import STATEMENTS


@pytest.fixture(scope="module", autouse=True)
def strips():
    """Ops with no meaning of their own, so that they run only once the reader has resolved them."""
    dialect = tl.Dialect("strips")
    memref = {"results": {"view": "memref"}, "traits": "pure"}
    row = dialect.op("row", operands={"source": "memref", "number": "index"}, **memref)
    VIEW[row] = lambda op, sizes, operands: IndexMap(sizes[1:], [operands[0], Dim(0)])
    tail = dialect.op("tail", operands={"source": "memref", "start": "index"}, **memref)
    VIEW[tail] = lambda op, sizes, operands: IndexMap([sizes[0] - operands[0]], [Dim(0) + operands[0]])

    def read_fill(reader, op):
        view, i, value = reader.values.view(op["target"]), Var(Value(index, "i")), reader.env[op["value"]]
        reader.protect([view.buffer])
        store = Store(view.buffer, tuple(view.place([i])), value)
        reader.statements.append(Loop(i.value, as_expr(0), view.shape[0], (store,)))

    fill = dialect.op("fill", operands={"value": "float", "target": "memref"}, effects={"target": "write"})
    STATEMENTS[fill] = read_fill


def function(body):
    return tl.parse(f"""func.func @f(%m: memref<3x4xf32>, %n: index, %at: memref<index>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f32
      {body}
      return
    }}""")


def run(module, n=0, backend="reference"):
    m = np.zeros((3, 4), np.float32)
    tl.run(
        tl.apply(module, "raise-to-affine") if backend == "reference" else module, m, n, np.array(2), backend=backend
    )
    return m.tolist()


TAIL_OF_ROW = """
      %row = "strips.row"(%m, %c1) : (memref<3x4xf32>, index) -> memref<4xf32>
      %any = memref.cast %row : memref<4xf32> to memref<?xf32>
      %tail = "strips.tail"(%any, %c1) : (memref<?xf32>, index) -> memref<?xf32>"""


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_an_op_with_a_row_in_the_view_interface_becomes_subscripts(backend):
    module = function(f"""{TAIL_OF_ROW}
      %size = memref.dim %tail, %c0 : memref<?xf32>
      scf.for %i = %c0 to %size step %c1 {{
        %x = memref.load %row[%i] : memref<4xf32>
        %y = arith.addf %x, %one : f32
        memref.store %y, %tail[%i] : memref<?xf32>
      }}""")
    assert listing(read(module["f"]).body) == "for i in range(3):\n    m[1, i + 1] = m[1, i] + 1"
    assert run(module, backend=backend) == [[0] * 4, [0, 1, 2, 3], [0] * 4]


def test_a_subscript_outside_a_view_is_an_error_even_inside_its_buffer():
    module = function(f"{TAIL_OF_ROW}\n memref.store %one, %tail[%n] : memref<?xf32>")
    assert run(module, 2)[1] == [0, 0, 0, 1]
    with pytest.raises(tl.RunError, match="bounds"):
        run(module, -1)


def test_a_view_stays_where_it_is_when_the_memory_that_placed_it_changes():
    module = function("""%k = memref.load %at[] : memref<index>
      %row = "strips.row"(%m, %k) : (memref<3x4xf32>, index) -> memref<4xf32>
      memref.store %c0, %at[] : memref<index>
      memref.store %one, %row[%c1] : memref<4xf32>""")
    assert run(module) == [[0] * 4, [0] * 4, [0, 1, 0, 0]]


def test_an_op_with_a_row_of_statements_becomes_a_loop():
    module = function(f'{TAIL_OF_ROW}\n "strips.fill"(%one, %tail) : (f32, memref<?xf32>) -> ()')
    assert "affine.for" in op_names(tl.apply(module, "raise-to-affine"))
    assert run(module)[1] == [0, 1, 1, 1]


def test_an_op_that_takes_a_view_whole_keeps_it_and_writes_its_buffer():
    module = function(f"{TAIL_OF_ROW}\n linalg.fill ins(%one : f32) outs(%tail : memref<?xf32>)")
    nest = read(module["f"])
    assert nest.body[0].writes == {nest.arguments[0]}
    assert {"strips.row", "strips.tail", "linalg.fill"} <= set(op_names(tl.apply(module, "raise-to-affine")))


def test_redirecting_moves_loads_stores_the_declaration_and_promises():
    two, three, i = as_expr(2), as_expr(3), Var(Value(index, "i"))
    old, new = Buffer("old", f32, (two, three)), Buffer("new", f32, (three, two))
    body = Declare(old), Loop(i.value, as_expr(0), three, (Store(old, (as_expr(0), i), old[1, i]),), no_deps=(old,))
    moved = redirected(body, {old: View(new, old.shape, lambda at: at[::-1])})
    assert listing(moved) == "new: f32[3, 2]\nfor i in range(3):\n    new[i, 0] = new[i, 1]"
    assert moved[1].no_deps == (new,)
