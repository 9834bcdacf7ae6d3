import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import observe
from support.python_programs import define

import tensorlab as tl
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.options import Options


def scalar(type, *lines, result=None):
    """`@main(%x, %y)`, in which `T` stands for the type."""
    text = "func.func @main(%x: T, %y: T) -> R {\n" + "\n".join(lines) + "\nreturn %r : R\n}"
    return tl.parse(text.replace("R", result or "T").replace("T", type))


def refuted(a, b, **options):
    """The verdict, once its counterexample is seen to be one."""
    verdict = tl.check(a, b, **options)
    assert (verdict.status, bool(verdict)) == ("differ", False), verdict.reason
    if not verdict.trial.fault:
        wanted, got = (observe(module, *verdict.inputs, backend="reference") for module in (a, b))
        assert [x.tobytes() for x in wanted] != [x.tobytes() for x in got]
    return verdict


def test_a_swap_of_operands_is_found_with_a_small_counterexample_and_its_op():
    def program(operands):
        return scalar(
            "i32", "%s = arith.addi %x, %y : T", f"%d = arith.subi {operands} : T", "%r = arith.muli %d, %s : T"
        )

    verdict = refuted(program("%x, %y"), program("%y, %x"))
    assert sorted(map(abs, verdict.inputs)) == [0, 1]
    assert (verdict.parting.op.name, verdict.parting.op.location.line) == ("arith.subi", 3)
    assert verdict.parting.got == -verdict.parting.expected


def test_few_inputs_are_all_tried():
    rare = scalar("i5", "%p = arith.muli %x, %y : T", "%r = arith.addi %p, %y : T")
    same = scalar("i5", "%c = arith.constant 1 : T", "%p = arith.addi %x, %c : T", "%r = arith.muli %p, %y : T")
    verdict = tl.check(rare, same)
    assert verdict
    assert "on every input" in verdict.reason


def test_overflow_at_the_edge_of_a_type_is_found():
    halved = ["%two = arith.constant 2 : T", "%d = arith.muli %x, %two FLAGS : T", "%r = arith.divsi %d, %two : T"]
    same = scalar("i64", "%r = arith.ori %x, %x : T")
    refuted(scalar("i64", *(line.replace("FLAGS", "") for line in halved)), same)
    verdict = tl.check(scalar("i64", *(line.replace("FLAGS", "overflow<nsw>") for line in halved)), same)
    assert verdict
    assert verdict.discarded["the first is undefined"] > 0


def test_undefined_behaviour_counts_only_against_the_second_program():
    quotient, one = scalar("i32", "%r = arith.divui %x, %x : T"), scalar("i32", "%r = arith.constant 1 : T")
    assert tl.check(quotient, one)
    assert "divides by zero" in refuted(one, quotient).reason


def test_a_threshold_that_moved_by_nothing_is_found():
    def above(predicate):
        return scalar("f32", "%c = arith.constant 0.7 : T", f"%r = arith.cmpf {predicate}, %x, %c : T", result="i1")

    assert refuted(above("ogt"), above("oge")).inputs[0] == np.float32(0.7)


def test_only_strict_floats_want_the_sign_of_zero_and_nan():
    a = scalar("f32", "%z = arith.constant 0.0 : T", "%r = arith.mulf %x, %z : T")
    b = scalar("f32", "%r = arith.constant 0.0 : T")
    assert tl.check(a, b)
    refuted(a, b, floats="strict")
    assert tl.check(a, a, floats="strict")


@pytest.mark.parametrize("type", ["f16", "f32", "f64"])
def test_reassociation_raises_no_alarm_but_a_small_factor_does(type):
    def total(first, second, factor):
        lines = [f"%k = arith.constant {factor} : T", "%p = arith.mulf %x, %y : T", f"%s = arith.addf {first} : T"]
        return scalar(type, *lines, f"%t = arith.addf %s, {second} : T", "%r = arith.mulf %t, %k : T")

    assert tl.check(total("%p, %x", "%y", 1.0), total("%x, %y", "%p", 1.0))
    off = {"f16": 1.1, "f32": 1.0005, "f64": 1.000000005}[type]
    refuted(total("%p, %x", "%y", 1.0), total("%x, %y", "%p", off))
    assert tl.check(total("%p, %x", "%y", 1.0), total("%x, %y", "%p", off), rtol=0.2)


