//! The collectives that a team can plan, and the checks of their arguments.

use crate::algorithms::{self, Shape, Side};
use crate::schedule::Schedule;
use farside_datatype::{Element, Kernel, Op};
use farside_transport::{Result, error};
use std::fmt;

/// A collective with its arguments. All ranks of a team must give the same, but for their sides.
#[derive(Clone, Copy, Debug)]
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
    /// This rank's schedule, and the kernel for its folds.
    pub(crate) fn schedule(self, shape: Shape) -> Result<(Schedule, Option<Kernel>)> {
        let fits = |bytes: Option<usize>| {
            let bytes = bytes.filter(|&bytes| isize::try_from(bytes).is_ok());
            bytes.ok_or_else(|| error!(Argument, "{self} needs a buffer larger than any can be"))
        };
        Ok(match self {
            Self::Barrier => (algorithms::barrier(shape), None),
            Self::Broadcast { root, .. } if root >= shape.size => {
                let size = shape.size;
                return Err(error!(Argument, "there is no root {root} among {size} ranks"));
            }
            Self::Broadcast { root, bytes } => {
                (algorithms::broadcast(shape, root, fits(Some(bytes))?), None)
            }
            Self::Allgather { bytes } => {
                fits(bytes.checked_mul(shape.size))?;
                (algorithms::allgather(shape, bytes), None)
            }
            Self::Allreduce { count, element, op } => {
                fits(count.checked_mul(element.size()))?;
                let kernel = Kernel::new(element, op).map_err(|e| error!(Argument, "{e}"))?;
                (algorithms::allreduce(shape, count, element.size()), Some(kernel))
            }
            Self::Exchange(sides) => {
                let longest = sides.iter().map(|side| side.send_len.max(side.recv_len));
                fits(longest.into_iter().try_fold(0, usize::checked_add))?;
                (algorithms::exchange(shape, sides), None)
            }
        })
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
