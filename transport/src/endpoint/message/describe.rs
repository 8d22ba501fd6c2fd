//! What an unfinished request waits for, in words.

use super::{Operation, Request, Stage};
use crate::Endpoint;

impl Request {
    /// Says what it waits for, without borrowing it. Ask only while the request lasts.
    pub(crate) fn describer(&self) -> impl Fn(&mut Endpoint) -> String + use<> {
        let index = super::index(self.0);
        move |endpoint| {
            let operation = &endpoint.state.messages.operations[index];
            endpoint.describe_operation(operation).unwrap_or_else(|| "a message".into())
        }
    }
}

impl Endpoint {
    pub(in crate::endpoint) fn describe_messages(&self) -> impl Iterator<Item = String> {
        self.state
            .messages
            .operations
            .iter()
            .filter_map(|operation| self.describe_operation(operation))
    }

    fn describe_operation(&self, operation: &Operation) -> Option<String> {
        let rank = operation.link.map(|link| self.state.links[link].rank);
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
