version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, lll, misspell, revive, unconvert, unparam, usestdlibvars]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^redact\.(Field\.Path|SensitiveIn)$
          msg: a path may hold a hidden key, so print the Field itself
    depguard:
      # Each rule lists those of our packages that its files may import. An entry covers every path that starts
      # with it, unless it ends in $.
      rules:
        # The basics know nothing of a check.
        basics:
          list-mode: lax
          files:
            - "**/internal/seq/**"
            - "**/internal/phrase/**"
            - "**/internal/imagename/**"
            - "**/internal/escape/**"
            - "**/internal/atomicfile/**"
            - "**/internal/yamledit/**"
            - "**/internal/kube/**"
            - "**/internal/managedfields/**"
            - "**/internal/redact/**"
            - "**/preflight/api/**"
            - "!$test"
          deny:
            - &ours
              pkg: github.com/ssa-preflight/ssa-preflight
              desc: imports point one way; see docs/development.md
          allow: [
            &seq github.com/ssa-preflight/ssa-preflight/internal/seq,
            &phrase github.com/ssa-preflight/ssa-preflight/internal/phrase,
            &imagename github.com/ssa-preflight/ssa-preflight/internal/imagename,
            &escape github.com/ssa-preflight/ssa-preflight/internal/escape,
            &api github.com/ssa-preflight/ssa-preflight/preflight/api,
            &yamledit github.com/ssa-preflight/ssa-preflight/internal/yamledit,
            &kube github.com/ssa-preflight/ssa-preflight/internal/kube,
            &managedfields github.com/ssa-preflight/ssa-preflight/internal/managedfields,
          ]
        # The nouns that flow between the stages.
        model:
          list-mode: lax
          files:
            - "**/internal/model/**"
            - "!$test"
          deny:
            - *ours
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields,
            &redact github.com/ssa-preflight/ssa-preflight/internal/redact,
            &model github.com/ssa-preflight/ssa-preflight/internal/model,
          ]
        # What the stages read from: files, clusters and each deployer's rules.
        inputs:
          list-mode: lax
          files:
            - "**/internal/config/**"
            - "**/internal/fetch/**"
            - "**/internal/render/**"
            - "**/internal/sandbox/**"
            - "**/internal/cluster/**"
            - "**/internal/deployer/**"
            - "!$test"
          deny:
            - *ours
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields, *redact, *model,
            &config github.com/ssa-preflight/ssa-preflight/internal/config,
            &fetch github.com/ssa-preflight/ssa-preflight/internal/fetch,
            &render github.com/ssa-preflight/ssa-preflight/internal/render,
            &sandbox-only github.com/ssa-preflight/ssa-preflight/internal/sandbox$,
            &sandbox-kind github.com/ssa-preflight/ssa-preflight/internal/sandbox/kind,
            &cluster github.com/ssa-preflight/ssa-preflight/internal/cluster,
            &deployer github.com/ssa-preflight/ssa-preflight/internal/deployer,
          ]
        # Stage 1 finds the units.
        discover:
          list-mode: lax
          files:
            - "**/internal/discover/**"
            - "!$test"
          deny:
            - *ours
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields, *redact, *model, *config, *fetch,
            *render, *sandbox-only, *sandbox-kind, *cluster, *deployer,
            &discover github.com/ssa-preflight/ssa-preflight/internal/discover,
          ]
        # Stage 2 makes changes.
        deploy:
          list-mode: lax
          files:
            - "**/internal/deploy/**"
            - "!$test"
          deny:
            - *ours
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields, *redact, *model, *config, *fetch,
            *render, *sandbox-only, *sandbox-kind, *cluster, *deployer,
            &deploy-only github.com/ssa-preflight/ssa-preflight/internal/deploy$,
            &deploy-below github.com/ssa-preflight/ssa-preflight/internal/deploy/,
          ]
        # Stage 3 makes findings, with no request.
        analyze:
          list-mode: lax
          files:
            - "**/internal/analyze/**"
            - "!$test"
          deny:
            - *ours
            - pkg: net/http
              desc: a rule is a pure function
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields, *redact, *model, *imagename,
            &deployer-known github.com/ssa-preflight/ssa-preflight/internal/deployer/known,
          ]
        # Stage 4 gives advice.
        remedy:
          list-mode: lax
          files:
            - "**/internal/remedy/**"
            - "!$test"
          deny:
            - *ours
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields, *redact, *model, *config, *fetch,
            *render, *sandbox-only, *sandbox-kind, *cluster, *deployer, *discover, *deploy-only,
            &analyze github.com/ssa-preflight/ssa-preflight/internal/analyze,
            &remedy github.com/ssa-preflight/ssa-preflight/internal/remedy,
          ]
        # Stage 5 says "pass". Its package coverage compares the units with the edited files.
        verdict:
          list-mode: lax
          files:
            - "**/internal/verdict/**"
            - "!$test"
          deny:
            - *ours
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *kube, *managedfields, *redact, *model, *discover,
            *deployer-known,
          ]
        # Stage 6 words and posts findings. It never sees a unit, a change or an object.
        report:
          list-mode: lax
          files:
            - "**/report/**"
            - "**/internal/github/**"
            - "!$test"
          deny:
            - *ours
            - pkg: k8s.io/apimachinery/pkg/apis/meta/v1/unstructured
              desc: a value reaches a report only as a redact.Value
            - pkg: k8s.io/client-go/rest
              desc: a report is made from findings, and reads no cluster
          allow: [
            *seq, *phrase, *escape, *api, *yamledit, *managedfields, *redact, *imagename,
            &model-finding github.com/ssa-preflight/ssa-preflight/internal/model/finding,
            &model-message github.com/ssa-preflight/ssa-preflight/internal/model/message,
            &verdict-only github.com/ssa-preflight/ssa-preflight/internal/verdict$,
            &report github.com/ssa-preflight/ssa-preflight/report,
          ]
        # The callers of the stages. Only the CLI knows of GitHub, and only cmd links the API server.
        callers:
          list-mode: lax
          files:
            - "**/internal/flow/**"
            - "**/internal/job/**"
            - "**/internal/command/**"
            - "**/preflight/*.go"
            - "!$test"
          deny:
            - pkg: github.com/ssa-preflight/ssa-preflight/internal/cli
              desc: the CLI calls this package
            - pkg: github.com/ssa-preflight/ssa-preflight/internal/github
              desc: only the CLI posts
            - pkg: github.com/ssa-preflight/ssa-preflight/internal/sandbox/embedded
              desc: take a sandbox.Starter, so that the Go API does not link the API server
  exclusions:
    rules:
      # A test's manifest reads best on one line.
      - path: _test\.go
        linters: [lll]
      - path-except: ^(report|internal/github)/
        linters: [forbidigo]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ssa-preflight/ssa-preflight]
