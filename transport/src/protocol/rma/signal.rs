//! Puts that change a word once their data has arrived, under the contract of [`super`].

use super::Local;
use crate::endpoint::Work;
use crate::lane::BODY_MAX;
use crate::lane::network::Rdma;
use crate::memory::word::word;
use crate::protocol::State;
use crate::protocol::am::{Am, RegionOffset, Signal};
use crate::protocol::rma::attachment::Path;
use crate::protocol::rma::key::Usage;
use crate::{Access, Attachment, Error, Raw, Result, Ticket, Worker, error};
use std::sync::atomic::Ordering::Release;

/// Up to this many bytes share their signal's frame even where RDMA could carry them: the copy
/// costs less than a second work request.
const RIDES_WITH_SIGNAL: usize = 1024;

#[cold]
fn astray(data: &Attachment, words: &Attachment) -> Error {
    let (data, word) = (data.owner(), words.owner());
    error!(Argument, "the data goes to rank {data}, but its signal to rank {word}")
}

impl Attachment {
    /// Checks a count at `at` that is to announce data for `to`.
    #[inline]
    pub(crate) fn admit_count(&self, at: usize, to: &Self) -> Result<()> {
        self.admit_word(Usage::Put, at)?;
        match self.access() {
            _ if to.owner() != self.owner() => Err(astray(to, self)),
            Access::Write => Ok(()),
            access => Err(error!(Access, "a signal needs Access::Write, not Access::{access:?}")),
        }
    }
}

impl State {
    /// The owner's side. Returns `None`, and changes nothing, if the frame is invalid.
    #[inline]
    pub(in crate::protocol) fn take_signal(
        &mut self,
        (data, body): (RegionOffset, &[u8]),
        at: RegionOffset,
        signal: Signal,
    ) -> Option<()> {
        // SAFETY: an exposed region is valid, and behind no reference if peers may write.
        let word = unsafe { word(self.regions.bytes(at, 8, Usage::Put)?) }?;
        if !body.is_empty() {
            self.write(data, body)?;
        }
        match signal {
            Signal::Set(value) => word.store(value, Release),
            Signal::Add(amount) => {
                let target = self.regions.target(at.region, &self.node)?;
                // SAFETY: an exposed region is valid, and the aligned word was found in it.
                let added = unsafe { target.count(at.offset as usize, amount) };
                self.note(added.map(|()| true));
            }
        }
        Some(())
    }
}

impl Worker<'_> {
    /// Starts a put, and then changes the word at `word.1` of `word.0`, a region of the same owner.
    /// An owner that loads the new value with Acquire sees the data.
    ///
    /// # Safety
    /// The attachments and any registration must be this worker's. `from` must stay valid and
    /// registered until the ticket is done or the worker has closed.
    #[inline(always)]
    pub unsafe fn put_signal(
        &mut self,
        data: (&Attachment, usize),
        from: Local,
        (words, at): (&Attachment, usize),
        signal: Signal,
    ) -> Result<Ticket> {
        let ((to, offset), len) = (data, from.bytes.len());
        let is_mapped = to.mapped().is_some() && words.mapped().is_some();
        // SAFETY: both ranges are admitted inside the worker before they are used, and the caller
        // vouches for `from`.
        unsafe {
            if is_mapped
                && to.endpoint == words.endpoint
                && to.admits(Usage::Put, offset, len)
                && words.admits(Usage::Put, at, 8)
                && let Some(word) = word(words.bytes_at(at, 8))
                && (matches!(signal, Signal::Set(_)) || self.may_count_in_place(words))
            {
                to.copy_mapped(Rdma::Write, offset, from.bytes);
                match signal {
                    Signal::Set(value) => {
                        word.store(value, Release);
                        words.alert(&self.state.node);
                    }
                    Signal::Add(amount) => {
                        let counted = words.count_mapped(&self.state.node, at, amount);
                        counted.map_err(|cause| self.explain(cause))?
                    }
                }
                return Ok(Ticket::DONE);
            }
            self.put_signal_by_frame(data, from, (words, at), signal)
        }
    }

    /// Whether a count that is stored now cannot pass this rank's earlier puts.
    #[inline]
    fn may_count_in_place(&self, words: &Attachment) -> bool {
        words.access() == Access::Write && !self.is_under_way(words.endpoint)
    }

    /// # Safety
    /// The attachments must come from this worker. `from` must stay valid and registered until the
    /// ticket is done or the worker has closed.
    #[inline(never)]
    unsafe fn put_signal_by_frame(
        &mut self,
        (to, offset): (&Attachment, usize),
        from: Local,
        (words, at): (&Attachment, usize),
        signal: Signal,
    ) -> Result<Ticket> {
        let len = from.bytes.len();
        self.admit(to, Usage::Put, offset, len)?;
        let admitted = match signal {
            Signal::Set(_) => words.admit_word(Usage::Put, at),
            Signal::Add(_) => words.admit_count(at, to),
        };
        admitted.map_err(|cause| self.explain(cause))?;
        if to.endpoint != words.endpoint {
            return Err(astray(to, words));
        }
        if matches!(signal, Signal::Add(_)) {
            self.mark_written(to.endpoint, Path::Served);
            to.use_frames();
            words.use_frames();
        }
        // SAFETY: both ranges were admitted, and the caller vouches for `from`.
        unsafe {
            let frame = move || Am::Signal { data: to.at(offset), word: words.at(at), signal };
            if len <= if matches!(to.path, Path::Served) { BODY_MAX } else { RIDES_WITH_SIGNAL } {
                return self.send(to.endpoint, frame, from.bytes);
            }
            // A frame arrives after the endpoint's earlier writes are visible.
            if let Path::Nic(start) = to.path {
                let write = self.transfer_of(Rdma::Write, start, offset, from);
                let chain = self.state.endpoints.submit_chain(
                    &mut self.lanes,
                    to.endpoint,
                    &write,
                    &frame().encode(),
                );
                if let Some(written) = chain.map_err(|fault| self.fail(fault))? {
                    return Ok(written);
                }
            }
            let written = self.write(to, offset, from)?;
            let sent = self.send(to.endpoint, frame, Raw::EMPTY)?;
            if matches!(signal, Signal::Set(_)) { Ok(written) } else { self.join(written, sent) }
        }
    }

    /// One ticket for a put and for the frame that was `sent` after it, so that a count is never
    /// left in the outbox of a rank that has gone back to computing.
    pub(crate) fn join(&mut self, put: Ticket, sent: Ticket) -> Result<Ticket> {
        if sent.was_instant() {
            Ok(put)
        } else if put.was_instant() || put.place() == sent.place() {
            Ok(sent)
        } else {
            // SAFETY: a flush names no memory. Only a network's puts end at a later stage.
            unsafe { self.submit(sent.place().0, Work::Flush) }
        }
    }

    /// Changes a word of a region, as [`Worker::put_signal`] does after its data.
    ///
    /// # Safety
    /// The attachment must come from this worker.
    #[inline]
    pub unsafe fn signal(&mut self, word: (&Attachment, usize), signal: Signal) -> Result<()> {
        // SAFETY: there is no local memory.
        unsafe { self.put_signal(word, Raw::EMPTY.into(), word, signal) }.map(drop)
    }
}
