PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO_MODEL := HuggingFaceTB/SmolVLM2-256M-Video-Instruct

.PHONY: demo test lint bench break

demo: $(INSTALLED)
	env -u BAC_DATA -u BAC_PROTOCOL $(BIN)/lmms-eval --model bac --model_args pretrained=$(DEMO_MODEL) --tasks bac_qa

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.building
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.comparing
	$(BIN)/python -m benchmarks.naming
	$(BIN)/python -m benchmarks.reviewing
	$(BIN)/python -m benchmarks.street
	$(BIN)/python -m benchmarks.dense

break: $(INSTALLED)
	$(BIN)/python -m benchmarks.breaking

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
