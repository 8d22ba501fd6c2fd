//! Looking at a request on behalf of its owner, who may have ended it since.

use super::Request;
use crate::Worker;

impl Worker<'_> {
    /// Whether a wait for the request with that `id` would return at once, or it has ended. If not,
    /// its peer's library is wanted. A receive from any rank that `is_patient` never gives up.
    #[inline(always)]
    pub(crate) fn is_message_over(&mut self, id: u64, is_patient: bool) -> bool {
        let operations = &self.state.messages.operations;
        let Some(place) = operations.place_of(id) else { return true };
        let may_give_up = !is_patient || operations[place].endpoint.is_some();
        self.is_complete_at(place) || may_give_up && self.check_hope(&Request(id)).is_err()
    }

    /// How many receives have refused a message so far.
    pub(crate) fn refusals(&self) -> u64 {
        self.state.messages.refusals
    }
}

impl Request {
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.0
    }
}
