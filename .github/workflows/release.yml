# Publishes binaries and an image, then tags a commit whose action.yml uses that image.
# The main branch keeps `image: Dockerfile`.
name: release
on:
  workflow_dispatch:
    inputs:
      version:
        description: The version to release, such as v1.2.3
        required: true
permissions:
  contents: write
  packages: write
concurrency: release

jobs:
  release:
    runs-on: ubuntu-latest
    env:
      VERSION: ${{ inputs.version }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Check the version
        run: |
          [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]
          test -z "$(git ls-remote --tags origin "refs/tags/$VERSION")"
      - run: hack/build-release.sh "$VERSION" dist
      - name: Push the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build --build-arg "VERSION=$VERSION" --tag "$image:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker push "$image:$VERSION"
          echo "IMAGE=$(docker inspect --format '{{index .RepoDigests 0}}' "$image:$VERSION")" >>"$GITHUB_ENV"
      - name: Tag and publish
        run: |
          sed -i "s|^  image: Dockerfile$|  image: docker://$IMAGE|" action.yml
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Release $VERSION" action.yml
          git tag "$VERSION"
          git push origin "$VERSION"
          git push --force origin "HEAD:refs/tags/${VERSION%%.*}"
          gh release create "$VERSION" --verify-tag --generate-notes dist/*
