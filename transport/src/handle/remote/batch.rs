//! Lists of short operations, on several regions at once.

use super::Remote;
use crate::protocol::rma::accumulate::apply::share;
use crate::protocol::rma::accumulate::listed::List;
use crate::protocol::rma::check_sizes;
use crate::{Access, Accumulate, Raw, Result, Ticket, error};
use smallvec::SmallVec;

/// The operations of a batch that go to one region.
pub struct Batch<'a> {
    /// The region.
    pub remote: &'a Remote,
    /// For each operation, its offset in 8 little-endian bytes, and then its packed operand.
    pub entries: &'a [u8],
    /// Room for what each block held, or none if that is not wanted.
    pub results: &'a mut [u8],
}

impl Batch<'_> {
    /// A put, as the accumulate of a batch.
    pub const PUT: Accumulate = Accumulate::PUT;
    /// A get, whose entries have no operand.
    pub const GET: Accumulate = Accumulate::GET;

    /// Runs `accumulate` on each entry's `block` of packed bytes. The batches overlap, and all are
    /// locally complete on return. Those before one that is refused still take effect.
    pub fn run_all(batches: &mut [Self], accumulate: Accumulate, block: usize) -> Result<()> {
        let mut tickets = SmallVec::<[_; 8]>::new();
        // The network goes first, and then works while this rank updates the memory that it maps.
        let started = [false, true].into_iter().try_for_each(|is_direct| {
            for batch in batches.iter_mut().filter(|it| it.remote.is_direct == is_direct) {
                let list = List::new(accumulate, block, batch.entries).ok_or_else(|| {
                    error!(Argument, "a batch needs whole entries of whole elements")
                })?;
                let (remote, results) = (batch.remote, Raw::of_mut(batch.results));
                // SAFETY: the batch stays borrowed until its tickets have been completed below.
                unsafe { remote.start_list(list, results, |it| tickets.push((remote, it))) }?;
            }
            Ok(())
        });
        let completed = tickets.into_iter().map(|(remote, it)| remote.transport.complete(it));
        completed.fold(started, Result::and)
    }
}

impl Remote {
    /// Starts a list, and tells `started` each ticket.
    ///
    /// # Safety
    /// The entries and the result must stay valid until those tickets are done.
    unsafe fn start_list(
        &self,
        list: List<'_>,
        result: Raw,
        mut started: impl FnMut(Ticket),
    ) -> Result<()> {
        let List { accumulate, block, .. } = list;
        if !result.is_empty() {
            check_sizes(list.size(), "result", result.len())?;
        }
        let is_plain = self.takes_atomics && self.access() == Access::Write;
        // SAFETY: the caller keeps the entries and the result, which has the list's size. `directly`
        // admits and protects the list's reach, in a region that has `Access::Write`.
        unsafe {
            if list.size() == 0 {
                Ok(())
            } else if !is_plain || !list.is_groupable() {
                list.entries().enumerate().try_for_each(|(index, (offset, operand))| {
                    let (operand, result) = (Raw::of(operand), share(result, index * block, block));
                    self.start_on_array(accumulate, (offset, block), operand, result)
                        .map(&mut started)
                })
            } else if self.is_direct {
                self.directly((accumulate.usage(), 0, list.reach()), |region, node| {
                    region.target(node).run_list(list, result).map(|()| region.alert(node))
                })
            } else {
                self.launch(|worker| worker.request_list(self, list, result)).map(started)
            }
        }
    }
}
