# One check of a large Flux or Argo CD repository, spread over several jobs.
# Make the job "preflight" the required check: it is incomplete if any share is missing.
name: preflight in shares
on:
  pull_request:
  merge_group:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  units:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.units.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
      - id: units
        uses: ssa-preflight/ssa-preflight@main
        with:
          command: units
          shares: 4

  share:
    name: share ${{ matrix.share }}
    needs: units
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.units.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v5
      - id: check
        uses: ssa-preflight/ssa-preflight@main
        with:
          unit: ${{ matrix.unit }}
          cluster: mirror
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          comment: never
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }} # a share that fails has a report too
        with:
          name: preflight-${{ matrix.share }}
          path: ${{ steps.check.outputs.report-json }}
          include-hidden-files: true
          overwrite: true

  preflight:
    needs: share
    if: always() # a job that is skipped counts as passed
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - run: rm -rf .preflight-shares # or the pull request could bring reports of its own
      - uses: actions/download-artifact@v5
        with:
          pattern: preflight-*
          path: .preflight-shares
      - uses: ssa-preflight/ssa-preflight@main
        with:
          command: report
          paths: .preflight-shares
