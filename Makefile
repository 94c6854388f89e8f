# Every target sets up what it needs from a plain Python 3.
UV := $(shell command -v uv || echo .tools/bin/uv)
BIN := .venv/bin

# A deployed app loads neither the command line nor the local host, so their packages stay out.
EXPORT := $(UV) export --frozen --no-dev --extra monitor --no-emit-project --no-hashes --no-header --no-annotate \
	--prune cronsim --prune filelock --prune rich --prune typer --prune uvloop
REQUIREMENTS := (echo '\# What a deployed app installs. `make requirements` writes it from uv.lock.'; $(EXPORT))

.PHONY: run test lint bench setup requirements emulator-config topology

run: setup
	$(BIN)/stampline up $(ARGS)

test: lint
	@# Most tests wait on a server, so more workers than cores pays.
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(REQUIREMENTS) | diff -u requirements.txt - \
		|| { echo 'requirements.txt differs from uv.lock. Run `make requirements`.'; exit 1; }

bench: $(UV)
	@$(UV) sync --locked --inexact --quiet --group bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

requirements: setup
	@$(REQUIREMENTS) > requirements.txt

emulator-config: setup
	$(BIN)/python -m infra.emulators.service_bus_config

topology: setup
	$(BIN)/python -m infra.generate

setup: $(UV)
	@$(UV) sync --locked --inexact --quiet

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
