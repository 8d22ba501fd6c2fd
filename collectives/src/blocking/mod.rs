//! Blocking collectives on the caller's memory.
//!
//! A short call whose sizes all ranks share runs on a plan that the team keeps. It cuts its blocks
//! into pieces, copies each into the plan, runs that, and copies the result out. A plan has *room*
//! for a little more than its piece, so that calls of similar sizes share it; the rest travels along
//! unread. A long one on one node gets a plan once it [repeats]. Any other runs [unplanned](Started).
//!
//! Invariant: the way, the pieces and their room follow from arguments that all ranks share.

mod cache;
mod exchange;
mod payload;
mod repeats;

pub(crate) use cache::Cache;
pub use cache::{CACHED_BYTES_MAX, CACHED_PLANS_MAX};
pub(crate) use exchange::Pending;
pub use payload::{Payload, payload};
pub(crate) use repeats::Repeats;

#[cfg(doc)]
use crate::Started;
use crate::agreement::Form;
use crate::schedule::SLOT_MAX;
use crate::{Call, Collective, Placement, Reducer, Room, Team, View};
use farside_datatype::{Element, Op};
use farside_transport::{Rank, Raw, Result};

/// The most bytes in a piece of a blocking collective. Every piece but a block's last is a multiple
/// of [`PIECE_MIN`].
pub const PIECE_MAX: usize = 1 << 20;

/// A block of up to this many bytes is never cut.
pub const PIECE_MIN: usize = 64;

/// Over a network, up to this many bytes in a block, copying it costs less than matching messages.
const COPIED_MAX: usize = 32 << 10;

/// Only roots below this get plans, so that a root that goes round does not evict them all in turn.
const PLANNED_ROOTS: Rank = 8;

/// Blocking collectives. All ranks must call them in the same order, with the same arguments but
/// for the data. With no bytes to move, a call only checks its arguments.
impl Team {
    /// Runs a collective on borrowed memory.
    #[inline]
    pub fn run(
        &self,
        mut call: Call<'_>,
        placement: &Placement,
        room: Room<&[u8], &mut [u8]>,
    ) -> Result<()> {
        let room = match room {
            Room::Apart(send, recv) => Room::Apart(Raw::of(send), Raw::of_mut(recv)),
            Room::Together(both) => Room::Together(Raw::of_mut(both)),
        };
        let views = placement.views(room, &mut call, self.shape())?;
        // SAFETY: the views are apart, and lie in what is borrowed. Only the second is written.
        unsafe { self.run_lent(&call, views) }
    }

    /// Runs a collective on a send and a receive buffer.
    ///
    /// # Safety
    /// They must be apart, and valid until this returns: the first for reads, the second for writes.
    pub unsafe fn run_lent(&self, call: &Call<'_>, views: [View; 2]) -> Result<()> {
        if matches!(call.collective, Collective::Barrier) {
            return self.barrier();
        }
        if self.agreement.is_some() {
            call.check(self.shape(), views.each_ref())?;
            self.agree_on(Form::Blocking, call)?;
        }
        let is_usual = call.collective.root().is_none_or(|root| root < PLANNED_ROOTS);
        let block = block_len(call.collective).filter(|_| is_usual);
        let has_own_size =
            self.shape().one_node || matches!(call.reducer, Some(Reducer::Custom(_)));
        let longest = match (call.collective, &call.reducer) {
            // It would be copied in one piece, with a block for each rank.
            (Collective::ReduceScatterBlock { .. }, Some(Reducer::Custom(_))) => {
                SLOT_MAX.min(CACHED_BYTES_MAX / self.size())
            }
            _ if has_own_size => SLOT_MAX,
            _ => COPIED_MAX,
        };
        let Some(block) = block.filter(|&block| block <= longest) else {
            // SAFETY: the same contract.
            return unsafe { self.run_uncopied(call, views, block) };
        };
        let [send, recv] = &views;
        call.check(self.shape(), [send, recv])?;
        if let [Some(send), Some(recv)] = views.each_ref().map(View::as_run)
            && !matches!(call.reducer, Some(Reducer::Custom(_)))
        {
            let builtin = call.reducer.as_ref().and_then(Reducer::as_builtin);
            let input = if call.in_place { recv } else { send };
            // SAFETY: the same contract, and the lengths were checked.
            if let Some(outcome) = unsafe { self.run_again(call.collective, builtin, input, recv) }
            {
                return outcome;
            }
        }
        let (input, start) = match send.size() {
            0 => (recv, call.input(self.shape()).start),
            _ => (send, 0),
        };
        let has_result = recv.size() > 0
            && !matches!((call.collective, self.rank()), (Collective::Exscan { .. }, 0));
        let mut data = payload(
            // SAFETY: the same contract.
            |index, offset, bytes| unsafe {
                input.pack(start + index * block + offset, Raw::of_mut(bytes))
            },
            |index, offset, bytes| {
                if has_result {
                    // SAFETY: the same contract.
                    unsafe { recv.unpack(index * block + offset, Raw::of(bytes)) }
                }
            },
        );
        self.run_in_pieces(call.collective, call.reducer.as_ref(), &mut data)
    }

