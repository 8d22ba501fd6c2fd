//! The memory that a rank shares with its node: one sparse memfd, which leaves nothing behind.
//!
//! Allocation only ever moves forward in the file, and freeing punches a hole. So an offset is
//! never used twice, and a late access through a peer's old mapping reaches nobody's data.

use crate::job::fork::Precaution;
use crate::job::limits::{exhausted, memory_shortage, overcommits};
use crate::memory::headroom::Need;
use crate::memory::mapping::Mapping;
use crate::{Raw, Result, error};
use parking_lot::Mutex;
use rustix::fs::{self, FallocateFlags, MemfdFlags, SealFlags};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, getrlimit};
use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Allocations from this size are first compared with the memory that the node and the job have left.
const CHECKED_FROM: usize = 16 << 20;

/// A larger allocation gets its pages only when they are first touched, if the kernel overcommits
/// so that this cannot fail.
const EAGER_MAX: usize = 1 << 20;

pub(crate) struct SharedFile {
    file: OwnedFd,
    end: AtomicU64,
    keeps_pages: AtomicBool,
    /// Set in the child of a fork, which must leave the file as it is.
    is_inherited: Arc<AtomicBool>,
    _precaution: Precaution,
    /// The live segments by address, as (offset, length).
    segments: Mutex<BTreeMap<usize, (u64, usize)>>,
}

impl SharedFile {
    pub fn new() -> Result<Arc<Self>> {
        let file = fs::memfd_create("farside", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)
            .and_then(|file| fs::fcntl_add_seals(&file, SealFlags::SHRINK).map(|()| file))
            .map_err(|cause| exhausted("create shared memory", cause))?;
        let (end, keeps_pages, segments) = Default::default();
        let is_inherited = Arc::new(AtomicBool::new(false));
        let in_child = is_inherited.clone();
        let _precaution = Precaution::new(move || in_child.store(true, Relaxed));
        Ok(Arc::new(Self { file, end, keeps_pages, is_inherited, _precaution, segments }))
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Stops punching holes, because this rank is leaving while others may still read its mailbox
    /// and regions. The pages go when the last rank closes the file.
    pub fn keep_pages(&self) {
        self.keeps_pages.store(true, Relaxed);
    }

    /// Where `bytes` lie in the file, if they are inside one segment.
    pub fn locate(&self, bytes: Raw) -> Option<u64> {
        let address = bytes.ptr().addr();
        let segments = self.segments.lock();
        let (&start, &(offset, len)) = segments.range(..=address).next_back()?;
        (address - start + bytes.len() <= len).then(|| offset + (address - start) as u64)
    }

    /// Reserves the next `len` bytes of the file without backing them, and returns their offset.
    /// `len` must be a whole number of pages.
    pub fn reserve(&self, len: usize) -> Result<u64, String> {
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let grow = |end: u64| end.checked_add(len as u64).filter(|&end| end <= limit);
        self.end.fetch_update(Relaxed, Relaxed, grow).map_err(|_| {
            format!(
                "the file-size limit is {limit}, and freed memory counts too. Raise it with `ulimit -f`"
            )
        })
    }

    /// Zeroed, page-aligned memory. No access to it can raise SIGBUS.
    pub fn allocate(self: &Arc<Self>, len: usize) -> Result<Segment> {
        let refuse = |why: String| error!(Resource, "cannot allocate {len} bytes: {why}");
        if self.is_inherited.load(Relaxed) {
            return Err(refuse("the child of a fork cannot use its parent's job".into()));
        }
        if len >= CHECKED_FROM
            && let Some(shortage) = memory_shortage(len)
        {
            return Err(refuse(shortage));
        }
        let pages = (len.max(1).checked_next_multiple_of(rustix::param::page_size()))
            .ok_or_else(|| refuse("no address space is that large".into()))?;
        let offset = self.reserve(pages).map_err(refuse)?;
        let mapping = Mapping::shared(self.file(), offset, pages, Need::Optional)
            .map_err(|cause| exhausted(format_args!("allocate {len} bytes"), cause))?;
        let segment = Segment { shared: self.clone(), offset, mapping };
        // Allocating just the last byte lengthens the file, and unlike `ftruncate` never shortens it.
        let skipped = if len > EAGER_MAX && overcommits() { pages as u64 - 1 } else { 0 };
        let (start, count) = (offset + skipped, pages as u64 - skipped);
        retry_on_intr(|| fs::fallocate(&self.file, FallocateFlags::empty(), start, count))
            .map_err(|e| refuse(format!("{e}. Use less memory, or more nodes")))?;
        self.segments.lock().insert(segment.bytes().ptr().addr(), (offset, pages));
        Ok(segment)
    }
}

/// A part of this rank's shared file.
pub(crate) struct Segment {
    shared: Arc<SharedFile>,
    offset: u64,
    mapping: Mapping,
}

impl Segment {
    /// Its offset in `shared`, if it came from that file.
    pub fn offset_in(&self, shared: &Arc<SharedFile>) -> Option<u64> {
        Arc::ptr_eq(shared, &self.shared).then_some(self.offset)
    }

    pub fn bytes(&self) -> Raw {
        self.mapping.bytes()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        if self.shared.is_inherited.load(Relaxed) {
            return;
        }
        self.shared.segments.lock().remove(&self.bytes().ptr().addr());
        if self.shared.keeps_pages.load(Relaxed) {
            return;
        }
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        // If this fails, the pages stay until the process ends.
        let _ = fs::fallocate(&self.shared.file, punch, self.offset, self.bytes().len() as u64);
    }
}
