#!/usr/bin/env bash
# Makes the named programs available: from PATH, else conda-forge, else the
# system's package manager or the program's own release. What is installed here
# lives in .cache, and only the program itself is linked into .cache/bin.
#
# Usage: scripts/tools.sh gitea bwrap cc ssh golangci-lint ruff mypy
set -euo pipefail

gitea_version=1.25.5
golangci_version=2.16.0

cache="$(cd "$(dirname "$0")/.." && pwd)/.cache"
bin="$cache/bin"
mkdir -p "$bin"
PATH="$bin:$PATH"

has_command() { command -v "$1" >/dev/null; }

fail() {
	echo "tools: $*" >&2
	exit 1
}

# install_from_conda PROGRAM PACKAGE
install_from_conda() {
	local conda prefix="$cache/conda/$1"
	conda=$(command -v micromamba || command -v conda) || return 1
	rm -rf "$prefix"
	"$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2" >/dev/null || return 1
	test -x "$prefix/bin/$1" && ln -sf "$prefix/bin/$1" "$bin/$1"
}

run_as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_from_system APT DNF PACMAN APK, each a list of packages
# shellcheck disable=SC2086
install_from_system() {
	if has_command apt-get; then
		run_as_root apt-get update -qq
		run_as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq -y --no-install-recommends $1
	elif has_command dnf; then
		run_as_root dnf install -q -y $2
	elif has_command pacman; then
		run_as_root pacman -S --needed --noconfirm $3
	elif has_command apk; then
		run_as_root apk add $4
	else
		return 1
	fi
}

download_gitea_release() {
	local platform url expected actual file="$cache/gitea.download"
	platform="$(go env GOHOSTOS)-$(go env GOHOSTARCH)"
	url="https://dl.gitea.com/gitea/$gitea_version/gitea-$gitea_version-${platform/darwin/darwin-10.12}"
	has_command curl || install curl || return 1
	curl -fsSL --retry 3 -o "$file" "$url" || return 1
	expected=$(curl -fsSL --retry 3 "$url.sha256") || return 1
	actual=$(if has_command sha256sum; then sha256sum "$file"; else shasum -a 256 "$file"; fi)
	[ "${actual%% *}" = "${expected%% *}" ] || fail "$url does not match its checksum: try again"
	chmod +x "$file" && mv "$file" "$bin/gitea"
}

install_from_pip() {
	python3 -m venv "$cache/python" && "$cache/python/bin/pip" install --quiet "$1" && ln -sf "$cache/python/bin/$1" "$bin/$1"
}

install() {
	case $1 in
	gitea) install_from_conda gitea "gitea=$gitea_version" || download_gitea_release ;;
	bwrap) install_from_conda bwrap bubblewrap || install_from_system bubblewrap bubblewrap bubblewrap bubblewrap ;;
	# The race detector needs a C compiler.
	gcc) install_from_conda gcc gcc || install_from_system "gcc libc6-dev" gcc gcc "gcc musl-dev" ;;
	ssh)
		{ install_from_conda ssh openssh && ln -sf "$cache/conda/ssh/bin/ssh-keygen" "$bin/"; } ||
			install_from_system openssh-client openssh-clients openssh openssh-client
		;;
	golangci-lint)
		rm -f "$bin/$1"
		install_from_conda golangci-lint "golangci-lint=$golangci_version" 2>/dev/null ||
			GOBIN="$bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version"
		;;
	curl | rpm) install_from_system "$1" "$1" "$1" "$1" ;;
	systemd-analyze) install_from_system systemd systemd systemd systemd ;;
	ruff | mypy) install_from_conda "$1" "$1" || install_from_pip "$1" ;;
	*) return 1 ;;
	esac
}

is_usable() {
	case $1 in
	# An older golangci-lint may not support this Go version.
	golangci-lint) has_command "$1" && printf '%s\n' "$golangci_version" "$("$1" version --short 2>/dev/null)" | sort -C -V ;;
	*) has_command "$1" ;;
	esac
}

for program; do
	case $program in
	cc) program=$(go env CC) ;;
	bwrap) [ "$(uname)" = Linux ] || continue ;;
	esac
	is_usable "$program" && continue
	echo "tools: installing $program" >&2
	install "$program" || fail "could not install $program: put it on PATH, or install micromamba and try again"
done
