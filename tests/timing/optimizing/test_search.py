"""The search's logic, on a made-up device with a clock of its own. Nothing is compiled."""

import gc
import weakref
from collections import Counter
from itertools import pairwise

import jax
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.checking.progress import Progress
from tensorlab.passes.stablehlo.sites import site_of
from tensorlab.timing.optimizing.alternatives import NATIVE, TABLE, Alternative, own_alternatives
from tensorlab.timing.optimizing.budget import Budget
from tensorlab.timing.optimizing.candidates import Change, Plan, Recipe
from tensorlab.timing.optimizing.duels import duel, judged
from tensorlab.timing.optimizing.search import DifferenceError, Search
from tensorlab.timing.optimizing.shares import shares_of
from tensorlab.timing.profiles import Cost, Profile, Stage
from tensorlab.timing.results import Timing

LAYERS = next(each for each in TABLE if isinstance(each, Alternative) and each.name == NATIVE)
WIDTHS = 8, 16, 32, 8
A, B, C = SITES = [f"product:4x{a}*{a}x{b}" for a, b in pairwise(WIDTHS)]


@pytest.fixture(scope="module")
def model():
    lines, weights = [], []
    for at, (a, b) in enumerate(pairwise(WIDTHS)):
        weights.append(f"%w{at}: tensor<{a}x{b}xf32>")
        types = f"(tensor<4x{a}xf32>, tensor<{a}x{b}xf32>) -> tensor<4x{b}xf32>"
        lines.append(
            f'%y{at} = stablehlo.dot_general %x{at}, %w{at}, contracting_dims = [1] x [0] : {types} loc("l{at}/dot")'
        )
        lines.append(f'%x{at + 1} = stablehlo.tanh %y{at} : tensor<4x{b}xf32> loc("l{at}/tanh")')
    head = f"func.func @main(%x0: tensor<4x8xf32>, {', '.join(weights)}) -> tensor<4x8xf32>"
    return tl.parse("\n".join([head + " {", *lines, "return %x3 : tensor<4x8xf32> }"]))


class Runner:
    def __init__(self, lab, seconds):
        self.lab, self.seconds = lab, seconds

    def sample(self, calls):
        seconds = self.seconds * self.lab.rng.lognormal(0, self.lab.noise)
        self.lab.now += calls * seconds
        return seconds

    def timing(self, samples, calls):
        return Timing("", tuple(samples), calls)


class Lab:
    """A product takes 10 ms, or what `native` says if it is in a layer. `extra` gives the time of other ops."""

    def __init__(self, native, extra=(), noise=0.005, compiling=2.0, fault=None):
        self.native, self.extra, self.compiling, self.fault = native, dict(extra), compiling, fault
        self.now, self.noise, self.rng, self.compiled = 0.0, noise, np.random.default_rng(0), []

    def search(self, module, seconds=100, own=()):
        self.budget = Budget(seconds, Progress(), lambda: self.now)
        self.original = Runner(self, self.seconds(module))
        self.now += self.compiling
        search = Search(module, [*own_alternatives(own), LAYERS], self, self.budget)
        search.run()
        return search

    def seconds(self, module):
        plain = {site_of(op) for op in module["main"].walk()}
        products = sum(0.01 if site in plain else self.native[site] for site in SITES)
        return products + sum(self.extra.get(op.name, 0) for op in module.walk())

    def checked(self, module):
        self.budget.report("Compiling")
        self.now += self.compiling
        self.compiled.append(weakref.ref(module))
        if self.fault:
            self.fault(self)
        return Runner(self, self.seconds(module))

    def profile(self, module, runner):
        self.budget.report("Profiling")
        stages = tuple(Stage((f"l{at}",), None, at, Cost(0.01)) for at in range(3))
        return Profile(module, stages, runner.seconds, "", "")


def pipeline(search):
    return [step.spelling for step in search.best.candidate.steps] if search.result is not search.module else []


def statuses(search):
    return [each.status for each in search.attempts]


def test_an_alternative_that_wins_everywhere_is_kept_whole(model):
    search = Lab(dict.fromkeys(SITES, 0.005)).search(model)
    assert pipeline(search) == [NATIVE] and statuses(search) == ["kept", "slower", "slower", "slower"]
    assert search.attempts[0].speedup == pytest.approx(2, rel=0.02)
    assert search.ending == "Nothing was left to try." and search.budget.spent < 20
    assert search.profile.module is search.result


def test_a_site_where_it_loses_is_taken_away(model):
    search = Lab({A: 0.002, B: 0.015, C: 0.002}).search(model)
    assert pipeline(search) == [f"{NATIVE}{{at={A},{C}}}"]
    assert [each.change for each in search.attempts if each.status == "kept"] == [NATIVE, f"no {NATIVE} at {B}"]


def test_a_site_where_it_wins_is_found_though_it_loses_overall(model):
    search = Lab({A: 0.02, B: 0.004, C: 0.02}).search(model)
    assert pipeline(search) == [f"{NATIVE}{{at={B}}}"]
    assert tl.structural_equal(tl.apply(model, pipeline(search)), search.result)


@pytest.mark.parametrize("noise", [0.005, 0.1, 0.5])
def test_noise_wins_nothing(model, noise):
    search = Lab(dict.fromkeys(SITES, 0.01), noise=noise).search(model)
    assert search.result is model and "kept" not in statuses(search)


