//! An update as frames. A put or a get with gaps travels so too, as an update of bytes.
//!
//! Each frame stands alone: it names its own stretches of the target, and carries their operand.
//! So the owner keeps no layout and no state, except for an update that is atomic as a whole.
//! A frame with one stretch has it in its head. Otherwise its body begins with [`Run`]s.

use super::operand::Operand;
use super::{Action, Atomicity, Update};
use crate::lane::{Lanes, Route};
use crate::memory::cursor::Cursor;
use crate::protocol::am::{Am, Spot};
use crate::protocol::rma::part::Part;
use crate::{Raw, Result};
use farside_datatype::{Layout, Op};
use std::ops::Range;

/// The head of one frame of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// The element, the action, the atomicity, and the flags below: a byte each.
    pub code: u32,
    /// How many runs the body has.
    pub runs: u16,
    /// The region, and the one stretch if there are no runs.
    pub at: Spot,
    /// The packed bytes of all its stretches.
    pub len: u64,
}

/// The reply is what the stretches held.
const FETCHES: u8 = 1;
/// The next frame belongs to the same atomic whole.
const CONTINUES: u8 = 2;

const ACTIONS: [Action; 3] = [Action::Replace, Action::Keep, Action::CompareSwap];
const ATOMICITIES: [Atomicity; 3] = [Atomicity::None, Atomicity::Element, Atomicity::Whole];

impl Header {
    #[inline]
    pub fn new(update: &Update, fetches: bool, at: Spot, len: usize) -> Self {
        // Operations count up from 1, and the other actions down from 255.
        let action = match update.action {
            Action::Combine(op) => op as u8,
            Action::Replace => !0,
            Action::Keep => !1,
            Action::CompareSwap => !2,
        };
        let flags = if fetches { FETCHES } else { 0 };
        let code = [update.element as u8, action, update.atomicity as u8, flags];
        Self { code: u32::from_le_bytes(code), runs: 0, at, len: len as u64 }
    }

    #[inline]
    fn has(&self, flag: u8) -> bool {
        self.code.to_le_bytes()[3] & flag != 0
    }

    #[inline]
    pub fn fetches(&self) -> bool {
        self.has(FETCHES)
    }

    #[inline]
    pub fn continues(&self) -> bool {
        self.has(CONTINUES)
    }

    #[inline]
    pub fn update(&self) -> Option<Update> {
        let [element, action, atomicity, _] = self.code.to_le_bytes();
        let action = match ACTIONS.get(usize::from(!action)) {
            Some(&action) => action,
            None => Op::try_from(action).ok()?.into(),
        };
        let update = Update::new(element.try_into().ok()?, action).ok()?;
        Some(update.atomicity(*ATOMICITIES.get(usize::from(atomicity))?))
    }
}

/// Evenly spaced stretches of one length.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    offset: usize,
    stride: isize,
    len: usize,
    count: usize,
}

impl Run {
    const SIZE: usize = 24;

    fn single((offset, len): (usize, usize)) -> Self {
        Self { offset, stride: 0, len, count: 1 }
    }

    #[inline]
    fn nth(&self, index: usize) -> usize {
        self.offset.wrapping_add(index.wrapping_mul(self.stride as usize))
    }

    /// Takes in the next stretch, if it continues the pattern.
    #[inline]
    fn extend(&mut self, (offset, len): (usize, usize)) -> bool {
        if self.count == 1 && len == self.len {
            self.stride = offset.wrapping_sub(self.offset) as isize;
        }
        let continues = len == self.len && offset == self.nth(self.count);
        self.count += usize::from(continues);
        continues
    }

    fn encode(&self, body: &mut Vec<u8>) {
        let sizes = (self.count as u64) << 32 | self.len as u64;
        body.extend(
            [self.offset as u64, self.stride as u64, sizes].map(u64::to_le_bytes).as_flattened(),
        );
    }

    fn decode(bytes: &[u8; Self::SIZE]) -> Option<Self> {
        let [offset, stride, sizes] =
            bytemuck::cast::<_, [[u8; 8]; 3]>(*bytes).map(u64::from_le_bytes);
        let (offset, stride) = (offset.try_into().ok()?, (stride as i64).try_into().ok()?);
        Some(Self { offset, stride, len: sizes as u32 as usize, count: (sizes >> 32) as usize })
    }

    /// The offset and packed length of each stretch.
    #[inline]
    pub fn stretches(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |index| (self.nth(index), self.len))
    }

    /// The bytes of the region that it covers, if it is made of `update`'s elements.
    fn span(&self, update: &Update) -> Option<Range<usize>> {
        let is_single = update.tight || update.action == Action::CompareSwap;
        let fits =
            if is_single { self.len == update.unit() } else { update.floor(self.len) == self.len };
        let steps = isize::try_from(self.count.checked_sub(1).filter(|_| fits && self.len > 0)?);
        let last = self.offset.checked_add_signed(self.stride.checked_mul(steps.ok()?)?)?;
        Some(self.offset.min(last)..self.offset.max(last).checked_add(update.reach(self.len))?)
    }
}

/// A frame that has arrived, and is known to make sense.
pub(crate) struct Piece<'a> {
    header: Header,
    runs: &'a [[u8; Run::SIZE]],
    pub operand: Raw,
    /// The bytes of the region that it covers.
    pub span: Range<usize>,
}

