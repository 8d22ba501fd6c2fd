//! Tagged messages between two ranks.

use crate::running::Operation;
use crate::{Buf, BufMut, Comm, Layout, Pod, Rank, Result, Running, Storage};
use bytemuck::{cast_slice, cast_slice_mut};
use farside_rma::{OneShot, giving_back};
use farside_transport::{Direction, Fit, Selector, Watch, Watched, future_by};
use std::marker::PhantomData;

/// Who sent a message, with what tag, and how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank.
    pub source: Rank,
    /// The message's tag.
    pub tag: u32,
    /// The message's size in bytes.
    pub bytes: usize,
}

impl Status {
    /// The message's size in elements of `T`.
    pub fn count<T>(&self) -> usize {
        self.bytes / size_of::<T>().max(1)
    }

    #[inline]
    pub(crate) fn of(status: farside_transport::Status) -> Self {
        Self { source: status.source as Rank, tag: status.tag, bytes: status.sent }
    }

    /// The status of a receive, or an error if it refused its message.
    #[inline]
    fn of_receive<T>(status: farside_transport::Status) -> Result<Self> {
        farside_scope::check_fit(status, std::any::type_name::<T>()).map(Self::of)
    }
}

/// The container and the status of a transfer that has ended, or an error that has the container.
#[inline(always)]
fn restore<T, S: Storage<T>>(
    (status, storage): (Result<farside_transport::Status>, S),
) -> Result<(S, Status)> {
    match status.and_then(Status::of_receive::<S>) {
        Ok(status) => Ok((storage, status)),
        Err(error) => Err(giving_back(error, storage)),
    }
}

