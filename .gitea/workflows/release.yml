name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - name: Build the packages
        run: GOFLAGS=-trimpath make packages VERSION="$TAG"
      - name: Publish them
        run: packaging/publish.sh "$GITHUB_SERVER_URL" "$GITHUB_REPOSITORY" "$TAG" dist/packages
        env:
          RELEASE_TOKEN: ${{ secrets.GITHUB_TOKEN }}
