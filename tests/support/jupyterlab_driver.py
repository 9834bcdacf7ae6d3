"""Real JupyterLab in headless Chromium, for the browser tests and for the manual's pictures."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat

_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Lab:
    """A running server, whose files are in `folder`, and a browser."""

    def __init__(self, folder, address, token, browser):
        self.folder, self._address, self._token, self._browser = folder, address, token, browser

    def write_notebook(self, name, *sources):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / name)

    @contextmanager
    def open(self, name, theme="Light", width=1200, height=900, scale=1):
        """The page of a notebook whose kernel is ready. `page.errors` collects what its scripts throw or log."""
        page = self._browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.set_default_timeout(120_000)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.errors.append(f"{line.text} {line.location}"))
        _write_setting(self.folder, "apputils-extension/themes", {"theme": f"JupyterLab {theme}"})
        page.goto(f"{self._address}/doc/tree/{name}?reset&token={self._token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("jupyterapp.shell.collapseLeft()")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        try:
            yield page
        finally:
            page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
            page.close()

    def export(self, name, sanitize):
        """The page that File > Save and Export Notebook As > HTML gives."""
        query = f"sanitize_html={str(sanitize).lower()}&token={self._token}"
        with _OPENER.open(f"{self._address}/nbconvert/html/{name}?{query}") as response:
            return response.read().decode()

    @contextmanager
    def show(self, html):
        """A page that holds this HTML, and can fetch nothing."""
        with self._browser.new_context(offline=True) as context:
            page = context.new_page()
            page.route("**/*", lambda route: route.abort())
            page.set_content(html)
            yield page


def run_all(page):
    page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")


def run_cell(page, index, source=None, wait=True):
    """With a `source`, that becomes the cell's text first."""
    script = """async ([index, source, wait]) => {
        const notebook = jupyterapp.shell.currentWidget.content;
        notebook.deselectAll();
        notebook.activeCellIndex = index;
        if (source !== null) notebook.activeCell.model.sharedModel.setSource(source);
        const running = jupyterapp.commands.execute('notebook:run-cell');
        if (wait) await running;
    }"""
    page.evaluate(script, [index, source, wait])


def _write_setting(folder, name, values):
    path = folder / ".settings/@jupyterlab" / f"{name}.jupyterlab-settings"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values))


def _wait_for(address, server):
    for _ in range(600):
        assert server.poll() is None, "JupyterLab stopped"
        try:
            return _OPENER.open(f"{address}/api").close()
        except OSError:
            time.sleep(0.2)
    raise TimeoutError("JupyterLab did not start")


@contextmanager
def start(folder: Path):
    from playwright.sync_api import sync_playwright

    for name, values in _SETTINGS.items():
        _write_setting(folder, name, values)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token, address = secrets.token_hex(16), f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTERLAB_SETTINGS_DIR": str(folder / ".settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / ".workspaces"),
        "JUPYTER_DATA_DIR": str(folder / ".data"),
        "IPYTHONDIR": str(folder / ".ipython"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    with (folder / ".log").open("w") as log, sync_playwright() as playwright:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            _wait_for(address, server)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS)
            yield Lab(folder, address, token, browser)
        finally:
            server.terminate()
            server.wait()
