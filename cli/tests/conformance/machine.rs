//! What a rank asks of the machine that it runs on.

use crate::data::{assert_same, pattern};
use crate::exposed::{attach_one, hear, tell};
use crate::lab::Lab;
use crate::runner::is_on_host;
use farside::{Access, Comm, Layout, Result};
use std::time::Duration;

cases! {
    processes only, device: [3],
    waiting_and_computing_ranks_leave_their_cores_alone: [3],
    no_rank_reads_another_process_through_the_kernel: [2, 3],
    a_message_may_be_longer_than_32_bits: [2, 3],
}

/// Rank 0 computes, which here takes no time on a core, and the others wait for it.
fn waiting_and_computing_ranks_leave_their_cores_alone(world: &Comm, lab: &Lab) -> Result<()> {
    const SECONDS: i64 = 4;
    let used = || {
        // SAFETY: all zeroes is a valid `rusage`, and the call only fills it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            assert_eq!(libc::getrusage(libc::RUSAGE_SELF, &mut usage), 0);
            usage
        };
        let times = [usage.ru_utime, usage.ru_stime].map(|it| it.tv_sec * 1_000_000 + it.tv_usec);
        [times[0] + times[1], usage.ru_nvcsw]
    };
    world.barrier()?;
    let before = used();
    if lab.rank == 0 {
        lab.compute(Duration::from_secs(SECONDS as u64));
        lab.others().try_for_each(|rank| tell(world, rank))?;
    } else {
        hear(world, 0)?;
    }
    let [microseconds, sleeps] = [0, 1].map(|at| (used()[at] - before[at]) / SECONDS);
    assert!(sleeps < 200, "it woke {sleeps} times a second");
    // An emulated processor takes far longer over each wake-up.
    if is_on_host(lab.lane) {
        assert!(microseconds < 10_000, "it used {microseconds} µs a second");
    }
    Ok(())
}

/// Makes `process_vm_readv` and `process_vm_writev` fail in all threads, as many containers do.
fn forbid_kernel_copies() {
    use libc::*;
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let calls = [SYS_process_vm_readv, SYS_process_vm_writev].map(|call| (call, Vec::new()));
    let (refusal, machine) = (SeccompAction::Errno(EPERM as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(
        calls.into(),
        SeccompAction::Allow,
        refusal,
        machine.try_into().unwrap(),
    );
    seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    // SAFETY: the call has no buffers.
    let copied = unsafe { process_vm_readv(getpid(), std::ptr::null(), 0, std::ptr::null(), 0, 0) };
    assert_eq!(copied, -1);
}

fn no_rank_reads_another_process_through_the_kernel(world: &Comm, lab: &Lab) -> Result<()> {
    forbid_kernel_copies();
    let expected = vec![0x5A; 1 << 20];
    let mut bytes = if lab.rank == 0 { expected.clone() } else { vec![0; expected.len()] };
    world.broadcast(&mut bytes, 0)?;
    assert_same(&bytes, &expected, "the broadcast");

    let region = world.expose(bytes, Access::Read);
    let mut got = vec![0; expected.len()];
    attach_one::<u8>(world, 0, &region)?.get(0, &mut got)?;
    assert_same(&got, &expected, "the get");
    world.barrier()
}

/// Both ends use one block over and over, so that it takes little memory.
fn a_message_may_be_longer_than_32_bits(world: &Comm, lab: &Lab) -> Result<()> {
    const BLOCK: usize = 1 << 16;
    let blocks = if lab.is_quick() && lab.size == 2 { (1 << 16) + 1 } else { 3 };
    let repeated = Layout::vector(blocks, BLOCK, 0, &Layout::of::<u8>()).unwrap();
    let (sent, mut room) = (pattern(0, BLOCK), vec![0; BLOCK]);
    if lab.rank == 0 {
        world.send_layout(lab.size - 1, 0, &sent, &repeated)?;
    } else if lab.rank == lab.size - 1 {
        assert_eq!(world.recv_layout(0, 0, &mut room, &repeated)?.bytes, blocks * BLOCK);
        assert_same(&room, &sent, "the last block");
    }
    Ok(())
}
