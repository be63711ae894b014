# 3.14 if it is there, since Ray, TensorFlow and h5py have no build for 3.15. It is looked for from /, where
# .python-version cannot hide the only Python that a machine has.
FIND = $$python -c 'import sys; assert sys.version_info >= (3, 14); print(sys.executable)' 2>/dev/null
PYTHON ?= $(shell for python in python3.14 python3 python3.15; do ($(FIND) || (cd / && $(FIND))) && break; done)
DEMO_VENV ?= .venv-demo

.PHONY: demo test lint bench clean

demo: $(DEMO_VENV)/ready
	$(DEMO_VENV)/bin/python examples/demo.py

test: lint
	.venv/bin/python -m pytest -n 2 --dist loadfile --durations 12

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/ready
	.venv/bin/pip install -q --group bench
	.venv/bin/python -m compileall -q hub schema storage  # as pip does for the peers; it follows no symlink
	.venv/bin/python -m benchmarks $(CASES)

$(DEMO_VENV)/ready: pyproject.toml
	$(or $(PYTHON),$(error hub needs Python 3.14 or later)) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/pip install -q -e .
	touch $@

.venv/ready: pyproject.toml
	$(or $(PYTHON),$(error hub needs Python 3.14 or later)) -m venv .venv
	.venv/bin/pip install -q --group dev -e .
	touch $@

clean:
	rm -rf .venv* .tools build dist *.egg-info
