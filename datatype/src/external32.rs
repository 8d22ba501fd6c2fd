//! external32, MPI's portable representation (MPI 5.0, section 14.5.2). It is big-endian, and every
//! type has a fixed width.
//!
//! Invariant: converting an integer keeps its value or gives an error. It is never truncated.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use crate::{Element, Error, F80, F128};

/// The conversion of one element type to and from external32.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    native: Element,
    external: Element,
}

impl Conversion {
    /// The conversion for a type that is equally wide in external32. [`F80`] becomes [`F128`],
    /// which holds it exactly.
    pub fn same_width(native: Element) -> Self {
        let external = match native {
            Element::F80 => Element::F128,
            Element::ComplexF80 => Element::ComplexF128,
            Element::F80I32 => Element::F128I32,
            _ => native,
        };
        Self { native, external }
    }

    /// The conversion for a type that is half as wide in external32, such as C's `long` and
    /// `wchar_t`.
    ///
    /// # Panics
    ///
    /// If `native` is not `I64`, `U64`, `U32` or `I64I32`.
    pub fn half_width(native: Element) -> Self {
        let external = match native {
            Element::I64 => Element::I32,
            Element::U64 => Element::U32,
            Element::U32 => Element::U16,
            Element::I64I32 => Element::I32I32,
            _ => panic!("external32 does not narrow {native}"),
        };
        Self { native, external }
    }

    /// The size of one value in external32, in bytes.
    pub fn size(self) -> usize {
        self.external.packed_size()
    }

    /// Appends to `out` the representation of `packed`, which holds whole packed values. Fails on an
    /// integer that is too wide for it.
    pub fn encode(self, packed: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        let start = out.len();
        convert(self.native, self.external, packed, out)?;
        self.swap(&mut out[start..]);
        Ok(())
    }

    /// Appends to `out` the packed native values that `external` represents. It overwrites
    /// `external` as it works. An [`F128`] is rounded to the nearest [`F80`].
    pub fn decode(self, external: &mut [u8], out: &mut Vec<u8>) -> Result<(), Error> {
        self.swap(external);
        convert(self.external, self.native, external, out)
    }

    fn swap(self, external: &mut [u8]) {
        if cfg!(target_endian = "little") {
            self.external.swap_packed(external);
        }
    }
}

fn convert(from: Element, to: Element, values: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
    use Element as E;
    match (from.real(), to.real(), from.pair().zip(to.pair())) {
        _ if from == to => out.extend(values),
        (.., Some(((value, _), (to, _)))) => {
            for pair in values.chunks_exact(from.packed_size()) {
                convert(value, to, &pair[..value.size()], out)?;
                out.extend(&pair[value.size()..]);
            }
        }
        (E::I64, E::I32, _) => each(values, out, resize::<i64, i32>)?,
        (E::I32, E::I64, _) => each(values, out, resize::<i32, i64>)?,
        (E::U64, E::U32, _) => each(values, out, resize::<u64, u32>)?,
        (E::U32, E::U64, _) => each(values, out, resize::<u32, u64>)?,
        (E::U32, E::U16, _) => each(values, out, resize::<u32, u16>)?,
        (E::U16, E::U32, _) => each(values, out, resize::<u16, u32>)?,
        (E::F80, E::F128, _) => each(values, out, |value: F80| Ok(F128::from(value)))?,
        (E::F128, E::F80, _) => each(values, out, |value| Ok(F80::nearest(value)))?,
        _ => unreachable!("no conversion is from {from} to {to}"),
    }
    Ok(())
}

fn each<A: Pod, B: Pod>(
    values: &[u8],
    out: &mut Vec<u8>,
    change: impl Fn(A) -> Result<B, Error>,
) -> Result<(), Error> {
    for value in values.chunks_exact(size_of::<A>()) {
        out.extend(bytes_of(&change(pod_read_unaligned(value))?));
    }
    Ok(())
}

fn resize<A: Into<i128> + Copy, B: TryFrom<A>>(value: A) -> Result<B, Error> {
    value.try_into().or(Err(Error::too_wide::<B>(value)))
}
