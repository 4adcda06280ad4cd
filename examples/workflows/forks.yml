# Pull requests from forks get no secrets, so a nightly job saves a snapshot for them.
# Anyone who can open a pull request can read it: it has no Secret values, but it has ConfigMaps and env values.
name: ssa-preflight for forks
on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
  pull-requests: write

jobs:
  snapshot:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ssa-preflight/ssa-preflight@main
        with:
          command: snapshot
          paths: k8s
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          output: staging-snapshot.json
      - uses: actions/cache/save@v4
        with:
          path: staging-snapshot.json
          key: staging-snapshot-${{ github.run_id }}

  preflight:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache/restore@v4
        with:
          path: staging-snapshot.json
          key: staging-snapshot-newest
          restore-keys: staging-snapshot-
          fail-on-cache-miss: true
      - uses: ssa-preflight/ssa-preflight@main
        with:
          paths: k8s
          deployer: kubectl
          state: staging-snapshot.json
          max-state-age: 72h
