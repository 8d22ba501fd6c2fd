//! `farside tune`. Which settings win depends on the machine, so nothing here expects any.

use crate::harness::*;
use farside_transport::settings::{ALGORITHMS, Settings};

#[test]
fn a_shell_can_source_the_output_and_run_a_job() {
    let mut tune = command(FARSIDE, &["tune", "--quick", "-n", "2", "Unexpected-Max", "barrier"]);
    let ended = run(&mut tune).expect(0, "trying barrier (2 of 2)");
    assert!(ended.text().contains("# barrier: tried dissemination, direct."), "{}", ended.text());
    let exports = ended.text().lines().filter(|line| !line.starts_with('#'));
    let exports =
        exports.map(|line| line.strip_prefix("export ").unwrap().split_once('=').unwrap());
    assert!(Settings::from_vars(exports).unwrap().1.is_empty());

    let script = r#"set -e; source <(echo "$1"); "$0" bench --quick barrier"#;
    assert!(run(shell(script).arg(ended.text())).succeeded().text().contains("barrier"));
}

#[test]
fn every_kind_of_case_runs_and_checks_its_result() {
    let regular = ALGORITHMS.iter().map(|it| it.0).filter(|name| !name.ends_with('v'));
    let collectives = regular.map(|name| format!("{name}:2KiB,blocking_{name}:2KiB"));
    let cases =
        format!("ping:2KiB,stream:2KiB,late_us:300,{}", Vec::from_iter(collectives).join(","));
    let args = ["run", "-n", "3", FARSIDE, "tune", "--quick", "--cases", &cases];
    let ended = run(&mut command(FARSIDE, &args)).succeeded();
    let times = Vec::from_iter(ended.text().lines().map(|line| line.parse::<f64>().unwrap()));
    assert_eq!(times.len(), cases.split(',').count());
    assert!(times[2] >= 3e5, "rank 0 computes for 300 µs");
}

#[test]
fn mistakes_are_reported_and_nothing_is_printed() {
    let tune = |args: &[&str]| command(FARSIDE, &[&["tune", "--quick"], args].concat());
    let endings = [
        run(&mut tune(&["-n", "1"])).expect(2, "2 to 65536 ranks"),
        run(&mut tune(&["alreduce"])).expect(1, "It tunes: eager_max"),
        run(tune(&[]).env("FARSIDE_MTU", "1500")).expect(1, "FARSIDE_MTU=\"1500\" is not valid"),
        run(tune(&["-n", "2"]).env("FARSIDE_TRANSPORT", "verbs").env("FARSIDE_DEVICE", "absent"))
            .expect(1, "a job with FARSIDE_EAGER_MAX=1KiB failed"),
    ];
    assert!(endings.iter().all(|ended| ended.out.is_empty()));
}
