//! Nonblocking and persistent operations on borrowed buffers.

use crate::{Action, Buf, BufMut, Collective, Comm, Place, Pod, Rank, Remote, Result, Scalar};
use crate::{Scoped, ScopedPlan, ScopedTransfer, Status};
use farside_collectives::Call;
use farside_datatype::Element;
use farside_scope::Loans;
use farside_transport::{Direction, Fit};

impl Comm {
    /// Runs `work`, which may start operations on borrowed buffers, and then waits for all of them.
    /// It fails with the first error of `work`, or of an operation that nobody has waited for.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let (rank, size) = (world.rank(), world.size());
    /// let mut cells = [rank as f64; 10];
    /// let (ghost, own) = cells.split_at_mut(1);
    /// let (interior, edge) = own.split_at_mut(8);
    /// world.scope(|scope| {
    ///     scope.recv((rank + size - 1) % size, 0, ghost)?;
    ///     scope.send((rank + 1) % size, 0, edge)?;
    ///     interior.fill(0.5); // this overlaps with both
    ///     Ok(())
    /// })?;
    /// assert_eq!(cells[0], ((rank + size - 1) % size) as f64);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    ///
    /// No operation outlives the scope, even if its handle is forgotten. After an error or a panic,
    /// the scope waits for no other rank's program: it cancels the messages that nothing has matched,
    /// and closes its plans. A collective cannot be cancelled, so one that is unfinished fails the job.
    /// If the job fails while a plan has part of a [`Buffer`](crate::Buffer), which other ranks map,
    /// the process aborts.
    ///
    /// A buffer must outlive the scope:
    ///
    /// ```compile_fail,E0597
    /// # fn step(world: &farside::Comm) -> farside::Result<()> {
    /// world.scope(|scope| {
    ///     let mut inner = [0u8; 8];
    ///     std::mem::forget(scope.recv(0, 0, &mut inner)?);
    ///     Ok(())
    /// })
    /// # }
    /// ```
    ///
    /// It cannot be used while it is receiving, nor changed while it is being sent:
    ///
    /// ```compile_fail,E0503
    /// # fn step(world: &farside::Comm, inbox: &mut [u8]) -> farside::Result<u8> {
    /// world.scope(|scope| {
    ///     drop(scope.recv(0, 0, &mut *inbox)?);
    ///     Ok(inbox[0])
    /// })
    /// # }
    /// ```
    ///
    /// ```compile_fail,E0502
    /// # fn step(world: &farside::Comm, mut values: Vec<u8>) -> farside::Result<()> {
    /// world.scope(|scope| {
    ///     scope.send(0, 0, &values)?;
    ///     values.clear();
    ///     Ok(())
    /// })
    /// # }
    /// ```
    ///
    /// A shared borrow cannot receive:
    ///
    /// ```compile_fail,E0277
    /// # fn step(world: &farside::Comm, values: &[u8]) -> farside::Result<()> {
    /// world.scope(|scope| scope.recv(0, 0, values).map(drop))
    /// # }
    /// ```
    ///
    /// And no handle can leave:
    ///
    /// ```compile_fail
    /// # fn step(world: &farside::Comm, values: &[u8]) -> farside::Result<()> {
    /// let escaped = world.scope(|scope| scope.send(0, 0, values))?;
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn scope<'env, R>(
        &'env self,
        work: impl FnOnce(Scope<'_, 'env>) -> Result<R>,
    ) -> Result<R> {
        farside_scope::scope(self.team(), |loans| work(Scope(loans)))
    }
}

/// Starts operations on buffers that are borrowed for `'env`. See [`Comm::scope`].
///
/// Each call returns a [`Request`](crate::Request). Wait for that to have its buffer back early, or
/// drop it and leave the waiting to the scope. Messages and collectives go by the communicator that
/// made the scope; scopes can nest.
#[derive(Clone, Copy)]
pub struct Scope<'scope, 'env>(&'scope Loans<'env>);

