//! What the kernel says of this process: its mappings, and how much more it may pin.

use rustix::fs::{fstat, major, minor};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use std::fs::{File, read};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::fd::BorrowedFd;

/// A file, by device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileId(u32, u32, u64);

impl FileId {
    /// What private anonymous memory has in place of a file.
    const NONE: Self = Self(0, 0, 0);

    pub fn of(file: BorrowedFd<'_>) -> Option<Self> {
        fstat(file).ok().map(|it| Self(major(it.st_dev), minor(it.st_dev), it.st_ino))
    }
}

/// The whole mappings that hold `bytes`, if those keep their pages until an event says otherwise.
/// The error is a range that does not.
///
/// A file can lose pages to any process that has it open, with no event, and even shared anonymous
/// memory is a file. So the only file that will do is `shared`, which we punch only as we unmap.
pub(super) fn watchable(
    bytes: Range<u64>,
    shared: Option<FileId>,
) -> Result<Vec<Range<u64>>, Range<u64>> {
    let maps = File::open("/proc/self/maps").map_err(|_| 0..u64::MAX)?;
    let lines = BufReader::new(maps).split(b'\n').map_while(Result::ok);
    let mappings = lines.map_while(|line| mapping(&String::from_utf8_lossy(&line)));
    let (mut found, mut end) = (Vec::new(), bytes.start);
    for (pages, file) in mappings.filter(|(pages, _)| pages.end > bytes.start) {
        if pages.start > end {
            break;
        }
        if file != FileId::NONE && Some(file) != shared {
            return Err(pages);
        }
        end = pages.end;
        found.push(pages);
        if end >= bytes.end {
            return Ok(found);
        }
    }
    Err(bytes)
}

/// A line of proc_pid_maps(5).
fn mapping(line: &str) -> Option<(Range<u64>, FileId)> {
    let mut fields = line.split(' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let (major, minor) = fields.nth(2)?.split_once(':')?;
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let file = FileId(hex(major)? as u32, hex(minor)? as u32, fields.next()?.parse().ok()?);
    Some((hex(start)?..hex(end)?, file))
}

/// The bytes that RLIMIT_MEMLOCK still lets the process pin, unless it is free of that limit.
pub(super) fn memlock_left() -> Option<u64> {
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
