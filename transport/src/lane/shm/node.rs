//! The ranks that share memory with this one: their mailboxes, shared files, agents and lives.
//!
//! A rank opens its neighbours' descriptors through `/proc`, which the kernel allows only to
//! processes of the same user.

use super::lives::{Life, Lives, watch};
use super::mailbox::{Mailbox, MappedMailbox, sleeper};
use super::views::Views;
use crate::job::census::Census;
use crate::job::limits::{exhausted, remedy};
use crate::job::settings::Settings;
use crate::memory::arena::Arena;
use crate::memory::mapping::Mapping;
use crate::memory::shared::{Segment, SharedFile};
use crate::{Error, Host, Rank, Raw, Result, error};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, getpid};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// What a neighbour needs to reach a rank.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Address {
    nonce: u64,
    pid: i32,
    shared: i32,
    wakeups: i32,
    lifeline: i32,
}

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
    shared: OwnedFd,
    views: Mutex<Views>,
    wakeups: OwnedFd,
}

impl Member {
    /// Also gives the means to watch its life.
    fn open(rank: Rank, address: Address) -> Result<(Self, Life)> {
        let Address { pid, .. } = address;
        let unreachable = |cause: &dyn std::fmt::Display| {
            error!(
                PeerFailed(rank),
                "cannot share memory with rank {rank} (process {pid}): {cause}. If it is still \
                 running, check that the ranks run as one user and see one /proc"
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
        let process = Pid::from_raw(pid.max(0)).ok_or(Errno::SRCH);
        let process = process.and_then(|pid| watch(pid, address.lifeline)).map_err(failed)?;
        let (shared, wakeups) =
            (open(address.shared).map_err(failed)?, open(address.wakeups).map_err(failed)?);
        let mailbox =
            map(&shared, 0, size_of::<Mailbox>()).map(MappedMailbox::new).map_err(failed)?;
        if mailbox.nonce.load(Relaxed) != address.nonce {
            return Err(unreachable(&"another process has taken its place"));
        }
        let life = Life { rank, mailbox: mailbox.clone(), process };
        Ok((Self { rank, mailbox, shared, views: Mutex::default(), wakeups }, life))
    }

    #[inline]
    pub fn mailbox(&self) -> &MappedMailbox {
        &self.mailbox
    }

    /// Maps a part of its shared file.
    pub fn map(&self, offset: u64, len: usize) -> Result<Mapping, Errno> {
        map(&self.shared, offset, len)
    }

    /// The `len` bytes at `offset` of its shared file, and the mapping that keeps them valid. Small
    /// parts share their mappings, so they mostly cost no system call.
    pub fn view(&self, offset: u64, len: usize) -> Result<(Raw, Arc<Mapping>), Errno> {
        self.views.lock().part(self.shared.as_fd(), offset, len)
    }

    /// Wakes its agent. If the pipe is full, the agent has been woken enough.
    pub fn wake_agent(&self) {
        let _ = rustix::io::write(&self.wakeups, &[0]);
    }
}

/// Maps only what the file holds. It cannot shrink, so the mapping never raises SIGBUS.
fn map(shared: &OwnedFd, offset: u64, len: usize) -> Result<Mapping, Errno> {
    if offset.saturating_add(len as u64) > rustix::fs::fstat(shared)?.st_size as u64 {
        return Err(Errno::RANGE);
    }
    Mapping::shared(shared.as_fd(), offset, len)
}

pub(crate) struct Node {
    home: Home,
    arena: Arc<Arena>,
    /// In order of rank.
    members: Vec<Member>,
    me: usize,
    lives: Lives,
    stall: Duration,
    host: Arc<dyn Host>,
}

impl Node {
    pub fn new(
        home: Home,
        rank: Rank,
        census: &Census,
        settings: &Settings,
        host: Arc<dyn Host>,
    ) -> Result<Self> {
        let me = census.node.partition_point(|member| member.0 < rank);
        let open = |&(rank, address): &_| Member::open(rank, address);
        let (members, mut lives): (Vec<_>, Vec<_>) =
            census.node.iter().map(open).collect::<Result<_>>()?;
        lives.remove(me);
        // The network finds the death of one that cannot be watched, only later.
        lives.extend(census.apart.iter().flat_map(open).map(|(_, life)| life));
        Ok(Self {
            arena: Arena::new(home.shared.clone(), settings.arena),
            home,
            members,
            me,
            lives: Lives(lives),
            stall: settings.stall,
            host,
        })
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

    /// How long a wait may stand still before the user is told. Zero means for ever.
    pub fn stall(&self) -> Duration {
        self.stall
    }

    /// Fails if a rank of the node has died, or has learnt that some rank has failed.
    pub fn check_lives(&self) -> Result<()> {
        self.lives.check()
    }

    /// `fault`, or the one behind it if the rank that it blames has only stopped for another's.
    pub fn trace(&self, fault: Error) -> Error {
        self.lives.trace(fault)
    }
}
