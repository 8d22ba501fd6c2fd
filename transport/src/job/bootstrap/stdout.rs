//! Making a rank's C output prompt.
//!
//! A launcher gives each rank a pipe for its output, and the C library holds back what is written to
//! a pipe until it has some kilobytes. Lines would then show late, and be lost in a crash.

use libc::FILE;
use rustix::fs::{FileType, fstat};
use std::ffi::c_int;

unsafe extern "C" {
    static stdout: *mut FILE;
    fn __fbufsize(stream: *mut FILE) -> usize;
    fn __flbf(stream: *mut FILE) -> c_int;
}

/// Has `stdout` write each line at once, unless it does so already or goes to a file.
pub(super) fn buffer_by_lines() {
    let kind = fstat(rustix::stdio::stdout()).map(|status| FileType::from_raw_mode(status.st_mode));
    // SAFETY: the C library keeps `stdout` valid, and these calls only read its fields. An
    // unbuffered stream has a buffer of one byte.
    let is_prompt = unsafe { __flbf(stdout) != 0 || __fbufsize(stdout) == 1 };
    if is_prompt || !matches!(kind, Ok(FileType::Fifo | FileType::Socket)) {
        return;
    }
    // Without a new buffer, glibc would go on filling the old one if the program has used it.
    let buffer = Vec::leak(vec![0; libc::BUFSIZ as usize]);
    // SAFETY: the buffer is never freed, and only the stream uses it. glibc allows the call on a
    // stream that is in use: it takes the stream's lock, and first writes out what that holds.
    unsafe { libc::setvbuf(stdout, buffer.as_mut_ptr(), libc::_IOLBF, buffer.len()) };
}
