"""Passes, their names, and how what a user gives as a pipeline becomes a list of them."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeAlias, cast

from tensorlab import ir
from tensorlab.ir import Error, Module, suggestion
from tensorlab.ir.dialect import dialects_by_pass
from tensorlab.ir.errors import from_user_code, look_alike
from tensorlab.ir.host import host
from tensorlab.ir.scopes import Selection
from tensorlab.rewrite.catalog import Catalog
from tensorlab.rewrite.driver import rewrite_greedily
from tensorlab.rewrite.log import Log
from tensorlab.rewrite.rules import PatternRule, Rule, RuleSet

Pipeline: TypeAlias = "str | Pass | Rule | RuleSet | Callable[[Module], Module] | type[ir.Mutator] | Sequence[Pipeline]"
"""A string of pass names; a pass, rules, a mutator or a function from module to module; or a list of those."""

_ITEM = re.compile(r"\s*(?:(?P<anchor>[\w.]+)\s*\(|(?P<name>[\w-]+)\s*(?:\{(?P<options>[^{}]*)\})?|(?P<mark>[,)]))\s*")
_OPTION = re.compile(r"""([\w-]+)(?:=("[^"]*"|'[^']*'|\S*))?""")
_OPTION_READERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": {"": True, "true": True, "1": True, "false": False, "0": False}.__getitem__,
}


@dataclass(frozen=True, repr=False)
class Pass:
    """A named transformation of a module. `run(module, log, **options)` gives the new module."""

    name: str
    """What pipelines and traces call it."""
    doc: str
    """Its documentation."""
    run: Callable[..., Module]
    options: str = ""
    rules: tuple[Rule, ...] = ()
    """Those that it applies, if it was given as rules."""
    function: Callable[..., object] | None = None
    """What it calls, if it was given as a function or a mutator."""
    code: str = ""
    """A Python expression for it, where there is one."""
    pipeline: Pipeline | None = None
    """What it stands for, if a dialect has named it."""
    within: Selection | None = None
    """The layers to which `run` confines it."""

    @property
    def spelling(self) -> str:
        """As in a pipeline: `name{key=value}`."""
        return f"{self.name}{{{self.options}}}" if self.options else self.name

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The options that it takes, by their names in a pipeline."""
        parameters = inspect.signature(self.run).parameters.values()
        return {each.name.replace("_", "-"): each for each in parameters if each.kind is each.KEYWORD_ONLY}

    def __repr__(self) -> str:
        return f"<Pass {self.name}>"


@cache
def _built_in(name: str) -> Pass:
    function = cast(Callable[..., Module], host().load_pass(name))
    return Pass(name, inspect.getdoc(function) or "", function, code=repr(name))


def _of_dialect(name: str, dialect: ir.Dialect) -> Pass:
    """Its pipeline is read when it is used, so it may name passes that come later."""
    pipeline = dialect.passes[name]
    doc = pipeline.__doc__ if inspect.isfunction(pipeline) or inspect.isclass(pipeline) else None
    doc = inspect.cleandoc(doc or f"A pass of the dialect '{dialect.name}'.")
    return Pass(name, doc, partial(_in_turn, pipeline), pipeline=[pipeline])


def find_pass(name: str) -> Pass | None:
    if name in host().passes:
        return _built_in(name)
    dialect = dialects_by_pass().get(name)
    return _of_dialect(name, dialect) if dialect else None


def passes() -> Catalog[Pass]:
    """All passes, those of your own dialects included, by name."""
    named = {name: _of_dialect(name, dialect) for name, dialect in dialects_by_pass().items()}
    return Catalog("passes", named | {name: _built_in(name) for name in host().passes})


def steps_of(
    pipeline: Pipeline, namespace: Mapping[str, object] | None = None, inside: tuple[str, ...] = ()
) -> list[Pass]:
    """The passes, in order. A name may also be a variable in `namespace`. `inside` are the passes being expanded."""
    if isinstance(pipeline, str):
        pairs = _names_in(pipeline)
        return [step for name, options in pairs for step in _named(name, options, namespace or {}, inside)]
    if isinstance(pipeline, list | tuple):
        return [step for item in pipeline for step in steps_of(item, namespace, inside)]
    if isinstance(pipeline, Pass):
        return [pipeline] if pipeline.pipeline is None else _expanded(pipeline.name, pipeline.pipeline, inside)
    if isinstance(pipeline, PatternRule):
        pipeline.require_replacement()
    if isinstance(pipeline, Rule | RuleSet):
        rules = (pipeline,) if isinstance(pipeline, Rule) else pipeline.rules
        return [Pass(pipeline.name, "", partial(_rewrite, rules), rules=rules)]
    if callable(pipeline):
        name = getattr(pipeline, "__name__", type(pipeline).__name__)
        return [Pass(name, "", partial(_call, name, pipeline), function=pipeline)]
    kind = "visitors, which only read" if isinstance(pipeline, ir.Visitor) else f"{type(pipeline).__name__} objects"
    raise Error(f"a pipeline is made of pass names, rules, mutators and functions, not of {kind}.")


def _expanded(name: str, pipeline: Pipeline, inside: tuple[str, ...]) -> list[Pass]:
    """The steps of a dialect's pass, so that a trace shows each. An only step takes the name, unless it has one."""
    if name in inside:
        raise Error(f"'{name}' names itself, so it would never end.")
    try:
        steps = steps_of(pipeline, inside=(*inside, name))
    except Error as error:
        raise Error(f"in the pass '{name}': {error.message}") from None
    is_nameless = len(steps) == 1 and steps[0].name not in host().passes
    return [replace(steps[0], name=name)] if is_nameless else steps


