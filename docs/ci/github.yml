# Copy this to .github/workflows/. It expects dejasim's source in tools/dejasim, as a submodule.
name: Simulation
on: [push, pull_request]
permissions:
  contents: read

jobs:
  sweep:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: cargo install --locked --path tools/dejasim/sim/cli
      # A failing test is for the report job to announce. A build error stops this one.
      - run: |
          cargo dejasim test --release --seeds 100000 --shard "$SHARD/$SHARDS" \
            --format json --github=false > "shard-$SHARD.jsonl" || [ $? -ne 2 ]
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: |
            shard-*.jsonl
            target/dejasim/replays/

  report:
    needs: sweep
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: cargo install --locked --path tools/dejasim/sim/cli
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - run: cargo dejasim merge shard-*.jsonl --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            junit.xml
            target/dejasim/replays/
