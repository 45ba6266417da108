# A GitHub Actions workflow that compares a pull request with its base, posts the result, and fails
# if it is slower. Copy it to .github/workflows/, and set the three variables below.
#
# A title or a branch's name can hold shell code, so no expression stands in a `run`. The job that runs
# the pull request's code cannot write, and the one that can write runs none of it.
name: benchmark

on: pull_request

permissions: {}

concurrency:
  group: benchmark-${{ github.event.pull_request.number }}
  cancel-in-progress: true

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
    permissions:
      contents: read
    steps:
      # HEAD is the pull request merged into its base, which is its first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"

      - name: Install orchestrator
        run: pip install "$ORCHESTRATOR"

      - name: Compare
        run: |
          git update-ref refs/base HEAD^1
          git update-ref refs/change HEAD
          orchestrator ab --rev base --rev change --build "$BUILD" "$BENCHMARK" \
            --gate --budget 300 --format markdown \
            plan.precision=0.01 plan.max_blocks=100000 \
            tracking.enabled=false hydra.run.dir=comparison \
            | tee -a "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comparison
          path: comparison

  comment:
    needs: compare
    # A fork's token cannot write, so its result is in the job's summary alone.
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: comparison
          path: comparison

      - name: Post
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          head -c 60000 comparison/report.md > comment.md
          gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
