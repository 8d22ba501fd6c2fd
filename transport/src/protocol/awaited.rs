//! What a stalled wait is for, in words. Each text completes "waited for".

use crate::job::stall::list;
use crate::{Selector, Ticket, Worker};

impl Selector {
    pub(crate) fn describe(&self) -> String {
        let tag = self.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let peer = self.peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        format!("a message with {tag} from {peer}")
    }
}

impl Worker<'_> {
    pub(crate) fn describe_ticket(&self, ticket: Ticket) -> String {
        let rank = self.state.endpoints[ticket.place().0].rank;
        format!("rank {rank} to answer a one-sided operation")
    }

    /// The ranks that have been [wanted](Worker::want) since the last call.
    pub(crate) fn take_wanted(&mut self) -> Vec<String> {
        let endpoints = &mut self.state.endpoints;
        endpoints
            .take_wanted()
            .into_iter()
            .map(|id| format!("rank {}", endpoints[id].rank))
            .collect()
    }

    /// All that is unfinished, for a wait that does not say which of it matters. `tasks` describes
    /// what the layers above have started.
    pub(crate) fn describe_all(&mut self, tasks: impl FnOnce(&mut Self) -> Vec<String>) -> String {
        let endpoints = &self.state.endpoints;
        let awaited = endpoints.awaited().into_iter();
        let answers = Vec::from_iter(awaited.map(|id| format!("rank {}", endpoints[id].rank)));
        let holdouts = self.state.regions.holdouts().map(|endpoint| endpoints[endpoint].rank);
        let mut items = Vec::from_iter(holdouts.map(|it| format!("rank {it} to leave a region")));
        items.extend(tasks(self));
        items.extend(self.describe_messages());
        match (&items[..], &answers[..]) {
            ([], []) => "another thread of its own".into(),
            ([], ranks) => list(ranks, ", "),
            (items, _) => list(items, "; "),
        }
    }
}
