//! Layouts as portable bytes: the format `FSLY`, in the framing of [`crate::wire`].
//!
//! Its words are `[place] [type] displacement alignment resized lower upper`. The places are the
//! nodes of the map, and the types those of the signature. A `node` is the index, from 0, of an
//! earlier entry in the same table, and the last entry is the root. A shared subtree is therefore
//! written only once.
//!
//! | Node | Words | Meaning |
//! |---|---|---|
//! | `place` | `1 length` | A run of bytes |
//! | | `2 count stride node` | Copies, `stride` bytes apart |
//! | | `3 [displacement node]` | Parts, in packed order |
//! | `type` | `4 size` | An element of no known type |
//! | | `5 element` | An [`Element`], by its number |
//! | | `6 [count node]` | Several, in packed order |
//!
//! The last `type` repeats until it fills the packed bytes of the last `place`, which is moved by
//! `displacement`. `lower` and `upper` are the bounds. `resized` is 1 if they were set explicitly.
//! Otherwise it is 0, and the bounds enclose every byte and are a multiple of `alignment` apart.
//!
//! Invariant: decoding trusts no size or bound in its input. It recomputes them with the checked
//! constructors, so a decoded layout is as safe to use as any other.

use std::collections::HashMap;
use std::sync::Arc;

use super::bounds::{Bounds, Interval};
use super::map::Shape;
use super::{Layout, Map, Parts, Signature};
use crate::wire::{Format, Reader};
use crate::{Element, Error};

const FORMAT: Format = Format { name: "layout", magic: *b"FSLY", version: 1 };

// The first word of a node of the map.
const RUN: u64 = 1;
const REPEAT: u64 = 2;
const LIST: u64 = 3;
// The first word of a node of the signature.
const OPAQUE: u64 = 4;
const TYPED: u64 = 5;
const MIXED: u64 = 6;

impl Layout {
    /// Bytes from which [`from_bytes`](Self::from_bytes) makes the same layout on any machine. Fails
    /// if they would be more than 256 MiB, which takes millions of irregular blocks.
    ///
    /// ```
    /// # use farside_datatype as farside;
    /// use farside::{Element, Layout};
    ///
    /// let column = Layout::vector(1 << 40, 1, 3, &Layout::of::<f64>())?;
    /// let bytes = column.to_bytes()?;
    /// assert_eq!(bytes.len(), 128);
    /// let copy = Layout::from_bytes(&bytes)?;
    /// assert_eq!((copy.extent(), copy.element()), (column.extent(), Some(Element::F64)));
    /// # Ok::<(), farside_datatype::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let Parts { map, signature, bounds, .. } = &*self.0;
        let (mut places, mut types) = (Table::default(), Table::default());
        places.map(map);
        types.signature(signature);
        let (align, resized) = (bounds.align as isize, bounds.is_resized.into());
        let rest =
            [map.at, align, resized, self.lower_bound(), self.upper_bound()].map(|it| it as u64);
        FORMAT.write(places.into_words().chain(types.into_words()).chain(rest))
    }

    /// The reverse of [`to_bytes`](Self::to_bytes). Fails on bytes that describe no layout, are of
    /// another version, nest deeper than [`MAX_DEPTH`](Self::MAX_DEPTH), or hold a number too wide
    /// for this machine. Its time and memory are in proportion to their length.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        FORMAT.read(bytes, |input| {
            let (places, types) = (input.list(read_map)?.pop(), input.list(read_signature)?.pop());
            let (Some((bytes, runs)), Some((signature, pieces))) = (places, types) else {
                return Err(input.malformed("a table is empty"));
            };
            let whole = bytes.size().is_multiple_of(signature.period());
            input
                .check(whole && runs.is_multiple_of(pieces), "its elements do not fit its bytes")?;

            let placed = Self::indexed_bytes(&[(1, input.signed()?)], &bytes)?;
            let align = input.unsigned::<usize>()?;
            input.check(align.is_power_of_two(), "its alignment is not a power of two")?;
            let (resized, low, high) = (input.word()?, input.signed()?, input.signed()?);
            let (data, nominal) = (placed.0.bounds.data, Some(Interval { low, high }));
            let nominal = match (resized, data) {
                (0, None) if (low, high) == (0, 0) => None,
                (0, Some(data)) if low <= data.low && data.high <= high => nominal,
                (1, _) => nominal,
                _ => return Err(input.malformed("its bounds do not hold its bytes")),
            };
            let bounds = Bounds { data, nominal, is_resized: resized == 1, align };
            Self::new(placed.0.map.clone(), signature, bounds)
        })
    }
}

/// A table of nodes that is being written. Each distinct node is stored once.
#[derive(Default)]
struct Table {
    words: Vec<u64>,
    by_content: HashMap<Vec<u64>, u64>,
    /// The index of each subtree that has been written, by its address and size, so that a shared
    /// one is walked only once.
    visited: HashMap<(usize, usize), u64>,
}

