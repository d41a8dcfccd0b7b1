# The targets of .ci/run. There is no real strain here, so the tests that need it skip.
name: checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  DO_NOT_TRACK: "1"
  HF_HUB_DISABLE_TELEMETRY: "1"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint
      - run: make test

  test-system:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # .ci/install-system needs root on Debian, and buildah mounts overlays under /tmp.
    container:
      image: python:3.11-bookworm
      options: --init --privileged --volume /tmp
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # A test clones this checkout, which git refuses while another user owns it.
      - run: chown -R root .
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/install-system
      - run: make test-system
