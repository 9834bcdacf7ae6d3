"""Why a rule of functions did not fire. The search runs again, and then for any ranks and dtypes."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice

from tensorlab.frontends.function_rules.algebra import TooLarge, spelled
from tensorlab.frontends.function_rules.cuts import Cut, cut_around, landmarks_in
from tensorlab.frontends.function_rules.graph import Graph, Node, is_array
from tensorlab.frontends.function_rules.matching import Candidate, Function, Matcher, described
from tensorlab.frontends.function_rules.search import Search
from tensorlab.ir import FloatType, Module, Op, TensorType, Type, counted
from tensorlab.rewrite import Miss

_NUMBER = re.compile(r"-?\b\d[\d.]*(?:e[-+]\d+)?")
_MAX_CANDIDATES, _MAX_TEXT = 2000, 300
_OTHER_AXES, _OTHER_NUMBERS, _OTHER_TYPES, _WHOLE = 1.5, 2.0, 3.0, 4.0
"""Nearer than any other formula, whose likeness is at most 1."""


def misses_of(rule: str, function: Function, pattern: Cut, module: Module) -> list[Miss]:
    nearest: dict[Op, Miss] = {}
    for matcher in Matcher(function, pattern), _ForAnyTypes(function, pattern, _roughly):
        search = Search(matcher, module)
        found = ((op, candidate) for op in module.walk() for candidate in search.candidates(op))
        for op, candidate in islice(found, _MAX_CANDIDATES):
            miss = Miss(rule, op, *_reason(candidate, search))
            nearest[op] = max(nearest.get(op, miss), miss, key=lambda each: each.nearness)
        if any(miss.nearness >= _OTHER_AXES for miss in nearest.values()):
            break
    best = max((miss.nearness for miss in nearest.values()), default=0)
    misses = [miss for miss in nearest.values() if miss.nearness >= 0.95 * best]
    return misses or [_absence(rule, function.name, pattern, module)]


class _ForAnyTypes(Matcher):
    """Tracing the function for every guess would take long, so a formula must first look like the example's."""

    def cuts(self, root: Node) -> Iterator[Cut]:
        for cut in super().cuts(root):
            with suppress(TooLarge):
                if self._outline(cut) == self._outline(self.example):
                    yield cut

    def _outline(self, cut: Cut) -> str:
        return _NUMBER.sub("", spelled(self.form_of(cut), dict.fromkeys(range(len(cut.arguments)), "x")))


def _absence(rule: str, name: str, pattern: Cut, module: Module) -> Miss:
    """The commonest cause is one array more, such as a mask."""
    graph, count, landmarks = Graph(module), len(pattern.arguments), landmarks_in(pattern)
    cuts = [(cut, op) for op in module.walk() for root in graph.add(op) if (cut := cut_around(root.core, landmarks))]
    if cuts and landmarks:
        cut, op = min(cuts, key=lambda each: len(each[0].cone))
        if len(cut.arguments) > count:
            read = f"{len(cut.arguments)} arrays, not {count}: {described([node.type for node in cut.arguments])}"
            return Miss(rule, op, f"this has ops like those of {name}, but reads {read}.")
    ops = ", ".join(counted(number, kind) for kind, number in landmarks.items()) or "arithmetic"
    reason = f"no part of the program has just the ops of {name} ({ops}), on {counted(count, 'array')}."
    return Miss(rule, None, reason, -1)


def _roughly(type: Type) -> Hashable:
    """Ranks above 1 are alike, and so are floats."""
    if not (isinstance(type, TensorType) and is_array(type)):
        return None
    return min(type.rank, 2), isinstance(type.element, FloatType) or type.element


def _reason(candidate: Candidate, search: Search) -> tuple[str, float]:
    name, parameters = search.matcher.function.name, search.matcher.example.arguments
    types = described([node.type for node in candidate.arguments])
    if candidate.is_match:
        if composite := search.obstacle(candidate):
            return f"this computes {name}, but in the middle of the composite {composite['name']!r}.", _WHOLE
        like = described([node.type for node in parameters])
        return f"this computes {name} of {types}, but like= gives other ranks or dtypes: {like}.", _OTHER_TYPES
    pairs = [*zip(candidate.arguments, parameters, strict=True)][::-1]
    names = {candidate.cut.arguments.index(node): str(each.value and each.value.name) for node, each in pairs}
    found, wanted = (spelled(form, names) for form in (candidate.found, candidate.wanted[0]))
    share = len(candidate.cut.arguments) / len(parameters)
    if found == wanted:
        return (
            f"this is like {name}, for {types}, but along other axes or with other constant arrays.",
            _OTHER_AXES * share,
        )
    if _NUMBER.sub("", found) == _NUMBER.sub("", wanted):
        numbers = zip(_NUMBER.findall(found), _NUMBER.findall(wanted), strict=False)
        changes = ", ".join(dict.fromkeys(f"{a} where {name} has {b}" for a, b in numbers if a != b))
        return f"this is like {name}, but has {changes[:_MAX_TEXT] or 'other factors'}.", _OTHER_NUMBERS * share
    found, wanted = (text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…" for text in (found, wanted))
    is_other_gelu = name == "gelu" and "erf" in found and "tanh" in wanted
    hint = " For the exact GELU, write partial(jax.nn.gelu, approximate=False)." * is_other_gelu
    return f"this computes {found}, but {name} is {wanted}.{hint}", SequenceMatcher(None, found, wanted).ratio() * share
