name: Pull request

on:
  pull_request:

permissions:
  contents: read

jobs:
  # The other tiers start sandboxes, which a runner's job container does not allow. See CONTRIBUTING.md.
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - run: make lint
      - run: make test-unit
