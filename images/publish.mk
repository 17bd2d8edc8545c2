# Publishing the project's own images, as REGISTRY/NAMESPACE/toolbox and REGISTRY/NAMESPACE/builder.
# Values reach the commands through the environment, so none is read as shell.

# Keyless; `SIGN=--key=cosign.key` uses a key, and `SIGN=` signs nothing.
SIGN ?= --sign
PUBLISH_FLAGS ?=

HOST = $${REGISTRY:?must name the registry, as HOST[:PORT]}
# Repositories are lowercase, and a GitHub owner need not be.
IMAGES = images=$(HOST)/$${NAMESPACE:?must name a path in the registry}; \
	images=$$(printf %s "$$images" | tr '[:upper:]' '[:lower:]')

.PHONY: static login publish-toolbox publish-builder promote

static: setup-publish
	scripts/static-binary.sh amd64 release
	scripts/static-binary.sh arm64 release

login: setup-publish
	@printenv REGISTRY_PASSWORD | \
		crane auth login "$(HOST)" --username "$${REGISTRY_USER:?}" --password-stdin

publish-builder: static
publish-toolbox publish-builder: publish-%: setup-publish release
	@$(IMAGES); $(OHPACK) publish images/$* --repo "$$images/$*" $(SIGN) $(PUBLISH_FLAGS)

promote: release
	@$(IMAGES); $(OHPACK) publish --repo "$$images/$${IMAGE:?must be toolbox or builder}" \
		--promote "$${DIGEST:?must be the digest that latest is to have}"
