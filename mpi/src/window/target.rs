//! The target side of a one-sided call that has datatypes to follow, and its checks against the
//! origin's.

use super::Win;
use crate::abi::*;
use crate::argument::Count;
use crate::buffer::Buffer;
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use farside_datatype::Element;
use farside_datatype::Layout;
use farside_ffi::types::{self, Fault, Type};
use farside_transport::{Accumulate, Action, Data, Part, Rank, Raw, Remote, Ticket};
use std::ffi::c_int;
use std::ops::Range;

/// `count` instances of a committed datatype, at a displacement of a rank's memory.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    win: &'a Win,
    /// `None` for `MPI_PROC_NULL`.
    rank: Option<Rank>,
    displacement: Aint,
    count: usize,
    datatype: &'a Datatype,
}

/// How many packed bytes of `count` instances of `room` the `source` fills. As in a receive, it may
/// be shorter, and end inside an instance.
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
        _ if bytes > size.saturating_mul(count) => Err(error!(
            MPI_ERR_TYPE,
            "the source has {bytes} bytes, which are more than {count} instances of the \
             destination's type of {size} bytes"
        )),
        _ if bytes.is_multiple_of(size) || room.layout.boundary(bytes) == bytes => Ok(bytes),
        _ => Err(error!(
            MPI_ERR_TYPE,
            "the source's {bytes} bytes end inside a value of the destination's type"
        )),
    }
}

impl Type for Datatype {
    type Error = Error;

    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline(always)]
    fn is_arithmetic(&self) -> bool {
        self.element.is_some()
    }

    #[cold]
    fn refuse(fault: Fault, message: std::fmt::Arguments<'_>) -> Error {
        Error::new(if matches!(fault, Fault::Op) { MPI_ERR_OP } else { MPI_ERR_TYPE }, message)
    }
}

/// The first `len` packed bytes of a buffer, which has them.
fn front(buffer: Buffer<'_>, len: usize) -> Result<Data> {
    let count = len.div_ceil(buffer.datatype.layout.size().max(1));
    Ok(Buffer { count, ..buffer }.data()?.part(0, len))
}

/// Some packed bytes of `data`, for one region of an access.
fn share(data: &Data, packed: &Range<usize>) -> Data {
    data.part(packed.start, packed.len())
}

impl<'a> Target<'a> {
    pub fn new(
        win: &'a Win,
        (rank, displacement): (c_int, Aint),
        count: i64,
        datatype: &'a Datatype,
    ) -> Result<Self> {
        let (rank, count) = (win.target(rank)?, count.count("target_count")?);
        datatype.check_committed()?;
        Ok(Self { win, rank, displacement, count, datatype })
    }

    /// Fails unless it suits a call on one value.
    pub fn single(self) -> Result<Self> {
        let layout = &self.datatype.layout;
        if types::element(self.datatype)?.packed_size() != layout.size()
            || layout.true_lower_bound() != 0
        {
            return Err(error!(MPI_ERR_TYPE, "this call takes only a predefined datatype"));
        }
        Ok(self)
    }

