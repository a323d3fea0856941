# Every target sets up what it needs in .venv. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint wheel bench

demo: $(VENV)/demo.done
	$(BIN)/landloom demo -o demo --overwrite

test: $(VENV)/test.done
	@$(BIN)/python -c 'import lightgbm' 2>/dev/null \
		|| { echo "The tests need OpenMP. Install libgomp1 (Debian, Ubuntu) or libomp (Homebrew)."; exit 1; }
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

lint: $(VENV)/test.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

wheel: $(BIN)/pip
	$(BIN)/python .ci/check_wheel.py

# Needs ../shared/data. The raster peers are Debian's grass-core, otb-bin and libotb-apps.
bench: $(VENV)/bench.done
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/photos.py build/bench streets label large rerun
	$(BIN)/python benchmarks/buildings.py skeleton speed scale
	$(BIN)/python benchmarks/image.py texture maxlik auto
	$(BIN)/python benchmarks/rasters.py
	$(BIN)/python benchmarks/builtup.py speed
	$(BIN)/python benchmarks/aerial.py
	$(BIN)/python benchmarks/labelling.py speed
	$(BIN)/python benchmarks/fusion.py map scale
	$(BIN)/python benchmarks/accuracy.py speed
	$(BIN)/python benchmarks/publish.py
	$(BIN)/python benchmarks/fetch.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "landloom needs Python 3.11 or later. Name one with PYTHON=..."; exit 1; }
	@$(PYTHON) -m venv $(VENV) \
		|| { echo "Python cannot make an environment. On Debian or Ubuntu, install python3-venv."; exit 1; }

$(VENV)/%.done: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
