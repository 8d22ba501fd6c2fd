//! Signalled puts, which change a counter at the owner once their data has arrived.

use super::Remote;
use crate::protocol::rma::key::Usage;
use crate::{Completion, Data, Part, Raw, Result, Signal, Ticket, error};
use std::sync::Arc;

impl Remote {
    /// Starts a put, and then adds `amount` to the aligned word at `at` of `words`, a region of the
    /// same owner with [`Access::Write`](crate::Access::Write). Once the owner sees that, it sees
    /// this put, and this rank's earlier puts and accumulates of both regions.
    ///
    /// # Safety
    /// The memory of `from` must stay valid and unchanged until the put is locally complete.
    #[inline]
    pub unsafe fn start_put_signal(
        &self,
        to: &Part<'_>,
        from: &Data,
        (words, at): (&Self, usize),
        amount: u64,
    ) -> Result<Ticket> {
        if !Arc::ptr_eq(&self.transport.0, &words.transport.0) {
            // SAFETY: the caller keeps `from` valid until the put is locally complete.
            return unsafe { self.put_then_signal_apart(to, from, (words, at), amount) };
        }
        // SAFETY: the caller keeps `from` valid until the put is locally complete. Both attachments
        // came from the worker that `launch` enters, by the check above. `directly` checks the
        // counter and keeps it mapped.
        unsafe {
            if self.is_stored_to() && words.is_stored_to() {
                words.admit_count(at, self).map_err(|cause| self.explain(cause))?;
                self.start_put(to, from)?;
                let count =
                    |words: &crate::Attachment, node: &_| words.count_mapped(node, at, amount);
                return words.directly((Usage::Put, at, 8), count).map(|()| Ticket::DONE);
            }
            let is_in_order =
                self.shares_an_endpoint_with(words) && !self.has_nic_atomics() && !self.is_deferred;
            let Some(from) = self.plain(to, from).filter(|_| is_in_order) else {
                return self.put_then_signal(to, from, (words, at), amount);
            };
            self.launch(|worker| {
                worker.with_pinned(self, (from, false), |worker, from| {
                    worker.put_signal((self, to.start), from, (words, at), Signal::Add(amount))
                })
            })
        }
    }

    /// Starts the put and the signal as separate operations, with a flush between them if they
    /// could be reordered.
    ///
    /// # Safety
    /// `from` must stay valid until the ticket is done, and `words` must belong to this region's
    /// worker.
    #[inline(never)]
    unsafe fn put_then_signal(
        &self,
        to: &Part<'_>,
        from: &Data,
        (words, at): (&Self, usize),
        amount: u64,
    ) -> Result<Ticket> {
        let admitted = self.admit(Usage::Put, to.start, to.reach);
        admitted.and_then(|()| words.admit_count(at, self)).map_err(|cause| self.explain(cause))?;
        if self.has_nic_atomics() {
            self.flush_local()?; // a frame may pass a NIC's atomics until they have completed
        }
        // SAFETY: the caller keeps `from` valid until the returned ticket is done, and that ticket
        // covers the put. If the signal fails, the put is waited for before the error is returned.
        unsafe {
            let mut put = self.start_put(to, from)?;
            if self.is_deferred {
                put = self.transport.flush_all(Completion::Remote).map(|()| Ticket::DONE)?;
            } else if !self.shares_an_endpoint_with(words) {
                put = self.flush().map(|()| Ticket::DONE)?;
            }
            let signalled = self.launch(|worker| {
                let nothing = Raw::EMPTY.into();
                let sent =
                    worker.put_signal((words, at), nothing, (words, at), Signal::Add(amount))?;
                worker.join(put, sent)
            });
            signalled.or_else(|error| self.transport.complete(put).and(Err(error)))
        }
    }

    /// Handles a counter that belongs to another worker. Nothing orders two workers' traffic, so it
    /// flushes the put before it signals.
    ///
    /// # Safety
    /// `from` must be valid for reads during the call.
    #[cold]
    unsafe fn put_then_signal_apart(
        &self,
        to: &Part<'_>,
        from: &Data,
        (words, at): (&Self, usize),
        amount: u64,
    ) -> Result<Ticket> {
        if !self.transport.is_sibling_of(&words.transport) {
            return Err(error!(Argument, "the data and its signal belong to different jobs"));
        }
        words.admit_count(at, self).map_err(|cause| words.explain(cause))?;
        // SAFETY: the caller guarantees that `from` is valid during this call, and the flush below
        // completes the put before it returns.
        unsafe { self.start_put(to, from) }?;
        self.flush()?;
        words.signal(at, Signal::Add(amount)).map(|()| Ticket::DONE)
    }

    /// Changes the aligned word at `at`, and waits until that has left this rank.
    ///
    /// [`Signal::Add`] is ordered after everything that this rank has started on the owner's
    /// endpoint. So is [`Signal::Set`], unless the region is [mapped](crate::Attachment::mapped),
    /// where it is a plain store.
    #[inline]
    pub fn signal(&self, at: usize, signal: Signal) -> Result<()> {
        let word = (&*self.attachment, at);
        // SAFETY: the attachment came from the worker that is entered, and the put is empty, so it
        // uses no local memory.
        self.transport.complete(self.transport.attempt(|worker| unsafe {
            if matches!(signal, Signal::Add(_)) {
                worker.release_deferred(Completion::Remote, |_| true)?;
            }
            worker.put_signal(word, Raw::EMPTY.into(), word, signal)
        })?)
    }

    /// As [`Remote::start_put_signal`] for plain bytes, which may be reused on return.
    #[inline]
    pub fn put_signal(
        &self,
        offset: usize,
        bytes: &[u8],
        word: (&Self, usize),
        amount: u64,
    ) -> Result<()> {
        let (to, from) = (Part::bytes(offset, bytes.len()), Raw::of(bytes).into());
        // SAFETY: `bytes` is borrowed until this call returns, and it first waits for local
        // completion.
        self.transport.complete(unsafe { self.start_put_signal(&to, &from, word, amount) }?)
    }
}
