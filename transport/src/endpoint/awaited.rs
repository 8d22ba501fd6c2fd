//! What a stalled wait is for, in words. Each text completes "waited for".

use super::{Endpoint, Ticket};
use crate::stall::list;
use crate::{Selector, Task};

impl Selector {
    pub(crate) fn describe(&self) -> String {
        let tag = self.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let peer = self.peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        format!("a message with {tag} from {peer}")
    }
}

impl Endpoint {
    pub(crate) fn describe_ticket(&self, ticket: Ticket) -> String {
        let rank = self.state.links[ticket.place().0].rank;
        format!("rank {rank} to answer a one-sided operation")
    }

    pub(crate) fn describe_task(&mut self, task: &dyn Task) -> String {
        self.take_wanted();
        task.name_peers(self);
        match &self.take_wanted()[..] {
            [] => task.describe(),
            ranks => format!("{}, which needs {}", task.describe(), list(ranks, ", ")),
        }
    }

    fn take_wanted(&mut self) -> Vec<String> {
        let links = &mut self.state.links;
        let wanted =
            Vec::from_iter(links.ids().filter(|&id| std::mem::take(&mut links[id].wanted)));
        wanted.into_iter().map(|id| format!("rank {}", links[id].rank)).collect()
    }

    /// All that is unfinished, for a wait that does not say which of it matters.
    pub(crate) fn describe_all<'a>(&mut self, tasks: impl Iterator<Item = &'a dyn Task>) -> String {
        let links = &self.state.links;
        let awaited = links.ids().filter(|&id| links[id].wanted || links[id].is_held_up());
        let answers = Vec::from_iter(awaited.map(|id| format!("rank {}", links[id].rank)));
        let holdouts = self.state.regions.holdouts().map(|link| links[link].rank);
        let mut items = Vec::from_iter(holdouts.map(|it| format!("rank {it} to leave a region")));
        items.extend(tasks.map(|task| self.describe_task(task)));
        items.extend(self.describe_messages());
        match (&items[..], &answers[..]) {
            ([], []) => "another thread of its own".into(),
            ([], ranks) => list(ranks, ", "),
            (items, _) => list(items, "; "),
        }
    }
}
