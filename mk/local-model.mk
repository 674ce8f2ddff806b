.PHONY: local-model

# The built-in engine against a real Ollama. It downloads a model, so it is not part of CI.
local-model: tools
	scripts/local-model.sh
