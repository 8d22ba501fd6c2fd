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
