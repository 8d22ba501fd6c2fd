//! An accumulate as frames. A put or a get with gaps travels so too, as an accumulate of bytes.
//!
//! Each frame stands alone: it names its own blocks of the target, and carries their operand. So
//! the owner keeps no layout and no state, except for an accumulate that is atomic as a whole.
//! A frame whose blocks are evenly spaced has them in its head, so its body is just the operand.
//! Otherwise its body begins with a list of *runs* of such blocks.

use super::operand::Operand;
use super::{Accumulate, Action, Atomicity};
use crate::lane::{Lanes, Route};
use crate::memory::cursor::Strided;
use crate::protocol::am::{Am, RegionOffset};
use crate::protocol::rma::part::{KeptPart, Part};
use crate::{Raw, Result};
use farside_datatype::Op;
use std::ops::Range;

/// The head of one frame of an accumulate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// The element, the action, the atomicity, and the flags below: a byte each.
    pub code: u32,
    /// How many runs the body has.
    pub runs: u16,
    /// The region, and the first block if there are no runs.
    pub at: RegionOffset,
    /// The packed bytes of all its blocks.
    pub len: u64,
    /// With no runs, the stride and the length of its blocks. They are 0 if it has only one.
    pub spacing: [u64; 2],
}

/// The reply is what the blocks held.
const FETCHES: u8 = 1;
/// The next frame belongs to the same atomic whole.
const CONTINUES: u8 = 2;
/// The body is a [list](super::listed), whose blocks have the length in the spacing.
const LISTED: u8 = 4;

const ACTIONS: [Action; 3] = [Action::Replace, Action::Keep, Action::CompareSwap];
const ATOMICITIES: [Atomicity; 3] = [Atomicity::None, Atomicity::Element, Atomicity::Whole];

impl Header {
    #[inline]
    pub fn new(accumulate: &Accumulate, fetches: bool, at: RegionOffset, len: usize) -> Self {
        // Operations count up from 1, and the other actions down from 255.
        let action = match accumulate.action {
            Action::Combine(op) => op as u8,
            Action::Replace => !0,
            Action::Keep => !1,
            Action::CompareSwap => !2,
        };
        let flags = if fetches { FETCHES } else { 0 };
        let code = [accumulate.element as u8, action, accumulate.atomicity as u8, flags];
        Self { code: u32::from_le_bytes(code), runs: 0, at, len: len as u64, spacing: [0; 2] }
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

    /// The head of a list with blocks of that length.
    pub fn listing(self, block: usize) -> Self {
        Self { code: self.code | u32::from(LISTED) << 24, spacing: [0, block as u64], ..self }
    }

    #[inline]
    pub fn is_listed(&self) -> bool {
        self.has(LISTED)
    }

    #[inline]
    pub fn accumulate(&self) -> Option<Accumulate> {
        let [element, action, atomicity, _] = self.code.to_le_bytes();
        let action = match ACTIONS.get(usize::from(!action)) {
            Some(&action) => action,
            None => Op::try_from(action).ok()?.into(),
        };
        let accumulate = Accumulate::new(element.try_into().ok()?, action).ok()?;
        Some(accumulate.atomicity(*ATOMICITIES.get(usize::from(atomicity))?))
    }
}

/// The bytes of a run in a body.
const RUN: usize = 24;

/// Describing runs takes about as long as following them, so a frame leaves when it has this many, and
/// the owner works while the next is made.
const RUNS_MAX: usize = 96;

#[inline(always)]
fn encode(run: Strided, body: &mut Vec<u8>) {
    let sizes = (run.count as u64) << 32 | run.len as u64;
    body.extend([run.offset as u64, run.stride as u64, sizes].map(u64::to_le_bytes).as_flattened());
}

#[inline]
fn decode(bytes: &[u8; RUN]) -> Option<Strided> {
    let [offset, stride, sizes] = bytemuck::cast::<_, [[u8; 8]; 3]>(*bytes).map(u64::from_le_bytes);
    let (offset, stride) = (offset.try_into().ok()?, (stride as i64).try_into().ok()?);
    Some(Strided { offset, stride, len: sizes as u32 as usize, count: (sizes >> 32) as usize })
}

/// A frame that has arrived, and is known to make sense.
pub(crate) struct Piece<'a> {
    header: Header,
    runs: &'a [[u8; RUN]],
    pub operand: Raw,
    /// The bytes of the region that it covers.
    pub span: Range<usize>,
}

impl<'a> Piece<'a> {
    #[inline]
    pub fn open(header: Header, accumulate: &Accumulate, body: &'a [u8]) -> Option<Self> {
        let (runs, operand) = body.split_at_checked(usize::from(header.runs) * RUN)?;
        let (runs, operand) = (runs.as_chunks().0, Raw::of(operand));
        let mut piece = Self { header, runs, operand, span: 0..0 };
        let is_single = accumulate.is_padded() || accumulate.action == Action::CompareSwap;
        let is_whole = |len| match is_single {
            true => len == accumulate.unit(),
            false => len > 0 && accumulate.floor(len) == len,
        };
        let (mut len, mut start, mut end) = (0usize, usize::MAX, 0);
        for run in piece.runs() {
            let run = run.filter(|run| is_whole(run.len))?;
            let span = run.span(accumulate.reach(run.len))?;
            len = len.checked_add(run.len.checked_mul(run.count)?)?;
            (start, end) = (start.min(span.start), end.max(span.end));
        }
        piece.span = start..end;
        (len as u64 == header.len && operand.len() == accumulate.operand_len(len)).then_some(piece)
    }

