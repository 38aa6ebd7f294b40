# GATEWRIGHT=PATH names a binary for `demo`, `demo-up`, `dist` and `bench` to use, in place of building one.
CARGO_TARGET_DIR ?= target
BINARY := $(or $(GATEWRIGHT),$(CARGO_TARGET_DIR)/release/gatewright)
# The demo takes the debug build, which is ready far sooner.
DEMO_BINARY := $(or $(GATEWRIGHT),$(CARGO_TARGET_DIR)/debug/gatewright)

.PHONY: release demo-build demo demo-up demo-down check test sweep proof lint dist bench bench-distance bench-growth

release:
ifndef GATEWRIGHT
	cargo build --release --locked
endif

# Installs the servers while the binary builds.
demo-build:
ifndef GATEWRIGHT
	fixtures/lab/demo install & servers=$$!; \
	cargo build --locked; built=$$?; \
	wait $$servers && exit $$built
endif

# Runs a playbook twice against a real Keystone, Neutron and Consul. Needs no root.
demo: demo-build
	fixtures/demo/run "$(DEMO_BINARY)"

# Starts those servers afresh and leaves them running, for docs/tutorial.md.
demo-up: demo-build
	fixtures/lab/demo up target/demo "$(DEMO_BINARY)"
	@echo "They run until 'make demo-down'. To use them:  . target/demo/env"

demo-down:
	fixtures/lab/demo down target/demo

# The unit, property and local tests. Needs no root and starts no server.
check:
	scripts/check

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

# Counts round trips in series, which decide the time at a distance. Needs root.
bench-distance: release
	scripts/install-packages busybox
	fixtures/bench/distance --bin "$(BINARY)" --targets $(BENCH)

# What ten times the work costs.
bench-growth: release
	scripts/install-packages time
	fixtures/bench/growth --bin "$(BINARY)" --targets $(BENCH)
