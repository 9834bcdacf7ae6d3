"""The answers of mlir-opt that the tutorials replay are the ones that it gives."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from support import mlir_tool

FOLDER = Path(__file__).parents[1] / "notebooks" / "saved"
each_file = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)


def answer(tool, question, folder, **settings):
    for name, text in question["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    command, text = [*tool, *question["arguments"]], question["stdin"]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", cwd=folder, **settings)
    return {"stdout": done.stdout, "stderr": done.stderr, "status": done.returncode}


def without_the_tool(question, folder):
    settings = {name: value for name, value in os.environ.items() if name != "TENSORLAB_RECORD"}
    return answer([sys.executable, FOLDER / "mlir-opt"], question, folder, env=settings | {"PATH": str(FOLDER)})


@pytest.mark.tool
@each_file
def test_mlir_opt_gives_the_saved_answers(path, tmp_path):
    for entry in json.loads(path.read_text(encoding="utf-8")):
        assert answer([mlir_tool("mlir-opt")], entry["question"], tmp_path) == entry["answer"]


@each_file
def test_an_answer_is_replayed_where_the_tool_is_missing(path, tmp_path):
    entry = json.loads(path.read_text(encoding="utf-8"))[0]
    assert without_the_tool(entry["question"], tmp_path) == entry["answer"]


@pytest.mark.slow
@each_file
def test_a_tutorial_asks_nothing_that_is_not_saved(path, tmp_path, monkeypatch):
    """If this fails, record its answers again, as docs/contributing.md says."""
    tool = tmp_path / "mlir-opt-22"
    tool.write_text(f"#!/bin/sh\ntouch '{tmp_path / 'asked'}'\nexit 1\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]))
    nbclient.execute(nbformat.read(FOLDER.parent / f"{path.stem}.ipynb", as_version=4), cwd=FOLDER.parent)
    assert not (tmp_path / "asked").exists()


def test_a_new_question_says_that_it_needs_the_tool(tmp_path):
    given = without_the_tool({"arguments": ["--cse"], "files": {}, "stdin": "module {}"}, tmp_path)
    assert given["status"] == 1 and "mlir-opt is not installed" in given["stderr"]
