//! Programs that use the library, when one of their ranks or their launcher dies.

use crate::harness::*;
use farside::{Comm, ErrorKind, Op, Result};
use rustix::process::{Signal, getpid, pidfd_send_signal};
use std::time::{Duration, Instant};

/// The longest time from a death to the end of the job, on a machine that is not overloaded.
const PROMISED: Duration = Duration::from_secs(10);

fn sum_for_ever(world: &Comm, mut each_time: impl FnMut(usize)) -> Result<()> {
    (0..).try_for_each(|run| {
        let mut sum = [run; 1000];
        world.allreduce(&mut sum, Op::Sum)?;
        assert_eq!(sum, [run * world.size(); 1000]);
        each_time(run);
        Ok(())
    })
}

/// Starts ranks that the launcher will not kill, and times the job from the victim's last words.
fn outlive_rank_1(size: &str, variables: &[(&str, &str)]) -> Ended {
    let mut job = again(&[FARSIDE, "run", "--grace", "100", "-n", size]);
    let mut running = start(job.envs(variables.iter().copied()));
    running.said("last words");
    let (began, ended) = (Instant::now(), running.end());
    assert!(began.elapsed() < PROMISED, "{:?}: {}", began.elapsed(), ended.err);
    ended
}

/// Handles the death of rank 1 as a careful program would.
fn save_and_exit(outcome: Result<()>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PeerFailed(1), "{error}");
    eprintln!("saved after: {error}");
}

#[test]
fn a_rank_aborts_or_is_killed_while_the_others_reduce() {
    if !is_rank() {
        for (way, status) in [("abort", 134), ("kill", 137)] {
            let ended = outlive_rank_1("3", &[("WAY", way)]).expect(status, "rank 1 was killed");
            assert_eq!(ended.err.matches("saved after: rank 1").count(), 2, "{}", ended.err);
        }
        return;
    }
    let signal = if std::env::var("WAY").unwrap() == "kill" { Signal::KILL } else { Signal::ABORT };
    limit(rustix::process::Resource::Core, 0);
    save_and_exit(farside::run(|world| {
        sum_for_ever(world, |run| {
            if run == 20 && world.rank() == 1 {
                println!("last words");
                rustix::process::kill_process(getpid(), signal).unwrap();
            }
        })
    }));
}

/// The unwinding drops a window, a started plan and a started collective, and waits for none.
#[test]
fn a_rank_panics_while_another_is_in_a_barrier() {
    if !is_rank() {
        outlive_rank_1("2", &[]).expect(101, "saved after: rank 1").expect(101, "deliberate");
        return;
    }
    save_and_exit(farside::run(|world| {
        let (window, mut plan) = (world.window(vec![0u8])?, world.plan_barrier()?);
        let other = world.dup();
        if world.rank() == 1 {
            window.lock(0, farside::Lock::Exclusive)?;
            plan.start()?;
            let _started = other.start_barrier()?;
            println!("last words");
            panic!("deliberate");
        }
        world.start_barrier()?.wait()
    }));
}

/// The network alone would wait 300 s for a first connection.
#[test]
fn a_node_knows_of_a_death_on_any_lane_with_no_connection() {
    if !is_rank() {
        outlive_rank_1("2", &OFI).expect(137, "saved after: rank 1 died");
        return;
    }
    let main = |world: &Comm| {
        if world.rank() == 1 {
            println!("last words");
            rustix::process::kill_process(getpid(), Signal::KILL).unwrap();
        }
        world.recv(None, 0)
    };
    save_and_exit(farside::run(main));
}

/// Both halves of the launcher die at once, and the ranks are not its children.
#[test]
fn ranks_that_outlive_their_launcher_get_an_error() {
    if !is_rank() {
        let folder = tempfile::tempdir().unwrap();
        let wrapper = r#"echo "launcher $PPID"; "$@"; :"#;
        let mut job = again(&[FARSIDE, "run", "-n", "3", "sh", "-c", wrapper, "sh"]);
        let mut running = start(job.current_dir(folder.path()));
        let (mut launcher, mut ranks) = (None, Vec::new());
        while ranks.len() < 3 {
            match running.line().rsplit_once(' ') {
                Some(("launcher", pid)) => launcher = Some(watch(pid)),
                Some((words, pid)) if words.ends_with("reducing") => ranks.push(watch(pid)),
                _ => {}
            }
        }
        running.signal(Signal::STOP);
        pidfd_send_signal(launcher.unwrap(), Signal::KILL).unwrap();
        running.signal(Signal::KILL);
        let began = Instant::now();
        assert!(ranks.into_iter().all(soon_readable) && began.elapsed() < PROMISED);
        let files = std::fs::read_dir(folder.path()).unwrap().flatten();
        let errors = Vec::from_iter(files.map(|it| std::fs::read_to_string(it.path()).unwrap()));
        assert_eq!(errors.len(), 3);
        return assert!(errors.concat().contains("lost the connection to the launcher"));
    }
    let outcome = farside::run(|world| {
        sum_for_ever(world, |run| {
            _ = (run == 1).then(|| println!("reducing {}", std::process::id()))
        })
    });
    std::fs::write(std::process::id().to_string(), outcome.unwrap_err().to_string()).unwrap();
}
