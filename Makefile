# Programs that the machine lacks are put in .cache/bin by scripts/tools.sh.
export PATH := $(CURDIR)/.cache/bin:$(PATH)
# With a shell of its own, make looks commands up in the PATH above.
SHELL := /usr/bin/env bash

PYTHON_FILES = $(shell git ls-files '*.py')
# The only Python is a plugin, which runs in Hermes's own interpreter: 3.11 to 3.13.
HERMES_PYTHON = 3.11

.PHONY: build test test-unit lint interop tools

VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null)
BUILD = CGO_ENABLED=0 go build -ldflags '-s -w -X samovar/internal/cli.release=$(VERSION)'

build:
	@echo "Building dist/samovar. The first time takes a few minutes."
	@$(BUILD) -o dist/samovar ./cmd/samovar
ifneq ($(shell uname),Linux)
# Containers run the Linux build, which Samovar looks for beside itself.
	@GOOS=linux $(BUILD) -o dist/samovar-linux-$(shell go env GOARCH) ./cmd/samovar
endif

tools:
	@scripts/tools.sh gitea bwrap cc ssh

# Many end-to-end tests wait for polls, so more of them run at once than a small machine has cores.
test: tools
	CGO_ENABLED=1 go test -race -count=1 -vet=off -parallel 4 -timeout 30m ./...

# The tag excludes the test files that need a server, a sandbox or a toolchain.
test-unit:
	CGO_ENABLED=0 go test -tags unit ./internal/...

lint:
	@scripts/tools.sh golangci-lint $(if $(PYTHON_FILES),ruff mypy)
	go vet -tags interop,localmodel ./...
	go vet -tags unit ./internal/...
	golangci-lint run
	cd packaging && CGO_ENABLED=0 golangci-lint run
	$(if $(PYTHON_FILES),ruff check --target-version py$(subst .,,$(HERMES_PYTHON)) --cache-dir .cache/ruff $(PYTHON_FILES))
	$(if $(PYTHON_FILES),ruff format --check --target-version py$(subst .,,$(HERMES_PYTHON)) --cache-dir .cache/ruff $(PYTHON_FILES))
	$(if $(PYTHON_FILES),mypy --strict --python-version $(HERMES_PYTHON) --scripts-are-modules --cache-dir .cache/mypy $(PYTHON_FILES))

# Slow tests against other real programs, each installed by its own script.
interop: tools
	@for script in $(wildcard scripts/interop/*.sh); do echo "$$script"; bash "$$script" || exit 1; done
	CGO_ENABLED=1 go test -race -count=1 -tags interop -run '^TestInterop' -timeout 30m ./...

include $(wildcard mk/*.mk)
