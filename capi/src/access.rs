//! The one-sided calls that move data. The last argument of each says how it completes.
//!
//! Their safety rests on the header, which has the program keep its buffers until then.

use crate::argument::{Address, Arg, In};
use crate::datatype::Type;
use crate::handle::Handle;
use crate::remote::Remote;
use crate::request::Request;
use farside_datatype::{Layout, Op};
use farside_ffi::shapes;
use farside_transport::{Accumulate, Action, Data, Part, Raw, Result, error};
use std::ffi::c_int;

type TypeArg = Arg<Handle<Type>>;
type RequestArg = Arg<Handle<Request>>;

/// The program's buffer, and as many instances of `remote_type` at `offset` as that fills.
#[inline(always)]
fn sides(
    (offset, remote_type): (Arg<i64>, TypeArg),
    (buffer, count, datatype): (Arg<Address>, Arg<i64>, TypeArg),
) -> Result<(Part<'static>, Data)> {
    let (theirs, own, mut count) = (remote_type.layout()?, datatype.layout()?, count.natural()?);
    let data = buffer.data(count, own)?;
    if !std::ptr::eq(own, theirs) {
        count = instances_in(&data, own, theirs)?;
    }
    Ok((Part::typed(offset.natural()? as isize, count, theirs)?, data))
}

fn instances_in(data: &Data, own: &Layout, theirs: &Layout) -> Result<usize> {
    let (size, each) = (data.size(), theirs.size());
    if let Some([own, theirs]) = shapes::clash(own, theirs) {
        return Err(error!(Mismatch, "`datatype` holds {own} and `remote_type` {theirs}. Use one"));
    }
    if !size.is_multiple_of(each) {
        return Err(error!(
            Mismatch,
            "the buffer's {size} bytes are no whole number of `remote_type`, which has {each}"
        ));
    }
    Ok(size / each.max(1))
}

/// The bytes of one value that has no gap.
#[inline(always)]
fn value(address: Arg<Address>, datatype: TypeArg, accumulate: Accumulate) -> Result<Raw> {
    let bytes = address.data(1, datatype.layout()?)?.contiguous();
    bytes.filter(|bytes| bytes.len() == accumulate.unit()).ok_or_else(|| {
        error!(Argument, "`{}` is one value, so pass a predefined `datatype`", address.name)
    })
}

/// The buffer of a strided call, and the layout at the target.
fn strided(
    remote_stride: Arg<i64>,
    (buffer, stride): (Arg<Address>, Arg<i64>),
    (block, blocks, datatype): (Arg<i64>, Arg<i64>, TypeArg),
) -> Result<(Layout, Data)> {
    let origin = (buffer.raw, [stride, remote_stride].map(|it| it.raw as isize));
    let counts = (block.natural()?, blocks.natural()?);
    let (data, layout) = shapes::strided(origin, counts, datatype.layout()?)?;
    buffer.holding(data.size()).map(|_| (layout, data))
}

/// The same for one instance at each offset.
fn scattered(
    offsets: Arg<In<i64>>,
    (buffer, count, datatype): (Arg<Address>, Arg<i64>, TypeArg),
) -> Result<(Layout, Data)> {
    let (count, each) = (count.natural()?, datatype.layout()?);
    let data = buffer.data(count, each)?;
    let blocks = Vec::from_iter(offsets.naturals(count)?.into_iter().map(|at| (1, at as isize)));
    Ok((Layout::indexed_bytes(&blocks, each)?, data))
}

