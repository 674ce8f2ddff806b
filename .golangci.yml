version: "2"

run:
  build-tags: [interop, localmodel]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bidichk # text that reads differently from how it compiles
    - copyloopvar
    - durationcheck
    - errorlint # wrapped errors compared or asserted directly
    - exhaustive # a switch without default must list every constant
    - lll
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-types: '^(reflect|io/fs)\.'
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Errors of Close, Flush, Remove and Print may go unchecked.
    presets: [std-error-handling]
    rules:
      # A struct tag cannot be wrapped.
      - linters: [lll]
        source: '`(json|jsonschema|yaml):"'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
