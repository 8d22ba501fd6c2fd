//! Jobs formed through the program's own allgather. The ranks are threads.

use farside::{ErrorKind, Op, Rank, Result};
use std::rc::Rc;
use std::sync::{Barrier, Mutex};

const SIZE: usize = 3;

/// Runs a job in which thread `i` claims to be rank `ranks[i]`, and sums the ranks.
fn sum_of(ranks: [Rank; SIZE]) -> Vec<Result<u64>> {
    let (board, barrier) = (Mutex::new(vec![Vec::new(); SIZE]), Barrier::new(SIZE));
    let take_part = |thread: usize| {
        // Not `Send`, as the handles of many libraries are not.
        let calls = Rc::new(std::cell::Cell::new(0));
        let allgather = |mine: &[u8], all: &mut [u8]| {
            calls.set(calls.get() + 1);
            board.lock().unwrap()[thread] = mine.to_vec();
            barrier.wait();
            all.copy_from_slice(&board.lock().unwrap().concat());
            barrier.wait();
            Ok::<_, String>(())
        };
        farside::run_with(ranks[thread], SIZE, allgather, |world| {
            let during_start_up = calls.get();
            let mut sum = world.plan_allreduce::<u64>(1, Op::Sum)?;
            sum.send_buf()?[0] = world.rank() as u64;
            sum.start()?;
            let sum = sum.wait()?[0];
            assert_eq!(calls.get(), during_start_up);
            Ok(sum)
        })
    };
    std::thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..SIZE).map(|thread| scope.spawn(move || take_part(thread))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The signals that this process catches, but for those that the C library keeps for itself.
fn caught_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() & !(0b11 << 31)
}

#[test]
fn a_job_can_be_formed_twice_and_catches_no_signal() {
    let before = caught_signals();
    for _ in 0..2 {
        assert!(sum_of([0, 1, 2]).into_iter().all(|sum| sum.unwrap() == 3));
    }
    assert_eq!(caught_signals(), before);
}

#[test]
fn ranks_out_of_order_are_an_error_on_all() {
    for ranks in [[0, 2, 1], [0, 1, 1]] {
        assert!(
            sum_of(ranks).into_iter().all(|sum| sum.unwrap_err().kind() == ErrorKind::Mismatch)
        );
    }
}

#[test]
fn a_bad_rank_and_a_failed_allgather_are_named() {
    let start = |rank, size| {
        let broken = |_: &[u8], _: &mut [u8]| Err("no route");
        farside::run_with(rank, size, broken, |_| Ok::<_, farside::Error>(()))
            .unwrap_err()
            .to_string()
    };
    assert!(start(2, 2).contains("rank 2 of 2"));
    assert!(start(0, usize::MAX).contains("in a job of 1 to"));
    assert_eq!(start(0, 2), "the program's allgather failed: no route");
}
