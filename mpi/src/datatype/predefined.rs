//! The predefined datatypes, on a 64-bit Linux with Fortran's usual default kinds.

use super::{Datatype, New};
use crate::abi::*;
use crate::error::Result;
use crate::handle::Handle;
use farside_datatype::Element::{self, *};
use farside_datatype::external32::Conversion;
use farside_ffi::table::CHUNK;
use std::ffi::c_int;

/// Whether C's `long double` is the x87's format. Elsewhere it is IEEE's 128 bits.
const X87: bool = cfg!(target_arch = "x86_64");

/// What a predefined datatype holds.
#[derive(Clone, Copy)]
pub struct Basic {
    pub name: &'static str,
    pub element: Element,
    /// Text and packed bytes are only moved.
    pub is_number: bool,
    pub external: Conversion,
}

const fn name_and_element(handle: usize) -> Option<(&'static str, Element)> {
    macro_rules! table {
        ($($($name:ident)|+ => $element:expr;)*) => {
            match handle {
                $($($name => (stringify!($name), $element),)+)*
                _ => return None,
            }
        };
    }
    let long_double_complex = if X87 { ComplexF80 } else { ComplexF128 };
    Some(table! {
        MPI_CHAR => if std::ffi::c_char::MIN == 0 { U8 } else { I8 };
        MPI_SIGNED_CHAR | MPI_INT8_T | MPI_INTEGER1 | MPI_LOGICAL1 => I8;
        MPI_BYTE | MPI_UNSIGNED_CHAR | MPI_UINT8_T | MPI_PACKED | MPI_CHARACTER => U8;
        MPI_C_BOOL | MPI_CXX_BOOL => Bool;
        MPI_SHORT | MPI_INT16_T | MPI_INTEGER2 | MPI_LOGICAL2 => I16;
        MPI_UNSIGNED_SHORT | MPI_UINT16_T => U16;
        MPI_INT | MPI_INT32_T | MPI_INTEGER | MPI_INTEGER4 | MPI_LOGICAL | MPI_LOGICAL4 => I32;
        MPI_UNSIGNED | MPI_UINT32_T | MPI_WCHAR => U32;
        MPI_LONG | MPI_LONG_LONG | MPI_INT64_T | MPI_INTEGER8 | MPI_LOGICAL8 => I64;
        MPI_AINT | MPI_COUNT | MPI_OFFSET => I64;
        MPI_UNSIGNED_LONG | MPI_UNSIGNED_LONG_LONG | MPI_UINT64_T => U64;
        MPI_INTEGER16 | MPI_LOGICAL16 => I128;
        MPI_REAL2 | MPIX_C_FLOAT16 => F16;
        MPIX_BFLOAT16 => Bf16;
        MPI_FLOAT | MPI_REAL | MPI_REAL4 => F32;
        MPI_DOUBLE | MPI_DOUBLE_PRECISION | MPI_REAL8 => F64;
        MPI_LONG_DOUBLE => if X87 { F80 } else { F128 };
        MPI_REAL16 => F128;
        MPI_COMPLEX4 => ComplexF16;
        MPI_C_FLOAT_COMPLEX | MPI_CXX_FLOAT_COMPLEX | MPI_COMPLEX | MPI_COMPLEX8 => ComplexF32;
        MPI_C_DOUBLE_COMPLEX | MPI_CXX_DOUBLE_COMPLEX => ComplexF64;
        MPI_DOUBLE_COMPLEX | MPI_COMPLEX16 => ComplexF64;
        MPI_C_LONG_DOUBLE_COMPLEX | MPI_CXX_LONG_DOUBLE_COMPLEX => long_double_complex;
        MPI_COMPLEX32 => ComplexF128;
        MPI_SHORT_INT => I16I32;
        MPI_2INT | MPI_2INTEGER => I32I32;
        MPI_LONG_INT => I64I32;
        MPI_FLOAT_INT => F32I32;
        MPI_DOUBLE_INT => F64I32;
        MPI_LONG_DOUBLE_INT => if X87 { F80I32 } else { F128I32 };
        MPI_2REAL => F32F32;
        MPI_2DOUBLE_PRECISION => F64F64;
    })
}