    /// The shortest way to run a short broadcast, reduce, allreduce or scan, if that has a plan from
    /// an earlier call. Otherwise it does nothing. A reduction is by a `builtin` operation.
    ///
    /// # Safety
    /// `input` must be this rank's input and `result` the room for its result, each empty if it has
    /// none. They may be the same, and must be valid until this returns.
    #[inline(always)]
    pub unsafe fn run_again(
        &self,
        collective: Collective<'_>,
        builtin: Option<(Element, Op)>,
        input: Raw,
        result: Raw,
    ) -> Option<Result<()>> {
        use Collective::{Allreduce, Broadcast, Reduce, Scan};
        let has_one_block =
            matches!(collective, Broadcast { .. } | Reduce { .. } | Allreduce { .. } | Scan { .. });
        let block =
            block_len(collective).filter(|it| has_one_block && (1..=SLOT_MAX).contains(it))?;
        if collective.root().is_some_and(|root| root >= PLANNED_ROOTS) {
            return None;
        }
        let mut cache = self.cache.enter();
        let plan = cache.find(with_block(collective, room(block)), builtin)?;
        // SAFETY: the same contract.
        Some(unsafe { plan.relay(input, result) })
    }

    /// `block` is its [`block_len`], if it may have a plan.
    ///
    /// # Safety
    /// As for [`Team::run_lent`].
    #[inline(never)]
    unsafe fn run_uncopied(
        &self,
        call: &Call<'_>,
        views: [View; 2],
        block: Option<usize>,
    ) -> Result<()> {
        // SAFETY: as for `run_lent`.
        unsafe {
            match block.filter(|_| self.shape().one_node) {
                Some(block) => {
                    self.repeats.enter().run(self, with_block(call.collective, block), call, views)
                }
                None => self.start_lent(call, views)?.wait().map(drop),
            }
        }
    }

    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        let mut cache = self.cache.enter();
        let plan = match cache.find(Collective::Barrier, None) {
            Some(plan) => plan,
            None => {
                self.agree_on(Form::Blocking, &Collective::Barrier.into())?;
                cache.plan(self, Collective::Barrier, None)?
            }
        };
        plan.run()
    }

    /// Copies `bytes` from `root` to every other rank.
    pub fn broadcast(
        &self,
        root: Rank,
        bytes: usize,
        data: &mut (impl Payload + ?Sized),
    ) -> Result<()> {
        self.run_checked(Collective::Broadcast { root, bytes }, None, data)
    }

    /// Gives every rank `bytes` from each.
    pub fn allgather(&self, bytes: usize, data: &mut (impl Payload + ?Sized)) -> Result<()> {
        self.run_checked(Collective::Allgather { bytes }, None, data)
    }

    /// Every rank's value, in their order.
    pub fn gather_values<T: bytemuck::Pod>(&self, mine: T) -> Result<Vec<T>> {
        let mut all = vec![T::zeroed(); self.size()];
        let fill = |_, at: usize, bytes: &mut [u8]| {
            bytes.copy_from_slice(&bytemuck::bytes_of(&mine)[at..][..bytes.len()]);
        };
        let keep = |rank: Rank, at: usize, bytes: &[u8]| {
            bytemuck::bytes_of_mut(&mut all[rank])[at..][..bytes.len()].copy_from_slice(bytes);
        };
        self.allgather(size_of::<T>(), &mut payload(fill, keep))?;
        Ok(all)
    }

    /// Combines the ranks' `count` elements, one by one. The payload sees whole, aligned elements.
    pub fn allreduce(
        &self,
        count: usize,
        element: Element,
        op: Op,
        data: &mut (impl Payload + ?Sized),
    ) -> Result<()> {
        let reducer = Reducer::Builtin(element, op);
        self.run_checked(
            Collective::Allreduce { count, of: reducer.operands() },
            Some(&reducer),
            data,
        )
    }

    fn run_checked(
        &self,
        collective: Collective<'_>,
        reducer: Option<&Reducer>,
        data: &mut (impl Payload + ?Sized),
    ) -> Result<()> {
        collective.check(self.shape())?;
        self.declare(|| None);
        self.agree_on(Form::Blocking, &Call { reducer: reducer.cloned(), ..collective.into() })?;
        self.run_in_pieces(collective, reducer, data)
    }

    #[inline(always)]
    fn run_in_pieces(
        &self,
        collective: Collective<'_>,
        reducer: Option<&Reducer>,
        data: &mut (impl Payload + ?Sized),
    ) -> Result<()> {
        let block = block_len(collective).expect("all ranks share its sizes");
        let longest = match (collective, reducer) {
            // Planning checks the operation, so a call that finds its plan need not.
            _ if block == 0 => return reducer.map_or(Ok(()), Reducer::check),
            (_, Some(Reducer::Custom(_))) => block,
            (Collective::Broadcast { .. }, _) => PIECE_MAX,
            (Collective::Reduce { .. } | Collective::Allreduce { .. }, _) => PIECE_MAX,
            (Collective::Scan { .. } | Collective::Exscan { .. }, _) => PIECE_MAX,
            _ => ((2 * PIECE_MAX) >> self.size().next_power_of_two().ilog2())
                .clamp(PIECE_MIN, PIECE_MAX),
        };
        pieces(block, longest).try_for_each(|(offset, len)| {
            // The user's operation must see no elements but the user's.
            let room = if matches!(reducer, Some(Reducer::Custom(_))) { len } else { room(len) };
            // A payload that panics leaves the plan idle, and so fit for use.
            let mut cache = self.cache.enter();
            let plan = cache.plan(self, with_block(collective, room), reducer)?;
            for (index, block) in plan.send_buf()?.chunks_mut(room).enumerate() {
                data.fill(index, offset, &mut block[..len]);
            }
            plan.run()?;
            for (index, block) in plan.recv_buf()?.chunks(room).enumerate() {
                data.drain(index, offset, &block[..len]);
            }
            Ok(())
        })
    }
}

