//! A buffer as a schedule sees it: one stream of packed bytes, wherever they lie.
//!
//! Invariant: of several pieces none is empty.

use farside_transport::{Data, Raw};
use smallvec::SmallVec;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

/// Pieces of memory that are read or written as one stream. Like a [`Data`], it borrows nothing.
#[derive(Clone)]
pub struct View(Pieces);

#[derive(Clone)]
enum Pieces {
    One(Data),
    Many(List),
}

/// Pieces, each with the offset at which it ends.
enum List {
    Shared(Arc<[(Data, usize)]>),
    /// Those of a builder, which is left alone while this exists. See [`ViewBuilder::lend`].
    Lent(NonNull<[(Data, usize)]>),
}

// SAFETY: either kind only gives shared access to its pieces, which are `Send` and `Sync`.
unsafe impl Send for List where Data: Send + Sync {}
// SAFETY: either kind only gives shared access to its pieces, which are `Sync`.
unsafe impl Sync for List where Data: Sync {}

impl Deref for List {
    type Target = [(Data, usize)];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Shared(all) => all,
            // SAFETY: the caller of `lend` keeps the builder in place and unchanged while this exists.
            Self::Lent(all) => unsafe { all.as_ref() },
        }
    }
}

/// A clone may outlive the builder, so it is never lent.
impl Clone for List {
    fn clone(&self) -> Self {
        Self::Shared(match self {
            Self::Shared(all) => all.clone(),
            Self::Lent(_) => self[..].into(),
        })
    }
}

impl<D: Into<Data>> From<D> for View {
    #[inline]
    fn from(data: D) -> Self {
        Self(Pieces::One(data.into()))
    }
}

/// A view that is being put together. The sum of the pieces' sizes must fit a `usize`.
#[derive(Default)]
pub struct ViewBuilder {
    /// Each with the offset at which it ends.
    pieces: SmallVec<[(Data, usize); 4]>,
}

impl ViewBuilder {
    /// Adds a piece at the end. A run that continues the last one is joined to it.
    #[inline]
    pub fn push(&mut self, piece: Data) {
        match piece.into_contiguous() {
            Ok(run) => self.push_run(run),
            Err(piece) => self.push_apart(piece),
        }
    }

    /// Adds a piece that is never joined. One slice's pointer must not be used to read the next slice.
    #[inline(always)]
    pub(crate) fn push_apart(&mut self, piece: Data) {
        if piece.size() > 0 {
            let end = self.size().saturating_add(piece.size());
            self.pieces.push((piece, end));
        }
    }

    /// As [`push`](Self::push), for a piece with no gaps.
    #[inline(always)]
    pub fn push_run(&mut self, next: Raw) {
        let end = self.size().saturating_add(next.len());
        if let Some((last, last_end)) = self.pieces.last_mut()
            && let Some(run) = last.contiguous()
            && run.ptr().wrapping_add(run.len()) == next.ptr()
        {
            (*last, *last_end) = (Raw::new(run.ptr(), run.len() + next.len()).into(), end);
        } else {
            self.push_apart(next.into());
        }
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.pieces.last().map_or(0, |&(_, end)| end)
    }

    /// The view.
    #[inline]
    pub fn finish(&self) -> View {
        self.view(|all| List::Shared(all.into()))
    }

    /// The same, with no allocation.
    ///
    /// # Safety
    /// The builder must not move, change or end until the view has been dropped.
    #[inline(always)]
    pub(crate) unsafe fn lend(&self) -> View {
        self.view(|all| List::Lent(all.into()))
    }

    #[inline(always)]
    fn view(&self, list: impl FnOnce(&[(Data, usize)]) -> List) -> View {
        match &self.pieces[..] {
            [] => View::empty(),
            [(only, _)] => only.clone().into(),
            all => View(Pieces::Many(list(all))),
        }
    }
}

