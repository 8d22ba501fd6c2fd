//! Which of a window's epochs are open on this rank (MPI 5.0, section 12.5). It does no I/O.
//!
//! Invariant: a call that is refused changes nothing. Except in `new`, the cost of a call depends
//! only on the ranks that its epoch names or has accessed, and not on the size of the window.

use crate::Lock;
use farside_transport::{Error, Rank, Result, error};

/// The open access epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    None,
    /// The last synchronization was a fence. An epoch counts as open only once a target has been
    /// accessed.
    Fence,
    Started,
    /// How many targets are locked, or being locked.
    Locks(usize),
    /// Holds whether locks are really taken, which they are not under `MPI_MODE_NOCHECK`.
    LockAll(bool),
}

#[derive(Clone, Copy, Default)]
struct Peer {
    /// Whether it is in [`Epochs::targets`].
    listed: bool,
    /// Present while `lock` has it locked. The inner value is `None` under `MPI_MODE_NOCHECK`.
    locked: Option<Option<Lock>>,
    /// How many of this rank's starts have named it, and how many of its posts.
    starts: u64,
    posts: u64,
}

/// What must happen before a target may be accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    /// Nothing, in a fence epoch.
    Fenced,
    /// The target's post with this number must have arrived.
    Posted(u64),
    /// Under `lock_all`, the target's shared lock must be taken if `is_checked`.
    Shared { is_checked: bool },
    /// Nothing, because `lock` has already locked it.
    Locked,
}

pub(super) struct Epochs {
    access: Access,
    /// The group of a start, or else those that a fence epoch or `lock_all` has touched.
    targets: Vec<Rank>,
    /// Whether the window is posted, and to whom.
    posted: bool,
    origins: Vec<Rank>,
    fences: u64,
    peers: Box<[Peer]>,
}

#[cold]
fn refuse(what: &str, state: &str) -> Error {
    error!(Epoch, "cannot {what}: {state}")
}

#[cold]
fn refuse_at(verb: &str, rank: Rank, state: &str) -> Error {
    refuse(&format!("{verb} rank {rank}"), state)
}

impl Epochs {
    pub fn new(size: usize) -> Self {
        Self {
            access: Access::None,
            targets: Vec::new(),
            posted: false,
            origins: Vec::new(),
            fences: 0,
            peers: vec![Peer::default(); size].into(),
        }
    }

    /// Fails if an access epoch is open.
    #[inline]
    fn check_no_access(&self, what: &str) -> Result<()> {
        let state = match self.access {
            Access::None => return Ok(()),
            Access::Fence if self.targets.is_empty() => return Ok(()),
            Access::Fence => "there have been accesses since the last fence. Call fence first",
            Access::Started => "an epoch has been started. Complete it first",
            Access::Locks(_) => "this rank has a target locked. Unlock it first",
            Access::LockAll(_) => "this rank has all targets locked. Unlock them all first",
        };
        Err(refuse(what, state))
    }

    #[inline]
    fn check_not_posted(&self, what: &str) -> Result<()> {
        if self.posted {
            return Err(refuse(what, "the window has been posted. Wait for that epoch first"));
        }
        Ok(())
    }

    #[inline]
    fn list(&mut self, rank: Rank) -> bool {
        let is_new = !std::mem::replace(&mut self.peers[rank].listed, true);
        if is_new {
            self.targets.push(rank);
        }
        is_new
    }

    /// Takes the next target off the list of an epoch that is ending.
    #[inline]
    pub fn next_target(&mut self) -> Option<Rank> {
        self.targets.pop().inspect(|&rank| self.peers[rank].listed = false)
    }

    /// How many of this rank's starts have named `rank`.
    #[inline]
    pub fn starts(&self, rank: Rank) -> u64 {
        self.peers[rank].starts
    }

    /// What the open epoch needs before it accesses `rank`.
    #[inline]
    pub fn entry(&self, rank: Rank) -> Result<Entry> {
        let peer = &self.peers[rank];
        let state = match self.access {
            Access::Fence => return Ok(Entry::Fenced),
            Access::Started if peer.listed => return Ok(Entry::Posted(peer.starts)),
            Access::LockAll(is_checked) => return Ok(Entry::Shared { is_checked }),
            Access::Locks(_) if peer.locked.is_some() => return Ok(Entry::Locked),
            Access::None => "no epoch is open. Open one with lock, lock_all, fence or start",
            Access::Started => "it is not in the group that the epoch was started with",
            Access::Locks(_) => "this rank has not locked it",
        };
        Err(refuse_at("access", rank, state))
    }

    /// Records the first access to `rank` in this epoch. Returns false if another thread recorded
    /// it first.
    #[inline]
    pub fn touch(&mut self, rank: Rank) -> bool {
        matches!(self.access, Access::Fence | Access::LockAll(_)) && self.list(rank)
    }

    /// Fails unless a passive epoch is open, and includes `rank` if one is given.
    #[inline]
    pub fn check_passive(&self, what: &str, rank: Option<Rank>) -> Result<()> {
        match (self.access, rank) {
            (Access::Locks(_), Some(rank)) if self.peers[rank].locked.is_none() => {
                Err(refuse(what, &format!("this rank has not locked rank {rank}")))
            }
            (Access::Locks(_) | Access::LockAll(_), _) => Ok(()),
            _ => Err(refuse(what, "that needs a passive epoch. Call lock or lock_all first")),
        }
    }