impl<'a> Piece<'a> {
    #[inline]
    pub fn open(header: Header, update: &Update, body: &'a [u8]) -> Option<Self> {
        let (runs, operand) = body.split_at_checked(usize::from(header.runs) * Run::SIZE)?;
        let (runs, operand) = (runs.as_chunks().0, Raw::of(operand));
        let mut piece = Self { header, runs, operand, span: 0..0 };
        let (mut len, mut start, mut end) = (0usize, usize::MAX, 0);
        for run in piece.runs() {
            let (run, span) = (run?, run?.span(update)?);
            len = len.checked_add(run.len.checked_mul(run.count)?)?;
            (start, end) = (start.min(span.start), end.max(span.end));
        }
        piece.span = start..end;
        (len as u64 == header.len && operand.len() == update.operand_len(len)).then_some(piece)
    }

    /// None of them is `None`, once it is open.
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Option<Run>> + use<'a> {
        let Header { at, len, .. } = self.header;
        let single = || Some(Run::single((at.offset.try_into().ok()?, len.try_into().ok()?)));
        self.runs.is_empty().then(single).into_iter().chain(self.runs.iter().map(Run::decode))
    }
}

/// An update that takes several frames, or whose operand or target has gaps.
pub(crate) struct Stream {
    update: Update,
    /// As for one frame of all of a contiguous target.
    header: Header,
    /// The target's base, layout and count, if it has gaps.
    gaps: Option<(usize, Layout, usize)>,
    operand: Operand,
    /// Packed bytes of the target that frames have been made for.
    done: usize,
    /// A frame that the lane had no room for, with its body.
    made: Option<(Am, Raw)>,
    body: Vec<u8>,
}

impl Stream {
    pub fn new(update: Update, header: Header, target: &Part<'_>, operand: Operand) -> Self {
        let gaps = target.gaps().map(|(base, layout, count)| (base, layout.clone(), count));
        Self { update, header, gaps, operand, done: 0, made: None, body: Vec::new() }
    }

    /// The next frame. Neither its body nor its reply has more than `most` bytes.
    unsafe fn make(&mut self, most: usize) -> (Am, Raw) {
        let Self { update, done, body, .. } = self;
        let (mut header, size) = (self.header, self.header.len as usize);
        let mut cursor = match &self.gaps {
            Some((base, layout, count)) => Cursor::over(*base, layout, *count, *done),
            None => Cursor::along(header.at.offset as usize + *done, size - *done),
        };
        body.clear();
        let (mut len, mut last) = (0, None::<Run>);
        // There must be room for the last run, and for one that the next stretch may begin.
        while let room = most.saturating_sub(len + body.len() + 2 * Run::SIZE)
            && room >= update.unit()
            && let Some(stretch) = update.next_stretch(&mut cursor, room)
        {
            len += stretch.1;
            if !last.as_mut().is_some_and(|run| run.extend(stretch))
                && let Some(finished) = last.replace(Run::single(stretch))
            {
                finished.encode(body);
            }
        }
        match last.expect("a frame has room for an element, and one is left") {
            only @ Run { count: 1, .. } if body.is_empty() => header.at.offset = only.offset as u64,
            run => run.encode(body),
        }
        let (from, runs) = (std::mem::replace(done, *done + len), body.len());
        (header.runs, header.len) = ((runs / Run::SIZE) as u16, len as u64);
        if update.atomicity == Atomicity::Whole && *done < size {
            header.code |= u32::from(CONTINUES) << 24;
        }
        let (from, len) = (update.operand_len(from), update.operand_len(len));
        if let Some(operand) = self.operand.in_place().filter(|_| runs == 0) {
            return (Am::Update(header), operand.slice(from, len));
        }
        body.resize(runs + len, 0);
        // SAFETY: the caller vouches for the operand, and the body is ours.
        unsafe { self.operand.fill(from, Raw::of_mut(&mut body[runs..])) };
        (Am::Update(header), Raw::of(body))
    }
}

impl crate::endpoint::Stream for Stream {
    unsafe fn send(&mut self, lanes: &mut Lanes, route: Route) -> Result<bool> {
        while self.made.is_some() || (self.done as u64) < self.header.len {
            // SAFETY: the same contract. A body is the operand's, or lies in `self.body`.
            unsafe {
                let (frame, body) = self.made.take().unwrap_or_else(|| self.make(route.body_max()));
                if !lanes.send(route, frame.encode().bytes(), body, None)? {
                    self.made = Some((frame, body));
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The owner checks only the span against its region, and the length against its buffers.
    #[test]
    fn whatever_opens_stays_within_its_span_and_length() {
        let (mut random, mut opened) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let code = [random.u8(..30), random.u8(..6).wrapping_sub(3), random.u8(..4), 0];
            let mut number = || *random.choice(&[0, 1, 2, 12, 16, 100, !0, !15, 1 << 63]).unwrap();
            let (offset, stride, len) = (number(), number() as isize, number() as u32 as usize);
            let run = Run { offset, stride, len, count: number() as u32 as usize };
            let (at, runs) = (Spot { region: 0, offset: number() as u64 }, random.u16(..3));
            let len =
                len.saturating_mul(run.count).saturating_mul(runs.into()).clamp(len.min(100), 400);
            let header = Header { code: u32::from_le_bytes(code), runs, at, len: len as u64 };
            let Some(update) = header.update() else { continue };
            let mut body = Vec::new();
            (0..runs).for_each(|_| run.encode(&mut body));
            body.resize(body.len() + update.operand_len(len), 0);
            let Some(piece) = Piece::open(header, &update, &body) else { continue };
            let stretches = Vec::from_iter(piece.runs().flatten().flat_map(Run::stretches));
            assert_eq!(stretches.iter().map(|it| it.1).sum::<usize>(), len);
            for (offset, len) in stretches {
                assert!(piece.span.start <= offset && offset + update.reach(len) <= piece.span.end);
                assert_eq!(len % update.unit(), 0);
            }
            opened += 1;
        }
        assert!(opened > 1000, "only {opened} frames were valid");
    }
}
