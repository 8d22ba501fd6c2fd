//! The one-sided calls that move data, as `farside_ffi::access` takes their arguments. The last of each
//! says how it completes.

use crate::argument::{Address, Arg, In};
use crate::datatype::Type;
use crate::frameless::{accumulate, compare_and_swap, copy, fetch_and_op};
use crate::handle::Handle;
use crate::remote::Remote;
use crate::request::{Finish, Request};
use farside_ffi::access::{Access, Offsets, Strided, Target};
use farside_transport::{Data, Result, error};
use std::ffi::c_int;

type TypeArg = Arg<Handle<Type>>;
type Local = (Data, &'static Type);

#[inline(always)]
fn access(
    remote: Arg<Handle<Remote>>,
    request: Arg<Handle<Request>>,
) -> Result<Access<'static, Finish>> {
    let Remote { origin, job_number } = remote.get()?;
    // SAFETY: it gets only the program's buffers, which `farside.h` has the program keep and leave
    // alone until the operation is complete.
    Ok(unsafe { Access::new(origin, Finish { request, job_number }) })
}

#[inline(always)]
fn local(buffer: Arg<Address>, count: Arg<i64>, datatype: TypeArg) -> Result<Local> {
    let datatype = datatype.get()?;
    Ok((buffer.data(count.natural()?, &datatype.0)?, datatype))
}

/// As many instances of `remote_type` at `offset` as the program's buffer of `count` fills.
#[inline(always)]
fn target(
    (offset, remote_type): (Arg<i64>, TypeArg),
    (data, own): &Local,
    count: Arg<i64>,
) -> Result<Target<'static, Type>> {
    let datatype = remote_type.get()?;
    let count = match std::ptr::eq(*own, datatype) {
        true => count.natural()?,
        false => instances_in(data.size(), datatype.0.size())?,
    };
    Ok(Target { offset: offset.natural()?, count, datatype })
}

#[inline(always)]
fn instances_in(size: usize, each: usize) -> Result<usize> {
    if !size.is_multiple_of(each) {
        return Err(error!(
            Mismatch,
            "the buffer's {size} bytes are no whole number of `remote_type`, which has {each}"
        ));
    }
    Ok(size / each.max(1))
}

#[inline(always)]
fn strided(
    (offset, remote_stride): (Arg<i64>, Arg<i64>),
    (buffer, stride): (Arg<Address>, Arg<i64>),
    (block, blocks, datatype): (Arg<i64>, Arg<i64>, TypeArg),
) -> Result<Strided<'static, Type>> {
    let (block, blocks, datatype) = (block.natural()?, blocks.natural()?, datatype.get()?);
    let base = buffer.holding(block.saturating_mul(blocks).saturating_mul(datatype.0.size()))?;
    let strides = [stride, remote_stride].map(|it| it.raw as isize);
    Ok(Strided { base, offset: offset.natural()?, strides, block, blocks, datatype })
}

fn places(offsets: &Arg<In<i64>>, count: Arg<i64>) -> Result<impl Offsets<Type>> {
    Ok(offsets.slice(count.natural()?)?.iter().map(|&offset| offsets.with(offset).natural()))
}

#[inline(always)]
fn fetch(
    access: Access<'_, Finish>,
    place: (Arg<i64>, TypeArg),
    (source, result, count, datatype): (Arg<Address>, Arg<Address>, Arg<i64>, TypeArg),
    op: Arg<c_int>,
) -> Result<()> {
    let (action, into) = (op.action()?, &local(result, count, datatype)?);
    let at = target(place, into, count)?;
    let own = into.1;
    access.get_accumulate(
        at,
        #[inline(always)]
        || Ok((source.data(count.natural()?, &own.0)?, own)),
        into,
        action,
    )
}

export!(
    #[frameless(copy::<false>((remote, offset, request), remote_type, (source, count, datatype)))]
    fn farside_put(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let from = &local(source, count, datatype)?;
        let to = target((offset, remote_type), from, count)?;
        access(remote, request)?.put(to, from)
    }

    #[frameless(copy::<true>((remote, offset, request), remote_type, (result, count, datatype)))]
    fn farside_get(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        result: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let into = &local(result, count, datatype)?;
        let from = target((offset, remote_type), into, count)?;
        access(remote, request)?.get(from, into)
    }

    fn farside_put_notify(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        counters: Handle<Remote>,
        counter_offset: i64,
        request: Handle<Request>,
    ) {
        let from = &local(source, count, datatype)?;
        let to = target((offset, remote_type), from, count)?;
        let counter = (&counters.get()?.origin, counter_offset.natural()?);
        access(remote, request)?.put_notify(to, from, counter)
    }

    fn farside_put_strided(
        remote: Handle<Remote>,
        offset: i64,
        remote_stride: i64,
        source: Address,
        stride: i64,
        block: i64,
        blocks: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let blocks = strided((offset, remote_stride), (source, stride), (block, blocks, datatype))?;
        access(remote, request)?.put_strided(blocks)
    }

    fn farside_get_strided(
        remote: Handle<Remote>,
        offset: i64,
        remote_stride: i64,
        result: Address,
        stride: i64,
        block: i64,
        blocks: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let blocks = strided((offset, remote_stride), (result, stride), (block, blocks, datatype))?;
        access(remote, request)?.get_strided(blocks)
    }

    fn farside_put_scatter(
        remote: Handle<Remote>,
        offsets: In<i64>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let from = &local(source, count, datatype)?;
        access(remote, request)?.scatter(places(&offsets, count)?, from)
    }

    fn farside_get_gather(
        remote: Handle<Remote>,
        offsets: In<i64>,
        result: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let into = &local(result, count, datatype)?;
        access(remote, request)?.gather(places(&offsets, count)?, into)
    }

    #[frameless(accumulate((remote, offset, request), remote_type, (source, count, datatype), op))]
    fn farside_accumulate(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        op: c_int,
        request: Handle<Request>,
    ) {
        let operand = &local(source, count, datatype)?;
        let to = target((offset, remote_type), operand, count)?;
        access(remote, request)?.accumulate(to, operand, op.action()?)
    }

    fn farside_add_scaled(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        factor: In<u8>,
        request: Handle<Request>,
    ) {
        let operand = &local(source, count, datatype)?;
        let to = target((offset, remote_type), operand, count)?;
        access(remote, request)?.add_scaled(to, operand, |len| factor.slice(len))
    }

    fn farside_get_accumulate(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        source: Address,
        result: Address,
        count: i64,
        datatype: Handle<Type>,
        op: c_int,
        request: Handle<Request>,
    ) {
        fetch(
            access(remote, request)?,
            (offset, remote_type),
            (source, result, count, datatype),
            op,
        )
    }

    #[frameless(fetch_and_op((remote, offset, request), [source, result], datatype, op))]
    fn farside_fetch_and_op(
        remote: Handle<Remote>,
        offset: i64,
        source: Address,
        result: Address,
        datatype: Handle<Type>,
        op: c_int,
        request: Handle<Request>,
    ) {
        let one = Arg { raw: 1, name: "count" };
        fetch(access(remote, request)?, (offset, datatype), (source, result, one, datatype), op)
    }

    #[frameless(compare_and_swap((remote, offset, request), [source, expected, result], datatype))]
    fn farside_compare_and_swap(
        remote: Handle<Remote>,
        offset: i64,
        source: Address,
        expected: Address,
        result: Address,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let at @ (_, datatype) = (offset.natural()?, datatype.get()?);
        let buffer = |address: Arg<Address>| address.data(1, &datatype.0);
        access(remote, request)?.compare_and_swap(at, [source, expected, result], buffer)
    }
);
