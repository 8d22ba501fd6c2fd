//! The flags of windowless access, which have the same values in `mpix.h` and `farside.h`. Each
//! hexadecimal digit makes one choice.

use farside_rma::Model;
use farside_transport::{Access, Atomicity, ByteOrder, Completion, Exposure, Ordering};
use std::ffi::c_int;

#[inline(always)]
fn digit<T: Copy>(flags: c_int, place: u32, choices: &[T]) -> Option<T> {
    choices.get((flags >> (4 * place) & 0xf) as usize).copied()
}

/// How to expose a region, if the flags are valid for that.
pub fn exposure(flags: c_int) -> Option<(Exposure, Model)> {
    let accesses = [Access::Write, Access::Read, Access::Counter, Access::Words];
    let order = digit(flags, 1, &[ByteOrder::NATIVE, ByteOrder::Little, ByteOrder::Big])?;
    let exposure = Exposure { order, ..Exposure::new(digit(flags, 0, &accesses)?) };
    let model = digit(flags, 5, &[Model::Unified, Model::Separate])?;
    (flags & !0xf000ff == 0).then_some((exposure, model))
}

/// Tells whether a signed word compares so with `value`. `comparison` has a bit each for less, equal
/// and greater, and is invalid with none or all.
pub fn comparison(comparison: c_int, value: i64) -> Option<impl Fn(u64) -> bool> {
    let holds = move |word: u64| comparison >> ((word as i64).cmp(&value) as i32 + 1) & 1 != 0;
    (1..7).contains(&comparison).then_some(holds)
}

/// What an origin has chosen for its operations.
#[derive(Clone, Copy)]
pub struct Guarantees {
    /// Of atomics.
    pub ordering: Ordering,
    /// Of atomics.
    pub atomicity: Atomicity,
    /// Of operations that fetch nothing.
    pub completion: Completion,
}

impl Guarantees {
    /// The flags for whole atomicity and remote completion.
    pub const BEYOND_MPI: c_int = 0x12000;

    /// What the flags choose, if they are valid.
    #[inline(always)]
    pub fn of(flags: c_int) -> Option<Self> {
        (flags & !0xfff00 == 0).then_some(Self {
            ordering: digit(flags, 2, &[Ordering::Program, Ordering::None])?,
            atomicity: digit(flags, 3, &[Atomicity::Element, Atomicity::None, Atomicity::Whole])?,
            completion: digit(flags, 4, &[Completion::Local, Completion::Remote])?,
        })
    }
}
