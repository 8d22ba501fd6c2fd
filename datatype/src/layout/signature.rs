//! The sizes of a layout's elements, in packed order.
//!
//! Invariant: a signature describes an endless, periodic stream of elements, so repeating a layout
//! leaves its signature as it is. A layout's size is a whole number of periods.

use std::sync::Arc;

#[derive(Clone)]
pub enum Signature {
    /// Every element has this size, which is not 0 unless the layout is empty.
    Uniform(usize),
    Mixed(Arc<Mixed>),
}

/// One period.
pub struct Mixed {
    stretches: Box<[Stretch]>,
    bytes: usize,
    elements: usize,
    depth: usize,
}

/// A whole number of the periods of another signature.
struct Stretch {
    bytes_before: usize,
    elements_before: usize,
    signature: Signature,
}

impl Signature {
    /// The given numbers of bytes of each signature, one after another. Their sum does not overflow.
    pub fn list<'a>(parts: impl Iterator<Item = (usize, &'a Self)>) -> Self {
        let mut stretches = Vec::<Stretch>::new();
        let (mut bytes, mut elements, mut depth) = (0, 0, 0);
        for (size, signature) in parts.filter(|&(size, _)| size > 0) {
            if !stretches.last().is_some_and(|last| last.signature.is(signature)) {
                let signature = signature.clone();
                depth = depth.max(1 + signature.depth());
                stretches.push(Stretch {
                    bytes_before: bytes,
                    elements_before: elements,
                    signature,
                });
            }
            bytes += size;
            elements += signature.elements_in(size).expect("a layout holds whole elements");
        }
        match &*stretches {
            [] => Self::Uniform(0),
            [only] => only.signature.clone(),
            _ => {
                Self::Mixed(Arc::new(Mixed { stretches: stretches.into(), bytes, elements, depth }))
            }
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::Uniform(_) => 0,
            Self::Mixed(mixed) => mixed.depth,
        }
    }

    /// The number of elements in the first `bytes` of the stream, unless those end inside one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let mixed = match self {
            Self::Uniform(size) => return bytes.is_multiple_of(*size).then(|| bytes / size),
            Self::Mixed(mixed) => mixed,
        };
        let (periods, rest) = (bytes / mixed.bytes, bytes % mixed.bytes);
        let after = mixed.stretches.partition_point(|stretch| stretch.bytes_before <= rest);
        let stretch = &mixed.stretches[after - 1];
        let within = stretch.signature.elements_in(rest - stretch.bytes_before)?;
        Some(periods * mixed.elements + stretch.elements_before + within)
    }

    /// Whether the two are known to be the same.
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Uniform(a), Self::Uniform(b)) => a == b,
            (Self::Mixed(a), Self::Mixed(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}
