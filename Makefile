PYTHON ?= python3
BIN := .venv/bin
DEMO := .venv/demo-installed
INSTALLED := .venv/installed
COMPILED := .venv/compiled
REFERENCES := .venv/references-installed
PIP := $(BIN)/python -m pip install --quiet
# The files in requirements/ are complete, so pip has nothing to resolve.
PINNED := --no-compile --no-deps --build-constraint requirements/build.txt
# A file's tests share its fixtures, so one worker takes them all.
BY_FILE := --dist loadfile --no-loadscope-reorder
COMPILE := $(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate

# The install compiles nothing, so each import has to keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install pins demo test browser guides accuracy monitoring test-python installs collector grafana-checks pictures integration validate live bench bench-peers lint format classifier outcomes

install: $(INSTALLED)

$(DEMO): pyproject.toml requirements/build.txt requirements/demo.txt
	$(PYTHON) -m venv .venv
	$(PIP) --constraint requirements/build.txt pip
	$(PIP) $(PINNED) --requirement requirements/demo.txt --editable .
	touch $@

$(INSTALLED): $(DEMO) requirements/dev.txt
	$(PIP) $(PINNED) --requirement requirements/dev.txt
	touch $@

# Or each worker would compile the same imports. An error here shows again in the tests.
$(COMPILED): $(INSTALLED)
	-$(BIN)/python -c 'import tests.support.warm' & $(BIN)/pytest --collect-only >/dev/null; wait
	touch $@

$(REFERENCES): $(INSTALLED)
	$(PIP) --constraint requirements/dev.txt --group validation
	touch $@

pins: $(INSTALLED)
	$(COMPILE) --group build --output-file requirements/build.txt
	$(COMPILE) pyproject.toml --extra estimator --group dev --output-file requirements/dev.txt
	$(COMPILE) pyproject.toml --extra estimator --constraint requirements/dev.txt --output-file requirements/demo.txt

demo: $(DEMO)
	@$(BIN)/netlift demo

# Many tests wait for a process or a time-out, so more workers than cores pay.
test: $(COMPILED)
	$(BIN)/pytest --numprocesses 4 $(BY_FILE)

browser: $(INSTALLED)
	$(BIN)/pytest -m browser tests/browser

guides accuracy monitoring: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 $(BY_FILE) -m '$@ and not (validation or integration)'

installs: $(INSTALLED)
	.ci/installs

test-python:
	$(PYTHON) -m venv --clear .tools/other-python
	.tools/other-python/bin/python -m pip install --quiet --constraint requirements/build.txt pip
	.tools/other-python/bin/python -m pip install --quiet $(PINNED) --requirement requirements/dev.txt --editable .
	.tools/other-python/bin/pytest --numprocesses 2 $(BY_FILE)

collector: .tools/otelcol-netlift

.tools/otelcol-netlift: collector_config/builder.yaml
	mkdir -p .tools
	go run go.opentelemetry.io/collector/cmd/builder@v0.165.0 --config $<
	mv .tools/collector/otelcol-netlift $@

grafana-checks: grafana/checks/node_modules/.package-lock.json

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --silent

# Needs Prometheus, Chromium and the font Inter.
pictures: $(INSTALLED) grafana-checks
	$(BIN)/python -m tests.support.pictures .tools/pictures
	cp .tools/pictures/leaderboard.png .tools/pictures/explorer.png docs/images/

.tools/jaeger:
	mkdir -p .tools/jaeger-module
	cd .tools/jaeger-module && echo "module build" > go.mod \
		&& go get -tool github.com/jaegertracing/jaeger/cmd/jaeger@v1.75.0 \
		&& go build -o ../jaeger github.com/jaegertracing/jaeger/cmd/jaeger

# Phoenix does not start with OpenTelemetry 1.46, so it has an environment of its own.
.tools/phoenix/installed:
	$(PYTHON) -m venv .tools/phoenix
	.tools/phoenix/bin/python -m pip install --quiet \
		arize-phoenix==20.26.1 opentelemetry-sdk==1.45.0 opentelemetry-exporter-otlp==1.45.0
	touch $@

integration: $(INSTALLED) .tools/otelcol-netlift .tools/jaeger .tools/phoenix/installed examples/typescript/node_modules/.package-lock.json
	NETLIFT_REQUIRE_PROGRAMS=1 $(BIN)/pytest -m integration

validate: $(REFERENCES)
	$(BIN)/pytest -m accuracy tests/cli/test_real_outcomes.py
	$(BIN)/pytest -m validation --capture=no

.tools/llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/llama --override-channels --channel conda-forge "llama.cpp=*=cpu*" bubblewrap

live: $(INSTALLED) .tools/llama/bin/llama-server
	$(PIP) --constraint requirements/dev.txt --group live
	$(BIN)/python -m live

bench: $(REFERENCES)
	$(BIN)/python -m benchmarks

bench-peers: $(INSTALLED)
	$(BIN)/python -m benchmarks.peers

classifier: $(INSTALLED)
	$(BIN)/python -m training

outcomes: $(INSTALLED)
	$(BIN)/python -m training.outcomes
	$(BIN)/python -m training.elsewhere

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
