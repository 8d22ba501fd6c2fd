# shellcheck shell=bash
# Judging a job by what it prints. Source it after common.sh.

# Runs COMMAND, and sets $output and $status. Without a limit, a hung job would hang the tests.
attempt() { # COMMAND...
    status=0
    output=$(timeout --kill-after 10 600 "$@" 2>&1 </dev/null) || status=$?
}

# The size of each world that $output tells of, as "4 ranks" or "2 x 2 ranks".
worlds() {
    local size
    grep -oE '[0-9]+( x [0-9]+)* ranks' <<<"$output" | while read -r size; do
        size=${size% ranks}
        echo $((${size//x/*}))
    done
}

# COMMAND must succeed as one world of four ranks.
one_world() { # LABEL COMMAND...
    attempt "${@:2}"
    [[ $status == 0 && $(worlds) == 4 ]] ||
        fail "$1: expected one world of 4 ranks, but got status $status and:"$'\n'"$output"
    say "$1: one world of 4 ranks"
}

# COMMAND must fail with WORDS, and form no world.
refused() { # LABEL WORDS COMMAND...
    attempt "${@:3}"
    [[ $status != 0 && $output == *"$2"* && -z $(worlds) ]] ||
        fail "$1: expected an error that says '$2', but got status $status and:"$'\n'"$output"
    say "$1: refused, with the reason"
}

# As one_world, and the ranks must have used an RDMA device.
one_world_on_device() { # LABEL COMMAND...
    local before
    before=$(packets_sent)
    one_world "$@"
    (($(packets_sent) > before)) || fail "$1: no RDMA device sent a packet"
}
