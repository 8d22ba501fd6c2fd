//! The lanes. A lane only moves bytes: every protocol is written once, above them.

pub(crate) mod network;

pub(crate) mod verbs;

/// The most bytes in a frame's head. A head is a whole number of 8-byte words, at least one.
pub(crate) const HEAD_MAX: usize = 56;

/// Every lane carries a frame whose body has this many bytes.
pub(crate) const BODY_MAX: usize = 8192;
