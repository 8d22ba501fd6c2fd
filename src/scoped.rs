//! The handles of a scope's operations.

use crate::{BufMut, Result, Status};
use farside_scope::{LentPlan, LentTransfer, Loan};
use farside_transport::{Watch, Watched, future_by};

/// An operation that a [`Scope`](crate::Scope) has started. It holds the buffer `B` that the operation
/// writes, and yields `Done`: that buffer, and for a receive its [`Status`] too.
///
/// ```
/// # farside::run(|world| {
/// let (me, mut inbox) = (world.rank(), [0; 4]);
/// let sum = world.scope(|scope| {
///     let receive = scope.recv(me, 0, &mut inbox)?;
///     scope.send(me, 0, &[1, 2])?;
///     let (inbox, status) = receive.wait()?;
///     Ok(inbox[..status.count::<i32>()].iter().sum::<i32>())
/// })?;
/// assert_eq!(sum, 3);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub struct Scoped<'scope, B = (), Done = B> {
    loan: Loan<'scope, B>,
    done: fn(B, farside_transport::Status) -> Done,
}

impl<'scope, B> Scoped<'scope, B> {
    #[inline]
    pub(crate) fn plain(loan: Loan<'scope, B>) -> Self {
        Self { loan, done: |buffer, _| buffer }
    }
}

impl<'scope, B> Scoped<'scope, B, (B, Status)> {
    #[inline]
    pub(crate) fn receive(loan: Loan<'scope, B>) -> Self {
        Self { loan, done: |buffer, status| (buffer, Status::of(status)) }
    }
}

impl<B, Done> Scoped<'_, B, Done> {
    /// Waits for the operation, and gives its buffer back.
    #[inline]
    pub fn wait(mut self) -> Result<Done> {
        self.conclude()
    }
}

#[doc(hidden)]
impl<B, Done> Watched for Scoped<'_, B, Done> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.loan.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<Done> {
        self.loan.conclude().map(|(buffer, status)| (self.done)(buffer, status))
    }
}

/// A [`Transfer`](crate::Transfer) on borrowed elements.
///
/// ```
/// # farside::run(|world| {
/// let (me, mut cells) = (world.rank(), [0; 2]);
/// let (outbox, inbox) = cells.split_at_mut(1);
/// world.scope(|scope| {
///     let (mut send, mut recv) = (scope.plan_send(me, 0, outbox)?, scope.plan_recv(me, 0, inbox)?);
///     for step in 1..=3 {
///         send.buf()?[0] = step;
///         recv.start()?;
///         send.start()?;
///         farside::wait_all((&mut recv, &mut send))?;
///         assert_eq!(recv.buf()?, [step]);
///     }
///     Ok(())
/// })?;
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
///
/// Keeping the elements across a start does not compile:
///
/// ```compile_fail,E0499
/// # fn step(world: &farside::Comm, inbox: &mut [u8]) -> farside::Result<u8> {
/// world.scope(|scope| {
///     let mut recv = scope.plan_recv(0, 0, inbox)?;
///     let values = recv.buf()?;
///     recv.start()?;
///     Ok(values[0])
/// })
/// # }
/// ```
pub struct ScopedTransfer<'scope, 'env, T, B: BufMut<T>>(
    pub(crate) LentTransfer<'scope, 'env, T, B>,
);

impl<T, B: BufMut<T>> ScopedTransfer<'_, '_, T, B> {
    /// The elements, unless it has been started and not waited for.
    #[inline]
    pub fn buf(&mut self) -> Result<B::View<'_>> {
        self.0.buf()
    }

    /// Starts a run. It never waits.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.0.start()
    }

    /// See [`Transfer::wait`](crate::Transfer::wait).
    #[inline]
    pub fn wait(&mut self) -> Result<Status> {
        self.0.wait().map(Status::of)
    }
}

#[doc(hidden)]
impl<T, B: BufMut<T>> Watched for ScopedTransfer<'_, '_, T, B> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.0.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<Status> {
        self.wait()
    }
}

/// A [`Plan`](crate::Plan) that sends from the borrowed elements `S` and receives into `R`. It has
/// the same phases.
///
/// ```
/// use farside::{Collective, Op};
/// # farside::run(|world| {
/// let mut table = [0; 8];
/// world.scope(|scope| {
///     let mut sum = scope.plan_in_place(&Collective::allreduce(2, Op::Sum), &mut table[3..5])?;
///     sum.send_buf()?.fill(1);
///     sum.start()
/// })?;
/// assert_eq!(table[2..5], [0, world.size(), world.size()]);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
///
/// ```compile_fail,E0499
/// # fn step(world: &farside::Comm, values: &mut [u8]) -> farside::Result<u8> {
/// world.scope(|scope| {
///     let mut plan = scope.plan_in_place(&farside::Collective::broadcast(1, 0), values)?;
///     let result = plan.recv_buf()?;
///     plan.start()?;
///     Ok(result[0])
/// })
/// # }
/// ```
pub struct ScopedPlan<'scope, T, S: BufMut<T>, R: BufMut<T>>(pub(crate) LentPlan<'scope, T, S, R>);

impl<T, S: BufMut<T>, R: BufMut<T>> ScopedPlan<'_, T, S, R> {
    /// See [`Plan::send_buf`](crate::Plan::send_buf).
    #[inline]
    pub fn send_buf(&mut self) -> Result<S::View<'_>> {
        self.0.send_buf()
    }

    /// See [`Plan::recv_buf`](crate::Plan::recv_buf).
    #[inline]
    pub fn recv_buf(&mut self) -> Result<R::View<'_>> {
        self.0.recv_buf()
    }

    /// See [`Plan::start_recv`](crate::Plan::start_recv).
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.0.start_recv()
    }

    /// See [`Plan::start`](crate::Plan::start).
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.0.start()
    }

    /// See [`Plan::wait_recv`](crate::Plan::wait_recv).
    #[inline]
    pub fn wait_recv(&mut self) -> Result<R::View<'_>> {
        self.0.wait_recv()?;
        self.recv_buf()
    }

    /// See [`Plan::wait`](crate::Plan::wait).
    #[inline]
    pub fn wait(&mut self) -> Result<R::View<'_>> {
        self.0.wait()?;
        self.recv_buf()
    }
}

#[doc(hidden)]
impl<T, S: BufMut<T>, R: BufMut<T>> Watched for ScopedPlan<'_, T, S, R> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.0.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<()> {
        self.0.wait()
    }
}

future_by! {
    impl [B, Done] Scoped<'_, B, Done> => Done;
    impl [T, B: BufMut<T>] ScopedTransfer<'_, '_, T, B> => Status;
    impl [T, S: BufMut<T>, R: BufMut<T>] ScopedPlan<'_, T, S, R> => ();
}