impl FromIterator<Data> for View {
    fn from_iter<I: IntoIterator<Item = Data>>(pieces: I) -> Self {
        let mut builder = ViewBuilder::default();
        pieces.into_iter().for_each(|piece| builder.push(piece));
        builder.finish()
    }
}

impl View {
    /// A send and a receive buffer with no bytes.
    #[inline]
    pub fn none() -> [Self; 2] {
        [Self::empty(), Self::empty()]
    }

    /// No bytes.
    #[inline]
    pub fn empty() -> Self {
        Raw::EMPTY.into()
    }

    /// The number of packed bytes.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Pieces::One(data) => data.size(),
            Pieces::Many(all) => all[all.len() - 1].1,
        }
    }

    /// Its piece, if it has just one.
    #[inline]
    pub fn single(&self) -> Option<&Data> {
        match &self.0 {
            Pieces::One(data) => Some(data),
            Pieces::Many(_) => None,
        }
    }

    /// Whether it shares memory with `other`, as far as a glance shows: anywhere if neither has gaps,
    /// and otherwise in their first bytes.
    #[inline(always)]
    pub fn is_seen_to_overlap(&self, other: &Self) -> bool {
        match self.as_run().zip(other.as_run()) {
            Some((one, other)) => {
                let distance = other.ptr().addr().wrapping_sub(one.ptr().addr());
                (distance < one.len() || distance.wrapping_neg() < other.len())
                    && !one.is_empty()
                    && !other.is_empty()
            }
            None => self.first_byte().is_some_and(|first| Some(first) == other.first_byte()),
        }
    }

    #[inline(never)]
    fn first_byte(&self) -> Option<usize> {
        let data = match &self.0 {
            Pieces::One(data) => Some(data).filter(|it| it.size() > 0)?,
            Pieces::Many(all) => &all[0].0,
        };
        Some(data.contiguous().or_else(|| data.runs().next())?.ptr().addr())
    }

    /// Its bytes, if they have no gaps.
    #[inline]
    pub(crate) fn as_run(&self) -> Option<Raw> {
        self.single().and_then(Data::contiguous)
    }

    /// A range of it, if that lies in one piece that has no gaps.
    #[inline(always)]
    pub(crate) fn run_at(&self, offset: usize, len: usize) -> Option<Raw> {
        #[inline(never)]
        fn piece_at(all: &[(Data, usize)], offset: usize) -> Option<(&Data, usize)> {
            let (data, end) = all.get(all.partition_point(|&(_, end)| end <= offset))?;
            Some((data, end - data.size()))
        }
        let (data, start) = match &self.0 {
            Pieces::One(data) => (data, 0),
            Pieces::Many(all) => piece_at(all, offset)?,
        };
        data.contiguous()?.get(offset - start, len)
    }

    /// The pieces that hold a range, each with the offset of its first byte.
    fn around(&self, offset: usize, len: usize) -> impl Iterator<Item = (&Data, usize)> {
        let many = match &self.0 {
            Pieces::One(_) => &[][..],
            Pieces::Many(all) => &all[all.partition_point(|&(_, end)| end <= offset)..],
        };
        let many = many.iter().map(|(data, end)| (data, end - data.size()));
        let pieces = self.single().map(|data| (data, 0)).into_iter().chain(many);
        pieces.take_while(move |&(_, start)| start < offset + len)
    }

    /// A range of it, piece by piece.
    pub(crate) fn pieces(&self, offset: usize, len: usize) -> impl Iterator<Item = Data> {
        assert!(offset + len <= self.size(), "a part lies inside its whole");
        self.around(offset, len).map(move |(data, start)| {
            let from = offset.saturating_sub(start);
            data.part(from, data.size().min(offset + len - start) - from)
        })
    }

    /// A range of it.
    #[inline]
    pub(crate) fn part(&self, offset: usize, len: usize) -> Self {
        match self.single() {
            Some(data) => data.part(offset, len).into(),
            None => {
                let mut part = ViewBuilder::default();
                self.pieces(offset, len).for_each(|piece| part.push_apart(piece));
                part.finish()
            }
        }
    }

    /// The whole piece in which a byte lies, if that has no gaps.
    pub(crate) fn run_around(&self, offset: usize) -> Option<Raw> {
        self.around(offset, 1).next()?.0.contiguous()
    }

    /// Fills `out` with the packed bytes from `offset` on.
    ///
    /// # Safety
    /// This must be valid for reads, and `out` for writes.
    #[inline]
    pub unsafe fn pack(&self, offset: usize, out: Raw) {
        // SAFETY: the caller keeps the view readable and `out` writable, and `each` gives parts of
        // those.
        self.each(offset, out, |data, offset, out| unsafe { data.pack(offset, out) });
    }

    /// Stores `input` as the packed bytes from `offset` on.
    ///
    /// # Safety
    /// This must be valid for writes, and `input` for reads.
    #[inline]
    pub unsafe fn unpack(&self, offset: usize, input: Raw) {
        // SAFETY: the caller keeps the view writable and `input` readable, and `each` gives parts
        // of those.
        self.each(offset, input, |data, offset, input| unsafe { data.unpack(offset, input) });
    }

    /// Pairs each piece with its part of `packed`, which belongs at `offset`.
    #[inline(always)]
    fn each(&self, offset: usize, mut packed: Raw, copy: impl Fn(&Data, usize, Raw)) {
        if let Some(data) = self.single() {
            return copy(data, offset, packed);
        }
        for piece in self.pieces(offset, packed.len()) {
            copy(&piece, 0, packed.take(piece.size()));
            packed = packed.skip(piece.size());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use farside_datatype::Layout;

    fn packed(view: &View) -> Vec<u8> {
        let mut out = vec![0; view.size()];
        // SAFETY: the test keeps the viewed bytes alive.
        unsafe { view.pack(0, Raw::of_mut(&mut out)) };
        out
    }

    #[test]
    fn slices_that_touch_stay_apart() {
        let (bytes, mut builder) = ([1, 2, 3, 4], ViewBuilder::default());
        bytes.chunks(2).for_each(|slice| builder.push_apart(Raw::of(slice).into()));
        let middle = builder.finish().part(1, 2);
        assert_eq!((packed(&middle), middle.single().is_some()), (vec![2, 3], false));
    }

    #[test]
    fn the_clone_of_a_lent_view_outlives_its_builder() {
        let (bytes, mut builder) = ([1, 2, 3, 4], ViewBuilder::default());
        [3, 0].into_iter().for_each(|offset| builder.push_run(Raw::of(&bytes).slice(offset, 1)));
        // SAFETY: the lent view is dropped in this statement.
        let clone = unsafe { builder.lend() }.clone();
        builder.push_run(Raw::of(&bytes).slice(1, 2));
        assert_eq!((packed(&clone), packed(&builder.finish())), (vec![4, 1], vec![4, 1, 2, 3]));
    }

    #[test]
    fn every_part_has_the_bytes_of_the_whole() {
        let bytes: Vec<u8> = (0..20).collect();
        let run = |offset, len| Data::from(Raw::of(&bytes).slice(offset, len));
        let evens = Layout::vector(3, 1, 2, &Layout::of::<u8>()).unwrap();
        let evens = Data::within(Raw::of(&bytes), Some(&evens)).unwrap();
        let view = View::from_iter([run(9, 2), run(11, 1), run(3, 0), evens, run(17, 2)]);
        let whole = [9, 10, 11, 0, 2, 4, 17, 18];
        for start in 0..=whole.len() {
            for end in start..=whole.len() {
                assert_eq!(packed(&view.part(start, end - start)), whole[start..end]);
            }
        }
        assert_eq!(view.run_around(1).map(Raw::len), Some(3), "adjacent runs are one piece");
        assert!(view.part(6, 2).single().is_some_and(|data| data.contiguous().is_some()));
    }
}
