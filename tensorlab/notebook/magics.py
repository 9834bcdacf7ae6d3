"""`%%tensorir` and `%tensorir`: get a program, apply passes, check, time and run it, and show what happened."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from IPython import display as ipython
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

from tensorlab import backends
from tensorlab.checking import prove, reduce, trace
from tensorlab.frontends.files import READERS, load
from tensorlab.frontends.toy import looks_like_toy
from tensorlab.ir import Error, Module, ParseError, suggestion
from tensorlab.notebook.cells import Call, locate
from tensorlab.notebook.options import CHECKS, SHOWS, Options, Word, read_options, require_variable_name
from tensorlab.rewrite import Trace, passes, steps_of, steps_within
from tensorlab.rewrite.provisional import sized_for
from tensorlab.syntax import read_text
from tensorlab.timing import Comparison, Timings, benchmark, compare
from tensorlab.view import bundle_of
from tensorlab.view.reports.programs import ProgramView

Namespace = dict[str, Any]
display: Callable[..., object] = ipython.display

_PATH = re.compile(rf"\A(?:[~/]|\.\.?[/\\]|[A-Za-z]:[/\\]|[\w.-]+/[\w./-]*\Z)|\.(?:{'|'.join(READERS)}|onnx)\Z")
_VARIABLE = re.compile(r"(?<![\w.])\w+(?![\w=])")


@magics_class
class TensorMagics(Magics):
    @no_var_expand
    @line_cell_magic
    def tensorir(self, line: str, cell: str | None = None) -> None:
        """Shows a program, and what passes do to it.

        Usage::

            %%tensorir [NAME] [options]                     the cell is the program
            %tensorir MODULE_OR_FILE [-o NAME] [options]

        NAME receives the module after the passes, if everything succeeds.

        Options::

            -p PIPELINE       passes, and variables that hold rules or passes: canonicalize,my_rule,cse
            --within LAYER    the passes act only on the layers of this name
            --lang LANGUAGE   mlir or toy. By default a cell is MLIR, and a file is what its suffix says
            --show WHAT       graph, text, diff, ast (of a Toy program) or none
            --widget          an explorer of the program, or with -p a stepper through the passes
            --check [strict]  whether the passes keep the program's meaning, and if not, which rewrite is to blame
            --prove [strict]  a proof that they do, for every input, or an input on which they do not
            --reduce          shrinks the program while the passes go wrong on it; NAME receives the small program
            --time            times the program, or with -p compares it before and after
            --run [ARG ...]   runs the result; each argument is a variable or a Python expression.
                              --check and --time then use these arguments in place of generated ones
            --entry NAME      the function to run, check or time; by default main, or the only public one
            --backend NAME    jax, reference or native
            --device NAME     a kind of device, such as cpu, or a variable that holds one

        With -p, the default view is diff. `strict` also requires infinities, NaN and signed zeros to be kept. With
        --check and --widget, the stepper opens at the faulty rewrite; with --run, the explorer shows the values.
        --widget does not go with --show, and --time needs the jax or the native backend.

        Spaces separate words, except inside quotes and brackets, and beside the commas of a pipeline. `$name` and
        `{name}` are not expanded. NAME cannot be a variable that -p, --run or --device uses.

        Tab completes options and their values, passes and their options, and your own rules, mutators and functions. In
        MLIR it completes ops, types, the cell's symbols, and the values in scope, the nearest first. In Toy it
        completes keywords, functions, structs, fields and variables. Shift-Tab describes a pass, or the op on the line.
        """
        assert self.shell is not None
        namespace = self.shell.user_ns
        call = locate(self.shell, line, cell)
        options = read_options(call.source, call.start, call.end)
        name = _name_to_bind(options, namespace, is_cell=cell is not None)
        language = options.language.text if options.language else None
        if cell is not None:
            module = _module_in_cell(call, language)
        elif options.subject:
            module = _module_named(options.subject, namespace, language)
        else:
            raise Error("%tensorir needs a module or a file. For a program in the cell, write %%tensorir.")
        if options.show and options.show.text == "ast" and "ast" not in module.metadata:
            raise Error("--show ast needs a program that was written in Toy.", options.show.location)

        arguments = tuple(_evaluate(word, namespace) for word in options.arguments or ())
        module = sized_for(module, arguments) if arguments else module
        device = _device(options, namespace)
        floats = options.check.text if options.check else "close"
        entry = options.entry.text if options.entry else None
        call_with: dict[str, Any] = {"inputs": arguments or None, "entry": entry}
        checking: dict[str, Any] = call_with | {"floats": floats}
        run = None
        if options.pipeline:
            with _located_at(options.pipeline):
                steps = steps_of(options.pipeline.text, namespace)
            if options.within:
                with _located_at(options.within):
                    steps = steps_within(module, steps, options.within.text)
            _refuse_to_replace(name, [step.name for step in steps], namespace)
            if options.reduce:
                small = reduce(module, steps, **checking)
                display(bundle_of(small), raw=True)
                namespace.update({name.text: small} if name else {})
                return
            run = trace(module, steps, check=checking if options.check else False)
            module = run.module
        timed: Comparison | Timings | None = None
        where: dict[str, Any] = {"backend": options.backend.text if options.backend else "jax", "device": device}
        if options.time and run:
            timed = compare(run.before, module, **where, **checking)
        elif options.time:
            timed = benchmark({name.text if name else "module": module}, **call_with, **where)

        try:
            results = None if options.arguments is None else backends.run(module, *arguments, entry=entry, **where)
        except Error:
            if run and run.blame:  # It says why the program fails.
                display(bundle_of(run), raw=True)
            raise
        if options.widget:
            display(run.widget() if run else module.widget(*arguments, entry=entry))
        for subject in _subjects(module, run, timed, options):
            display(bundle_of(subject), raw=True)
        if run and options.prove:
            display(bundle_of(prove(run, entry=entry, floats=options.prove.text)), raw=True)
        if results is not None:
            display(results)
        if name:
            namespace[name.text] = module


@contextmanager
def _located_at(word: Word) -> Iterator[None]:
    """An error that has no place of its own gets the word's."""
    try:
        yield
    except Error as error:
        error.at(word.location)
        raise


