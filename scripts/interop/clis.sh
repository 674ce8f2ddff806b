#!/bin/sh
# Installs the real Claude Code and opencode, at the versions that the conformance
# suite is known to pass with, into .cache/clis/bin. Neither is run here.
set -eu

claude_code=2.1.361
opencode=1.19.6

cd "$(dirname "$0")/../.."
dir=$PWD/.cache/clis
case $(uname -m) in
aarch64 | arm64) platform=linux-arm64 ;;
*) platform=linux-x64 ;;
esac
packages="@anthropic-ai/claude-code-$platform@$claude_code opencode-$platform@$opencode"
[ "$(cat "$dir/installed" 2>/dev/null)" = "$packages" ] && exit

mkdir -p "$dir/bin"
# shellcheck disable=SC2086 # two packages
npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund $packages
ln -sf "../node_modules/@anthropic-ai/claude-code-$platform/claude" "$dir/bin/claude"
ln -sf "../node_modules/opencode-$platform/bin/opencode" "$dir/bin/opencode"
echo "$packages" >"$dir/installed"
