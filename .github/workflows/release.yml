# Publishes binaries and an image, then tags a commit whose actions use that image and those binaries.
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
        with:
          persist-credentials: false # so that each step pushes with its own GH_TOKEN
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: gh auth setup-git
      - name: Check the version
        run: |
          [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]
          test -z "$(git ls-remote --tags origin "refs/tags/$VERSION")"
      - run: hack/build-release.sh "$VERSION" dist
      - name: Push the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx create --use
          docker buildx build --platform linux/amd64,linux/arm64 --file hack/release.Dockerfile --push --tag "$image:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --metadata-file image.json dist
          digest=$(jq -er '."containerimage.digest"' image.json)
          echo "IMAGE=$image@$digest" >>"$GITHUB_ENV"
      - name: Tag and publish
        run: |
          sed -i "s|^  image: Dockerfile$|  image: docker://$IMAGE|" action.yml
          { echo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$VERSION"; cat dist/checksums.txt; } >setup/release
          git add setup/release
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Release $VERSION" action.yml setup/release
          git tag "$VERSION"
          git push origin "$VERSION"
          gh release create "$VERSION" --verify-tag --generate-notes dist/*.tar.gz dist/checksums.txt
      # Last, since the workflow's own token may not move a tag across a change to .github/workflows.
      - name: Move the major tag
        env:
          GH_TOKEN: ${{ secrets.RELEASE_TOKEN || github.token }}
        run: |
          major=${VERSION%%.*}
          git push --force origin "HEAD:refs/tags/$major" || {
            echo "::error::$VERSION is released, but $major did not move. Run: git fetch origin tag $VERSION && git push --force origin $VERSION:refs/tags/$major. For next time, save a token that may write workflows as the secret RELEASE_TOKEN."
            exit 1
          }
