# Publishing the project's own images, each as REGISTRY/NAMESPACE/[NAME_PREFIX]NAME.
# Values reach the commands through the environment, so none is read as shell.

# Keyless; `SIGN=--key=cosign.key` uses a key, and `SIGN=` signs nothing.
SIGN ?= --sign
# `IMMUTABLE=` lets the tag of a commit or a version move.
IMMUTABLE ?= --immutable
PUBLISH_FLAGS ?=
RECIPE = ohpack.toml

HOST = $${REGISTRY:?must name the registry, as HOST[:PORT]}
# Repositories are lowercase, and a GitHub owner need not be.
IMAGES = images=$(HOST)/$${NAMESPACE:?must name a path in the registry}/$${NAME_PREFIX-}; \
	images=$$(printf %s "$$images" | tr '[:upper:]' '[:lower:]')

PUBLISH = publish-toolbox publish-builder publish-workspace publish-launcher

.PHONY: static login promote $(PUBLISH)

static: setup-publish
	scripts/static-binary.sh amd64 release
	scripts/static-binary.sh arm64 release

login: setup-publish
	@printenv REGISTRY_PASSWORD | \
		crane auth login "$(HOST)" --username "$${REGISTRY_USER:?}" --password-stdin

publish-builder publish-launcher: static
publish-workspace: RECIPE = kits.toml
publish-launcher: SETTINGS = \
	--set "image.env.CODEX_ENV_IMAGE=$${WORKSPACE_IMAGE:?must name the published workspace}" \
	--set "image.env.OHPACK_TOOLBOX_IMAGE=$${TOOLBOX_IMAGE:?must name the published toolbox}"
$(PUBLISH): publish-%: setup-publish release
	@$(IMAGES); $(OHPACK) publish images/$*/$(RECIPE) --repo "$${images}$*" \
		$(SETTINGS) $(SIGN) $(IMMUTABLE) $(PUBLISH_FLAGS)

promote: release
	@$(IMAGES); $(OHPACK) publish --repo "$${images}$${IMAGE:?must name one of images/}" \
		--promote "$${DIGEST:?must be the digest or tag that latest is to have}"
