//! The predefined datatypes, on a 64-bit Linux with Fortran's usual default kinds.

use crate::abi::*;
use farside_datatype::Element::{self, *};
use farside_datatype::Layout;

/// C's `long double` is the x87 format only there. Elsewhere it can be moved, but not reduced.
const fn on_x86(element: Element) -> Option<Element> {
    if cfg!(target_arch = "x86_64") { Some(element) } else { None }
}

/// Its name, its layout, and how to reduce it.
pub fn describe(handle: usize) -> Option<(&'static str, Layout, Option<Element>)> {
    let basic = |size, align| Layout::basic(size, align).expect("the sizes below are valid");
    // A value and its index, as C lays out their struct.
    let pair = |value: usize, index: usize| {
        let fields =
            [(1, 0, basic(value, value)), (1, value.max(index) as isize, basic(index, index))];
        Layout::structure(&fields).expect("the sizes below are valid")
    };
    macro_rules! table {
        ($($($name:ident)|+ => $layout:expr, $element:expr;)*) => {
            match handle {
                $($($name => Some((stringify!($name), $layout, Option::from($element))),)+)*
                _ => None,
            }
        };
    }
    table! {
        MPI_PACKED | MPI_CHARACTER => basic(1, 1), None::<Element>;
        MPI_CHAR => basic(1, 1), if std::ffi::c_char::MIN == 0 { U8 } else { I8 };
        MPI_SIGNED_CHAR | MPI_INT8_T | MPI_INTEGER1 | MPI_LOGICAL1 => basic(1, 1), I8;
        MPI_BYTE | MPI_UNSIGNED_CHAR | MPI_UINT8_T => basic(1, 1), U8;
        MPI_C_BOOL | MPI_CXX_BOOL => basic(1, 1), Bool;
        MPI_SHORT | MPI_INT16_T | MPI_INTEGER2 | MPI_LOGICAL2 => basic(2, 2), I16;
        MPI_UNSIGNED_SHORT | MPI_UINT16_T => basic(2, 2), U16;
        MPI_WCHAR => basic(4, 4), None::<Element>;
        MPI_INT | MPI_INT32_T | MPI_INTEGER | MPI_INTEGER4 | MPI_LOGICAL | MPI_LOGICAL4 => basic(4, 4), I32;
        MPI_UNSIGNED | MPI_UINT32_T => basic(4, 4), U32;
        MPI_LONG | MPI_LONG_LONG | MPI_INT64_T | MPI_INTEGER8 | MPI_LOGICAL8 => basic(8, 8), I64;
        MPI_AINT | MPI_COUNT | MPI_OFFSET => basic(8, 8), I64;
        MPI_UNSIGNED_LONG | MPI_UNSIGNED_LONG_LONG | MPI_UINT64_T => basic(8, 8), U64;
        MPI_INTEGER16 | MPI_LOGICAL16 => basic(16, 16), I128;
        MPI_REAL2 => basic(2, 2), F16;
        MPI_FLOAT | MPI_REAL | MPI_REAL4 => basic(4, 4), F32;
        MPI_DOUBLE | MPI_DOUBLE_PRECISION | MPI_REAL8 => basic(8, 8), F64;
        MPI_LONG_DOUBLE => basic(16, 16), on_x86(F80);
        MPI_REAL16 => basic(16, 16), None::<Element>;
        MPI_COMPLEX4 => basic(4, 2), None::<Element>;
        MPI_C_FLOAT_COMPLEX | MPI_CXX_FLOAT_COMPLEX | MPI_COMPLEX | MPI_COMPLEX8 => basic(8, 4), ComplexF32;
        MPI_C_DOUBLE_COMPLEX | MPI_CXX_DOUBLE_COMPLEX => basic(16, 8), ComplexF64;
        MPI_DOUBLE_COMPLEX | MPI_COMPLEX16 => basic(16, 8), ComplexF64;
        MPI_C_LONG_DOUBLE_COMPLEX | MPI_CXX_LONG_DOUBLE_COMPLEX => basic(32, 16), on_x86(ComplexF80);
        MPI_COMPLEX32 => basic(32, 16), None::<Element>;
        MPI_SHORT_INT => pair(2, 4), I16I32;
        MPI_2INT | MPI_2INTEGER => pair(4, 4), I32I32;
        MPI_LONG_INT => pair(8, 4), I64I32;
        MPI_FLOAT_INT => pair(4, 4), F32I32;
        MPI_DOUBLE_INT => pair(8, 4), F64I32;
        MPI_LONG_DOUBLE_INT => pair(16, 4), on_x86(F80I32);
        MPI_2REAL => pair(4, 4), F32F32;
        MPI_2DOUBLE_PRECISION => pair(8, 8), F64F64;
    }
}