def test_a_sensitive_network_raises_no_alarm_and_gives_its_counterexample_as_a_pytree():
    def attention(scale, weights, x):
        h = x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)
        return jax.nn.softmax(scale * (h @ weights["q"]) @ (h @ weights["k"]).T) @ x

    args = {"q": jnp.ones((8, 8)), "k": jnp.ones((8, 8))}, jnp.ones((4, 8))
    model, other = (tl.from_jax(lambda *args, s=s: attention(s, *args), *args) for s in (0.5, 0.51))
    rsqrt = tl.rule("stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))")
    assert tl.check(model, tl.apply(model, [rsqrt, "inline,canonicalize,cse"]))
    verdict = tl.check(model, other)
    assert not np.allclose(*(tl.run(m, *verdict.inputs, backend="reference") for m in (model, other)), 1e-5, 0)


GATHER = """func.func @main(%data: memref<?xf32>, %at: memref<?xindex>, %n: index, %out: memref<?xf32>) {
  affine.for %i = 0 to BOUND {
    %j = affine.load %at[%i] : memref<?xindex>
    %v = memref.load %data[%j] : memref<?xf32>
    affine.store %v, %out[%i] : memref<?xf32>
  }
  return
}"""


def test_sizes_and_indices_come_to_respect_the_accesses():
    whole = tl.parse(GATHER.replace("BOUND", "%n"))
    assert tl.check(whole, tl.apply(whole, "lower-affine,convert-scf-to-cf")).trials > 100
    at_most_eight = tl.parse(GATHER.replace("BOUND", "min affine_map<()[s0] -> (s0, 8)>()[%n]"))
    assert refuted(whole, at_most_eight).inputs[2] > 8


def test_a_result_may_stand_against_a_final_memref():
    value = tl.parse("func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> { return %x : tensor<2xi32> }")
    passing = "func.func @main(%x: memref<2xi32>, %out: memref<2xi32>) { COPY\nreturn }"
    assert tl.check(value, tl.parse(passing.replace("COPY", "memref.copy %x, %out : memref<2xi32> to memref<2xi32>")))
    assert tl.check(value, tl.parse(passing.replace("COPY", ""))).status == "differ"


def test_prints_are_compared_across_levels_and_not_shown(capsys):
    source = "def main() { var a = [[1, 2], [3, 4]]; print(transpose(a) * a); print(a); }"
    program = tl.from_toy(source)
    assert tl.check(program, tl.apply(program, "inline,toy-shape-inference,convert-toy-to-affine"))
    assert (
        tl.check(program, tl.from_toy(source.replace("transpose(a)", "a"))).reason == "print 0[1, 0] is 9.0, not 6.0."
    )
    assert "print 1 is missing" in tl.check(program, tl.from_toy(source.replace("print(a);", ""))).reason
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (lambda: scalar("f32", "%r = arith.constant 0x7FC00000 : T"), "nothing but NaN"),
        (lambda: scalar("i32", "%z = arith.constant 0 : T", "%r = arith.divsi %x, %z : T"), "is undefined"),
        (lambda: scalar("i32", '%r = "other.op"() : () -> T'), "cannot run"),
        (lambda: tl.parse("func.func @main(%x: i32) { return }"), "nothing to compare"),
    ],
)
def test_a_check_never_passes_vacuously(program, reason):
    verdict = tl.check(program(), program())
    assert (verdict.status, bool(verdict)) == ("inconclusive", False)
    assert reason in verdict.reason


