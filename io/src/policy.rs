//! How a file is read and written, as follows from its file system and the hints.
//!
//! Invariant: where any write may *sieve*, and so rewrite bytes that are not its own, every write
//! holds a lock on its range. All ranks of a file have the same policy.

use crate::Direction;
use crate::hints::{Hint, Hints};
use crate::storage::FileSystem;
use farside_collectives::Team;

/// The bounds of a window. A rank has up to three at once: for a blocking call, and for a
/// nonblocking one of each kind.
const WINDOW_MIN: u64 = 512;
const WINDOW_MAX: u64 = 8 << 20;

#[derive(Clone, Copy)]
pub struct Policy {
    /// How many bytes of the file a rank buffers at a time. Aggregators' windows begin at its
    /// multiples.
    pub window: u64,
    /// How many ranks touch the file in a two-phase access.
    pub aggregators: usize,
    /// Runs that are at least this long, or this far apart, gain nothing from two phases.
    pub long_run: u64,
    read: Rules,
    write: Rules,
}

/// The part of a policy that differs between reading and writing.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Whether each system call needs a lock on its range.
    pub locks: bool,
    /// A run shares a system call with the one before it, gap and all, if it ends within this many
    /// bytes of it. 0 turns sieving off.
    pub reach: u64,
    /// Whether collective calls always or never take two phases, if the program has said.
    pub two_phase: Option<bool>,
}

impl Policy {
    pub fn new(team: &Team, file_system: FileSystem, block_size: u64, hints: &Hints) -> Self {
        let is_local = file_system == FileSystem::Local;
        // A local window stays in the processor's cache, and a remote one fills several requests.
        let (window, reach, long_run) = match is_local {
            true => (1 << 20, 4 << 10, 128 << 10),
            false => (4 << 20, 256 << 10, 4 << 20),
        };
        let stripe = hints.number(Hint::StripeSize).unwrap_or(block_size).clamp(1, WINDOW_MAX);
        let window = match hints.number(Hint::BufferSize) {
            Some(size) if size < stripe => size.max(WINDOW_MIN),
            size => size.unwrap_or(window).clamp(stripe, WINDOW_MAX) / stripe * stripe,
        };

        let nodes = team.size().div_ceil(team.transport().node_size());
        let usual = if is_local { team.size() } else { nodes };
        // With a multiple of the stripes, an aggregator's windows are always on the same servers.
        let stripes = hints.number(Hint::Stripes).map_or(1, |it| it as usize).clamp(1, usual);
        let aggregators =
            hints.number(Hint::Aggregators).map_or(usual / stripes * stripes, |it| it as usize);

        let is_nfs = file_system == FileSystem::Nfs;
        let sieves_reads = hints.choice(Hint::SieveRead).unwrap_or(true);
        let sieves_writes = hints.choice(Hint::SieveWrite).unwrap_or(is_local || is_nfs);
        let unless_off = hints.choice(Hint::CollectiveBuffering).filter(|&is_on| !is_on);
        Self {
            window,
            aggregators: aggregators.clamp(1, team.size()),
            long_run,
            read: Rules {
                locks: is_nfs,
                reach: if sieves_reads { reach } else { 0 },
                two_phase: hints.choice(Hint::TwoPhaseRead).or(unless_off),
            },
            write: Rules {
                locks: is_nfs || sieves_writes,
                reach: if sieves_writes { reach } else { 0 },
                two_phase: hints.choice(Hint::TwoPhaseWrite).or(unless_off),
            },
        }
    }

    pub fn rules(&self, direction: Direction) -> Rules {
        if direction == Direction::Write { self.write } else { self.read }
    }
}
