//! The calls that move data, as `farside_ffi::access` takes their arguments. The last of each says how
//! it completes.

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
use crate::window::action;
use farside_ffi::access::{self, Access, Offsets, Strided, Target};
use farside_ffi::origin::Origin;
use farside_transport::{Completion, Data, Flight, Ticket, Transport};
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
            // SAFETY: it is neither marker, so the caller passes null or a place for a request's handle.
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

impl access::Finish for Finish {
    type Type = Datatype;

    #[inline(always)]
    fn run(
        self,
        Origin { inner: remote, .. }: &Origin,
        completion: Completion,
        start: impl FnOnce() -> farside_transport::Result<Ticket>,
    ) -> Result<()> {
        let ticket = start().map_err(refusal)?;
        match self {
            Self::ByFlush => Ok(()),
            Self::Blocking => Ok(remote.settle(ticket, completion)?),
            Self::ByRequest(request) => {
                let flight = remote.flight(ticket, completion)?;
                request.give(if flight.was_instant() {
                    Request::DONE
                } else {
                    Request::unowned(remote.transport(), flight)?
                })
            }
        }
    }
}

#[inline(always)]
fn access(remote: &Remote, finish: Finish) -> Access<'_, Finish> {
    // SAFETY: it gets only the program's buffers, which `mpix.h` has the program keep and leave alone
    // until the operation is complete.
    unsafe { Access::new(remote, finish) }
}

#[inline(always)]
fn target(offset: Aint, count: i64, datatype: &Datatype) -> Result<Target<'_, Datatype>> {
    datatype.check_committed()?;
    Ok(Target { offset: bytes_in(offset)?, count: count.count("target_count")?, datatype })
}

#[inline(always)]
fn local(base: *const c_void, count: i64, datatype: &Datatype) -> Result<(Data, &Datatype)> {
    Ok((Buffer::new(base, count, datatype)?.data()?, datatype))
}

#[inline(always)]
fn strided(
    (base, offset): (*const c_void, Aint),
    strides: [Aint; 2],
    (block, blocks): (i64, i64),
    datatype: &Datatype,
) -> Result<Strided<'_, Datatype>> {
    let (block, blocks) = (block.count("block")?, blocks.count("blocks")?);
    let base = Buffer::new(base, i64::from(block > 0 && blocks > 0), datatype)?.base;
    let (offset, strides) = (bytes_in(offset)?, strides.map(|stride| stride as isize));
    Ok(Strided { base, offset, strides, block, blocks, datatype })
}

fn places(offsets: &[Aint]) -> impl Offsets<Datatype> {
    offsets.iter().map(|&offset| bytes_in(offset))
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
        let from = &local(origin, origin_count, origin_type)?;
        access(remote, request).put(target(offset, target_count, target_type)?, from)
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
        let into = &local(origin, origin_count, origin_type)?;
        access(remote, request).get(target(offset, target_count, target_type)?, into)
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
        let from = &local(origin, origin_count, origin_type)?;
        let to = target(offset, target_count, target_type)?;
        access(remote, request).put_notify(to, from, (counters, bytes_in(counter_offset)?))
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
        let blocks =
            strided((origin, offset), [origin_stride, target_stride], (block, blocks), datatype)?;
        access(remote, request).put_strided(blocks)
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
        let blocks =
            strided((origin, offset), [origin_stride, target_stride], (block, blocks), datatype)?;
        access(remote, request).get_strided(blocks)
    }

    fn MPIX_Remote_scatter(
        origin: *const c_void,
        count: i64,
        datatype: &Datatype,
        #[len(count)] offsets: &[Aint],
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        access(remote, request).scatter(places(offsets), &local(origin, count, datatype)?)
    }

    fn MPIX_Remote_gather(
        origin: *mut c_void,
        count: i64,
        datatype: &Datatype,
        #[len(count)] offsets: &[Aint],
        remote: &Remote,
        request: Finish,
    ) -> Result<()> {
        access(remote, request).gather(places(offsets), &local(origin, count, datatype)?)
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
        let (action, to) = (action(op)?, target(offset, target_count, target_type)?);
        access(remote, request).accumulate(to, &local(origin, origin_count, origin_type)?, action)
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
        // SAFETY: the header asks for one value there, of which `len` is the size.
        let factor = |len| unsafe { <&[u8]>::take(factor.cast(), "factor", len) };
        let to = target(offset, target_count, target_type)?;
        access(remote, request).add_scaled(to, &local(origin, origin_count, origin_type)?, factor)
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
        let (action, at) = (action(op)?, target(offset, target_count, target_type)?);
        let into = &local(result, result_count, result_type)?;
        access(remote, request).get_accumulate(
            at,
            #[inline(always)]
            || local(origin, origin_count, origin_type.named("origin_type")?),
            into,
            action,
        )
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
        access(remote, request).compare_and_swap(
            (bytes_in(offset)?, datatype),
            [origin, compare, result],
            #[inline(always)]
            |base| Buffer::new(base, 1, datatype)?.data(),
        )
    }
);
