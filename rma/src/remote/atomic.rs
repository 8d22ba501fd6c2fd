//! Accumulates, and atomics on one element.

use super::Remote;
use crate::place::{Elements, Place, Sides};
use bytemuck::{bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};
use farside_datatype::{Op, Scalar};
use farside_transport::{Accumulate, Action, Raw, Result, Ticket};

/// All of these are atomic with each other, from whichever ranks they come, and those of one rank
/// take effect in order. See [`Remote::with_atomicity`] and [`Remote::with_ordering`] for other
/// choices. An action is an [`Op`] or an [`Action`].
impl<T: Scalar> Remote<T> {
    #[inline(always)]
    pub(super) fn operation(&self, action: impl Into<Action>) -> Result<Accumulate> {
        Ok(Accumulate::new(T::ELEMENT, action)?.atomicity(self.atomicity).ordering(self.ordering))
    }

    /// Starts an accumulate. A result is laid out as the operand is.
    ///
    /// # Safety
    /// `operand` and `result` must be the bytes of slices of `T`, and must stay valid until the
    /// operation is locally complete. Until then the operand must not change, and the result must
    /// not be used.
    #[inline(always)]
    pub(super) unsafe fn start_at(
        &self,
        action: Action,
        places: (impl Place, impl Place),
        operand: Raw,
        result: Option<Raw>,
    ) -> Result<Ticket> {
        // As a constant, the element settles at compile time whether there is any padding.
        let elements = Elements { element: Some(T::ELEMENT), ..self.elements };
        let (accumulate, sides) =
            (self.operation(action)?, Sides::new::<T>(elements, places, false)?);
        let operand = sides.data::<T>(operand)?;
        let result = result.map(|result| sides.data::<T>(result)).transpose()?;
        let part = sides.part::<T>(elements, result.as_ref().unwrap_or(&operand))?;
        // SAFETY: the operand and the result lie inside the caller's slices, as `Sides::data` has
        // checked, and the caller keeps those valid until the operation is locally complete.
        unsafe { self.bytes.start_accumulate(accumulate, &part, &operand, result.as_ref()) }
    }

    /// Combines `values` into the elements at a place: `x = x op y`. It completes as a
    /// [put](Remote::put) does. An index that is listed twice is updated twice.
    #[inline]
    pub fn accumulate(
        &self,
        to: impl Place,
        values: &[T],
        action: impl Into<Action>,
    ) -> Result<()> {
        self.accumulate_from(to, values, 0, action)
    }

    /// As [`Remote::accumulate`], for those of `values` that `from` selects.
    #[inline(always)]
    pub fn accumulate_from(
        &self,
        to: impl Place,
        values: &[T],
        from: impl Place,
        action: impl Into<Action>,
    ) -> Result<()> {
        let values = Raw::of(cast_slice(values));
        // SAFETY: `values` is borrowed until this call returns, and it first waits for local
        // completion.
        self.settle(unsafe { self.start_at(action.into(), (to, from), values, None) }?)
    }

    /// `x += factor * y` for each `y` of `values`. The product is rounded before it is added.
    pub fn add_scaled(&self, to: impl Place, factor: T, values: &[T]) -> Result<()> {
        let (sum, sides) =
            (self.operation(Op::Sum)?, Sides::new::<T>(self.elements, (to, 0), false)?);
        let data = sides.data::<T>(Raw::of(cast_slice(values)))?;
        let part = sides.part::<T>(self.elements, &data)?;
        // SAFETY: `values` is borrowed until this call returns, and it first waits for local
        // completion.
        self.settle(unsafe { self.bytes.start_scaled(sum, &part, bytes_of(&factor), &data) }?)
    }

    /// As [`Remote::accumulate`], and fills `before` with what the elements held. It has taken
    /// effect on return. With [`Action::Keep`] it is an atomic get, and ignores `values`.
    #[inline]
    pub fn get_accumulate(
        &self,
        at: impl Place,
        values: &[T],
        before: &mut [T],
        action: impl Into<Action>,
    ) -> Result<()> {
        let (values, before) = (Raw::of(cast_slice(values)), Raw::of_mut(cast_slice_mut(before)));
        // SAFETY: `values` and `before` are borrowed until this call returns, and it first waits
        // for local completion.
        let started = unsafe { self.start_at(action.into(), (at, 0), values, Some(before)) };
        self.bytes.transport().complete(started?)
    }

    #[inline(always)]
    fn fetch(&self, index: usize, action: Action, operands: &[T]) -> Result<T> {
        let (accumulate, offset, mut before) =
            (self.operation(action)?, self.offset(index)?, T::zeroed());
        if T::ELEMENT.packed_size() == size_of::<T>() {
            self.bytes.fetch(
                accumulate,
                offset,
                cast_slice(operands),
                bytes_of_mut(&mut before),
            )?;
        } else {
            let (layout, unit) = (farside_datatype::Layout::of::<T>(), accumulate.unit());
            let (mut packed, mut fetched) = ([0; 64], [0; 32]);
            let len = layout.pack_into(operands, operands.len(), &mut packed)?;
            self.bytes.fetch(accumulate, offset, &packed[..len], &mut fetched[..unit])?;
            layout.unpack_from(std::slice::from_mut(&mut before), 1, &fetched)?;
        }
        Ok(before)
    }

    /// Combines `value` into the element at `index`, and returns what it held.
    #[inline]
    pub fn fetch_op(&self, index: usize, value: T, action: impl Into<Action>) -> Result<T> {
        match action.into() {
            Action::Keep => self.load(index),
            action => self.fetch(index, action, &[value]),
        }
    }

    /// Adds to the element at `index`, and returns what it held. Integers wrap.
    #[inline]
    pub fn fetch_add(&self, index: usize, value: T) -> Result<T> {
        self.fetch(index, Op::Sum.into(), &[value])
    }

    /// The element at `index`, read atomically.
    #[inline]
    pub fn load(&self, index: usize) -> Result<T> {
        self.fetch(index, Action::Keep, &[])
    }

    /// Stores `value` in the element at `index`, and returns what it held.
    #[inline]
    pub fn swap(&self, index: usize, value: T) -> Result<T> {
        self.fetch(index, Action::Replace, &[value])
    }

    /// Stores `new` if the element at `index` has the bits of `expected`. Returns what it held.
    #[inline]
    pub fn compare_swap(&self, index: usize, expected: T, new: T) -> Result<T> {
        self.fetch(index, Action::CompareSwap, &[new, expected])
    }
}
