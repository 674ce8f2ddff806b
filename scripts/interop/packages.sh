#!/usr/bin/env bash
# Installs what the tests of the packages and of the systemd unit need.
exec "$(dirname "$0")/../tools.sh" curl rpm systemd-analyze
