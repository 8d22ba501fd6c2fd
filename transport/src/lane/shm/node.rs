//! The ranks that share memory with this one: their mailboxes, arenas, bells and lives.
//!
//! A rank opens its neighbours' descriptors through `/proc`, which the kernel allows only to
//! processes of the same user.

use super::arena::{Arena, Mapping, Segment};
use super::mailbox::{Fate, Mailbox, MappedMailbox, sleeper};
use crate::{Error, Host, Rank, Result, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What a neighbour needs to reach a rank.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Address {
    nonce: u64,
    pid: i32,
    arena: i32,
    bell: i32,
    unused: i32,
}

/// This rank's own end, before it knows its neighbours.
pub(crate) struct Home {
    arena: Arc<Arena>,
    /// A pipe that the agent polls: the end to read, and the end that keeps it open.
    bell: (OwnedFd, OwnedFd),
    _mailbox: Segment,
    address: Address,
}

impl Home {
    pub fn new(nonce: u64) -> Result<Self> {
        let arena = Arena::new()?;
        let mailbox = arena.allocate(size_of::<Mailbox>())?;
        // SAFETY: the segment is zeroed, page-aligned and large enough.
        unsafe { &*mailbox.bytes().ptr().cast::<Mailbox>() }.nonce.store(nonce, Relaxed);
        let bell = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).map_err(no_descriptor)?;
        let address = Address {
            nonce,
            pid: getpid().as_raw_pid(),
            arena: arena.file().as_raw_fd(),
            bell: bell.0.as_raw_fd(),
            unused: 0,
        };
        Ok(Self { arena, bell, _mailbox: mailbox, address })
    }

    pub fn address(&self) -> Address {
        self.address
    }
}

fn no_descriptor(cause: impl std::fmt::Display) -> Error {
    error!(Resource, "cannot open a descriptor: {cause}. Raise the limit with `ulimit -n`")
}

/// A rank of the node, which may be this one.
pub(crate) struct Member {
    pub rank: Rank,
    mailbox: MappedMailbox,
    arena: OwnedFd,
    bell: OwnedFd,
    /// Readable once the process has ended.
    process: OwnedFd,
}

impl Member {
    fn open(rank: Rank, address: Address) -> Result<Self> {
        let Address { pid, .. } = address;
        let unreachable = |cause: &dyn std::fmt::Display| {
            error!(
                PeerFailed(rank),
                "cannot share memory with rank {rank} (process {pid}): {cause}. If it is still \
                 running, check `ulimit -n`, and that the ranks run as one user and see one /proc"
            )
        };
        let failed = |errno: Errno| unreachable(&errno);
        // A pipe that is also open for reading never raises SIGPIPE.
        let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let open = |fd| rustix::fs::open(format!("/proc/{pid}/fd/{fd}"), flags, Mode::empty());
        let process = Pid::from_raw(pid.max(0)).ok_or(Errno::SRCH);
        let process =
            process.and_then(|pid| pidfd_open(pid, PidfdFlags::empty())).map_err(failed)?;
        let (arena, bell) =
            (open(address.arena).map_err(failed)?, open(address.bell).map_err(failed)?);
        let mailbox =
            map(&arena, 0, size_of::<Mailbox>()).map(MappedMailbox::new).map_err(failed)?;
        let member = Self { rank, mailbox, arena, bell, process };
        if member.mailbox().nonce.load(Relaxed) != address.nonce {
            return Err(unreachable(&"another process has taken its place"));
        }
        Ok(member)
    }

    #[inline]
    pub fn mailbox(&self) -> &MappedMailbox {
        &self.mailbox
    }

    /// Maps a part of its arena.
    pub fn map(&self, offset: u64, len: usize) -> Result<Mapping, Errno> {
        map(&self.arena, offset, len)
    }

    /// Wakes its agent. If the pipe is full, the agent has been rung enough.
    pub fn ring(&self) {
        let _ = rustix::io::write(&self.bell, &[0]);
    }
}

/// Maps only what the file holds. It cannot shrink, so the mapping never raises SIGBUS.
fn map(arena: &OwnedFd, offset: u64, len: usize) -> Result<Mapping, Errno> {
    if offset.saturating_add(len as u64) > rustix::fs::fstat(arena)?.st_size as u64 {
        return Err(Errno::RANGE);
    }
    Mapping::new(arena.as_fd(), offset, len)
}

pub(crate) struct Node {
    home: Home,
    /// In order of rank.
    members: Vec<Member>,
    me: usize,
    host: Arc<dyn Host>,
}

impl Node {
    /// `members` ascend by rank, and include `rank`.
    pub fn new(
        home: Home,
        rank: Rank,
        members: &[(Rank, Address)],
        host: Arc<dyn Host>,
    ) -> Result<Self> {
        let me = members.partition_point(|member| member.0 < rank);
        let members = members.iter().map(|&(rank, address)| Member::open(rank, address));
        Ok(Self { home, members: members.collect::<Result<_>>()?, me, host })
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
    pub fn index_of(&self, rank: Rank) -> Option<usize> {
        self.members.binary_search_by_key(&rank, |member| member.rank).ok()
    }

    #[inline]
    pub fn me(&self) -> &Member {
        &self.members[self.me]
    }

    pub fn arena(&self) -> &Arc<Arena> {
        &self.home.arena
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
            member.ring();
        }
    }

    /// A descriptor that is readable from a ring until [`Node::silence_bell`].
    pub fn bell(&self) -> Result<OwnedFd> {
        self.home.bell.0.try_clone().map_err(no_descriptor)
    }

    pub fn silence_bell(&self) {
        let _ = rustix::io::read(&self.home.bell.0, &mut [0; 1024]);
    }

    /// A rank that the node knows to have failed, and whether its process was seen to end.
    pub fn casualty(&self) -> Option<(Rank, bool)> {
        if self.members.len() == 1 {
            return None;
        }
        self.members.chunks(POLL_BATCH).find_map(first_casualty)
    }
}

/// The processes that one system call looks at. They fit the stack, as no wait may allocate.
const POLL_BATCH: usize = 64;

fn first_casualty(members: &[Member]) -> Option<(Rank, bool)> {
    let watch = |index: usize| PollFd::new(&members[index % members.len()].process, PollFlags::IN);
    let mut processes: [_; POLL_BATCH] = std::array::from_fn(watch);
    let _ = poll(&mut processes[..members.len()], Some(&Timespec::default()));
    // A rank records its fate before its process ends, so the fate is read second.
    members.iter().zip(&processes).find_map(|(member, process)| match member.mailbox().fate() {
        Fate::Failed(rank) => Some((rank, false)),
        Fate::Running if !process.revents().is_empty() => Some((member.rank, true)),
        Fate::Running | Fate::Finished => None,
    })
}
