# The make targets that .ci/run calls, side by side.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick:
    name: make ${{ matrix.target }} (Python ${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", target: test }
          - { python: "3.11", target: test-portable }
          - { python: "3.11", target: docs }
          - { python: "3.12", target: test-newest }
          - { python: "3.13", target: test-newest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }} NEWEST_PYTHON=python3
        env:
          PYTEST_ADDOPTS: --lower-tutorials

  slow:
    name: make lint test-slow
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # Debian packages MLIR 22.
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -qq && apt-get install -y -qq mlir-22-tools chromium graphviz fonts-dejavu-core
      - run: make lint
      # The corpus is not in the repository. An empty name lets the tests that read it skip, and no others.
      - run: make test-slow TENSORLAB_CORPUS=
