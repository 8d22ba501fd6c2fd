# shellcheck shell=bash
# Namespaces for launchers, whose processes all end with the script. Source it after common.sh.

# Runs this script again in them, with `--inside ARG...` and a TMPDIR of its own. NETWORK is --net,
# for a network that has only a loopback interface, or else empty.
isolate() { # NETWORK ARG...
    local unshare=(unshare ${1:+"$1"} --uts --pid --mount-proc --kill-child)
    ((EUID == 0)) || unshare+=(--map-current-user --keep-caps)
    "${unshare[@]}" true || fail "cannot make namespaces here: allow user namespaces, or run as root"
    work=$(mktemp -d)
    trap 'jobs -pr | xargs -r kill -KILL; rm -rf "$work"' EXIT
    # shellcheck disable=SC2154 # common.sh sets them
    TMPDIR=$work "${unshare[@]}" "$root/$script" --inside "${@:2}" &
    wait $!
}

# The first step inside.
settle_in() {
    hostname localhost
    ip link set lo up
    # The traces of a job that this script runs in would mislead the launchers.
    unset "${!SLURM_@}" "${!PMI_@}" "${!PMIX_@}" "${!OMPI_@}"
}
