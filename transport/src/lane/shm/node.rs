//! The ranks that share memory with this one: their mailboxes, shared files, agents and lives.
//!
//! A rank opens its neighbours' descriptors through `/proc`, which the kernel allows only to
//! processes of the same user.
//!
//! Each worker has a [`Node`] of its own. Those of one rank differ only in their mailboxes, which lie
//! one after another at the start of each shared file.

use super::heap::Heap;
use super::lives::{Life, Lives, died, ends_soon, watch};
use super::mailbox::{Fate, Mailbox, MappedMailbox, sleeper};
use super::views::Views;
use crate::job::census::{Address, Census};
use crate::job::limits::{exhausted, remedy};
use crate::job::settings::Settings;
use crate::lane::network::Rdma;
use crate::memory::arena::Arena;
use crate::memory::headroom::Need;
use crate::memory::mapping::Mapping;
use crate::memory::shared::{Segment, SharedFile};
use crate::{Error, ErrorKind, Host, Rank, Raw, Result, StallTimer, error};
use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, Mode, OFlags, fallocate};
use rustix::io::{Errno, retry_on_intr};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, getpid};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// This rank's own end, before it knows its neighbours.
pub(crate) struct Home {
    shared: Arc<SharedFile>,
    /// A pipe that the agent polls: the end to read, and the end that keeps it open.
    wakeups: (OwnedFd, OwnedFd),
    /// The only end that writes to a pipe. See [`watch`].
    _lifeline: OwnedFd,
    _mailbox: Segment,
    address: Address,
}

impl Home {
    pub fn new(nonce: u64) -> Result<Self> {
        let shared = SharedFile::new()?;
        let mailbox = shared.allocate(size_of::<Mailbox>())?;
        // SAFETY: the segment is zeroed, page-aligned and large enough.
        unsafe { &*mailbox.bytes().ptr().cast::<Mailbox>() }.nonce.store(nonce, Relaxed);
        let wakeups = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).map_err(no_descriptor)?;
        let (_, lifeline) = pipe_with(PipeFlags::CLOEXEC).map_err(no_descriptor)?;
        let address = Address {
            nonce,
            pid: getpid().as_raw_pid(),
            shared: shared.file().as_raw_fd(),
            wakeups: wakeups.0.as_raw_fd(),
            lifeline: lifeline.as_raw_fd(),
        };
        Ok(Self { shared, wakeups, _lifeline: lifeline, _mailbox: mailbox, address })
    }

    pub fn address(&self) -> Address {
        self.address
    }
}

fn no_descriptor(cause: impl Into<std::io::Error>) -> Error {
    exhausted("open a pipe", cause)
}

/// A rank of the node, which may be this one.
pub(crate) struct Member {
    pub rank: Rank,
    mailbox: MappedMailbox,
    files: Arc<Files>,
}

/// What this process has opened of a member's.
struct Files {
    shared: OwnedFd,
    views: Mutex<Views>,
    heap: Heap,
    wakeups: OwnedFd,
}

/// The distance between a rank's mailboxes.
fn mailbox_stride() -> usize {
    size_of::<Mailbox>().next_multiple_of(rustix::param::page_size())
}

