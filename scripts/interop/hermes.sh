#!/bin/sh
# Installs the Hermes agent, which needs Python 3.11 to 3.13, into .cache/hermes.
set -eu

version=0.19.0
venv="$(cd "$(dirname "$0")/../.." && pwd)/.cache/hermes"

if "$venv/bin/pip" list --format freeze 2>/dev/null | grep -qx "hermes.agent==$version"; then
	exit 0
fi
rm -rf "$venv"
python3.13 -m venv "$venv" 2>/dev/null || {
	conda=$(command -v micromamba || command -v conda) || {
		echo "Hermes needs python3.13: put it on PATH, or install micromamba" >&2
		exit 1
	}
	"$conda" create --quiet --yes --prefix "$venv" --override-channels --channel conda-forge python=3.13 pip >/dev/null
}
"$venv/bin/pip" install --quiet "hermes-agent==$version"
