PYTHON ?= python3

.PHONY: demo test lint bench clean

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

test: lint
	.venv/bin/python -m pytest -n 2 --dist loadfile --durations 12

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/ready
	.venv/bin/pip install -q -r benchmarks/requirements.txt
	.venv/bin/pip install -q --no-deps -r benchmarks/requirements-no-deps.txt
	.venv/bin/python -m compileall -q hub schema storage  # as pip does for the peers; it follows no symlink
	.venv/bin/python -m benchmarks $(CASES)

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

.venv/ready: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -r requirements-dev.txt -e .
	touch $@

clean:
	rm -rf .venv .venv-demo .tools build dist *.egg-info
