# Checks all that a merge deploys from a Flux repository, and scans the cluster for drift each night.
# Make the job "preflight" a required check.
name: ssa-preflight for Flux
on:
  pull_request:
  merge_group:
  schedule:
    - cron: "29 2 * * *"
permissions:
  contents: read
  pull-requests: write
  issues: write

jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # The nightly run saves the charts for every pull request to start from.
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/charts
          key: ssa-preflight-${{ github.run_id }}
          restore-keys: ssa-preflight-
      - uses: ssa-preflight/ssa-preflight@main
        with:
          command: ${{ github.event_name == 'schedule' && 'drift' || 'check' }}
          cluster: mirror
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          cache-dir: ${{ runner.temp }}/charts
