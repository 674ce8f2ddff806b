#!/bin/sh
# Installs telegram-test-api, an emulator of the Bot API, into .cache/telegram.
set -eu

version=4.2.1

cd "$(dirname "$0")/../.."
dir=$PWD/.cache/telegram
[ "$(cat "$dir/installed" 2>/dev/null)" = "$version" ] && exit

mkdir -p "$dir"
npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund "telegram-test-api@$version"
echo "$version" >"$dir/installed"
