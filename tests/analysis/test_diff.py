import random

import pytest

import tensorlab as tl


def function(body):
    return tl.parse(f"func.func @main(%x: i32, %y: i32, %n: index) -> i32 {{\n{body}\n}}")


def changes(a, b):
    diff = tl.diff(a, b)
    return [op.name for op in diff.removed], [op.name for op in diff.added]


def chain(kinds):
    lines = [f"%v{n + 1} = arith.{kind} %v{n}, %y : i32" for n, kind in enumerate(kinds)]
    return function("\n".join(["%v0 = arith.xori %x, %y : i32", *lines, f"return %v{len(kinds)} : i32"]))


def test_names_and_numbers_are_no_change():
    a = function("%0 = arith.addi %x, %y : i32\n%1 = arith.muli %0, %x : i32\nreturn %1 : i32")
    b = function("%1 = arith.addi %x, %y : i32\n%product = arith.muli %1, %x : i32\nreturn %product : i32")
    diff = tl.diff(a, b)
    assert not diff and diff.added == diff.removed == []
    assert [diff.pairs[op] for op in a.walk()] == list(b.walk())


def test_shared_ops_that_changed_places_with_their_twins_are_no_change():
    a = function("%0 = arith.addi %x, %y : i32\n%1 = arith.addi %x, %y : i32\nreturn %x : i32")
    main = a["main"]
    first, second, end = main.body.ops
    body = main.regions[0].with_blocks([main.body.with_ops([second, first, end])])
    assert not tl.diff(a, a.with_ops([main.with_regions((body,))]))


@pytest.mark.parametrize("apart", [False, True])
def test_users_of_a_replaced_op_are_no_change(apart):
    a = function(
        "%0 = arith.addi %x, %y : i32\n%1 = arith.addi %x, %y : i32\n%2 = arith.subi %0, %1 : i32\nreturn %2 : i32"
    )
    b = tl.apply(a, "cse")
    diff = tl.diff(a, tl.parse(str(b)) if apart else b)
    assert diff.removed == [a["main"].body.ops[1]] and diff.added == []
    assert list(diff.replacements) == [a["main"].body.ops[1].result]


@pytest.mark.parametrize("operands", ["%y, %x", "%x, %x"])
def test_swapping_or_rewiring_operands_is_a_change_of_that_op_alone(operands):
    a, b = (function(f"%0 = arith.subi {each} : i32\nreturn %0 : i32") for each in ("%x, %y", operands))
    assert changes(a, b) == (["arith.subi"], ["arith.subi"])


def test_a_swap_shows_even_when_the_other_operand_was_replaced():
    a = function("%0 = arith.addi %x, %x : i32\n%1 = arith.subi %0, %y : i32\nreturn %1 : i32")
    b = function("%0 = arith.muli %x, %x : i32\n%1 = arith.subi %y, %0 : i32\nreturn %1 : i32")
    assert changes(a, b) == (["arith.addi", "arith.subi"], ["arith.muli", "arith.subi"])


def test_a_changed_attribute_is_a_change():
    a, b = (function(f"%0 = arith.constant {n} : i32\nreturn %0 : i32") for n in (1, 2))
    assert changes(a, b) == (["arith.constant"], ["arith.constant"])


LOOP = """%c = arith.constant 1 : index
%r = scf.for %i = %c to %n step %c iter_args(%sum = %x) -> i32 {
  %square = arith.muli %y, %y : i32
  %next = arith.addi %sum, %square : i32
  scf.yield %next : i32
}
return %r : i32"""


def test_an_op_that_left_its_loop_is_a_change_and_the_loop_is_not():
    a = function(LOOP)
    b = tl.apply(a, "loop-invariant-code-motion")
    assert changes(a, b) == changes(a, tl.parse(str(b))) == (["arith.muli"], ["arith.muli"])


def test_a_loop_with_other_bounds_keeps_its_body():
    assert changes(function(LOOP), function(LOOP.replace("%c to %n", "%n to %c"))) == (["scf.for"], ["scf.for"])


def test_a_function_with_another_signature_keeps_its_body():
    body = "{\n%0 = arith.addi %x, %x : i32\nreturn %0 : i32\n}"
    a, b = (tl.parse(f"func.func @f({args}) -> i32 {body}") for args in ("%x: i32", "%unused: f32, %x: i32"))
    assert changes(a, b) == (["func.func"], ["func.func"])


def test_a_branch_to_another_block_is_a_change():
    text = '"a.f"() ({{\n"a.br"()[^{}] : () -> ()\n^one:\n"a.x"() : () -> ()\n^two:\n"a.y"() : () -> ()\n}}) : () -> ()'
    assert changes(tl.parse(text.format("one")), tl.parse(text.format("two"))) == (["a.br"], ["a.br"])


def test_edits_far_apart_in_a_repetitive_program_stay_small():
    kinds = ["addi", "muli", "subi"] * 1000
    edited = [*kinds[:700], "andi", *kinds[701:2000], *kinds[2001:]]
    assert changes(chain(kinds), chain(edited)) == (["arith.muli", "arith.subi"], ["arith.andi"])


def test_a_diff_is_empty_exactly_for_equal_programs():
    def program(rng):
        names, lines = ["%x", "%y"], []
        for number in range(rng.randint(1, 3)):
            lines.append(f"%{number} = arith.{rng.choice(['addi', 'subi'])} {rng.choice(names)}, %x : i32")
            names.append(f"%{number}")
        return function("\n".join([*lines, f"return {rng.choice(names[-2:])} : i32"]))

    rng = random.Random(0)
    programs = [program(rng) for _ in range(40)]
    for a in programs:
        for b in programs:
            diff = tl.diff(a, b)
            assert bool(diff) != tl.structural_equal(a, b), f"{a}{b}"
            assert len(list(a.walk())) - len(diff.removed) == len(list(b.walk())) - len(diff.added)


def test_only_modules_are_compared():
    with pytest.raises(tl.Error, match="two modules, not str"):
        tl.diff(function("return %x : i32"), "text")
