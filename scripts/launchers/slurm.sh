# shellcheck shell=bash
# A Slurm cluster of two nodes on this machine, run by the calling user. Source it after common.sh, in namespaces of
# your own: it takes fixed ports, and leaves its daemons to end with the PID namespace.

# Afterwards `srun` is on the PATH, and starts jobs there.
start_slurm() { # PACKAGES FOLDER
    local packages=$1 state=$2 plugins user node
    plugins=$(echo "$packages"/usr/lib/*/slurm-wlm) user=$(id -un)
    export PATH=$packages/usr/bin:$packages/usr/sbin:$PATH SLURM_CONF=$state/slurm.conf
    export LD_LIBRARY_PATH=$plugins${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    # Slurm resolves no name on a machine whose only address is 127.0.0.1.
    ip address replace 127.0.0.2/8 dev lo
    mkdir -p "$state"/{controller,node0,node1}
    # Version 1 does nothing until it is used, and version 2 wants systemd.
    echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.2)
NodeName=node[0-1] NodeHostname=localhost NodeAddr=127.0.0.2 Port=[6820-6821] CPUs=4
PartitionName=all Nodes=node[0-1] Default=YES
SlurmdParameters=config_overrides
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$state/munge
PluginDir=$plugins
PlugStackConfig=/dev/null
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MpiDefault=none
TmpFS=$state
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
END
    mungekey --keyfile "$state/key"
    munged --force --key-file "$state/key" --socket "$state/munge" --seed-file "$state/seed" \
        --pid-file "$state/munge.pid" --log-file "$state/munge.log"
    slurmctld -D &>"$state/controller.log" &
    for node in node0 node1; do
        slurmd -D -N $node -d "$packages/usr/sbin/slurmstepd" &>"$state/$node.log" &
    done

    local deadline=$((SECONDS + 120))
    until [[ $(sinfo --noheader --format %t 2>/dev/null) == idle ]]; do
        if ((SECONDS > deadline || $(jobs -r | wc -l) < 3)); then
            fail "Slurm did not come up:"$'\n'"$(tail "$state"/*.log)"
        fi
        sleep 0.2
    done
}
