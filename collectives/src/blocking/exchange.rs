//! The blocking neighbour exchange, as messages between the callers' own buffers.
//!
//! It keeps no plan. Only the two ends of an edge share its length, so ranks could not agree on
//! when to plan. And a rank that had to plan, or to finish a piece, before it served a neighbour
//! would make that neighbour wait for ranks two edges away.
//!
//! Invariant: all receives and sends are started before any is waited for, and all have ended when
//! the call returns, after an error too.

use crate::agreement::Form;
use crate::schedule::Peer;
use crate::{Collective, Team};
use farside_transport::{Data, Envelope, Fit, Rank, Request, Result, Selector, Worker, error};

/// A started message.
pub(crate) struct Pending {
    request: Request,
    /// For a receive, the sender's job rank and the bytes that are due.
    due: Option<(Rank, usize)>,
}

impl Team {
    /// Sends each block of `sends` to its peer, and fills each of `recvs` from its peer. It waits
    /// for those peers only. A block meets the peer's next one with its tag, and must be as long.
    ///
    /// # Safety
    /// The blocks must be valid until this returns: those sent for reads, and the others for writes
    /// and apart from all. The iterators run inside the library, and must not use it or panic.
    pub unsafe fn exchange(
        &self,
        mut sends: impl Iterator<Item = (Peer, Data)>,
        mut recvs: impl Iterator<Item = (Peer, Data)>,
    ) -> Result<()> {
        self.agree_on(Form::Blocking, &Collective::Exchange(&[]).into())?;
        let mut pending = self.pending.lock();
        let context = self.exchange_context();
        let start = |worker: &mut Worker| {
            recvs.try_for_each(|(Peer { rank, tag }, data)| -> Result<()> {
                let from = Selector { context, ..self.selector(Some(rank), Some(tag))? };
                let due = from.peer.zip(Some(data.size()));
                // SAFETY: the same contract, and the request ends below.
                let request = unsafe { worker.start_recv(from, data, Fit::Cut) }?;
                pending.push(Pending { request, due });
                Ok(())
            })?;
            sends.try_for_each(|(Peer { rank, tag }, data)| {
                let to = Envelope { context, ..self.envelope(rank, tag)? };
                // SAFETY: as for the receives.
                let request = unsafe { worker.start_send(to, data, false) }?;
                pending.push(Pending { request, due: None });
                Ok(())
            })
        };
        let started = self.transport().with(start);
        pending.drain(..).map(|message| self.finish(message)).fold(started, Result::and)
    }

    fn finish(&self, Pending { request, due }: Pending) -> Result<()> {
        let (sent, me) = (self.transport().finish(request)?.sent, self.transport().rank());
        match due {
            Some((rank, due)) if due != sent => Err(error!(
                Mismatch,
                "in a neighbour exchange, rank {rank} sends {sent} bytes where rank {me} expects {due}"
            )),
            _ => Ok(()),
        }
    }
}
