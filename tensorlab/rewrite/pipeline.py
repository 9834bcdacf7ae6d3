"""Turning what users give as a pipeline into a list of passes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tensorlab import ir
from tensorlab.ir import Error, Module, suggestion
from tensorlab.ir.errors import from_user_code, look_alike
from tensorlab.rewrite.driver import rewrite_greedily
from tensorlab.rewrite.log import Log
from tensorlab.rewrite.registry import Pass, find_pass, passes
from tensorlab.rewrite.rules import Pattern, Rule, RuleSet

Pipeline = Any
"""A string of pass names; a rule, a set of rules or a function from module to module; or a list of those."""

_ITEM = re.compile(r"\s*(?:(?P<anchor>[\w.]+)\s*\(|(?P<name>[\w-]+)\s*(?:\{(?P<options>[^{}]*)\})?|(?P<mark>[,)]))\s*")
_OPTION = re.compile(r"""([\w-]+)(?:=("[^"]*"|'[^']*'|\S*))?""")
_OPTION_READERS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": {"": True, "true": True, "1": True, "false": False, "0": False}.__getitem__,
}


def steps_of(pipeline: Pipeline, namespace: Mapping[str, Any] | None = None) -> list[Pass]:
    """The passes, in order. A name may also be a variable in `namespace`."""
    if isinstance(pipeline, str):
        return [step for name, options in _names_in(pipeline) for step in _named(name, options, namespace or {})]
    if isinstance(pipeline, list | tuple):
        return [step for item in pipeline for step in steps_of(item, namespace)]
    if isinstance(pipeline, Pass):
        return [pipeline]
    if isinstance(pipeline, Pattern):
        raise pipeline.incomplete()
    if isinstance(pipeline, Rule | RuleSet):
        rules = (pipeline,) if isinstance(pipeline, Rule) else pipeline.rules
        return [Pass(pipeline.name, "", partial(_rewrite, rules), rules=rules)]
    if callable(pipeline):
        name = getattr(pipeline, "__name__", type(pipeline).__name__)
        return [Pass(name, "", partial(_call, name, pipeline), function=pipeline)]
    kind = "visitors, which only read" if isinstance(pipeline, ir.Visitor) else f"{type(pipeline).__name__} objects"
    raise Error(f"a pipeline is made of pass names, rules, mutators and functions, not of {kind}.")


def _rewrite(rules: tuple[Rule, ...], module: Module, log: Log) -> Module:
    return rewrite_greedily(module, rules, log)


def _call(name: str, function: Callable[..., Any], module: Module, log: Log) -> Module:
    try:
        is_mutator_class = inspect.isclass(function) and issubclass(function, ir.Mutator)
        result = (function() if is_mutator_class else function)(module)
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
        if item["anchor"] and item["anchor"] != "any" and not ir.find_op(item["anchor"]):
            raise Error(f"'{item['anchor']}(' in a pipeline must name an op. Options go in braces: name{{key=1}}.")
        if item["name"]:
            names.append((item["name"].removeprefix("--"), item["options"] or ""))
        position = item.end()
    if depth:
        raise Error(f"the pipeline {text!r} lacks a ')'.")
    return names


def _is_step(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) or _is_step(item) for item in value)
    return isinstance(value, Pass | Rule | RuleSet) or callable(value)


def _named(name: str, options: str, namespace: Mapping[str, Any]) -> list[Pass]:
    """A user's rule or function hides a built-in pass of the same name. Their other variables do not."""
    found = None if _is_step(namespace.get(name)) else find_pass(name)
    if found:
        if not options.strip():
            return [found]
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
    steps = steps_of(value, {key: other for key, other in namespace.items() if key != name})
    return [replace(steps[0], name=name)] if isinstance(value, Rule | RuleSet) else steps


def _options(found: Pass, text: str) -> dict[str, Any]:
    """`{key=1 flag}`, as keyword arguments of the types that the pass's parameters are annotated with."""
    parameters = inspect.signature(found.run).parameters.values()
    known = {each.name.replace("_", "-"): each for each in parameters if each.kind is each.KEYWORD_ONLY}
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
