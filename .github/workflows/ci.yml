name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      # scripts/test takes helm and actionlint from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/cleanpoint
          key: test-${{ hashFiles('Cargo.lock', 'scripts/kafka') }}
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          args: >-
            verify --data-dir tests/fixtures/data-dirs/4.3.1 -t customer-state
            --expect tests/data/released/0.1.0/exports/customer-state.jsonl
      - run: cleanpoint --version