@pytest.mark.slow
def test_a_program_that_never_ends_is_inconclusive(monkeypatch):
    for module in "experiment", "observation", "trials":
        monkeypatch.setattr(f"tensorlab.checking.{module}.QUICK_STEPS", 2_000)
        monkeypatch.setattr(f"tensorlab.checking.{module}.MAX_STEPS", 50_000)
    loop = "%r = scf.while (%i = %x) : (T) -> T { %t = arith.constant true  scf.condition(%t) %i : T }"
    endless, quick = (
        scalar("i32", loop, "do { ^b(%j: T): scf.yield %j : T }"),
        scalar("i32", "%r = arith.ori %x, %x : T"),
    )
    assert "the first does not finish" in tl.check(endless, quick).reason
    assert "still running" in tl.check(quick, endless).reason


def test_given_inputs_are_the_only_ones_tried():
    total, either = scalar("i32", "%r = arith.addi %x, %y : T"), scalar("i32", "%r = arith.ori %x, %y : T")
    assert tl.check(total, either, inputs=[(1, 2), (4, 8)]).trials == 2
    assert tl.check(total, either, inputs=(3, 1)).status == "differ"


def test_a_seed_gives_the_same_verdict_each_time():
    a, b = scalar("f32", "%r = arith.subf %x, %y : T"), scalar("f32", "%r = arith.divf %x, %y : T")
    assert tl.check(a, b, seed=5).reason == tl.check(a, b, seed=5).reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"floats": "strct"}, "Did you mean 'strict'"),
        ({"rtol": -1}, "not negative"),
        ({"seed": "one"}, "whole number"),
        ({"inputs": 3}, r"write \(x,\)"),
        ({"inputs": (1,)}, "takes 2 arguments"),
        ({"entry": "mian"}, "Did you mean"),
    ],
)
def test_wrong_options_are_explained(options, message):
    program = scalar("i32", "%r = arith.addi %x, %y : T")
    with pytest.raises(tl.Error, match=message):
        tl.check(program, program, **options)


def test_programs_that_take_other_arguments_cannot_be_checked():
    with pytest.raises(tl.Error, match="no arguments suit both"):
        tl.check(*(scalar(type, "%r = arith.addi %x, %y : T") for type in ("i32", "i64")))


@pytest.mark.parametrize(
    ("right", "wrong", "dtype"),
    [
        (lambda x: jnp.where(jnp.tri(8, k=-1), x, -1e9), lambda x: jnp.where(jnp.tri(8, k=-1), -x, -1e9), "float32"),
        (lambda x: (x / 64, x.astype("bfloat16")), lambda x: (x / 63, x.astype("bfloat16")), "float32"),
        (lambda x: jnp.tanh(x) * 5e-5, lambda x: x * 0, "float16"),
        (jnp.trunc, lambda x: x.astype("int32").astype("float32"), "float32"),
    ],
    ids=["a large mask", "a narrow neighbour", "tiny results", "through an integer"],
)
def test_the_tolerance_does_not_hide_a_fault(right, wrong, dtype):
    x = jnp.ones((8, 8), dtype)
    assert tl.check(tl.from_jax(right, x), tl.from_jax(wrong, x)).status == "differ"


def test_the_tolerance_of_a_large_array_stays_useful():
    def times(factor):
        return scalar("tensor<512x1024xbf16>", f"%c = arith.constant dense<{factor}> : T", "%r = arith.mulf %x, %c : T")

    assert tl.check(times(2.0), times(2.5)).status == "differ"


def test_a_sum_that_is_zero_but_for_rounding_raises_no_alarm():
    def centred(first, second):
        lines = ["%h = arith.constant 0.5 : T", "%s = arith.addf %x, %y : T", "%m = arith.mulf %s, %h : T"]
        lines += ["%a = arith.subf %x, %m : T", f"%t = arith.{first} : T", f"%r = arith.{second} : T"]
        return scalar("f32", *lines)

    assert tl.check(centred("subf %y, %m", "addf %a, %t"), centred("addf %a, %y", "subf %t, %m")).status != "differ"


def test_sizes_reach_beyond_the_first_tile():
    capped = "%c = arith.constant 256 : index\n%m = arith.minsi %n, %c : index\naffine.for %i = 0 to %m"
    text = GATHER.replace("affine.for %i = 0 to BOUND", "LOOP")
    assert (
        refuted(*(tl.parse(text.replace("LOOP", loop)) for loop in ("affine.for %i = 0 to %n", capped))).inputs[2] > 256
    )


