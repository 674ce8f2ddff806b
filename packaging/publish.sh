#!/usr/bin/env bash
# Publishes the files of a directory as the release of a tag, on Gitea or Forgejo.
# The release is a draft until every file is there, and is removed again if one fails.
#
# Usage: RELEASE_TOKEN=… packaging/publish.sh https://git.example.com owner/name v1.2.3 dist/packages
set -euo pipefail

releases="${1%/}/api/v1/repos/$2/releases" tag=$3 directory=$4

# The token goes through a pipe, where no process list shows it.
call_api() { printf 'Authorization: token %s\n' "$RELEASE_TOKEN" | curl --fail --silent --show-error --header @- "$@"; }
send_json() { call_api --request "$1" --header 'Content-Type: application/json' --data "$3" "$2"; }

if [[ ! $tag =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "publish: $tag is not a version tag: write it like v1.2.3" >&2
	exit 2
fi
prerelease=false
[[ $tag != *-* ]] || prerelease=true

created=$(send_json POST "$releases" "{\"tag_name\": \"$tag\", \"name\": \"$tag\", \"draft\": true, \"prerelease\": $prerelease}")
[[ $created =~ \"id\":\ *([0-9]+) ]]
release="$releases/${BASH_REMATCH[1]}"
trap 'call_api --request DELETE "$release"' EXIT
for file in "$directory"/*; do
	call_api --form "attachment=@\"$file\"" --output /dev/null "$release/assets"
done
send_json PATCH "$release" '{"draft": false}' >/dev/null
trap - EXIT
echo "Published $tag."
