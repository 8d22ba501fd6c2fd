//! Reduction kernels: `out[i] = left[i] op right[i]`.
//!
//! `arithmetic` says what an operation does to two values, `sweep` is the one loop over buffers,
//! `isa` compiles that loop for each instruction set, and `select` picks one. `rounding`
//! makes results the same on every thread.
//!
//! Invariant: a [`Kernel`] exists only for an instruction set that this processor has.

mod arithmetic;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod converted;
mod isa;
mod rounding;
mod select;
mod shared;
mod short_float;
mod sweep;
#[cfg(target_arch = "x86_64")]
mod x87;

use std::{fmt, ptr};

pub use self::isa::Isa;
use self::isa::Sweep;
use self::rounding::DefaultMode;
pub use self::rounding::add_floats;
use self::select::select;
use crate::{Element, Error, Op, Scalar};

/// One operation on one element type, compiled for one instruction set.
#[derive(Clone, Copy)]
pub struct Kernel {
    once: Sweep,
    twice: Sweep,
    element: Element,
    op: Op,
    isa: Isa,
    /// Whether the thread's floating-point mode could change a result.
    has_floats: bool,
}

impl Kernel {
    /// The fastest kernel that this processor can run. Fails unless [`Op`] says that the operation
    /// works on the element.
    pub fn new(element: Element, op: Op) -> Result<Self, Error> {
        Self::with_isa(element, op, Isa::best())
    }

    /// Like [`new`](Self::new), for a given instruction set. Also fails if the processor lacks it.
    pub fn with_isa(element: Element, op: Op, isa: Isa) -> Result<Self, Error> {
        let [once, twice] = select(element, op, isa).ok_or(Error::Undefined { element, op })?;
        if !isa.is_available() {
            return Err(Error::Unavailable(isa));
        }
        Ok(Self { once, twice, element, op, isa, has_floats: rounding::has_floats(element) })
    }

    /// The type of the values that it combines.
    #[inline]
    pub fn element(&self) -> Element {
        self.element
    }

    /// How it combines them.
    #[inline]
    pub fn op(&self) -> Op {
        self.op
    }

    /// The instructions that it uses.
    #[inline]
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Sets `out[i] = left[i] op right[i]`. Fails unless the slices are equally long, and hold the
    /// kernel's element.
    pub fn combine<T: Scalar>(&self, left: &[T], right: &[T], out: &mut [T]) -> Result<(), Error> {
        let (left, right) = (self.operand(left, out.len())?, self.operand(right, out.len())?);
        let bytes = size_of_val(out);
        // SAFETY: all three hold `bytes` of whole elements, and `out` is borrowed exclusively.
        unsafe { self.apply(left, right, out.as_mut_ptr().cast(), bytes) };
        Ok(())
    }

    /// Sets `total[i] = total[i] op values[i]`. Fails as [`combine`](Self::combine) does.
    pub fn accumulate<T: Scalar>(&self, total: &mut [T], values: &[T]) -> Result<(), Error> {
        let values = self.operand(values, total.len())?;
        let bytes = size_of_val(total);
        let total = total.as_mut_ptr().cast::<u8>();
        // SAFETY: both hold `bytes` of whole elements. The result is exactly the left operand,
        // and is borrowed exclusively, so it is apart from the right.
        unsafe { self.apply(total, values, total, bytes) };
        Ok(())
    }

    /// Sets `out[i] = left[i] op right[i]` over `bytes` bytes. No pointer needs any alignment.
    ///
    /// # Safety
    ///
    /// - `bytes` is a multiple of the element's size.
    /// - `left` and `right` are valid for reading `bytes` initialized bytes, and `out` for writing
    ///   as many. During the call nothing else, be it a thread, a peer or a device, writes any of
    ///   them or reads `out`.
    /// - `out` is either equal to an operand or apart from it: it overlaps neither in part.
    #[inline(always)]
    pub unsafe fn apply(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        debug_assert!(bytes.is_multiple_of(self.element.size()), "{bytes} bytes for {self:?}");
        let _mode = self.has_floats.then(DefaultMode::enter);
        // SAFETY: the caller vouches for the buffers, and `with_isa` for the processor. This loop
        // does not use its `copy`.
        unsafe { (self.once)(left, right, out, ptr::null_mut(), bytes) }
    }

    /// Like [`apply`](Self::apply), but stores each result to both `out` and `copy`, in one pass.
    ///
    /// # Safety
    ///
    /// The four must be valid for `bytes`, a whole number of elements, and this call's alone where it
    /// writes. `out` must be equal to an operand or apart from it, and `copy` apart from all three.
    #[inline]
    pub unsafe fn apply_twice(
        &self,
        left: *const u8,
        right: *const u8,
        out: *mut u8,
        copy: *mut u8,
        bytes: usize,
    ) {
        debug_assert!(bytes.is_multiple_of(self.element.size()), "{bytes} bytes for {self:?}");
        let _mode = self.has_floats.then(DefaultMode::enter);
        // SAFETY: the caller vouches for the buffers, and `with_isa` for the processor.
        unsafe { (self.twice)(left, right, out, copy, bytes) }
    }

    /// The address of `values`, if they are fit to reduce into `out` of this kernel's elements.
    fn operand<T: Scalar>(&self, values: &[T], out: usize) -> Result<*const u8, Error> {
        if T::ELEMENT != self.element {
            return Err(Error::WrongElement { kernel: self.element, given: T::ELEMENT });
        }
        if values.len() != out {
            return Err(Error::Length { operand: values.len(), out });
        }
        Ok(values.as_ptr().cast())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} of {}, {})", self.op, self.element, self.isa)
    }
}
