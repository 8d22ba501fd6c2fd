//! The twelve windowless calls that move data. A C library checks its handles, counts and addresses,
//! and leaves the rest to these.

use crate::origin::Origin;
use crate::types::{self, Fault, Type};
use farside_datatype::{Layout, Op};
use farside_transport::{Accumulate, Action, Completion, Data, Part, Raw, Ticket};

/// How a call completes: before it returns, by a flush or by a request.
pub trait Finish {
    /// The datatypes of its library.
    type Type: Type;

    /// Calls `start`, and sees to its operation as far as `completion`.
    fn run(
        self,
        origin: &Origin,
        completion: Completion,
        start: impl FnOnce() -> farside_transport::Result<Ticket>,
    ) -> Outcome<Self>;
}

/// What a call gives, with the error of its library.
pub type Outcome<F, T = ()> = Result<T, <<F as Finish>::Type as Type>::Error>;

/// The bytes of a buffer of the program's, and the type that describes them.
pub type Local<'a, F> = (Data, &'a <F as Finish>::Type);

/// Some instances of a type in the region.
pub struct Target<'a, T> {
    /// In bytes.
    pub offset: usize,
    /// The number of instances.
    pub count: usize,
    /// Their type.
    pub datatype: &'a T,
}

impl<'a, T: Type> Target<'a, T> {
    #[inline(always)]
    fn part(&self) -> Result<Part<'a>, T::Error> {
        Ok(Part::typed(self.offset as isize, self.count, self.datatype.layout())?)
    }
}

/// Equally spaced blocks, in a buffer and in the region.
pub struct Strided<'a, T> {
    /// The first block in the buffer.
    pub base: *mut u8,
    /// The first block in the region.
    pub offset: usize,
    /// In bytes: in the buffer, and in the region.
    pub strides: [isize; 2],
    /// The number of instances in a block.
    pub block: usize,
    /// The number of blocks.
    pub blocks: usize,
    /// The type of both sides.
    pub datatype: &'a T,
}

impl<T: Type> Strided<'_, T> {
    /// The buffer's bytes, and the layout in the region.
    fn sides(&self) -> Result<(Data, Layout), T::Error> {
        let each =
            |stride| Layout::strided(self.blocks, self.block, stride, self.datatype.layout());
        let [own, theirs] = self.strides.map(each);
        Ok((Data::typed(self.base, 1, &own?).expect("a layout's size fits"), theirs?))
    }
}

/// Offsets in the region, which are checked as they are taken.
pub trait Offsets<T: Type>: ExactSizeIterator<Item = Result<usize, T::Error>> {}

impl<T: Type, I: ExactSizeIterator<Item = Result<usize, T::Error>>> Offsets<T> for I {}

/// One instance at each offset.
fn indexed<T: Type>(offsets: impl Offsets<T>, datatype: &T) -> Result<Layout, T::Error> {
    let mut blocks = Vec::with_capacity(offsets.len());
    for offset in offsets {
        blocks.push((1, offset? as isize));
    }
    Ok(Layout::indexed_bytes(&blocks, datatype.layout())?)
}

/// One call on a region, which is yet to be made.
///
/// Invariant: the buffers that it is given are as [`Access::new`] asks.
pub struct Access<'a, F> {
    origin: &'a Origin,
    finish: F,
}

impl<'a, F: Finish> Access<'a, F> {
    /// # Safety
    /// Each buffer that it is then given must be valid, for writes if the call fetches into it, and be
    /// left alone until the operation is complete.
    #[inline(always)]
    pub unsafe fn new(origin: &'a Origin, finish: F) -> Self {
        Self { origin, finish }
    }

    /// Runs an operation that fetches nothing, as far as the origin's guarantees say.
    #[inline(always)]
    fn sending(self, start: impl FnOnce() -> farside_transport::Result<Ticket>) -> Outcome<F> {
        self.finish.run(self.origin, self.origin.guarantees().completion, start)
    }

    /// Runs an operation that fetches, which proves that it has taken effect.
    #[inline(always)]
    fn fetching(self, start: impl FnOnce() -> farside_transport::Result<Ticket>) -> Outcome<F> {
        self.finish.run(self.origin, Completion::Local, start)
    }

    #[inline(always)]
    fn write(self, to: &Part<'_>, from: &Data) -> Outcome<F> {
        let remote = &self.origin.inner;
        self.sending(
            #[inline(always)]
            // SAFETY: the caller of `new` keeps the buffer unchanged until the put is complete.
            || unsafe { remote.start_put(to, from) },
        )
    }

    #[inline(always)]
    fn read(self, from: &Part<'_>, into: &Data) -> Outcome<F> {
        let remote = &self.origin.inner;
        self.fetching(
            #[inline(always)]
            // SAFETY: the caller of `new` keeps the buffer writable until the get is complete.
            || unsafe { remote.start_get(from, into) },
        )
    }

    #[inline(always)]
    fn atomic(&self, action: Action, target: &F::Type) -> Outcome<F, Accumulate> {
        Ok(self.origin.guarantee(types::accumulate(target, action)?))
    }

    /// Copies a buffer to the region.
    #[inline(always)]
    pub fn put(self, to: Target<'_, F::Type>, (from, own): &Local<'_, F>) -> Outcome<F> {
        types::check_copy(*own, to.datatype)?;
        self.write(&to.part()?, from)
    }

    /// Copies from the region to a buffer.
    #[inline(always)]
    pub fn get(self, from: Target<'_, F::Type>, (into, own): &Local<'_, F>) -> Outcome<F> {
        types::check_copy(*own, from.datatype)?;
        self.read(&from.part()?, into)
    }

