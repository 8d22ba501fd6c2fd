# shellcheck shell=bash
# What the project's scripts share. Source it.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
script=$(realpath --relative-to "$root" "$0")
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s: %s\n' "$script" "$*" >&2; }

fail() { say "$@" && exit 1; }

# Prints the comment that opens the running script, and exits.
usage() { sed -n '1d; /^#/!q; s/^# \?//p' "$0" >&2 && exit 2; }

# Moves to the project's root. A relative CARGO_TARGET_DIR keeps meaning what the caller meant.
enter_project() {
    CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
    export CARGO_TARGET_DIR
    cd "$root" || exit
}

# Builds the command and the heat solver for release, and sets $farside and $heat to their paths.
# shellcheck disable=SC2034 # the callers use them
build_demo() {
    cargo build --release -p farside-cli --bin farside -p farside --example heat
    farside=$CARGO_TARGET_DIR/release/farside
    heat=$CARGO_TARGET_DIR/release/examples/heat
}

# The packets that all devices have sent. Soft-RoCE has the first counter, and hardware the second.
packets_sent() {
    local counter count total=0
    for counter in /sys/class/infiniband/*/ports/*/{hw_counters/sent_pkts,counters/port_xmit_packets}; do
        if count=$(cat "$counter" 2>/dev/null) && [[ $count =~ ^[0-9]+$ ]]; then
            total=$((total + count))
        fi
    done
    echo "$total"
}
