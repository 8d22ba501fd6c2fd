//! The target side of a one-sided call, and its checks against the origin's.

use super::Win;
use crate::abi::*;
use crate::argument::Count;
use crate::buffer::Buffer;
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use farside_datatype::Element;
use farside_transport::{Action, Part, Rank, Raw, Remote, Ticket, Update};
use std::ffi::c_int;

/// `count` instances of a committed datatype, at a displacement of a rank's memory.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    win: &'a Win,
    /// `None` for `MPI_PROC_NULL`.
    pub rank: Option<Rank>,
    displacement: Aint,
    count: usize,
    datatype: &'a Datatype,
}

/// How many of `count` instances of `room` the `source` fills. As in a receive, it may be shorter.
fn filled(count: usize, room: &Datatype, source: (usize, &Datatype)) -> Result<usize> {
    // Bytes stand for anything, and only what would change a number's meaning is refused.
    let kind = |datatype: &Datatype| match datatype.layout.element()? {
        element if element.size() == 1 || element.pair().is_some() => None,
        Element::U16 => Some(Element::I16),
        Element::U32 => Some(Element::I32),
        Element::U64 => Some(Element::I64),
        element => Some(element.real()),
    };
    let (bytes, size) = (source.0.saturating_mul(source.1.layout.size()), room.layout.size());
    match (kind(source.1), kind(room)) {
        _ if bytes == 0 => Ok(0),
        (Some(from), Some(to)) if from != to => {
            Err(error!(MPI_ERR_TYPE, "values of {from} cannot be stored as {to}. Use one type"))
        }
        _ if bytes.is_multiple_of(size) && bytes / size <= count => Ok(bytes / size),
        _ => Err(error!(
            MPI_ERR_TYPE,
            "the source has {bytes} bytes, which are not up to {count} whole instances of the \
             destination's type of {size} bytes"
        )),
    }
}

/// The one predefined type that `datatype` is made of.
#[inline(always)]
fn element(datatype: &Datatype) -> Result<Element> {
    datatype.layout.element().ok_or_else(|| {
        error!(MPI_ERR_TYPE, "an atomic needs a datatype that is made of one predefined type")
    })
}

/// Fails unless a buffer has the target's elements. In an atomic, bytes stand for no other type.
#[inline(always)]
pub fn check_alike(buffer: &Datatype, target: &Datatype) -> Result<()> {
    match (element(buffer)?, element(target)?) {
        (own, theirs) if own == theirs => Ok(()),
        (own, theirs) => Err(error!(
            MPI_ERR_TYPE,
            "the buffer holds {own} and the target {theirs}, but an atomic has one type"
        )),
    }
}

/// `action` on the values of `datatype`.
#[inline(always)]
pub fn update(datatype: &Datatype, action: Action) -> Result<Update> {
    let element = element(datatype)?;
    if matches!(action, Action::Combine(_)) && datatype.element.is_none() {
        return Err(error!(MPI_ERR_OP, "values of this datatype can only be replaced or fetched"));
    }
    Update::new(element, action).map_err(|cause| Error::new(MPI_ERR_OP, cause))
}

impl<'a> Target<'a> {
    #[inline(always)]
    pub fn new(
        win: &'a Win,
        (rank, displacement): (c_int, Aint),
        count: impl Count,
        datatype: &'a Datatype,
    ) -> Result<Self> {
        let (rank, count) = (win.target(rank)?, count.count("target_count")?);
        datatype.check_committed()?;
        Ok(Self { win, rank, displacement, count, datatype })
    }

    /// The target of a call on one value.
    #[inline(always)]
    pub fn single(win: &'a Win, place: (c_int, Aint), datatype: &'a Datatype) -> Result<Self> {
        let layout = &datatype.layout;
        if element(datatype)?.packed_size() != layout.size() || layout.true_lower_bound() != 0 {
            return Err(error!(MPI_ERR_TYPE, "this call takes only a predefined datatype"));
        }
        Self::new(win, place, 1, datatype)
    }

