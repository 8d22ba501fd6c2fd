//! The ranks that run collectives together.

use crate::algorithms::Shape;
use crate::{Collective, Plan, engine};
use farside_transport::{Envelope, Memory, Rank, Result, Selector, Transport, error};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The ranks of a job, with a context that keeps their traffic apart from any other team's.
///
/// All its ranks must plan collectives, and derive teams, in the same order.
pub struct Team {
    transport: Transport,
    /// Even: the user's messages have this one, and planning has the next.
    context: u64,
    children: AtomicU64,
    plans: AtomicU32,
    /// Held while planning, so that two ranks always pair up the same two plans.
    planning: Mutex<()>,
}

impl Team {
    /// The team of all ranks. A transport has one.
    pub fn world(transport: Transport) -> Self {
        Self::new(transport, 0)
    }

    fn new(transport: Transport, context: u64) -> Self {
        let (children, plans, planning) = Default::default();
        Self { transport, context, children, plans, planning }
    }

    /// The same ranks with a new context. It needs no communication: every rank hashes the same
    /// history to the same 62 bits, so a million teams collide with a chance of about 1 in 10^7.
    pub fn derive(&self) -> Self {
        let child = self.children.fetch_add(1, Relaxed) + 1;
        let context = scramble(scramble(self.context).wrapping_add(child)) >> 2 << 1;
        Self::new(self.transport.clone(), context)
    }

    /// The way to its ranks.
    #[inline]
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// This rank's number in the team.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.transport.rank()
    }

    /// How many ranks it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.transport.size()
    }

    /// The rank in the job of a rank of the team.
    #[inline]
    fn peer(&self, rank: Rank) -> Result<Rank> {
        let size = self.size();
        if rank < size {
            Ok(rank)
        } else {
            Err(error!(Argument, "there is no rank {rank} among {size}"))
        }
    }

    /// Addresses a user's message.
    #[inline]
    pub fn envelope(&self, to: Rank, tag: u32) -> Result<Envelope> {
        Ok(Envelope {
            peer: self.peer(to)?,
            context: self.context,
            source: self.rank() as u32,
            tag,
        })
    }

    /// Selects a user's messages. `None` is any.
    #[inline]
    pub fn selector(&self, from: Option<Rank>, tag: Option<u32>) -> Result<Selector> {
        let peer = from.map(|from| self.peer(from)).transpose()?;
        Ok(Selector { peer, context: self.context, tag })
    }

    /// The context and tag of the next plan's messages. Each has its own tag, so what a failed one
    /// leaves unread never reaches another.
    pub(crate) fn next_planning(&self) -> (u64, u32) {
        (self.context | 1, self.plans.fetch_add(1, Relaxed))
    }

    /// Plans a collective on buffers in library memory. It waits for this rank's partners only.
    pub fn plan(&self, collective: Collective<'_>) -> Result<Plan> {
        self.plan_in(collective, |len| self.transport.allocate(len))
    }

    /// The same on the caller's memory: `provide` gives the send buffer and then the receive
    /// buffer, each of exactly the size that it is asked for.
    pub fn plan_in(
        &self,
        collective: Collective<'_>,
        mut provide: impl FnMut(usize) -> Result<Memory>,
    ) -> Result<Plan> {
        let one_node = self.transport.is_one_node();
        let shape = Shape { rank: self.rank(), size: self.size(), one_node };
        let (schedule, kernel) = collective.schedule(shape)?;
        let buffers = [provide(schedule.send_len)?, provide(schedule.recv_len)?];
        let [send, recv] = [buffers[0].bytes(), buffers[1].bytes()];
        assert_eq!([send.len(), recv.len()], [schedule.send_len, schedule.recv_len]);
        let _turn = self.planning.lock().unwrap_or_else(PoisonError::into_inner);
        let engine = engine::assemble(self, collective.to_string(), &schedule, kernel, buffers)?;
        // SAFETY: those are the buffers that the engine took.
        Ok(unsafe { Plan::new(self.transport.clone(), engine, send, recv) })
    }
}

/// The finalizer of SplitMix64, which is the same in every build.
fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
