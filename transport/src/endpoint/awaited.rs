//! Which peers this rank waits for, so that waking and probing cost by those and not by all.
//!
//! Invariant: an endpoint that is wanted or held up is in `Endpoints::awaited`.

use super::{Endpoint, EndpointId, Endpoints};
use crate::Result;

/// Each sweep covers so many of the network's endpoints, or else one part in so many.
const SWEPT_MIN: usize = 64;
const SWEEPS: usize = 8;

impl Endpoints {
    /// Notes that something waits for the peer's library.
    #[inline(always)]
    pub fn want(&mut self, id: EndpointId) {
        if !self.all[id].wanted {
            self.begin_to_want(id);
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_to_want(&mut self, id: EndpointId) {
        self.all[id].wanted = true;
        self.list_awaited(id);
    }

    #[inline(always)]
    pub(super) fn list_awaited(&mut self, id: EndpointId) {
        if !self.all[id].is_awaited {
            self.all[id].is_awaited = true;
            self.awaited.push(id);
        }
    }

    /// Those that are wanted or held up, in order.
    pub fn awaited(&self) -> Vec<EndpointId> {
        let mut ids = self.awaited.clone();
        ids.retain(|&id| self.all[id].wanted || self.all[id].is_held_up());
        ids.sort_unstable();
        ids
    }

    /// Those that have been wanted since the last call of this or of [`Endpoints::visit_awaited`].
    pub fn take_wanted(&mut self) -> Vec<EndpointId> {
        let mut ids = self.awaited();
        ids.retain(|&id| std::mem::take(&mut self.all[id].wanted));
        ids
    }

    /// Visits those that are wanted or held up. Afterwards none is wanted.
    pub fn visit_awaited(
        &mut self,
        mut visit: impl FnMut(&mut Endpoint) -> Result<()>,
    ) -> Result<()> {
        for place in (0..self.awaited.len()).rev() {
            let endpoint = &mut self.all[self.awaited[place]];
            endpoint.is_awaited = endpoint.is_held_up();
            if !endpoint.is_awaited {
                self.awaited.swap_remove(place);
            }
            if std::mem::take(&mut endpoint.wanted) || endpoint.is_awaited {
                visit(endpoint)?;
            }
        }
        Ok(())
    }

    /// Visits the next of the network's endpoints: all of them within [`SWEEPS`] calls.
    pub fn sweep(&mut self, mut visit: impl FnMut(&mut Endpoint) -> Result<()>) -> Result<()> {
        let remote = &mut self.all[self.first_channel..];
        for _ in 0..remote.len().div_ceil(SWEEPS).max(SWEPT_MIN).min(remote.len()) {
            self.next_probed = (self.next_probed + 1) % remote.len();
            visit(&mut remote[self.next_probed])?;
        }
        Ok(())
    }
}
