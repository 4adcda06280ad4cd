# The released image. It only copies what build-release.sh has built, so no platform needs emulation.
ARG RUNTIME_IMAGE=docker:28-cli
FROM ${RUNTIME_IMAGE}
ARG TARGETARCH
COPY linux/${TARGETARCH}/ /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/ssa-preflight"]
CMD ["action"]
