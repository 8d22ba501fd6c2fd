//! Jumps and system calls on x86-64.
//!
//! A short jump has 5 bytes, and so may cover several instructions, between which another thread may
//! be. So an entry first becomes a 2-byte jump to itself, which holds up new callers. The rest is
//! written once every other thread has moved on.

use farside_datatype::racing::Chunk;
use rustix::fs::{Mode, OFlags, RawDir, open, openat};
use rustix::thread::gettid;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::with_exposed_provenance_mut;
use std::time::{Duration, Instant};

/// How far a short jump reaches, and the room that a long one needs.
pub const REACH: usize = 1 << 31;
pub const LONG_JUMP: usize = 16;

const ENDBR64: [u8; 4] = [0xF3, 0x0F, 0x1E, 0xFA];
const JUMP: u8 = 0xE9;
const JUMP_TO_ITSELF: u16 = u16::from_le_bytes([0xEB, 0xFE]);

/// Makes a system call, and returns the kernel's answer.
///
/// # Safety
/// The call must be one that the program may make.
#[inline(always)]
pub unsafe fn system_call(number: libc::c_long, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let answer;
    // SAFETY: the caller vouches for the call, and these are the registers that it uses.
    unsafe {
        std::arch::asm!(
            "syscall", inlateout("rax") number as isize => answer,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _, options(nostack),
        );
    }
    answer
}

/// # Safety
/// `N` bytes at `address` must be readable.
unsafe fn bytes_at<const N: usize>(address: usize) -> [u8; N] {
    // SAFETY: the caller passes `N` readable bytes at `address`, and `at` is below `N`.
    std::array::from_fn(|at| unsafe { u8::load(with_exposed_provenance_mut(address + at)) })
}

/// Where a function's work starts: after the mark that indirect calls may need.
///
/// # Safety
/// A function must be at `entry`.
unsafe fn past_the_mark(entry: usize) -> usize {
    // SAFETY: functions are longer than that.
    entry + if unsafe { bytes_at(entry) } == ENDBR64 { ENDBR64.len() } else { 0 }
}

/// Where the function at `entry` jumps at once, in one of the forms that hooks have.
///
/// # Safety
/// A function must be at `entry`.
pub unsafe fn jump_at(entry: usize) -> Option<usize> {
    // SAFETY: more code follows each function of libc.
    let (at, bytes) = unsafe { (past_the_mark(entry), bytes_at::<14>(past_the_mark(entry))) };
    let absolute = |from: usize| bytemuck::pod_read_unaligned::<usize>(&bytes[from..from + 8]);
    match bytes {
        [JUMP, a, b, c, d, ..] => {
            Some((at + 5).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as isize))
        }
        // By way of rax or r11, or of the word that follows.
        [0x48, 0xB8, .., 0xFF, 0xE0, _, _] | [0x49, 0xBB, .., 0x41, 0xFF, 0xE3, _] => {
            Some(absolute(2))
        }
        [0xFF, 0x25, 0, 0, 0, 0, ..] => Some(absolute(6)),
        _ => None,
    }
}

/// # Safety
/// [`LONG_JUMP`] bytes at `at` must be writable, and not in use.
pub unsafe fn write_long_jump(at: usize, target: usize) {
    let through_next_word = u64::from_le_bytes([0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC]);
    // SAFETY: the caller vouches for both words.
    unsafe { with_exposed_provenance_mut::<[u64; 2]>(at).write([through_next_word, target as u64]) }
}

/// Makes each `(entry, target)` jump from the one to the other, or else changes none.
///
/// # Safety
/// Each entry must be a writable function, within reach of a target that does the same work. This
/// thread must take no signals.
pub unsafe fn write_short_jumps(jumps: &[(usize, usize)]) -> Result<(), &'static str> {
    let mut edits = Vec::new();
    for &(entry, target) in jumps {
        // SAFETY: a function is there, and more code follows it.
        let (at, old) = unsafe { (past_the_mark(entry), bytes_at::<9>(entry)) };
        // A debugger's breakpoint, or an instruction too short to hold the 2-byte jump.
        if old[at - entry] == 0xCC || matches!(old[0], 0x50..=0x57 | 0x90 | 0xCC) || entry % 2 != 0
        {
            return Err("a function has a breakpoint, or begins in an unknown way");
        }
        let distance = (target.wrapping_sub(at + 5) as i32).to_le_bytes();
        let new = [&old[..at - entry], &[JUMP], &distance].concat();
        edits.push((with_exposed_provenance_mut::<u8>(entry), old, new));
    }
    // From here to the last store, this thread must not call the functions, and so not allocate.
    // SAFETY: one aligned store replaces the start of one instruction, and leaves the others whole.
    edits.iter().for_each(|&(entry, ..)| unsafe { JUMP_TO_ITSELF.store(entry) });
    let are_empty = others_move_on();
    for (entry, old, new) in &edits {
        let bytes = if are_empty { &new[..] } else { &old[..2] };
        // SAFETY: no thread is past the first two bytes, which change last and by one store.
        unsafe {
            (2..bytes.len()).for_each(|at| bytes[at].store(entry.add(at)));
            u16::from_le_bytes([bytes[0], bytes[1]]).store(*entry);
        }
    }
    are_empty.then_some(()).ok_or("another thread does not run, or /proc is not mounted")
}

/// Waits until every other thread has slept or has run for a while, and so cannot still be within the
/// first few instructions of a function. Returns false if that cannot be shown. It allocates nothing.
fn others_move_on() -> bool {
    const RUN: Duration = Duration::from_micros(200);
    const PATIENCE: Duration = Duration::from_secs(10);
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let Ok(folder) = open(c"/proc/self/task", flags, Mode::empty()) else { return false };
    let (began, mut room) = (Instant::now(), [MaybeUninit::uninit(); 1024]);
    let mut threads = RawDir::new(&folder, &mut room);
    while let Some(thread) = threads.next() {
        let Ok(thread) = thread else { return false };
        let name = thread.file_name();
        let id = name.to_str().ok().and_then(|digits| digits.parse().ok());
        let Some(id) = id.filter(|&id| id != gettid().as_raw_pid()) else { continue };
        let Ok(own_folder) = openat(&folder, name, flags, Mode::empty()) else { continue };
        let Some(before) = time_run(id) else { continue };
        while !is_asleep(own_folder.as_fd()) && time_run(id).is_some_and(|now| now < before + RUN) {
            if began.elapsed() > PATIENCE {
                return false;
            }
            std::thread::sleep(RUN / 2);
        }
    }
    true
}

/// Whether the thread of this folder of /proc waits in a system call, or has ended.
fn is_asleep(thread: BorrowedFd<'_>) -> bool {
    let mut line = [0; 64];
    let file = openat(thread, c"stat", OFlags::CLOEXEC, Mode::empty());
    let len = file.and_then(|file| rustix::io::read(file, &mut line)).unwrap_or(0);
    // The state follows the name, which is in brackets and may hold some.
    let after_name = line[..len].rsplit(|&byte| byte == b')').next();
    matches!(after_name, Some([b' ', b'S' | b'Z' | b'X', ..]))
}

/// How long a thread of this process has run, unless it has ended.
fn time_run(thread: i32) -> Option<Duration> {
    let clock = !thread << 3 | 6; // as pthread_getcpuclockid(3) makes it
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only fills `time`.
    let is_live = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    is_live.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
