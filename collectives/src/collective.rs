//! The collectives that a team can plan, and the checks of their arguments.

use crate::algorithms::{self, Shape, Side};
use crate::schedule::Schedule;
use farside_datatype::{Element, Kernel, Op};
use farside_transport::{Result, error};
use std::fmt;

/// A collective with its arguments. All ranks of a team must give the same, but for their sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective<'a> {
    /// No rank finishes before all have started.
    Barrier,
    /// The root's send buffer goes to every other rank's receive buffer.
    Broadcast {
        /// The rank that has the data.
        root: usize,
        /// Its size.
        bytes: usize,
    },
    /// Every rank receives every rank's send buffer, in order of rank.
    Allgather {
        /// The size of one rank's part.
        bytes: usize,
    },
    /// Every rank receives the same reduction of all send buffers.
    Allreduce {
        /// How many elements.
        count: usize,
        /// Of what type.
        element: Element,
        /// Combined how.
        op: Op,
    },
    /// Each side's block goes to its neighbour. See [`algorithms::exchange`].
    Exchange(&'a [Side]),
}

impl Collective<'_> {
    /// Checks the arguments, and returns the kernel for the folds.
    #[inline]
    pub(crate) fn check(self, shape: Shape) -> Result<Option<Kernel>> {
        let (longest, kernel) = match self {
            Self::Barrier => (Some(0), None),
            Self::Broadcast { root, .. } if root >= shape.size => {
                let size = shape.size;
                return Err(error!(Argument, "there is no root {root} among {size} ranks"));
            }
            Self::Broadcast { bytes, .. } => (Some(bytes), None),
            Self::Allgather { bytes } => (bytes.checked_mul(shape.size), None),
            Self::Allreduce { count, element, op } => {
                let kernel = Kernel::new(element, op).map_err(|e| error!(Argument, "{e}"))?;
                (count.checked_mul(element.size()), Some(kernel))
            }
            Self::Exchange(sides) => {
                check_sides(shape, sides)?;
                let mut longest = sides.iter().map(|side| side.send_len.max(side.recv_len));
                (longest.try_fold(0, usize::checked_add), None)
            }
        };
        match longest.map(isize::try_from) {
            Some(Ok(_)) => Ok(kernel),
            _ => Err(error!(Argument, "{self} needs a buffer larger than any can be")),
        }
    }

    /// This rank's schedule, and the kernel for its folds.
    pub(crate) fn schedule(self, shape: Shape) -> Result<(Schedule, Option<Kernel>)> {
        let kernel = self.check(shape)?;
        let schedule = match self {
            Self::Barrier => algorithms::barrier(shape),
            Self::Broadcast { root, bytes } => algorithms::broadcast(shape, root, bytes),
            Self::Allgather { bytes } => algorithms::allgather(shape, bytes),
            Self::Allreduce { count, element, .. } => {
                algorithms::allreduce(shape, count, element.size())
            }
            Self::Exchange(sides) => algorithms::exchange(shape, sides),
        };
        Ok((schedule, kernel))
    }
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
        match self {
            Self::Barrier => write!(f, "a barrier"),
            Self::Broadcast { root, bytes } => {
                write!(f, "a broadcast of {bytes} bytes from rank {root}")
            }
            Self::Allgather { bytes } => write!(f, "an allgather of {bytes} bytes a rank"),
            Self::Allreduce { count, element, op } => {
                write!(f, "an allreduce of {count} {element} by {op:?}")
            }
            Self::Exchange(_) => write!(f, "a neighbour exchange"),
        }
    }
}
