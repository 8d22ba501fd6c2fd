//! Swapping the byte order of packed data, by a layout's signature.

use super::{Layout, Signature};
use crate::Error;

impl Layout {
    /// Swaps the byte order of `packed`, which is the packed form of some instances from its byte
    /// `offset` on. Fails, changing nothing, unless every element of more than one byte has a
    /// known type, and both ends are [boundaries](Self::boundary).
    ///
    /// ```
    /// use farside_datatype::Layout;
    ///
    /// let fields = [(1, 0, Layout::of::<u16>()), (1, 4, Layout::of::<u32>())];
    /// let mut packed = [1, 2, 3, 4, 5, 6];
    /// Layout::structure(&fields)?.swap_bytes(2, &mut packed)?;
    /// assert_eq!(packed, [4, 3, 2, 1, 6, 5]);
    /// # Ok::<(), farside_datatype::Error>(())
    /// ```
    #[doc(hidden)]
    pub fn swap_bytes(&self, offset: usize, packed: &mut [u8]) -> Result<(), Error> {
        if let size @ 2.. = self.0.signature.widest_opaque() {
            return Err(Error::Opaque { size });
        }
        for offset in [offset, offset.checked_add(packed.len()).ok_or(Error::Overflow)?] {
            if self.boundary(offset) != offset {
                return Err(Error::InsideElement { offset });
            }
        }
        swap(&self.0.signature, offset, packed);
        Ok(())
    }
}

/// `packed` starts at byte `offset` of the stream. Both its ends are boundaries.
fn swap(signature: &Signature, offset: usize, mut packed: &mut [u8]) {
    match signature {
        Signature::Opaque(_) => {}
        Signature::Typed(element) => {
            // Only a pair can be cut in two. The head is then the index of one pair, and the tail
            // is the value of another.
            let size = element.packed_size();
            let (head, rest) = packed.split_at_mut(packed.len().min((size - offset % size) % size));
            let (whole, tail) = rest.split_at_mut(rest.len() - rest.len() % size);
            head.reverse();
            element.swap_packed(whole);
            tail.reverse();
        }
        Signature::Mixed(mixed) => {
            let (first, mut skip) = mixed.seek(offset);
            let mut stretches =
                mixed.stretches[first..].iter().chain(mixed.stretches.iter().cycle());
            while !packed.is_empty() {
                let stretch = stretches.next().expect("the stream is endless");
                let (part, rest) = packed.split_at_mut(packed.len().min(stretch.bytes - skip));
                swap(&stretch.signature, skip, part);
                (packed, skip) = (rest, 0);
            }
        }
    }
}
