PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python
REFERENCE := 2026.8.31
# These are slow, or need packages that the environment of the oldest releases lacks.
NOT_AT_LOWEST := classification/test_arrow.py console/test_openapi.py engine/test_providers.py \
  with_langchain/test_deepagents.py with_langchain/test_editor_tools.py shell/test_against_strace.py \
  state/test_interrupts.py state/test_loss.py state/test_processes.py \
  console/browser console/test_policy_api.py permission/test_laws.py review/test_diff_laws.py test_docs.py

.PHONY: demo test lint test-lowest test-installs bench clean

demo: .venv/demo.stamp
	@$(BIN)/python examples/demo.py

# AutoGen cannot import the current MCP release, so that release is tested in a second environment.
test: .venv/test.stamp .venv-mcp/test.stamp .venv-node/test.stamp
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -ra
	.venv-mcp/bin/pytest -m mcp -ra tests/with_langchain/test_mcp.py tests/with_llamaindex/test_mcp.py tests/gateway tests/pins

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

# That environment has no deepagents.
# The oldest LlamaIndex cannot import its own bridge to LangChain beside the current langchain-community.
test-lowest: .venv-lowest/test.stamp .venv-node/test.stamp
	.venv-lowest/bin/pytest -n auto --maxprocesses 4 --dist loadfile -ra \
	  $(addprefix --ignore=tests/,$(NOT_AT_LOWEST)) \
	  -k 'not deepagents and not (with_llamaindex and (entry_point or engine_cannot))'

# Installs each extra alone, from a wheel and from the last commit, outside the checkout.
test-installs: .venv/test.stamp
	$(BIN)/pytest -m installs -ra tests/installs

bench: .venv/test.stamp .venv/bench.stamp
	for name in peers scale durable history wrappers waiting fleet scanning review gateway hook; do $(BIN)/python -m benchmarks.$$name || exit; done

clean:
	rm -rf .venv .venv-mcp .venv-lowest .venv-node

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tipstaff needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Setting up .venv, which takes a minute the first time."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/demo.stamp: pyproject.toml | $(BIN)/uv
	@$(INSTALL) $(BIN)/python --editable '.[langchain]' --group demo
	@touch $@

.venv/test.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) $(BIN)/python --editable . --requirements pyproject.toml --all-extras --group test --group lint --compile-bytecode
	@touch $@

.venv/bench.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) $(BIN)/python --group bench
	@touch $@

.venv-mcp/test.stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-mcp
	$(INSTALL) .venv-mcp/bin/python --editable '.[langchain,llamaindex,pydantic-ai,openai-agents,agent-framework,cel,mcp]' --group current-mcp --compile-bytecode
	@touch $@

# MCP's reference servers, and the TypeScript SDK that they bring. Without npm, their tests are skipped.
.venv-node/test.stamp: Makefile
	@if command -v npm >/dev/null; then mkdir -p $(@D) && \
	  npm install --prefix $(@D) --no-save --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error \
	    $(addprefix @modelcontextprotocol/server-,everything@$(REFERENCE) filesystem@$(REFERENCE)) && touch $@; fi

# Each `>=` of the package's own requirements becomes `==`, so a bound that cannot be installed fails.
.venv-lowest/test.stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-lowest
	sed -n '/^dependencies/,/^.project.scripts/p' $< | grep -oE '[^"]+>=[^",]+' | sed 's/>=/==/' > $(@D)/pins.txt
	$(INSTALL) $(@D)/bin/python --editable . --requirements $(@D)/pins.txt --group test-lowest
	@touch $@
