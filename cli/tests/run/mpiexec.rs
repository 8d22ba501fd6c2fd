//! The options of `mpiexec`, for jobs on this node.

use crate::harness::*;
use std::fs;
use std::process::Command;

/// A shell in which `mpiexec` is the command, and `show` prints a rank's place and its arguments.
fn script(text: &str) -> Command {
    let prelude = r#"
        unset "${!SLURM_@}"
        mpiexec() { "$0" mpiexec "$@"; }
        show=(bash -c 'echo cmd=init pmi_version=1 >&$PMI_FD; read -r <&$PMI_FD
            echo cmd=get_appnum >&$PMI_FD; read -r part <&$PMI_FD
            echo cmd=finalize >&$PMI_FD; read -r <&$PMI_FD
            eval echo $PMI_RANK/$PMI_SIZE ${part##*=} "$@"' show)
    "#;
    shell(&[prelude, text].concat())
}

#[track_caller]
fn lines(text: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let ended = run(script(text).current_dir(&folder)).succeeded();
    ended.sorted_lines().into_iter().map(String::from).collect()
}

#[test]
fn every_spelling_gives_two_ranks() {
    for options in [
        "-n 2",
        "-np 2",
        "--np=2",
        "-n2 --bind=none --grace 1 --",
        "-ppn 2",
        "-N 2 -host localhost",
        "--map-by ppr:2:node",
        "-host localhost:2",
        "-hosts localhost,127.0.0.1",
        "-H $(hostname) -n 2",
        "-n 2 -host localhost:2,unused:2",
        "-hostfile <(echo localhost slots=2)",
        "-n 2 -f <(echo localhost)",
        "--oversubscribe --allow-run-as-root --bind-to core -np 2 --map-by socket:PE=1",
        "--map-by :OVERSUBSCRIBE -genvall --bind-to NONE -n 2",
    ] {
        let found = lines(&format!(r#"mpiexec {options} "${{show[@]}}""#));
        assert_eq!(found, ["0/2 0", "1/2 0"], "{options}");
    }
    assert_eq!(lines(r#"mpiexec "${show[@]}" -n 2 --help"#), ["0/1 0 -n 2 --help"]);
    let in_slurm = r#"SLURM_JOB_ID=1 SLURM_NNODES=1 SLURM_NTASKS=2 mpiexec "${show[@]}""#;
    assert_eq!(lines(in_slurm), ["0/2 0", "1/2 0"]);
}

#[test]
fn each_part_has_its_number_variables_and_folder() {
    let found = lines(
        r#"mkdir one two; export A=old D=kept; words='$A $B $C $D ${PWD##*/}'
        mpiexec -genv A 'a  a' -env B b -x C=c=c -x D -wdir one "${show[@]}" "$words" \
            : -n 2 -env A=2 -wdir two "${show[@]}" "$words" : -x C=3 "${show[@]}" "$words""#,
    );
    let (second, third) = ("1 2 c=c kept two", "3/4 2 a a 3 kept one");
    assert_eq!(
        found,
        ["0/4 0 a a b c=c kept one", &format!("1/4 {second}"), &format!("2/4 {second}"), third]
    );
}

#[test]
fn parts_may_come_from_a_file() {
    let found = lines(
        r#"printf '# two parts\r\n-n 1 echo "a  b"\r\n\r\n-n 2 \\\r\n echo c\r\n' >parts
        mpiexec -l -configfile parts"#,
    );
    assert_eq!(found, ["[0] a  b", "[1] c", "[2] c"]);
}

#[test]
fn a_program_is_found_from_either_folder_or_the_path() {
    let found = lines(
        r#"mkdir work tools; for at in here work/there tools/tool; do cp /bin/echo $at; done
        mpiexec -wdir work ./here 1 : ./there 2 : -path tools tool 3"#,
    );
    assert_eq!(found, ["1", "2", "3"]);
    run(&mut script("mpiexec -wdir /no/such true")).expect(1, r#""/no/such": no such folder"#);
}

#[test]
fn lines_can_be_tagged() {
    let found = lines("mpiexec --tag-output -n 2 sh -c 'echo a; printf b >&2' 2>&1");
    assert_eq!(found, ["[1,0]<stderr>:b", "[1,0]<stdout>:a", "[1,1]<stderr>:b", "[1,1]<stdout>:a"]);
}

#[test]
fn another_mpis_tuning_draws_one_warning() {
    let ended = run(&mut script("mpiexec --mca btl ^openib -n 2 -mca pml ucx echo ran"));
    let ended = ended.expect(0, "ignoring --mca btl, -mca pml");
    assert_eq!((ended.text(), ended.err.lines().count()), ("ran\nran\n", 1));
}

#[test]
fn anything_else_is_named_and_nothing_runs() {
    for (words, cause) in [
        ("", "needs a program"),
        ("-n 2", "needs a program"),
        ("echo :", "needs a program after `:`"),
        ("-n", "-n: its value is missing"),
        ("-n echo", r#"-n: "echo" will not do"#),
        ("-n 2 -hostfil hosts echo", "no option -hostfil"),
        ("echo : --report-bindings echo", "no option --report-bindings"),
        ("--oversubscribe=no echo", "--oversubscribe: it takes no value"),
        ("--bind-to cores echo", r#"--bind-to: "cores" will not do"#),
        ("--map-by ppr:2 echo", r#"--map-by: "ppr:2" will not do"#),
        ("-env =1 echo", "-env: it takes NAME VALUE"),
        ("-host , echo", "names no host"),
        ("-host -oProxyCommand echo", "does not start with a host's name"),
        ("-host 'n[1-4]' echo", "scontrol show hostnames"),
        ("-hostfile /no/such echo", r#"cannot read "/no/such""#),
        ("-hostfile /dev/null echo", "names no host"),
        ("-f <(printf 'a\\nb slots=0') echo", "line 2: \"b slots=0\" does not give 1 to"),
        ("-f <(echo a b) echo", r#"has "b" after the host's name"#),
        ("-n 65536 echo : echo", "at most 65536 ranks"),
    ] {
        assert_eq!(run(&mut script(&format!("mpiexec {words}"))).expect(2, cause).text(), "");
    }
    assert!(run(&mut script("mpiexec --help")).succeeded().text().contains("-hostfile"));
}

#[test]
fn a_host_file_works_however_it_was_saved() {
    let text = "# Größe\nlocalhost slots=2\nlocalhost:1\n";
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let folder = tempfile::tempdir().unwrap();
    for saved in [
        text.as_bytes(),
        &utf16,
        format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes(),
        text.replace('\n', "\r").as_bytes(),
        b"# Gr\xf6\xdfe\nlocalhost\nlocalhost\nlocalhost",
        "\n\t LOCALHOST\u{a0}Slots = 3 max_slots=9 # all\n\n".as_bytes(),
        b"\"localhost\",3\n,\n",
        b"127.0.0.1 2\nlocalhost cpu=1",
    ] {
        fs::write(folder.path().join("hosts"), saved).unwrap();
        let ended = run(script("mpiexec -hostfile hosts echo up").current_dir(&folder));
        assert_eq!(ended.succeeded().text(), "up\n".repeat(3), "{}", saved.escape_ascii());
    }
}
