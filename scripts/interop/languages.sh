#!/bin/sh
# Installs the toolchains of the real projects that the interop tests fix.
set -eu

missing=
python3 -c 'import ensurepip, pytest' 2>/dev/null || missing="$missing python3-venv python3-pytest"
command -v npm >/dev/null || missing="$missing npm"
command -v cargo >/dev/null || missing="$missing cargo"
[ -n "$missing" ] || exit 0
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
# shellcheck disable=SC2086 # One word for each package.
apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends $missing