/// Messages, of any size.
///
/// A receive takes the oldest message with its sender and tag; `None` for either matches any. A
/// message that does not fit is an error, and stays to be received.
///
/// ```
/// # farside::run(|world| {
/// world.send(0, 7, &[1.5, 2.5])?; // usually on another rank
/// let (values, status) = world.recv_vec::<f64>(None, 7)?;
/// assert_eq!((values, status.source), (vec![1.5, 2.5], 0));
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    #[inline]
    pub(crate) fn selector(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Selector> {
        self.team().selector(from.into(), tag.into())
    }

    /// Sends `values` to the rank `to`.
    ///
    /// It returns once `values` may be reused. For a long message, or many that the receiver has
    /// not asked for, that is only when it receives. So two ranks must not both send first: use
    /// [`Comm::sendrecv`], or start the receive beforehand.
    #[inline]
    pub fn send<T: Pod>(&self, to: Rank, tag: u32, values: &[T]) -> Result<()> {
        self.transport().send(self.team().envelope(to, tag)?, cast_slice(values), None, false)
    }

    /// As [`Comm::send`], but returns only once a receive has matched the message.
    pub fn send_sync<T: Pod>(&self, to: Rank, tag: u32, values: &[T]) -> Result<()> {
        self.transport().send(self.team().envelope(to, tag)?, cast_slice(values), None, true)
    }

    /// Sends the parts of `values` that `layout` picks out, as one message without gaps.
    pub fn send_layout<T: Pod>(
        &self,
        to: Rank,
        tag: u32,
        values: &[T],
        layout: &Layout,
    ) -> Result<()> {
        let to = self.team().envelope(to, tag)?;
        self.transport().send(to, cast_slice(values), Some(layout), false)
    }

    /// Receives a message that is exactly one `T`, which may be an array.
    #[inline]
    pub fn recv<T: Pod>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<T> {
        let (from, mut value) = (self.selector(from, tag)?, T::zeroed());
        let status =
            self.transport().recv(from, bytemuck::bytes_of_mut(&mut value), None, Fit::Exact);
        Status::of_receive::<T>(status?).map(|_| value)
    }

    /// Receives whole elements into the start of `values`.
    #[inline]
    pub fn recv_into<T: Pod>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
        values: &mut [T],
    ) -> Result<Status> {
        let (from, fit) = (self.selector(from, tag)?, Fit::Elements(size_of::<T>()));
        let status = self.transport().recv(from, cast_slice_mut(values), None, fit);
        Status::of_receive::<&[T]>(status?)
    }

    /// Receives a message that exactly fills the parts of `values` that `layout` picks out.
    pub fn recv_layout<T: Pod>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
        values: &mut [T],
        layout: &Layout,
    ) -> Result<Status> {
        let from = self.selector(from, tag)?;
        let status = self.transport().recv(from, cast_slice_mut(values), Some(layout), Fit::Exact);
        Status::of_receive::<Layout>(status?)
    }

    /// Receives any number of elements.
    pub fn recv_vec<T: Pod>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<(Vec<T>, Status)> {
        let (values, status) = self.transport().recv_vec(self.selector(from, tag)?)?;
        Ok((values, Status::of_receive::<Vec<T>>(status)?))
    }

    /// Sends `(to, tag, values)` and receives `(from, tag, into)` at once, so that ranks can swap
    /// messages of any size or pass them round a ring. The receive is as in [`Comm::recv_into`]. If it
    /// fails, the send is cancelled unless it has gone.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let (rank, size) = (world.rank(), world.size());
    /// let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    /// let mut ghost = [0; 2];
    /// world.sendrecv((next, 0, &[rank; 2]), (previous, 0, &mut ghost))?;
    /// assert_eq!(ghost, [previous; 2]);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    #[inline]
    pub fn sendrecv<S: Pod, R: Pod>(
        &self,
        send: (Rank, u32, impl Buf<S>),
        recv: (impl Into<Option<Rank>>, impl Into<Option<u32>>, impl BufMut<R>),
    ) -> Result<Status> {
        let (to, from) = (self.team().envelope(send.0, send.1)?, self.selector(recv.0, recv.1)?);
        farside_scope::send_and_recv(self.transport(), (to, send.2), (from, recv.2)).map(Status::of)
    }

    /// Waits for a message, and leaves it to be received.
    pub fn probe(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Status> {
        self.transport().probe(self.selector(from, tag)?).map(Status::of)
    }

    /// As [`Comm::probe`], without waiting.
    pub fn try_probe(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Option<Status>> {
        Ok(self.transport().try_probe(self.selector(from, tag)?)?.map(Status::of))
    }
}

/// Nonblocking and persistent messages, on a `Vec` or a [`Buffer`](crate::Buffer) that they take over.
/// If one is refused, [its error](crate::Error::take_buffers) has that. For borrowed buffers, see
/// [`Comm::scope`].
impl Comm {
    /// Starts a [send](Comm::send), which gives `values` back.
    #[inline(always)]
    pub fn start_send<T: Pod, S: Storage<T>>(
        &self,
        to: Rank,
        tag: u32,
        values: S,
    ) -> Result<Running<S>> {
        let send =
            self.team().envelope(to, tag).map(|to| Direction::Send { to, synchronous: false });
        let finish = |it: &mut OneShot<S>| restore(it.finish()?).map(|(values, _)| values);
        let message = OneShot::alone(self.transport(), send, values)?;
        Ok(Running::new(Operation::Message(message, finish)))
    }

    /// Starts a [receive](Comm::recv_into) into the start of `into`, which keeps its length.
    #[inline(always)]
    pub fn start_recv<T: Pod, S: Storage<T>>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
        into: S,
    ) -> Result<Running<(S, Status)>> {
        let fit = Fit::Elements(size_of::<T>());
        let receive = self.selector(from, tag).map(|from| Direction::Recv(from, fit));
        let finish = |it: &mut OneShot<(S, Status)>| {
            let (status, (into, _)) = it.finish()?;
            restore((status, into))
        };
        let blank = Status::of(Default::default());
        let message = OneShot::paired(self.transport(), receive, (into, blank))?;
        Ok(Running::new(Operation::Message(message, finish)))
    }

    /// A send of `storage` that can be started without waiting, any number of times. From a
    /// [`Buffer`](crate::Buffer), a receiver on this node copies a long message only once.
    pub fn plan_send<T: Pod, S: Storage<T>>(
        &self,
        to: Rank,
        tag: u32,
        storage: S,
    ) -> Result<Transfer<T, S>> {
        let to = self.team().envelope(to, tag);
        Transfer::new(self, to.map(|to| Direction::Send { to, synchronous: false }), storage)
    }

    /// As [`Comm::plan_send`], but each run completes only once a receive has matched it.
    pub fn plan_send_sync<T: Pod, S: Storage<T>>(
        &self,
        to: Rank,
        tag: u32,
        storage: S,
    ) -> Result<Transfer<T, S>> {
        let to = self.team().envelope(to, tag);
        Transfer::new(self, to.map(|to| Direction::Send { to, synchronous: true }), storage)
    }

    /// A receive into the start of `storage` that can be started without waiting, any number of times.
    pub fn plan_recv<T: Pod, S: Storage<T>>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
        storage: S,
    ) -> Result<Transfer<T, S>> {
        let (from, fit) = (self.selector(from, tag), Fit::Elements(size_of::<T>()));
        Transfer::new(self, from.map(|from| Direction::Recv(from, fit)), storage)
    }
}