def _name_to_bind(options: Options, namespace: Namespace, is_cell: bool) -> Word | None:
    if is_cell and options.subject and options.subject_follows:
        _refuse_stray(options.subject, options.subject_follows, namespace)
    if is_cell and options.subject and options.name:
        raise Error(f"the module is already called {options.subject.text!r}.", options.name.location)
    name = options.name or (options.subject if is_cell else None)
    if name:
        require_variable_name(name)
    used = [options.pipeline, options.device, *(options.arguments or ())]
    _refuse_to_replace(name, [found for word in used if word for found in _VARIABLE.findall(word.text)], namespace)
    return name


def _holds_other_than_a_module(name: str, namespace: Namespace) -> bool:
    return name in namespace and not isinstance(namespace[name], Module)


def _refuse_stray(word: Word, flag: str, namespace: Namespace) -> None:
    """After an option, a word that already means something was meant for that option, and not as the cell's name."""
    is_taken = word.text in (*SHOWS, *CHECKS, *passes()) and word.text not in namespace
    if is_taken or _holds_other_than_a_module(word.text, namespace):
        hint = "Passes are separated by commas" if flag == "-p" else f"It does not belong to {flag}"
        raise Error(f"did not expect {word.text!r} here. {hint}, and the module's name comes first.", word.location)


def _refuse_to_replace(name: Word | None, used: list[str], namespace: Namespace) -> None:
    if name and name.text in used and _holds_other_than_a_module(name.text, namespace):
        message = f"this line uses the variable {name.text!r}, which the module would replace. Choose another name."
        raise Error(message, name.location)


def _evaluate(word: Word, namespace: Namespace) -> Any:
    try:
        return eval(word.text, namespace)
    except NameError as error:
        hint = suggestion(error.name or "", [name for name in namespace if not name.startswith("_")])
        raise Error(f"there is no variable {error.name!r}.{hint}", word.location) from None
    except SyntaxError:
        hint = "Put an expression with spaces in parentheses."
        raise Error(f"{word.text!r} is not a Python expression. {hint}", word.location) from None
    except Error as error:
        error.at(word.location)
        raise
    except Exception as error:
        raise Error(f"{word.text} raised {type(error).__name__}: {error}", word.location) from error


def _module_in_cell(call: Call, language: str | None) -> Module:
    if not call.body.strip():
        raise Error("this cell has no program: write one below the %%tensorir line.")
    try:
        return READERS[language or "mlir"](call.body, filename=call.source.name)
    except ParseError as error:
        if language is None and looks_like_toy(call.body):
            raise ParseError("this is not MLIR. For a Toy program, add --lang toy.", error.location) from None
        raise


def _module_named(word: Word, namespace: Namespace, language: str | None) -> Module:
    """From a file, or from a variable or an expression that gives a module, a trace or a path."""
    is_file = _PATH.search(word.text) or os.path.exists(os.path.expanduser(word.text))
    found = word.text if is_file and word.text not in namespace else _evaluate(word, namespace)
    if isinstance(found, str | os.PathLike):
        with _located_at(word):
            return READERS[language](read_text(found), filename=found) if language else load(found)
    if isinstance(found, Trace):
        return found.module
    if not isinstance(found, Module):
        raise Error(f"{word.text} is a {type(found).__name__}, not a module or a file.", word.location)
    return found


def _device(options: Options, namespace: Namespace) -> Any:
    if not options.device:
        return None
    is_variable = options.device.text.partition("[")[0].partition(".")[0] in namespace
    return _evaluate(options.device, namespace) if is_variable else options.device.text


def _subjects(
    module: Module, run: Trace | None, timed: Comparison | Timings | None, options: Options
) -> Iterator[object]:
    """What the cell shows. Passes show as before and after, unless one view of the result is asked for."""
    show = options.show.text if options.show else "none" if options.widget else "diff"
    if show in ("graph", "text"):
        yield ProgramView(module, only=show)
    elif show == "ast":
        yield module.metadata["ast"]
    if show == "diff":
        # A comparison has the verdict and the diff, but neither a blame nor why a rule did not fire.
        if run is None or timed is None or run.blame or any(step.misses for step in run.steps):
            yield run or module
    elif run and (run.blame or (options.check and timed is None)):
        yield run.blame or run.verdict
    if timed is not None:
        yield timed