/// The bytes in each block, if that is all that there is to its sizes.
#[inline(always)]
fn block_len(collective: Collective<'_>) -> Option<usize> {
    use Collective::*;
    match collective {
        Broadcast { bytes, .. } | Gather { bytes, .. } | Scatter { bytes, .. } => Some(bytes),
        Allgather { bytes } | Alltoall { bytes } => Some(bytes),
        Reduce { count, of, .. } | Allreduce { count, of } | ReduceScatterBlock { count, of } => {
            count.checked_mul(of.size)
        }
        Scan { count, of } | Exscan { count, of } => count.checked_mul(of.size),
        _ => None,
    }
}

/// The same collective on blocks of `bytes`.
#[inline(always)]
fn with_block(collective: Collective<'_>, bytes: usize) -> Collective<'static> {
    use Collective::*;
    let count =
        |size: usize| if size.is_power_of_two() { bytes >> size.ilog2() } else { bytes / size };
    match collective {
        Broadcast { root, .. } => Broadcast { root, bytes },
        Gather { root, .. } => Gather { root, bytes },
        Scatter { root, .. } => Scatter { root, bytes },
        Allgather { .. } => Allgather { bytes },
        Alltoall { .. } => Alltoall { bytes },
        Reduce { root, of, .. } => Reduce { root, count: count(of.size), of },
        Allreduce { of, .. } => Allreduce { count: count(of.size), of },
        ReduceScatterBlock { of, .. } => ReduceScatterBlock { count: count(of.size), of },
        Scan { of, .. } => Scan { count: count(of.size), of },
        Exscan { of, .. } => Exscan { count: count(of.size), of },
        _ => unreachable!("it has a block length"),
    }
}

/// The offset and length of each piece of `bytes`.
#[inline]
fn pieces(bytes: usize, longest: usize) -> impl Iterator<Item = (usize, usize)> {
    let offsets = std::iter::successors(Some(0), move |offset| Some(offset + longest));
    offsets.take_while(move |&at| at < bytes).map(move |at| (at, longest.min(bytes - at)))
}

/// The bytes of the plan for a piece of `len`: a power of two while latency is the cost, and then
/// at most a quarter more than `len`.
#[inline]
fn room(len: usize) -> usize {
    let power = len.next_power_of_two();
    if power <= SLOT_MAX { power } else { len.next_multiple_of(power / 8) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_plans_hold_every_piece_with_little_waste() {
        let mut rooms: Vec<_> = (1..=PIECE_MAX).map(room).collect();
        let fits =
            |(room, len): (&usize, usize)| (len..=SLOT_MAX.max(len + len / 4)).contains(room);
        assert!(rooms.iter().zip(1..).all(fits));
        rooms.dedup();
        assert_eq!((rooms.len(), rooms.last()), (45, Some(&PIECE_MAX)));
    }

    #[test]
    fn pieces_reach_past_32_bits() {
        assert_eq!(pieces(0, PIECE_MAX).count(), 0);
        assert_eq!(pieces((1 << 33) + 5, PIECE_MAX).last(), Some((1 << 33, 5)));
    }

    #[test]
    fn pieces_hold_whole_elements() {
        assert!(Element::ALL.iter().all(|element| PIECE_MIN.is_multiple_of(element.size())));
    }
}