def test_empty_results_are_no_evidence():
    a, b = (scalar("tensor<0xi32>", f"%r = arith.{op} %x, %y : T") for op in ("addi", "subi"))
    assert "nothing to compare" in tl.check(a, b).reason


def test_affine_rules_may_assume_that_indices_do_not_overflow():
    module = scalar("index", "%r = affine.min affine_map<(d0) -> (d0 + 1, d0 - 1)>(%x)")
    simpler = tl.apply(module, "canonicalize")
    assert simpler is not module
    assert tl.check(module, simpler).discarded["the first is undefined"]


def test_a_tensor_is_not_said_to_part_from_one_store_of_a_loop():
    def filled(x):
        y = np.zeros(3, x.dtype)
        for i in range(3):
            y[i] += x[i]
        return y

    x = np.ones(3, np.float32)
    verdict = tl.check(tl.record(lambda x: x.exp(), x), tl.from_python(filled, x), inputs=(x,))
    assert (verdict.status, verdict.parting) == ("differ", None)


def traced(*functions, shape=(8,), dtype="float32"):
    with jax.enable_x64(dtype == "float64"):
        return [tl.from_jax(function, jax.ShapeDtypeStruct(shape, dtype)) for function in functions]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_rewrite_may_gain_accuracy_but_not_lose_it(dtype):
    exact, rounded = traced(lambda x: jnp.log1p(x * x), lambda x: jnp.log(1 + x * x), dtype=dtype)
    verdict = tl.check(exact, rounded)
    assert verdict.status == "differ"
    assert verdict.error > verdict.tolerance > 0
    assert "tolerance" in repr(verdict)
    assert tl.check(rounded, exact)


def test_a_sum_that_stalls_may_be_mended_but_not_made():
    def stalling(x):
        total = x.dtype.type(0)
        for i in range(len(x)):
            total += x[i]
        return total

    x = np.ones(3000, np.float16)
    loop, whole = tl.from_python(stalling, x), tl.from_python(define("def f(x): return x.sum()"), x)
    assert tl.check(whole, loop, inputs=(x,)).reason == "result 0 is 2.048e+03, not 3e+03."
    assert tl.check(loop, whole, inputs=(x,)).status != "differ"


def test_rounding_across_a_threshold_is_no_difference():
    x = np.float32(np.linspace(0.1, 9, 400))
    a, b = traced(lambda x: x * 0.3 * 0.7 > x * 0.21, lambda x: x * 0.7 * 0.3 > x * 0.21, shape=x.shape)
    assert (np.asarray(tl.run(a, x, backend="reference")) != tl.run(b, x, backend="reference")).any()
    assert tl.check(a, b, inputs=(x,)).status != "differ"


@pytest.mark.parametrize(
    ("guarded", "bare"),
    [
        (lambda x: jnp.where(x != x, 0, x), lambda x: x),
        (lambda x: jnp.where(jnp.isinf(x), 0, x), lambda x: x),
        (lambda x: jnp.where(jnp.isfinite(x), x, 0), lambda x: jnp.where(jnp.isnan(x), 0, x)),
    ],
)
def test_a_program_that_tests_for_nan_or_infinity_is_given_one(guarded, bare):
    assert not np.isfinite(refuted(*traced(guarded, bare)).inputs[0]).all()


def test_a_few_trials_among_many_of_nan_are_too_few():
    (root,) = traced(jnp.sqrt, shape=())
    assert tl.check(root, root, inputs=[(4,)] * 3 + [(-4,)] * 2)
    assert "in 31 of 34 trials" in tl.check(root, root, inputs=[(4,)] * 3 + [(-4,)] * 31).reason


