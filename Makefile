PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python
REFERENCE := 2026.8.31
# One worker more than there are cores, since many tests wait for a server.
PARALLEL := -n $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1) --maxprocesses 4 --dist loadfile
# These frameworks need a later Pydantic than the core does, so their oldest releases are tested apart.
NEWER := pydantic_ai openai_agents agent_framework
NEWER_EXTRAS := ^(pydantic-ai|openai-agents|agent-framework) =
# These are slow, or need packages that the environment of the oldest releases lacks.
NOT_AT_LOWEST := classification/test_arrow.py console/test_openapi.py engine/test_providers.py \
  with_langchain/test_deepagents.py with_langchain/test_editor_tools.py shell/test_against_strace.py \
  state/test_interrupts.py state/test_loss.py state/test_processes.py \
  console/browser console/test_policy_api.py permission/test_laws.py review/test_diff_laws.py test_docs.py \
  $(addprefix with_,$(NEWER) functions) contract/test_native_approval.py contract/test_whole_agent.py
# AutoGen cannot import the current MCP release, so that release is tested in a second environment.
ON_CURRENT_MCP := $(filter-out tests/with_autogen/%,$(wildcard tests/with_*/test_mcp.py)) tests/gateway tests/pins
BENCHMARKS := peers many_rules first_release durable server long_session history wrappers gateway hook scale scanning \
  shell guest waiting fleet review
# Each `>=` of a requirement becomes `==`, so a bound that cannot be installed fails.
PIN := grep -oE '[^"]+>=[^",]+' | sed 's/>=/==/'

# The tests start hundreds of interpreters, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
export PYDANTIC_AI_NO_BANNER := 1
export PYDANTIC_AI_NO_VERSION_CHECK := 1

.PHONY: demo test test-slow in-venv in-venv-mcp lint test-lowest test-installs bench clean

demo: .venv/demo.stamp
	@$(BIN)/python examples/demo.py

# The two environments are set up and tested side by side. The second one's report is held until the end.
test: SELECTED := not slow
test-slow: SELECTED := slow
test test-slow:
	@rm -f .venv-mcp/test.log
	@$(MAKE) --no-print-directory --jobs 3 --keep-going SELECTED='$(SELECTED)' in-venv in-venv-mcp; \
	  status=$$?; cat .venv-mcp/test.log; exit $$status

in-venv: .venv/test.stamp .venv-node/test.stamp
	$(BIN)/pytest $(PARALLEL) -ra -m '$(SELECTED) and not installs'

in-venv-mcp: .venv-mcp/test.stamp .venv-node/test.stamp
	.venv-mcp/bin/pytest -ra -m '$(SELECTED) and mcp' -o cache_dir=.venv-mcp/cache $(ON_CURRENT_MCP) > .venv-mcp/test.log 2>&1

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache

# The first environment has no deepagents, and cannot import the newer frameworks' integrations to list their names.
# The oldest LlamaIndex cannot import its own bridge to LangChain beside the current langchain-community.
test-lowest: .venv-lowest/test.stamp .venv-lowest-newer/test.stamp .venv-node/test.stamp
	CONTRACT_FRAMEWORKS='langchain llamaindex autogen' .venv-lowest/bin/pytest $(PARALLEL) -ra \
	  $(addprefix --ignore=tests/,$(NOT_AT_LOWEST)) \
	  -k 'not deepagents and not public_surface and not (with_llamaindex and (entry_point or engine_cannot))'
	.venv-lowest-newer/bin/pytest $(PARALLEL) -ra tests/contract tests/spin $(addprefix tests/with_,$(NEWER)) \
	  -k '$(subst $() , or ,$(NEWER))'

# Installs each extra alone, from a wheel and from the last commit, outside the checkout.
test-installs: .venv/test.stamp
	$(BIN)/pytest -m installs -ra tests/installs

bench: .venv/test.stamp .venv/bench.stamp
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

clean:
	rm -rf .venv .venv-mcp .venv-lowest .venv-lowest-newer .venv-node

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tipstaff needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Setting up .venv, which takes a minute the first time."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/demo.stamp: pyproject.toml | $(BIN)/uv
	@$(INSTALL) $(BIN)/python --editable '.[langchain,cel]' --group demo
	@touch $@

.venv/test.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) $(BIN)/python --editable . --requirements pyproject.toml --all-extras --group test --group lint
	@touch $@

.venv/bench.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) $(BIN)/python --group bench
	@touch $@

.venv-mcp/test.stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-mcp
	$(INSTALL) .venv-mcp/bin/python --editable '.[langchain,llamaindex,pydantic-ai,openai-agents,agent-framework,cel,mcp]' --group current-mcp
	@touch $@

# MCP's reference servers, and the TypeScript SDK that they bring. Without npm, their tests are skipped.
.venv-node/test.stamp: Makefile
	@if command -v npm >/dev/null; then mkdir -p $(@D) && \
	  npm install --prefix $(@D) --no-save --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error \
	    $(addprefix @modelcontextprotocol/server-,everything@$(REFERENCE) filesystem@$(REFERENCE)) && touch $@; fi

.venv-lowest/test.stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	sed -n '/^dependencies/,/^.project.scripts/p' $< | grep -vE '$(NEWER_EXTRAS)' | $(PIN) > $(@D)/pins.txt
	$(INSTALL) $(@D)/bin/python --editable . --requirements $(@D)/pins.txt --group test-lowest
	@touch $@

# It has the other frameworks too, since the contract suite hands each framework the others' tools.
.venv-lowest-newer/test.stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	grep -E '$(NEWER_EXTRAS)' $< | $(PIN) > $(@D)/pins.txt
	$(INSTALL) $(@D)/bin/python --editable '.[langchain,llamaindex,autogen,cel,mcp]' --requirements $(@D)/pins.txt --group test-lowest-newer
	@touch $@
