//! What runs in place of libc's functions: each logs the addresses that it changes, and does its work.
//!
//! These run inside the allocator, in signal handlers and in threads that are ending. So they take no
//! lock, allocate nothing, and use no thread-local variable but `errno`.
//!
//! Invariant: a change is in the log before any thread can use its addresses for something new. So
//! what frees addresses is logged before the system call, and what maps them before it returns.

use super::super::log::EVERYTHING;
use super::super::monitor::record;
use super::code::system_call;
use libc::{c_int, c_long};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

/// Any of the functions. All take and return integers, and ignore the arguments that they lack.
type Function =
    unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> isize;

/// As an address, this is the kernel's and is not aligned. A call with it only tests the hook.
const PROBE: usize = 0xFFFF_FFFF_FA25_1DE1;

/// `syscall` has no number of its own: it takes one as its first argument.
const ANY: c_long = -1;

pub(super) struct Call {
    pub name: &'static CStr,
    number: c_long,
    replacement: Function,
    /// Another library's hook, which then does the work, or else 0.
    next: AtomicUsize,
    probed: AtomicBool,
}

/// `munmap` comes first. Detaching a segment needs no hook, since shared memory is never cached.
pub(super) static CALLS: [Call; 8] = [
    Call::new(c"munmap", libc::SYS_munmap, named::<0>),
    Call::new(c"mmap", libc::SYS_mmap, named::<1>),
    Call::new(c"mremap", libc::SYS_mremap, named::<2>),
    Call::new(c"madvise", libc::SYS_madvise, named::<3>),
    Call::new(c"process_madvise", libc::SYS_process_madvise, named::<4>),
    Call::new(c"shmat", libc::SYS_shmat, named::<5>),
    Call::new(c"brk", libc::SYS_brk, named::<6>),
    Call::new(c"syscall", ANY, numbered::<7>),
];

/// Where glibc keeps the end of the heap, which `brk` must update for `sbrk`.
static BREAK: AtomicPtr<AtomicUsize> = AtomicPtr::new(std::ptr::null_mut());

pub(super) fn find_the_break() -> Result<(), &'static str> {
    let place = super::global(c"__curbrk").ok_or("the C library hides the end of its heap")?;
    BREAK.store(place.cast(), Release);
    Ok(())
}

impl Call {
    const fn new(name: &'static CStr, number: c_long, replacement: Function) -> Self {
        Self {
            name,
            number,
            replacement,
            next: AtomicUsize::new(0),
            probed: AtomicBool::new(false),
        }
    }

    pub fn replacement(&self) -> usize {
        self.replacement as usize
    }

    /// Has `next` do the work, or with none the kernel.
    ///
    /// # Safety
    /// `next` must be a function that does what this one's name says, and never calls back here.
    pub unsafe fn pass_on_to(&self, next: Option<usize>) {
        self.next.store(next.unwrap_or(0), Release);
    }

    /// Whether a call of `entry` reaches a replacement: this one, or that of `syscall`.
    ///
    /// # Safety
    /// `entry` must be libc's function of this name, and one thread probes at a time.
    pub unsafe fn arrives_from(&self, entry: usize) -> bool {
        let first = if self.number == ANY { libc::SYS_munmap as usize } else { PROBE };
        let second = if self.number == ANY { PROBE } else { 0 };
        CALLS.iter().for_each(|call| call.probed.store(false, Relaxed));
        // SAFETY: with this address or descriptor, and no length, each fails and changes nothing.
        unsafe { function_at(entry)(first, second, 0, 0, 0, 0, 0) };
        CALLS.iter().any(|call| call.probed.load(Relaxed))
    }

    /// Logs what system call `number` changes, around whoever makes it.
    ///
    /// # Safety
    /// `given` must be what the function was called with, and `arguments` those of the system call.
    #[inline(always)]
    unsafe fn run(&self, given: [usize; 7], number: c_long, arguments: [usize; 6]) -> isize {
        if arguments[0] == PROBE {
            // It goes on down the chain, where another copy of this library may be waiting for it.
            self.probed.store(true, Relaxed);
        }
        log_before(number, arguments);
        let [a, b, c, d, e, f, g] = given;
        // SAFETY: this is the call that the program made, and answers for.
        let result = unsafe {
            match self.next.load(Acquire) {
                0 if arguments[0] == PROBE => with_errno(-libc::EINVAL as isize),
                0 if self.number == libc::SYS_brk => move_the_break(a),
                0 => with_errno(system_call(number, arguments)),
                next => function_at(next)(a, b, c, d, e, f, g),
            }
        };
        log_after(number, arguments, result);
        result
    }
}