def test_a_network_without_examples_is_not_taken_for_a_blind_one():
    def network(layers, x):
        for w, gain, mean, variance in layers:
            x = jax.nn.relu((jax.lax.conv(x, w, (1, 1), "SAME") - mean) * gain * jax.lax.rsqrt(variance))
        return x.mean((2, 3))

    shapes = [[(64, 64, 3, 3), *[(64, 1, 1)] * 3]] * 12, (1, 64, 4, 4)
    specs = jax.tree.map(lambda s: jax.ShapeDtypeStruct(s, "float32"), shapes, is_leaf=lambda s: isinstance(s[0], int))
    seeing, blind = tl.from_jax(network, *specs), tl.from_jax(lambda p, x: network(p, 0 * x), *specs)
    assert tl.check(tl.parse(str(seeing)), tl.parse(str(blind))).status == "differ"


def test_fixed_arguments_keep_their_values():
    def layer(params, x):
        return x @ params["w"] + params["b"]

    params, x = {"w": np.eye(3, dtype="f"), "b": np.zeros(3, "f")}, np.ones(3, "f")
    a, b = tl.from_jax(layer, params, x), tl.from_jax(lambda params, x: x @ params["w"], params, x)
    assert tl.check(a, b).status == "differ"
    assert all(tl.check(a, b, fixed=fixed) for fixed in ({0: params}, {"params": params}, ["params"], 0))
    verdict = tl.check(a, b, fixed={0: params | {"b": np.float32([0, 0.5, 0])}})
    assert verdict.inputs[0]["b"].tolist() == [0, 0.5, 0]
    wrong = [({"param": params}, "Did you mean"), ({2: x}, "none at 2"), ({0: x}, "structure"), ((params,), "maps")]
    for fixed, message in [*wrong, ({1: np.ones(4)}, "got the shape")]:
        with pytest.raises(tl.Error, match=message):
            tl.check(a, b, fixed=fixed)


def test_a_fixed_integer_leaves_few_enough_inputs_to_try_them_all():
    total, either = scalar("i8", "%r = arith.addi %x, %y : T"), scalar("i8", "%r = arith.ori %x, %y : T")
    assert "on every input" in tl.check(total, either, fixed={"y": 0}).reason


def test_open_sizes_reach_past_a_large_constant():
    text = GATHER.replace("affine.for %i = 0 to BOUND", "LOOP")
    loops = "affine.for %i = 0 to %n", "affine.for %i = 0 to min affine_map<()[s0] -> (s0, 9000)>()[%n]"
    assert refuted(*(tl.parse(text.replace("LOOP", loop)) for loop in loops)).inputs[2] > 9000


def test_other_derivative_rules_are_judged_by_their_gradients():
    stop = jax.lax.stop_gradient
    first, moved, same = traced(lambda x: x * x * stop(x), lambda x: x * stop(x * x), lambda x: stop(x * 1) * x * x)
    verdict = tl.check(first, moved)
    assert verdict.reason.startswith("the gradient of argument 0")
    assert np.shape(verdict.inputs[0]) == (8,)
    assert tl.check(first, same).reason.endswith("So do their gradients.")
    assert "gradients" not in tl.check(first, tl.apply(first, "inline,canonicalize,cse")).reason


def test_a_lost_custom_gradient_of_a_kernel_differs():
    def doubled(x):
        y = np.zeros(3, x.dtype)
        with tl.custom_grad() as d:
            for i in range(3):
                y[i] = 2 * x[i]
            if d.backward:
                for i in range(3):
                    d[x][i] += d[y][i]
        return y

    module = tl.from_python(doubled, np.ones(3, np.float32))
    assert tl.check(module, tl.apply(module, "canonicalize"))
    assert "gradient" in tl.check(module, tl.apply(module, "drop-custom-gradients")).reason


@pytest.mark.parametrize("backend", ["jax", "native"])
def test_the_second_program_can_run_on_another_backend(backend):
    """Only `reference` reports poison, so the verdict shows which backend ran."""
    shifted = scalar("i32", "%s = arith.shli %x, %y : T", "%r = arith.subi %s, %s : T")
    zero = scalar("i32", "%r = arith.constant 0 : T")
    assert tl.check(zero, shifted).status == "differ"
    verdict = tl.check(zero, shifted, backend=backend)
    assert (verdict.status, verdict.backend) == ("agree", backend)
    assert tl.check(zero, scalar("i32", "%r = arith.andi %x, %y : T"), backend=backend).status == "differ"


