//! Windows: a table of regions, one for each rank of a team, and epochs in which to access them.
//!
//! | File | Its job |
//! |---|---|
//! | `making` | The collective calls that make and free a window. |
//! | `access` | Finding the region and the bytes that an access names. |
//! | `epochs` | Which epochs are open, and which calls that allows. |
//! | `sync` | What opening and closing them does. |
//! | `signals` | The counters that fence, post and complete are made of. |
//! | `home`, `directory` | This rank's own memory, and how peers find that of a dynamic window. |
//! | `conflicts` | What `FARSIDE_CHECK` adds to the end of an epoch. |
//! | `typed` | The safe handles. |
//!
//! Work for a target is put off until it is first accessed. It is then attached, and the epoch
//! waits for its post or takes its `lock_all` lock.
//!
//! Invariant: a target's *epoch state* is open only from then until the epoch ends. So a later
//! access only has to check that state, and a flush can skip a target whose state is closed.

mod access;
mod conflicts;
mod directory;
mod epochs;
mod home;
mod making;
mod signals;
mod sync;
mod typed;

pub use making::{Backing, WindowOptions};
pub use typed::{Dynamic, DynamicWindow, Window};

use crate::{Lock, LockWord};
use directory::Listing;
use epochs::{Entry, Epochs};
use farside_collectives::Group;
use farside_transport::{Error, Guarded, Key, Rank, Raw, Region, Remote, Result, Transport, error};
use home::Home;
use parking_lot::Mutex;
use signals::{Counter, SignalArea};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A handle on a target's memory, either as bytes or as typed elements.
pub trait Reach: Sized {
    /// Attaches the region that `key` names.
    fn attach(transport: &Transport, key: Key) -> Result<Self>;

    /// The handle on its bytes.
    fn bytes(&self) -> &Remote;
}

impl Reach for Remote {
    fn attach(transport: &Transport, key: Key) -> Result<Self> {
        transport.attach(key)
    }

    #[inline(always)]
    fn bytes(&self) -> &Remote {
        self
    }
}

/// A region that is attached when it is first needed.
struct Lazy<R>(Key, OnceLock<R>);

impl<R: Reach> Lazy<R> {
    fn new(key: Key) -> Self {
        Self(key, OnceLock::new())
    }

    #[inline(always)]
    fn get(&self, transport: &Transport) -> Result<&R> {
        self.1.get().map_or_else(|| self.attach(transport), Ok)
    }

    /// If several threads race here, one attachment is kept and the others are dropped.
    #[cold]
    #[inline(never)]
    fn attach(&self, transport: &Transport) -> Result<&R> {
        let _ = self.1.set(R::attach(transport, self.0)?);
        Ok(self.1.get().expect("some thread has set it"))
    }
}

/// The values of a target's epoch state.
const CLOSED: u8 = 0;
const ACTIVE: u8 = 1;
const PASSIVE: u8 = 2;

struct Target<R> {
    state: AtomicU8,
    job_rank: Rank,
    /// The bytes in a unit of displacement.
    unit: usize,
    /// The target's part of its region. That is the whole region, except in a contiguous shared
    /// window, where all ranks share one.
    start: usize,
    size: usize,
    data: Lazy<R>,
    signals: Lazy<Remote>,
    lock: Lazy<Remote>,
}

/// A window whose targets are reached through handles of type `R`. Any thread may use it.
///
/// Dropping it revokes this rank's memory without waiting, so peers must have finished with that.
/// [`RawWindow::free`] makes sure that they have.
pub struct RawWindow<R = Remote> {
    transport: Transport,
    group: Group,
    rank: Rank,
    targets: Box<[Target<R>]>,
    /// Whether the first target's region holds the memory of all.
    is_contiguous: bool,
    /// In a dynamic window, what this rank knows of each target's attached regions.
    listings: Option<Box<[Mutex<Listing<R>>]>>,
    /// The ranks whose memory this one may load and store directly. `lock_all` takes their locks at
    /// once, because such an access does not pass through the library.
    near: Mutex<Vec<Rank>>,
    epochs: Guarded<Epochs>,
    signals: SignalArea,
    _lock: Region,
    home: Home,
}

