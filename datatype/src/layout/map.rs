//! Where a layout's bytes are: a tree of runs, repeats and lists, with no trace of element types.
//!
//! Invariants, which the constructors here establish:
//! - No part of a map is empty, and a repeat or list has at least two parts.
//! - A map whose bytes lie in memory as they are packed is a `Run`.
//! - A part's displacement counts from the first packed byte of its parent, so a map moves by
//!   changing one number, and subtrees can be shared.
//!
//! Sizes and displacements are checked for overflow before a map is made of them.

use std::sync::Arc;

/// A list of at most this many parts is spliced into the list that holds it. A longer one is
/// shared, so that nesting cannot multiply the memory taken.
const SPLICED: usize = 8;

#[derive(Clone)]
pub struct Map {
    /// The displacement of the first packed byte.
    pub at: isize,
    /// The number of packed bytes.
    pub size: usize,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    Run,
    Repeat(Arc<Repeat>),
    List(Arc<List>),
}

/// As many copies of `inner` as make up the size, `stride` apart. `inner.at` is 0.
pub struct Repeat {
    pub stride: isize,
    pub inner: Map,
}

pub struct List {
    pub parts: Box<[Map]>,
    /// The packed offset at which each part starts.
    starts: Box<[usize]>,
    depth: usize,
}

impl List {
    /// Finds the part that holds packed byte `offset`. Returns the parts from that one on, and the
    /// byte's offset within it.
    #[inline]
    pub fn seek(&self, offset: usize) -> (&[Map], usize) {
        let index = self.starts.partition_point(|&start| start <= offset) - 1;
        (&self.parts[index..], offset - self.starts[index])
    }
}

impl Map {
    pub const EMPTY: Self = Self::run(0);

    pub const fn run(size: usize) -> Self {
        Self { at: 0, size, shape: Shape::Run }
    }

    #[inline]
    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    #[inline]
    pub fn depth(&self) -> usize {
        match &self.shape {
            Shape::Run => 0,
            Shape::Repeat(repeat) => 1 + repeat.inner.depth(),
            Shape::List(list) => list.depth,
        }
    }

    #[inline]
    pub fn shift(self, by: isize) -> Self {
        Self { at: self.at.wrapping_add(by), ..self }
    }

    /// `count` copies, `stride` apart.
    pub fn repeat(self, count: usize, stride: isize) -> Self {
        let (at, size) = (self.at, self.size * count);
        if size == 0 {
            return Self::EMPTY;
        }
        if count == 1 || self.period() == Some(stride) {
            return Self { size, ..self };
        }
        let inner = Self { at: 0, ..self };
        Self { at, size, shape: Shape::Repeat(Arc::new(Repeat { stride, inner })) }
    }

    /// The given maps, one after another in packed order.
    pub fn list(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| part.size > 0);
        if let Some(regular) = Self::regular(&parts) {
            return regular;
        }
        Self::merge(&mut parts);
        if let Some(regular) = Self::regular(&parts) {
            return regular;
        }
        let (at, mut size, mut deepest) = (parts[0].at, 0, 0);
        let starts = parts.iter_mut().map(|part| {
            (part.at, deepest) = (part.at.wrapping_sub(at), deepest.max(part.depth()));
            size += part.size;
            size - part.size
        });
        let list = List { starts: starts.collect(), parts: parts.into(), depth: 1 + deepest };
        Self { at, size, shape: Shape::List(Arc::new(list)) }
    }

    /// The stride at which a copy of this map would continue its pattern, so that the two merge
    /// into one run or repeat.
    fn period(&self) -> Option<isize> {
        match &self.shape {
            Shape::Run => Some(self.size as isize),
            Shape::Repeat(repeat) => {
                repeat.stride.checked_mul((self.size / repeat.inner.size) as isize)
            }
            Shape::List(_) => None,
        }
    }

    /// Turns `parts` into one repeat, if they have the same shape and are evenly spaced.
    fn regular(parts: &[Self]) -> Option<Self> {
        let [first, second, ..] = parts else {
            return Some(parts.first().cloned().unwrap_or(Self::EMPTY));
        };
        let stride = second.at.wrapping_sub(first.at);
        let follows = |a: &Self, b: &Self| b.at.wrapping_sub(a.at) == stride && a.is_like(b);
        let regular = parts.windows(2).all(|pair| follows(&pair[0], &pair[1]));
        regular.then(|| first.clone().repeat(parts.len(), stride))
    }

    /// Whether the two maps are known to be equal, apart from their displacements.
    fn is_like(&self, other: &Self) -> bool {
        self.size == other.size
            && match (&self.shape, &other.shape) {
                (Shape::Run, Shape::Run) => true,
                (Shape::Repeat(a), Shape::Repeat(b)) => {
                    a.stride == b.stride && a.inner.is_like(&b.inner)
                }
                (Shape::List(a), Shape::List(b)) => Arc::ptr_eq(a, b),
                _ => false,
            }
    }

    /// Splices short lists in, and joins adjacent runs.
    fn merge(parts: &mut Vec<Self>) {
        if parts.iter().any(|part| part.short_list().is_some()) {
            for part in std::mem::take(parts) {
                match part.short_list() {
                    Some(inner) => parts.extend(inner.iter().map(|it| it.clone().shift(part.at))),
                    None => parts.push(part),
                }
            }
        }
        parts.dedup_by(|next, last| {
            let joins = last.is_run()
                && next.is_run()
                && last.at.wrapping_add_unsigned(last.size) == next.at;
            last.size += if joins { next.size } else { 0 };
            joins
        });
    }

    #[inline]
    fn short_list(&self) -> Option<&[Self]> {
        let Shape::List(list) = &self.shape else { return None };
        Some(&*list.parts).filter(|parts| parts.len() <= SPLICED)
    }
}
