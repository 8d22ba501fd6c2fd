//! Makes a kernel answer as Linux 4.18 does, which RHEL 8 has.

use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, Ge, Le, MaskedEq};
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition};
use seccompiler::{SeccompFilter, SeccompRule};
use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The calls that came later have these numbers on every architecture, with room for more.
const LATER_CALLS: std::ops::Range<c_long> = 424..512;

/// A system call, if its arguments pass all these tests: an index, a comparison and a value.
pub type Call<'a> = (c_long, &'a [(u8, SeccompCmpOp, u64)]);

const fn has(index: u8, flag: u64) -> (u8, SeccompCmpOp, u64) {
    (index, MaskedEq(flag), flag)
}

/// What later releases added to the older calls.
const LATER_FLAGS: &[Call] = &[
    (SYS_clone, &[has(0, 0x1000)]), // CLONE_PIDFD
    (SYS_fcntl, &[(1, Eq, F_ADD_SEALS as u64), (2, Ge, 0x10)]), // F_SEAL_FUTURE_WRITE on
    (SYS_futex, &[(1, MaskedEq(0x7f), 13)]), // FUTEX_LOCK_PI2
    (SYS_getrandom, &[has(2, 4)]),  // GRND_INSECURE
    (SYS_madvise, &[(2, Ge, 20)]),  // MADV_COLD on
    (SYS_membarrier, &[(0, Ge, 1 << 7)]), // the commands for rseq
    (SYS_memfd_create, &[has(1, 8)]), // MFD_NOEXEC_SEAL
    (SYS_memfd_create, &[has(1, 0x10)]), // MFD_EXEC
    (SYS_mremap, &[has(3, 4)]),     // MREMAP_DONTUNMAP
    (SYS_prctl, &[(0, Ge, 54), (0, Le, 0x5961_6d60)]), // all up to PR_SET_PTRACER
    (SYS_userfaultfd, &[has(0, 1)]), // UFFD_USER_MODE_ONLY
    (SYS_waitid, &[(0, Eq, 3)]),    // P_PIDFD
    // UFFDIO_API. A filter cannot see its features, but farside always asks for write protection.
    (SYS_ioctl, &[(1, Eq, 0xc018_aa3f)]),
];

const PROCMAP_QUERY: Call = (SYS_ioctl, &[(1, Eq, 0xc068_6611)]);

/// A filter under which `calls` fail with `errno`.
pub fn refusing<'a>(calls: impl IntoIterator<Item = Call<'a>>, errno: c_int) -> BpfProgram {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for (number, tests) in calls {
        let tests = tests.iter().cloned().map(|(index, comparison, value)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value).unwrap()
        });
        // A call with no rule is always refused, and a rule must have a test.
        rules.entry(number).or_default().extend(SeccompRule::new(tests.collect()));
    }
    let (refusal, machine) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, machine.try_into().unwrap());
    filter.unwrap().try_into().unwrap()
}

/// Has `command` and all that it starts meet the errors that Linux 4.18 gives, and see an old release.
pub fn on_old_kernel(command: &mut Command) -> &mut Command {
    /// The personality to which `uname` reports Linux 2.6.
    const UNAME26: c_ulong = 0x2_0000;
    let filters = [
        refusing(LATER_CALLS.map(|number| (number, &[][..])), ENOSYS),
        refusing(LATER_FLAGS.iter().copied(), EINVAL),
        refusing([PROCMAP_QUERY], ENOTTY),
    ];
    let install = move || {
        // SAFETY: it takes no pointer.
        let is_old = unsafe { personality(UNAME26) } != -1;
        match is_old && filters.iter().all(|filter| seccompiler::apply_filter(filter).is_ok()) {
            true => Ok(()),
            false => Err(io::Error::last_os_error()),
        }
    };
    // SAFETY: `install` only makes system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(install) }
}
