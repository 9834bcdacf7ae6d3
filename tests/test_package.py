import ast
import pkgutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from types import ModuleType

import tensorlab as tl


def test_importing_and_rewriting_load_nothing_heavy():
    code = """
import sys, tensorlab as tl
tl.ops(), tl.passes(), tl.apply(tl.parse("%c = stablehlo.constant dense<1> : tensor<i32>"), "canonicalize")
heavy = "jax", "llvmlite", "islpy", "pygraphviz", "IPython", "ipywidgets"
print(*(name for name in heavy if name in sys.modules))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


def sources():
    """The syntax tree of each module, by name."""
    root = Path(tl.__file__).parents[1]
    paths = {".".join(path.relative_to(root).with_suffix("").parts): path for path in root.glob("tensorlab/**/*.py")}
    return {name.removesuffix(".__init__"): ast.parse(path.read_bytes()) for name, path in paths.items()}


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside a function count, and so do those made only for typing."""
    trees, order = sources(), TopologicalSorter()
    for name, tree in trees.items():
        order.add(name)
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                members = [f"{node.module}.{alias.name}" for alias in node.names]
                order.add(name, *(member if member in trees else node.module for member in members))
    assert set(order.static_order()) > trees.keys()


def test_only_the_wiring_imports_by_name():
    """No check of the layers could follow such an import."""
    importers = {
        name
        for name, tree in sources().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if (node.module, alias.name) in (("importlib", "import_module"), ("tensorlab.ir.loading", "load"))
    }
    assert {name for name in importers if not name.startswith("tensorlab.cli")} == {
        "tensorlab.wiring",
        "tensorlab.ir.loading",
    }


def test_no_submodule_hides_a_public_name():
    for module in pkgutil.iter_modules(tl.__path__):
        import_module(f"tensorlab.{module.name}")
    assert [name for name in tl.__all__ if isinstance(getattr(tl, name), ModuleType)] == []


def test_every_public_name_is_documented():
    assert [name for name in tl.__all__ if not getattr(tl, name).__doc__] == []


def test_completion_offers_only_the_public_names():
    assert dir(tl) == tl.__all__


def test_make_bench_runs_every_benchmark():
    """Binder's replay builds an environment, and has a target of its own."""
    root = Path(__file__).parents[1]
    recipe = (root / "Makefile").read_text().partition("\nbench:")[2].partition("\n\n")[0]
    assert [path.name for path in root.glob("benchmarks/*.py") if path.name not in recipe] == ["binder.py"]
