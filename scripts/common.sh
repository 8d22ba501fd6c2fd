# shellcheck shell=bash
# What the project's scripts share. Source it.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
script=$(realpath --relative-to "$root" "$0")
cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/farside")
PATH=$PATH:/usr/sbin:/sbin:$cache/bin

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

# Runs a command with its output in a log, which is shown if it fails.
logged() { "${@:2}" &>"$1" || { tail -n 60 "$1" >&2 && fail "${*:2} failed: see $PWD/$1"; }; }

# Unpacks the upstream part of a Debian source package here, leaving the system's lists alone.
debian_source() {
    local apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceParts=-
        -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD")
    mkdir -p lists/partial archives/partial
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' \
        'Identifier: Packages' 'Component: main' | sort -u >sources.list
    [[ -s sources.list ]] || fail "apt knows no Debian archive: run apt-get update, on Debian"
    logged fetch.log "${apt[@]}" update
    logged fetch.log "${apt[@]}" source --tar-only "$1"
    tar --extract --strip-components=1 --file "$1"_*.orig.tar.*
}

# Prints the folder NAME of the user's cache, in which those Debian packages are unpacked.
from_debian() ( # NAME PACKAGE...
    folder=$cache/$1
    shift
    echo "$folder"
    [[ ! -e $folder/complete ]] || exit 0
    say "fetching into $folder"
    mkdir -p "${folder%/*}"
    unpacked=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$unpacked"' EXIT
    cd "$unpacked" || exit
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" >&2 ||
        fail "apt could not download $*: run apt-get update, and try again"
    for package in ./*.deb; do dpkg-deb --extract "$package" files; done
    # Installing Slurm would have made these links.
    for program in files/usr/{bin,sbin}/*-wlm; do
        [[ ! -e $program ]] || ln -s "${program##*/}" "${program%-wlm}"
    done
    touch files/complete
    # Another run may have finished meanwhile.
    mv -T files "$folder" 2>/dev/null || [[ -e $folder/complete ]]
)

# Prints the folder NAME of the user's cache, which has those packages of conda-forge.
from_conda_forge() { # NAME PACKAGE...
    local folder=$cache/$1
    if [[ ! -e $folder/complete ]]; then
        command -v micromamba >/dev/null || fail "$2 comes from conda-forge: put micromamba on the PATH"
        say "fetching into $folder"
        micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${@:2}" >&2 ||
            fail "micromamba could not install ${*:2}"
        touch "$folder/complete"
    fi
    echo "$folder"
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
