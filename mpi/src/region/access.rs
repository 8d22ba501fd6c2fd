//! The calls that move data. The last argument of each says how it completes.
//!
//! Their safety rests on the header, which has the program keep its buffers until then.

use super::remote::Remote;
use super::{bytes_in, refusal};
use crate::abi::*;
use crate::argument::{Argument, Count, Out};
use crate::buffer::Buffer;
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::job::User;
use crate::message::Outcome;
use crate::op::Operation;
use crate::request::{self, Request};
use crate::status::Status;
use crate::window::{accumulate_of, action, check_alike};
use farside_datatype::Layout;
use farside_ffi::shapes;
use farside_transport::Flight;
use farside_transport::{Accumulate, Action, Completion, Data, Part, Raw, Ticket, Transport};
use std::ffi::c_void;

// `MPIX_BLOCKING` and `MPIX_BY_FLUSH`, which stand in for the address of a request.
const BLOCKING: usize = 1;
const BY_FLUSH: usize = 2;

/// How a call completes.
enum Finish {
    /// Before it returns.
    Blocking,
    ByFlush,
    ByRequest(Out<Handle<Request>>),
}

impl Argument for Finish {
    type Raw = *mut Handle<Request>;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: Self::Raw, name: &'static str, (): ()) -> Result<Self> {
        match raw.addr() {
            BLOCKING => Ok(Self::Blocking),
            BY_FLUSH => Ok(Self::ByFlush),
            // SAFETY: the same contract.
            _ => unsafe { Out::take(raw, name, ()) }.map(Self::ByRequest),
        }
    }
}

impl request::Operation for Flight {
    fn is_over(&mut self, transport: &Transport) -> bool {
        Flight::is_over(*self, transport)
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        (Status::EMPTY, Flight::finish(*self, transport).map_err(Error::from))
    }

    /// A flush still completes it.
    fn release(&mut self, _: &Transport, _: User) -> Result<()> {
        Ok(())
    }
}

impl Finish {
    /// Sees to an operation that fetches nothing, as far as the handle's guarantees say.
    #[inline(always)]
    fn sending(self, remote: &Remote, started: farside_transport::Result<Ticket>) -> Result<()> {
        self.at(remote.guarantees().completion, remote, started)
    }

    /// Sees to an operation that fetches, which proves that it has taken effect.
    #[inline(always)]
    fn fetching(self, remote: &Remote, started: farside_transport::Result<Ticket>) -> Result<()> {
        self.at(Completion::Local, remote, started)
    }

    #[inline(always)]
    fn at(
        self,
        completion: Completion,
        remote: &Remote,
        started: farside_transport::Result<Ticket>,
    ) -> Result<()> {
        let ticket = started.map_err(refusal)?;
        match self {
            Self::ByFlush => Ok(()),
            Self::Blocking => Ok(remote.inner.settle(ticket, completion)?),
            Self::ByRequest(request) => {
                let flight = remote.inner.flight(ticket, completion)?;
                request.give(if flight.was_instant() {
                    Request::DONE
                } else {
                    Request::unowned(remote.inner.transport(), flight)?
                })
            }
        }
    }
}

#[inline(always)]
fn part(offset: Aint, count: i64, datatype: &Datatype) -> Result<Part<'_>> {
    datatype.check_committed()?;
    Ok(Part::typed(bytes_in(offset)? as isize, count.count("target_count")?, &datatype.layout)?)
}

/// The bytes of a buffer, which must not hold another type of number than the target.
#[inline(always)]
fn data(base: *const c_void, count: i64, datatype: &Datatype, target: &Datatype) -> Result<Data> {
    if let Some([own, theirs]) = shapes::clash(&datatype.layout, &target.layout) {
        return Err(error!(
            MPI_ERR_TYPE,
            "the buffer holds {own} and the target {theirs}. Use one type"
        ));
    }
    Buffer::new(base, count, datatype)?.data()
}

/// The same for an atomic, where bytes do not stand for other types.
#[inline(always)]
fn values(base: *const c_void, count: i64, datatype: &Datatype, target: &Datatype) -> Result<Data> {
    check_alike(datatype, target)?;
    Buffer::new(base, count, datatype)?.data()
}

