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

# MPIEXEC must hand a job of two parts to another launcher. That must start two ranks on each of two
# hosts, as one world, and each with its part's variable, folder and arguments.
# shellcheck disable=SC2016 # each rank's shell expands them
handed_over() { # LABEL 'HOST HOST' MPIEXEC... -- PROGRAM...
    local label="mpiexec through $1" hosts mpiexec=() expected
    read -ra hosts <<<"$2"
    shift 2
    until [[ $1 == -- ]]; do mpiexec+=("$1") && shift; done
    shift
    local show=(/bin/bash -c 'echo "at ${SLURMD_NODENAME:-$HOSTNAME} $PART $PWD [$0]" && exec "$@"')
    one_world "$label" env -u HOSTNAME "${mpiexec[@]}" -x PART=first -n 1 "${show[@]}" 'a  $b' "$(realpath "$1")" "${@:2}" \
        : -env PART second -wdir / -n 3 "${show[@]}" '' "$(realpath "$1")" "${@:2}"
    expected=$(printf 'at %s\n' "${hosts[0]} first $PWD [a  \$b]" {"${hosts[0]}","${hosts[1]}"{,}}" second / []")
    [[ $(grep '^at ' <<<"$output" | sort) == "$(sort <<<"$expected")" ]] ||
        fail "$label: expected"$'\n'"$expected"$'\n'"but got:"$'\n'"$output"
}

# Waits 30 s at most for a condition.
soon() { # COMPLAINT COMMAND...
    local deadline=$((SECONDS + 30))
    until "${@:2}"; do ((SECONDS < deadline)) || fail "$1" && sleep 0.05; done
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

# Kills LAUNCHER while one rank of FARSIDE's benchmark waits for another that is stopped. They are
# in sessions of their own, which no launcher's signals reach, and must end by themselves.
orphans_end() { # LABEL FARSIDE LAUNCHER...
    local log=$TMPDIR/orphans launcher ranks
    : >"$log" && : >"$log.ids"
    # shellcheck disable=SC2016 # each rank's shell expands them
    "${@:3}" -n 2 setsid --fork --wait sh -c 'echo $$ >>"$1.ids"; exec "$0" bench >>"$1" 2>&1' \
        "$2" "$log" </dev/null &>/dev/null &
    launcher=$!
    soon "$1: no job started" test -s "$log"
    mapfile -t ranks <"$log.ids"
    kill -STOP "${ranks[1]}"
    { kill -KILL $launcher && wait $launcher; } 2>/dev/null || true
    soon "$1: a rank outlived it" has_ended "${ranks[0]}"
    kill -CONT "${ranks[1]}" 2>/dev/null || true
    soon "$1: the stopped rank outlived it" has_ended "${ranks[1]}"
    grep -q "lost the connection to the launcher" "$log" || fail "$1: its ranks said:"$'\n'"$(<"$log")"
    say "$1: its ranks end when it is killed"
}

# As one_world, and the ranks must have used an RDMA device.
one_world_on_device() { # LABEL COMMAND...
    local before
    before=$(packets_sent)
    one_world "$@"
    (($(packets_sent) > before)) || fail "$1: no RDMA device sent a packet"
}
