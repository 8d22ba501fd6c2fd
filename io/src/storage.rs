//! System calls and locks on one descriptor.
//!
//! Invariant: a write stores all its bytes or fails, and a read stops early only at the file's end.

use crate::error::error;
use crate::{Direction, Error, Result};
use farside_transport::Raw;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{self, FileType, OFlags};
use rustix::io::{Errno, retry_on_intr};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The kinds of file system, by their rules for ranks that share a file. The later prevails where
/// ranks see different ones, as the node that serves NFS does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    /// One node's own: there is one cache, and locks are cheap.
    Local,
    /// Lustre, GPFS and any other: caches are coherent, and locks may be slow or missing.
    Parallel,
    /// A client's cache is made coherent only by taking and releasing a lock (see nfs(5)).
    Nfs,
}

impl FileSystem {
    pub const ALL: [Self; 3] = [Self::Local, Self::Parallel, Self::Nfs];

    /// By the numbers of statfs(2).
    fn of(magic: u32) -> Self {
        const NFS: u32 = 0x6969;
        const EXT4: u32 = 0xef53;
        const XFS: u32 = 0x5846_5342;
        const BTRFS: u32 = 0x9123_683e;
        const F2FS: u32 = 0xf2f5_2010;
        const ZFS: u32 = 0x2fc1_2fc1;
        const TMPFS: u32 = 0x0102_1994;
        const OVERLAY: u32 = 0x794c_7630;
        match magic {
            NFS => Self::Nfs,
            EXT4 | XFS | BTRFS | F2FS | ZFS | TMPFS | OVERLAY => Self::Local,
            _ => Self::Parallel,
        }
    }
}

pub struct Storage {
    descriptor: OwnedFd,
    path: PathBuf,
    pub file_system: FileSystem,
    /// The file system's preferred size of a write: on Lustre and GPFS, a stripe or a block.
    pub block_size: u64,
    pub is_readable: bool,
    /// Whether it has been written since it was last synchronized.
    is_dirty: AtomicBool,
    /// Held with any lock, since locks on one descriptor do not exclude each other.
    locking: Mutex<()>,
}