def test_gains_that_are_too_small_alone_are_tried_together(model):
    def replacing(width):
        @tl.rule("stablehlo.tanh", name=f"sine{width}")
        def replace(op, builder):
            return builder.stablehlo.sine(*op.operands) if op.result.type.shape[1] == width else None

        return replace

    lab = Lab(dict.fromkeys(SITES, 0.02), {"stablehlo.tanh": 0.0006}, noise=0.0001)
    search = lab.search(model, own=[replacing(width) for width in WIDTHS[:3]])
    assert statuses(search)[:3] == ["within noise"] * 3
    assert pipeline(search) == ["sine8", "sine16", "sine32"]


@pytest.mark.parametrize("seconds", [3, 5, 7, 9, 12])
def test_the_whole_search_ends_in_time(model, seconds):
    search = Lab({A: 0.002, B: 0.015, C: 0.002}).search(model, seconds)
    assert search.budget.spent <= seconds and search.ending == "The time ran out."
    assert (search.result is model) == (seconds == 3)


def test_a_slow_model_is_judged_by_few_rounds(model):
    lab = Lab(dict.fromkeys(SITES, 0.01), {"stablehlo.tanh": 2, "stablehlo.sine": 1})
    search = lab.search(model, own=tl.rule("stablehlo.tanh(x) -> stablehlo.sine(x)"))
    assert statuses(search)[0] == "kept" and search.result is not model and search.budget.spent <= 100


@pytest.mark.parametrize(("at", "kept"), [(1, []), (2, [NATIVE])])
def test_an_interrupt_gives_the_best_so_far(model, at, kept):
    def interrupt(lab):
        if len(lab.compiled) == at:
            raise KeyboardInterrupt

    search = Lab(dict.fromkeys(SITES, 0.005), fault=interrupt).search(model)
    assert pipeline(search) == kept and search.ending == "It was interrupted."


def test_a_win_that_does_not_repeat_is_not_handed_back(model):
    def change_of_fortune(lab):
        lab.original.seconds = 0.03 if len(lab.compiled) == 1 else 0.01

    search = Lab(dict.fromkeys(SITES, 0.005), fault=change_of_fortune).search(model)
    assert search.result is model and "kept" not in statuses(search) and "no faster" in search.ending


def raising(error):
    def fault(lab):
        raise error

    return Lab(dict.fromkeys(SITES, 0.005), fault=fault)


@pytest.mark.parametrize(
    ("error", "status"), [(DifferenceError("why"), "different results"), (tl.UnsupportedError("why"), "failed")]
)
def test_a_candidate_that_differs_or_cannot_run_is_recorded(model, error, status):
    search = raising(error).search(model)
    assert search.result is model and {(x.status, x.problem) for x in search.attempts} == {(status, "why")}


def test_a_fault_of_ours_is_not_hidden(model):
    with pytest.warns(RuntimeWarning, match="without stablehlo-native-layers.*invalid"):
        assert raising(tl.VerifyError("invalid")).search(model).result is model
    with pytest.raises(ZeroDivisionError):
        raising(ZeroDivisionError()).search(model)


def test_only_the_best_candidate_stays_alive(model):
    lab = Lab({A: 0.002, B: 0.015, C: 0.002})
    search = lab.search(model)
    gc.collect()
    assert len(lab.compiled) > 3 and [each() for each in lab.compiled if each()] == [search.result]


def test_a_site_overrules_its_kind_until_the_kind_is_set_again(model):
    plan = Plan().changed([Change(LAYERS), Change(LAYERS, B, False)])
    assert plan.at(LAYERS, model) == f"{A},{C}"
    assert plan.changed([Change(LAYERS, "product")]).at(LAYERS, model) == ""
    assert plan.changed([Change(LAYERS, "product", False)]).at(LAYERS, model) is None


def test_a_form_takes_a_site_from_its_rivals_and_leaves_its_products_to_xla():
    def layers(x, kernel, w):
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME") @ w

    module = tl.from_jax(layers, *(np.ones(shape, np.float32) for shape in [(1, 4, 8, 8), (4, 4, 3, 3), (8, 5)]))
    recipe = Recipe(module, TABLE)
    small, large = (each for each in recipe.alternatives if "winograd" in each.name)
    candidate = recipe.built(Plan())
    for change in Change(LAYERS), Change(small, "convolution"), Change(large, "convolution"):
        candidate = recipe.after(candidate, (change,))
    assert large in candidate.acting and small not in candidate.acting
    assert [site.endswith("*8x5") for site in candidate.acting[LAYERS]] == [True]


def test_time_is_shared_by_layer_or_else_by_work(model):
    stages = tuple(Stage((f"l{at}",), None, at, Cost(seconds)) for at, seconds in enumerate([6, 1, 1, 2]))
    assert shares_of(model, Profile(model, stages, 1, "", "")) == pytest.approx(
        {A: 0.6, B: 0.1, C: 0.1, "product": 0.8}
    )
    assert shares_of(model, None) == pytest.approx({A: 1 / 7, B: 4 / 7, C: 2 / 7, "product": 1})


def test_duels_seldom_crown_an_equal_and_seldom_miss_a_gain():
    lab = Lab({}, noise=0.1)

    def verdicts(gain):
        pairs = (duel(Runner(lab, 0.02), Runner(lab, 0.02 / gain), 1, 10) for _ in range(100))
        return Counter(judged(old, new).status for old, new in pairs)

    assert verdicts(1)["faster"] <= 2 and verdicts(1.2)["faster"] >= 95
