#!/usr/bin/env bash
# Installs cargo-dejasim from a git URL and from the output of `cargo package`. With the sources
# out of reach, each install must find and replay a bug in a new project. The library must also
# work as a git dev-dependency, under cargo test and nextest.
#
# It checks the last commit, and takes a few minutes. Arguments go to `cargo install`:
#     tests/install.sh [--debug]
set -euo pipefail

repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$repository" checkout
git -C checkout switch --quiet --create checked

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# new_project NAME DEV_DEPENDENCY
new_project() {
    cargo new --quiet --lib --vcs none "$1"
    printf '[dev-dependencies]\n%s\n' "$2" >>"$1/Cargo.toml"
}

export CARGO_TARGET_DIR=$work/installing

echo "== The library as a git dev-dependency"
new_project library "dejasim = { git = \"file://$work/checkout\" }"
mkdir library/tests
cat >library/tests/day.rs <<'RUST'
#[dejasim::test]
async fn a_day_passes() {
    dejasim::time::sleep(std::time::Duration::from_secs(86_400)).await;
}
RUST
(cd library && cargo test --quiet --tests && cargo nextest run --cargo-quiet)

echo "== Installing from git"
cargo install --quiet "$@" --locked --git "file://$work/checkout" --root from-git cargo-dejasim

echo "== Installing from packages"
(cd checkout && cargo package --quiet --locked --no-verify -p dejasim-macros -p dejasim -p cargo-dejasim)
mkdir unpacked
for package in installing/package/*.crate; do tar -xzf "$package" -C unpacked; done
rm -rf checkout
# The patches stand in for the registry that would serve the two libraries.
cargo install --quiet "$@" --path unpacked/cargo-dejasim-* --root from-package \
    --config "patch.crates-io.dejasim.path='$(echo "$work"/unpacked/dejasim-[0-9]*)'" \
    --config "patch.crates-io.dejasim-macros.path='$(echo "$work"/unpacked/dejasim-macros-*)'"
export CARGO_TARGET_DIR=$work/target
rm -rf unpacked installing

for install in from-git from-package; do
    echo "== Finding and replaying a bug with the install $install"
    new_project "bug-$install" 'tokio = { version = "1", features = ["full"] }'
    cp "$repository/tests/fixtures/verdicts.rs" "bug-$install/src/lib.rs"
    (
        cd "bug-$install"
        PATH=$work/$install/bin:$PATH
        cargo dejasim test takes_any_order
        found=$(cargo dejasim test assumes_an_order --format json) && fail "the bug was not found"
        field() { python3 -c 'import json, sys; print(json.loads(sys.argv[1])[sys.argv[2]])' "$found" "$1"; }
        replayed=$(sh -c "$(field replay)" 2>&1) && fail "the replay passed"
        grep -qF "$(field fingerprint)" <<<"$replayed" || fail "the replay had another fingerprint"
    )
done
echo "Both installs found and replayed the bug."
