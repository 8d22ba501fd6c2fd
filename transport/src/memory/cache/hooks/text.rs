//! Turning the entries of functions into jumps, while other threads may be calling them.

use super::code;
use crate::job::host::without_signals;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use rustix::param::page_size;
use std::ptr::with_exposed_provenance_mut;

/// Makes each `(entry, target)` jump from the one to the other.
///
/// # Safety
/// Each entry must start a function of one library, and its target must do the same work for good.
pub unsafe fn redirect(jumps: &[(usize, usize)]) -> Result<(), String> {
    let Some(&(first, _)) = jumps.first() else { return Ok(()) };
    // An entry has room only for a short jump, so that leads to a long one nearby.
    let page = page_near(first).ok_or("no address near it is free")?;
    let stubs = (page..).step_by(code::LONG_JUMP);
    let near = Vec::from_iter(jumps.iter().map(|&(entry, _)| entry).zip(stubs.clone()));
    let executable = MprotectFlags::READ | MprotectFlags::EXEC;
    let protect_entries = |flags| {
        // SAFETY: the code stays readable and executable, and an entry lies within one page.
        jumps.iter().try_for_each(|&(entry, _)| unsafe { protect(entry, flags) })
    };
    // SAFETY: the page is new, and has room for all the long jumps.
    unsafe {
        jumps.iter().zip(stubs).for_each(|(&(_, to), at)| code::write_long_jump(at, to));
        protect(page, executable)?;
    }
    let written = protect_entries(executable | MprotectFlags::WRITE).and_then(|()| {
        // SAFETY: the entries are writable and within reach of their stubs. A signal's handler could
        // call one that is half written, so none runs.
        without_signals(|| unsafe { code::write_short_jumps(&near) }).map_err(String::from)
    });
    written.and(protect_entries(executable))
}

/// Sets the rights of the page that holds `address`.
///
/// # Safety
/// Whoever uses the page must need no more than `flags`.
unsafe fn protect(address: usize, flags: MprotectFlags) -> Result<(), String> {
    let page = with_exposed_provenance_mut(address - address % page_size());
    // SAFETY: the caller vouches for the page's users.
    unsafe { mprotect(page, page_size(), flags) }.map_err(|cause| {
        format!("its code may not be changed ({cause}). Allow that in SELinux (execmod), or lift MemoryDenyWriteExecute")
    })
}

/// A new page that a short jump reaches from anywhere in the library at `address`.
fn page_near(address: usize) -> Option<usize> {
    const TRIES: usize = 256;
    let (reach, access) = (code::REACH - (16 << 20), ProtFlags::READ | ProtFlags::WRITE);
    let distances = (1..TRIES).map(|step| step * (reach / TRIES));
    let hints = distances.flat_map(|far| [address.wrapping_sub(far), address + far]);
    std::iter::once(0).chain(hints).find_map(|hint| {
        let hint = std::ptr::without_provenance_mut(hint - hint % page_size());
        // SAFETY: the address is only a hint, so nothing is replaced.
        let page = unsafe { mmap_anonymous(hint, page_size(), access, MapFlags::PRIVATE) }.ok()?;
        if page.addr().abs_diff(address) < reach {
            return Some(page.expose_provenance());
        }
        // SAFETY: nothing uses the page yet.
        let _ = unsafe { munmap(page, page_size()) };
        None
    })
}
