# Each target sets up what it needs, in .venv and build/.

PYTHON ?= python3
BIN := .venv/bin
# Arguments for pytest, as in: make test ARGS="tests/otlp -x"
ARGS ?=
# Many tests wait for other processes, so there are more workers than cores. ARGS="-n 0" runs them one by one.
WORKERS := $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2)
PYTEST := pytest -rsfE -n $(WORKERS) --dist worksteal
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= wire json_encoder files scrubbers

# Folders are listed too, so that deleting a file counts as a change.
SOURCES := $(shell find sidecar/spanwarden -name __pycache__ -prune -o -print)
INSTALLED := .venv/installed
EXTRAS := .venv/extras.txt
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
LIST_LIBRARIES := import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
  lists = [project["dependencies"], *project["optional-dependencies"].values()]; \
  print(*(line for lines in lists for line in lines if not line.startswith("spanwarden")), sep="\n")

MANIFEST := collector-config/builder.yaml
BUILDER := go.opentelemetry.io/collector/cmd/builder@v0.165.0
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spanwarden
PROCESSOR := spanwardenprocessor
PROCESSOR_SOURCES := $(sort $(filter-out %_test.go,$(wildcard $(PROCESSOR)/*.go)) $(PROCESSOR)/go.mod)
COLLECTOR := $(CACHE)/otelcol-$(firstword $(shell cat $(MANIFEST) $(PROCESSOR_SOURCES) | cksum))
NODE_SDK := tests/sdks/node

.PHONY: demo install test test-interpreted test-judge test-processor test-deployment lint format fuzz collector test-tools generated manifests bench clean

demo: install
	@$(BIN)/spanwarden demo

# A compiled copy of the source, made again whenever the source changes.
install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(SOURCES) | $(BIN)/pip
	@echo "Installing Spanwarden into .venv; compiling takes a few minutes."
	$(PIP_INSTALL) .
	@touch $@

# The libraries of the package and of every extra, without the package itself.
$(EXTRAS): pyproject.toml | $(BIN)/pip
	@$(BIN)/python -c '$(LIST_LIBRARIES)' > $@.new
	$(PIP_INSTALL) --requirement $@.new
	@mv $@.new $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

test: install $(EXTRAS) test-tools
	$(BIN)/$(PYTEST) $(ARGS)

# Runs the source as it stands, with no compiling after an edit.
test-interpreted: $(EXTRAS) test-tools
	PYTHONPATH="$(CURDIR)/sidecar" $(BIN)/$(PYTEST) $(ARGS)

# Needs llama-server on PATH, such as conda-forge's llama.cpp, and downloads a model of 270 MB once.
test-judge: install $(EXTRAS)
	$(PIP_INSTALL) gguf huggingface-hub safetensors
	$(BIN)/pytest -rsfE tests/monitors/real_judge.py

# These are the builder's flags, so that both use the same compiled packages.
test-processor: export CGO_ENABLED := 0
test-processor:
	! gofmt -l $(PROCESSOR) | grep .
	go -C $(PROCESSOR) vet -trimpath ./...
	go -C $(PROCESSOR) test -trimpath ./...

# Runs a Kubernetes control plane, Prometheus and Jaeger. docs/reference/tested.md lists the programs that it needs.
test-deployment: install $(EXTRAS) collector
	$(BIN)/pytest -rsfE tests/deploy/real_*.py $(ARGS)

lint: $(EXTRAS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=sidecar $(BIN)/lint-imports --no-cache

format: $(EXTRAS)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Tests fail when one of these files is stale.
generated: export PYTHONPATH := $(CURDIR)/sidecar
generated: $(EXTRAS)
	$(BIN)/python -m tests.references
	$(BIN)/python -m spanwarden rules --format markdown > docs/reference/rules.md
	$(BIN)/python -m spanwarden config collector > collector-config/processors.yaml
	$(BIN)/python deploy/grafana/build_dashboard.py

# The plain Kubernetes manifests, from the Helm chart. It needs Helm. A test fails when one is stale.
manifests:
	$(PYTHON) deploy/helm/render.py

# Modules of benchmarks/, as in: make bench BENCH=throughput ARGS="--rounds 3"
BENCH ?= throughput relay latency memory commands spool tiers processor usage
bench: install $(EXTRAS) collector
	for name in $(BENCH); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

# Atheris needs bytecode to follow, so it fuzzes the source. The compiled build then replays what it kept.
fuzz: install $(EXTRAS)
	$(PIP_INSTALL) atheris
	for target in $(FUZZ_TARGETS); do \
	  PYTHONPATH=sidecar $(BIN)/python -m tests.fuzz run $$target $(FUZZ_SECONDS) && \
	  $(BIN)/python -m tests.fuzz replay $$target || exit; \
	done

# The tests that need one of these are skipped without it, and say why.
test-tools:
	@if command -v go > /dev/null; then $(MAKE) --no-print-directory collector; fi || true
	@if command -v npm > /dev/null; then $(MAKE) --no-print-directory -s $(NODE_SDK)/node_modules; fi || true

collector: $(COLLECTOR)
	@mkdir -p build
	@ln -sf "$(COLLECTOR)" build/otelcol

$(COLLECTOR):
	@command -v go > /dev/null || { echo "Building the Collector needs Go: https://go.dev/dl/" >&2; exit 1; }
	@echo "Building the Collector into $(CACHE); the first build takes a few minutes."
	@mkdir -p build "$(CACHE)"
	go run $(BUILDER) --config $(MANIFEST)
	@mv build/collector/otelcol "$@.partial"
	@mv "$@.partial" "$@"

$(NODE_SDK)/node_modules: $(NODE_SDK)/package-lock.json
	cd $(NODE_SDK) && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

clean:
	rm -rf .venv build dist sidecar/*.egg-info $(NODE_SDK)/node_modules
