# Keeps one issue that shows how far the cluster is from server-side apply, and closes it when all has moved.
name: migration
on:
  schedule:
    - cron: "17 5 * * 1-5"
  workflow_dispatch:
permissions:
  contents: read
  issues: write
concurrency: migration

jobs:
  audit:
    runs-on: ubuntu-latest
    environment: audit # its credential reads Secrets, so allow only the default branch there
    steps:
      - uses: actions/checkout@v5
      - uses: ssa-preflight/ssa-preflight@main
        with:
          command: audit
          all-namespaces: true
          cluster: mirror
          kubeconfig: ${{ secrets.AUDIT_KUBECONFIG }}
          fail-on: unchecked # the issue has the findings
