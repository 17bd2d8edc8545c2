export PATH := $(PATH):$(CURDIR)/target/tools/bin

OHPACK := target/release/ohpack
HOST_ARCH := $(if $(filter arm64 aarch64,$(shell uname -m)),arm64,amd64)
BENCHES ?= $(filter-out benches/lib.sh,$(wildcard benches/*.sh))
FAULT_ROUNDS ?= 260
FAULT_SEED ?= $(shell date +%s)
FUZZ_SECONDS ?= 45
E2E_SKIP ?= $(if $(E2E_SKIP_FILE),$(shell grep '^[a-z]' $(E2E_SKIP_FILE)))

# `AS_ROOT=1` builds as you and runs the tests with sudo, so that none is skipped for want of root.
SUDO_RUNNER = --config "target.'cfg(unix)'.runner = 'tests/hosts/as-root.sh'"
CARGO_TEST = cargo test --locked $(if $(AS_ROOT),$(SUDO_RUNNER))

.PHONY: demo lint test e2e cgroup2 packages faults fuzz bench install release wheel macos-wheels test-wheel dist github-release

# Optimising ohpack would take minutes longer than it saves here, and the tests share this build.
demo: setup-demo
	cargo build --locked
	target/debug/ohpack build recipes/toolbox.toml -o oci:out/toolbox
	target/debug/ohpack check oci:out/toolbox

lint: setup-lint
	scripts/lint.sh

test: setup-test
	$(CARGO_TEST)

e2e: setup-e2e test-wheel
	$(CARGO_TEST) --lib --test it -- --ignored $(addprefix --skip ,$(E2E_SKIP))

cgroup2: setup-cgroup2
	tests/hosts/cgroup2.sh

faults: setup-test
	FAULT_ROUNDS=$(FAULT_ROUNDS) FAULT_SEED=$(FAULT_SEED) cargo test --locked --test it -- faults::an_interrupted --nocapture

fuzz: setup-fuzz
	scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

packages: setup-e2e release
	tests/packages/all.sh

bench: setup-bench wheel
	cargo build --locked --release --bin ohpack --example floor
	@status=0; for bench in $(BENCHES); do bash $$bench || status=1; done; exit $$status

install:
	cargo install --locked --path .

release:
	cargo build --locked --release

wheel: setup-wheel
	rm -f out/wheel/*.whl
	scripts/wheel.sh $(HOST_ARCH) release out/wheel

macos-wheels:
	scripts/wheel.sh amd64 release out/wheel
	scripts/wheel.sh arm64 release out/wheel
	uvx --from out/wheel/*$(shell uname -m).whl ohpack --version

test-wheel: setup-wheel
	rm -rf target/test-wheel
	scripts/wheel.sh $(HOST_ARCH) dev target/test-wheel

dist: setup-publish
	scripts/dist.sh

github-release:
	cd out/dist && sha256sum -- *.tar.gz *.whl >SHA256SUMS
	gh release create "$${GITHUB_REF_NAME:?must name the tag}" --verify-tag --generate-notes out/dist/*

setup-%:
	@scripts/setup.sh $*

include images/publish.mk
