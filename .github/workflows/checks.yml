name: checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip installs from this clone
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