impl Remote {
    #[inline(always)]
    fn put(&self, (to, from): (Part<'_>, Data), request: RequestArg) -> Result<()> {
        // SAFETY: see the module's documentation.
        request.sending(
            self,
            #[inline(always)]
            || unsafe { self.origin.inner.start_put(&to, &from) },
        )
    }

    #[inline(always)]
    fn get(&self, (from, into): (Part<'_>, Data), request: RequestArg) -> Result<()> {
        // SAFETY: see the module's documentation.
        request.fetching(
            self,
            #[inline(always)]
            || unsafe { self.origin.inner.start_get(&from, &into) },
        )
    }

    /// `action` on the values of both types. In an atomic, bytes do not stand for other types.
    #[inline(always)]
    fn accumulate(&self, action: Action, own: TypeArg, theirs: TypeArg) -> Result<Accumulate> {
        let (own, theirs) = (own.element()?, theirs.element()?);
        if own != theirs {
            return Err(error!(
                Mismatch,
                "an atomic has one type of value, not {own} and {theirs}"
            ));
        }
        Ok(self.origin.guarantee(Accumulate::new(own, action)?))
    }

    #[inline(always)]
    fn fetch(
        &self,
        target: (Arg<i64>, TypeArg),
        (source, result, count, datatype): (Arg<Address>, Arg<Address>, Arg<i64>, TypeArg),
        op: Arg<c_int>,
        request: RequestArg,
    ) -> Result<()> {
        let action = op.action()?;
        let accumulate = self.accumulate(action, datatype, target.1)?;
        let (at, into) = sides(target, (result, count, datatype))?;
        let operand = match action {
            Action::Keep => Raw::EMPTY.into(),
            _ => source.data(count.natural()?, datatype.layout()?)?,
        };
        // SAFETY: see the module's documentation.
        request.fetching(self, || unsafe {
            self.origin.inner.start_accumulate(accumulate, &at, &operand, Some(&into))
        })
    }
}

export!(
    fn farside_put(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        remote.get()?.put(sides((offset, remote_type), (source, count, datatype))?, request)
    }

    fn farside_get(
        remote: Handle<Remote>,
        offset: i64,
        remote_type: Handle<Type>,
        result: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        remote.get()?.get(sides((offset, remote_type), (result, count, datatype))?, request)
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
        let remote = remote.get()?;
        let (to, from) = sides((offset, remote_type), (source, count, datatype))?;
        let counter = (&counters.get()?.origin.inner, counter_offset.natural()?);
        // SAFETY: see the module's documentation.
        request.sending(remote, || unsafe {
            remote.origin.inner.start_put_signal(&to, &from, counter, 1)
        })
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
        let (layout, from) = strided(remote_stride, (source, stride), (block, blocks, datatype))?;
        remote.get()?.put((Part::typed(offset.natural()? as isize, 1, &layout)?, from), request)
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
        let (layout, into) = strided(remote_stride, (result, stride), (block, blocks, datatype))?;
        remote.get()?.get((Part::typed(offset.natural()? as isize, 1, &layout)?, into), request)
    }

    fn farside_put_scatter(
        remote: Handle<Remote>,
        offsets: In<i64>,
        source: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let (layout, from) = scattered(offsets, (source, count, datatype))?;
        remote.get()?.put((Part::typed(0, 1, &layout)?, from), request)
    }

    fn farside_get_gather(
        remote: Handle<Remote>,
        offsets: In<i64>,
        result: Address,
        count: i64,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let (layout, into) = scattered(offsets, (result, count, datatype))?;
        remote.get()?.get((Part::typed(0, 1, &layout)?, into), request)
    }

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
        let remote = remote.get()?;
        let accumulate = remote.accumulate(op.action()?, datatype, remote_type)?;
        let (to, operand) = sides((offset, remote_type), (source, count, datatype))?;
        // SAFETY: see the module's documentation.
        request.sending(remote, || unsafe {
            remote.origin.inner.start_accumulate(accumulate, &to, &operand, None)
        })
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
        let remote = remote.get()?;
        let sum = remote.accumulate(Op::Sum.into(), datatype, remote_type)?;
        let (to, operand) = sides((offset, remote_type), (source, count, datatype))?;
        let factor = factor.slice(sum.unit())?;
        // SAFETY: see the module's documentation.
        request.sending(remote, || unsafe {
            remote.origin.inner.start_scaled(sum, &to, factor, &operand)
        })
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
        remote.get()?.fetch((offset, remote_type), (source, result, count, datatype), op, request)
    }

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
        remote.get()?.fetch((offset, datatype), (source, result, one, datatype), op, request)
    }

    fn farside_compare_and_swap(
        remote: Handle<Remote>,
        offset: i64,
        source: Address,
        expected: Address,
        result: Address,
        datatype: Handle<Type>,
        request: Handle<Request>,
    ) {
        let remote = remote.get()?;
        let accumulate = remote.accumulate(Action::CompareSwap, datatype, datatype)?;
        let value = |address| value(address, datatype, accumulate);
        let values = [value(source)?, value(expected)?, value(result)?];
        let offset = Part::typed(offset.natural()? as isize, 1, datatype.layout()?)?.span().start;
        // SAFETY: each is one value, and see the module's documentation.
        request.fetching(remote, || unsafe {
            remote.origin.inner.start_compare_swap(accumulate, offset, values)
        })
    }
);
