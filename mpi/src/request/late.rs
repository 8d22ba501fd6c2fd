//! A message under `FARSIDE_CHAOS`. A send's buffer is read only at the rank's next progress, and a
//! receive's is written only by the call that completes it.

use super::Operation;
use super::message::MessageRequest;
use crate::error::Result;
use crate::job::User;
use crate::message::{Message, Outcome, Started};
use crate::status::Status;
use farside_transport::{Data, Raw, Transport, Worker};

pub struct Late {
    request: MessageRequest,
    /// Present while a receive has not given the program its bytes.
    landing: Option<Landing>,
}

/// Where a message arrives. Dropping it copies `len` bytes on.
struct Landing {
    /// Its capacity is the room, so that pages which no message reaches cost nothing.
    room: Vec<u8>,
    len: usize,
    into: Data,
}

impl Drop for Landing {
    fn drop(&mut self) {
        // SAFETY: that many have arrived, and the program keeps its buffer until they are there.
        unsafe { self.into.unpack(0, Raw::new(self.room.as_mut_ptr(), self.len)) };
    }
}

impl Drop for Late {
    fn drop(&mut self) {
        if self.request.run.is_some() {
            std::mem::forget(self.landing.take()); // a receive may still write to it
        }
    }
}

impl Late {
    /// One that is inactive, and persistent if it has a message to start `again`.
    pub fn new(again: Option<Box<Message>>) -> Self {
        Self { request: MessageRequest { again, run: None }, landing: None }
    }

    pub fn begin(&mut self, mut message: Message, transport: &Transport) -> Result<()> {
        match &mut message {
            Message::Send { to: Some(to), .. } => transport.hold_up(to.peer)?,
            Message::Recv { from: Some(_), data } => {
                let (mut room, size) = (Vec::new(), data.size());
                // Without the memory for it, the message is merely on time.
                if room.try_reserve_exact(size).is_ok() {
                    let into = std::mem::replace(data, Raw::new(room.as_mut_ptr(), size).into());
                    self.landing = Some(Landing { room, len: 0, into });
                }
            }
            Message::Send { .. } | Message::Recv { .. } => {}
        }
        self.request.run = Some(message.start(transport)?);
        Ok(())
    }

    /// The receive is over.
    fn deliver(&mut self, status: &Status) {
        if let Some(mut landing) = self.landing.take() {
            landing.len = status.bytes();
        }
    }
}

impl Operation for Late {
    fn is_active(&self) -> bool {
        self.request.is_active()
    }

    fn is_over(&mut self, transport: &Transport) -> bool {
        self.request.is_over(transport)
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        let outcome = self.request.finish(transport);
        self.deliver(&outcome.0);
        outcome
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        self.request.peek(transport).inspect(|status| self.deliver(status))
    }

    fn has_hope(&mut self, worker: &mut Worker) -> bool {
        self.request.has_hope(worker)
    }

    fn is_persistent(&self) -> bool {
        self.request.is_persistent()
    }

    fn start(&mut self, transport: &Transport) -> Result<()> {
        let message = self.request.again.as_deref().cloned();
        message.map_or(Ok(()), |message| self.begin(message, transport))
    }

    fn cancel(&mut self, transport: &Transport) -> Result<()> {
        self.request.cancel(transport)
    }

    /// No call will complete a receive now, so its bytes go to the program as soon as they come.
    fn release(&mut self, transport: &Transport, user: User) -> Result<()> {
        let Some(mut landing) = self.landing.take() else {
            return self.request.release(transport, user);
        };
        if let Some(Started::Receiving(receive)) = self.request.run.take() {
            transport.with(|worker| {
                // SAFETY: the program keeps its buffer until the message has come.
                let is_unmatched = unsafe { worker.redirect(&receive, landing.into.clone()) };
                if !is_unmatched && worker.check().is_ok() {
                    landing.len = worker.status(&receive).received;
                }
                worker.abandon(receive, Box::new(user.keeping(landing)));
            });
        }
        Ok(())
    }
}