    /// Runs `start` on the region and the part of it, unless no bytes are named.
    #[inline(never)]
    fn access(
        self,
        start: impl FnOnce(&Remote, &Part<'_>) -> farside_transport::Result<Ticket>,
    ) -> Result<Ticket> {
        let Self { win, rank: Some(rank), displacement, count, datatype } = self else {
            return Ok(Ticket::DONE);
        };
        let layout = &datatype.layout;
        let span = match (layout.packed_size(count), layout.as_contiguous(count)) {
            (Some(0), _) => return Ok(win.inner.check_access(rank).map(|()| Ticket::DONE)?),
            (Some(size), Some(low)) => Some(low..low.saturating_add_unsigned(size)),
            _ => layout.span(count),
        };
        let Some((span, displacement)) = span.zip(displacement.try_into().ok()) else {
            return Err(out_of_reach(displacement, count));
        };
        let (remote, offset) = win.inner.reach(rank, displacement, span)?;
        Ok(start(&remote, &Part::typed(offset, count, layout)?)?)
    }

    /// Whether `buffer` has the same count and datatype.
    #[inline(always)]
    fn is_like(self, buffer: Buffer<'_>) -> bool {
        std::ptr::eq(self.datatype, buffer.datatype) && self.count == buffer.count
    }

    /// The region and the part, if it is an array of a predefined type that needs no search and is
    /// in range. Most are, and then nothing else need be asked of the layout.
    #[inline(always)]
    fn array(self) -> Result<Option<(&'a Remote, Part<'static>)>> {
        let Self { win, rank, displacement, count, datatype } = self;
        let size = datatype.layout.size();
        if let (Some(rank), Some(element)) = (rank, datatype.layout.element())
            && datatype.handle.is_predefined()
            && size == element.size()
            && let Some(len @ 1..) = count.checked_mul(size)
            && let Some((remote, offset)) = win.inner.reach_run(rank, displacement as usize, len)?
        {
            return Ok(Some((remote, Part::array(offset, len, element))));
        }
        Ok(None)
    }

    #[inline(always)]
    pub fn put(self, from: Buffer<'_>) -> Result<Ticket> {
        if self.is_like(from)
            && let Some((remote, part)) = self.array()?
        {
            // SAFETY: the standard has the program keep the buffer until the operation is complete.
            return Ok(unsafe {
                remote.start_put(&part, &Raw::new(from.base, part.size()).into())
            }?);
        }
        self.put_any(from)
    }

    #[inline(never)]
    fn put_any(self, from: Buffer<'_>) -> Result<Ticket> {
        let count = filled(self.count, self.datatype, (from.count, from.datatype))?;
        let from = from.data()?;
        // SAFETY: as for `put`.
        Self { count, ..self }.access(|remote, part| unsafe { remote.start_put(part, &from) })
    }

    #[inline(always)]
    pub fn get(self, into: Buffer<'_>) -> Result<Ticket> {
        if self.is_like(into)
            && let Some((remote, part)) = self.array()?
        {
            // SAFETY: as for `put`.
            return Ok(unsafe {
                remote.start_get(&part, &Raw::new(into.base, part.size()).into())
            }?);
        }
        self.get_any(into)
    }

    #[inline(never)]
    fn get_any(self, into: Buffer<'_>) -> Result<Ticket> {
        let count = filled(into.count, into.datatype, (self.count, self.datatype))?;
        let into = Buffer { count, ..into }.data()?;
        // SAFETY: as for `put`.
        self.access(|remote, part| unsafe { remote.start_get(part, &into) })
    }

    /// `action` on the target's elements.
    #[inline(always)]
    fn update(self, action: Action) -> Result<Update> {
        Ok(update(self.datatype, action)?.ordering(self.win.hints.ordering()))
    }

    /// There is an operand unless it only fetches.
    #[inline(always)]
    pub fn accumulate(
        self,
        action: Action,
        operand: Option<Buffer<'_>>,
        result: Option<Buffer<'_>>,
    ) -> Result<Ticket> {
        let is_like = |buffer: Option<_>| buffer.is_none_or(|buffer| self.is_like(buffer));
        if self.count == 1
            && is_like(operand)
            && is_like(result)
            && self.datatype.handle.is_predefined()
        {
            let update = self.update(action)?;
            if let Some((remote, part)) = self.array()? {
                let bytes = |it: Buffer<'_>| Raw::new(it.base, part.size());
                let (operand, result) =
                    (operand.map_or(Raw::EMPTY, bytes), result.map_or(Raw::EMPTY, bytes));
                // SAFETY: as for `put`.
                return Ok(unsafe {
                    remote.start_update_one(update, part.span().start, operand, result)
                }?);
            }
        }
        self.accumulate_any(action, operand, result)
    }

    /// Swaps in `new` if the one value is `expected`. All three are buffers of one integer.
    #[inline(always)]
    pub fn compare_swap(self, [new, expected, result]: [Buffer<'_>; 3]) -> Result<Ticket> {
        let (update, size) = (self.update(Action::CompareSwap)?, self.datatype.layout.size());
        let mut room = [0u128; 2];
        let operands = Raw::new(room.as_mut_ptr().cast(), size_of_val(&room)).slice(0, 2 * size);
        // SAFETY: each buffer has one value.
        unsafe {
            operands.copy_from(Raw::new(new.base, size));
            operands.skip(size).copy_from(Raw::new(expected.base, size));
        }
        let result = Raw::new(result.base, size);
        // SAFETY: the operands are copied before the call returns, and the program keeps the result.
        let start = |remote: &Remote, part: &Part<'_>| unsafe {
            remote.start_update_one(update, part.span().start, operands, result)
        };
        match self.array()? {
            Some((remote, part)) => Ok(start(remote, &part)?),
            None => self.access(start),
        }
    }

    #[inline(never)]
    fn accumulate_any(
        mut self,
        action: Action,
        operand: Option<Buffer<'_>>,
        result: Option<Buffer<'_>>,
    ) -> Result<Ticket> {
        if let Some(operand) = operand {
            self.count = filled(self.count, self.datatype, (operand.count, operand.datatype))?;
        }
        if self.count == 0 || self.datatype.layout.size() == 0 {
            return self.access(|_, _| Ok(Ticket::DONE));
        }
        let update = self.update(action)?;
        for buffer in [operand, result].into_iter().flatten() {
            check_alike(buffer.datatype, self.datatype)?;
        }
        let operand = operand.map_or(Ok(Raw::EMPTY.into()), Buffer::data)?;
        let room = |it: Buffer<'_>| {
            let count = filled(it.count, it.datatype, (self.count, self.datatype))?;
            Buffer { count, ..it }.data()
        };
        let result = result.map(room).transpose()?;
        // SAFETY: as for `put`.
        self.access(|it, part| unsafe { it.start_update(update, part, &operand, result.as_ref()) })
    }
}

#[cold]
fn out_of_reach(displacement: Aint, count: usize) -> Error {
    match displacement {
        ..0 => error!(MPI_ERR_DISP, "`target_disp` is {displacement}, but cannot be negative"),
        _ => error!(MPI_ERR_RMA_RANGE, "no window holds {count} of the target's type"),
    }
}