    /// The packed bytes of all its blocks.
    pub fn size(&self) -> usize {
        self.header.len as usize
    }

    /// None of them is `None`, once it is open.
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Option<Strided>> + use<'a> {
        let Header { at, len, spacing: [stride, block], .. } = self.header;
        let in_head = || {
            let (offset, stride) = (at.offset.try_into().ok()?, (stride as i64).try_into().ok()?);
            let (len, count) = len.checked_div(block).map_or((len, 1), |count| (block, count));
            Some(Strided {
                offset,
                stride,
                len: len.try_into().ok()?,
                count: count.try_into().ok()?,
            })
        };
        self.runs.is_empty().then(in_head).into_iter().chain(self.runs.iter().map(decode))
    }
}

/// An accumulate that takes several frames, or whose operand or target has gaps.
pub(crate) struct Stream {
    accumulate: Accumulate,
    /// As for one frame of all of a contiguous target.
    header: Header,
    target: KeptPart,
    operand: Operand,
    /// Packed bytes of the target that frames have been made for.
    done: usize,
    /// A frame that the lane had no room for, with its body.
    made: Option<(Am, Raw)>,
    body: Vec<u8>,
}

impl Stream {
    pub fn new(
        accumulate: Accumulate,
        header: Header,
        target: &Part<'_>,
        operand: Operand,
    ) -> Self {
        let target = target.keep();
        Self { accumulate, header, target, operand, done: 0, made: None, body: Vec::new() }
    }

    /// The next frame. Neither its body nor its reply has more than `most` bytes.
    ///
    /// # Safety
    /// The operand must be valid for reads.
    unsafe fn make(&mut self, most: usize) -> (Am, Raw) {
        let &mut Self { accumulate, ref mut done, ref mut body, .. } = self;
        let (mut header, size) = (self.header, self.header.len as usize);
        let mut cursor = self.target.get().cursor_over(*done..size);
        let mut last = accumulate.next_blocks(&mut cursor, most).expect("an element is left");
        let mut len = last.size();
        body.clear();
        // There must be room for the last run, and for one that the next blocks may begin.
        while let room = most.saturating_sub(len + body.len() + 2 * RUN)
            && (room >= accumulate.unit() && body.len() < RUNS_MAX * RUN)
            && let Some(next) = accumulate.next_blocks(&mut cursor, room)
        {
            len += next.size();
            if !last.extend(next) {
                encode(std::mem::replace(&mut last, next), body);
            }
        }
        if !body.is_empty() {
            encode(last, body);
        } else if last.count > 1 {
            header.spacing = [last.stride as u64, last.len as u64];
        }
        let (from, runs) = (std::mem::replace(done, *done + len), body.len());
        (header.at.offset, header.len) = (last.offset as u64, len as u64);
        header.runs = (runs / RUN) as u16;
        if accumulate.atomicity == Atomicity::Whole && *done < size {
            header.code |= u32::from(CONTINUES) << 24;
        }
        let (from, len) = (accumulate.operand_len(from), accumulate.operand_len(len));
        if let Some(operand) = self.operand.in_place().filter(|_| runs == 0) {
            return (Am::Accumulate(header), operand.slice(from, len));
        }
        body.reserve(len);
        // SAFETY: the caller vouches for the operand, which fills all the room just reserved.
        unsafe {
            self.operand.fill(from, Raw::new(body.as_mut_ptr().add(runs), len));
            body.set_len(runs + len);
        }
        (Am::Accumulate(header), Raw::of(body))
    }
}

impl crate::endpoint::Stream for Stream {
    unsafe fn send(&mut self, lanes: &mut Lanes, route: Route) -> Result<bool> {
        while self.made.is_some() || (self.done as u64) < self.header.len {
            // SAFETY: the caller vouches for the operand. A body is a part of it, or of `self.body`.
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
            let run = Strided { offset, stride, len, count: number() as u32 as usize };
            let (at, runs) = (RegionOffset { region: 0, offset: number() as u64 }, random.u16(..3));
            let len =
                len.saturating_mul(run.count).saturating_mul(runs.into()).clamp(len.min(100), 400);
            let header = Header {
                code: u32::from_le_bytes(code),
                runs,
                at,
                len: len as u64,
                spacing: [run.stride as u64, run.len as u64 * u64::from(random.bool())],
            };
            let Some(accumulate) = header.accumulate() else { continue };
            let mut body = Vec::new();
            (0..runs).for_each(|_| encode(run, &mut body));
            body.resize(body.len() + accumulate.operand_len(len), 0);
            let Some(piece) = Piece::open(header, &accumulate, &body) else { continue };
            let each = |run: Strided| (0..run.count).map(move |at| (run.skip(at).offset, run.len));
            let blocks = Vec::from_iter(piece.runs().flatten().flat_map(each));
            assert_eq!(blocks.iter().map(|it| it.1).sum::<usize>(), len);
            for (offset, len) in blocks {
                assert!(
                    piece.span.start <= offset && offset + accumulate.reach(len) <= piece.span.end
                );
                assert_eq!(len % accumulate.unit(), 0);
            }
            opened += 1;
        }
        assert!(opened > 1000, "only {opened} frames were valid");
    }
}
