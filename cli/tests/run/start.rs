//! Arguments, environment, input and binding.

use crate::harness::*;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

#[test]
fn ranks_know_their_place_and_nothing_of_an_outer_launcher() {
    let outer = [("PMI_RANK", "9"), ("PMI_PORT", "stale"), ("PMIX_RANK", "9"), ("OTHER", "kept")];
    let ended = run(job(3, "echo $r/$PMI_SIZE $PMI_PORT $PMIX_RANK $OTHER").envs(outer));
    assert_eq!(ended.succeeded().sorted_lines(), ["0/3 kept", "1/3 kept", "2/3 kept"]);
}

#[test]
fn arguments_pass_untouched() {
    let mut launch =
        command(FARSIDE, &["run", "-n1", "printf", "[%s]", "-n", "7", "--", "", "a $b"]);
    let ended = run(launch.arg(OsStr::from_bytes(b"\xff"))).succeeded();
    assert_eq!(ended.out, b"[-n][7][--][][a $b][\xff]");
    for flag in ["--", "--help", "--bind", "-h"] {
        let ended = run(&mut command(FARSIDE, &["run", "-n", "1", "echo", flag, "x"]));
        assert_eq!(ended.succeeded().text(), format!("{flag} x\n"));
    }
}

#[test]
fn only_rank_0_reads_standard_input() {
    let script = r#"printf 'a\nb\n' | "$0" run -n 3 sh -c 'echo $PMI_RANK: $(cat)'"#;
    assert_eq!(run(&mut shell(script)).succeeded().sorted_lines(), ["0: a b", "1:", "2:"]);
}

#[test]
fn a_program_that_cannot_run_is_explained_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plain"), "").unwrap();
    fs::set_permissions(folder.path().join("plain"), Permissions::from_mode(0o644)).unwrap();
    run(shell("echo '#!/no/such' > orphan; chmod +x orphan").current_dir(&folder)).succeeded();
    for (program, status, cause) in [
        ("./absent", 127, "no such file"),
        ("absent", 127, "not in PATH"),
        ("orphan", 127, "put ./ before it"),
        ("./orphan", 126, "interpreter"),
        ("./plain", 126, "not executable"),
        ("./", 126, "directory"),
    ] {
        let mut launch = command(FARSIDE, &["run", "-n", "3", program]);
        let ended = run(launch.current_dir(&folder).env("PATH", "/bin")).expect(status, cause);
        assert!(ended.err.contains(program) && ended.err.lines().count() == 1, "{}", ended.err);
    }
}

#[test]
fn bad_options_are_explained() {
    for size in ["0", "-1", "two", "65537"] {
        run(&mut command(FARSIDE, &["run", "-n", size, "true"])).expect(2, "1 to 65536 ranks");
    }
    run(&mut command(FARSIDE, &["run", "true"])).expect(2, "-n <N>");
    run(&mut command(FARSIDE, &["run", "-n", "2"])).expect(2, "<PROGRAM>");
    run(&mut command(FARSIDE, &["run", "-n2", "--bind", "x", "true"])).expect(2, "share, core");
}

#[test]
fn the_soft_limit_on_descriptors_binds_only_the_ranks() {
    let ended = run(&mut shell(r#"ulimit -Sn 32; "$0" run -n 20 sh -c 'ulimit -Sn'"#));
    assert_eq!(ended.succeeded().sorted_lines(), ["32"; 20]);
    run(&mut shell(r#"ulimit -n 76; "$0" run -n 20 true"#)).succeeded();
    run(&mut shell(r#"ulimit -n 75; "$0" run -n 20 true"#)).expect(1, "Raise `ulimit -Hn`");
}

#[test]
fn ranks_are_bound_as_asked() {
    const SHOW: &str = "grep Cpus_allowed_list /proc/self/status";
    let cpus = |bind: &str, size: usize| {
        let script = format!(r#""$0" run -n {size} --bind {bind} {SHOW}"#);
        let ended = run(&mut shell(&script)).succeeded();
        Vec::from_iter(ended.sorted_lines().into_iter().map(String::from))
    };
    let all = run(&mut shell(SHOW)).text().trim_end().to_owned();
    let threads = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;

    let mut cores = cpus("core", threads + 1);
    cores.dedup();
    let sharing = "cat /sys/devices/system/cpu/cpu*/topology/thread_siblings_list | grep -q '[,-]'";
    assert!(cores.len() == threads || run(&mut shell(sharing)).status.success(), "{cores:?}");
    assert_eq!(cpus("share", cores.len()), cores);
    assert_eq!(cpus("SHARE", 1), [&*all]);
    assert_eq!(cpus("share", cores.len() + 1), vec![&*all; cores.len() + 1]);
    assert_eq!(cpus("none", 2), [&*all; 2]);
    assert_eq!(cpus("core", 1) == [&*all], cores.len() == 1);
}
