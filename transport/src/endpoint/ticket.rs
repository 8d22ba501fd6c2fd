//! What an operation returns: a number to compare with one of its endpoint's counters.

use super::EndpointId;

/// Stands for an operation that was started. Dropping it has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    /// The endpoint and the stage. Two whole words travel in registers; mixed fields stall the CPU.
    place: usize,
    number: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    /// The lane has taken the work.
    Sent,
    /// The lane has reported it complete.
    Completed,
    /// The peer's reply is in place.
    Answered,
}

impl Ticket {
    /// An operation that is complete.
    pub const DONE: Self = Self { place: 0, number: 0 };

    #[inline]
    pub(super) fn new(endpoint: EndpointId, stage: Stage, number: u64) -> Self {
        Self { place: endpoint << 2 | stage as usize, number }
    }

    /// That of work which the lane has taken in full.
    #[inline(always)]
    pub(super) fn for_sent(endpoint: EndpointId, stage: Stage, number: u64) -> Self {
        match stage {
            Stage::Sent => Self::DONE,
            stage => Self::new(endpoint, stage, number),
        }
    }

    /// A [proxy](super::proxy) has the stage after the last.
    pub(super) fn proxy(endpoint: EndpointId, number: u64) -> Self {
        Self { place: endpoint << 2 | 3, number }
    }

    #[inline]
    pub(crate) fn number(self) -> u64 {
        self.number
    }

    /// The endpoint, and the stage as an index.
    #[inline]
    pub(crate) fn place(self) -> (EndpointId, usize) {
        (self.place >> 2, self.place & 3)
    }

    /// Whether the operation was complete when this was issued.
    #[inline]
    pub(crate) fn was_instant(self) -> bool {
        self.number == 0
    }
}
