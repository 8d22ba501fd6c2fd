//! Jumps and system calls on 64-bit Arm. A short jump is one instruction, which one store replaces.
//!
//! That may be a function's landing pad. It is not missed: changing the page's rights has also ended
//! its checks of branch targets.

use farside_datatype::racing::Chunk;
use std::arch::asm;
use std::ptr::with_exposed_provenance_mut;

/// How far a short jump reaches, and the room that a long one needs.
pub const REACH: usize = 1 << 27;
pub const LONG_JUMP: usize = 16;

const BRANCH: u32 = 0x1400_0000;
const BRANCH_TO_REGISTER: u32 = 0xD61F_0000;
const DISTANCE: u32 = (1 << 26) - 1;

/// Makes a system call, and returns the kernel's answer.
///
/// # Safety
/// The call must be one that the program may make.
#[inline(always)]
pub unsafe fn system_call(number: libc::c_long, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let answer;
    // SAFETY: the caller vouches for the call, and these are the registers that it uses.
    unsafe {
        asm!(
            "svc 0", in("x8") number, inlateout("x0") a as isize => answer,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f, options(nostack),
        );
    }
    answer
}

/// Where the function at `entry` jumps at once, in one of the forms that hooks have.
///
/// # Safety
/// A function must be at `entry`.
pub unsafe fn jump_at(entry: usize) -> Option<usize> {
    // SAFETY: more code follows each function of libc.
    let word = |at: usize| unsafe { u32::load(with_exposed_provenance_mut(entry + 4 * at)) };
    if word(0) & !DISTANCE == BRANCH {
        return Some(entry.wrapping_add_signed(((word(0) << 6) as i32 >> 4) as isize));
    }
    // Four moves of 16 bits each fill a register, and the fifth instruction branches there.
    let register = word(0) & 31;
    let is_move = |at| word(at) & 0xDF80_001F == 0xD280_0000 | register;
    let part = |at| (word(at) as usize >> 5 & 0xFFFF) << (16 * (word(at) >> 21 & 3));
    ((0..4).all(is_move) && word(4) == BRANCH_TO_REGISTER | register << 5)
        .then(|| (0..4).map(part).sum())
}

/// # Safety
/// [`LONG_JUMP`] bytes at `at` must be writable, and not in use.
pub unsafe fn write_long_jump(at: usize, target: usize) {
    const LOAD_X16_FROM_NEXT_WORD: u32 = 0x5800_0050;
    let jump = u64::from(BRANCH_TO_REGISTER | 16 << 5) << 32 | u64::from(LOAD_X16_FROM_NEXT_WORD);
    // SAFETY: the caller vouches for both words.
    unsafe {
        with_exposed_provenance_mut::<[u64; 2]>(at).write([jump, target as u64]);
        show_to_fetches(at);
    }
}

/// Makes each `(entry, target)` jump from the one to the other.
///
/// # Safety
/// Each entry must be a writable function, within reach of a target that does the same work.
pub unsafe fn write_short_jumps(jumps: &[(usize, usize)]) -> Result<(), &'static str> {
    for &(entry, target) in jumps {
        let branch = BRANCH | (target.wrapping_sub(entry) >> 2) as u32 & DISTANCE;
        // SAFETY: a thread that is past the first instruction goes on with the old function.
        unsafe {
            branch.store(with_exposed_provenance_mut(entry));
            show_to_fetches(entry);
        }
    }
    Ok(())
}

/// Makes all cores fetch the new instructions in the cache line of `address`.
///
/// # Safety
/// It must be mapped.
unsafe fn show_to_fetches(address: usize) {
    // SAFETY: these only clean and drop cached copies, which Linux lets a program do.
    unsafe { asm!("dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb", in(reg) address) }
}
