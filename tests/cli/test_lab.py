import os
import re
from pathlib import Path

import pytest
from jupyterlab.labapp import LabApp

from tensorlab.cli import lab, main

TUTORIALS = sorted(path.name for path in (Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.fixture
def launches(monkeypatch, tmp_path):
    """The flags of each start of JupyterLab."""
    calls = []
    monkeypatch.setattr(LabApp, "launch_instance", calls.append)
    monkeypatch.chdir(tmp_path)
    return calls


def test_the_tutorials_are_copied_with_the_pages_that_they_link_to(launches, tmp_path):
    assert main(["lab"]) == 0
    folder = tmp_path / "tensorlab-tutorials" / "notebooks"
    copies = sorted(folder.glob("*.ipynb"))
    assert [copy.name for copy in copies] == TUTORIALS
    links = {link for copy in copies for link in re.findall(r"\]\(([\w./-]+\.md)", copy.read_text(encoding="utf-8"))}
    assert links
    assert [link for link in links if not (folder / link).exists()] == []


def test_the_saved_answers_of_mlir_opt_are_copied_with_a_script_that_can_run(launches, tmp_path):
    main(["lab", "."])
    saved = tmp_path / "notebooks" / "saved"
    assert list(saved.glob("*.json")) and os.access(saved / "mlir-opt", os.X_OK)


def test_the_server_is_on_loopback_and_opens_the_first_tutorial(launches, tmp_path):
    main(["lab", "my course", "--port", "9123", "--no-browser"])
    assert set(launches[0]) >= {
        "--ip=127.0.0.1",
        "--port=9123",
        "--no-browser",
        f"--ServerApp.root_dir={tmp_path / 'my course'}",
        f"--LabApp.default_url=/lab/tree/notebooks/{TUTORIALS[0]}",
    }


def test_a_second_start_keeps_edits_and_restores_what_was_deleted(launches, tmp_path):
    main(["lab", "."])
    edited, deleted = (tmp_path / "notebooks" / name for name in TUTORIALS[:2])
    edited.write_text("mine")
    deleted.unlink()
    main(["lab", "."])
    assert (edited.read_text(), deleted.exists()) == ("mine", True)


def test_a_file_in_place_of_the_folder_is_an_error(launches, tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert (main(["lab", "taken"]), launches) == (1, [])
    assert "cannot copy the tutorials" in capsys.readouterr().err


def test_an_impossible_port_is_refused(launches, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["lab", "--port", "70000"])
    assert "from 1 to 65535" in capsys.readouterr().err


def test_without_flax_it_says_what_to_install(launches, monkeypatch, capsys):
    monkeypatch.setattr(lab, "find_spec", lambda name: None)
    main(["lab"])
    assert "pip install flax" in capsys.readouterr().out
