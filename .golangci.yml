version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, revive, unconvert, unparam, usestdlibvars]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ssa-preflight/ssa-preflight]
