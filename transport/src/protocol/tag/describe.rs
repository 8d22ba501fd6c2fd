//! What an unfinished request waits for, in words.

use super::{Operation, Request, Stage};
use crate::Worker;

impl Request {
    /// Says what it waits for, without borrowing it. Ask only while the request lasts.
    pub(crate) fn describer(&self) -> impl Fn(&mut Worker) -> String + use<> {
        let index = super::index(self.0);
        move |worker| {
            let operation = &worker.state.messages.operations[index];
            worker.describe_operation(operation).unwrap_or_else(|| "a message".into())
        }
    }
}

impl Worker<'_> {
    pub(in crate::protocol) fn describe_messages(&self) -> impl Iterator<Item = String> {
        self.state
            .messages
            .operations
            .iter()
            .filter_map(|operation| self.describe_operation(operation))
    }

    fn describe_operation(&self, operation: &Operation) -> Option<String> {
        let rank = operation.endpoint.map(|endpoint| self.state.endpoints[endpoint].rank);
        let size = operation.data.size();
        Some(match operation.stage {
            Stage::Complete => return None,
            Stage::Posted(selector, _) => selector.describe(),
            Stage::Announced { .. } => {
                format!("rank {} to receive a message of {size} bytes", rank?)
            }
            _ => format!("rank {} to move the rest of a message", rank?),
        })
    }
}
