//! The counters by which a window's ranks tell each other how far they have come.
//!
//! Invariant: each counter has one writer and only grows, so a rank that runs ahead loses nobody's
//! signal, and nothing is ever reset.

use farside_transport::{
    Access, ErrorKind, Exposure, Key, Rank, Raw, Region, Remote, Result, Selector, Signal,
    Transport, Worker, error,
};

const LINE: usize = 64;
/// Where the key of a dynamic window's directory is.
const DIRECTORY: usize = 0;
/// A line for each round of a fence, and then two words for each rank.
const ROUNDS: usize = LINE;
const PEERS: usize = ROUNDS + 32 * LINE;

/// A counter of a board. Ranks are those of the window.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    /// The fences in which this round has arrived.
    Fences(u32),
    /// That rank's posts to this one.
    Posts(Rank),
    /// That rank's completed epochs on this one.
    Completions(Rank),
}

impl Counter {
    #[inline]
    fn offset(self) -> usize {
        match self {
            Self::Fences(round) => ROUNDS + round as usize * LINE,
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

    /// Sets it on a peer's board. Of this rank's earlier puts, that follows only those by stores.
    #[inline]
    pub fn set(self, board: &Remote, value: u64) -> Result<()> {
        let (transport, word) = (board.transport(), (&**board, self.offset()));
        // SAFETY: the attachment is this worker's, and there is no local memory.
        transport.complete(transport.with(|worker| unsafe {
            worker.put_signal(word, Raw::EMPTY.into(), word, Signal::Set(value))
        })?)
    }

    /// Adds 1 to it on a peer's board, after all that this rank has written to that peer.
    #[inline]
    pub fn follow_writes(self, board: &Remote) -> Result<()> {
        board.put_signal(0, &[], (board, self.offset()), 1)
    }
}

/// This rank's board.
pub(super) struct Board(Region);

impl Board {
    pub fn new(transport: &Transport, ranks: usize) -> Result<Self> {
        let memory = transport.allocate(PEERS + 16 * ranks)?;
        let exposure = Exposure { register: false, ..Exposure::new(Access::Write) };
        Ok(Self(transport.expose(memory, exposure)))
    }

    pub fn key(&self) -> Key {
        self.0.key()
    }

    #[inline]
    pub fn has(&self, counter: Counter, least: u64) -> Result<bool> {
        let mut value = 0u64;
        self.0.read(counter.offset(), bytemuck::bytes_of_mut(&mut value))?;
        Ok(value >= least)
    }

    /// The same, for a rank that waits. It fails if `writer`, a job rank, has finished instead.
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
        self.0.write(DIRECTORY, bytemuck::bytes_of(&key))
    }

    /// The key on a peer's board. It is corrupt if the peer was changing it.
    pub fn directory_of(board: &Remote) -> Result<Key> {
        let mut key = bytemuck::Zeroable::zeroed();
        board.get(DIRECTORY, bytemuck::bytes_of_mut(&mut key)).map(|()| key)
    }
}
