# `demo`, `dist` and `bench` build the release binary, unless GATEWRIGHT=PATH names one to use.
CARGO_TARGET_DIR ?= target
BINARY := $(or $(GATEWRIGHT),$(CARGO_TARGET_DIR)/release/gatewright)

.PHONY: release demo test sweep proof lint dist bench

release:
ifndef GATEWRIGHT
	cargo build --release --locked
endif

# Runs a playbook twice against a real Keystone, Neutron and Consul. Needs no root.
demo: release
	fixtures/demo/run "$(BINARY)"

# Installs what the tests need and runs them all. Needs root or sudo.
test:
	scripts/test

# The demo's playbook, a tenant, a plan, an undo and a rotation, with each fault at each request in turn. Needs no root.
sweep:
	cargo test --workspace --locked --test reliability --test changes sweep:: -- --ignored --nocapture
	cargo test --workspace --locked --test consul rotation::

# Random questions about access, put to gatewright and to the real thing. Needs root.
proof:
	cargo test --workspace --locked --test access -- --ignored --nocapture

lint:
	scripts/lint

dist: release
	scripts/dist "$(BINARY)" "$(CARGO_TARGET_DIR)/dist"

# Times gatewright beside its peers. Needs root. For a quick run: BENCH='--only gatewright'.
bench: release
	scripts/install-packages time
	fixtures/bench/run --bin "$(BINARY)" $(BENCH)
