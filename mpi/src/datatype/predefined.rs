//! The predefined datatypes, on a 64-bit Linux with Fortran's usual default kinds.

use crate::abi::*;
use farside_datatype::Element::{self, *};
use farside_datatype::Layout;

enum Kind {
    Number(Element),
    /// Moved as this element, and never reduced.
    Text(Element),
    /// A size and an alignment.
    Opaque(usize, usize),
}

impl From<Element> for Kind {
    fn from(element: Element) -> Self {
        Self::Number(element)
    }
}

impl Kind {
    fn named(self, name: &'static str) -> (&'static str, Layout, Option<Element>) {
        match self {
            Self::Number(element) => (name, element.into(), Some(element)),
            Self::Text(element) => (name, element.into(), None),
            Self::Opaque(size, align) => (name, Layout::basic(size, align).expect("it fits"), None),
        }
    }
}

/// C's `long double` is the x87 format only there. Elsewhere it can be moved, but not reduced.
const fn on_x86(element: Element) -> Kind {
    if cfg!(target_arch = "x86_64") { Kind::Number(element) } else { Kind::Text(element) }
}

/// Its name, its layout, and how to reduce it.
pub fn describe(handle: usize) -> Option<(&'static str, Layout, Option<Element>)> {
    macro_rules! table {
        ($($($name:ident)|+ => $kind:expr;)*) => {
            match handle {
                $($($name => Some(Kind::from($kind).named(stringify!($name))),)+)*
                _ => None,
            }
        };
    }
    table! {
        MPI_PACKED | MPI_CHARACTER => Kind::Text(U8);
        MPI_CHAR => if std::ffi::c_char::MIN == 0 { U8 } else { I8 };
        MPI_SIGNED_CHAR | MPI_INT8_T | MPI_INTEGER1 | MPI_LOGICAL1 => I8;
        MPI_BYTE | MPI_UNSIGNED_CHAR | MPI_UINT8_T => U8;
        MPI_C_BOOL | MPI_CXX_BOOL => Bool;
        MPI_SHORT | MPI_INT16_T | MPI_INTEGER2 | MPI_LOGICAL2 => I16;
        MPI_UNSIGNED_SHORT | MPI_UINT16_T => U16;
        MPI_WCHAR => Kind::Text(U32);
        MPI_INT | MPI_INT32_T | MPI_INTEGER | MPI_INTEGER4 | MPI_LOGICAL | MPI_LOGICAL4 => I32;
        MPI_UNSIGNED | MPI_UINT32_T => U32;
        MPI_LONG | MPI_LONG_LONG | MPI_INT64_T | MPI_INTEGER8 | MPI_LOGICAL8 => I64;
        MPI_AINT | MPI_COUNT | MPI_OFFSET => I64;
        MPI_UNSIGNED_LONG | MPI_UNSIGNED_LONG_LONG | MPI_UINT64_T => U64;
        MPI_INTEGER16 | MPI_LOGICAL16 => I128;
        MPI_REAL2 => F16;
        MPI_FLOAT | MPI_REAL | MPI_REAL4 => F32;
        MPI_DOUBLE | MPI_DOUBLE_PRECISION | MPI_REAL8 => F64;
        MPI_LONG_DOUBLE => on_x86(F80);
        MPI_REAL16 => Kind::Opaque(16, 16);
        MPI_COMPLEX4 => Kind::Opaque(4, 2);
        MPI_C_FLOAT_COMPLEX | MPI_CXX_FLOAT_COMPLEX | MPI_COMPLEX | MPI_COMPLEX8 => ComplexF32;
        MPI_C_DOUBLE_COMPLEX | MPI_CXX_DOUBLE_COMPLEX => ComplexF64;
        MPI_DOUBLE_COMPLEX | MPI_COMPLEX16 => ComplexF64;
        MPI_C_LONG_DOUBLE_COMPLEX | MPI_CXX_LONG_DOUBLE_COMPLEX => on_x86(ComplexF80);
        MPI_COMPLEX32 => Kind::Opaque(32, 16);
        MPI_SHORT_INT => I16I32;
        MPI_2INT | MPI_2INTEGER => I32I32;
        MPI_LONG_INT => I64I32;
        MPI_FLOAT_INT => F32I32;
        MPI_DOUBLE_INT => F64I32;
        MPI_LONG_DOUBLE_INT => on_x86(F80I32);
        MPI_2REAL => F32F32;
        MPI_2DOUBLE_PRECISION => F64F64;
    }
}
