.PHONY: demo

# KEEP=1 leaves Gitea and the dashboard running. SAMOVAR_MODEL=provider/name uses a real model.
demo: build
	@scripts/tools.sh gitea bwrap
	@CGO_ENABLED=0 go build -o .cache/build/demo ./tools/demo
	@.cache/build/demo -samovar dist/samovar $(if $(filter-out 0,$(KEEP)),-keep)
