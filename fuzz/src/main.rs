//! Fuzzes the decoder that `FUZZ_TARGET` names, after writing its samples into `FUZZ_CORPUS`.
//! With no target, it lists them.

#![no_main]

mod datatype;
#[path = "../../collectives/tests/decoders/targets.rs"]
mod targets;

use farside_transport::fuzz::Target;
use std::sync::OnceLock;
use std::{env, fs, process};

static CHOSEN: OnceLock<Target> = OnceLock::new();

fn choose() -> Target {
    let all = || targets::all().chain([datatype::TARGET]);
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let Some(target) = all().find(|target| target.name == name) else {
        all().for_each(|target| println!("{}", target.name));
        process::exit((!name.is_empty()).into());
    };
    for (number, sample) in (target.samples)().iter().enumerate() {
        assert!((target.check)(sample), "{name} refuses sample {number}");
        if let Ok(corpus) = env::var("FUZZ_CORPUS") {
            fs::write(format!("{corpus}/sample-{number}"), sample).unwrap();
        }
    }
    target
}

libfuzzer_sys::fuzz_target!(init: CHOSEN.get_or_init(choose), |bytes: &[u8]| {
    (CHOSEN.wait().check)(bytes);
});
