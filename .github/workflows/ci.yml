name: ci
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: hack/check-install.sh

  image:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: docker build --tag ssa-preflight .
      - run: go test ./e2e -run TestImage
        env:
          CGO_ENABLED: "0"
          E2E_IMAGE: ssa-preflight
          E2E_CONTAINER_RUN: docker run --network=host

  # The tests use a stand-in for Docker. This job has the real thing, from the host and from the action's container.
  kind:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: From the host
        run: |
          CGO_ENABLED=0 go run ./cmd/ssa-preflight check examples/shop/manifests \
            --state examples/shop/state.yaml --cluster kind --fail-on none --output report.json
          test "$(jq '[.objects[].conflicts[]?] | length' report.json)" = 2
      - name: From the action
        id: action
        uses: ./
        with:
          paths: examples/shop/manifests
          state: examples/shop/state.yaml
          cluster: kind
          fail-on: none
          comment: never
          # An empty base, so that the unchanged example is checked all the same.
          base: .github
      - name: Two conflicts, and no node left
        env:
          CONFLICTS: ${{ steps.action.outputs.conflicts }}
        run: |
          test "$CONFLICTS" = 2
          test -z "$(docker ps --all --quiet --filter label=io.x-k8s.kind.cluster)"
