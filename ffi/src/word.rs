//! The atomics on one word that a C library does before it sets up a stack frame.

use farside_datatype::Element::{self, F64, I64, U64};
use farside_datatype::Op::Sum;
use farside_transport::Accumulate;
use farside_transport::Action::{self, Combine, Keep, Replace};

/// Calls `run` if `action` on `element` is one of them. Each gets its own copy of `run`, in which the
/// operation is a constant.
#[inline(always)]
pub fn if_atomic<R>(
    element: Element,
    action: Action,
    run: impl FnOnce(Accumulate) -> Option<R>,
) -> Option<R> {
    match (action, element) {
        (Combine(Sum), I64 | U64) => run(Accumulate::ADD_WORD),
        (Combine(Sum), F64) => run(Accumulate::new(F64, Sum).ok()?),
        (Replace, I64 | U64) => run(Accumulate::new(U64, Replace).ok()?),
        (Replace, F64) => run(Accumulate::new(F64, Replace).ok()?),
        (Keep, I64 | U64) => run(Accumulate::new(U64, Keep).ok()?),
        (Keep, F64) => run(Accumulate::new(F64, Keep).ok()?),
        _ => None,
    }
}
