//! Windows: a table of regions, one for each rank of a team, and epochs in which to access them.
//!
//! | File | Its job |
//! |---|---|
//! | `making` | The collective calls that make and free a window. |
//! | `epochs` | Which epochs are open, and which calls that allows. |
//! | `sync`, `shortcut` | What opening and closing them does. |
//! | `board` | The counters that fence, post and complete are made of. |
//! | `home`, `directory` | This rank's own memory, and how peers find that of a dynamic window. |
//! | `conflicts` | What `FARSIDE_CHECK` adds to the end of an epoch. |
//! | `typed` | The safe handles. |
//!
//! A target is attached when it is first touched, and an epoch does its work for a target when it
//! first touches that: it waits for the post, or takes the lock of `lock_all`.
//!
//! Invariant: a target's *door* is open only while that work is done and the epoch lasts. So an
//! access only looks at the door, and a flush has nothing to do where it is shut.

mod board;
mod conflicts;
mod directory;
mod epochs;
mod home;
mod making;
mod shortcut;
mod sync;
mod typed;

pub use making::{Backing, WindowOptions};
pub use typed::{Dynamic, DynamicWindow, Window};

use crate::{Lock, LockWord};
use board::{Board, Counter};
use directory::Listing;
use epochs::{Entry, Epochs};
use farside_collectives::Group;
use farside_transport::{Error, Guarded, Key, Rank, Raw, Region, Remote, Result, Transport, error};
use home::Home;
use parking_lot::Mutex;
use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

/// A handle on a target's memory: of its bytes, or of its elements.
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

    /// Of threads that race here, all but one detach again.
    #[cold]
    #[inline(never)]
    fn attach(&self, transport: &Transport) -> Result<&R> {
        let _ = self.1.set(R::attach(transport, self.0)?);
        Ok(self.1.get().expect("some thread has set it"))
    }
}

/// The values of a door.
const SHUT: u8 = 0;
const ACTIVE: u8 = 1;
const PASSIVE: u8 = 2;

struct Target<R> {
    door: AtomicU8,
    job_rank: Rank,
    /// The bytes in a unit of displacement.
    unit: usize,
    /// Its bytes of its region. That is all of them, unless the region is one for all ranks.
    start: usize,
    size: usize,
    data: Lazy<R>,
    board: Lazy<Remote>,
    lock: Lazy<Remote>,
}

impl<R> Target<R> {
    /// Where a displacement lies in its region, if it has `len` bytes from there on.
    #[inline(always)]
    fn offset(&self, displacement: usize, len: usize) -> Option<usize> {
        let offset = displacement.checked_mul(self.unit)?;
        (offset < self.size && len <= self.size - offset).then(|| self.start + offset)
    }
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
    /// For a dynamic window, what is known of each target.
    listings: Option<Box<[Mutex<Listing<R>>]>>,
    /// Those that loads and stores reach, whose locks `lock_all` takes at once.
    near: Mutex<Vec<Rank>>,
    epochs: Guarded<Epochs>,
    board: Board,
    _lock: Region,
    home: Home,
}

/// The handle that an access goes through.
pub enum Through<'a, R> {
    /// That of a target's one region.
    Fixed(&'a R),
    /// That of a region which another thread may find detached meanwhile.
    Attached(Arc<R>),
}

