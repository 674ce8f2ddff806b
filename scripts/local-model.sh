#!/bin/sh
# Starts a real Ollama with a small instruction model and runs the built-in engine against it.
# LOCAL_MODEL names a ChatML model on Hugging Face; THREADS is how many cores it may use.
set -eu

model=${LOCAL_MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}
cd "$(dirname "$0")/.."
dir=$PWD/.cache/local-model
weights=$dir/$(basename "$model")
mkdir -p "$weights"

PATH=$PATH:$dir/ollama/bin
command -v ollama >/dev/null || micromamba create -y -q -p "$dir/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
for file in config.json tokenizer.json tokenizer_config.json special_tokens_map.json model.safetensors; do
	[ -f "$weights/$file" ] && continue
	curl -fsSL -o "$weights/$file.part" "${HF_ENDPOINT:-https://huggingface.co}/$model/resolve/main/$file"
	mv "$weights/$file.part" "$weights/$file"
done

export OLLAMA_HOST=127.0.0.1:11499 OLLAMA_NO_CLOUD=1
HOME=$dir OLLAMA_MODELS=$dir/models ollama serve >"$dir/ollama.log" 2>&1 &
server=$!
trap 'kill $server' EXIT
curl -fsS --retry 30 --retry-delay 1 --retry-connrefused -o /dev/null "http://$OLLAMA_HOST" 2>/dev/null

cat >"$weights/Modelfile" <<END
FROM .
PARAMETER num_thread ${THREADS:-1}
PARAMETER temperature 0
PARAMETER stop <|im_end|>
TEMPLATE """<|im_start|>system
{{ .System }}{{ if .Tools }}

You have these functions:
<tools>{{ range .Tools }}
{{ .Function }}{{ end }}
</tools>
Call one like this, and write nothing else:
<tool_call>{"name": "function_name", "arguments": {"argument": "value"}}</tool_call>{{ end }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
END
name=$(basename "$model" | tr '[:upper:]' '[:lower:]')
ollama create "$name" -f "$weights/Modelfile" 2>"$dir/create.log" || { cat "$dir/create.log" >&2; exit 1; }

SAMOVAR_MODEL=ollama/$name go test -race -tags localmodel -count=1 -timeout 30m -v -run TestLocalModel ./internal/engine/engines
