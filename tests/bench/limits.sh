#!/usr/bin/env bash
# The figures of docs/speed.md that are not a race between simulators. Run the benchmark first, which
# builds what this uses. Needs GNU time.
#     tests/bench/limits.sh memory|trace|replays|compile
set -euo pipefail
cd "$(dirname "$0")"
bench=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# measure TITLE WORKLOAD OPERATIONS SEEDS: the largest process, and the CPU time of all.
measure() {
    WORKLOAD=$2 OPERATIONS=$3 DEJASIM_SEEDS=$4 DEJASIM_WORKERS=1 \
        /usr/bin/time -f "$1: %M KB, %U + %S s" target/release/on-library
}

fingerprints() {
    grep -o '"fingerprints":\[[^]]*' | grep -oE '[0-9a-f]{16}'
}

case ${1:-} in
memory)
    measure "100,000 live tasks and timers" sleep 1000000 3
    measure "1,000,000 live tasks and timers" sleep 10000000 3
    measure "10,000,000 steps" yield 10000000 3
    measure "100,000 seeds" session 1 100000
    measure "1,000,000 seeds" session 1 1000000
    ;;
trace)
    for steps in 100000 1000000; do
        export DEJASIM_SEED=0
        DEJASIM_TRACE=0 measure "$steps steps" yield $steps 1 >/dev/null
        DEJASIM_TRACE=1 measure "$steps steps, traced and printed" yield $steps 1 >/dev/null
    done
    ;;
replays)
    export WORKLOAD=rmcp_session OPERATIONS=1 DEJASIM_FINGERPRINTS=1
    cd layer
    "$bench/../../target/debug/cargo-dejasim" test --release --seeds 10000 --format json | fingerprints >"$work/swept"
    binary=$(find target/dejasim/build/release/deps -name 'workload-*' -executable -printf '%T@ %p\n' | sort -n | tail -1 | cut -d' ' -f2)
    for seed in $(seq 0 9999); do
        DEJASIM_SEED=$seed DEJASIM_REPORT=/dev/fd/3 "$binary" 3>&1 >/dev/null
    done | fingerprints >"$work/alone"
    paste "$work/swept" "$work/alone" | awk '$1 == $2 { same++ } END { print same + 0 " of " NR " seeds are the same alone" }'
    echo "$(sort -u "$work/swept" | wc -l) distinct fingerprints"
    ;;
compile)
    for dependency in "dejasim = { path = \"$bench/../../sim\" }" 'madsim = "=0.2.34"'; do
        name=${dependency%% *}
        cargo new --quiet --lib --vcs none "$work/on-$name"
        cd "$work/on-$name"
        printf '[dev-dependencies]\n%s\n' "$dependency" >>Cargo.toml
        cargo fetch --quiet
        # Cargo builds a dependency by git or version without incremental state, too.
        CARGO_INCREMENTAL=0 RUSTFLAGS="--cfg madsim" /usr/bin/time -f "$name: %e s, CPU %U + %S s" cargo test --quiet --no-run
    done
    ;;
*)
    echo "usage: $0 memory|trace|replays|compile" >&2
    exit 2
    ;;
esac