    /// Runs `start` for each region that holds some of its first `len` packed bytes.
    #[inline]
    fn access(
        self,
        len: usize,
        start: impl FnMut(&Remote, &Part<'_>, Range<usize>) -> farside_transport::Result<Ticket>,
    ) -> Result<Ticket> {
        let Self { win, rank: Some(rank), displacement, count, datatype } = self else {
            return Ok(Ticket::DONE);
        };
        if len == 0 {
            return Ok(win.inner.check_access(rank).map(|()| Ticket::DONE)?);
        }
        let layout = &datatype.layout;
        let Some(units) = displacement.try_into().ok().filter(|_| isize::try_from(len).is_ok())
        else {
            return Err(out_of_reach(displacement, count));
        };
        let instances = len.div_ceil(layout.size());
        let part = Part::typed(win.inner.offset_of(rank, units)?, instances, layout)?;
        Ok(win.inner.access(rank, &part.slice(0..len), start)?)
    }

    pub fn put(self, from: Buffer<'_>) -> Result<Ticket> {
        let len = filled(self.count, self.datatype, (from.count, from.datatype))?;
        let from = from.data()?;
        // SAFETY: the standard has the program keep the buffer until the operation is complete.
        self.access(len, |it, part, packed| unsafe { it.start_put(part, &share(&from, &packed)) })
    }

    pub fn get(self, into: Buffer<'_>) -> Result<Ticket> {
        let len = filled(into.count, into.datatype, (self.count, self.datatype))?;
        let into = front(into, len)?;
        // SAFETY: the standard has the program keep the buffer until the operation is complete.
        self.access(len, |it, part, packed| unsafe { it.start_get(part, &share(&into, &packed)) })
    }

    /// `action` on the target's elements.
    fn operation(self, action: Action) -> Result<Accumulate> {
        Ok(types::accumulate(self.datatype, action)?.ordering(self.win.hints.ordering()))
    }

    /// There is an operand unless it only fetches. If that is shorter than the target, the rest is
    /// only fetched, as far as the result has room (MPI 5.0, section 12.3.4).
    pub fn accumulate(
        self,
        action: Action,
        operand: Option<Buffer<'_>>,
        result: Option<Buffer<'_>>,
    ) -> Result<Ticket> {
        let size = |count: usize, datatype: &Datatype| count.saturating_mul(datatype.layout.size());
        let whole = size(self.count, self.datatype);
        let changed = operand.map(|it| filled(self.count, self.datatype, (it.count, it.datatype)));
        let changed = changed.unwrap_or(Ok(whole))?;
        let len = result.map_or(changed, |it| size(it.count, it.datatype).min(whole));
        if len < changed {
            return Err(error!(
                MPI_ERR_TYPE,
                "the call fetches {changed} bytes, but the result has {len}"
            ));
        }
        if len == 0 {
            return self.access(0, |_, _, _| Ok(Ticket::DONE));
        }
        let (accumulate, fetch) = (self.operation(action)?, self.operation(Action::Keep)?);
        for buffer in [operand.filter(|_| changed > 0), result].into_iter().flatten() {
            types::check_atomic(buffer.datatype, self.datatype)?;
        }
        let operand = operand.map(Buffer::data).transpose()?;
        let result = result.map(|it| front(it, len)).transpose()?;
        self.access(len, |remote, part, packed| {
            let start = |accumulate, operand: Option<&Data>, some: Range<usize>| {
                let part = part.slice(some.start - packed.start..some.end - packed.start);
                let operand = operand.map_or(Raw::EMPTY.into(), |it| share(it, &some));
                let result = result.as_ref().map(|it| share(it, &some));
                // SAFETY: the standard has the program keep the buffers until the operation is complete.
                unsafe { remote.start_accumulate(accumulate, &part, &operand, result.as_ref()) }
            };
            let middle = changed.clamp(packed.start, packed.end);
            if middle == packed.end {
                return start(accumulate, operand.as_ref(), packed.clone());
            }
            if middle > packed.start {
                remote.transport().complete(start(
                    accumulate,
                    operand.as_ref(),
                    packed.start..middle,
                )?)?;
            }
            start(fetch, None, middle..packed.end)
        })
    }

    /// Swaps in the first value if the target holds the second, and fetches into the third. Each is
    /// a buffer of one value of the target's type.
    pub fn compare_swap(self, values: [Buffer<'_>; 3]) -> Result<Ticket> {
        let (swap, size) = (self.operation(Action::CompareSwap)?, self.datatype.layout.size());
        let values = values.map(|value| Raw::new(value.base, size));
        // SAFETY: each buffer has one value, and the standard has the program keep the result.
        self.access(size, |it, part, _| unsafe {
            it.start_compare_swap(swap, part.span().start, values)
        })
    }
}

#[cold]
fn out_of_reach(displacement: Aint, count: usize) -> Error {
    match displacement {
        ..0 => error!(MPI_ERR_DISP, "`target_disp` is {displacement}, but cannot be negative"),
        _ => error!(MPI_ERR_RMA_RANGE, "no window holds {count} of the target's type"),
    }
}
