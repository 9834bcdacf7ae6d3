"""MLIR's own test files, with `mlir-opt` as the judge. Run with `-rP` to see the rates in docs/mlir.md."""

import re
import subprocess

import pytest
from support import corpus, mlir_tool

import tensorlab as tl

pytestmark = pytest.mark.tool

SEPARATOR = "// -- next --"
FOLDERS = ["mlir", "shape", "structured"]


def judged(texts):
    """The generic form that `mlir-opt` gives each text, or `None` where it refuses it."""
    flags = ["--allow-unregistered-dialect", "--mlir-print-op-generic", "--mlir-print-local-scope"]
    flags += [f"--split-input-file={SEPARATOR}", f"--output-split-marker={SEPARATOR}"]
    done = subprocess.run(
        [mlir_tool("mlir-opt"), *flags], input=f"\n{SEPARATOR}\n".join(texts), capture_output=True, text=True
    )
    if done.returncode < 0 or len(outputs := done.stdout.split(SEPARATOR)) != len(texts):
        return [None] if len(texts) == 1 else [each for text in texts for each in judged([text])]  # It crashed.
    return [output.strip() or None for output in outputs]


def uses_only_our_ops(text):
    """Ops of other dialects count too, where they are in generic form."""
    code = re.sub(r'//.*|"(?!\w+\.\w[\w.]*"\s*\()(?:[^"\\\n]|\\.)*"', "", text)
    names = re.findall(r'(?:^|[={])\s*("?)([a-z_]\w*\.[a-z_][\w.]*)(?![\w.]*"?\s*[=,}])', code, re.MULTILINE)
    known = tl.ops()
    ours = {name.partition(".")[0] for name in known}
    return all(name in known or (quote and name.partition(".")[0] not in ours) for quote, name in names)


def parts(folder):
    for path in sorted(corpus(folder).glob("*.mlir")):
        for number, part in enumerate(path.read_text(encoding="utf-8").split("// -----")):
            yield f"{path.name}#{number}", part.replace('"test.', '"unknown.')


def top_level_ops(part):
    """Each op that starts in the first column, after all the aliases."""
    pieces = re.split(r'^(?=func\.func|module|shape\.|"|[#!][\w.]+ *=)', part, flags=re.MULTILINE)[1:]
    aliases = "".join(piece for piece in pieces if piece[0] in "#!")
    return [aliases + piece for piece in pieces if piece[0] not in "#!"]


def printed(text):
    try:
        module = tl.parse(text)
    except tl.Error as error:
        return [f"refused: {error.message}"] * 2
    return [str(module), module.text(generic=True)]


@pytest.mark.parametrize("folder", FOLDERS)
def test_valid_programs_keep_their_meaning_through_both_forms(folder):
    cases = [(name, op) for name, part in parts(folder) if "expected-error" not in part for op in top_level_ops(part)]
    cases = [(name, text) for name, text in cases if uses_only_our_ops(text)]
    cases = [(*case, want) for case, want in zip(cases, judged([text for _, text in cases]), strict=True) if want]
    got = iter(judged([form for _, text, _ in cases for form in printed(text)]))
    failures = [
        f"{name}: {re.search('@[A-Za-z0-9_]+(?=[(])|$', text)[0]}"
        for name, text, want in cases
        if [next(got), next(got)] != [want] * 2
    ]
    print(f"{folder}: {len(cases) - len(failures)} of {len(cases)} valid", *failures, sep="\n")
    assert len(cases) > 100
    assert len(failures) <= 0.02 * len(cases)


@pytest.mark.parametrize("folder", FOLDERS)
def test_invalid_programs_are_refused(folder):
    cases = [(name, part) for name, part in parts(folder) if "expected-error" in part and uses_only_our_ops(part)]
    cases = [case for case, accepted in zip(cases, judged([text for _, text in cases]), strict=True) if not accepted]
    failures = [name for name, text in cases if not printed(text)[0].startswith("refused")]
    print(f"{folder}: {len(cases) - len(failures)} of {len(cases)} invalid", *failures, sep="\n")
    assert len(cases) > 20
    assert len(failures) <= 0.03 * len(cases)
