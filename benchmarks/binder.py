"""Replays Binder's install steps on the last commit, in a clean environment, and measures each tutorial there.

It needs no Docker. In exchange, it installs no Debian packages, and says which of `binder/apt.txt` are missing.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
            print(f"Binder would have Debian's {package}, which is not installed here.")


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
    print(f"Installed beside JupyterLab {version}.")
    return variables


def measure(notebook, variables):
    """Runs a tutorial, prints its row, and says whether it passed. The memory is that of its largest process."""
    start = time.perf_counter()
    command = ["jupyter", "execute", "--timeout=600", notebook]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    elapsed, seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    fault = "fails" if status else "too slow" if seconds > SECONDS else "too large" if megabytes > MEGABYTES else ""
    print(f"{notebook.stem:36}{elapsed:10.0f}{seconds:8.0f}{megabytes:10.0f}  {fault}".rstrip(), flush=True)
    if status:
        print(log, file=sys.stderr)
    return not fault


def main():
    check_system()
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "home")
        variables = install(clone, Path(folder, "environment"))
        print(f"{'Tutorial':36}{'Elapsed s':>10}{'CPU s':>8}{'Peak MB':>10}", flush=True)
        passed = [measure(notebook, variables) for notebook in sorted(clone.glob("notebooks/*.ipynb"))]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
