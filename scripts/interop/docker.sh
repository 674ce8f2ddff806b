#!/bin/sh
# Installs the Docker engine that the interop tests start for themselves.
set -eu

if command -v dockerd >/dev/null && command -v docker >/dev/null; then
	exit 0
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends docker.io
# From Debian 13 the client is a package of its own.
command -v docker >/dev/null || apt-get -o DPkg::Lock::Timeout=300 install -y -qq docker-cli