def _in_turn(pipeline: Pipeline, module: Module, log: Log) -> Module:
    for step in steps_of(pipeline):
        module = module if log.is_full else step.run(module, log)
    return module


def _rewrite(rules: tuple[Rule, ...], module: Module, log: Log) -> Module:
    return rewrite_greedily(module, rules, log)


def _call(name: str, function: Callable[..., object], module: Module, log: Log) -> Module:
    try:
        is_mutator_class = inspect.isclass(function) and issubclass(function, ir.Mutator)
        result = (cast(ir.Mutator, function()) if is_mutator_class else function)(module)
    except Exception as error:
        raise from_user_code(f"the pass '{name}'", error) from error
    if not isinstance(result, Module):
        hint = " Modules are immutable, so a pass returns the new one." if result is None else ""
        raise Error(f"the pass '{name}' must return a module, not {type(result).__name__}.{hint}")
    return result


def _names_in(text: str) -> list[tuple[str, str]]:
    """Each pass's name and options. MLIR's nesting, `func.func(...)`, is dropped: passes act on all functions."""
    if "->" in text:
        raise Error(f"a pipeline names passes. For a rule, write tl.rule({text.strip()!r}).")
    names, position, depth = [], 0, 0
    while text[position:].strip():
        item = _ITEM.match(text, position)
        depth += bool(item and item["anchor"]) - bool(item and item["mark"] == ")")
        if not item or depth < 0:
            hint = look_alike(rest := text[position:].strip()) or " Write it as 'cse,inline'."
            raise Error(f"cannot read the pipeline from {rest!r} on.{hint}")
        if item["anchor"] and item["anchor"] != "any" and "." not in item["anchor"]:
            raise Error(f"'{item['anchor']}(' in a pipeline must name an op. Options go in braces: name{{key=1}}.")
        if item["name"]:
            names.append((item["name"].removeprefix("--"), item["options"] or ""))
        position = item.end()
    if depth:
        raise Error(f"the pipeline {text!r} lacks a ')'.")
    return names


def _is_step(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) or _is_step(item) for item in value)
    return isinstance(value, Pass | Rule | RuleSet) or callable(value)


def _named(name: str, options: str, namespace: Mapping[str, object], inside: tuple[str, ...]) -> list[Pass]:
    """A user's rule or function hides a pass of the same name. Their other variables do not."""
    found = None if _is_step(namespace.get(name)) else find_pass(name)
    if found:
        if not options.strip():
            return steps_of(found, inside=inside)
        found = replace(found, run=partial(found.run, **_options(found, options)), options=options.strip())
        return [replace(found, code=repr(found.spelling))]
    if name not in namespace:
        known = [*passes(), *(key for key, value in namespace.items() if _is_step(value))]
        raise Error(f"unknown pass '{name}'.{suggestion(name, known) or ' tl.passes() lists them.'}")
    if options.strip():
        raise Error(f"'{name}' is a variable, and takes no options.")
    value = namespace[name]
    if not isinstance(value, str) and not _is_step(value):
        raise Error(f"the variable '{name}' is a {type(value).__name__}, not a rule, a pass or a pipeline.")
    steps = steps_of(cast(Pipeline, value), {key: other for key, other in namespace.items() if key != name})
    return [replace(steps[0], name=name)] if isinstance(value, Rule | RuleSet) else steps


def _options(found: Pass, text: str) -> dict[str, object]:
    """`{key=1 flag}`, as keyword arguments of the types that the pass's parameters are annotated with."""
    known = found.parameters
    if stray := _OPTION.sub("", text).replace(",", "").strip():
        raise Error(f"cannot read {stray!r} in the options of '{found.name}'. Write them as {{key=1 flag}}.")
    options = {}
    for key, value in _OPTION.findall(text):
        if key not in known:
            raise Error(f"the pass '{found.name}' has no option '{key}'.{suggestion(key, known)}")
        kind = str(known[key].annotation).partition(" |")[0]
        try:
            options[known[key].name] = _OPTION_READERS[kind](value.strip("\"'"))
        except (KeyError, ValueError):
            raise Error(f"the option '{key}' of '{found.name}' takes a value of type {kind}, not {value!r}.") from None
    return options
