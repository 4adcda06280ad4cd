ARG BUILD_IMAGE=golang:1.26
# It must have CA certificates, and for kind the docker client and pkill.
ARG RUNTIME_IMAGE=docker:28-cli

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY cmd cmd
COPY internal internal
COPY preflight preflight
COPY report report
ARG VERSION=
RUN CGO_ENABLED=0 go build -ldflags "-s -w -X github.com/ssa-preflight/ssa-preflight/internal/cli.version=${VERSION}" -o /out/ssa-preflight ./cmd/ssa-preflight \
 && ln -s ssa-preflight /out/ssa-preflight-post

# No USER: the runner's mounts need root. No shell either: some drop variables such as INPUT_GITHUB-TOKEN.
FROM ${RUNTIME_IMAGE}
COPY --from=build /out/ /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/ssa-preflight"]
CMD ["action"]
