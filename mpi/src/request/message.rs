//! The request of one send or receive.

use super::Operation;
use crate::error::Result;
use crate::job::User;
use crate::message::{Message, Outcome, Started};
use crate::status::Status;
use farside_transport::{Transport, Worker};

pub struct MessageRequest {
    /// The message to start again, if it is persistent.
    pub again: Option<Box<Message>>,
    /// Present while it is active.
    pub run: Option<Started>,
}

impl Operation for MessageRequest {
    #[inline]
    fn is_active(&self) -> bool {
        self.run.is_some()
    }

    #[inline(always)]
    fn is_over(&mut self, transport: &Transport) -> bool {
        let Some(run) = &self.run else { return true };
        run.is_over(transport)
    }

    #[inline(always)]
    fn finish(&mut self, transport: &Transport) -> Outcome {
        match self.run.take() {
            Some(run) => run.finish(transport),
            None => (Status::EMPTY, Ok(())),
        }
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        self.run.as_ref().map_or(Ok(Status::EMPTY), |run| run.peek(transport))
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        self.run.as_ref().is_none_or(|run| run.has_hope(worker))
    }

    #[inline]
    fn is_persistent(&self) -> bool {
        self.again.is_some()
    }

    #[inline]
    fn start(&mut self, transport: &Transport) -> Result<()> {
        if let Some(message) = &self.again {
            self.run = Some(message.start_again(transport)?);
        }
        Ok(())
    }

    /// One that has been matched, or a send that was eager, completes as usual.
    fn cancel(&mut self, transport: &Transport) -> Result<()> {
        match &self.run {
            Some(Started::Receiving(receive)) => {
                _ = transport.with(|worker| worker.cancel(receive))
            }
            Some(Started::Sending(send)) => transport.with(|worker| worker.cancel_send(send)),
            Some(Started::Done | Started::FromNobody) | None => return Ok(()),
        }
        transport.wake();
        Ok(())
    }

    /// A message that is under way goes on.
    fn release(&mut self, transport: &Transport, user: User) -> Result<()> {
        self.run.take().into_iter().for_each(|run| run.abandon(transport, user.keeping(())));
        Ok(())
    }
}
