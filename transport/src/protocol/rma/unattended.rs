//! Short puts and gets to the heap of a rank of this node that is computing.
//!
//! Its agent would serve them, but takes tens of microseconds to get a core. So once the agent is on
//! duty, the origin has the kernel do the copy. Where the kernel refuses, frames go as usual.

use crate::lane::Route;
use crate::lane::network::Rdma;
use crate::lane::shm::mailbox::sleeper;
use crate::{Attachment, Raw, Worker};

/// The kernel copies twice, a page at a time. Past this length, waking the agent is as quick.
const COPIED_MAX: usize = 64 << 10;

impl Worker<'_> {
    /// Does a put or a get that would be served, if its owner is away. Returns whether it did.
    ///
    /// # Safety
    /// The range must have been admitted, and `local` be valid for `op` during the call.
    #[inline(always)]
    pub(super) unsafe fn copy_unattended(
        &mut self,
        op: Rdma,
        (region, offset): (&Attachment, usize),
        local: Raw,
    ) -> bool {
        let endpoint = &self.state.endpoints[region.endpoint];
        let Route::Shm(index) = endpoint.route else { return false };
        let (node, address) = (&self.state.node, region.grant.address + offset as u64);
        // It must not pass anything that this rank has asked of the owner before.
        let is_suited = node.members()[index].mailbox().is_unattended()
            && local.len() <= COPIED_MAX
            && !endpoint.is_held_up()
            && self.lanes.shm.has_served(index);
        // SAFETY: the caller vouches for `local`. The owner keeps the admitted range until this worker
        // gives its grant back, which it cannot do meanwhile.
        if !is_suited || !unsafe { node.copy(op, (index, address), local) } {
            return false;
        }
        node.alert(index, sleeper::WAITER);
        true
    }
}
