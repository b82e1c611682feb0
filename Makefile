BIN := .venv/bin
INSTALLED := .venv/.installed

.DEFAULT_GOAL := help
.PHONY: help install engine base demo test-unit test test-slow bench lint models models-stop

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

install: $(INSTALLED) ## Make .venv and install the package with its development tools

$(INSTALLED): pyproject.toml constraints.txt
	@scripts/setup-venv.sh
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	@$(BIN)/python -m compileall -q replay sandboxes
	@touch $@

engine: install ## Check that a Docker engine answers; on Debian or Ubuntu, install and start one if not
	@scripts/setup-engine.sh

base: engine ## Build the replay-base image if it is missing; prints the doctor's checks only if one fails
	@scripts/setup-bootstrap.sh
	@checks=$$($(BIN)/replay doctor --build) || { echo "$$checks"; exit 1; }

demo: base ## Tell one failure from its replay to its recovery; `replay demo --all` runs every bundled one
	@$(BIN)/replay demo

test-unit: install ## Run the tests that need no Docker
	$(BIN)/pytest -n 2 --dist worksteal -m 'not docker and not slow'

test: base ## Run the tests against the real engine
	@scripts/setup-browser.sh
	@scripts/setup-compose.sh
	$(BIN)/pytest -n 4 --dist worksteal -m 'not slow'

test-slow: base ## Run the other tests: every bundled task, failure and probe, Ray, kills and 200 MB inputs
	$(BIN)/pytest -n 2 --dist worksteal -m slow

bench: base ## Measure the harness beside plain Docker, and beside Harbor if it is installed; ONLY='replay rank' picks
	@$(BIN)/python -m compileall -q replay sandboxes
	$(BIN)/python -m benchmarks $(ONLY)

lint: install ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models: install ## Serve smollm2-135m and smollm2-1.7b with Ollama, from .models/
	@scripts/models.sh start

models-stop: ## Stop the server that `make models` started
	@scripts/models.sh stop
