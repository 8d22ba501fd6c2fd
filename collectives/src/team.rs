//! The ranks that run collectives together.

use crate::agreement::{Agreement, Form};
use crate::algorithms::{Relayed, Shape};
use crate::buffers::Buffers;
use crate::context::{Child, Keys, Lineage, mix};
use crate::executor::Lengths;
use crate::pattern::Pattern;
use crate::{Call, Group, Placement, Plan, Room, Started, View};
use farside_transport::{BLOCK_ALIGN, Envelope, Memory, Rank, Result, Selector, Transport, error};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A group of ranks, this one among them, with a context that keeps their traffic apart from any
/// other team's.
///
/// All its ranks must plan collectives, and derive teams, in the same order. Calls take ranks in
/// the team; errors about a peer name its job rank.
pub struct Team {
    transport: Transport,
    group: Group,
    pub(crate) shape: Shape,
    /// That, as patterns hold it.
    pub(crate) pattern_words: [u64; 2],
    /// That of the user's messages. Planning has the next, and unplanned
    /// collectives hash their own from it.
    context: u64,
    lineage: Lineage,
    plans: AtomicU32,
    pub(crate) keys: Keys,
    /// Held while planning, so that two ranks always pair up the same two plans.
    planning: Mutex<()>,
    /// As its transport says.
    pub(crate) is_crowded: bool,
    pub(crate) keeps_accounts: bool,
    /// Whether `FARSIDE_COLL` is set.
    pub(crate) has_rules: bool,
    /// Present under `FARSIDE_CHECK`, if there are other ranks.
    pub(crate) agreement: Option<Box<Agreement>>,
    /// Whether its alltoallvs are [`Relayed`].
    pub(crate) relays: bool,
    /// Whether it has an agreement, keeps accounts or relays, so that a call has more to do first.
    pub(crate) has_preludes: bool,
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
        let shape = Shape::of(transport, &group)?;
        Some(Self::shaped(transport, group, context, shape))
    }

    /// The same ranks on the same worker, for a part of a call that has been checked and counted as a
    /// whole. `number` is the call's key, or a plan's number. It does not enter the library.
    pub(crate) fn aside(&self, number: u64) -> Self {
        // Salts are hashed from all ones, which the world's context must not be turned into.
        let context = mix(mix(self.context, 1 << 63), number) & !3;
        Self {
            transport: self.transport.clone(),
            group: self.group.clone(),
            context,
            lineage: Lineage::new(context),
            plans: AtomicU32::new(0),
            keys: Keys::new(context),
            planning: Mutex::default(),
            keeps_accounts: false,
            agreement: None,
            has_preludes: false,
            ..*self
        }
    }

    pub(crate) fn shaped(transport: &Transport, group: Group, context: u64, shape: Shape) -> Self {
        let (is_checked, relays) =
            (transport.is_checking() && shape.size > 1, Relayed::suits(shape));
        Self {
            transport: transport.clone(),
            group,
            shape,
            pattern_words: Pattern::words_of(&shape),
            context,
            lineage: Lineage::new(context),
            plans: AtomicU32::new(0),
            keys: Keys::new(context),
            planning: Mutex::default(),
            is_crowded: transport.is_crowded(),
            has_rules: shape.overrides != Default::default(),
            keeps_accounts: transport.keeps_accounts(),
            agreement: is_checked.then(Box::default),
            relays,
            has_preludes: is_checked || relays || transport.keeps_accounts(),
        }
    }

    /// The same ranks with a new context. Every rank must call it, but none communicates.
    pub fn derive(&self) -> Self {
        self.child(&self.group, self.lineage.next(&self.group)).expect("it has this rank")
    }

    /// The same, but on this team's worker.
    pub fn derive_beside(&self) -> Self {
        let child = Child { steps: 0, ..self.lineage.next(&self.group) };
        self.child(&self.group, child).expect("it has this rank")
    }

    fn child(&self, group: &Group, Child { context, steps }: Child) -> Option<Self> {
        Self::new(&self.transport.after(steps), group.clone(), context)
    }

    /// The team of `group`, if this rank is in it. Every rank of this team must call it, but none
    /// communicates. A group's members must all pass that group; so groups may differ, if disjoint.
    pub fn derive_part(&self, group: &Group) -> Result<Option<Self>> {
        self.check_part(group)?;
        Ok(self.child(group, self.lineage.next(group)))
    }

    /// The same, but only the members of `group` need call it, with the same `tag`. Threads that do
    /// so at once for one group must use different tags. A rank may wait for lower ones.
    pub fn derive_apart(&self, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.check_part(group)?;
        let Some(rank) = group.rank_of(self.transport.rank()) else { return Ok(None) };
        let child = self.lineage.apart(&self.transport, group, rank, tag)?;
        Ok(self.child(group, child))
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

    /// The context of the user's messages.
    #[inline]
    pub fn context(&self) -> u64 {
        self.context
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

    /// How often it has planned.
    pub fn plans_made(&self) -> u32 {
        self.plans.load(Relaxed)
    }

    /// Whether a rank of the team shares memory with this one.
    pub(crate) fn is_near(&self, rank: Rank) -> bool {
        let job_rank = self.group.job_rank(rank).expect("it is in the team");
        self.shape.one_node || self.transport.node_ranks().any(|near| near == job_rank)
    }
}

/// Persistent and nonblocking collectives. Planning waits for this rank's partners only, and
/// starting never waits.
impl Team {
    /// Plans a collective on two buffers in library memory. Each is the fewest elements of `unit`
    /// bytes that hold `placement`.
    pub fn plan(&self, call: Call<'_>, placement: &Placement, unit: usize) -> Result<Plan> {
        let whole = |len: usize| len.checked_next_multiple_of(unit).unwrap_or(len);
        let [send, recv] = placement.reach(call.buffer_lens(self.shape)?).map(whole);
        // An element is aligned to a power of two that divides its size.
        let is_aligned = !unit.is_multiple_of(2 * BLOCK_ALIGN);
        let allocate = if is_aligned { Transport::carve } else { Transport::allocate };
        let room = Room::Apart(allocate(&self.transport, send)?, allocate(&self.transport, recv)?);
        self.plan_in(call, placement, room)
    }

    /// Plans a collective on memory that it takes over.
    pub fn plan_in(
        &self,
        mut call: Call<'_>,
        placement: &Placement,
        room: Room<Memory>,
    ) -> Result<Plan> {
        let buffers = Buffers::owning(room, placement, &mut call, self.shape)?;
        // SAFETY: nothing is lent.
        unsafe { self.plan_in_turn(&call, buffers) }
    }

    /// Plans a collective on the caller's send and receive buffer. An error in a run fails the job.
    ///
    /// # Safety
    /// The buffers must be apart, and valid until [`Plan::close`] or the job's end. The caller must
    /// leave each alone while it is the library's.
    pub unsafe fn plan_lent(&self, call: &Call<'_>, views: [View; 2]) -> Result<Plan> {
        let buffers = Buffers::lent(views, call, self.shape)?;
        // SAFETY: the caller keeps the buffers apart and valid until the plan is closed or the job
        // ends, and leaves each alone while it is the library's.
        unsafe { self.plan_in_turn(call, buffers) }
    }

    /// # Safety
    /// Lent buffers must be apart, valid until [`Plan::close`] or the job's end, and left alone while
    /// they are the library's.
    unsafe fn plan_in_turn(&self, call: &Call<'_>, buffers: Buffers) -> Result<Plan> {
        let _turn = self.planning.lock();
        let lengths = match self.prepare_plan(call) {
            Ok(lengths) => lengths,
            Err(refusal) => return Err(refusal.with_memory(buffers.owned)),
        };
        // SAFETY: the caller vouches for what is lent.
        let plan = |call: &Call<'_>| unsafe { Plan::new(self, call, buffers) };
        match lengths {
            Some(lengths) => lengths.relayed(plan),
            None => plan(call),
        }
    }

    /// Checks a call that is to be planned, and exchanges its lengths if it is relayed.
    fn prepare_plan(&self, call: &Call<'_>) -> Result<Option<Lengths>> {
        self.agree_on(Form::Persistent, call)?;
        let Some(mut lengths) = Lengths::of(self, call) else { return Ok(None) };
        lengths.exchange(&self.aside(self.plans_made().into())).map(|()| Some(lengths))
    }

    /// Starts a collective on memory that it takes over.
    pub fn start_in(
        &self,
        mut call: Call<'_>,
        placement: &Placement,
        room: Room<Memory>,
    ) -> Result<Started> {
        let buffers = Buffers::owning(room, placement, &mut call, self.shape)?;
        // SAFETY: the views are apart, and lie in what is owned.
        unsafe { Started::new(self, &call, &buffers.views, buffers.owned) }
    }

    /// Starts a collective on the caller's send and receive buffer.
    ///
    /// # Safety
    /// The buffers must be apart, valid and left alone until [`Started::wait`] has returned.
    #[inline]
    pub unsafe fn start_lent(&self, call: &Call<'_>, views: &[View; 2]) -> Result<Started> {
        // SAFETY: the caller keeps the buffers apart and valid for that long.
        unsafe { Started::new(self, call, views, Vec::new()) }
    }
}
