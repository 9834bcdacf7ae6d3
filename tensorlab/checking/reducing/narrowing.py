"""Edits of the pipeline: fewer steps, fewer rules in a set, and fewer passes in a command."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from tensorlab.checking.external import Tool, external_pass
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.rewrite import Pass, RuleSet, steps_of

_OPTIMISER = re.compile(r".*-opt(-[\d.]+)?(\.exe)?")
"""Only in the command of a tool such as `mlir-opt` is a flag known to be safe to leave out."""
_FLAG = re.compile(r"--?\w")
_PIPELINE = re.compile(r"--?pass-pipeline=|[\w.]+\(")
_PASS = re.compile(r"(?<=[(,])\s*[\w-]+\s*(?:\{[^{}]*\})?\s*(?=[,)])|\{[^{}]*\}")


def _without_steps(case: Case, places: Sequence[int]) -> Iterator[Case]:
    yield replace(case, steps=tuple(step for at, step in enumerate(case.steps) if at not in places))


def _lesser(step: Pass) -> Iterator[Pass]:
    """The step without each one of its parts."""
    for at in range(len(step.rules)) if len(step.rules) > 1 else ():
        yield from steps_of(RuleSet([*step.rules[:at], *step.rules[at + 1 :]]))
    if isinstance(tool := step.run, Tool) and _OPTIMISER.fullmatch(Path(tool.words[0]).name):
        yield from (external_pass(words, timeout=tool.timeout) for words in _shorter_commands(tool.words))


def _shorter_commands(words: Sequence[str]) -> Iterator[list[str]]:
    for at, (word, following) in enumerate(pairwise([*words[1:], "--end"]), 1):
        if _PIPELINE.match(word):
            yield from ([*words[:at], each, *words[at + 1 :]] for each in _shorter_pipelines(word))
        elif _FLAG.match(word) and _FLAG.match(following):  # Otherwise the next word is its value.
            yield [*words[:at], *words[at + 1 :]]


def _shorter_pipelines(text: str) -> Iterator[str]:
    for found in _PASS.finditer(text):
        if not found[0].startswith("{"):
            rest = text[: found.start()] + text[found.end() :]
            while (tidy := re.sub(r"(?<=[(,])\s*(?:,|[\w.]+\(\))|,\s*(?=\))", "", rest, count=1)) != rest:
                rest = tidy
            yield rest


def _parts(case: Case) -> list[tuple[int, Pass]]:
    return [(at, lesser) for at, step in enumerate(case.steps) for lesser in _lesser(step)]


def _without_a_part(case: Case, sites: Sequence[tuple[int, Pass]]) -> Iterator[Case]:
    [(at, lesser)] = sites
    yield replace(case, steps=(*case.steps[:at], lesser, *case.steps[at + 1 :]))


STEPS = Edit("Narrowing the pipeline", lambda case: range(len(case.steps)), _without_steps)
PARTS = Edit("Narrowing the pipeline", _parts, _without_a_part, in_chunks=False)