/// Operations that run once. None of these calls waits.
impl<'scope, 'env> Scope<'scope, 'env> {
    /// Starts a [send](Comm::send).
    #[inline]
    pub fn send<T: Pod>(
        self,
        to: Rank,
        tag: u32,
        values: impl Buf<T> + 'env,
    ) -> Result<Scoped<'scope>> {
        self.0.send(self.0.team().envelope(to, tag)?, values).map(Scoped::plain)
    }

    /// Starts a [receive](Comm::recv_into) of whole elements into the start of `into`. `None` for the
    /// sender or the tag matches any.
    #[inline]
    pub fn recv<T: Pod, B: BufMut<T> + 'env>(
        self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
        into: B,
    ) -> Result<Scoped<'scope, B, (B, Status)>> {
        let from = self.0.team().selector(from.into(), tag.into())?;
        self.0.recv(from, into).map(Scoped::receive)
    }

    #[inline(always)]
    fn call_of<T: Pod>(self, collective: &Collective<T>) -> Call<'_> {
        self.0.team().declare(Element::of::<T>);
        collective.call()
    }

    /// Starts any collective. Its request gives `recv` back. Collective.
    #[inline]
    pub fn start<T: Pod, B: BufMut<T> + 'env>(
        self,
        collective: &Collective<T>,
        send: impl Buf<T> + 'env,
        recv: B,
    ) -> Result<Scoped<'scope, B>> {
        let call = (&mut self.call_of(collective), collective.placement());
        self.0.collective(call, Some(send), recv).map(Scoped::plain)
    }

    /// Starts any collective on one buffer. Collective.
    #[inline]
    pub fn start_in_place<T: Pod, B: BufMut<T> + 'env>(
        self,
        collective: &Collective<T>,
        values: B,
    ) -> Result<Scoped<'scope, B>> {
        let call = (&mut self.call_of(collective), collective.placement());
        self.0.collective(call, None::<&[T]>, values).map(Scoped::plain)
    }

    /// Starts a [put](Remote::put). It completes as that does, so it may still need a flush.
    #[inline]
    pub fn put<T: Pod>(
        self,
        remote: &'env Remote<T>,
        to: impl Place,
        values: impl Buf<T> + 'env,
    ) -> Result<Scoped<'scope>> {
        self.0.put((remote, to), values).map(Scoped::plain)
    }

    /// Starts a [get](Remote::get).
    #[inline]
    pub fn get<T: Pod, B: BufMut<T> + 'env>(
        self,
        remote: &'env Remote<T>,
        from: impl Place,
        into: B,
    ) -> Result<Scoped<'scope, B>> {
        self.0.get((remote, from), into).map(Scoped::plain)
    }

    /// Starts an [accumulate](Remote::accumulate). It completes as a put does.
    #[inline]
    pub fn accumulate<T: Scalar>(
        self,
        remote: &'env Remote<T>,
        to: impl Place,
        values: impl Buf<T> + 'env,
        action: impl Into<Action>,
    ) -> Result<Scoped<'scope>> {
        self.0.accumulate((remote, to), values, action.into()).map(Scoped::plain)
    }
}

/// Persistent operations. Each keeps its buffers until the scope ends, and lends them between runs.
impl<'scope, 'env> Scope<'scope, 'env> {
    /// As [`Comm::plan_send`], on borrowed elements.
    pub fn plan_send<T: Pod, B: BufMut<T> + 'env>(
        self,
        to: Rank,
        tag: u32,
        values: B,
    ) -> Result<ScopedTransfer<'scope, 'env, T, B>> {
        let to = self.0.team().envelope(to, tag)?;
        self.0.transfer(Direction::Send { to, synchronous: false }, values).map(ScopedTransfer)
    }

    /// As [`Comm::plan_recv`], on borrowed elements.
    pub fn plan_recv<T: Pod, B: BufMut<T> + 'env>(
        self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
        into: B,
    ) -> Result<ScopedTransfer<'scope, 'env, T, B>> {
        let from = self.0.team().selector(from.into(), tag.into())?;
        let direction = Direction::Recv(from, Fit::Elements(size_of::<T>()));
        self.0.transfer(direction, into).map(ScopedTransfer)
    }

    /// As [`Comm::plan_on`], on borrowed elements. Collective.
    pub fn plan<T: Pod, S: BufMut<T> + 'env, R: BufMut<T> + 'env>(
        self,
        collective: &Collective<T>,
        send: S,
        recv: R,
    ) -> Result<ScopedPlan<'scope, T, S, R>> {
        let call = (self.call_of(collective), collective.placement());
        self.0.plan(call, (send, recv)).map(ScopedPlan)
    }

    /// Plans any collective on one buffer, which it lends only between runs. Collective.
    pub fn plan_in_place<T: Pod, B: BufMut<T> + 'env>(
        self,
        collective: &Collective<T>,
        values: B,
    ) -> Result<ScopedPlan<'scope, T, B, B>> {
        let call = (self.call_of(collective), collective.placement());
        self.0.plan_in_place(call, values).map(ScopedPlan)
    }
}
