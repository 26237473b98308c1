PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEMO := .venv-demo
ENGINE ?= docker
GRAPHFERRY_IMAGES ?= localhost/graphferry
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
BUILD = $(ENGINE) build $(BUILD_FLAGS) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE))

.PHONY: demo test test-all test-mysql test-docker lint format specs picture images pins

demo: $(DEMO)/.ready
	$(DEMO)/bin/graphferry demo

test: $(READY)
	$(BIN)/pytest -n auto -m "not (outside or slow)"

# The slow tests, and what needs more than Python: the reference graph, Faros's connectors, containers, a package index.
test-all: $(READY)
	$(BIN)/pytest -n auto -m "outside or slow"

# The MySQL tests on MySQL itself, in place of MariaDB. On Arm it is emulated, and takes minutes.
test-mysql: $(READY)
	GRAPHFERRY_TEST_MYSQL=9.6 $(BIN)/pytest -k mysql $(addprefix tests/graphferry/migrations/platforms/,test_mysql.py shared/test_sql_databases.py shared/test_sql_servers.py)

# The container tests, on a private Docker Engine. It takes root on Debian.
test-docker: $(READY)
	$(BIN)/python -m tests.support.docker_daemon tests/airbyte/test_containers.py

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

specs: $(READY)
	$(BIN)/python -m specs.generate

# The README's picture of the demo.
picture: $(READY)
	$(BIN)/python docs/record_demo.py

images:
	$(BUILD) --file Dockerfile.source --tag $(GRAPHFERRY_IMAGES)/source-graphql:$(VERSION) .
	$(BUILD) --file Dockerfile.destination --tag $(GRAPHFERRY_IMAGES)/destination-graph:$(VERSION) .
	$(BUILD) --build-arg EXTRAS=$(EXTRAS) --file Dockerfile.cli --tag $(GRAPHFERRY_IMAGES)/cli:$(VERSION) .

# Pins the newest versions that pyproject.toml allows.
pins:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# No extras, and no Airbyte CDK: it is most of a plain install, and the command never imports it.
$(DEMO)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
		| grep -v '^airbyte-cdk' > $(DEMO)/requirements.txt
	$(DEMO)/bin/pip install --quiet --no-compile --constraint constraints.txt --requirement $(DEMO)/requirements.txt
	$(DEMO)/bin/pip install --quiet --no-deps --editable .
	touch $@
