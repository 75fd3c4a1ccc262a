name: cleanpoint
description: Verify compacted Kafka topics. It puts cleanpoint on the path, and runs it if args are given.

inputs:
  args:
    description: >-
      The command and its flags, such as "verify -b localhost:9092 -t customer-state". Quotes group words,
      and nothing is expanded.
    default: ""

outputs:
  status:
    description: The exit status of the command, which also fails the step unless it is 0.
    value: ${{ steps.run.outputs.status }}

runs:
  using: composite
  steps:
    - id: locate
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" locate'
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.locate.outputs.directory }}
        key: ${{ steps.locate.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" build'
    # The plain cache action saves only after a job that passed, so each failing run would build again.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.locate.outputs.directory }}
        key: ${{ steps.locate.outputs.key }}
    - id: run
      shell: bash
      env:
        INPUT_ARGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" run'
