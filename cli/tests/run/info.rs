//! `farside info`.

use crate::harness::*;
use farside_transport::settings::VARIABLES;

fn info(name: &str, value: &str) -> Ended {
    run(command(FARSIDE, &["info", "--env"]).env_clear().env(name, value))
}

#[test]
fn every_variable_is_listed_with_its_current_value() {
    let ended = info("FARSIDE_TRANSPORT", " Verbs\r").succeeded();
    assert!(ended.sorted_lines().contains(&"FARSIDE_TRANSPORT=verbs"));
    assert!(VARIABLES.iter().all(|variable| ended.text().contains(variable.help)));
}

#[test]
fn mistakes_are_reported() {
    info("FARSIDE_MUT", "1024").expect(0, "did you mean FARSIDE_MTU?");
    info("FARSIDE_MTU", "1500").expect(1, "FARSIDE_MTU=\"1500\" is not valid");
}

#[test]
fn the_report_says_what_stands_in_the_way() {
    let script =
        format!("ulimit -Sn 40; FARSIDE_DEVICE=absent FARSIDE_TRANSPORT=verbs '{FARSIDE}' info");
    let ended = run(&mut shell(&script)).succeeded();
    for words in ["open descriptors: 40 (", "ulimit -n", "between nodes: none", "allowed: CPUs"] {
        assert!(ended.text().contains(words), "{words}: {}", ended.text());
    }
    assert!(ended.text().contains(if cfg!(feature = "verbs") { "\"absent\"" } else { "no verbs" }));
}

#[test]
fn the_report_says_whether_registrations_are_cached() {
    for (size, words) in [("1MiB", "on, with hooks"), ("0", "off, since FARSIDE_PIN_CACHE is 0")] {
        let ended = run(command(FARSIDE, &["info"]).env("FARSIDE_PIN_CACHE", size)).succeeded();
        assert!(ended.text().contains(&format!("registration cache: {words}")), "{}", ended.text());
    }
}

#[cfg(feature = "verbs")]
#[test]
#[ignore = "needs an RDMA device"]
fn the_report_marks_the_gid_that_a_rank_would_use() {
    let ended = run(command(FARSIDE, &["info"]).env_clear()).succeeded();
    assert_eq!(ended.text().matches("<- chosen").count(), 1, "{}", ended.text());
    assert!(ended.text().contains("between nodes: verbs on"));
}
