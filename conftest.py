"""Settings for all tests, the tutorials included."""

import gc
import os
import signal
from collections import defaultdict

import pytest


def pytest_configure():
    # Every nest that a test makes is verified, and so is each body that a stage of a pass hands on.
    from tensorlab.loops import statements, verifier

    statements.VERIFIERS.append(verifier.verify)
    # A job in a shell's background ignores Ctrl-C, and the tests that interrupt an endless loop would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--lower-tutorials", action="store_true", help="end each tutorial by lowering it for cuda and tpu")


@pytest.fixture
def quick_compiles():
    """For tests of many tiny programs, in which XLA's optimisations would take most of the time."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def xla_only(monkeypatch):
    """For tests of what XLA runs, which `run` might otherwise hand to native code."""
    monkeypatch.setattr("tensorlab.backends.jax.handover.Handover.take", lambda *args: None)


@pytest.fixture
def shell(tmp_path):
    """IPython, in this process."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), ipython_dir=str(tmp_path))
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """A full collection would otherwise walk all of JAX, the thousands of tests, and what the earlier ones cached."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_collectstart(collector):
    # Layout depends on the machine's fonts, so nbval compares the plain text of each output instead.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html", "image/svg+xml")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """The solution and the lowering are two more cells, in the kernel that already holds the tutorial's programs."""
    report = yield
    if hasattr(collector, "nb") and report.result:
        from support.course import exercise_of, marking

        if solution := exercise_of(collector.nb)[1]:
            _add_cell(report.result, "solution", marking(solution))
        if collector.config.getoption("--lower-tutorials"):
            script = str(collector.config.rootpath / "tests" / "support" / "lowering.py")
            _add_cell(report.result, "lowering", f"__import__('runpy').run_path({script!r})['lower_all'](globals())")
        for mark in collector.nb.metadata.get("tags", ()):  # One that downloads a model is slow.
            collector.add_marker(mark)
    return report


def _add_cell(cells, name, source):
    from nbformat.v4 import new_code_cell

    last, cell, options = cells[-1], new_code_cell(source), defaultdict(bool, check=False)
    cells.append(type(last).from_parent(last.parent, name=name, cell_num=last.cell_num + 1, cell=cell, options=options))


def _is_excused(reason):
    """An empty `TENSORLAB_CORPUS` says that this machine has no corpus. An unset one may be an oversight."""
    return os.environ.get("TENSORLAB_CORPUS") == "" and "TENSORLAB_CORPUS" in reason


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not _is_excused(report.longrepr[2]):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[2]}"
    return report
