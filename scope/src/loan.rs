//! Operations that run once, and their handles.

use crate::table::{Operation, Table};
use crate::{Buf, BufMut, Loans};
use bytemuck::Pod;
use farside_collectives::{Call, Placement, Room, View};
use farside_datatype::Scalar;
use farside_rma::{Place, Remote};
use farside_transport::{Action, Data, Direction, Envelope, Fit, Flight, Selector, Transport};
use farside_transport::{Result, Status, Watch, already_concluded};
use std::mem::MaybeUninit;

/// The handle of an operation, which gives back the buffer `B` that the operation writes.
pub struct Loan<'scope, B> {
    table: &'scope Table,
    /// Absent if the operation was over at once.
    place: Option<usize>,
    /// Present until it is given back. Moving a bare reference would claim the elements.
    buffer: Option<MaybeUninit<B>>,
}

impl<B> Loan<'_, B> {
    /// Whether it is still to be concluded.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.buffer.is_some()
    }

    /// What a wait for it waits for, unless it has been concluded.
    #[inline]
    pub fn watch(&self) -> Option<Watch<'_>> {
        self.buffer.as_ref().map(|_| self.place.map_or(Watch::OVER, |it| self.table.watch(it)))
    }

    /// Waits for it, and gives the buffer back.
    #[inline]
    pub fn conclude(&mut self) -> Result<(B, Status)> {
        let buffer = self.buffer.take().ok_or_else(already_concluded)?;
        let status = self.place.take().map_or(Ok(Status::default()), |it| self.table.finish(it));
        // SAFETY: it was made from a value, and the operation has ended.
        let buffer = unsafe { buffer.assume_init() };
        status.map(|status| (buffer, status))
    }
}

impl<B> Drop for Loan<'_, B> {
    #[inline]
    fn drop(&mut self) {
        self.place.into_iter().for_each(|place| self.table.release(place));
        // SAFETY: it was made from a value. Dropping a borrow does not touch its elements.
        self.buffer.iter_mut().for_each(|buffer| unsafe { buffer.assume_init_drop() });
    }
}

/// An operation that has started, unless it is over, and its worker.
type Begun<'env> = Option<(&'env Transport, Operation)>;

#[inline(always)]
fn access((transport, flight): (&Transport, Flight)) -> Begun<'_> {
    (!flight.was_instant()).then_some((transport, Operation::Access(flight)))
}

// Each `unsafe` block here starts an operation on buffers that are borrowed for `'env`, and hands it
// straight to the table, which ends it before `'env` does.
impl<'env> Loans<'env> {
    #[inline(always)]
    fn hold(&self, begun: Begun<'env>) -> Option<usize> {
        let (transport, operation) = begun?;
        // SAFETY: the transport is borrowed for `'env`, which outlives the table.
        Some(unsafe { self.table.add(transport, operation) })
    }

