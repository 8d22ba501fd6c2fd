//! The counters by which a window's ranks tell each other how far they have come.
//!
//! Invariant: each counter has one writer and only grows, so a rank that runs ahead loses nobody's
//! signal, and nothing is ever reset.

use farside_transport::{
    Access, ErrorKind, Exposure, Key, Rank, Region, Remote, Result, Selector, Signal, Transport,
    Worker, error,
};

const LINE: usize = 64;
/// The offset of the key of a dynamic window's directory.
const DIRECTORY: usize = 0;
/// The offset of the counters: two words for each rank, and then a cache line for each round of a
/// fence.
const PEERS: usize = LINE;

/// A counter of a signal area. Ranks are those of the window.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    /// The number of fences whose signal for this round has arrived.
    Fences(u32),
    /// The number of that rank's posts to this one.
    Posts(Rank),
    /// The number of that rank's completed epochs on this one.
    Completions(Rank),
}

impl Counter {
    #[inline]
    fn offset(self, ranks: usize) -> usize {
        match self {
            Self::Fences(round) => {
                (PEERS + 16 * ranks).next_multiple_of(LINE) + round as usize * LINE
            }
            Self::Posts(rank) => PEERS + 16 * rank,
            Self::Completions(rank) => PEERS + 16 * rank + 8,
        }
    }

    pub fn call(self) -> &'static str {
        match self {
            Self::Fences(_) => "fence or free",
            Self::Posts(_) => "post",
            Self::Completions(_) => "complete",
        }
    }
}

/// This rank's signal area.
pub(super) struct SignalArea {
    region: Region,
    ranks: usize,
}

impl SignalArea {
    pub fn new(transport: &Transport, ranks: usize) -> Result<Self> {
        let rounds = ranks.next_power_of_two().ilog2();
        let memory = transport.carve(Counter::Fences(rounds).offset(ranks))?;
        let exposure = Exposure { register: false, ..Exposure::new(Access::Write) };
        Ok(Self { region: transport.expose(memory, exposure), ranks })
    }

    /// Changes a counter in a peer's signal area. [`Remote::signal`] says which operations it is
    /// ordered after.
    #[inline]
    pub fn signal(&self, theirs: &Remote, counter: Counter, signal: Signal) -> Result<()> {
        theirs.signal(counter.offset(self.ranks), signal)
    }

    pub fn key(&self) -> Key {
        self.region.key()
    }

    #[inline]
    pub fn has(&self, counter: Counter, least: u64) -> Result<bool> {
        let mut value = 0u64;
        self.region.read(counter.offset(self.ranks), bytemuck::bytes_of_mut(&mut value))?;
        Ok(value >= least)
    }

    /// Whether the counter has reached `least`, for use in a wait. It fails if `writer`, a job
    /// rank, has finished without raising it.
    #[inline]
    pub fn expect(
        &self,
        worker: &mut Worker,
        (counter, least): (Counter, u64),
        writer: Rank,
    ) -> Result<bool> {
        if self.has(counter, least)? {
            return Ok(true);
        }
        match worker.check_senders(Selector { peer: Some(writer), context: 0, tag: None }) {
            Err(error) if error.kind() == ErrorKind::PeerLeft(writer) => Err(error!(
                PeerLeft(writer),
                "rank {writer} finished without the call to {} that this rank waits for",
                counter.call()
            )),
            outcome => outcome.map(|()| false),
        }
    }

    pub fn show_directory(&self, key: Key) -> Result<()> {
        self.region.write(DIRECTORY, bytemuck::bytes_of(&key))
    }

    /// Reads the key of a peer's directory. The key may be torn if the peer was changing it, and
    /// attaching then fails.
    pub fn directory_of(signals: &Remote) -> Result<Key> {
        let mut key = bytemuck::Zeroable::zeroed();
        signals.get(DIRECTORY, bytemuck::bytes_of_mut(&mut key)).map(|()| key)
    }
}
