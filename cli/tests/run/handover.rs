//! Which launcher `mpiexec` hands a job to, and what it tells it. The launchers here only print
//! that. `scripts/test-launchers` and `scripts/test-two-nodes` hand jobs to the real ones.

use crate::harness::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const SLURM: [(&str, &str); 2] = [("SLURM_JOB_ID", "7"), ("SLURM_JOB_NUM_NODES", "3")];
const ALL: [&str; 3] = ["srun", "mpiexec.hydra", "prterun"];

/// Prints its name, its options and its hosts.
const LAUNCHER: &str = r#"#!/bin/bash
    words=("${0##*/}")
    until [[ $2 == mpiexec-rank ]]; do
        if [[ $1 == /proc/* ]]; then words+=("$(<"$1")"); else words+=("$1"); fi
        shift
    done
    echo ${words[*]} ${SLURM_HOSTFILE:+$(<"$SLURM_HOSTFILE")}"#;

fn hand_over(launchers: &[&str], variables: &[(&str, &str)], words: &str) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    // A shell writes them, since a file that this process had open for writing could not be run.
    let mut write = shell(r#"for name in $NAMES; do echo "$TEXT" >$name; done"#);
    run(write.current_dir(&folder).envs([("NAMES", &*launchers.join(" ")), ("TEXT", LAUNCHER)]))
        .succeeded();
    for name in launchers {
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut mpiexec = command(FARSIDE, &["mpiexec"]);
    mpiexec.args(words.split(' ')).env_clear().env("PATH", folder.path());
    run(mpiexec.envs(variables.iter().copied()))
}

#[track_caller]
fn told(launchers: &[&str], variables: &[(&str, &str)], words: &str) -> String {
    hand_over(launchers, variables, words).succeeded().text().trim_end().into()
}

#[test]
fn srun_serves_an_allocation() {
    for (words, expected) in [
        ("x", ""),
        ("-n 5 -l --map-by node x", " --label --distribution=cyclic -n 5"),
        ("-ppn 2 --bind-to core x", " --cpu-bind=cores --ntasks-per-node=2 -n 6"),
        ("-host b:2,a x", " --distribution=arbitrary -n 3 b b a"),
    ] {
        let expected = format!("srun --kill-on-bad-exit=1 --export=ALL --mpi=pmi2{expected}");
        assert_eq!(told(&ALL, &SLURM, words), expected);
    }
}

#[test]
fn hydra_serves_hosts() {
    for (words, expected) in [
        ("-n 4 -hosts a,b x", "-f a:2 b:2 -n 4"),
        ("-n 5 -ppn 1 -hosts a,b x", "-f a:1 b:1 -n 5"),
        ("-host b x : -n 2 -host a y : z", "-f b:1 a:3 -n 4"),
        ("-l --map-by slot:PE=4 -host a x", "-prepend-rank -bind-to core:4 -f a:1 -n 1"),
    ] {
        assert_eq!(told(&ALL, &[], words), format!("mpiexec.hydra {expected}"));
    }
    assert_eq!(told(&ALL[1..], &SLURM, "-ppn 2 x"), "mpiexec.hydra -ppn 2 -n 6");
}

#[test]
fn prrte_is_told_the_variables_too() {
    let variables = [("FARSIDE_STATS", "1"), ("NAMED", "1"), ("OTHER", "1")];
    let expected = "prterun --allow-run-as-root --bind-to none --hostfile a a b \
                    --map-by seq:OVERSUBSCRIBE -x FARSIDE_STATS -x NAMED -x PATH -n 3";
    assert_eq!(told(&["srun", "prterun"], &variables, "-x NAMED -host a:2,b x"), expected);
}

#[test]
fn a_task_of_a_parallel_step_keeps_to_its_node() {
    let variables = [SLURM[0], SLURM[1], ("SLURM_STEP_NUM_TASKS", "3")];
    assert_eq!(told(&ALL, &variables, "-n 2 /bin/echo here"), "here\nhere");
}

#[test]
fn without_a_launcher_it_says_what_to_install() {
    hand_over(&["srun"], &[], "-host localhost,b x")
        .expect(1, "b is not this node")
        .expect(1, "mpich");
    hand_over(&[], &SLURM, "-n 2 x").expect(1, "the Slurm allocation has other nodes");
}
