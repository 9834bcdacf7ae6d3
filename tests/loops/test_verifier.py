import dataclasses
import re

import pytest

import tensorlab as tl
from tensorlab import loops
from tensorlab.ir import Value, f32, i1, i64, index
from tensorlab.loops import Buffer, Choice, Declare, Effect, If, Loop, Store, Var, While, as_expr, total, verified
from tensorlab.loops.arithmetic import apply, compare, constant
from tensorlab.loops.verifier import verify

FRAME = loops.read(
    tl.parse("""func.func @f(%a: memref<4xf32>, %n: index, %holds: i1) {
      cf.assert %holds, "it holds"
      return
    }""")["f"]
)
a, n, holds = FRAME.arguments
i, x, t, count = Var(Value(index, "i")), constant(1.0, f32), Buffer("t", f32), Buffer("count", index)
flag, zero = Buffer("flag", i1), as_expr(0)


def loop(*body, stop=n, **fields):
    return Loop(i.value, zero, stop, body, **fields)


def with_body(*body, results=()):
    return dataclasses.replace(FRAME, body=body, results=results)


def test_the_grammar_lists_exactly_the_node_classes_and_their_fields():
    rules = re.findall(r"(\w+)\(((?:[^()]|\([^()]*\))*)\)", loops.__doc__)
    listed = {name: re.findall(r"(\w+):", fields) for name, fields in rules}
    classes = [each for module in (loops.expressions, loops.statements) for each in vars(module).values()]
    fields = {
        each.__name__: [field.name for field in dataclasses.fields(each) if not field.kw_only]
        for each in classes
        if isinstance(each, type) and dataclasses.is_dataclass(each) and each.__module__.startswith("tensorlab.loops")
    }
    assert listed == {name: names for name, names in fields.items() if names}  # The others are base classes.


BROKEN = {
    "uses 'i' outside its scope": [loop(), Store(a, (i,), x)],
    "uses 't' outside its scope": [Store(t, (), x), Declare(t)],
    "uses 'flag' outside its scope": [While((Declare(flag),), flag[()], (Store(flag, (), holds),))],
    "uses 'count' outside its scope": [loop(Declare(count), no_deps=(count,))],
    "declares a local for the second time": [If(holds, (Declare(t),), (Declare(t),))],
    "declares a buffer that is no local": [Declare(a)],
    "takes a variable that is in use": [loop(loop())],
    "has the wrong number of subscripts": [Store(a, (n, n), x)],
    "has a subscript of type i64, not index": [Store(a, (constant(1, i64),), x)],
    "has a size of type i1, not index": [Declare(Buffer("b", f32, (holds,)))],
    "has a term of type f32, not index": [Store(a, (total([(x, 2)]),), x)],
    "has a value of type index, not f32": [Store(a, (n,), n)],
    "has a condition of type index, not i1": [If(n, ())],
    "has a side of type index, not f32": [Store(a, (n,), Choice(holds, x, n))],
    "has a variable or bound of type f32, not index": [loop(stop=x)],
    "has a step that is not positive": [loop(step=as_expr(-1))],
    "has a body that changes its bounds": [Declare(count), loop(Store(count, (), i), stop=count[()])],
    "cannot reduce f32 in that way": [Store(a, (n,), x, "and")],
    "'arith.addi' needs operand": [Store(a, (n,), apply("arith.addi", x, x))],
    "needs an argument for each input": [Effect(FRAME.body[0].op, ())],
    "needs a variable of the type of each result": [Declare(t), FRAME.body[0].replace(results=(t,))],
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_nest_is_refused_as_soon_as_it_is_made(fault):
    with pytest.raises(AssertionError, match=fault):
        with_body(*BROKEN[fault])


def test_a_result_sees_only_the_locals_of_the_outermost_body():
    verify(with_body(Declare(t), results=(t[()],)))
    with pytest.raises(AssertionError, match="uses 't' outside its scope"):
        with_body(loop(Declare(t)), results=(t[()],))


def test_a_bare_body_may_use_names_from_outside_but_not_its_own_too_early():
    body = (If(compare("slt", i, n), (Store(t, (), a[i], "add"),)),)
    assert verified(body) is body
    with pytest.raises(AssertionError, match="uses 't' outside its scope"):
        verified((*body, Declare(t)))
