# Keeps one issue that says who changed what in staging, and closes it when the cluster matches Git again.
name: drift
on:
  schedule:
    - cron: "43 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
  issues: write
concurrency: drift

jobs:
  staging:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ssa-preflight/ssa-preflight@main
        with:
          command: drift
          target: staging
          paths: overlays/staging
          deployer: flux
          cluster: mirror
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
