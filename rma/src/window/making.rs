//! Making and freeing a window.
//!
//! Each rank exposes its memory, a signal area and a lock, and gives all others a *card* with the keys.
//!
//! Invariant: a step that can fail on one rank alone is followed by an exchange, in which all learn
//! of it. So either every rank gets a window, or every rank gets the same error.

use super::epochs::Epochs;
use super::home::{Home, Memories};
use super::signals::SignalArea;
use super::{CLOSED, Lazy, RawWindow, Reach, Target};
use crate::{Model, WindowMemory};
use bytemuck::{Pod, Zeroable};
use farside_collectives::Team;
use farside_transport::{
    Access, ByteOrder, Error, ErrorKind, Exposure, Guarded, Key, Memory, Rank, Result, error,
};
use parking_lot::Mutex;

/// How to make a window. The default suits most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WindowOptions {
    /// Its memory model. Without one, `FARSIDE_MEMORY_MODEL` decides.
    pub model: Option<Model>,
    /// Whether it has only the atomics of [`Access::Words`], which need no CPU at the target.
    pub nic_atomics: bool,
    /// The byte order of the values in this rank's memory.
    pub order: ByteOrder,
}

impl WindowOptions {
    /// The default, for use in constants.
    pub const USUAL: Self = Self { model: None, nic_atomics: false, order: ByteOrder::NATIVE };

    /// These options, with that memory model.
    pub const fn with_model(self, model: Model) -> Self {
        Self { model: Some(model), ..self }
    }

    /// These options, with or without only a NIC's atomics.
    pub const fn with_nic_atomics(self, nic_atomics: bool) -> Self {
        Self { nic_atomics, ..self }
    }

    /// These options, with that byte order.
    pub const fn with_order(self, order: ByteOrder) -> Self {
        Self { order, ..self }
    }
}

impl Default for WindowOptions {
    fn default() -> Self {
        Self::USUAL
    }
}

/// The source of a rank's memory in a window.
pub enum Backing {
    /// The caller supplies it.
    Given(Memory),
    /// The library allocates that many bytes.
    Allocated(usize),
    /// The library allocates it, and all ranks map each other's. The model is then unified.
    Shared {
        /// This rank's bytes.
        len: usize,
        /// Whether each rank's memory directly follows that of the rank before.
        contiguous: bool,
    },
    /// The caller could not get its memory, so every rank must fail with this cause.
    Lacking(Error),
    /// It is added later, by [`RawWindow::attach`].
    Dynamic,
}

impl Backing {
    /// `refusal`, with any memory that the caller gave.
    pub(super) fn refused(self, refusal: Error) -> Error {
        if let Self::Given(memory) = self { refusal.with_memory(vec![memory]) } else { refusal }
    }
}

/// What each rank tells the others: its keys and its displacement unit, which is little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Card {
    data: Key,
    signals: Key,
    lock: Key,
    unit: u64,
}

/// The options that all ranks must agree on, one byte each. [`TERMS`] has their names for error
/// messages.
type Terms = [u8; TERMS.len()];
const TERMS: [&str; 5] = ["flavour", "contiguity", "memory model", "atomics", "byte order"];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Offer {
    terms: Terms,
    len: [u8; 8],
}

/// Gathers every rank's value. If any rank passes an error, all get that of the first such rank.
fn gather_or_fail<T: Pod>(team: &Team, mine: Result<T, &Error>) -> Result<Vec<T>> {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C, packed)]
    struct Said<T> {
        value: T,
        has_failed: u8,
    }

    let said = Said { value: mine.unwrap_or(T::zeroed()), has_failed: mine.is_err().into() };
    let all = team.gather_values(said)?;
    let Some(first) = all.iter().position(|said| said.has_failed != 0) else {
        return Ok(all.into_iter().map(|said| said.value).collect());
    };
    let mut text = mine.err().map(|error| error.to_string().into_bytes()).unwrap_or_default();
    text.resize(400, b' ');
    team.broadcast(first, text.len(), &mut text[..])?;
    let cause = String::from_utf8_lossy(text.trim_ascii_end());
    Err(Error::new(ErrorKind::Resource, format!("rank {first} has no window: {cause}")))
}

/// Checks that the ranks agree on their `terms`, and returns how many bytes each has.
fn agree(team: &Team, terms: Result<Terms, &Error>, len: usize) -> Result<Vec<usize>> {
    let all =
        gather_or_fail(team, terms.map(|terms| Offer { terms, len: (len as u64).to_le_bytes() }))?;
    for (rank, theirs) in all.iter().enumerate() {
        if let Some(term) = (0..TERMS.len()).find(|&term| theirs.terms[term] != all[0].terms[term])
        {
            let term = TERMS[term];
            return Err(error!(
                Mismatch,
                "ranks 0 and {rank} ask for windows that differ in {term}"
            ));
        }
    }
    Ok(all.into_iter().map(|offer| u64::from_le_bytes(offer.len) as usize).collect())
}