    /// Records a fence, and returns its number. The caller must then drain [`Epochs::next_target`].
    #[inline]
    pub fn fence(&mut self, opens: bool) -> Result<u64> {
        if self.access != Access::Fence {
            self.check_no_access("fence")?;
        }
        self.check_not_posted("fence")?;
        self.access = if opens { Access::Fence } else { Access::None };
        self.fences += 1;
        Ok(self.fences)
    }

    /// Fails if any epoch is open.
    pub fn check_idle(&self) -> Result<()> {
        self.check_no_access("free the window")?;
        self.check_not_posted("free the window")
    }

    #[inline]
    pub fn start(&mut self, targets: impl Iterator<Item = Rank>) -> Result<()> {
        self.check_no_access("start an epoch")?;
        self.access = Access::Started;
        for rank in targets {
            self.peers[rank].starts += u64::from(self.list(rank));
        }
        Ok(())
    }

    /// Ends the epoch of a `start`. The caller must then drain [`Epochs::next_target`].
    #[inline]
    pub fn complete(&mut self) -> Result<()> {
        if self.access != Access::Started {
            return Err(refuse("complete", "no epoch has been started. Call start first"));
        }
        self.access = Access::None;
        Ok(())
    }

    #[inline]
    pub fn post(&mut self, origins: impl Iterator<Item = Rank>) -> Result<()> {
        self.check_not_posted("post")?;
        if self.access == Access::Fence {
            self.check_no_access("post")?;
            self.access = Access::None;
        }
        self.posted = true;
        self.origins.extend(origins);
        self.origins.sort_unstable();
        self.origins.dedup();
        self.origins.iter().for_each(|&rank| self.peers[rank].posts += 1);
        Ok(())
    }

    /// One of the ranks that the window is posted to, with the number of that post.
    #[inline]
    pub fn origin(&self, index: usize) -> Result<Option<(Rank, u64)>> {
        if !self.posted {
            return Err(refuse("wait", "the window has not been posted. Call post first"));
        }
        Ok(self.origins.get(index).map(|&rank| (rank, self.peers[rank].posts)))
    }

    /// Ends the exposure epoch.
    #[inline]
    pub fn unpost(&mut self) {
        self.posted = false;
        self.origins.clear();
    }

    #[inline(always)]
    pub fn lock(&mut self, rank: Rank, lock: Option<Lock>) -> Result<()> {
        let held = match self.access {
            Access::None => 0,
            Access::Locks(_) if self.peers[rank].locked.is_some() => {
                return Err(refuse_at("lock", rank, "this rank has locked it already"));
            }
            Access::Locks(held) => held,
            _ => self.check_no_access("lock").map(|()| 0)?,
        };
        self.access = Access::Locks(held + 1);
        self.peers[rank].locked = Some(lock);
        Ok(())
    }

    /// Returns the lock that the caller must release.
    #[inline(always)]
    pub fn unlock(&mut self, rank: Rank) -> Result<Option<Lock>> {
        let (Access::Locks(held), Some(lock)) = (self.access, self.peers[rank].locked.take())
        else {
            return Err(refuse_at("unlock", rank, "this rank has not called lock for it"));
        };
        self.access = if held > 1 { Access::Locks(held - 1) } else { Access::None };
        Ok(lock)
    }

    /// The fast path of [`Epochs::lock`]. It changes nothing unless no epoch is open and `take`
    /// gets the lock.
    #[inline(always)]
    pub fn lock_first(
        &mut self,
        rank: Rank,
        lock: Lock,
        take: impl FnOnce() -> Option<()>,
    ) -> Option<()> {
        let peer = self.peers.get_mut(rank).filter(|_| matches!(self.access, Access::None))?;
        take()?;
        (self.access, peer.locked) = (Access::Locks(1), Some(Some(lock)));
        Some(())
    }

    /// The fast path of [`Epochs::unlock`]. It changes nothing unless only `rank` is locked and
    /// `release` gives up its lock.
    #[inline(always)]
    pub fn unlock_last(
        &mut self,
        rank: Rank,
        release: impl FnOnce(Lock) -> Option<()>,
    ) -> Option<()> {
        let peer = self.peers.get_mut(rank).filter(|_| matches!(self.access, Access::Locks(1)))?;
        release(peer.locked??)?;
        (self.access, peer.locked) = (Access::None, None);
        Some(())
    }

    pub fn lock_all(&mut self, checked: bool) -> Result<()> {
        self.check_no_access("lock all")?;
        self.access = Access::LockAll(checked);
        Ok(())
    }

    /// Ends the epoch of `lock_all`, and returns whether locks were taken. The caller must then
    /// drain [`Epochs::next_target`].
    pub fn unlock_all(&mut self) -> Result<bool> {
        let Access::LockAll(checked) = self.access else {
            return Err(refuse("unlock all", "this rank has not called lock_all"));
        };
        self.access = Access::None;
        Ok(checked)
    }
}