impl Member {
    /// Also gives the means to watch its life.
    fn open(rank: Rank, address: Address, workers: usize) -> Result<(Self, Life)> {
        let Address { pid, .. } = address;
        let process = Pid::from_raw(pid.max(0));
        let unreachable = |cause: &dyn std::fmt::Display| {
            if process.is_some_and(ends_soon) {
                return died(rank);
            }
            error!(
                PeerFailed(rank),
                "cannot share memory with rank {rank} (process {pid}): {cause}. Check \
                 that the ranks run as one user and see one /proc"
            )
        };
        let failed = |errno: Errno| match remedy(&errno.into()) {
            Some(_) => exhausted(
                format_args!("share memory with rank {rank}, which takes 3 descriptors"),
                errno,
            ),
            None => unreachable(&errno),
        };
        // A pipe that is also open for reading never raises SIGPIPE.
        let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let open = |fd| rustix::fs::open(format!("/proc/{pid}/fd/{fd}"), flags, Mode::empty());
        let process = process
            .ok_or(Errno::SRCH)
            .and_then(|pid| watch(pid, address.lifeline))
            .map_err(failed)?;
        let (shared, wakeups) =
            (open(address.shared).map_err(failed)?, open(address.wakeups).map_err(failed)?);
        let mut mailbox =
            map(&shared, 0, size_of::<Mailbox>()).map(MappedMailbox::new).map_err(failed)?;
        if mailbox.nonce.load(Relaxed) != address.nonce {
            return Err(died(rank)); // and another process has taken its place
        }
        if workers > 1 {
            // Their owner may not have made its file that long yet. The pages come with first use.
            let len = workers * mailbox_stride();
            let grown =
                retry_on_intr(|| fallocate(&shared, FallocateFlags::empty(), len as u64 - 1, 1));
            mailbox = grown
                .and_then(|()| map(&shared, 0, len))
                .map(MappedMailbox::new)
                .map_err(|cause| exhausted("map the mailboxes of further workers", cause))?;
        }
        let life = Life { rank, mailbox: mailbox.clone(), process };
        let files =
            Arc::new(Files { shared, views: Mutex::default(), heap: Heap::of(pid), wakeups });
        Ok((Self { rank, mailbox, files }, life))
    }

    #[inline]
    pub fn mailbox(&self) -> &MappedMailbox {
        &self.mailbox
    }

    /// Maps a part of its shared file.
    pub fn map(&self, offset: u64, len: usize) -> Result<Mapping, Errno> {
        map(&self.files.shared, offset, len)
    }

    /// The `len` bytes at `offset` of its shared file, and the mapping that keeps them valid. Small
    /// parts share their mappings, so they mostly cost no system call.
    pub fn view(&self, offset: u64, len: usize, need: Need) -> Result<(Raw, Arc<Mapping>), Errno> {
        self.files.views.lock().part(self.files.shared.as_fd(), offset, len, need)
    }

    /// Wakes its agent. If the pipe is full, the agent has been woken enough.
    pub fn wake_agent(&self) {
        let _ = rustix::io::write(&self.files.wakeups, &[0]);
    }
}

/// Maps only what the file holds. It cannot shrink, so the mapping never raises SIGBUS.
fn map(shared: &OwnedFd, offset: u64, len: usize) -> Result<Mapping, Errno> {
    if offset.saturating_add(len as u64) > rustix::fs::fstat(shared)?.st_size as u64 {
        return Err(Errno::RANGE);
    }
    Mapping::shared(shared.as_fd(), offset, len, Need::Optional)
}

pub(crate) struct Node {
    home: Arc<Home>,
    arena: Arc<Arena>,
    /// The number of the worker whose mailboxes the members show.
    worker: usize,
    /// In order of rank.
    members: Vec<Member>,
    me: usize,
    lives: Arc<Lives>,
    /// The first fault of any of the rank's workers.
    failure: Arc<OnceLock<Error>>,
    stall: Duration,
    host: Arc<dyn Host>,
}

impl Node {
    /// That of the first worker.
    pub fn new(
        home: Home,
        rank: Rank,
        census: &Census,
        settings: &Settings,
        host: Arc<dyn Host>,
    ) -> Result<Self> {
        let me = census.node.partition_point(|member| member.0 < rank);
        let further = home.shared.reserve((census.workers - 1) * mailbox_stride());
        further.map_err(|why| error!(Resource, "cannot have {} workers: {why}", census.workers))?;
        let open = |&(rank, address): &_| Member::open(rank, address, census.workers);
        let (members, mut lives): (Vec<_>, Vec<_>) =
            census.node.iter().map(open).collect::<Result<_>>()?;
        lives.remove(me);
        // The network finds the death of one that cannot be watched, only later.
        let watch = |&(rank, address): &_| Member::open(rank, address, 1);
        lives.extend(census.apart.iter().flat_map(watch).map(|(_, life)| life));
        Ok(Self {
            arena: Arena::new(home.shared.clone(), settings.arena),
            home: Arc::new(home),
            worker: 0,
            failure: Arc::default(),
            members,
            me,
            lives: Arc::new(Lives(lives)),
            stall: settings.stall,
            host,
        })
    }