SWEEPS = """func.func @main(%a: memref<?x200xf64>) {
  %half = arith.constant 0.5 : f64
  affine.for %t = 0 to 40 { affine.for %i = 1 to 199 { affine.for %j = 1 to 199 {
    %x = affine.load %a[%i - 1, %j + 1] : memref<?x200xf64>
    %y = affine.load %a[%i, %j] : memref<?x200xf64>
    %sum = arith.addf %x, %y : f64
    %mean = arith.mulf %sum, %half : f64
    affine.store %mean, %a[%i, %j] : memref<?x200xf64>
  } } }
  return
}"""


def test_loops_that_are_too_large_to_interpret_get_a_verdict():
    rows, columns = "affine.for %i = 1 to 199", "affine.for %j = 1 to 199"
    swapped = SWEEPS.replace(f"{rows} {{ {columns}", f"{columns} {{ {rows}")
    module = tl.parse(SWEEPS)
    assert tl.check(module, tl.parse(swapped)).status == "differ"
    assert tl.check(module, tl.Schedule(module).split("j", 8).module)


def test_short_loops_are_not_analysed_and_long_ones_get_noise_only_in_their_arguments(monkeypatch):
    """Either would cost far more than the runs themselves."""
    small = SWEEPS.replace("to 199", "to 4")
    with monkeypatch.context() as patch:
        patch.setattr("tensorlab.checking.large_loops.nest_for", lambda *args: pytest.fail("analysed"))
        assert Experiment(tl.parse(small), tl.parse(small), Options(), effort=0.01).run()
    for module in "experiment", "observation", "trials":
        monkeypatch.setattr(f"tensorlab.checking.{module}.QUICK_STEPS", 100)
    monkeypatch.setattr("tensorlab.checking.accuracy._Noise.__call__", lambda *args: pytest.fail("disturbed"))
    other = small.replace("arith.addf", "arith.subf")
    assert Experiment(tl.parse(small), tl.parse(other), Options(), shrinks=False).run().status == "differ"


def test_without_a_main_every_public_function_is_checked():
    text = """func.func @f(%x: i8) -> i8 { return %x : i8 }
      func.func @g(%x: i8) -> i8 { %r = arith.OP %x, %x : i8 return %r : i8 }"""
    either, both, total = (tl.parse(text.replace("OP", op)) for op in ("ori", "andi", "addi"))
    assert "all 2 public functions agree" in tl.check(either, both).reason
    verdict = tl.check(either, total)
    assert (verdict.status, verdict.entry) == ("differ", "g")
    assert "no function @g" in tl.check(either, either.with_ops(either.ops[:1])).reason


def test_a_crash_in_a_meaning_is_neither_a_discard_nor_a_difference():
    crashing = tl.Dialect("crashing")
    crashing.op("same", operands={"x": "i8"}, results={"r": "i8"}, traits="pure", run=lambda machine, op, x: {}[0])
    broken = scalar("i8", '%r = "crashing.same"(%x) : (T) -> T')
    with pytest.raises(tl.RunError, match="KeyError"):
        tl.check(scalar("i8", "%r = arith.ori %x, %x : T"), broken)


def test_a_race_is_found_in_loops_that_would_be_compiled():
    racy = SWEEPS.replace("affine.for %j = 1 to 199", "affine.parallel (%j) = (1) to (199)").replace("%i - 1", "%i")
    verdict = tl.check(tl.parse(SWEEPS.replace("%i - 1", "%i")), tl.parse(racy), inputs=(np.ones((200, 200)),))
    assert "race" in verdict.reason


def test_a_result_may_be_left_in_the_argument_that_a_structured_op_writes():
    before = tl.parse("""func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
      %r = linalg.negf ins(%x : tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32> }""")
    after = """func.func @main(%x: memref<4xf32>, %y: memref<4xf32>) {
      linalg.negf ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
      return }"""
    assert tl.check(before, tl.parse(after)).status == "agree"
    assert tl.check(before, tl.parse(after.replace("negf", "abs"))).status == "differ"
