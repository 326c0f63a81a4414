name: tests

on: [push, pull_request]

jobs:
  versions:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
        versions: [numpy]
        include:
          - python: "3.11"
            versions: numpy==2.2.0 numba==0.61.2
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install ${{ matrix.versions }} ".[test]"
      - run: pytest -n auto -m "not slow and not frameworks"

  # The README's commands, from a bare Python.
  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python tasks.py demo
      - run: python tasks.py test

  tasks:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        task: [docs, test-packages]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python tasks.py ${{ matrix.task }}

  everything:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