impl<R: Reach> RawWindow<R> {
    /// Its ranks.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// This rank's number in it.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// How many ranks it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.targets.len()
    }

    /// The worker that its operations use.
    #[inline]
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    #[inline(always)]
    fn target(&self, rank: Rank) -> Result<&Target<R>> {
        #[cold]
        fn stranger(rank: Rank, size: usize) -> Error {
            error!(Argument, "there is no rank {rank} in a window of {size} ranks")
        }
        self.targets.get(rank).ok_or_else(|| stranger(rank, self.size()))
    }

    /// The size of `rank`'s memory and its displacement unit, both in bytes. The window must not be
    /// dynamic.
    pub fn shape_of(&self, rank: Rank) -> Result<(usize, usize)> {
        self.target(rank).map(|target| (target.size, target.unit))
    }

    #[inline(always)]
    fn data<'a>(&'a self, target: &'a Target<R>) -> &'a Lazy<R> {
        &if self.is_contiguous { &self.targets[0] } else { target }.data
    }

    /// The target's region, if it has been attached.
    #[inline(always)]
    fn attached<'a>(&'a self, target: &'a Target<R>) -> Option<&'a R> {
        target
            .data
            .1
            .get()
            .or_else(|| self.targets.first().filter(|_| self.is_contiguous)?.data.1.get())
    }

    #[inline(always)]
    fn lock_word<'a>(&self, target: &'a Target<R>) -> Result<LockWord<'a>> {
        Ok(LockWord::new(target.lock.get(&self.transport)?, 0))
    }

    /// Fails unless an epoch allows access to `rank`.
    pub fn check_access(&self, rank: Rank) -> Result<()> {
        self.target(rank)?;
        self.epochs.with(|epochs| epochs.entry(rank)).map(drop)
    }

    /// Opens the epoch state of `rank`, unless it is open already. The rank must exist.
    #[inline(always)]
    fn enter(&self, rank: Rank) -> Result<()> {
        if self.targets[rank].state.load(Acquire) == CLOSED { self.open(rank) } else { Ok(()) }
    }

    #[inline(never)]
    fn open(&self, rank: Rank) -> Result<()> {
        let target = &self.targets[rank];
        let touch = || self.epochs.with(|epochs| epochs.touch(rank));
        let state = match self.epochs.with(|epochs| epochs.entry(rank))? {
            Entry::Locked => PASSIVE,
            Entry::Fenced => {
                touch();
                ACTIVE
            }
            Entry::Posted(number) => {
                self.wait_for(Counter::Posts(rank), number, rank)?;
                ACTIVE
            }
            Entry::Shared { is_checked } => {
                let word = is_checked.then(|| self.lock_word(target)).transpose()?;
                word.map_or(Ok(()), LockWord::pass)?;
                if !touch() {
                    word.map_or(Ok(()), |word| word.release(Lock::Shared))?;
                }
                PASSIVE
            }
        };
        target.state.store(state, Release);
        Ok(())
    }

    /// Returns the memory of `rank`, if this rank can load and store it coherently with its owner.
    /// The memory is valid while the window lives. From now on, `lock_all` takes that rank's lock
    /// at once.
    pub fn map(&self, rank: Rank) -> Result<Option<Raw>> {
        let target = self.target(rank)?;
        if rank == self.rank && !self.is_contiguous {
            return Ok(self.home.fixed().map(|exposed| exposed.own()));
        }
        let is_on_node = self.transport.node_ranks().any(|near| near == target.job_rank);
        if !is_on_node || !self.home.is_coherent() {
            return Ok(None);
        }
        let mapped = self.data(target).get(&self.transport)?.bytes().mapped();
        let mut near = self.near.lock();
        if mapped.is_some() && !near.contains(&rank) {
            near.push(rank);
        }
        Ok(mapped.map(|bytes| bytes.slice(target.start, target.size)))
    }
}