/// A send or receive that owns its elements, and runs each time that it is started.
///
/// It advances while this rank computes. Dropping it never waits: a receive that nothing has
/// matched is cancelled, and a send goes on.
///
/// ```
/// # farside::run(|world| {
/// let (left, right) = ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size());
/// let mut inbox = world.plan_recv(left, 0, vec![0u8; 1 << 20])?;
/// inbox.start()?;
/// world.send(right, 0, &vec![7u8; 1 << 20])?;
/// inbox.wait()?;
/// assert_eq!(inbox.buf()?[0], 7);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub struct Transfer<T, S = Vec<T>> {
    bytes: farside_transport::Transfer,
    types: PhantomData<(T, S)>,
}

impl<T: Pod, S: Storage<T>> Transfer<T, S> {
    #[inline]
    fn new(comm: &Comm, direction: Result<Direction>, storage: S) -> Result<Self> {
        let memory = storage.into_memory();
        let direction = match direction {
            Ok(direction) => direction,
            Err(refusal) => return Err(refusal.giving_back(|| S::from_memory(memory))),
        };
        let bytes = farside_transport::Transfer::new(comm.transport().clone(), direction, memory);
        Ok(Self { bytes, types: PhantomData })
    }

    /// From now on, uses only the parts of its elements that `layout` picks out.
    pub fn set_layout(&mut self, layout: &Layout) -> Result<()> {
        self.bytes.set_layout(layout)
    }

    /// The elements, unless it has been started and not waited for.
    #[inline]
    pub fn buf(&mut self) -> Result<&mut [T]> {
        self.bytes.buf().map(cast_slice_mut)
    }

    /// Starts a run. It never waits.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.bytes.start()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn test(&mut self) -> Result<bool> {
        self.bytes.test()
    }

    /// Waits for the end of the run, if one is under way. The status is that of the last message
    /// received; a send's says nothing.
    #[inline]
    pub fn wait(&mut self) -> Result<Status> {
        Status::of_receive::<S>(self.bytes.wait()?)
    }

    /// Waits for the end of the run, if one is under way, and gives the elements back. If the run fails,
    /// [its error](crate::Error::take_buffers) has them.
    pub fn into_inner(self) -> Result<S> {
        let (status, memory) = self.bytes.into_memory();
        restore((status, S::from_memory(memory))).map(|(storage, _)| storage)
    }
}

#[doc(hidden)]
impl<T: Pod, S: Storage<T>> Watched for Transfer<T, S> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.bytes.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<Status> {
        self.wait()
    }
}

future_by! { impl [T: Pod, S: Storage<T>] Transfer<T, S> => Status; }
