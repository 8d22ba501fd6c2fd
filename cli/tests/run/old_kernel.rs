//! A job needs no more than Linux 4.18, which RHEL 8 has. A filter refuses what came later.

use crate::harness::*;
use farside::{ErrorKind, Op};
use rustix::process::{PidfdFlags, getpid, pidfd_open};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The number of the first system call after 4.18, on every architecture.
const FIRST_LATER_CALL: i64 = 424;

/// The first advice to `madvise` after 4.18.
const FIRST_LATER_ADVICE: i64 = 20;

/// Has `command` and all that it starts meet the errors that Linux 4.18 gives.
fn on_old_kernel(command: &mut Command) -> &mut Command {
    use libc::*;
    let rule = |code: u32, k: i64, jt, jf| sock_filter { code: code as u16, jt, jf, k: k as u32 };
    let load = |offset| rule(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let refuse = |errno: c_int| rule(BPF_RET, (SECCOMP_RET_ERRNO | errno as u32).into(), 0, 0);
    let allow = rule(BPF_RET, SECCOMP_RET_ALLOW.into(), 0, 0);
    let (number, argument) = (load(0), |index: i64| load(16 + 8 * index));
    let mut rules = [
        number,
        rule(BPF_JMP | BPF_JGE, FIRST_LATER_CALL, 0, 1),
        refuse(ENOSYS),
        rule(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 2),
        argument(2),
        rule(BPF_JMP | BPF_JGE, FIRST_LATER_ADVICE, 3, 4),
        // Its flag UFFD_USER_MODE_ONLY is from 5.11.
        rule(BPF_JMP | BPF_JEQ, SYS_userfaultfd, 0, 3),
        argument(0),
        rule(BPF_JMP | BPF_JSET, 1, 0, 1),
        refuse(EINVAL),
        allow,
    ];
    let install = move || {
        let filter = sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the filter and its rules are valid during the call, which copies them.
        match unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    // SAFETY: `install` only makes system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(install) }
}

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