impl Storage {
    /// A file that is only to be written is also opened for reading, if its rights allow that.
    pub fn open(path: &Path, flags: OFlags, permissions: u32) -> Result<Self> {
        let fail = |cause| Error::system(format_args!("open {path:?}"), cause);
        // Without NONBLOCK, opening a pipe would wait for its other end.
        let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
        let open = |flags| retry_on_intr(|| fs::open(path, flags, permissions.into()));
        let is_write_only = flags.contains(OFlags::WRONLY);
        let widened = if is_write_only { (flags - OFlags::WRONLY) | OFlags::RDWR } else { flags };
        let (descriptor, is_readable) = match open(widened) {
            Err(Errno::ACCESS) if is_write_only => (open(flags).map_err(fail)?, false),
            opened => (opened.map_err(fail)?, true),
        };
        let status = fs::fstat(&descriptor).map_err(fail)?;
        if let FileType::Directory | FileType::Fifo = FileType::from_raw_mode(status.st_mode) {
            return Err(error!(BadName, "{path:?} is a folder or a pipe. Name a file"));
        }
        fs::fcntl_setfl(&descriptor, OFlags::empty()).map_err(fail)?;
        let magic = fs::fstatfs(&descriptor).map_err(fail)?.f_type;
        Ok(Self {
            descriptor,
            path: path.into(),
            file_system: FileSystem::of(magic as u32),
            block_size: status.st_blksize as u64,
            is_readable,
            is_dirty: false.into(),
            locking: Mutex::new(()),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn fault(&self, verb: &str, cause: impl Into<io::Error>) -> Error {
        Error::system(format_args!("{verb} {:?}", self.path), cause)
    }

    /// Moves `bytes` to or from `offset`, and returns how many that was.
    ///
    /// # Safety
    /// `bytes` must be valid for reads if they are written to the file, and otherwise for writes.
    pub unsafe fn transfer(&self, direction: Direction, offset: u64, bytes: Raw) -> Result<usize> {
        let (descriptor, mut done) = (self.descriptor.as_raw_fd(), 0);
        while done < bytes.len() {
            let (rest, at) = (bytes.skip(done), (offset + done as u64) as libc::off_t);
            // SAFETY: `rest` is a part of the bytes that the caller vouches for.
            let moved = unsafe {
                match direction {
                    Direction::Read => libc::pread(descriptor, rest.ptr().cast(), rest.len(), at),
                    Direction::Write => libc::pwrite(descriptor, rest.ptr().cast(), rest.len(), at),
                }
            };
            match (moved, direction) {
                (1.., _) => done += moved as usize,
                (0, Direction::Read) => break,
                (0, Direction::Write) => return Err(self.fault("write", Errno::NOSPC)),
                _ => match io::Error::last_os_error() {
                    cause if cause.kind() == io::ErrorKind::Interrupted => {}
                    cause => return Err(self.fault(direction.verb(), cause)),
                },
            }
        }
        if direction == Direction::Write {
            self.is_dirty.store(true, Relaxed);
        }
        Ok(done)
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        // SAFETY: the slice is borrowed exclusively.
        unsafe { self.transfer(Direction::Read, offset, Raw::of_mut(bytes)) }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the slice is borrowed, and is only read.
        unsafe { self.transfer(Direction::Write, offset, Raw::of(bytes)) }.map(drop)
    }

    /// Waits for a lock on a range that is not empty: shared to read, and exclusive to write.
    /// Its holder must not wait for another rank, or take a second one.
    pub fn lock(&self, direction: Direction, range: Range<u64>) -> Result<RangeLock<'_>> {
        let turn = self.locking.lock();
        let kind = if direction == Direction::Write { libc::F_WRLCK } else { libc::F_RDLCK };
        self.set_lock(kind, &range).map_err(|cause| match cause {
            Errno::NOLCK | Errno::NOSYS | Errno::OPNOTSUPP => error!(
                Unsupported,
                "cannot lock {:?}: {cause}. NFS needs its lock service, and atomic mode on Lustre \
                 needs the mount option `flock`",
                self.path
            ),
            _ => self.fault("lock", cause),
        })?;
        Ok(RangeLock { storage: self, range, _turn: turn })
    }

    /// The lock belongs to the descriptor, so closing another one of the same file leaves it alone.
    fn set_lock(&self, kind: libc::c_int, range: &Range<u64>) -> Result<(), Errno> {
        let request = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: (range.end - range.start) as _,
            l_pid: 0,
        };
        let descriptor = self.descriptor.as_raw_fd();
        // SAFETY: this command reads one `flock`, which outlives the call.
        retry_on_intr(|| match unsafe { libc::fcntl(descriptor, libc::F_OFD_SETLKW, &request) } {
            0 => Ok(()),
            _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        })
    }

    pub fn size(&self) -> Result<u64> {
        // Taking any lock makes an NFS client forget the size that it has cached.
        let direction = if self.is_readable { Direction::Read } else { Direction::Write };
        let is_cached = self.file_system == FileSystem::Nfs;
        let _lock = is_cached.then(|| self.lock(direction, 0..1)).transpose()?;
        let status = fs::fstat(&self.descriptor).map_err(|cause| self.fault("measure", cause))?;
        Ok(status.st_size as u64)
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.is_dirty.store(true, Relaxed);
        retry_on_intr(|| fs::ftruncate(&self.descriptor, size))
            .map_err(|cause| self.fault("resize", cause))
    }

    /// Reserves space for the first `size` bytes. Where the file system cannot, the C library writes
    /// to each block that is empty, so nobody else may be writing.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        self.is_dirty.store(true, Relaxed);
        let descriptor = self.descriptor.as_raw_fd();
        // SAFETY: the call takes no pointer.
        retry_on_intr(|| match unsafe { libc::posix_fallocate(descriptor, 0, size as _) } {
            0 => Ok(()),
            code => Err(Errno::from_raw_os_error(code)),
        })
        .map_err(|cause| self.fault("reserve space for", cause))
    }

    /// Waits until what this rank has written is on the device.
    pub fn sync(&self) -> Result<()> {
        if !self.is_dirty.swap(false, Relaxed) {
            return Ok(());
        }
        match retry_on_intr(|| fs::fsync(&self.descriptor)) {
            // The second is from a device with nothing to synchronize, such as /dev/null.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(cause) => Err(self.fault("synchronize", cause)),
        }
    }

    /// A network file system may learn only now that earlier writes have failed. A local one has
    /// reserved their space already, so it is not made to wait for the device.
    pub fn close(self) -> Result<()> {
        let synced = if self.file_system == FileSystem::Local { Ok(()) } else { self.sync() };
        // SAFETY: the descriptor is owned, and this gives it up.
        let failed = unsafe { libc::close(self.descriptor.into_raw_fd()) } != 0;
        match io::Error::last_os_error() {
            cause if failed && cause.kind() != io::ErrorKind::Interrupted => {
                synced.and(Err(Error::system(format_args!("close {:?}", self.path), cause)))
            }
            _ => synced,
        }
    }
}

/// A lock on a range of a file, until it is dropped.
pub struct RangeLock<'a> {
    storage: &'a Storage,
    range: Range<u64>,
    _turn: MutexGuard<'a, ()>,
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // If NFS fails to write the range back now, it says so again at the next sync or close.
        let _ = self.storage.set_lock(libc::F_UNLCK, &self.range);
    }
}