impl<R> Deref for Through<'_, R> {
    type Target = R;

    #[inline(always)]
    fn deref(&self) -> &R {
        match self {
            Self::Fixed(remote) => remote,
            Self::Attached(remote) => remote,
        }
    }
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

    #[inline(always)]
    fn target(&self, rank: Rank) -> Result<&Target<R>> {
        #[cold]
        fn stranger(rank: Rank, size: usize) -> Error {
            error!(Argument, "there is no rank {rank} in a window of {size} ranks")
        }
        self.targets.get(rank).ok_or_else(|| stranger(rank, self.size()))
    }

    /// The bytes that `rank` has in a window that is not dynamic, and those in its unit.
    pub fn shape_of(&self, rank: Rank) -> Result<(usize, usize)> {
        self.target(rank).map(|target| (target.size, target.unit))
    }

    #[inline(always)]
    fn data<'a>(&'a self, target: &'a Target<R>) -> &'a Lazy<R> {
        &if self.is_contiguous { &self.targets[0] } else { target }.data
    }

    /// Its region, once that has been attached.
    #[inline(always)]
    fn attached<'a>(&'a self, target: &'a Target<R>) -> Option<&'a R> {
        target
            .data
            .1
            .get()
            .or_else(|| self.targets.first().filter(|_| self.is_contiguous)?.data.1.get())
    }

    #[inline]
    fn lock_word<'a>(&self, target: &'a Target<R>) -> Result<LockWord<'a>> {
        Ok(LockWord::new(target.lock.get(&self.transport)?, 0))
    }

    /// A shorter way than [`reach`](Self::reach), for `len` bytes from a displacement on. It gives
    /// `None` where that would search a dynamic window, or refuse the range.
    #[inline(always)]
    pub fn reach_run(
        &self,
        rank: Rank,
        displacement: usize,
        len: usize,
    ) -> Result<Option<(&R, usize)>> {
        let target = self.target(rank)?;
        let Some(offset) = target.offset(displacement, len) else { return Ok(None) };
        self.enter(rank)?;
        Ok(Some((self.data(target).get(&self.transport)?, offset)))
    }

    /// The same, if earlier calls have left nothing to do for it.
    #[inline(always)]
    pub fn open_run(&self, rank: Rank, displacement: usize, len: usize) -> Option<(&R, usize)> {
        let target = self.targets.get(rank).filter(|target| target.door.load(Acquire) != SHUT)?;
        self.attached(target).zip(target.offset(displacement, len))
    }

    /// Readies an access to the bytes in `span`, counted from a displacement of `rank`'s memory.
    /// Returns their region, and the offset of the displacement in that.
    ///
    /// It fails, and changes nothing, if the bytes are not all there or no epoch allows the access.
    #[inline(always)]
    pub fn reach(
        &self,
        rank: Rank,
        displacement: usize,
        span: Range<isize>,
    ) -> Result<(Through<'_, R>, isize)> {
        let target = self.target(rank)?;
        let bytes = || {
            let offset = isize::try_from(displacement.checked_mul(target.unit)?).ok()?;
            let [low, high] = [offset.checked_add(span.start)?, offset.checked_add(span.end)?];
            (low >= 0).then_some((offset, low as usize..high as usize))
        };
        match bytes() {
            Some((offset, bytes)) if self.listings.is_some() => self.search(rank, offset, bytes),
            Some((offset, bytes)) if bytes.end <= target.size => {
                self.enter(rank)?;
                let remote = self.data(target).get(&self.transport)?;
                Ok((Through::Fixed(remote), offset + target.start as isize))
            }
            _ => Err(self.outside(rank, displacement, span)),
        }
    }

    #[cold]
    fn outside(&self, rank: Rank, displacement: usize, span: Range<isize>) -> Error {
        let Target { size, unit, .. } = self.targets[rank];
        error!(
            Range,
            "bytes {span:?} from displacement {displacement}, in units of {unit} bytes, are not \
             inside rank {rank}'s window of {size} bytes"
        )
    }

    #[inline(never)]
    fn search(
        &self,
        rank: Rank,
        offset: isize,
        bytes: Range<usize>,
    ) -> Result<(Through<'_, R>, isize)> {
        // The target may attach the memory as late as just before its post or its unlock.
        if self.epochs.with(|epochs| epochs.entry(rank))? != Entry::Fenced {
            self.enter(rank)?;
        }
        let board = self.targets[rank].board.get(&self.transport)?;
        let listing = &self.listings.as_ref().expect("the window is dynamic")[rank];
        let wanted = bytes.start as u64..bytes.end as u64;
        let Some((remote, start)) = listing.lock().find(board, wanted)? else {
            return Err(error!(
                Range,
                "the addresses {bytes:#x?} are not inside one region that rank {rank} has attached"
            ));
        };
        self.enter(rank)?;
        Ok((Through::Attached(remote), offset - start as isize))
    }

    /// Fails unless an epoch allows access to `rank`.
    pub fn check_access(&self, rank: Rank) -> Result<()> {
        self.target(rank)?;
        self.epochs.with(|epochs| epochs.entry(rank)).map(drop)
    }

    /// Opens the door of `rank`, which exists.
    #[inline(always)]
    fn enter(&self, rank: Rank) -> Result<()> {
        if self.targets[rank].door.load(Acquire) == SHUT { self.open(rank) } else { Ok(()) }
    }

    #[inline(never)]
    fn open(&self, rank: Rank) -> Result<()> {
        let target = &self.targets[rank];
        let touch = || self.epochs.with(|epochs| epochs.touch(rank));
        let door = match self.epochs.with(|epochs| epochs.entry(rank))? {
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
        target.door.store(door, Release);
        Ok(())
    }

    /// The memory of `rank`, if this rank's loads and stores reach it and see what its owner's do.
    /// It is valid while the window lives. From now on, `lock_all` takes that rank's lock at once.
    pub fn map(&self, rank: Rank) -> Result<Option<Raw>> {
        let target = self.target(rank)?;
        if rank == self.rank && !self.is_contiguous {
            return Ok(self.home.fixed().map(|pane| pane.own()));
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
