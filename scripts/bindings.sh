# shellcheck shell=bash
# Compiling the Fortran bindings of either ABI. Source it after common.sh, and after enter_project.
# shellcheck disable=SC2154 # common.sh sets $root and $script

read -ra cc <<<"${CC:-}"
((${#cc[@]})) || cc=(cc)

# The folder into which the caller puts all sources.
mkdir -p "$CARGO_TARGET_DIR/fortran"
stage=$(mktemp -d "$CARGO_TARGET_DIR/fortran/new.XXXXXX")
trap 'rm -rf "$stage"' EXIT

compile() { # [COMMAND...]
    local source jobs=() job status=0
    "$@" &
    jobs+=($!)
    for source in *.c; do
        "${cc[@]}" -O1 -fPIC -fno-plt -fvisibility=hidden -Wall -I. -c "$source" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job" || status=1; done
    return $status
}

# Compiles the C in $stage while COMMAND runs there, and sets $built to the folder of the results.
# Those are kept under the hash of all that they are made from.
build_stage() { # WHAT [COMMAND...]
    { echo "${cc[*]} ${*:2}" && cat "$root/scripts/bindings.sh"; } >"$stage/recipe"
    built=$CARGO_TARGET_DIR/fortran/$(cat "$stage"/* | sha256sum | cut -c1-16)
    [[ ! -d $built ]] || return 0
    say "building $1"
    (cd "$stage" && compile "${@:2}") || return
    mv -T "$stage" "$built" 2>/dev/null || [[ -d $built ]] # another run may have finished meanwhile
}
