//! The collectives that a team can plan, and the checks of their arguments.

use crate::algorithms::{self, Across, Relayed, Shape, Side};
use crate::schedule::Schedule;
use farside_transport::{Result, error};
use std::fmt;

/// What an algorithm may know of a reduction. All ranks give the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operands {
    /// The packed bytes of one element: any number but 0.
    pub size: usize,
    /// Whether the ranks' elements may be combined in any order.
    pub commutes: bool,
}

/// A collective with its arguments. Lengths are in packed bytes, and counts in elements. Where a
/// buffer has a block for each rank, they lie back to back in order of rank.
///
/// *In place*, a rank has no send buffer. Its input is its own block of the receive buffer in a
/// gather or an allgather, and otherwise the whole receive buffer, at whose start the result ends
/// up. The root of a scatter in place has no receive buffer instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Collective<'a> {
    /// No rank finishes before all have started.
    Barrier,
    /// The root's send buffer goes to every other rank's receive buffer.
    Broadcast { root: usize, bytes: usize },
    /// The root receives `bytes` from each rank. The others have no receive buffer.
    Gather { root: usize, bytes: usize },
    /// A gather of `own` bytes from this rank. Only the root has `lens`, one for each rank.
    Gatherv { root: usize, own: usize, lens: &'a [usize] },
    /// The root sends `bytes` to each rank. The others have no send buffer.
    Scatter { root: usize, bytes: usize },
    /// A scatter of `own` bytes to this rank. Only the root has `lens`, one for each rank.
    Scatterv { root: usize, own: usize, lens: &'a [usize] },
    /// Every rank receives `bytes` from each.
    Allgather { bytes: usize },
    /// Every rank receives `lens[r]` bytes from rank r.
    Allgatherv { lens: &'a [usize] },
    /// Every rank sends a block of `bytes` to each.
    Alltoall { bytes: usize },
    /// This rank sends `send_lens[r]` bytes to rank r, and receives `recv_lens[r]` from it.
    Alltoallv { send_lens: &'a [usize], recv_lens: &'a [usize] },
    /// An alltoallv of two levels. A team makes one of an alltoallv where that [suits](Relayed::suits) it.
    Relayed(&'a Relayed<'a>),
    /// The root receives the reduction of all inputs. The others have no receive buffer.
    Reduce { root: usize, count: usize, of: Operands },
    /// Every rank receives the same reduction of all inputs.
    Allreduce { count: usize, of: Operands },
    /// Rank r receives block r of the reduction of all inputs. Each block has `count` elements.
    ReduceScatterBlock { count: usize, of: Operands },
    /// The same, with `counts[r]` elements in block r.
    ReduceScatter { counts: &'a [usize], of: Operands },
    /// Rank r receives the reduction of the inputs of ranks 0 to r.
    Scan { count: usize, of: Operands },
    /// The same without its own. Rank 0 has a receive buffer too, which stays untouched.
    Exscan { count: usize, of: Operands },
    /// Each [`Side`]'s block goes to its neighbour. In both buffers the blocks lie in that order.
    Exchange(&'a [Side]),
    /// A collective between two groups of the team.
    Across(&'a Across<'a>),
}

impl Collective<'_> {
    /// Checks the arguments, as far as this rank can by itself. It allocates only for an error.
    #[inline]
    pub fn check(self, shape: Shape) -> Result<()> {
        if let Some(root) = self.root().filter(|&root| root >= shape.size) {
            return Err(error!(Argument, "there is no root {root} among {} ranks", shape.size));
        }
        if self.operands().is_some_and(|of| of.size == 0) {
            return Err(error!(Argument, "a reduction needs elements of at least one byte"));
        }
        match self {
            Self::Gatherv { root, own, lens } if root == shape.rank => {
                check_own_block(shape, own, own_of(shape, lens)?)?
            }
            Self::Scatterv { root, own, lens } if root == shape.rank => {
                check_own_block(shape, own_of(shape, lens)?, own)?
            }
            Self::Alltoallv { send_lens, recv_lens } => {
                check_own_block(shape, own_of(shape, send_lens)?, own_of(shape, recv_lens)?)?
            }
            Self::Allgatherv { lens } | Self::ReduceScatter { counts: lens, .. } => {
                own_of(shape, lens)?;
            }
            Self::Exchange(sides) => check_sides(shape, sides)?,
            Self::Across(across) => across.check(shape)?,
            Self::Relayed(relayed) => relayed.check(shape)?,
            _ => {}
        }
        // Ranks that share a length all refuse it, whichever of them would hold the bytes.
        let longest = match self {
            Self::Broadcast { bytes, .. } => bytes,
            Self::Gather { bytes, .. } | Self::Scatter { bytes, .. } => {
                bytes.saturating_mul(shape.size)
            }
            _ => self.buffer_lens(shape, false).into_iter().fold(0, usize::max),
        };
        match isize::try_from(longest) {
            Ok(_) => Ok(()),
            Err(_) => Err(error!(Argument, "{self} needs a buffer larger than any can be")),
        }
    }

    /// Bytes in this rank's send buffer and receive buffer, if the arguments pass the
    /// [`check`](Self::check). Being in place means nothing to a rank that has just one buffer.
    #[inline]
    pub fn buffer_lens(self, shape: Shape, in_place: bool) -> [usize; 2] {
        let all = |each: usize| each.saturating_mul(shape.size);
        let own = |lens: &[usize]| lens.get(shape.rank).copied().unwrap_or(0);
        let bytes = |count: usize, of: Operands| count.saturating_mul(of.size);
        let is_root = self.root() == Some(shape.rank);
        let [send, recv] = match self {
            Self::Barrier => return [0, 0],
            Self::Across(across) => return across.buffer_lens(shape),
            Self::Broadcast { bytes, .. } => return if is_root { [bytes, 0] } else { [0, bytes] },
            Self::Gather { bytes: own, .. } | Self::Gatherv { own, .. } if !is_root => {
                return [own, 0];
            }
            Self::Scatter { bytes: own, .. } | Self::Scatterv { own, .. } if !is_root => {
                return [0, own];
            }
            Self::Reduce { count, of, .. } if !is_root => return [bytes(count, of), 0],
            Self::Scatter { bytes, .. } => return [all(bytes), if in_place { 0 } else { bytes }],
            Self::Scatterv { own, lens, .. } => return [sum(lens), if in_place { 0 } else { own }],
            Self::Exchange(sides) => {
                let total =
                    |len: fn(&Side) -> _| sides.iter().map(len).fold(0, usize::saturating_add);
                return [total(|side| side.send_len), total(|side| side.recv_len)];
            }
            Self::Gather { bytes, .. } | Self::Allgather { bytes } => [bytes, all(bytes)],
            Self::Gatherv { lens, .. } | Self::Allgatherv { lens } => [own(lens), sum(lens)],
            Self::Alltoall { bytes } => [all(bytes); 2],
            Self::Alltoallv { recv_lens, .. } if in_place => return [0, sum(recv_lens)],
            Self::Alltoallv { send_lens, recv_lens }
            | Self::Relayed(&Relayed { send_lens, recv_lens, .. }) => {
                [sum(send_lens), sum(recv_lens)]
            }
            Self::Reduce { count, of, .. }
            | Self::Allreduce { count, of }
            | Self::Scan { count, of }
            | Self::Exscan { count, of } => [bytes(count, of); 2],
            Self::ReduceScatterBlock { count, of } => [all(bytes(count, of)), bytes(count, of)],
            Self::ReduceScatter { counts, of } => [bytes(sum(counts), of), bytes(own(counts), of)],
        };
        if in_place { [0, send.max(recv)] } else { [send, recv] }
    }

    /// This rank's schedule, if the arguments pass the [`check`](Self::check).
    ///
    /// Ranks may differ in being in place, except in an alltoall(v). An alltoallv in place goes by
    /// its `recv_lens` alone. A barrier, a broadcast and a neighbour exchange are never in place.
    pub fn schedule(self, shape: Shape, in_place: bool) -> Result<Schedule> {
        self.check(shape)?;
        Ok(algorithms::schedule(self, shape, in_place))
    }

    /// The root, if it has one.
    #[inline(always)]
    pub fn root(self) -> Option<usize> {
        match self {
            Self::Broadcast { root, .. }
            | Self::Gather { root, .. }
            | Self::Gatherv { root, .. }
            | Self::Scatter { root, .. }
            | Self::Scatterv { root, .. }
            | Self::Reduce { root, .. } => Some(root),
            _ => None,
        }
    }

    /// What it reduces, if it is a reduction.
    #[inline(always)]
    pub fn operands(self) -> Option<Operands> {
        match self {
            Self::Reduce { of, .. }
            | Self::Allreduce { of, .. }
            | Self::ReduceScatterBlock { of, .. }
            | Self::ReduceScatter { of, .. }
            | Self::Scan { of, .. }
            | Self::Exscan { of, .. } => Some(of),
            Self::Across(across) => across.operands(),
            _ => None,
        }
    }
}

/// It saturates, and the [check](Collective::check) then refuses it.
pub(crate) fn sum(lens: &[usize]) -> usize {
    lens.iter().copied().fold(0, usize::saturating_add)
}

/// This rank's entry in a list that must have one for each rank.
fn own_of(Shape { rank, size, .. }: Shape, lens: &[usize]) -> Result<usize> {
    match lens.len() {
        given if given == size => Ok(lens[rank]),
        given => Err(error!(Argument, "{size} ranks need a count each, but there are {given}")),
    }
}

fn check_own_block(Shape { rank, .. }: Shape, sent: usize, expected: usize) -> Result<()> {
    if sent != expected {
        return Err(error!(
            Mismatch,
            "rank {rank} sends itself {sent} bytes where it expects {expected}"
        ));
    }
    Ok(())
}

/// Checks that the neighbours exist, and that this rank expects just what it sends to itself.
fn check_sides(Shape { rank, size, .. }: Shape, sides: &[Side]) -> Result<()> {
    let mut neighbours = sides.iter().flat_map(|side| [side.to, side.from]).flatten();
    if let Some(absent) = neighbours.find(|&neighbour| neighbour >= size) {
        return Err(error!(Argument, "there is no neighbour {absent} among {size} ranks"));
    }
    let sent = sides.iter().filter(|side| side.to == Some(rank));
    let expected = sides.iter().filter(|side| side.from == Some(rank));
    let mut unmet = expected.clone().count();
    for (index, side) in sent.clone().enumerate() {
        let tag = side.send_tag;
        let turn = sent.clone().take(index).filter(|earlier| earlier.send_tag == tag).count();
        let room = expected.clone().filter(|other| other.recv_tag == tag).nth(turn);
        let room = room.map(|other| other.recv_len);
        if room != Some(side.send_len) {
            return Err(error!(
                Mismatch,
                "rank {rank} is its own neighbour, and sends itself {} bytes where it expects {}",
                side.send_len,
                room.map_or("nothing".into(), |len| len.to_string())
            ));
        }
        unmet -= 1;
    }
    match unmet {
        0 => Ok(()),
        _ => Err(error!(Mismatch, "rank {rank} expects more blocks from itself than it sends")),
    }
}

/// All that the ranks must agree on. Planning compares these words.
impl fmt::Display for Collective<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Barrier => write!(f, "a barrier"),
            Self::Broadcast { root, bytes } => {
                write!(f, "a broadcast of {bytes} bytes from rank {root}")
            }
            Self::Gather { root, bytes } => {
                write!(f, "a gather of {bytes} bytes a rank to rank {root}")
            }
            Self::Gatherv { root, .. } => write!(f, "a gatherv to rank {root}"),
            Self::Scatter { root, bytes } => {
                write!(f, "a scatter of {bytes} bytes a rank from rank {root}")
            }
            Self::Scatterv { root, .. } => write!(f, "a scatterv from rank {root}"),
            Self::Allgather { bytes } => write!(f, "an allgather of {bytes} bytes a rank"),
            Self::Allgatherv { lens } => write!(f, "an allgatherv of {} bytes", Summary(lens)),
            Self::Alltoall { bytes } => write!(f, "an alltoall of {bytes} bytes a block"),
            Self::Alltoallv { .. } | Self::Relayed(_) => write!(f, "an alltoallv"),
            Self::Reduce { root, count, of } => {
                write!(f, "a reduce of {count} {of} to rank {root}")
            }
            Self::Allreduce { count, of } => write!(f, "an allreduce of {count} {of}"),
            Self::ReduceScatterBlock { count, of } => {
                write!(f, "a reduce-scatter of {count} {of} a rank")
            }
            Self::ReduceScatter { counts, of } => {
                write!(f, "a reduce-scatter of {} {of}", Summary(counts))
            }
            Self::Scan { count, of } => write!(f, "a scan of {count} {of}"),
            Self::Exscan { count, of } => write!(f, "an exscan of {count} {of}"),
            Self::Exchange(_) => write!(f, "a neighbour exchange"),
            Self::Across(across) => write!(f, "{across}"),
        }
    }
}

/// The words that follow a count.
impl fmt::Display for Operands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.commutes { "" } else { " in rank order" };
        write!(f, "elements of {} bytes{order}", self.size)
    }
}

/// A list of lengths in few words: itself if it is short, or else its sum and FNV-1a hash.
struct Summary<'a>(&'a [usize]);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.len() <= 8 {
            return write!(f, "{:?}", self.0);
        }
        let bytes = self.0.iter().flat_map(|&len| (len as u64).to_le_bytes());
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        write!(f, "{} (division {:x})", sum(self.0), bytes.fold(0xcbf2_9ce4_8422_2325, mix))
    }
}
