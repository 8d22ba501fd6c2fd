//! One rank's arguments to a collective, apart from its buffers.

use crate::algorithms::Shape;
use crate::schedule::Schedule;
use crate::{Collective, Reducer, View};
use farside_transport::{Error, Result, error};
use std::fmt;
use std::ops::Range;

/// A collective as this rank calls it.
#[derive(Clone)]
pub struct Call<'a> {
    /// Which collective, and its sizes.
    pub collective: Collective<'a>,
    /// Whether this rank's input is in its receive buffer, as [`Collective`] describes.
    pub in_place: bool,
    /// Present exactly in a reduction. Its operands must equal the collective's.
    pub reducer: Option<Reducer>,
}

/// Not in place, and with nothing to reduce.
impl<'a> From<Collective<'a>> for Call<'a> {
    #[inline]
    fn from(collective: Collective<'a>) -> Self {
        Self { collective, in_place: false, reducer: None }
    }
}

impl Call<'_> {
    /// Checks the arguments, and returns the packed sizes of the send and the receive buffer.
    #[inline(always)]
    pub fn buffer_lens(&self, shape: Shape) -> Result<[usize; 2]> {
        debug_assert_eq!(self.collective.operands(), self.reducer.as_ref().map(Reducer::operands));
        self.collective.check(shape)?;
        Ok(self.collective.buffer_lens(shape, self.in_place))
    }

    /// Checks the arguments, and that the buffers are as long as they need.
    #[inline(always)]
    pub(crate) fn check(&self, shape: Shape, views: [&View; 2]) -> Result<()> {
        self.check_lens(self.buffer_lens(shape)?, views)
    }

    /// Checks that the buffers have the lengths that [`Call::buffer_lens`] gave.
    #[inline(always)]
    pub(crate) fn check_lens(
        &self,
        [send_len, recv_len]: [usize; 2],
        [send, recv]: [&View; 2],
    ) -> Result<()> {
        match [send.size(), recv.size()] {
            given if given == [send_len, recv_len] => Ok(()),
            [given, _] if given != send_len => Err(self.wrong_length("send", send_len, given)),
            [_, given] => Err(self.wrong_length("receive", recv_len, given)),
        }
    }

    #[cold]
    fn wrong_length(&self, way: &str, due: usize, given: usize) -> Error {
        error!(Argument, "{self} needs a {way} buffer of {due} bytes on this rank, not {given}")
    }

    /// This rank's schedule.
    pub(crate) fn schedule(&self, shape: Shape) -> Result<Schedule> {
        let reducer = self.reducer.as_ref();
        assert_eq!(self.collective.operands(), reducer.map(Reducer::operands), "a call's reducer");
        reducer.map_or(Ok(()), Reducer::check)?;
        self.collective.schedule(shape, self.in_place)
    }

    /// The bytes of the receive buffer that are input. The arguments must have been checked.
    #[inline(always)]
    pub(crate) fn input(&self, shape: Shape) -> Range<usize> {
        let rank = shape.rank;
        let (start, len) = match self.collective {
            _ if !self.in_place || self.collective.buffer_lens(shape, true)[0] > 0 => (0, 0),
            _ if self.collective.root().is_some_and(|root| root != rank) => (0, 0),
            Collective::Gather { bytes, .. } | Collective::Allgather { bytes } => {
                (rank * bytes, bytes)
            }
            Collective::Gatherv { lens, .. } | Collective::Allgatherv { lens } => {
                (lens[..rank].iter().sum(), lens[rank])
            }
            _ => (0, self.collective.buffer_lens(shape, true)[1]),
        };
        start..start + len
    }
}

/// Prints everything that the ranks must agree on.
impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.collective)?;
        self.reducer.iter().try_for_each(|reducer| write!(f, ", by {reducer}"))
    }
}
