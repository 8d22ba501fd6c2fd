//! Barrier: no rank finishes before all have started.

use super::{Shape, doublings};
use crate::schedule::{Builder, Schedule};

/// A barrier. It has no buffers.
pub fn barrier(shape: Shape) -> Schedule {
    dissemination(shape)
}

/// ⌈log₂ n⌉ rounds, each of which doubles how many ranks below it a rank has heard from.
pub fn dissemination(shape: Shape) -> Schedule {
    let mut b = Builder::new("dissemination", shape.segment(1), 0, 0).synchronizing(true);
    let mut heard = None;
    for distance in doublings(shape.size) {
        b.signal(shape.above(distance), heard);
        heard = Some(b.wait(shape.below(distance), heard));
    }
    b.finish()
}
