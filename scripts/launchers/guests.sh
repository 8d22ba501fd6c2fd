# shellcheck shell=bash
# Running a script's function `lead` on the first of two Soft-RoCE guests. Source it after common.sh.

# Stands in for rsh to the second guest.
# shellcheck disable=SC2154 # common.sh sets the root
remote_shell=$root/scripts/launchers/remote-shell

# Starts ranks with Hydra, two on each guest.
# shellcheck disable=SC2034 # the callers use it
hydra=(mpiexec.hydra -launcher rsh -launcher-exec "$remote_shell" -hosts "node0,node1" -ppn 2)

# Runs the commands that remote-shell leaves.
follow() {
    until [[ -e $RXE_OUT/over ]]; do
        if mv "$RXE_OUT/command" "$RXE_OUT/running" 2>/dev/null; then
            bash "$RXE_OUT/running" || true
            mv "$RXE_OUT/running" "$RXE_OUT/ended"
        fi
        sleep 0.5
    done
}

# Boots the guests, in which the script starts again, and gives `lead` its arguments there. The
# launchers are then under $packages, and on the PATH.
on_two_guests() { # ARG...
    if [[ ${1:-} == --inside ]]; then
        packages=$2 PATH=$PATH:$2/usr/bin
        if ((RXE_NODE != 0)); then follow && exit; fi
        trap 'touch "$RXE_OUT/over"' EXIT
        lead "${@:3}"
        exit
    fi
    [[ $# -gt 0 && $1 != -* ]] || usage
    "$root/scripts/setup" launchers
    packages=$("$root/scripts/launchers/fetch" debian)
    unset RXE_OUT "${!FARSIDE_@}" "${!SLURM_@}"
    RXE_MEM=${RXE_MEM:-1G} exec "$root/soft-roce-ci/run" --two "$0" --inside "$packages" "$@"
}
