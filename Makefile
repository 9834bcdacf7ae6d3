# Every target but test-device sets up what it needs in .venv, from nothing but Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TOUR := notebooks/01-tour.ipynb

# The newest JAX needs a newer Python than tensorlab does, so it gets an environment of its own.
NEWEST_VENV ?= .venv-newest
NEWEST_PYTHON ?= $(shell for python in python3.12 "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.12*/bin/python3.12; \
	do "$$python" -V >/dev/null 2>&1 && echo "$$python" && break; done)
JAX_TESTS := tests/frontends/jax tests/dialects/test_stablehlo_*.py tests/dialects/test_chlo.py \
	tests/dialects/test_sdy.py tests/backends/test_compiled.py tests/backends/test_running.py tests/devices \
	tests/backends/native/test_abi.py tests/backends/native/test_failures.py \
	tests/conversions/test_vectorize_loops.py tests/autodiff/test_loop_gradients.py

.PHONY: lab test test-portable test-device test-slow install-newest test-newest lint docs binder bench notebooks pictures extension

lab: $(VENV)/.tutorials ## Opens the first tutorial in JupyterLab, on loopback and with a token.
	$(BIN)/jupyter lab --ip=127.0.0.1 --allow-root --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/$(TOUR) \
		$(if $(or $(DISPLAY),$(WAYLAND_DISPLAY),$(filter Darwin,$(shell uname))),,--no-browser) $(LAB_FLAGS)

test: $(VENV)/.test ## The tests, and the tutorials against their saved outputs.
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope --nbval --nbval-current-env -m "not (slow or tool or browser)" $(TESTS)

# Another processor rounds differently. The oldest instructions and one thread stand in for it.
OLDEST_ISA = $(if $(filter arm64 aarch64,$(shell uname -m)),NEON,SSE4_2)
NUMPY_EXTENSIONS = import numpy; print(*numpy.show_config("dicts")["SIMD Extensions"].get("found", ()))

test-portable: $(VENV)/.test ## The tutorials against their saved outputs, as on another processor.
	XLA_FLAGS="--xla_cpu_max_isa=$(OLDEST_ISA) --xla_cpu_multi_thread_eigen=false" OPENBLAS_NUM_THREADS=1 \
		NPY_DISABLE_CPU_FEATURES="$$($(BIN)/python -c '$(NUMPY_EXTENSIONS)')" $(MAKE) test TESTS="$(or $(TESTS),notebooks)"

# This installs nothing, so that it works on a machine that has its own JAX and no network.
DEVICE_PYTHON = $(shell $(PYTHON) -c 'import jax' 2>/dev/null && echo $(PYTHON) || echo $(BIN)/python)

test-device: ## JAX's default device against the reference backend. Needs only JAX, NumPy and pytest.
	$(DEVICE_PYTHON) -m pytest -q -o addopts= --import-mode=importlib --noconftest tests/devices/test_default_device.py

test-slow: $(VENV)/.dev ## The slow tests, and those that need mlir-opt 22, PyTorch, Chromium or TENSORLAB_CORPUS. Here, a skip fails.
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --no-skips --nbval --nbval-current-env -m "slow or tool or browser" tests notebooks

install-newest:
	@test -n "$(NEWEST_PYTHON)" || { echo "No Python 3.12 was found: make test-newest NEWEST_PYTHON=..."; exit 1; }
	$(MAKE) VENV=$(NEWEST_VENV) PYTHON="$(NEWEST_PYTHON)" $(NEWEST_VENV)/.test
	$(NEWEST_VENV)/bin/pip install --quiet --disable-pip-version-check --upgrade jax

test-newest: install-newest ## The tests that face JAX, on Python 3.12 with the newest JAX.
	$(NEWEST_VENV)/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not (slow or tool)" $(JAX_TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs ## The site, in build/site. A warning is an error.
	rm -rf build/site
	$(BIN)/sphinx-build -q -W --keep-going -E -c docs/site -d build/doctrees . build/site

binder: ## Replays Binder's install steps on the last commit, and measures each tutorial there.
	$(PYTHON) benchmarks/binder.py

bench: $(VENV)/.dev ## Measures every published figure, and writes it into docs/performance.md or benchmarks/README.md.
	$(BIN)/python benchmarks/publish.py $(BENCHMARKS)

notebooks: $(VENV)/.dev ## Runs the tutorials and saves their outputs.
	PATH="$(abspath $(BIN)):$$PATH" jupyter nbconvert --execute --inplace \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False notebooks/*.ipynb

pictures: $(VENV)/.dev ## The manual's pictures. Needs Chromium.
	$(BIN)/python docs/pictures/make.py

extension: ## Rebuilds the JupyterLab extension after a change to its source. Needs Node.
	$(PYTHON) extensions/jupyterlab/build.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tensorlab needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

# Even an editable install copies the extension, so a new build of it needs a new install.
# It does not compile the source, as other installs do.
$(VENV)/.%: pyproject.toml extensions/jupyterlab/prebuilt/source.sha256 | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check $(PIP_FLAGS) --editable ".[$*]"
	$(BIN)/python -m compileall -q tensorlab
	@touch $@
