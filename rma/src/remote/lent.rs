//! Operations on memory that the caller keeps alive, and that may have gaps.

use super::Remote;
use crate::place::{Place, Sides};
use bytemuck::Pod;
use farside_datatype::Scalar;
use farside_transport::{Action, Completion, Data, Flight, Part, Result, Ticket, Transport, error};

/// An operation that has started, and the worker that completes it.
pub type Lent<'a> = (&'a Transport, Flight);

#[doc(hidden)]
impl<T: Pod> Remote<T> {
    /// Runs `start` with the two sides of an operation on `local`, which holds whole elements.
    #[inline(always)]
    fn lend(
        &self,
        (place, local): (impl Place, Data),
        (is_copy, completion): (bool, Completion),
        start: impl FnOnce(&Part<'_>, &Data) -> Result<Ticket>,
    ) -> Result<Lent<'_>> {
        let sides = Sides::new::<T>(self.elements, (place, 0), is_copy)?;
        let data = match local.into_contiguous() {
            Ok(bytes) => sides.data::<T>(bytes)?,
            Err(_) if sides.omits_padding() => {
                return Err(error!(Argument, "pairs with padding need a buffer without gaps here"));
            }
            Err(gapped) => gapped,
        };
        let ticket = start(&sides.part::<T>(self.elements, &data)?, &data)?;
        // If this fails, the job has, and nothing uses the memory any more.
        Ok((self.bytes.transport(), self.bytes.flight(ticket, completion)?))
    }

    /// Starts a put.
    ///
    /// # Safety
    /// `values` must hold whole elements, and stay valid and unchanged until the flight is over.
    #[inline]
    pub unsafe fn put_lent(&self, to: impl Place, values: Data) -> Result<Lent<'_>> {
        // SAFETY: the data lies in `values`, which the caller keeps until the flight is over.
        self.lend((to, values), (true, self.completion), |part, data| unsafe {
            self.bytes.start_put(part, data)
        })
    }

    /// Starts a get.
    ///
    /// # Safety
    /// `into` must hold whole elements, and stay valid for writes and unused until the flight is over.
    #[inline]
    pub unsafe fn get_lent(&self, from: impl Place, into: Data) -> Result<Lent<'_>> {
        // SAFETY: the data lies in `into`, which the caller keeps until the flight is over.
        self.lend((from, into), (true, Completion::Local), |part, data| unsafe {
            self.bytes.start_get(part, data)
        })
    }

    /// Starts an accumulate.
    ///
    /// # Safety
    /// `values` must hold whole elements, and stay valid and unchanged until the flight is over.
    #[inline]
    pub unsafe fn accumulate_lent(
        &self,
        to: impl Place,
        values: Data,
        action: Action,
    ) -> Result<Lent<'_>>
    where
        T: Scalar,
    {
        let accumulate = self.operation(action)?;
        // SAFETY: the data lies in `values`, which the caller keeps until the flight is over.
        self.lend((to, values), (false, self.completion), |part, data| unsafe {
            self.bytes.start_accumulate(accumulate, part, data, None)
        })
    }
}
