import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest
from support import op_names

import tensorlab as tl
from tensorlab.checking.observation import Subject


def chain(length, odd_one):
    """Multiplications by powers of two, apart from one by six."""
    lines = []
    for n in range(length):
        lines += [f"%c{n} = arith.constant {6 if n == odd_one else 2} : i32", f"%p{n} = arith.muli %v{n}, %c{n} : i32"]
        lines.append(f"%v{n + 1} = arith.addi %p{n}, %v{n} : i32")
    return tl.parse("func.func @main(%v0: i32) -> i32 {\n" + "\n".join(lines) + f"\nreturn %v{length} : i32\n}}")


@tl.rule("arith.muli(x, const(c))")
def shift(x, c):
    """Wrong: an even number need not be a power of two."""
    return f"arith.shli(x, {int(c).bit_length() - 1})" if c % 2 == 0 else None


@pytest.fixture
def runs_of(monkeypatch):
    """Counts the runs of programs that have more than this many ops."""
    sizes, observe = [], Subject.observe

    def counting(self, *args, **options):
        sizes.append(len(list(self.module.walk())))
        return observe(self, *args, **options)

    monkeypatch.setattr(Subject, "observe", counting)
    return lambda ops: sum(size > ops for size in sizes)


@pytest.mark.parametrize("odd_one", [0, 77, 199])
def test_the_single_wrong_rewrite_is_found_by_bisection(odd_one, runs_of):
    trace = tl.trace(chain(200, odd_one), ["inline", shift, "cse", "canonicalize"], check=True)
    blame = trace.blame
    assert (blame.step, blame.rule, blame.rewrite) == (trace.steps[1], "shift", odd_one)
    assert trace.verdict.status == blame.verdict.status == blame.example.status == "differ"
    assert op_names(blame.reproducer) == ["arith.constant", "arith.muli"]
    pasted = tl.parse(str(blame.reproducer))
    assert tl.check(pasted, tl.apply(pasted, [shift])).status == "differ"
    assert runs_of(100) < 80


def test_a_sound_pipeline_is_not_blamed():
    trace = tl.trace(chain(5, None), [shift, "cse"], check=True)
    assert trace.verdict
    assert trace.blame is None
    assert tl.trace(chain(5, 2), [shift]).verdict is None


def test_a_pass_that_records_no_rewrites_is_blamed_and_reduced():
    class NoSixes(tl.Mutator):
        def mutate_scalar(self, number):
            return 7 if number == 6 else number

    blame = tl.trace(chain(20, 11), ["cse", NoSixes], check=True).blame
    assert (blame.rule, blame.rewrite) == ("NoSixes", None)
    assert len(op_names(blame.reproducer)) <= 2


def test_a_fault_inside_a_loop_in_a_callee_is_reduced_to_its_ops():
    module = tl.parse("""func.func private @f(%x: f32, %n: index) -> f32 {
      %r = affine.for %i = 0 to %n iter_args(%s = %x) -> f32 {
        %square = arith.mulf %s, %s : f32
        %root = math.sqrt %square : f32
        affine.yield %root : f32
      }
      return %r : f32
    }
    func.func @main(%x: f32, %n: index) -> f32 {
      %r = call @f(%x, %n) : (f32, index) -> f32
      return %r : f32
    }""")
    blame = tl.trace(module, [tl.rule("math.sqrt(arith.mulf(x, x)) -> x")], check=True).blame
    assert op_names(blame.reproducer) == ["arith.mulf", "math.sqrt"]
    assert blame.example.inputs == (-1,)


def test_options_reach_the_check():
    text = "func.func @main(%x: f32) -> f32 { %r = arith.subf %x, %x : f32  return %r : f32 }"
    module, zero = tl.parse(text), tl.rule("arith.subf(x, x) -> 0")
    assert tl.trace(module, [zero], check=True).blame is None
    assert tl.trace(module, [zero], check={"floats": "strict"}).blame.rule == zero.name
    with pytest.raises(tl.Error, match="Did you mean 'floats'"):
        tl.trace(module, [zero], check={"float": "strict"})


def test_steps_are_checked_one_by_one_where_the_first_program_cannot_run():
    module = tl.parse(str(chain(3, 1)).replace("arith.addi %p0, %v0 : i32", '"old.add"(%p0, %v0) : (i32, i32) -> i32'))
    assert tl.trace(module, [tl.rule("old.add(x, y) -> arith.addi(x, y)"), shift], check=True).blame.rule == "shift"


@pytest.mark.slow
def test_blame_on_a_deep_transformer_takes_a_logarithmic_number_of_runs(runs_of):
    class Transformer(nn.Module):
        @nn.compact
        def __call__(self, x):
            for _ in range(12):
                x += nn.MultiHeadAttention(num_heads=2)(nn.LayerNorm()(x))
                x += nn.Dense(16)(nn.gelu(nn.Dense(32)(nn.LayerNorm()(x))))
            return x

    x = jnp.ones((4, 16))
    model = tl.from_jax(Transformer().apply, jax.eval_shape(Transformer().init, jax.random.key(0), x), x)
    target = [op for op in model.walk() if op.name == "stablehlo.add"][150].location

    @tl.rule("stablehlo.add(x, y)")
    def subtract_the_negation(op):
        return "stablehlo.subtract(x, y)" if op.location is target else "stablehlo.subtract(x, stablehlo.negate(y))"

    blame = tl.trace(model, ["inline", subtract_the_negation, "cse"], check=True).blame
    rewrites = blame.step.rewrites
    assert len(rewrites) > 200
    assert rewrites[blame.rewrite].removed[0].location is target
    assert op_names(blame.reproducer) == ["stablehlo.add"]
    assert runs_of(1000) <= 15 * math.log2(len(rewrites))
