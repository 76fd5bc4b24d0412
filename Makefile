BIN := .venv/bin
PYTHON ?= $(if $(wildcard $(BIN)/pip),$(BIN)/python,python3)
# Every job is a new process, which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
EXTENSION := CMakeLists.txt $(wildcard dss_core/tsdf/csrc/*)
TOOLS := build/tools/bin
LOWEST := build/lowest/bin

version_of = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2> /dev/null)
VERSION := $(call version_of,$(PYTHON))
ifeq ($(filter 3.11 3.12 3.13,$(VERSION)),)
$(error dss-core needs Python 3.11 to 3.13, and $(PYTHON) is $(or $(VERSION),not found); name another, as in PYTHON=python3.12)
endif

.PHONY: demo test install same-python lock wheel manylinux-wheel lower-bounds

demo: install
	$(BIN)/snakemake --cores all
	@echo "The results are in $(CURDIR)/out/latest"

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy & $(BIN)/pytest -n 2 && wait $$!

install: same-python .venv/installed

same-python:
	$(if $(filter-out $(VERSION),$(call version_of,$(BIN)/python)),$(error .venv has another Python than $(VERSION); remove it first))

$(BIN)/pip: | same-python
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt $(EXTENSION) | same-python $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Records the versions in .venv as the tested ones. Open3D 0.19 has no wheel for Python 3.13.
lock:
	{ echo "# The tested versions; written by make lock."; \
	  $(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools \
	  | sed -e 's/+.*//' -e 's/^open3d.*==0\.19.*/&; python_version < "3.13"/'; } > constraints.txt

$(TOOLS)/installed:
	$(PYTHON) -m venv build/tools
	$(TOOLS)/pip install --quiet auditwheel build cibuildwheel patchelf uv
	touch $@

# One wheel in dist/ for every supported Python, built with this machine's compilers.
wheel: $(TOOLS)/installed
	rm -rf build/wheel
	DSS_PORTABLE=1 DSS_REQUIRE_CUDA=$${DSS_REQUIRE_CUDA:-1} $(TOOLS)/python -m build --wheel --outdir build/wheel
	PATH="$(CURDIR)/$(TOOLS):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl

# The same for glibc 2.28 and later, built in a container. Needs Docker.
manylinux-wheel: $(TOOLS)/installed
	$(TOOLS)/cibuildwheel --platform linux --output-dir dist

# Tests the oldest version that pyproject.toml allows of each dependency. Use Python 3.11.
lower-bounds: $(TOOLS)/installed
	$(TOOLS)/uv pip compile --quiet --python $(PYTHON) --resolution lowest-direct \
	  --extra render --extra plotly pyproject.toml > build/lowest.txt
	$(PYTHON) -m venv build/lowest
	$(TOOLS)/uv pip install --python $(LOWEST)/python --constraint build/lowest.txt --editable ".[dev]"
	$(LOWEST)/pytest $(TESTS)
