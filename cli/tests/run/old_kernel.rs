//! A job needs no more than Linux 4.18, which RHEL 8 has. A filter refuses what came later.

#[path = "../../examples/old_kernel/filter.rs"]
mod filter;

use crate::harness::*;
use farside::{ErrorKind, Op};
use filter::{on_old_kernel, refusing};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use rustix::process::{PidfdFlags, getpid, pidfd_open};
use seccompiler::SeccompCmpOp::Eq;

#[test]
fn a_job_runs_and_names_a_death() {
    if !is_rank() {
        for lane in [&[][..], &OFI] {
            let mut job = again(&[FARSIDE, "run", "-n", "3"]);
            let ended = run(on_old_kernel(job.envs(lane.iter().copied())));
            let ended = ended.expect(7, "rank 1 exited with status 7");
            assert_eq!(ended.text().matches("outlived rank 1").count(), 2, "{}", ended.err);
        }
        return;
    }
    assert_eq!(pidfd_open(getpid(), PidfdFlags::empty()).err(), Some(rustix::io::Errno::NOSYS));
    let outcome = farside::run(|world| {
        let mut sums = vec![1u64; 1 << 17];
        world.allreduce(&mut sums, Op::Sum)?;
        assert!(sums.iter().all(|&sum| sum == 3));
        let window = world.window(world.allocate::<u8>(32 << 20)?)?;
        window.fence()?;
        window.put((world.rank() + 1) % 3, 1 << 20, &[5])?;
        window.fence()?;
        assert_eq!(window.free()?[1 << 20], 5);
        if world.rank() == 1 {
            (0..2).try_for_each(|_| world.recv::<u8>(None, 0).map(drop))?;
            std::process::exit(7);
        }
        world.send(1, 0, &[0u8])?;
        world.recv::<u8>(1, 0)
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::PeerFailed(1));
    println!("outlived rank 1");
}

#[test]
fn nothing_outlives_a_killed_launcher() {
    let mut running = start(on_old_kernel(&mut job(1, "setsid sleep 100 & echo $!; wait")));
    let sleeper = running.announced();
    running.signal(rustix::process::Signal::KILL);
    assert!(soon_readable(sleeper));
}

#[test]
fn the_registration_cache_is_on_and_sees_memory_being_replaced() {
    const LEN: usize = 1 << 20;
    if !is_rank() {
        let info = run(on_old_kernel(&mut command(FARSIDE, &["info"]))).succeeded();
        assert!(info.text().contains("registration cache: on, with hooks on libc alone"));
        run(on_old_kernel(again(&[FARSIDE, "run", "-n", "2"]).envs(OFI))).succeeded();
        return;
    }
    let (rights, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
    // SAFETY: it replaces nothing.
    let start = unsafe { mmap_anonymous(std::ptr::null_mut(), LEN, rights, flags) }.unwrap();
    let outcome = farside::run(|world| {
        let pass = |byte| {
            // SAFETY: the mapping has that many bytes, and only this uses them meanwhile.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start.cast::<u8>(), LEN) };
            let before = world.stats().registrations;
            bytes.fill(byte * u8::from(world.rank() == 0));
            match world.rank() {
                0 => world.send(1, 0, bytes)?,
                _ => _ = world.recv_into(0, 0, bytes)?,
            }
            assert!(bytes.iter().all(|&it| it == byte));
            farside::Result::<_>::Ok(world.stats().registrations > before)
        };
        let registered = [pass(1)?, pass(2)?];
        // SAFETY: nothing borrows the mapping now.
        assert_eq!(unsafe { libc::madvise(start, LEN, libc::MADV_DONTNEED) }, 0);
        farside::Result::<_>::Ok((world.rank(), registered, pass(3)?))
    });
    let (rank, registered, registered_anew) = outcome.unwrap();
    if rank == 0 {
        assert_eq!((registered, registered_anew), ([true, false], true));
    }
}

/// Ranks 1 and 2 may not change code, as under systemd's `MemoryDenyWriteExecute`.
#[test]
fn a_job_says_once_that_some_ranks_have_no_registration_cache() {
    const WRITABLE_CODE: u64 = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;
    if !is_rank() {
        let said =
            run(again(&[FARSIDE, "run", "-n", "3"]).envs(OFI)).expect(0, "on rank 1, and").err;
        assert_eq!(said.matches("registration cache").count(), 1, "{said}");
        return assert!(said.contains("MemoryDenyWriteExecute"), "{said}");
    }
    if std::env::var("PMI_RANK").unwrap() != "0" {
        let filter = refusing([(libc::SYS_mprotect, &[(2, Eq, WRITABLE_CODE)][..])], libc::EACCES);
        seccompiler::apply_filter(&filter).unwrap();
        let info = run(&mut command(FARSIDE, &["info"])).succeeded();
        assert!(info.text().contains("registration cache: off, since libc cannot be hooked"));
    }
    farside::run(|world| world.barrier()).unwrap();
}
