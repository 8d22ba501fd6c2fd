//! What one rank does in one run of a collective.
//!
//! A schedule is a list of steps, each of which waits only for earlier ones. A step works through
//! its bytes in segments, so a schedule does not grow with the count, and a step can follow another
//! segment by segment.
//!
//! The n-th send to a peer with some tag meets that peer's n-th receive or fold from this rank
//! with that tag, and both have the same length. Such a pair is an *edge*. What a schedule may
//! assume of an edge:
//!
//! - Up to [`SLOT_MAX`] bytes, a send finishes whatever step the receiver is at, once the receiver
//!   has started that run.
//! - Past that, or if the schedule is [frugal](Schedule::frugal), a segment of a send may finish
//!   only once the receiving step has taken it.

mod builder;
mod hazards;

pub use builder::{Builder, Bytes};

/// A list that seldom has more than two entries.
pub type Few<T> = smallvec::SmallVec<[T; 2]>;

/// The longest edge that goes through a standing slot, in bytes.
pub const SLOT_MAX: usize = 4096;

/// How many segments of a stream or an edge are in memory at once, at most.
pub const WINDOW: usize = 2;

/// One of a collective's buffers. The caller's two are seen packed, whatever their layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Buffer {
    /// The input, which a schedule only reads.
    Send,
    /// The result, which a schedule may also use for partial results.
    Recv,
    /// The one at this index of [`Schedule::scratch`].
    Scratch(usize),
}

/// Memory that the executor provides. It holds nothing from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scratch {
    /// How many bytes steps may address.
    pub len: usize,
    /// Whether its segments take turns in a [window](Schedule::window). Every place in a stream
    /// has offset 0, and the first step that writes it is [`trailed_by`](Step::trailed_by) the rest.
    pub is_stream: bool,
}

/// Where a step's bytes start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// In which buffer.
    pub buffer: Buffer,
    /// How many bytes into it.
    pub offset: usize,
}

/// The other end of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Its rank in the team: never this rank's own.
    pub rank: usize,
    /// Tells apart edges between the same two ranks.
    pub tag: u32,
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Sends bytes.
    Send {
        /// The receiver.
        to: Peer,
        /// The source.
        from: Place,
    },
    /// Receives bytes.
    Recv {
        /// The sender.
        from: Peer,
        /// The destination.
        into: Place,
    },
    /// Receives elements and reduces them with this rank's own.
    Fold {
        /// The sender.
        from: Peer,
        /// The other operand: either `into` itself, or apart from it.
        with: Place,
        /// The destination.
        into: Place,
        /// Whether the received elements are the left operand.
        theirs_first: bool,
    },
    /// Reduces elements within this rank.
    Combine {
        /// The left operand.
        left: Place,
        /// The right operand.
        right: Place,
        /// The destination. Each operand is either this itself, or apart from it.
        into: Place,
    },
    /// Copies bytes within this rank, between places that do not overlap.
    Copy {
        /// The source.
        from: Place,
        /// The destination.
        into: Place,
    },
}

impl Action {
    /// The places in this rank's memory that it reads or writes.
    pub fn places(self) -> impl Iterator<Item = Place> {
        let places = match self {
            Self::Send { from: only, .. } | Self::Recv { into: only, .. } => {
                [Some(only), None, None]
            }
            Self::Fold { with: from, into, .. } | Self::Copy { from, into } => {
                [Some(from), Some(into), None]
            }
            Self::Combine { left, right, into } => [left, right, into].map(Some),
        };
        places.into_iter().flatten()
    }
}

/// A step's wait for an earlier one of the same run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct After {
    /// The earlier step's index.
    pub step: usize,
    /// Whether segment k waits only for that step's segment k (or for all of it, if it has fewer).
    /// Otherwise every segment waits for all of it.
    pub by_segment: bool,
}

/// One transfer, reduction or copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// What it does.
    pub action: Action,
    /// To how many bytes. With none, an edge still carries the news that its sender got this far.
    pub len: usize,
    /// What it waits for.
    pub after: Few<After>,
    /// Later steps that it leads by at most a [window](Schedule::window) of w segments: its segment
    /// k + w waits for their segment k (or for all of a step that has fewer).
    pub trailed_by: Few<usize>,
}

/// One rank's part in a collective.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The algorithm's name.
    pub algorithm: &'static str,
    /// The steps. Each waits only for earlier ones.
    pub steps: Vec<Step>,
    /// Bytes in a segment: whole elements, at least [`SLOT_MAX`], and the same on every rank.
    pub segment: usize,
    /// Bytes in the send buffer.
    pub send_len: usize,
    /// Bytes in the receive buffer.
    pub recv_len: usize,
    /// The other buffers.
    pub scratch: Vec<Scratch>,
    /// Whether no rank can finish a run before all have started it. The same on every rank.
    pub synchronizing: bool,
    /// Whether it gives up speed for memory: it has one stream, which several blocks may use in
    /// turn, with a window of one segment, and no edge has slots. The same on every rank.
    pub frugal: bool,
}

impl Schedule {
    /// How many segments of a stream are in memory at once.
    #[inline]
    pub fn window(&self) -> usize {
        if self.frugal { 1 } else { WINDOW }
    }

    /// Whether an edge of `len` bytes is sent whatever step its receiver is at.
    #[inline]
    pub fn is_short(&self, len: usize) -> bool {
        len <= SLOT_MAX && !self.frugal
    }

    /// The bytes of memory that a scratch buffer takes.
    #[inline]
    pub fn room(&self, Scratch { len, is_stream }: Scratch) -> usize {
        if is_stream { len.min(self.segment.saturating_mul(self.window())) } else { len }
    }

    /// The same for each of its scratch buffers.
    pub fn rooms(&self) -> impl Iterator<Item = usize> {
        self.scratch.iter().map(|&it| self.room(it))
    }

    /// The most bytes that an executor needs for it, beside the caller's buffers and the slots: its
    /// scratch, room to stage or land each long edge, and a window of segments for packing.
    pub fn memory_bound(&self) -> usize {
        let may_need_room = |step: &&Step| match step.action {
            Action::Copy { .. } | Action::Combine { .. } => false,
            Action::Send { from: place, .. } | Action::Recv { into: place, .. } if self.frugal => {
                !matches!(place.buffer, Buffer::Scratch(_))
            }
            _ => !self.is_short(step.len),
        };
        let edges = self.steps.iter().filter(may_need_room);
        let edges = edges.map(|step| step.len.min(self.segment.saturating_mul(WINDOW)));
        let packing = self.segment.saturating_mul(self.window());
        self.rooms().chain(edges).fold(packing, usize::saturating_add)
    }
}