    /// That of another of the workers that the census counted.
    pub fn of_worker(&self, worker: usize) -> Self {
        let member = |it: &Member| {
            let mailbox = it.mailbox.at(worker * mailbox_stride());
            Member { rank: it.rank, mailbox, files: it.files.clone() }
        };
        Self {
            home: self.home.clone(),
            arena: self.arena.clone(),
            worker,
            members: self.members.iter().map(member).collect(),
            me: self.me,
            lives: self.lives.clone(),
            failure: self.failure.clone(),
            stall: self.stall,
            host: self.host.clone(),
        }
    }

    /// The number of its worker.
    #[inline(always)]
    pub fn worker(&self) -> usize {
        self.worker
    }

    /// Gives this worker's mailbox its pages now, if it can, and not one by one as frames arrive.
    pub fn back_mailbox(&self) {
        let (file, len) = (self.home.shared.file(), mailbox_stride() as u64);
        let _ = fallocate(file, FallocateFlags::empty(), self.worker as u64 * len, len);
    }

    #[inline]
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// This rank's index among the members.
    #[inline]
    pub fn index(&self) -> usize {
        self.me
    }

    #[inline]
    pub fn me(&self) -> &Member {
        &self.members[self.me]
    }

    #[inline]
    pub fn arena(&self) -> &Arc<Arena> {
        &self.arena
    }

    pub fn shared_file(&self) -> &Arc<SharedFile> {
        &self.home.shared
    }

    #[inline]
    pub fn host(&self) -> &dyn Host {
        &*self.host
    }

    /// Has the kernel write or read a member's bytes at `address`. Returns whether it did.
    ///
    /// # Safety
    /// `local` must be valid for `op`, and the member must allow `op` on its bytes while it runs.
    #[inline(never)]
    pub unsafe fn copy(&self, op: Rdma, (member, address): (usize, u64), local: Raw) -> bool {
        let Member { mailbox, files, .. } = &self.members[member];
        // SAFETY: the caller vouches for both ends, and the mailbox is the heap's owner's.
        unsafe { files.heap.copy((mailbox, || self.check_lives().is_ok()), op, address, local) }
    }

    /// Wakes those of a member's `sleepers` that asked for it. Call it after giving it news.
    #[inline]
    pub fn alert(&self, member: usize, sleepers: u32) {
        let member = &self.members[member];
        if member.mailbox().has_alarm(sleepers) {
            self.wake(member, sleepers);
        }
    }

    #[cold]
    fn wake(&self, member: &Member, sleepers: u32) {
        let asleep = member.mailbox().take_alarm(sleepers);
        if asleep & sleeper::WAITER != 0 {
            self.host.wake(member.mailbox().alarm());
        }
        if asleep & sleeper::AGENT != 0 {
            member.wake_agent();
        }
    }

    /// A descriptor that is readable from a wake-up until [`Node::clear_wakeups`].
    pub fn wakeup_fd(&self) -> Result<OwnedFd> {
        self.home.wakeups.0.try_clone().map_err(no_descriptor)
    }

    pub fn clear_wakeups(&self) {
        let _ = rustix::io::read(&self.home.wakeups.0, &mut [0; 1024]);
    }

    /// Notes that a wait goes on. It has moved if `steps` has changed. If it has long stood still,
    /// the user is told that it is for `what`.
    pub fn note_wait(&self, stall: &mut StallTimer, steps: u64, what: impl FnOnce() -> String) {
        stall.note((self.me().rank, self.stall), self.host.now(), steps, what);
    }

    /// Fails if a rank of the node has died, or has learnt that some rank has failed.
    pub fn check_lives(&self) -> Result<()> {
        self.lives.check()
    }

    /// The first fault of any of the rank's workers.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Shows the node that this worker has failed. Returns the rank's first fault, and the rank that
    /// it blames: not one that has only stopped for another's.
    pub fn fail(&self, fault: Error) -> (Error, Rank) {
        let fault = self.failure.get_or_init(|| self.lives.trace(fault)).clone();
        let culprit = match fault.kind() {
            ErrorKind::PeerFailed(rank) => rank,
            _ => self.me().rank,
        };
        // Other ranks read a rank's fate in its first mailbox.
        let own = self.me().mailbox();
        [&own.at(0), own].iter().for_each(|mailbox| mailbox.set_fate(Fate::Failed(culprit)));
        (fault, culprit)
    }
}
