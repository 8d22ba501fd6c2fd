//! The ranks that run collectives together.

use crate::algorithms::Shape;
use crate::blocking::{Cache, Pending, allreduce};
use crate::context::Lineage;
use crate::{Collective, Group, Plan, engine};
use farside_datatype::{Element, Kernel, Op};
use farside_transport::{Envelope, Memory, Rank, Result, Selector, Transport, error};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// A group of ranks, this one among them, with a context that keeps their traffic apart from any
/// other team's.
///
/// All its ranks must plan collectives, and derive teams, in the same order. Calls take ranks in
/// the team; errors about a peer name its job rank.
pub struct Team {
    transport: Transport,
    group: Group,
    shape: Shape,
    /// That of the user's messages. Planning has the next, and blocking exchanges the one after.
    context: u64,
    lineage: Lineage,
    plans: AtomicU32,
    /// Held while planning, so that two ranks always pair up the same two plans.
    planning: Mutex<()>,
    pub(crate) cache: Mutex<Cache>,
    /// Empty between blocking exchanges, and kept so that they need not allocate.
    pub(crate) pending: Mutex<Vec<Pending>>,
}

impl Team {
    /// The team of all ranks. A transport has one.
    pub fn world(transport: Transport) -> Self {
        Self::new(&transport, Group::world(transport.size()), 0).expect("it has every rank")
    }

    /// The team of this rank alone. A transport has one.
    pub fn alone(transport: Transport) -> Self {
        Self::new(&transport, Group::even(transport.rank(), 1, 1), 4).expect("it has this rank")
    }

    /// The team of `group`, if this rank is in it.
    fn new(transport: &Transport, group: Group, context: u64) -> Option<Self> {
        let (rank, size) = (group.rank_of(transport.rank())?, group.size());
        // Nodes do not overlap, so all members come to the same answer.
        let one_node = transport.node_ranks().filter(|&near| group.contains(near)).count() == size;
        Some(Self {
            transport: transport.clone(),
            group,
            shape: Shape { rank, size, one_node },
            context,
            lineage: Lineage::new(context),
            plans: AtomicU32::new(0),
            planning: Mutex::default(),
            cache: Mutex::default(),
            pending: Mutex::default(),
        })
    }

    /// The same ranks with a new context. Every rank must call it, but none communicates.
    pub fn derive(&self) -> Self {
        let context = self.lineage.next(&self.group);
        Self::new(&self.transport, self.group.clone(), context).expect("it has this rank")
    }

    /// The team of `group`, if this rank is in it. Every rank of this team must call it, but none
    /// communicates. A group's members must all pass that group; so groups may differ, if disjoint.
    pub fn derive_part(&self, group: &Group) -> Result<Option<Self>> {
        self.check_part(group)?;
        Ok(Self::new(&self.transport, group.clone(), self.lineage.next(group)))
    }

    /// The same, but only the members of `group` need call it, with the same `tag`. Threads that do
    /// so at once for one group must use different tags.
    pub fn derive_apart(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.check_part(group)?;
        let context = group.contains(self.transport.rank()).then(|| self.lineage.apart(group, tag));
        Ok(context.and_then(|context| Self::new(&self.transport, group.clone(), context)))
    }

    fn check_part(&self, group: &Group) -> Result<()> {
        group.stranger_to(&self.group).map_or(Ok(()), |rank| {
            Err(error!(
                Argument,
                "the group has job rank {rank}, which the communicator lacks: make the group from \
                 the communicator's own"
            ))
        })
    }

    /// Its ranks.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// This rank's place in it.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The way to its ranks.
    #[inline]
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// This rank's number in the team.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.shape.rank
    }

    /// How many ranks it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.size
    }

    /// Addresses a user's message.
    #[inline]
    pub fn envelope(&self, to: Rank, tag: u32) -> Result<Envelope> {
        Ok(Envelope {
            peer: self.group.job_rank(to)?,
            context: self.context,
            source: self.rank() as u32,
            tag,
        })
    }

    /// Selects a user's messages. `None` is any.
    #[inline]
    pub fn selector(&self, from: Option<Rank>, tag: Option<u32>) -> Result<Selector> {
        let peer = from.map(|from| self.group.job_rank(from)).transpose()?;
        Ok(Selector { peer, context: self.context, tag })
    }

    /// The context and tag of the next plan's messages. Each has its own tag, so what a failed one
    /// leaves unread never reaches another.
    pub(crate) fn next_planning(&self) -> (u64, u32) {
        (self.context | 1, self.plans.fetch_add(1, Relaxed))
    }

    pub(crate) fn exchange_context(&self) -> u64 {
        self.context | 2
    }

    /// How often it has planned, for its blocking collectives too.
    pub fn plans_made(&self) -> u32 {
        self.plans.load(Relaxed)
    }

    /// Plans a collective on buffers in library memory. It waits for this rank's partners only.
    pub fn plan(&self, collective: Collective<'_>) -> Result<Plan> {
        self.plan_in(collective, None, |len| self.transport.allocate(len))
    }

    /// The same for an allreduce.
    pub fn plan_allreduce(&self, count: usize, element: Element, op: Op) -> Result<Plan> {
        let kernel = Kernel::new(element, op).map_err(|e| error!(Argument, "{e}"))?;
        self.plan_in(allreduce(count, element), Some(kernel), |len| self.transport.allocate(len))
    }

    /// The same on the caller's memory: `provide` gives the send buffer and then the receive
    /// buffer, each of exactly the size that it is asked for.
    pub fn plan_in(
        &self,
        collective: Collective<'_>,
        kernel: Option<Kernel>,
        mut provide: impl FnMut(usize) -> Result<Memory>,
    ) -> Result<Plan> {
        let schedule = collective.schedule(self.shape, false)?;
        let name = match (collective, kernel) {
            (Collective::Allreduce { count, .. }, Some(kernel)) => {
                format!("an allreduce of {count} {} by {:?}", kernel.element(), kernel.op())
            }
            _ => collective.to_string(),
        };
        let buffers = [provide(schedule.send_len)?, provide(schedule.recv_len)?];
        let [send, recv] = [buffers[0].bytes(), buffers[1].bytes()];
        assert_eq!([send.len(), recv.len()], [schedule.send_len, schedule.recv_len]);
        let _turn = self.planning.lock().unwrap_or_else(PoisonError::into_inner);
        let engine = engine::assemble(self, name, &schedule, kernel, buffers)?;
        // SAFETY: those are the buffers that the engine took.
        Ok(unsafe { Plan::new(self.transport.clone(), engine, send, recv) })
    }
}
