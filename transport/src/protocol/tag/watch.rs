//! Looking at a request on behalf of its owner, who may have ended it since.

use super::Request;
use crate::Worker;

impl Worker<'_> {
    /// Whether a wait for the request with that `id` would return at once, or it has ended. If not,
    /// its peer's library is wanted.
    #[inline]
    pub(crate) fn is_message_over(&mut self, id: u64) -> bool {
        let request = Request(id);
        self.state.messages.operations.place_of(id).is_none()
            || self.is_complete(&request)
            || self.check_hope(&request).is_err()
    }
}

impl Request {
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.0
    }
}
