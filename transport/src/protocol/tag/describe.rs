//! What an unfinished request waits for, in words.

use super::operations::{Operation, Stage};
use super::{Request, Selector, Status};
use crate::Worker;

impl Request {
    /// Says what it waits for, without borrowing it.
    pub(crate) fn describer(&self) -> impl Fn(&mut Worker) -> String + use<> {
        let id = self.0;
        move |worker| {
            let index = worker.state.messages.operations.place_of(id);
            index.and_then(|it| worker.describe_operation(it)).unwrap_or_else(|| "a message".into())
        }
    }
}

impl Worker<'_> {
    pub(in crate::protocol) fn describe_messages(&self) -> impl Iterator<Item = String> {
        (0..self.state.messages.operations.places()).filter_map(|it| self.describe_operation(it))
    }

    /// What a stalled rank should know if a receive has refused its message, and has not been waited
    /// for. That message's sender may be what holds it up.
    pub(crate) fn describe_refusal(&self) -> Option<String> {
        let operations = &self.state.messages.operations;
        let refusing = operations.in_use().find(|it| it.status.refused)?;
        let Status { tag, sent, .. } = refusing.status;
        let rank = self.state.endpoints[refusing.endpoint?].rank;
        Some(format!(
            ". Meanwhile the {sent} bytes with tag {tag} from rank {rank} do not fit their \
             receive: wait for that one first"
        ))
    }

    fn describe_operation(&self, index: usize) -> Option<String> {
        let operation = &self.state.messages.operations[index];
        let rank = operation.endpoint.map(|peer| self.state.endpoints[peer].rank);
        let size = operation.data.size();
        Some(match operation.stage {
            Stage::Complete => return None,
            Stage::Posted(..) => self.selector_of(operation).describe(),
            Stage::Offered { .. } => format!("rank {} to receive a message of {size} bytes", rank?),
            _ => format!("rank {} to move the rest of a message", rank?),
        })
    }

    /// What a posted receive was started with.
    pub(super) fn selector_of(&self, operation: &Operation) -> Selector {
        let Stage::Posted(pattern, _) = operation.stage else { unreachable!("it is posted") };
        let (context, tag) = pattern.map(|it| it.context_and_tag()).unwrap_or_default();
        Selector {
            peer: operation.endpoint.map(|peer| self.state.endpoints[peer].rank),
            context,
            tag,
        }
    }
}
