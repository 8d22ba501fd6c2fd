//! The memory that a collective runs on, and where in it the two buffers lie.
//!
//! Invariant: the views of owned memory lie inside it. Where both lie in the same memory, nothing
//! that is received overlaps anything that is sent.

use crate::algorithms::Shape;
use crate::{Call, Collective, View};
use farside_datatype::Layout;
use farside_transport::{Data, Memory, Raw, Result, error};
use std::ops::Range;

/// A part of some memory.
#[derive(Clone, Debug)]
pub enum Block {
    /// These bytes.
    Bytes(Range<usize>),
    /// One instance of a layout, from the start of the memory.
    Layout(Layout),
}

/// Where the send and the receive buffer lie in their memory: in these blocks, one after another,
/// or else in all of it.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// Of the send buffer.
    pub send: Option<Vec<Block>>,
    /// Of the receive buffer.
    pub recv: Option<Vec<Block>>,
}

/// What a caller has for a collective: memory for each buffer, or one for both.
pub enum Room<S, R = S> {
    /// The send buffer's and the receive buffer's.
    Apart(S, R),
    /// One memory. Unless the placement has blocks for both buffers, the call is in place.
    Together(R),
}

impl Placement {
    /// The least bytes of memory that hold each buffer, which have `lens` when they are packed.
    pub(crate) fn reach(&self, lens: [usize; 2]) -> [usize; 2] {
        let end = |block: &Block| match block {
            Block::Bytes(range) => range.end,
            Block::Layout(layout) => layout.span(1).map_or(0, |span| span.end.max(0) as usize),
        };
        let reach =
            |blocks: &Option<Vec<Block>>| Some(blocks.as_ref()?.iter().map(end).max().unwrap_or(0));
        [reach(&self.send).unwrap_or(lens[0]), reach(&self.recv).unwrap_or(lens[1])]
    }

    /// Finds the buffers in `room`, puts them in `views`, and settles whether `call` is in place. The
    /// memory of a buffer that this rank does not have is ignored.
    #[inline(always)]
    pub(crate) fn find(
        &self,
        room: Room<Raw>,
        call: &mut Call<'_>,
        shape: Shape,
        views: &mut [View; 2],
    ) -> Result<()> {
        call.in_place = false;
        let mut lens = call.buffer_lens(shape)?;
        // In place, an alltoallv sends by the lengths that it receives.
        let sends = lens[0] > 0 || matches!(call.collective, Collective::Alltoallv { .. });
        let shared = matches!(room, Room::Together(_)) && sends && lens[1] > 0;
        let (mut blocks, is_split) =
            ([&self.send, &self.recv], self.send.is_some() && self.recv.is_some());
        if shared && !is_split {
            call.in_place = true;
            lens = call.buffer_lens(shape)?;
            if lens[0] > 0 && lens[1] > 0 {
                return Err(error!(
                    Argument,
                    "{call} in one buffer needs the blocks to send and to receive"
                ));
            }
            blocks = [if self.send.is_some() { &self.send } else { &self.recv }; 2];
        }
        if call.reducer.is_some()
            && blocks.iter().any(|it| it.as_ref().is_some_and(|it| it.len() > 1))
        {
            return Err(error!(
                Argument,
                "a reduction's buffer is one block: give one range or layout"
            ));
        }
        let memory = match room {
            Room::Apart(send, recv) => [send, recv],
            Room::Together(both) => [both; 2],
        };
        for (which, view) in views.iter_mut().enumerate() {
            match blocks[which] {
                _ if lens[which] == 0 => *view = View::empty(),
                None => *view = memory[which].into(),
                Some(blocks) => *view = Block::all_within(blocks, memory[which])?,
            }
        }
        call.check_lens(lens, views.each_ref())?;
        let overlap = |cover: fn(&View, Range<usize>) -> Runs| {
            let [sent, received] = views.each_ref().map(|view| cover(view, 0..0));
            received.0.iter().any(|run| sent.meets(run))
        };
        if shared && is_split && overlap(Runs::around) && overlap(Runs::of) {
            return Err(error!(
                Argument,
                "the blocks to send and to receive overlap. Keep them apart, or use two buffers"
            ));
        }
        Ok(())
    }
}

impl Block {
    fn all_within(blocks: &[Self], memory: Raw) -> Result<View> {
        blocks.iter().map(|block| block.within(memory)).collect()
    }

    fn within(&self, memory: Raw) -> Result<Data> {
        match self {
            Self::Layout(layout) => Data::within(memory, Some(layout)),
            Self::Bytes(range) => {
                memory.get(range.start, range.len()).map(Data::from).ok_or_else(|| {
                    error!(
                        Argument,
                        "a block has bytes {range:?}, and the buffer has {}",
                        memory.len()
                    )
                })
            }
        }
    }
}

fn addresses(bytes: Raw) -> Range<usize> {
    bytes.ptr().addr()..bytes.ptr().addr() + bytes.len()
}

/// The addresses that a view covers, in rising order and apart.
#[derive(Default)]
pub(crate) struct Runs(Vec<Range<usize>>);

impl Runs {
    /// Those of `view`, but for the packed bytes in `except`.
    pub fn of(view: &View, except: Range<usize>) -> Self {
        let mut runs = Vec::new();
        Self::pieces(view, except).for_each(|piece| runs.extend(piece.runs().map(addresses)));
        Self::merged(runs)
    }

    /// The same with the gaps inside each piece, which takes memory by the pieces alone.
    pub fn around(view: &View, except: Range<usize>) -> Self {
        let span = |piece: Data| piece.span().map_or(0..usize::MAX, addresses);
        Self::merged(Self::pieces(view, except).filter(|it| it.size() > 0).map(span).collect())
    }

    fn pieces(view: &View, except: Range<usize>) -> impl Iterator<Item = Data> {
        view.pieces(0, except.start).chain(view.pieces(except.end, view.size() - except.end))
    }

    fn merged(mut runs: Vec<Range<usize>>) -> Self {
        runs.sort_unstable_by_key(|run| run.start);
        runs.dedup_by(|next, kept| {
            (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some()
        });
        Self(runs)
    }

    pub fn meets(&self, addresses: &Range<usize>) -> bool {
        let next = self.0.get(self.0.partition_point(|run| run.end <= addresses.start));
        !addresses.is_empty() && next.is_some_and(|run| run.start < addresses.end)
    }
}

/// A collective's two buffers, and the memory that they lie in if the library is to own that.
pub(crate) struct Buffers {
    pub views: [View; 2],
    /// Empty if the caller keeps the memory alive.
    pub owned: Vec<Memory>,
}

impl Buffers {
    pub fn owning(
        room: Room<Memory>,
        placement: &Placement,
        call: &mut Call<'_>,
        shape: Shape,
    ) -> Result<Self> {
        let (bytes, owned) = match room {
            Room::Apart(send, recv) => (Room::Apart(send.bytes(), recv.bytes()), vec![send, recv]),
            Room::Together(both) => (Room::Together(both.bytes()), vec![both]),
        };
        let mut views = View::none();
        match placement.find(bytes, call, shape, &mut views) {
            Ok(()) => Ok(Self { views, owned }),
            Err(refusal) => Err(refusal.with_memory(owned)),
        }
    }

    pub fn lent(views: [View; 2], call: &Call<'_>, shape: Shape) -> Result<Self> {
        call.check(shape, views.each_ref())?;
        Ok(Self { views, owned: Vec::new() })
    }
}