impl Remote {
    #[inline(always)]
    fn accumulate(&self, action: Action, datatype: &Datatype) -> Result<Accumulate> {
        Ok(self.guarantee(accumulate_of(datatype, action)?))
    }

    #[inline(always)]
    fn put(&self, to: &Part<'_>, from: &Data, finish: Finish) -> Result<()> {
        // SAFETY: see the module's documentation.
        finish.sending(self, unsafe { self.inner.start_put(to, from) })
    }

    #[inline(always)]
    fn get(&self, from: &Part<'_>, into: &Data, finish: Finish) -> Result<()> {
        // SAFETY: see the module's documentation.
        finish.fetching(self, unsafe { self.inner.start_get(from, into) })
    }
}

/// `blocks` blocks of `block` instances, with a stride in bytes at the origin and at the target.
fn strided(
    (base, strides): (*const c_void, [Aint; 2]),
    (block, blocks): (i64, i64),
    datatype: &Datatype,
) -> Result<(Data, Layout)> {
    let (block, blocks) = (block.count("block")?, blocks.count("blocks")?);
    Buffer::new(base, i64::from(block > 0 && blocks > 0), datatype)?;
    let origin = (base.cast_mut().cast(), strides.map(|stride| stride as isize));
    Ok(shapes::strided(origin, (block, blocks), &datatype.layout)?)
}

/// One instance at each offset.
fn indexed(offsets: &[Aint], datatype: &Datatype) -> Result<Layout> {
    let blocks = offsets.iter().map(|&offset| Ok((1, bytes_in(offset)? as isize)));
    Ok(Layout::indexed_bytes(&blocks.collect::<Result<Vec<_>>>()?, &datatype.layout)?)
}

