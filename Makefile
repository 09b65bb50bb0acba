PYTHON ?= python3
BIN := .venv/bin
C_FILES := $(wildcard native/src/*.[ch])
SHELL_FILES = $(shell grep -rlE '^.!/.*(ba|/| )sh$$' --exclude-dir=__pycache__ .ci board)

.PHONY: setup demo test test-sanitized test-install lint bench bench-all bench-endurance soak
.PHONY: packages image test-arm test-aarch64 test-armv7 test-image

setup: .venv/built

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[host,dev]'
	touch $@

.venv/built: .venv/installed native/build.py $(C_FILES)
	$(BIN)/python setup.py --quiet build_ext --inplace --force
	touch $@

demo: setup
	$(BIN)/ommatid demo

test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# The kernels' tests, on a copy of the extension that is built with ASan and UBSan.
SANITIZED := build/sanitized
test-sanitized: setup
	CFLAGS='-g -fsanitize=address,undefined -fno-sanitize-recover=all -DOMMATID_NO_DISPATCH' \
		$(BIN)/python setup.py --quiet build --force --build-base $(SANITIZED) --build-lib $(SANITIZED)/lib
	PYTHONPATH=$(SANITIZED)/lib PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		$(BIN)/pytest --capture=sys tests/native

test-install: setup
	$(BIN)/pytest -m install tests/test_install.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	shellcheck $(SHELL_FILES)
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(CC) -std=c11 -O2 -Wall -Wextra -Wshadow -Werror -fsyntax-only $(filter %.c,$(C_FILES))

bench: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ONLY)

bench-all:
	$(MAKE) --jobs=1 bench bench-endurance soak test-image

packages image: setup
	$(BIN)/python -m toolchain $@

test-arm: setup
	$(MAKE) --jobs=2 --output-sync test-aarch64 test-armv7

test-aarch64 test-armv7: test-%: setup
	$(BIN)/pytest -m arm -k $* tests/toolchain

bench-endurance: setup
	$(BIN)/python -m benchmarks.support.endurance

soak: setup
	$(BIN)/python -m benchmarks.support.soak

test-image: setup
	$(BIN)/pytest --cache-clear -m image tests/toolchain/test_image.py
