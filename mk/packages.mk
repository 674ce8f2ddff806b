.PHONY: packages

# A macOS archive also needs the Linux build of its architecture.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
PACKAGES ?= dist/packages

packages: build
	@for platform in $(PLATFORMS); do \
		echo "Building for $$platform"; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o .cache/build/release/$$platform/samovar ./cmd/samovar || exit 1; \
	done
	@CGO_ENABLED=0 go -C packaging build -o ../.cache/build/packaging .
	@rm -f "$(PACKAGES)"/samovar_*
	@.cache/build/packaging -build .cache/build/release -out "$(PACKAGES)" -version '$(VERSION)' -completer dist/samovar $(PLATFORMS)
