//! What the kernel says of this process: its mappings, and how much more it may pin.

use super::table::overlap;
use linux_raw_sys::general::procmap_query;
use rustix::fs::{fstat, major, minor};
use rustix::ioctl::{Opcode, Updater, ioctl, opcode};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use std::ffi::{c_int, c_void};
use std::fs::{File, read};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::fd::BorrowedFd;

/// A file, by device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileId(u32, u32, u64);

impl FileId {
    /// What private anonymous memory has in place of a file.
    pub const NONE: Self = Self(0, 0, 0);

    pub fn of(file: BorrowedFd<'_>) -> Option<Self> {
        fstat(file).ok().map(|it| Self(major(it.st_dev), minor(it.st_dev), it.st_ino))
    }
}

/// The addresses of a mapping, and its file.
type Mapped = (Range<u64>, FileId);

/// The whole mappings that hold `bytes`. The error is a range that is not known to be mapped.
pub(super) fn mappings(bytes: &Range<u64>) -> Result<Vec<Mapped>, Range<u64>> {
    let maps = File::open("/proc/self/maps").map_err(|_| 0..u64::MAX)?;
    let queried = covering(bytes, |address| query(&maps, address));
    queried.or_else(|| listed(maps, bytes)).ok_or_else(|| bytes.clone())
}

/// Follows `bytes` through the mappings that `holding` finds for an address.
fn covering(
    bytes: &Range<u64>,
    mut holding: impl FnMut(u64) -> Option<Mapped>,
) -> Option<Vec<Mapped>> {
    let (mut found, mut end) = (Vec::new(), bytes.start);
    while end < bytes.end {
        let next = holding(end)?;
        end = next.0.end;
        found.push(next);
    }
    Some(found)
}

/// Asks for one mapping. That needs Linux 6.11, and takes no longer in a process that has many.
fn query(maps: &File, address: u64) -> Option<Mapped> {
    const PROCMAP_QUERY: Opcode = opcode::read_write::<procmap_query>(b'f', 17);
    // SAFETY: it is all integers. The request takes this type, and with no sizes fills no other buffer.
    let found = unsafe {
        let size = size_of::<procmap_query>() as u64;
        let mut request = procmap_query { size, query_addr: address, ..std::mem::zeroed() };
        ioctl(maps, Updater::<PROCMAP_QUERY, _>::new(&mut request)).ok()?;
        request
    };
    Some((found.vma_start..found.vma_end, FileId(found.dev_major, found.dev_minor, found.inode)))
}

/// Finds the mappings of `bytes` by reading the list of all.
fn listed(maps: File, bytes: &Range<u64>) -> Option<Vec<Mapped>> {
    let lines = BufReader::new(maps).split(b'\n').map_while(Result::ok);
    let mut all = lines.map_while(|line| mapping(&String::from_utf8_lossy(&line)));
    covering(bytes, |address| all.find(|it| it.0.end > address).filter(|it| it.0.start <= address))
}

/// Whether some of `addresses` are a shared library's, such as its zeroed variables.
pub(super) fn is_in_a_library(mut addresses: &Range<u64>) -> bool {
    unsafe extern "C" fn holds(
        object: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader lends an object with its name and headers, and `data` is ours.
        let (object, addresses, headers, is_program) = unsafe {
            let headers =
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (&*object, *data.cast::<&Range<u64>>(), headers, *(*object).dlpi_name == 0)
        };
        let mut starts = headers.iter().map(|it| (object.dlpi_addr + it.p_vaddr, it.p_memsz));
        (!is_program && starts.any(|(start, len)| overlap(&(start..start + len), addresses))).into()
    }
    // SAFETY: `holds` only reads what it is given, which outlasts the call.
    unsafe { libc::dl_iterate_phdr(Some(holds), (&raw mut addresses).cast()) != 0 }
}

/// Whether a fork leaves pinned pages with the parent. Before Linux 5.12, whichever process first
/// writes to one may get a copy.
pub(super) fn forks_leave_pins() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let numbers = release.split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().unwrap_or(0));
    numbers.take(2).ge([5, 12])
}

/// A line of proc_pid_maps(5).
fn mapping(line: &str) -> Option<Mapped> {
    let mut fields = line.split(' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let (major, minor) = fields.nth(2)?.split_once(':')?;
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let file = FileId(hex(major)? as u32, hex(minor)? as u32, fields.next()?.parse().ok()?);
    Some((hex(start)?..hex(end)?, file))
}

/// The bytes that RLIMIT_MEMLOCK still lets the process pin, unless it is free of that limit.
pub(crate) fn memlock_left() -> Option<u64> {
    let limit = getrlimit(Resource::Memlock).current?;
    if capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK)) {
        return None;
    }
    Some(pinned().map_or(0, |pinned| limit.saturating_sub(pinned)))
}

fn pinned() -> Option<u64> {
    let status = read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let line = status.lines().find_map(|line| line.strip_prefix("VmPin:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_mappings_gives_what_a_query_does() {
        static VARIABLE: u8 = 1;
        let code = (libc::getpid as *const ()).addr() as u64;
        for start in [code, (&raw const VARIABLE).addr() as u64] {
            let bytes = start..start + 1;
            let from_list = listed(File::open("/proc/self/maps").unwrap(), &bytes).unwrap();
            assert_eq!(from_list[0].1, mappings(&bytes).unwrap()[0].1);
            assert!(from_list[0].0.contains(&start) && from_list[0].1 != FileId::NONE);
            assert_eq!(is_in_a_library(&bytes), start == code);
        }
        assert_eq!(mappings(&(8..16)), Err(8..16));
    }
}
