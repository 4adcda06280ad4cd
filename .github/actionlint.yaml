paths:
  .github/workflows/ci.yml:
    ignore:
      # The entry points are paths in the image, which actionlint looks for in the repository.
      - 'file "/usr/local/bin/ssa-preflight(-post)?" does not exist'
