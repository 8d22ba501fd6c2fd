//! The verbs lane.

pub(crate) mod device;
