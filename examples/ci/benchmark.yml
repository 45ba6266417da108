# A GitHub Actions workflow that fails a pull request if it is slower than its base.
# Copy it to .github/workflows/, and set the three variables below.
name: benchmark

on: pull_request

permissions:
  contents: read

env:
  # What pip installs: git+URL@COMMIT, or the path of a wheel.
  ORCHESTRATOR: ${{ vars.ORCHESTRATOR_URL }}
  # Both run in the root of a checkout.
  BUILD: make
  BENCHMARK: ./build/bench

defaults:
  run:
    shell: bash  # with pipefail, so that `tee` does not hide the gate's exit status

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      # Names of equal length, since even the length of a path can change a program's speed.
      - uses: actions/checkout@v4
        with:
          path: head
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"

      - name: Install orchestrator
        run: pip install "$ORCHESTRATOR"

      - name: Build both
        run: for side in base head; do (cd "$side" && bash -ec "$BUILD"); done

      - name: Compare
        run: >
          orchestrator ab --gate --budget 300 --format markdown
          --name base --cwd base "$BENCHMARK" --name head --cwd head "$BENCHMARK"
          tracking.enabled=false hydra.run.dir=comparison
          | tee -a "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: comparison
          path: comparison
