#!/bin/bash
# A Hermes cron job's pre-check: lists the pending threads, and skips the model if there are none.
set -eu
program=$(cat "$(dirname "$0")/../plugins/gitea-issue-agent/samovar-path")
exec "$program" hermes precheck
