//! The request of one send or receive.

use super::Operation;
use crate::error::Result;
use crate::message::{Message, Outcome, Started};
use crate::status::Status;
use farside_transport::{Endpoint, Transport};

pub struct MessageRequest {
    /// The message to start again, if it is persistent.
    pub again: Option<Message>,
    /// Present while it is active.
    pub run: Option<Started>,
}

impl Operation for MessageRequest {
    #[inline]
    fn is_active(&self) -> bool {
        self.run.is_some()
    }

    #[inline]
    fn is_over(&mut self, transport: &Transport) -> bool {
        self.run.as_ref().and_then(Started::request).is_none_or(|request| {
            transport.with(|endpoint| endpoint.is_complete(request) || endpoint.check().is_err())
        })
    }

    #[inline]
    fn finish(&mut self, transport: &Transport) -> Outcome {
        self.run.take().map_or((Status::EMPTY, Ok(())), |run| run.finish(transport))
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        Ok(match &self.run {
            Some(Started::Done(status)) => *status,
            Some(Started::Receiving(receive)) => {
                Status::of(&transport.with(|it| it.check().map(|()| it.status(receive)))?)
            }
            _ => Status::EMPTY,
        })
    }

    fn has_hope(&mut self, endpoint: &mut Endpoint) -> bool {
        let request = self.run.as_ref().and_then(Started::request);
        request.is_none_or(|it| endpoint.is_complete(it) || endpoint.check_hope(it).is_ok())
    }

    #[inline]
    fn is_persistent(&self) -> bool {
        self.again.is_some()
    }

    #[inline]
    fn start(&mut self, transport: &Transport) -> Result<()> {
        self.run = self.again.clone().map(|message| message.start(transport)).transpose()?;
        Ok(())
    }

    /// Only a receive that no message has matched is cancelled. Anything else completes as usual.
    fn cancel(&mut self, transport: &Transport) -> Result<()> {
        if let Some(Started::Receiving(receive)) = &self.run
            && transport.with(|endpoint| endpoint.cancel(receive))
        {
            transport.wake();
        }
        Ok(())
    }

    /// A message that is under way goes on.
    fn release(&mut self, transport: &Transport) -> Result<()> {
        self.run.take().into_iter().for_each(|run| run.abandon(transport));
        Ok(())
    }
}