impl<R: Reach> RawWindow<R> {
    /// Collective over `team`. A displacement at this rank counts `unit` bytes, and peers see
    /// `label` when they attach. It costs an allgather; no rank is attached until it is needed.
    pub fn new(
        team: &Team,
        backing: Backing,
        (unit, label): (usize, u32),
        options: WindowOptions,
    ) -> Result<Self> {
        let (transport, rank, one_node) = (team.transport(), team.rank(), team.shape().one_node);
        let usual =
            if transport.prefers_separate_model() { Model::Separate } else { Model::Unified };
        let (flavour, len, is_contiguous) = match backing {
            Backing::Given(ref memory) => (0, memory.bytes().len(), false),
            Backing::Allocated(len) => (0, len, false),
            Backing::Shared { len, contiguous } => (1, len, contiguous),
            Backing::Lacking(_) => (0, 0, false),
            Backing::Dynamic => (2, 0, false),
        };
        let is_shared = matches!(backing, Backing::Shared { .. });
        let model = if is_shared { Model::Unified } else { options.model.unwrap_or(usual) };
        let WindowOptions { nic_atomics, order, .. } = options;
        // Ranks may differ in byte order, unless they have one region between them.
        let common_order = if is_contiguous { order as u8 } else { 0 };
        let terms = [flavour, is_contiguous.into(), model as u8, nic_atomics.into(), common_order];
        let terms = if let Backing::Lacking(cause) = &backing { Err(cause) } else { Ok(terms) };
        let sizes = match agree(team, terms, len) {
            Ok(sizes) => sizes,
            Err(refusal) => return Err(backing.refused(refusal)),
        };
        if is_shared && !one_node {
            return Err(error!(
                Access,
                "the ranks of a shared window must be on one node. Split the communicator by node"
            ));
        }

        // On one node, no NIC is needed; and without one, atomics on words are the CPU's.
        let register = !one_node;
        let access = if nic_atomics { Access::Words } else { Access::Write };
        let exposure = Exposure { access, label, register, order };
        let expose = |memory| WindowMemory::expose(transport, memory, exposure, model);
        let memories = match backing {
            Backing::Given(memory) => expose(memory).map(Memories::Fixed),
            Backing::Lacking(cause) => Err(cause),
            Backing::Dynamic => Ok(Memories::Dynamic(Mutex::default())),
            Backing::Allocated(_) => {
                transport.carve_pages(len).and_then(expose).map(Memories::Fixed)
            }
            Backing::Shared { .. } => {
                let total = || sizes.iter().copied().fold(0, usize::saturating_add).max(1);
                let len = if !is_contiguous {
                    len
                } else if rank == 0 {
                    total()
                } else {
                    0
                };
                transport.allocate(len).and_then(expose).map(Memories::Fixed)
            }
        };
        let parts = memories.and_then(|memories| {
            let word = Exposure { register, ..Exposure::new(Access::Counter) };
            let lock = transport.expose(transport.carve(8)?, word);
            Ok((Home { exposure, model, memories }, SignalArea::new(transport, team.size())?, lock))
        });
        let card = parts.as_ref().map(|(home, signals, lock)| Card {
            data: home.fixed().map_or(Key::zeroed(), WindowMemory::key),
            signals: signals.key(),
            lock: lock.key(),
            unit: (unit as u64).to_le(),
        });
        let cards = gather_or_fail(team, card)?;
        let (home, signals, _lock) = parts?;

        let mut end = 0;
        let target = |((card, size), job_rank): ((Card, usize), Rank)| {
            let start = end;
            end += if is_contiguous { size } else { 0 };
            Target {
                state: CLOSED.into(),
                job_rank,
                unit: u64::from_le(card.unit) as usize,
                start,
                size,
                data: Lazy::new(card.data),
                signals: Lazy::new(card.signals),
                lock: Lazy::new(card.lock),
            }
        };
        let listings = || (0..team.size()).map(|_| Mutex::default()).collect();
        let window = Self {
            transport: transport.clone(),
            group: team.group().clone(),
            rank,
            targets: cards
                .into_iter()
                .zip(sizes)
                .zip(team.group().job_ranks())
                .map(target)
                .collect(),
            is_contiguous,
            listings: home.fixed().is_none().then(listings),
            near: Mutex::new(if is_shared { (0..team.size()).collect() } else { vec![rank] }),
            epochs: Guarded::new(transport.clone(), Epochs::new(team.size())),
            signals,
            _lock,
            home,
        };
        if is_contiguous {
            let unmapped = || error!(Resource, "it cannot map the memory. See `ulimit -v`");
            let mapped = window.map(rank).and_then(|own| own.map(drop).ok_or_else(unmapped));
            gather_or_fail(team, mapped.as_ref().copied())?;
        }
        Ok(window)
    }

    /// Fails if this rank has an epoch open, and so must not free the window.
    pub fn check_idle(&self) -> Result<()> {
        self.epochs.with(|epochs| epochs.check_idle())
    }

    /// Collective. Waits for all ranks, and gives this one's memory back with all that they wrote.
    /// Even after an error, peers can no longer reach the memory, unless they are on this node and
    /// have mapped it.
    pub fn free(self) -> Result<Vec<Memory>> {
        let number = self.check_idle().and_then(|()| self.epochs.with(|it| it.fence(false)));
        let met = number.and_then(|number| self.meet(number, false));
        let Self { targets, listings, home, .. } = self;
        drop((targets, listings));
        match met {
            Ok(()) => home.revoke(),
            Err(refusal) => Err(refusal.with_memory(home.revoke().unwrap_or_default())),
        }
    }
}
