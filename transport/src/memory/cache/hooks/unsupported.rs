//! Other processors, on which no hook is written, so that no replacement ever runs.

pub const REACH: usize = 1 << 30;
pub const LONG_JUMP: usize = 16;

pub unsafe fn system_call(_: libc::c_long, _: [usize; 6]) -> isize {
    -libc::ENOSYS as isize
}

pub unsafe fn jump_at(_: usize) -> Option<usize> {
    None
}

pub unsafe fn write_long_jump(_: usize, _: usize) {}

pub unsafe fn write_short_jumps(_: &[(usize, usize)]) -> Result<(), &'static str> {
    Err("that is written only for x86-64 and aarch64")
}
