"""Replays Binder's install steps on the last commit, in a clean environment, and measures each tutorial there.

It needs no Docker. In exchange, it installs no Debian packages, and says which of `binder/apt.txt` are missing.
With `--here` it installs nothing, and measures the working tree's tutorials in the present environment.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tables import finish, heading, row

ROOT = Path(__file__).resolve().parents[1]
BASE_IMAGE = ["jupyterlab==4.4.9", "notebook==7.4.7", "ipykernel==7.0.1", "ipython==9.6.0", "ipywidgets==8.1.7"]
"""What repo2docker 2026.4 has installed before `postBuild` runs."""

SECONDS, MEGABYTES = 60, 1000
"""What a tutorial may take. The seconds are the CPU's, since Binder gives about one core."""


def check_system():
    runtime = (ROOT / "binder/runtime.txt").read_text().strip()
    if runtime != f"python-{sys.version_info.major}.{sys.version_info.minor}":
        sys.exit(f"Binder has {runtime}. Run this with that version: make binder PYTHON=...")
    for package in (ROOT / "binder/apt.txt").read_text().split():
        if not shutil.which("dpkg") or subprocess.run(["dpkg", "--status", package], capture_output=True).returncode:
            print(f"Binder would have Debian's {package}, which is not installed here.", file=sys.stderr)


def install(clone, prefix):
    """Gives the variables under which commands use the new environment, and none of the user's settings."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "JUPYTER"))}
    variables["PATH"] = f"{prefix / 'bin'}{os.pathsep}{variables['PATH']}"
    for name in "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR":
        variables[name] = str(prefix / "settings")
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    for command in ["pip", "install", *BASE_IMAGE], ["binder/postBuild"], ["pip", "check"]:
        subprocess.run(command, cwd=clone, env=variables | {"PIP_QUIET": "1"}, check=True)
    version = subprocess.check_output(["jupyter", "lab", "--version"], env=variables, text=True).strip()
    if f"jupyterlab=={version}" not in BASE_IMAGE:
        sys.exit(f"postBuild replaced Binder's JupyterLab by {version}.")
    return variables


def measure(notebook, variables):
    """Runs a tutorial, and gives its processor time and the peak memory of its largest process."""
    command = ["jupyter", "execute", "--timeout=600", notebook]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{log}\n{notebook.name} fails.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def report(root, variables):
    heading("Tutorial", "Processor time (s)", "Peak memory (MB)")
    is_met = True
    for notebook in sorted(root.glob("notebooks/*.ipynb")):
        seconds, megabytes = measure(notebook, variables)
        row(notebook.stem, round(seconds), round(megabytes))
        is_met &= seconds <= SECONDS and megabytes <= MEGABYTES
    finish(is_met, f"each tutorial takes at most {SECONDS} s and {MEGABYTES} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--here", action="store_true", help="use the present environment")
    if parser.parse_args().here:
        report(ROOT, os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]})
        return
    check_system()
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "home")
        report(clone, install(clone, Path(folder, "environment")))


if __name__ == "__main__":
    main()
