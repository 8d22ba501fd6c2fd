//! The origin's values, packed, scaled and swapped as the target needs them.

use super::{Accumulate, ELEMENT_MAX};
use crate::{Data, Raw, Result, error};
use farside_datatype::{Element, Kernel, Op};

/// The most operand that is multiplied at once.
const FACTORS: usize = 256;

/// One side of an accumulate, which borrows nothing.
#[derive(Clone)]
pub(crate) struct Operand {
    pub data: Data,
    scale: Option<Box<Scale>>,
    /// Its element, if it goes to a region of the other byte order.
    swap: Option<Element>,
}

#[derive(Clone)]
struct Scale {
    product: &'static Kernel,
    /// The factor, over and over.
    factors: [u8; FACTORS],
}

impl From<Data> for Operand {
    #[inline]
    fn from(data: Data) -> Self {
        Self { data, scale: None, swap: None }
    }
}

impl Operand {
    /// Each `element` of `data`, times the one in `factor`.
    pub fn scaled(data: Data, element: Element, factor: &[u8]) -> Result<Self> {
        const { assert!(FACTORS.is_multiple_of(ELEMENT_MAX)) };
        let (len, size) = (factor.len(), element.size());
        if len != size {
            return Err(error!(Mismatch, "the factor has {len} bytes, but a {element} has {size}"));
        }
        let factors = std::array::from_fn(|at| factor[at % size]);
        let scale = Scale { product: Kernel::shared(element, Op::Prod)?, factors };
        Ok(Self { data, scale: Some(Box::new(scale)), swap: None })
    }

    /// The same values of `element`, in the other byte order.
    pub fn swapped(self, element: Element) -> Self {
        Self { swap: Some(element), ..self }
    }

    /// The bytes, if they can be used where they are.
    #[inline]
    pub fn in_place(&self) -> Option<Raw> {
        self.data.contiguous().filter(|_| self.is_plain())
    }

    /// Whether its values are those of its data.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.scale.is_none() && self.swap.is_none()
    }

    /// Fills `out` with whole elements, from packed byte `offset` on.
    ///
    /// # Safety
    /// The data must be valid for reads, and `out` for writes and the caller's alone.
    pub unsafe fn fill(&self, offset: usize, out: Raw) {
        // SAFETY: the caller keeps the data readable, and `out` writable and to itself. Each
        // product takes whole elements that are in `out`.
        unsafe {
            self.data.pack(offset, out);
            if let Some(Scale { product, factors }) = self.scale.as_deref() {
                for part in (0..out.len()).step_by(FACTORS).map(|at| out.skip(at).take(FACTORS)) {
                    product.apply(factors.as_ptr(), part.ptr(), part.ptr(), part.len());
                }
            }
            if let Some(element) = self.swap {
                element.swap_packed(std::slice::from_raw_parts_mut(out.ptr(), out.len()));
            }
        }
    }

    /// The operand of `len` packed bytes of target from `offset` on: in place, or else in `room`.
    ///
    /// # Safety
    /// The data must be valid for reads, and `room` for writes and the caller's alone.
    #[inline]
    pub unsafe fn view(
        &self,
        accumulate: &Accumulate,
        offset: usize,
        len: usize,
        room: Raw,
    ) -> Raw {
        let (offset, len) = (accumulate.operand_len(offset), accumulate.operand_len(len));
        self.in_place().map(|bytes| bytes.slice(offset, len)).unwrap_or_else(|| {
            // SAFETY: the caller keeps the data readable, and `room` writable and to itself.
            unsafe { self.fill(offset, room.slice(0, len)) };
            room.take(len)
        })
    }
}
