//! The types of a layout's elements, in packed order.
//!
//! Invariant: a signature describes an endless, periodic stream of elements, so repeating a layout
//! leaves its signature as it is. A layout's size is a whole number of periods.

use std::sync::Arc;

use crate::Element;

#[derive(Clone)]
pub enum Signature {
    /// Every element has this size, which is not 0 unless the layout is empty, and no known type.
    Opaque(usize),
    /// Packed values of one type. The value and the index of a pair each count as an element.
    Typed(Element),
    Mixed(Arc<Mixed>),
}

/// One period of a signature that has several types.
pub struct Mixed {
    pub stretches: Box<[Stretch]>,
    bytes: usize,
    elements: usize,
    depth: usize,
    widest_opaque: usize,
}

/// A whole number of the periods of another signature.
pub struct Stretch {
    pub bytes: usize,
    pub signature: Signature,
    bytes_before: usize,
    elements_before: usize,
}

/// A position between two elements, as the numbers of bytes and elements before it.
pub struct Boundary {
    pub bytes: usize,
    pub elements: usize,
}

impl Mixed {
    /// The index of the stretch that holds byte `offset` of the stream, and that byte's offset in it.
    pub fn seek(&self, offset: usize) -> (usize, usize) {
        let offset = offset % self.bytes;
        let index = self.stretches.partition_point(|stretch| stretch.bytes_before <= offset) - 1;
        (index, offset - self.stretches[index].bytes_before)
    }
}

impl Signature {
    /// Concatenates `parts`, each a number of bytes of some signature. The sum of the bytes must
    /// not overflow. If it is 0 the result is the first signature, so that an empty share of an
    /// array keeps its type.
    pub fn list<'a>(parts: impl Iterator<Item = (usize, &'a Self)>) -> Self {
        let mut parts = parts.peekable();
        let first = parts.peek().map(|&(_, signature)| signature);
        let mut stretches = Vec::<Stretch>::new();
        let (mut bytes, mut elements) = (0, 0);
        for (size, signature) in parts.filter(|&(size, _)| size > 0) {
            match stretches.last_mut().filter(|last| last.signature.is(signature)) {
                Some(last) => last.bytes += size,
                None => stretches.push(Stretch {
                    bytes: size,
                    signature: signature.clone(),
                    bytes_before: bytes,
                    elements_before: elements,
                }),
            }
            bytes += size;
            elements += signature.boundary(size).elements;
        }
        let most = |of: fn(&Self) -> usize| {
            stretches.iter().map(|stretch| of(&stretch.signature)).fold(0, usize::max)
        };
        match &*stretches {
            [] => first.cloned().unwrap_or(Self::Opaque(0)),
            [only] => only.signature.clone(),
            _ => {
                let (depth, widest_opaque) = (1 + most(Self::depth), most(Self::widest_opaque));
                let stretches = stretches.into();
                Self::Mixed(Arc::new(Mixed { stretches, bytes, elements, depth, widest_opaque }))
            }
        }
    }

    /// The bytes after which it repeats.
    pub fn period(&self) -> usize {
        match self {
            Self::Opaque(size) => *size,
            Self::Typed(element) => element.packed_size(),
            Self::Mixed(mixed) => mixed.bytes,
        }
    }

    pub fn depth(&self) -> usize {
        if let Self::Mixed(mixed) = self { mixed.depth } else { 0 }
    }

    /// The size of the largest element of no known type, or 0.
    pub fn widest_opaque(&self) -> usize {
        match self {
            Self::Opaque(size) => *size,
            Self::Typed(_) => 0,
            Self::Mixed(mixed) => mixed.widest_opaque,
        }
    }

    /// The last boundary at or before byte `offset` of the stream. The period is not 0.
    pub fn boundary(&self, offset: usize) -> Boundary {
        let (periods, rest) = (offset / self.period(), offset % self.period());
        let (each, bytes, elements) = match self {
            Self::Opaque(_) => (1, 0, 0),
            Self::Typed(element) => match element.pair() {
                None => (1, 0, 0),
                Some((value, _)) if rest < value.size() => (2, 0, 0),
                Some((value, _)) => (2, value.size(), 1),
            },
            Self::Mixed(mixed) => {
                let (index, within) = mixed.seek(rest);
                let stretch = &mixed.stretches[index];
                let Boundary { bytes, elements } = stretch.signature.boundary(within);
                (mixed.elements, stretch.bytes_before + bytes, stretch.elements_before + elements)
            }
        };
        Boundary { bytes: offset - rest + bytes, elements: periods * each + elements }
    }

    /// Whether the two are known to be the same.
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Opaque(a), Self::Opaque(b)) => a == b,
            (Self::Typed(a), Self::Typed(b)) => a == b,
            (Self::Mixed(a), Self::Mixed(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}