export!(
    fn MPIX_Remote_put(
        origin: *const c_void,
        origin_count: i64,
        origin_type: &Datatype,
        offset: Aint,
        target_count: i64,
        target_type: &Datatype,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let from = data(origin, origin_count, origin_type, target_type)?;
        remote.put(&part(offset, target_count, target_type)?, &from, request)
    }

    fn MPIX_Remote_get(
        origin: *mut c_void,
        origin_count: i64,
        origin_type: &Datatype,
        offset: Aint,
        target_count: i64,
        target_type: &Datatype,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let into = data(origin, origin_count, origin_type, target_type)?;
        remote.get(&part(offset, target_count, target_type)?, &into, request)
    }

    fn MPIX_Remote_put_notify(
        origin: *const c_void,
        origin_count: i64,
        origin_type: &Datatype,
        offset: Aint,
        target_count: i64,
        target_type: &Datatype,
        remote: &Remote,
        counter_offset: Aint,
        counters: &Remote,
        request: Finish,
    ) -> Result<()> {
        let from = data(origin, origin_count, origin_type, target_type)?;
        let to = part(offset, target_count, target_type)?;
        let counter = (&counters.inner, bytes_in(counter_offset)?);
        // SAFETY: see the module's documentation.
        request.sending(remote, unsafe { remote.inner.start_put_signal(&to, &from, counter, 1) })
    }

    fn MPIX_Remote_put_strided(
        origin: *const c_void,
        origin_stride: Aint,
        block: i64,
        blocks: i64,
        datatype: &Datatype,
        offset: Aint,
        target_stride: Aint,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let (from, layout) =
            strided((origin, [origin_stride, target_stride]), (block, blocks), datatype)?;
        remote.put(&Part::typed(bytes_in(offset)? as isize, 1, &layout)?, &from, request)
    }

    fn MPIX_Remote_get_strided(
        origin: *mut c_void,
        origin_stride: Aint,
        block: i64,
        blocks: i64,
        datatype: &Datatype,
        offset: Aint,
        target_stride: Aint,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let (into, layout) =
            strided((origin, [origin_stride, target_stride]), (block, blocks), datatype)?;
        remote.get(&Part::typed(bytes_in(offset)? as isize, 1, &layout)?, &into, request)
    }

    fn MPIX_Remote_scatter(
        origin: *const c_void,
        count: i64,
        datatype: &Datatype,
        #[len(count)] offsets: &[Aint],
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let from = Buffer::new(origin, count, datatype)?.data()?;
        remote.put(&Part::typed(0, 1, &indexed(offsets, datatype)?)?, &from, request)
    }

    fn MPIX_Remote_gather(
        origin: *mut c_void,
        count: i64,
        datatype: &Datatype,
        #[len(count)] offsets: &[Aint],
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let into = Buffer::new(origin, count, datatype)?.data()?;
        remote.get(&Part::typed(0, 1, &indexed(offsets, datatype)?)?, &into, request)
    }

    fn MPIX_Remote_accumulate(
        origin: *const c_void,
        origin_count: i64,
        origin_type: &Datatype,
        offset: Aint,
        target_count: i64,
        target_type: &Datatype,
        op: Handle<Operation>,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let (accumulate, to) = (
            remote.accumulate(action(op)?, target_type)?,
            part(offset, target_count, target_type)?,
        );
        let operand = values(origin, origin_count, origin_type, target_type)?;
        // SAFETY: see the module's documentation.
        request.sending(remote, unsafe {
            remote.inner.start_accumulate(accumulate, &to, &operand, None)
        })
    }

    fn MPIX_Remote_add_scaled(
        factor: *const c_void,
        origin: *const c_void,
        origin_count: i64,
        origin_type: &Datatype,
        offset: Aint,
        target_count: i64,
        target_type: &Datatype,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let sum = remote.accumulate(farside_datatype::Op::Sum.into(), target_type)?;
        let to = part(offset, target_count, target_type)?;
        let operand = values(origin, origin_count, origin_type, target_type)?;
        // SAFETY: the header asks for one value there, and see the module's documentation.
        let started = unsafe {
            let factor = <&[u8]>::take(factor.cast(), "factor", sum.unit())?;
            remote.inner.start_scaled(sum, &to, factor, &operand)
        };
        request.sending(remote, started)
    }

    fn MPIX_Remote_get_accumulate(
        origin: *const c_void,
        origin_count: i64,
        origin_type: Handle<Datatype>,
        result: *mut c_void,
        result_count: i64,
        result_type: &Datatype,
        offset: Aint,
        target_count: i64,
        target_type: &Datatype,
        op: Handle<Operation>,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let (action, at) = (action(op)?, part(offset, target_count, target_type)?);
        let operand = match action {
            Action::Keep => Raw::EMPTY.into(),
            _ => values(origin, origin_count, origin_type.named("origin_type")?, target_type)?,
        };
        let (accumulate, into) = (
            remote.accumulate(action, target_type)?,
            values(result, result_count, result_type, target_type)?,
        );
        // SAFETY: see the module's documentation.
        request.fetching(remote, unsafe {
            remote.inner.start_accumulate(accumulate, &at, &operand, Some(&into))
        })
    }

    fn MPIX_Remote_fetch_and_op(
        origin: *const c_void,
        result: *mut c_void,
        datatype: &Datatype,
        offset: Aint,
        op: Handle<Operation>,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let own = datatype.handle;
        MPIX_Remote_get_accumulate(
            origin, 1, own, result, 1, datatype, offset, 1, datatype, op, remote, request,
        )
    }

    fn MPIX_Remote_compare_and_swap(
        origin: *const c_void,
        compare: *const c_void,
        result: *mut c_void,
        datatype: &Datatype,
        offset: Aint,
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        let accumulate = remote.accumulate(Action::CompareSwap, datatype)?;
        let value = |base| {
            let bytes = Buffer::new(base, 1, datatype)?.data()?.contiguous();
            bytes.filter(|bytes| bytes.len() == accumulate.unit()).ok_or_else(|| {
                error!(MPI_ERR_TYPE, "this call takes a datatype of one value, with no gap")
            })
        };
        let values = [value(origin)?, value(compare)?, value(result)?];
        let offset = part(offset, 1, datatype)?.span().start;
        // SAFETY: each is one value, and see the module's documentation.
        request.fetching(remote, unsafe {
            remote.inner.start_compare_swap(accumulate, offset, values)
        })
    }
);