/// The size and element of a predefined type whose arrays have no gaps. It takes just one load.
#[inline(always)]
pub fn plain_element(datatype: Handle<Datatype>) -> Option<(usize, Element)> {
    static PLAIN: [Option<(u8, Element)>; CHUNK] = {
        let (mut all, mut handle) = ([None; CHUNK], 0);
        while handle < CHUNK {
            if let Some((_, element)) = name_and_element(handle)
                && element.size() == element.packed_size()
            {
                all[handle] = Some((element.size() as u8, element));
            }
            handle += 1;
        }
        all
    };
    PLAIN.get(datatype.raw())?.map(|(size, element)| (size.into(), element))
}

/// Whether the values of a predefined type can be reduced.
#[inline(always)]
pub fn is_number(handle: usize) -> bool {
    !matches!(handle, MPI_PACKED | MPI_CHARACTER | MPI_WCHAR)
}

pub fn describe(handle: usize) -> Option<Basic> {
    let (name, element) = name_and_element(handle)?;
    let is_number = is_number(handle);
    let external = match handle {
        MPI_LONG | MPI_UNSIGNED_LONG | MPI_WCHAR | MPI_LONG_INT => Conversion::half_width(element),
        _ => Conversion::same_width(element),
    };
    Some(Basic { name, element, is_number, external })
}

/// The first of gfortran's kinds of integer that has a range of `digits`.
pub fn integer_kind(digits: i64) -> Option<usize> {
    let kinds = [2, 4, 9, 18, 38].into_iter().zip(INTEGERS);
    kinds.into_iter().find(|&(most, _)| digits <= most).map(|(_, handle)| handle)
}

/// The same for reals, with a precision of `digits`: the real type and the complex one.
pub fn real_kind(digits: i64, range: i64) -> Option<[usize; 2]> {
    Some(match (digits, range) {
        (..=6, ..=37) => [MPI_REAL4, MPI_COMPLEX8],
        (..=15, ..=307) => [MPI_REAL8, MPI_COMPLEX16],
        (..=18, ..=4931) => [MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX],
        (..=33, ..=4931) => [MPI_REAL16, MPI_COMPLEX32],
        _ => return None,
    })
}

const INTEGERS: [usize; 5] =
    [MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16];

export!(
    fn MPI_Type_match_size(typeclass: c_int, size: c_int, datatype: New) -> Result<()> {
        let candidates: &[_] = match typeclass {
            MPI_TYPECLASS_INTEGER => &INTEGERS,
            MPI_TYPECLASS_REAL => &[MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16],
            MPI_TYPECLASS_COMPLEX => &[MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32],
            _ => return Err(error!(MPI_ERR_ARG, "`typeclass` is {typeclass}, no MPI_TYPECLASS_*")),
        };
        let fits =
            |&&it: &&usize| describe(it).is_some_and(|it| it.element.size() as c_int == size);
        let found = candidates.iter().find(fits);
        let none = || error!(MPI_ERR_ARG, "no type of that class has a size of {size} bytes");
        datatype.give(Handle::from_raw(*found.ok_or_else(none)?))
    }

    /// Only the pairs that have names can be reduced.
    fn MPI_Type_get_value_index(
        value_type: &Datatype,
        index_type: &Datatype,
        pair_type: New,
    ) -> Result<()> {
        pair_type.give(Handle::from_raw(match (value_type.handle.raw(), index_type.handle.raw()) {
            (MPI_SHORT, MPI_INT) => MPI_SHORT_INT,
            (MPI_INT, MPI_INT) => MPI_2INT,
            (MPI_LONG, MPI_INT) => MPI_LONG_INT,
            (MPI_FLOAT, MPI_INT) => MPI_FLOAT_INT,
            (MPI_DOUBLE, MPI_INT) => MPI_DOUBLE_INT,
            (MPI_LONG_DOUBLE, MPI_INT) => MPI_LONG_DOUBLE_INT,
            (MPI_INTEGER, MPI_INTEGER) => MPI_2INTEGER,
            (MPI_REAL, MPI_REAL) => MPI_2REAL,
            (MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION) => MPI_2DOUBLE_PRECISION,
            _ => MPI_DATATYPE_NULL,
        }))
    }
);
