name: ssa-preflight setup
description: Put ssa-preflight on the runner's PATH, so that later steps can run it beside your cloud's own tools.

outputs:
  path:
    description: "Path of the binary."
    value: ${{ steps.find.outputs.folder }}/ssa-preflight

runs:
  using: composite
  steps:
    - id: find
      name: Download the release
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install.sh" find'

    # The remaining steps are for a commit that is no release.
    - id: cache
      if: steps.find.outputs.key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.find.outputs.folder }}
        key: ${{ steps.find.outputs.key }}
    - if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true' && steps.find.outputs.has-go != 'true'
      uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        cache: false
    - if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      name: Build from source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install.sh" build'
    # It is saved now, since the check that follows may fail the job.
    - if: steps.find.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.find.outputs.folder }}
        key: ${{ steps.find.outputs.key }}