    /// Puts, and then adds 1 to the word at an offset of `counters`.
    #[inline(always)]
    pub fn put_notify(
        self,
        to: Target<'_, F::Type>,
        (from, own): &Local<'_, F>,
        (counters, offset): (&Origin, usize),
    ) -> Outcome<F> {
        types::check_copy(*own, to.datatype)?;
        let (remote, to, counter) = (&self.origin.inner, to.part()?, (&counters.inner, offset));
        // SAFETY: the caller of `new` keeps the buffer unchanged until the put is complete.
        self.sending(|| unsafe { remote.start_put_signal(&to, from, counter, 1) })
    }

    /// Puts equally spaced blocks.
    #[inline(always)]
    pub fn put_strided(self, blocks: Strided<'_, F::Type>) -> Outcome<F> {
        let (from, layout) = blocks.sides()?;
        self.write(&Part::typed(blocks.offset as isize, 1, &layout)?, &from)
    }

    /// Gets equally spaced blocks.
    #[inline(always)]
    pub fn get_strided(self, blocks: Strided<'_, F::Type>) -> Outcome<F> {
        let (into, layout) = blocks.sides()?;
        self.read(&Part::typed(blocks.offset as isize, 1, &layout)?, &into)
    }

    /// Puts one instance at each offset.
    #[inline(always)]
    pub fn scatter(
        self,
        offsets: impl Offsets<F::Type>,
        (from, each): &Local<'_, F>,
    ) -> Outcome<F> {
        self.write(&Part::typed(0, 1, &indexed(offsets, *each)?)?, from)
    }

    /// Gets one instance from each offset.
    #[inline(always)]
    pub fn gather(self, offsets: impl Offsets<F::Type>, (into, each): &Local<'_, F>) -> Outcome<F> {
        self.read(&Part::typed(0, 1, &indexed(offsets, *each)?)?, into)
    }

    /// Combines a buffer with the region's values.
    #[inline(always)]
    pub fn accumulate(
        self,
        to: Target<'_, F::Type>,
        (operand, own): &Local<'_, F>,
        action: Action,
    ) -> Outcome<F> {
        types::check_atomic(*own, to.datatype)?;
        let (remote, atomic, to) =
            (&self.origin.inner, self.atomic(action, to.datatype)?, to.part()?);
        // SAFETY: the caller of `new` keeps the operand unchanged until the atomic is complete.
        self.sending(|| unsafe { remote.start_accumulate(atomic, &to, operand, None) })
    }

    /// Adds a multiple of a buffer. `factor` gives the bytes of one value, given their number.
    #[inline(always)]
    pub fn add_scaled<'f>(
        self,
        to: Target<'_, F::Type>,
        (operand, own): &Local<'_, F>,
        factor: impl FnOnce(usize) -> Outcome<F, &'f [u8]>,
    ) -> Outcome<F> {
        types::check_atomic(*own, to.datatype)?;
        let sum = self.atomic(Op::Sum.into(), to.datatype)?;
        let (remote, to, factor) = (&self.origin.inner, to.part()?, factor(sum.unit())?);
        // SAFETY: the caller of `new` keeps the operand unchanged until the atomic is complete.
        self.sending(|| unsafe { remote.start_scaled(sum, &to, factor, operand) })
    }

    /// Accumulates, and fetches the old values. An action that keeps them asks for no `operand`.
    /// With one instance everywhere, it is the call fetch-and-op.
    #[inline(always)]
    pub fn get_accumulate<'o>(
        self,
        at: Target<'_, F::Type>,
        operand: impl FnOnce() -> Outcome<F, Local<'o, F>>,
        (into, own): &Local<'_, F>,
        action: Action,
    ) -> Outcome<F>
    where
        F::Type: 'o,
    {
        types::check_atomic(*own, at.datatype)?;
        let operand = match action {
            Action::Keep => Raw::EMPTY.into(),
            _ => {
                let (operand, own) = operand()?;
                types::check_atomic(own, at.datatype)?;
                operand
            }
        };
        let (remote, atomic, at) =
            (&self.origin.inner, self.atomic(action, at.datatype)?, at.part()?);
        self.fetching(
            #[inline(always)]
            // SAFETY: the caller of `new` keeps the operand unchanged and the result writable until
            // the atomic is complete.
            || unsafe { remote.start_accumulate(atomic, &at, &operand, Some(into)) },
        )
    }

    /// Replaces the value at `offset` if it is the expected one, and fetches it. `buffer` gives one
    /// instance at each of `addresses`: the new value, the expected one, and the result.
    #[inline(always)]
    pub fn compare_and_swap<A>(
        self,
        (offset, datatype): (usize, &F::Type),
        addresses: [A; 3],
        buffer: impl Fn(A) -> Outcome<F, Data>,
    ) -> Outcome<F> {
        let (remote, atomic) = (&self.origin.inner, self.atomic(Action::CompareSwap, datatype)?);
        let [new, expected, result] = addresses;
        let (new, expected) = (buffer(new)?.contiguous(), buffer(expected)?.contiguous());
        let values = match [new, expected, buffer(result)?.contiguous()] {
            [Some(new), Some(expected), Some(result)] if new.len() == atomic.unit() => {
                [new, expected, result]
            }
            _ => {
                let message = format_args!("this call takes a datatype of one value, with no gap");
                return Err(F::Type::refuse(Fault::Shape, message));
            }
        };
        let offset = Target { offset, count: 1, datatype }.part()?.span().start;
        // SAFETY: the three have one type, so each is one value. The caller of `new` keeps them
        // valid, and the result writable, until the atomic is complete.
        self.fetching(|| unsafe { remote.start_compare_swap(atomic, offset, values) })
    }
}