/// # Safety
/// A [`Function`] must be at `address`.
unsafe fn function_at(address: usize) -> Function {
    // SAFETY: the caller vouches for the code there.
    unsafe { std::mem::transmute(std::ptr::with_exposed_provenance::<()>(address)) }
}

/// Replaces the function of `CALLS[AT]`.
unsafe extern "C-unwind" fn named<const AT: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    mut e: usize,
    f: usize,
    _: usize,
) -> isize {
    let call = &CALLS[AT];
    // `mremap` has a fifth argument only with these flags.
    if call.number == libc::SYS_mremap && d as c_int & !libc::MREMAP_MAYMOVE == 0 {
        e = 0;
    }
    // SAFETY: each of these functions takes the arguments of its system call.
    unsafe { call.run([a, b, c, d, e, f, 0], call.number, [a, b, c, d, e, f]) }
}

/// Replaces `syscall`, which is `CALLS[AT]`.
unsafe extern "C-unwind" fn numbered<const AT: usize>(
    number: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> isize {
    // SAFETY: the arguments of the system call follow its number. The kernel reads only 32 bits of that.
    unsafe {
        CALLS[AT].run([number, a, b, c, d, e, f], (number as c_int).into(), [a, b, c, d, e, f])
    }
}

fn log(start: usize, len: usize) {
    record(start as u64..start.saturating_add(len) as u64);
}

/// Whether advice is known to leave every address with its page, if that is pinned.
fn keeps_pages(advice: usize) -> bool {
    const COLLAPSE: c_int = 25;
    matches!(
        advice as c_int,
        libc::MADV_NORMAL..=libc::MADV_WILLNEED | libc::MADV_DONTFORK..=libc::MADV_POPULATE_WRITE | COLLAPSE
    )
}

#[inline(always)]
fn log_before(number: c_long, [start, len, third, fourth, ..]: [usize; 6]) {
    match number {
        libc::SYS_munmap | libc::SYS_mremap => log(start, len),
        libc::SYS_madvise if !keeps_pages(third) => log(start, len),
        libc::SYS_process_madvise if !keeps_pages(fourth) => record(EVERYTHING),
        libc::SYS_brk if start != 0 => {
            // SAFETY: with 0, it only tells where the heap ends.
            let end = unsafe { system_call(libc::SYS_brk, [0; 6]) } as usize;
            log(start.min(end), start.abs_diff(end));
        }
        _ => {}
    }
}

/// A new mapping is logged even where it replaced none, in case the last one there went unseen.
#[inline(always)]
fn log_after(number: c_long, [_, len, third, ..]: [usize; 6], result: isize) {
    let start = result as usize;
    match number {
        _ if result == -1 => {}
        libc::SYS_mmap => log(start, len),
        libc::SYS_mremap => log(start, third),
        libc::SYS_shmat if third as c_int & libc::SHM_REMAP != 0 => log(start, usize::MAX),
        _ => {}
    }
}

/// The kernel's answer, as libc gives it.
fn with_errno(answer: isize) -> isize {
    if !(-4095..0).contains(&answer) {
        return answer;
    }
    // SAFETY: it is this thread's `errno`.
    unsafe { *libc::__errno_location() = -answer as c_int };
    -1
}

/// Does what glibc's `brk` does.
///
/// # Safety
/// Nothing beyond `wanted` may be in use, and [`find_the_break`] must have succeeded.
unsafe fn move_the_break(wanted: usize) -> isize {
    // SAFETY: the caller vouches for the heap, and the variable lasts as long as libc.
    let end = unsafe {
        let end = system_call(libc::SYS_brk, [wanted, 0, 0, 0, 0, 0]) as usize;
        (*BREAK.load(Acquire)).store(end, Relaxed);
        end
    };
    if end < wanted { with_errno(-libc::ENOMEM as isize) } else { 0 }
}
