//! loom models of the rings, locks and signals, mostly on the library's own source.
//!
//! With no argument, every model must pass. Then each ordering that they use is made `Relaxed` in
//! turn, and some model must fail. `MODEL [SITE]` runs one model, with the ordering at that site
//! weakened. A failure may abort, so each run is a process.

#![allow(dead_code, unused_imports, reason = "a model uses only a part of its source")]

// The library's files find what they import from the transport at this crate's root.
extern crate self as farside_transport;

mod biased_lock;
mod change_log;
mod execution;
mod fair_lock;
mod hazard;
mod latch;
mod library;
mod shim;
mod shm;
mod slots;
mod table;

use library::*;
use shim::atomic;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitCode, Output};
use std::{env, fs};

macro_rules! models {
    ($($model:path),* $(,)?) => { &[$((stringify!($model), $model)),*] };
}

const MODELS: &[(&str, fn())] = models![
    shm::frames::cells_are_reused,
    shm::frames::bulk_is_reused,
    shm::frames::a_taken_frame_is_in_effect,
    shm::frames::a_slab_travels,
    shm::alarm::no_wake_up_is_lost,
    shm::alarm::a_fate_follows_all_frames,
    shm::alarm::no_visitor_touches_a_heap_that_its_owner_has_taken_back,
    slots::a_slot_is_filled_again_once_it_is_taken,
    slots::a_reply_frees_slots,
    biased_lock::the_owner_and_a_visitor,
    biased_lock::a_second_thread_and_a_visitor,
    biased_lock::two_threads_claim_it,
    biased_lock::the_favour_moves,
    biased_lock::the_favour_has_moved,
    hazard::revoking_waits_for_an_access,
    change_log::no_change_is_lost,
    latch::one_thread_holds_it,
    table::an_object_is_found_whole,
    table::a_slot_has_one_user,
    table::two_lists_grow_at_once,
    shm::stripes::a_stripe_has_one_holder,
    fair_lock::writers_and_a_reader,
    fair_lock::readers_and_a_writer,
    shm::counters::an_exposure_epoch,
    shm::counters::two_origins_notify,
];

/// Lines whose ordering is stronger than any model needs.
const SPARE: &[&str] = &[
    // The futex and the short sleep do.
    "self.alarm.0.fetch_or(",
    "self.alarm.0.fetch_update(",
];

fn run_apart(arguments: &[&str]) -> Output {
    Command::new(env::current_exe().unwrap())
        .args(arguments)
        .env("RUST_BACKTRACE", "0")
        .output()
        .unwrap()
}

/// The source line of a site, which is `FILE:LINE:COLUMN`.
fn line_of(site: &str) -> String {
    let [_, line, file] = Vec::from_iter(site.rsplitn(3, ':'))[..] else { panic!("{site}") };
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
    text.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().trim().into()
}

fn check_all() -> bool {
    let (mut users, mut is_sound) = (BTreeMap::<_, Vec<_>>::new(), true);
    for &(name, _) in MODELS {
        let Output { status, stdout, stderr } = run_apart(&[name]);
        println!("{name}: {}", String::from_utf8_lossy(&stderr).trim());
        is_sound &= status.success();
        for site in String::from_utf8_lossy(&stdout).lines() {
            users.entry(site.to_owned()).or_default().push(name);
        }
    }
    for (site, models) in users {
        let (line, shown) = (line_of(&site), site.rsplit("../").next().unwrap());
        if SPARE.iter().any(|spare| line.contains(spare)) {
            println!("{shown} is spare");
        } else if let Some(name) =
            models.iter().find(|it| !run_apart(&[it, &site]).status.success())
        {
            println!("{shown} is needed by {name}");
        } else {
            println!("FAILED: no model needs the ordering at {shown}: {line}");
            is_sound = false;
        }
    }
    is_sound
}

fn main() -> ExitCode {
    let mut arguments = env::args().skip(1);
    let Some(name) = arguments.next() else { return u8::from(!check_all()).into() };
    let Some(&(_, model)) = MODELS.iter().find(|model| model.0 == name) else {
        eprintln!("{name} is none of {:#?}", Vec::from_iter(MODELS.iter().map(|model| model.0)));
        return ExitCode::FAILURE;
    };
    atomic::WEAKENED.set(arguments.next());
    eprintln!("passed in {} executions", execution::explore(model));
    atomic::SITES.take().iter().for_each(|(site, _)| println!("{site}"));
    ExitCode::SUCCESS
}
