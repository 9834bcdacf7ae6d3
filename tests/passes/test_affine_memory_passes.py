import random

import numpy as np
import pytest
from support import assert_pass, assert_same_results, op_names

import tensorlab as tl

TYPE = "memref<6xi32>"


def function(body, name="main"):
    return f"func.func @{name}(%a: {TYPE}, %b: {TYPE}) {{\n{body}\nreturn\n}}\n".replace(": M", f": {TYPE}")


def loop(*statements):
    return "affine.for %i = 1 to 5 {\n" + "\n".join(statements) + "\n}\n"


def copy(name, source, target):
    return f"%{name} = affine.load {source} : M\naffine.store %{name}, {target} : M"


def arrays():
    return np.arange(6, dtype=np.int32), np.arange(10, 16, dtype=np.int32)


def test_fusion_and_scalrep_remove_a_temporary_buffer():
    loops = loop(copy("x", "%a[%i]", "%t[%i]")) + loop(copy("y", "%t[%i]", "%b[%i]"))
    before = function(f"%t = memref.alloc() : M\n{loops}memref.dealloc %t : M")
    assert_pass("affine-loop-fusion,affine-scalrep", before, function(loop(copy("x", "%a[%i]", "%b[%i]"))), *arrays())


@pytest.mark.parametrize(
    "second",
    [
        loop(copy("y", "%b[%i + 1]", "%a[%i]")),
        loop(copy("y", "%b[4]", "%a[%i]")),
        loop(copy("y", "%b[%i]", "%a[%i]")).replace("to 5", "to 6"),
        loop('"other.effect"() : () -> ()'),
        copy("z", "%b[4]", "%a[0]") + "\n" + loop(copy("y", "%b[%i]", "%a[%i]")),
    ],
    ids=["a later iteration", "a fixed element", "other bounds", "unknown effects", "an access between"],
)
def test_loops_stay_apart_where_fusing_could_change_the_result(second):
    module = tl.parse(function(loop(copy("x", "%a[%i]", "%b[%i]")) + second))
    assert tl.apply(module, "affine-loop-fusion") is module


@pytest.mark.parametrize("write", ["linalg.copy ins(%b : M) outs(%a : M)", "linalg.fill ins(%y : i32) outs(%a : M)"])
def test_a_structured_op_hides_what_its_output_held(write):
    before = f"{copy('x', '%b[0]', '%a[1]')}\n%y = affine.load %b[5] : M\n{write}\n{copy('z', '%a[1]', '%b[2]')}"
    module = tl.parse(function(before))
    assert_same_results(module, tl.apply(module, "affine-scalrep"), *arrays())


def test_a_store_to_another_element_does_not_hide_a_known_one():
    body = [copy("x", "%a[0]", "%b[0]"), copy("y", "%a[1]", "%b[1]"), copy("z", "%b[0]", "%a[2]")]
    module = tl.parse(function("\n".join(body)))
    after = tl.apply(module, "affine-scalrep")
    assert op_names(after).count("affine.load") == 2
    assert_same_results(module, after, *arrays())


def test_a_value_is_forwarded_between_blocks_but_not_out_of_a_region():
    region = f"scf.execute_region {{\n{copy('y', '%a[1]', '%b[1]')}\nscf.yield\n}}"
    rest = [copy("z", "%b[0]", "%a[2]"), copy("w", "%b[1]", "%a[3]")]
    module = tl.parse(function("\n".join([copy("x", "%a[0]", "%b[0]"), region, "cf.br ^next", "^next:", *rest])))
    after = tl.apply(module, "affine-scalrep")
    assert "affine.load %b[0]" not in str(after) and "affine.load %b[1]" in str(after)
    assert_same_results(module, after, *arrays())


def test_the_arguments_of_a_called_function_may_be_the_same_memory():
    body = [copy("x", "%a[0]", "%a[1]"), copy("y", "%a[2]", "%b[1]"), copy("z", "%a[1]", "%a[3]")]
    module = tl.parse(function("\n".join(body), "f") + function(f"call @f(%a, %a) : ({TYPE}, {TYPE}) -> ()"))
    assert tl.apply(module, "affine-scalrep") is module


@pytest.mark.parametrize("pipeline", ["affine-loop-fusion", "affine-scalrep", "affine-loop-fusion,affine-scalrep"])
def test_random_loops_keep_their_meaning(pipeline):
    rng, changed = random.Random(0), 0

    def place(subscripts):
        return f"%{rng.choice('ab')}[{rng.choice(subscripts)}]"

    def statements(subscripts, tag):
        return [copy(f"{tag}{n}", place(subscripts), place(subscripts)) for n in range(rng.randint(1, 2))]

    for _ in range(120):
        inner = ["%i"] * 16 + ["%i + 1", "%i - 1", "2", "5 - %i", "%i floordiv 2"]
        parts = [loop(*statements(inner, "v")) if rng.random() < 0.8 else "\n".join(statements("012", f"s{n}"))
                 for n in range(3)]  # fmt: skip
        module = tl.parse(function("\n".join(parts)))
        after = tl.apply(module, pipeline)
        changed += after is not module
        assert_same_results(module, after, *arrays())
    assert changed > 20


def loops_after_fusion(body):
    after = tl.apply(module := tl.parse(function(body)), "affine-loop-fusion")
    assert_same_results(module, after, *arrays())
    return op_names(after).count("affine.for")


def test_a_loop_may_depend_on_earlier_iterations_unless_it_is_parallel():
    loops = [loop(copy("x", "%a[%i]", "%b[%i]")), loop(copy("y", "%b[%i - 1]", "%a[%i]"))]
    assert loops_after_fusion("".join(loops)) == 1
    assert loops_after_fusion("".join(f"{each} {{loop.parallel}}\n" for each in loops)) == 2


@pytest.mark.parametrize(("kind", "loops"), [("add", 1), ("mul", 2)])
def test_reductions_of_one_kind_fuse(kind, loops):
    update = "%x = affine.load %a[%i] : M\nloop.reduce {} %x into %b[0] : M"
    assert loops_after_fusion(loop(update.format("add")) + loop(update.format(kind))) == loops


def test_a_buffer_that_is_only_reduced_into_goes():
    body = "%t = memref.alloc() : M\n%x = affine.load %a[0] : M\nloop.reduce add %x into %t[0] : M"
    assert op_names(tl.apply(tl.parse(function(body)), "affine-scalrep")) == []
