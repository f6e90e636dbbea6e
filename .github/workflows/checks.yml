# Calls the same scripts as .ci/run. It passes actionlint, but has not yet been run on GitHub.
name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: ${{ matrix.script }}
    runs-on: ubuntu-latest
    # .ci/install uses Debian's package names, and 3.11 is the oldest Python that seuil supports.
    container: python:3.11-bookworm
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        script: [lint, tests, extended]
    env:
      SEUIL_NO_SKIP: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/install
      # Firefox refuses to run as root in a home folder that another user owns.
      - run: HOME=/root .ci/${{ matrix.script }}
