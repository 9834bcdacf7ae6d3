"""Gives the core its hook to the packages above it. Each of those is imported when it is first needed."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

from tensorlab import dialects, syntax
from tensorlab.ir.host import set_host
from tensorlab.ir.loading import load, loading_jax, uninterrupted
from tensorlab.pass_table import PASSES
from tensorlab.rewrite.provisional import sized_for

if TYPE_CHECKING:
    from tensorlab.checking import Verdict
    from tensorlab.ir import Module
    from tensorlab.rewrite import Rule, Trace
    from tensorlab.view.graph.diagram import Graph
    from tensorlab.view.widgets.base import Widget


class _Packages:
    dialects = tuple(module.name for module in pkgutil.iter_modules(dialects.__path__) if module.name[0] != "_")
    passes = PASSES.keys()

    text = staticmethod(syntax.to_text)
    printed = staticmethod(syntax.printed)
    parse_type = staticmethod(syntax.parse_type)
    compile_syntax = staticmethod(syntax.compile_syntax)

    def load_dialect(self, name: str) -> None:
        load(f"tensorlab.dialects.{name}")

    def load_jax_rules(self, dialect: str) -> None:
        if _has_jax_rules(dialect):
            with loading_jax():
                import_module(f"tensorlab.dialects.{dialect}.jax_rules")

    def load_pass(self, name: str) -> Callable[..., object]:
        module, _, function = PASSES[name].rpartition(".")
        found: Callable[..., object] = getattr(load(f"tensorlab.{module}"), function)
        return found

    def compute(self, module: Module) -> Any:
        with uninterrupted():
            from tensorlab.backends.running import run
        return run(module, backend="reference")

    def extract(self, module: Module, scope: str, entry: str | None) -> Module:
        with uninterrupted():
            from tensorlab.passes.extraction import extract
        return extract(module, scope, entry)

    def graph(self, subject: object, **options: object) -> Graph:
        with uninterrupted():
            from tensorlab.view import graph_of
        return graph_of(subject, **options)

    def widget(self, subject: object, *inputs: object, **options: Any) -> Widget:
        with uninterrupted():
            from tensorlab.view.widgets import widget_of
        return widget_of(sized_for(subject, inputs) if inputs else subject, *inputs, **options)

    def bundle(self, subject: object) -> dict[str, str]:
        with uninterrupted():
            from tensorlab.view import bundle_of
        return bundle_of(subject)

    def save_report(self, trace: Trace, path: str | PathLike[str], rewrites: int) -> None:
        with uninterrupted():
            from tensorlab.view.reports.page import save
        save(trace, path, rewrites=rewrites)

    def check_rules(self, rules: Iterable[Rule], **options: Any) -> Verdict:
        with uninterrupted():
            from tensorlab.checking.rule_check import check_rules
        return check_rules(rules, **options)

    def prove_rules(self, rules: Iterable[Rule], **options: Any) -> Verdict:
        with uninterrupted():
            from tensorlab.checking.proofs.rules.proving import prove_rules
        return prove_rules(rules, **options)


@cache
def _has_jax_rules(dialect: str) -> bool:
    is_folder = dialect in _Packages.dialects and hasattr(load(f"tensorlab.dialects.{dialect}"), "__path__")
    return is_folder and find_spec(f"tensorlab.dialects.{dialect}.jax_rules") is not None


set_host(_Packages())
