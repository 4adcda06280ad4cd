# Make the job "preflight" a required check. It has no `paths:` filter, which would leave the
# check pending for ever.
name: merge gate
on:
  pull_request:
  merge_group:
permissions:
  contents: read
  pull-requests: write

jobs:
  preflight:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: check
        uses: ssa-preflight/ssa-preflight@main
        with:
          paths: charts/web
          deployer: helm
          release: web
          namespace: shop
          values: charts/web/values-production.yaml
          kubeconfig: ${{ secrets.DRY_RUN_KUBECONFIG }}
      - if: failure() && steps.check.outputs.report-json != ''
        uses: actions/upload-artifact@v4
        with:
          name: ssa-preflight
          path: ${{ steps.check.outputs.report-json }}
          include-hidden-files: true
