paths:
  .github/workflows/ci.yml:
    ignore:
      # The post entry point is a path in the image, which actionlint looks for in the repository.
      - 'file "/usr/local/bin/ssa-preflight-post" does not exist'