    /// A handle on no operation.
    #[inline(always)]
    pub(crate) fn idle<B>(&self) -> Loan<'_, B> {
        Loan { table: &self.table, place: None, buffer: None }
    }

    /// Runs `start` with the elements of `buffer`, which nobody else can reach until it is concluded.
    #[inline(always)]
    fn lend<T, B: BufMut<T> + 'env>(
        &self,
        buffer: B,
        start: impl FnOnce(Data) -> Result<Begun<'env>>,
    ) -> Result<Loan<'_, B>> {
        let mut loan = self.idle();
        // SAFETY: it is made from a value here.
        let parts =
            unsafe { loan.buffer.insert(MaybeUninit::new(buffer)).assume_init_mut() }.parts();
        loan.place = self.hold(start(B::data_of(&parts)?)?);
        Ok(loan)
    }

    /// Starts a send or receive. `room` names the type of a receive's buffer.
    ///
    /// # Safety
    /// `data` must be borrowed for `'env`, and be left alone until the operation has ended.
    #[inline(always)]
    pub(crate) unsafe fn message(
        &self,
        direction: Direction,
        data: Data,
        room: &'static str,
    ) -> Result<Begun<'env>> {
        let transport = self.team.transport();
        // SAFETY: the caller keeps the data until the request has ended.
        let request = unsafe { direction.start(transport, data) }?;
        Ok(match direction {
            _ if request.was_instant() => None,
            Direction::Send { .. } => Some((transport, Operation::Send(request))),
            Direction::Recv(..) => Some((transport, Operation::Recv(request, room))),
        })
    }

    /// The handle of an operation that writes nothing.
    #[inline(always)]
    pub(crate) fn plain(&self, begun: Begun<'env>) -> Loan<'_, ()> {
        Loan { table: &self.table, place: self.hold(begun), buffer: Some(MaybeUninit::new(())) }
    }

    /// Starts a send.
    #[inline(always)]
    pub fn send<T>(&self, to: Envelope, values: impl Buf<T> + 'env) -> Result<Loan<'_, ()>> {
        let direction = Direction::Send { to, synchronous: false };
        // SAFETY: nobody can change the values during `'env`.
        Ok(self.plain(unsafe { self.message(direction, values.data()?, "") }?))
    }

    /// Starts a receive of whole elements.
    #[inline(always)]
    pub fn recv<T, B: BufMut<T> + 'env>(&self, from: Selector, into: B) -> Result<Loan<'_, B>> {
        let direction = Direction::Recv(from, Fit::Elements(size_of::<T>()));
        // SAFETY: the loan keeps the buffer from the program until the receive has ended.
        self.lend(
            into,
            #[inline(always)]
            |data| unsafe { self.message(direction, data, std::any::type_name::<B>()) },
        )
    }

    /// Starts a collective, in place if there is nothing to `send`.
    ///
    /// It only borrows `call`, whose drop may panic, so that the table has the collective by then.
    #[inline]
    pub fn collective<T, B: BufMut<T> + 'env>(
        &self,
        (call, placement): (&mut Call<'_>, &Placement),
        send: Option<impl Buf<T> + 'env>,
        recv: B,
    ) -> Result<Loan<'_, B>> {
        self.lend(recv, |recv| {
            let room = match send {
                Some(send) => Room::Apart(send.data()?, recv),
                None => Room::Together(recv),
            };
            let mut views = View::none();
            self.team.find_views(call, placement, room, &mut views)?;
            // SAFETY: the views are apart, as one borrow is exclusive. Nobody can change the send
            // buffer during `'env`, and the loan keeps the other until the collective has ended.
            let started = unsafe { self.team.start_lent(call, &views) }?;
            Ok(Some((self.team.transport(), Operation::Collective(started))))
        })
    }

    /// Starts a put.
    #[inline]
    pub fn put<T: Pod>(
        &self,
        (remote, to): (&'env Remote<T>, impl Place),
        values: impl Buf<T> + 'env,
    ) -> Result<Loan<'_, ()>> {
        // SAFETY: they are whole elements, which nobody can change during `'env`.
        Ok(self.plain(access(unsafe { remote.put_lent(to, values.data()?) }?)))
    }

    /// Starts a get.
    #[inline]
    pub fn get<T: Pod, B: BufMut<T> + 'env>(
        &self,
        (remote, from): (&'env Remote<T>, impl Place),
        into: B,
    ) -> Result<Loan<'_, B>> {
        // SAFETY: they are whole elements, which the loan keeps until the get has ended.
        self.lend(into, |data| unsafe { remote.get_lent(from, data) }.map(access))
    }

    /// Starts an accumulate.
    #[inline]
    pub fn accumulate<T: Scalar>(
        &self,
        (remote, to): (&'env Remote<T>, impl Place),
        values: impl Buf<T> + 'env,
        action: Action,
    ) -> Result<Loan<'_, ()>> {
        // SAFETY: they are whole elements, which nobody can change during `'env`.
        Ok(self.plain(access(unsafe { remote.accumulate_lent(to, values.data()?, action) }?)))
    }
}
