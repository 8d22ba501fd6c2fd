//! The ways to combine two values.
//!
//! Invariant: an operation's number goes on the wire, so it never changes and is never reused.
//! Zero is no operation, so that zeroed memory does not decode.

use std::fmt;

use crate::Error;

/// A reduction. `as u8` gives its stable number, and `try_from` takes it back.
///
/// All are commutative, and give the same bits on every processor, with one exception:
/// where a float `Sum` or `Prod` gives NaN, its sign and payload are unspecified.
///
/// | Elements | Operations |
/// |---|---|
/// | integers | all but `MinLoc` and `MaxLoc` |
/// | floats | `Sum`, `Prod`, `Min`, `Max` |
/// | complex | `Sum`, `Prod` |
/// | [`Bool`](crate::Bool) | `And`, `Or`, `Xor` |
/// | pairs | `MinLoc`, `MaxLoc` |
///
/// Only x86-64 can add and multiply [`F80`](crate::F80), real or complex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Op {
    /// Addition. Integers wrap; floats round to nearest, ties to even.
    Sum = 1,
    /// Multiplication. Integers wrap; floats round to nearest, ties to even. A complex product is
    /// `(ac - bd) + (ad + bc)i` with each step rounded, and no special case for infinities.
    Prod = 2,
    /// The lesser value. Among floats, -0 is less than +0, and any NaN operand gives the positive
    /// quiet NaN with no payload, so that a rank's NaN is never hidden.
    Min = 3,
    /// The greater value. Zeros and NaN are treated as by [`Min`](Self::Min).
    Max = 4,
    /// Bitwise and, of integers.
    BitAnd = 5,
    /// Bitwise or, of integers.
    BitOr = 6,
    /// Bitwise exclusive or, of integers.
    BitXor = 7,
    /// 1 if both operands are non-zero, else 0.
    And = 8,
    /// 1 if either operand is non-zero, else 0.
    Or = 9,
    /// 1 if exactly one operand is non-zero, else 0.
    Xor = 10,
    /// Of two pairs such as [`F64I32`](crate::F64I32), the [`Min`](Self::Min) of the values, with
    /// the index of the one that is less or is NaN. A tie, of zeros or of NaNs too, gives the lower
    /// index.
    MinLoc = 11,
    /// Like [`MinLoc`](Self::MinLoc), for the greater value. A tie still gives the lower index.
    MaxLoc = 12,
}

impl Op {
    /// Every operation, in the order of their numbers.
    pub const ALL: &[Self] = &[
        Self::Sum,
        Self::Prod,
        Self::Min,
        Self::Max,
        Self::BitAnd,
        Self::BitOr,
        Self::BitXor,
        Self::And,
        Self::Or,
        Self::Xor,
        Self::MinLoc,
        Self::MaxLoc,
    ];
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl TryFrom<u8> for Op {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|&op| op as u8 == number).ok_or(Error::UnknownOp(number))
    }
}
