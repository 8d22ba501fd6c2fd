//! `FARSIDE_CHAOS` and `FARSIDE_CHECK` find the mistakes that safe Rust allows, and none in correct
//! programs. A job's ranks run the test that started it.

use farside::{Access, Collective, Comm, Key, Op, Result};
use std::env;
use std::process::{Command, Stdio};

const CHAOS: (&str, &str) = ("FARSIDE_CHAOS", "7");
const CHECK: (&str, &str) = ("FARSIDE_CHECK", "1");

/// Whether it succeeded, and all that it printed.
fn outcome(command: &mut Command) -> (bool, String) {
    let ended = command.stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert_ne!(ended.status.code(), Some(124), "it hung\n{text}");
    (ended.status.success(), text)
}

/// Under `setting`, three ranks of `program` fail with `message`, and pass once it is mended.
fn finds(setting: (&str, &str), message: &str, program: fn(&Comm, bool) -> Result<()>) {
    if let Ok(mended) = env::var("MISTAKE_IS_MENDED") {
        return farside::run(|world| program(world, mended == "true")).unwrap();
    }
    for is_mended in [false, true] {
        let mut job = Command::new("timeout");
        job.args(["--kill-after=10", "120", env!("CARGO_BIN_EXE_farside"), "run", "-n", "3"]);
        job.arg(env::current_exe().unwrap());
        job.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        job.env_remove(CHAOS.0).env_remove(CHECK.0).env("FARSIDE_TRANSPORT", "shm");
        job.envs([setting]).env("MISTAKE_IS_MENDED", is_mended.to_string());
        let (passed, text) = outcome(&mut job);
        assert!(passed == is_mended && text.contains(message) != is_mended, "{text}");
    }
}

#[test]
fn a_barrier_does_not_flush() {
    finds(CHAOS, "the put is late", |world, is_mended| {
        let region = world.expose(world.allocate::<u64>(1)?, Access::Write);
        let mut key: [Key; 1] = [region.key()];
        world.broadcast(&mut key, 1)?;
        let (remote, mut found) = (world.attach::<u64>(key[0])?, [0]);
        for round in 1..=20 {
            if world.rank() == 0 {
                remote.put(0, &[round])?;
            }
            if is_mended {
                remote.flush()?;
            }
            world.barrier()?;
            if world.rank() == 2 {
                remote.get(0, &mut found)?;
                assert_eq!(found, [round], "the put is late");
            }
            world.barrier()?;
        }
        Ok(())
    });
}

#[test]
fn a_broadcast_of_other_types() {
    finds(CHECK, "rank 0 has u32, but rank 2 has f32", |world, is_mended| match world.rank() {
        2 if !is_mended => world.broadcast(&mut [0f32], 0),
        _ => world.broadcast(&mut [0u32], 0),
    });
}

#[test]
fn a_started_allreduce_by_other_operations() {
    finds(CHECK, "but rank 2 calls an allreduce of 1 elements", |world, is_mended| {
        let op = if world.rank() == 2 && !is_mended { Op::Min } else { Op::Sum };
        world.start_in_place(&Collective::allreduce(1, op), vec![1u64])?.wait().map(drop)
    });
}

#[test]
fn two_puts_between_fences() {
    finds(
        CHECK,
        "a put of rank 0 and a put of rank 1 both touch bytes 0..8",
        |world, is_mended| {
            let window = world.window(vec![0u64; 3])?;
            window.fence()?;
            window.put(2, if is_mended { world.rank() } else { 0 }, &[1])?;
            window.fence()?;
            window.free().map(drop)
        },
    );
}

#[test]
fn a_sample_of_the_suite_passes() {
    let sample = [
        "epochs::fence_epochs_agree_with_the_model::shm",
        "epochs::posted_epochs_agree_with_the_model::shm",
        "epochs::flushed_accesses_agree_with_the_model::shm",
        "accumulates::accumulates_keep_their_order::shm",
    ];
    let mut tests = Command::new(env::current_exe().unwrap());
    let (passed, text) = outcome(tests.arg("--exact").args(sample).envs([CHAOS, CHECK]));
    assert!(passed && text.contains(&format!("{} passed", sample.len())), "{text}");
}
