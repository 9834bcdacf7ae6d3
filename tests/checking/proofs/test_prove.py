"""`tl.prove` proves what is true and refutes what is false, with each thing that could make a proof wrong."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.symbolic_runs import function

import tensorlab as tl
from tensorlab.checking.proofs.solving import encoding


def same_types(parameters, result, *bodies):
    return [function(parameters, body.replace("; ", "\n"), result) for body in bodies]


def on(type, *bodies, result=None):
    """Functions of `%x` and `%y`, in which `T` stands for their type, and `%0`, `%1` and `%2` are constants."""
    constants = "".join(f"%{n} = arith.constant {n}{'.0' * (type[0] == 'f')} : T; " for n in range(3))
    bodies = [(constants + body).replace("T", type) for body in bodies]
    return same_types(f"%x: {type}, %y: {type}", result or type, *bodies)


def status(programs, floats="close"):
    return tl.prove(*programs, floats=floats).status


RARE = on(
    "i32",
    "%a = arith.constant 1234567 : T; %b = arith.constant 987654321 : T; %p = arith.muli %x, %a : T;"
    " %r = arith.cmpi eq, %p, %b : T",
    "%r = arith.constant false",
    result="i1",
)


@pytest.mark.parametrize("judge", [tl.prove, tl.check])
def test_the_one_input_in_billions_is_found(judge):
    verdict = judge(*RARE)
    assert verdict.status == "differ" and not verdict
    assert int(verdict.inputs[0]) * 1234567 % 2**32 == 987654321


def test_a_proof_says_what_it_covers():
    verdict = tl.prove(
        *on("f32", "%s = arith.addf %x, %y : T; %r = arith.subf %s, %y : T", "%r = arith.mulf %x, %1 : T")
    )
    assert verdict and verdict.status == "proved"
    assert "(f32, f32)" in verdict.reason and "up to rounding and overflow" in verdict.reason
    assert verdict._repr_mimebundle_()["text/plain"].startswith("Proved: the programs agree for all arguments")
    assert pickle.loads(pickle.dumps(verdict)).reason == verdict.reason


@pytest.mark.parametrize(
    ("first", "second", "forwards", "backwards"),
    [
        ("%r = arith.divsi %x, %x : T", "%r = arith.addi %1, %0 : T", "proved", "differ"),
        ("%r = arith.addi %x, %y overflow<nsw> : T", "%r = arith.addi %y, %x : T", "proved", "differ"),
        ("%d = arith.divui %x, %y : T; %r = arith.addi %x, %0 : T", "%r = arith.ori %x, %x : T", "proved", "differ"),
        ("%d = arith.shli %x, %y : T; %r = arith.addi %x, %0 : T", "%r = arith.ori %x, %x : T", "proved", "proved"),
        ("%p = ub.poison : T; %r = arith.andi %p, %0 : T", "%r = arith.addi %0, %0 : T", "inconclusive", "differ"),
        (
            '%c = arith.cmpi ne, %y, %0 : T; cf.assert %c, "zero"; %r = arith.addi %x, %0 : T',
            "%r = arith.ori %x, %x : T",
            "proved",
            "differ",
        ),
        (
            "%c = arith.cmpi ne, %y, %0 : T; %d = arith.divui %x, %y : T; %r = arith.select %c, %d, %x : T",
            "%c = arith.cmpi ne, %y, %0 : T;"
            " %r = scf.if %c -> T { %d = arith.divui %x, %y : T; scf.yield %d : T } else { scf.yield %x : T }",
            "proved",
            "differ",
        ),
        (
            "%m = memref.alloca() : memref<T>; %c = arith.cmpi ne, %y, %2 : T;"
            " scf.if %c { memref.store %x, %m[] : memref<T> }; %r = memref.load %m[] : memref<T>",
            "%r = arith.ori %x, %x : T",
            "proved",
            "differ",
        ),
    ],
)
def test_the_second_program_may_be_more_defined_but_not_less(first, second, forwards, backwards):
    a, b = on("i32", first, second)
    assert (status([a, b]), status([b, a])) == (forwards, backwards)


@pytest.mark.parametrize(
    ("first", "second", "close", "strict"),
    [
        ("%r = arith.addf %x, %0 : T", "%r = arith.mulf %x, %1 : T", "proved", "differ"),
        ("%r = arith.mulf %x, %0 : T", "%r = arith.addf %0, %0 : T", "proved", "differ"),
        ("%r = arith.addf %x, %x : T", "%r = arith.mulf %x, %2 : T", "proved", "proved"),
        ("%r = arith.divf %x, %x : T", "%r = arith.addf %1, %0 : T", "proved", "differ"),
        ("%r = arith.addf %1, %0 : T", "%r = arith.divf %x, %x : T", "differ", "differ"),
        ("%r = arith.mulf %x, %1 : T", "%s = math.sqrt %x : T; %r = arith.mulf %s, %s : T", "differ", "differ"),
        ("%s = math.sqrt %x : T; %r = arith.maxnumf %s, %0 : T", "%r = math.sqrt %x : T", "differ", "differ"),
        ("%c = math.isnan %x : T; %r = arith.select %c, %0, %x : T", "%r = arith.mulf %x, %1 : T", "differ", "differ"),
        (
            "%n = arith.negf %x : T; %r = math.copysign %1, %n : T",
            "%c = arith.cmpf ogt, %x, %0 : T; %m = arith.negf %1 : T; %r = arith.select %c, %m, %1 : T",
            "differ",
            "differ",
        ),
        (
            "%r = arith.mulf %x, %1 : T",
            "%h = arith.truncf %x : T to f16; %r = arith.extf %h : f16 to T",
            "differ",
            "differ",
        ),
    ],
)
def test_floats_are_real_numbers_unless_they_are_strict(first, second, close, strict):
    programs = on("f32", first, second)
    assert (status(programs), status(programs, "strict")) == (close, strict)


def test_a_change_deep_inside_strict_floats_is_proved_by_itself():
    rest = "; %p = arith.mulf %h, %y : T; %q = arith.divf %p, %x : T; %r = arith.addf %q, %h : T"
    assert (
        status(on("f32", "%h = arith.addf %x, %x : T" + rest, "%h = arith.mulf %x, %2 : T" + rest), "strict")
        == "proved"
    )


@pytest.mark.slow
def test_a_loop_is_proved_only_if_every_length_was_followed():
    body = "%t = arith.addi %s, %1 : T; scf.yield %t : T"
    loop = f"%r = scf.for %i = %0 to %x step %1 iter_args(%s = %0) -> T : T {{ {body} }}"
    assert status(on("i5", loop, "%r = arith.maxsi %x, %0 : T")) == "proved"
    capped = "%m = arith.constant 100000000 : T; %p = arith.maxsi %x, %0 : T; %r = arith.minsi %p, %m : T"
    assert "too many values" in tl.prove(*on("i32", loop, capped)).reason


def test_subscripts_that_depend_on_data_may_collide():
    first = "memref.store %x, %m[%i] : memref<4xi8>; memref.store %y, %m[%j] : memref<4xi8>"
    parameters, swapped = "%m: memref<4xi8>, %i: index, %j: index, %x: i8, %y: i8", "; ".join(first.split("; ")[::-1])
    verdict = tl.prove(*same_types(parameters, "", first, swapped))
    assert verdict.status == "differ" and verdict.inputs[1] == verdict.inputs[2]
    assert status(same_types(parameters, "", first, f"{swapped}; {first}")) == "proved"


def test_memory_that_only_one_program_writes_is_compared():
    store = "%x = memref.load %a[] : memref<i8>; memref.store %x, {}[] : memref<i8>"
    parameters = "%a: memref<i8>, %b: memref<i8>"
    assert status(same_types(parameters, "", "", store.format("%b"))) == "differ"
    assert "must not overlap" in tl.prove(*same_types(parameters, "", "", store.format("%a"))).reason


def test_a_race_is_not_proved_away():
    body = "affine.store %x, %m[0] : memref<1xi8>"
    loops = f"affine.for %i = 0 to 2 {{ {body} }}", f"affine.parallel (%i) = (0) to (2) {{ {body} }}"
    assert status(same_types("%m: memref<1xi8>, %x: i8", "", *loops)) == "differ"


def test_an_overflow_in_an_affine_map_is_poison():
    plain, mapped = "%r = arith.muli %x, %2 : T", "%r = affine.apply affine_map<(d0) -> (d0 * 2)>(%x)"
    assert (status(on("index", mapped, plain)), status(on("index", plain, mapped))) == ("proved", "differ")


def test_prints_are_compared_in_order_and_under_their_conditions():
    x, y, end = "vector.print %x : T; ", "vector.print %y : T; ", "%r = arith.addi %0, %0 : T"
    guarded = f"%c = arith.cmpi ne, %x, %2 : T; scf.if %c {{ {x} }}; "
    assert status(on("i32", x + y + end, y + x + end)) == "differ"
    assert status(on("i32", x + end, guarded + end)) == "differ"
    assert status(on("i32", x + end, "%s = arith.xori %x, %0 : T; vector.print %s : T; " + end)) == "proved"


def test_blocks_and_early_exits_are_followed_case_by_case():
    test = "%c = arith.cmpi slt, %x, %y : T; "
    blocks = test + "cf.cond_br %c, ^end(%x : T), ^end(%y : T); ^end(%r: T):"
    early = test + "%r = flow.scope -> T { flow.if %c { flow.return %x : T }; flow.return %y : T }"
    for body in blocks, early:
        assert status(on("i32", body, "%r = arith.minsi %x, %y : T")) == "proved"
        assert status(on("i32", body, "%r = arith.minui %x, %y : T")) == "differ"


def test_a_function_without_a_body_may_be_any_function():
    def program(first, second):
        return tl.parse(f"""
        func.func private @f(i32, i32) -> i32
        func.func @main(%x: i32, %y: i32) -> i32 {{
          %s = arith.addi {first} : i32
          %r = call @f({second}) : (i32, i32) -> i32
          return %r : i32
        }}""")

    assert "must have no effects: @f" in tl.prove(program("%x, %y", "%s, %x"), program("%y, %x", "%s, %x")).reason
    verdict = tl.prove(program("%x, %y", "%s, %x"), program("%x, %y", "%x, %s"))
    assert tl.run(verdict.before, *verdict.inputs, backend="reference") != tl.run(
        verdict.after, *verdict.inputs, backend="reference"
    )


@pytest.mark.parametrize(
    ("outside", "body", "obstacle"),
    [
        ("func.func private @log(i8)", "call @log(%x) : (i8) -> ()", "@log, which has no body"),
        (
            "memref.global @g : memref<i8> = dense<0>",
            "%g = memref.get_global @g : memref<i8>\nmemref.store %x, %g[] : memref<i8>",
            "a global that may change",
        ),
    ],
)
def test_dropping_an_effect_that_a_run_does_not_show_is_not_proved(outside, body, obstacle):
    a, b = (tl.parse(f"{outside}\nfunc.func @main(%x: i8) {{\n{each}\nreturn }}") for each in (body, ""))
    verdict = tl.prove(a, b)
    assert verdict.status == "inconclusive" and obstacle in verdict.reason


def test_an_open_size_is_not_taken_for_a_small_one():
    size = "%0 = arith.constant 0 : index; %{} = tensor.dim %t, %0 : tensor<?xi8>"
    capped = size.format("n") + "; %m = arith.constant 100000000 : index; %r = arith.minsi %n, %m : index"
    verdict = tl.prove(*same_types("%t: tensor<?xi8>", "index", size.format("r"), capped))
    assert verdict.status == "inconclusive" and "leaves sizes open" in verdict.reason


def test_too_large_a_program_is_refused_at_once():
    body = "%m = memref.alloc() : memref<20000000xi8>; %r = arith.constant 0 : i8"
    verdict = tl.prove(
        *same_types(
            "",
            "i8",
            "%r = arith.constant 0 : i8",
            f"{body}; memref.copy %m, %m : T to T".replace("T", "memref<20000000xi8>"),
        )
    )
    assert verdict.status == "inconclusive" and "'memref.alloc' takes the proof past its limit" in verdict.reason


def test_an_op_of_ones_own_needs_nothing_more():
    mine = tl.Dialect("provable")
    declare = {"operands": {"x": "integer"}, "results": {"result": "integer"}, "traits": "pure elementwise same_type"}
    mine.op("size", "", **declare, run=lambda machine, op, x: machine.xp.where(x < 0, -x, x))
    mine.op("size_in_python", "", **declare, run=lambda machine, op, x: -x if x < 0 else x)
    for name in mine.ops:
        own = f'%r = "provable.{name}"(%x) : (T) -> T'
        assert status(on("i32", own, "%r = math.absi %x : T")) == "proved"
        assert status(on("i32", own, "%r = arith.maxsi %x, %0 : T")) == "differ"


def test_a_schedule_is_proved_and_keeps_its_order_only_if_it_does():
    def product(a, b, c):
        for i in range(4):
            for j in range(3):
                for k in range(3):
                    c[i, j] += a[i, k] * b[k, j]

    m = tl.from_python(product, *(np.ones(shape, np.float32) for shape in [(4, 3), (3, 3), (4, 3)]))
    assert tl.prove(tl.Schedule(m).tile("i", "j", size=2), floats="strict")


def test_all_public_functions_are_proved():
    m = tl.parse("".join(str(on("i8", "%r = arith.muli %x, %1 : T")[0]["main"]).replace("main", name) for name in "fg"))
    assert tl.prove(m, tl.apply(m, "canonicalize")).reason.startswith("all 2 public functions agree")


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        (RARE[:1], {}, "two programs"),
        (RARE, {"floats": "exact"}, "'close' or 'strict'"),
        ((RARE[0], "text"), {}, "Module|module"),
        ((RARE[0], function("", "")), {}, "takes 2 arguments"),
    ],
)
def test_bad_arguments_are_refused(args, options, message):
    with pytest.raises(tl.Error, match=message):
        tl.prove(*args, **options)


def test_proofs_may_run_on_several_threads():
    with ThreadPoolExecutor(3) as pool:
        assert {*pool.map(status, [RARE] * 3)} == {"differ"}


def test_an_interrupt_stops_the_solver(monkeypatch):
    job, answers = encoding.Encoding.job, []

    def interrupted(self, conditions, effort, seconds):
        solve = job(self, conditions, 2**31, seconds)

        def run():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            answers.append(solve()[0])

        return run

    monkeypatch.setattr(encoding.Encoding, "job", interrupted)
    masks = (
        "%a = arith.andi %x, %y : T; %o = arith.ori %x, %y : T; %p = arith.muli %a, %o : T; %u = arith.subi %x, %a : T"
    )
    hard = f"{masks}; %v = arith.xori %y, %a : T; %q = arith.muli %u, %v : T; %r = arith.addi %p, %q : T"
    with pytest.raises(KeyboardInterrupt):
        tl.prove(*on("i64", hard, "%r = arith.muli %x, %y : T"))
    assert answers == ["unknown"]
