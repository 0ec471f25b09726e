PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= state arguments tfevents jsonl recording console pane run_filter job_setup view \
	completions sbatch slurm_table stream weights settings_file recent_run sent_alerts
TRAINER_TESTS ?= trainer

.PHONY: run test test-trainer test-cluster test-browser lint docs soak fuzz bench bench-recorder bench-remote bench-sweeps accuracy

run: $(VENV)/.run
	$(BIN)/tsmon watch sample_runs

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4

test-trainer: $(VENV)/.trainer
	$(BIN)/pytest -m '$(TRAINER_TESTS)' tests/trainer

test-cluster: $(VENV)/.trainer
	$(BIN)/pytest -m cluster tests/sources/slurm tests/remote tests/actions

test-browser: $(VENV)/.browser
	$(BIN)/pytest -m browser tests/output/html

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict tsmon
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.run
	$(BIN)/python docs/generate.py

soak: $(VENV)/.dev
	TSMON_SOAK_SEEDS=20 TSMON_SOAK_OPERATIONS=1000 $(BIN)/pytest -n auto --maxprocesses 4 tests/monitor/test_soak.py

fuzz: $(VENV)/.dev
	$(BIN)/pip install --quiet 'atheris>=3,<4'
	set -e; for target in $(FUZZ_TARGETS); do \
		$(BIN)/python -m tests.fuzz $$target $(FUZZ_SECONDS); \
	done

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed $(CASES)

bench-recorder: $(VENV)/.trainer
	$(BIN)/python -m benchmarks.recorder
	$(BIN)/torchrun --standalone --nproc_per_node 2 -m benchmarks.recorder
	$(BIN)/pip install --quiet 'datasets>=5,<6'
	$(BIN)/python -m benchmarks.inside

bench-sweeps: $(VENV)/.bench
	$(BIN)/python -m benchmarks.sweeps $(SWEEPS) $(if $(RUNS),--runs $(RUNS))

bench-remote: $(VENV)/.dev
	$(BIN)/python -m benchmarks.remote

accuracy: $(VENV)/.dev
	$(BIN)/python -m benchmarks.accuracy $(RUNS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.trainer $(VENV)/.bench $(VENV)/.browser: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,$*]'
	touch $@
