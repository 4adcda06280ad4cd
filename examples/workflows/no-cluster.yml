# Comments on each pull request with what it changes. It needs no cluster and no secret, so it also runs for forks.
name: ssa-preflight
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: ssa-preflight-${{ github.ref }}
  cancel-in-progress: true

jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ssa-preflight/ssa-preflight@main
        with:
          paths: k8s
          deployer: kubectl
          cluster: embedded
