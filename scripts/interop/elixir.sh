#!/bin/sh
# Installs Elixir, for the backlog's interop test.
set -eu

if command -v mix >/dev/null; then
	exit 0
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends elixir