impl Table {
    /// Adds the nodes of `map`, ignoring its displacement, and returns the index of its root.
    fn map(&mut self, map: &Map) -> u64 {
        match &map.shape {
            Shape::Run => self.add(vec![RUN, map.size as u64]),
            Shape::Repeat(repeat) => self.visit(repeat, map.size, |table| {
                let count = map.size / repeat.inner.size;
                vec![REPEAT, count as u64, repeat.stride as u64, table.map(&repeat.inner)]
            }),
            Shape::List(list) => self.visit(list, map.size, |table| {
                let parts = list.parts.iter().flat_map(|part| [part.at as u64, table.map(part)]);
                [LIST, list.parts.len() as u64].into_iter().chain(parts).collect()
            }),
        }
    }

    fn signature(&mut self, signature: &Signature) -> u64 {
        match signature {
            Signature::Opaque(size) => self.add(vec![OPAQUE, *size as u64]),
            Signature::Typed(element) => self.add(vec![TYPED, *element as u64]),
            Signature::Mixed(mixed) => self.visit(mixed, 0, |table| {
                let parts = mixed.stretches.iter().flat_map(|it| {
                    [(it.bytes / it.signature.period()) as u64, table.signature(&it.signature)]
                });
                [MIXED, mixed.stretches.len() as u64].into_iter().chain(parts).collect()
            }),
        }
    }

    fn visit<T>(
        &mut self,
        it: &Arc<T>,
        size: usize,
        node: impl FnOnce(&mut Self) -> Vec<u64>,
    ) -> u64 {
        let key = (Arc::as_ptr(it).addr(), size);
        if !self.visited.contains_key(&key) {
            let node = node(self);
            let index = self.add(node);
            self.visited.insert(key, index);
        }
        self.visited[&key]
    }

    fn add(&mut self, node: Vec<u64>) -> u64 {
        let next = self.by_content.len() as u64;
        *self.by_content.entry(node).or_insert_with_key(|node| {
            self.words.extend(node);
            next
        })
    }

    fn into_words(self) -> impl Iterator<Item = u64> {
        [self.by_content.len() as u64].into_iter().chain(self.words)
    }
}

/// Reads a node of the map as a layout of plain bytes. Also returns the greatest common divisor of
/// the lengths of its runs.
fn read_map(input: &mut Reader, earlier: &[(Layout, usize)]) -> Result<(Layout, usize), Error> {
    match input.word()? {
        RUN => {
            let len = input.unsigned()?;
            Ok((Layout::contiguous(len, &Layout::basic(1, 1)?)?, len))
        }
        REPEAT => {
            let (count, stride) = (input.unsigned()?, input.signed()?);
            let (inner, runs) = input.reference(earlier)?;
            Ok((Layout::strided(count, 1, stride, inner)?, *runs))
        }
        LIST => {
            let parts =
                input.list(|it, _| Ok::<_, Error>((it.signed()?, it.reference(earlier)?)))?;
            let layout = Layout::list(parts.iter().map(|(at, (inner, _))| (1, *at, inner)))?;
            Ok((layout, parts.iter().map(|(_, (_, runs))| *runs).fold(0, gcd)))
        }
        _ => Err(input.malformed("a part of its map is of no known kind")),
    }
}

/// Reads a node of the signature. Also returns the greatest common divisor of the sizes of its
/// pieces that must not be split by a gap.
fn read_signature(
    input: &mut Reader,
    earlier: &[(Signature, usize)],
) -> Result<(Signature, usize), Error> {
    match input.word()? {
        OPAQUE => input.unsigned().map(|size| (Signature::Opaque(size), size)),
        TYPED => {
            let element = Element::try_from(input.unsigned::<u8>()?)?;
            let runs = Layout::from(element).blocks(1, 0).map(|(_, len)| len).fold(0, gcd);
            Ok((Signature::Typed(element), runs))
        }
        MIXED => {
            let (mut total, mut pieces) = (0isize, 0);
            let parts = input.list(|input, _| {
                let (periods, (inner, piece)) = (input.unsigned()?, input.reference(earlier)?);
                let bytes = inner.period().checked_mul(periods).ok_or(Error::Overflow)?;
                total = total.checked_add_unsigned(bytes).ok_or(Error::Overflow)?;
                pieces = gcd(pieces, *piece);
                input.check(bytes > 0, "a part of its signature is empty").map(|()| (bytes, inner))
            })?;
            let signature = Signature::list(parts.into_iter());
            if signature.depth() > Layout::MAX_DEPTH {
                return Err(Error::TooDeep);
            }
            Ok((signature, pieces))
        }
        _ => Err(input.malformed("a part of its signature is of no known kind")),
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
