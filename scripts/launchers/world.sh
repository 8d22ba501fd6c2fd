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

# Kills LAUNCHER while two ranks of FARSIDE's benchmark run. They must end, and say WORDS if any.
orphans_end() { # LABEL WORDS FARSIDE LAUNCHER...
    local log=$TMPDIR/orphans launcher ranks deadline=$((SECONDS + 60))
    : >"$log" && : >"$log.ids"
    # shellcheck disable=SC2016 # each rank's shell expands them
    "${@:4}" -n 2 sh -c 'echo $$ >>"$1.ids"; exec "$0" bench >>"$1" 2>&1' "$3" "$log" </dev/null &
    launcher=$!
    until [[ -s $log ]]; do ((SECONDS < deadline)) || fail "$1: no job started" && sleep 0.05; done
    mapfile -t ranks <"$log.ids"
    { kill -KILL $launcher && wait $launcher; } 2>/dev/null || deadline=$((SECONDS + 10))
    while kill -0 "${ranks[@]}" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "$1: ranks outlived it" && sleep 0.05
    done
    [[ $(<"$log") == *"$2"* ]] || fail "$1: expected '$2' from its ranks, but got:"$'\n'"$(<"$log")"
    say "$1: its ranks end when it is killed"
}

# As one_world, and the ranks must have used an RDMA device.
one_world_on_device() { # LABEL COMMAND...
    local before
    before=$(packets_sent)
    one_world "$@"
    (($(packets_sent) > before)) || fail "$1: no RDMA device sent a packet"
}
