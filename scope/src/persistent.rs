//! Persistent operations, which keep their buffers and lend them back between runs.

use crate::table::{Closing, Operation, Table};
use crate::{BufMut, Loan, Loans};
use farside_collectives::{Call, Phase, Placement, Room, View};
use farside_transport::{Data, Direction, Result, Status, Watch, error};

/// A send or receive on the buffer `B`.
pub struct LentTransfer<'scope, 'env, T, B: BufMut<T>> {
    loans: &'scope Loans<'env>,
    direction: Direction,
    parts: B::Parts,
    data: Data,
    run: Loan<'scope, ()>,
    /// The sender, the tag and the size of the last message. Copying more would be slow.
    last: Status,
}

impl<T, B: BufMut<T>> LentTransfer<'_, '_, T, B> {
    #[inline]
    fn check_idle(&self, call: &str) -> Result<()> {
        match self.run.is_active() {
            true => Err(error!(Phase, "{call} is not allowed after start: call wait first")),
            false => Ok(()),
        }
    }

    /// The elements, while it is idle.
    #[inline]
    pub fn buf(&mut self) -> Result<B::View<'_>> {
        self.check_idle("buf")?;
        // SAFETY: this took the exclusive borrow. No run is under way, and none can start meanwhile.
        Ok(unsafe { B::view(self.parts.clone()) })
    }

    /// Starts a run.
    #[inline(always)]
    pub fn start(&mut self) -> Result<()> {
        self.check_idle("start")?;
        let (data, room) = (self.data.clone(), std::any::type_name::<B>());
        // SAFETY: this took a borrow for `'env`, and lends it no more until the run has ended.
        self.run = self.loans.plain(unsafe { self.loans.message(self.direction, data, room) }?);
        Ok(())
    }

    /// What a wait for it waits for, unless it is idle.
    #[inline]
    pub fn watch(&self) -> Option<Watch<'_>> {
        self.run.watch()
    }

    /// Waits until it is idle, which it is after an error too. Returns the last status.
    #[inline]
    pub fn wait(&mut self) -> Result<Status> {
        if self.run.is_active() {
            let ((), status) = self.run.conclude()?;
            (self.last.source, self.last.tag) = (status.source, status.tag);
            self.last.sent = status.sent;
        }
        Ok(self.last)
    }
}

/// A planned collective that sends from `S` and receives into `R`. In place, the two are one buffer.
pub struct LentPlan<'scope, T, S: BufMut<T>, R: BufMut<T>> {
    table: &'scope Table,
    place: usize,
    send: S::Parts,
    recv: R::Parts,
    is_in_place: bool,
}

impl<T, S: BufMut<T>, R: BufMut<T>> LentPlan<'_, T, S, R> {
    #[inline]
    fn check_apart(&self, call: &str) -> Result<()> {
        match self.is_in_place && self.table.plan(self.place).phase() != Phase::Idle {
            true => Err(error!(Phase, "in place, {call} is not allowed in a run: call wait first")),
            false => Ok(()),
        }
    }

    /// The send buffer, until `start`.
    #[inline]
    pub fn send_buf(&mut self) -> Result<S::View<'_>> {
        self.table.plan(self.place).send_buf()?;
        self.check_apart("send_buf")?;
        // SAFETY: this took the exclusive borrow. The plan leaves the buffer alone in this phase,
        // which cannot change meanwhile.
        Ok(unsafe { S::view(self.send.clone()) })
    }

    /// The receive buffer, from `wait_recv` until the next run begins.
    #[inline]
    pub fn recv_buf(&mut self) -> Result<R::View<'_>> {
        self.table.plan(self.place).recv_buf()?;
        self.check_apart("recv_buf")?;
        // SAFETY: this took the exclusive borrow. The plan leaves the buffer alone in this phase,
        // which cannot change meanwhile.
        Ok(unsafe { R::view(self.recv.clone()) })
    }

    /// Lets peers write into the receive buffer.
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.table.plan(self.place).start_recv()
    }

    /// Starts a run.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.table.plan(self.place).start()
    }

    /// Waits until the receive buffer is filled.
    #[inline]
    pub fn wait_recv(&mut self) -> Result<()> {
        self.table.plan(self.place).wait_recv()
    }

    /// Waits until it is idle.
    #[inline]
    pub fn wait(&mut self) -> Result<()> {
        self.table.plan(self.place).wait()
    }

    /// What a wait for it waits for, unless it is idle.
    #[inline]
    pub fn watch(&self) -> Option<Watch<'_>> {
        let is_active = self.table.plan(self.place).is_active();
        is_active.then(|| self.table.watch(self.place))
    }
}

impl<T, S: BufMut<T>, R: BufMut<T>> Drop for LentPlan<'_, T, S, R> {
    fn drop(&mut self) {
        self.table.release(self.place);
    }
}

impl<'env> Loans<'env> {
    /// An idle send or receive.
    pub fn transfer<T, B: BufMut<T> + 'env>(
        &self,
        direction: Direction,
        mut buffer: B,
    ) -> Result<LentTransfer<'_, 'env, T, B>> {
        let parts = buffer.parts();
        let (data, run) = (B::data_of(&parts)?, self.idle());
        Ok(LentTransfer { loans: self, direction, parts, data, run, last: Status::default() })
    }

    /// # Safety
    /// The memory of `room` must be borrowed exclusively for `'env`, and be used only as the plan's
    /// phases allow.
    unsafe fn plan_in(
        &self,
        (mut call, placement): (Call<'_>, &Placement),
        room: Room<Data>,
    ) -> Result<usize> {
        let mut views = View::none();
        self.team.find_views(&mut call, placement, room, &mut views)?;
        // SAFETY: the views are apart and lie in `room`, and the table closes the plan before `'env`
        // ends. The team's transport is borrowed for that long too.
        unsafe {
            let plan = Closing::new(self.team.plan_lent(&call, views)?);
            Ok(self.table.add(self.team.transport(), Operation::Plan(plan)))
        }
    }

    /// Plans a collective on two buffers.
    pub fn plan<T, S: BufMut<T> + 'env, R: BufMut<T> + 'env>(
        &self,
        call: (Call<'_>, &Placement),
        (mut send, mut recv): (S, R),
    ) -> Result<LentPlan<'_, T, S, R>> {
        let (send, recv) = (send.parts(), recv.parts());
        // SAFETY: the handle takes both borrows, and lends each only as the phases allow.
        let place =
            unsafe { self.plan_in(call, Room::Apart(S::data_of(&send)?, R::data_of(&recv)?)) }?;
        Ok(LentPlan { table: &self.table, place, send, recv, is_in_place: false })
    }

    /// Plans a collective on one buffer.
    pub fn plan_in_place<T, B: BufMut<T> + 'env>(
        &self,
        call: (Call<'_>, &Placement),
        mut values: B,
    ) -> Result<LentPlan<'_, T, B, B>> {
        let recv = values.parts();
        // SAFETY: the handle takes the borrow, and lends it only between runs.
        let place = unsafe { self.plan_in(call, Room::Together(B::data_of(&recv)?)) }?;
        Ok(LentPlan { table: &self.table, place, send: recv.clone(), recv, is_in_place: true })
    }
}
