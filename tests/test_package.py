import ast
import pkgutil
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from types import ModuleType

import tensorlab as tl


def loaded_by(code, *arguments):
    """The modules that a new process has after running the code."""
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)", *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


HEAVY = {"jax", "ml_dtypes", "llvmlite", "islpy", "pygraphviz", "IPython", "ipywidgets"}


def test_importing_and_rewriting_load_nothing_heavy():
    code = """
import tensorlab as tl
tl.ops(), tl.passes(), tl.apply(tl.parse("%c = stablehlo.constant dense<1> : tensor<i32>"), "canonicalize")"""
    assert loaded_by(code) & HEAVY == set()


def test_opt_loads_only_the_core_and_what_the_program_uses(tmp_path):
    (file := tmp_path / "small.mlir").write_text("""
        func.func @main() -> (f32, i8) {
          %x = arith.constant 0.1 : f32
          %y = arith.mulf %x, %x : f32
          %n = arith.fptosi %y : f32 to i8
          return %y, %n : f32, i8
        }""")
    loaded = loaded_by("from tensorlab.cli import main; assert main() == 0", "opt", file, "--cse", "--canonicalize")
    ours = {name.split(".")[1] for name in loaded if name.startswith("tensorlab.")}
    assert ours == {"ir", "syntax", "rewrite", "dialects", "passes", "pass_table", "frontends", "wiring", "cli"}
    assert loaded & HEAVY == set()


def test_a_narrow_float_finds_its_dtype_when_it_is_first_used():
    code = """
import tensorlab as tl
assert tl.parse("%x = arith.constant 0.1 : bf16").ops[0].attrs["value"].value == 205 / 2048"""
    assert loaded_by(code) & HEAVY == {"ml_dtypes"}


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
        "tensorlab",
        "tensorlab.wiring",
        "tensorlab.ir.loading",
    }


def test_no_submodule_hides_a_public_name():
    for module in pkgutil.iter_modules(tl.__path__):
        import_module(f"tensorlab.{module.name}")
    assert [name for name in tl.__all__ if isinstance(getattr(tl, name), ModuleType)] == []


def test_type_checkers_see_each_public_name_where_it_is():
    imports = [node for node in ast.walk(sources()["tensorlab"]) if isinstance(node, ast.ImportFrom)]
    seen = {(node.module, alias.name) for node in imports for alias in node.names}
    late = {(f"tensorlab.{home}", name) for home, names in tl._HOMES.items() for name in names}
    assert late <= seen
    assert {name for _, name in late} <= set(tl.__all__)


def test_every_public_name_is_documented():
    assert [name for name in tl.__all__ if not getattr(tl, name).__doc__] == []


def test_completion_offers_only_the_public_names():
    assert dir(tl) == tl.__all__


def test_each_benchmark_has_one_place_for_its_figures():
    """`make bench` runs those that a page names."""
    root = Path(__file__).parents[1]
    pages = "".join((root / page).read_text("utf-8") for page in ("docs/performance.md", "benchmarks/README.md"))
    scripts = {path.name for path in root.glob("benchmarks/*.py")} - {"publish.py", "tables.py"}
    assert sorted(re.findall(r"^<!-- (\w+\.py)", pages, re.MULTILINE)) == sorted(scripts)
