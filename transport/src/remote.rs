//! An origin's safe handle on another rank's memory. Each call is locally complete on return.

use crate::key::Usage;
use crate::lane::network::Rights;
use crate::{
    Attachment, Endpoint, GrantId, Key, Local, Raw, Result, Signal, Ticket, Transport, error,
};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

/// A region that this rank has attached. Dropping it detaches; earlier puts still arrive.
pub struct Remote {
    transport: Transport,
    attachment: Arc<Attachment>,
}

impl Remote {
    pub(crate) fn attach(transport: Transport, key: Key) -> Result<Self> {
        let mut answer = [0; 8];
        let into = Raw::of_mut(&mut answer);
        // SAFETY: `answer` outlives the wait for the ticket.
        let (owner, ticket) = transport.with(|endpoint| unsafe { endpoint.ask(key, into) })?;
        transport.complete(ticket)?;
        let grant = GrantId(u64::from_le_bytes(answer));
        let attachment = transport.with(|endpoint| endpoint.claim(owner, grant))?;
        Ok(Self { transport, attachment })
    }

    /// Runs `work` on the bytes that an operation names, if loads and stores reach them. Being
    /// inside the library keeps the attachment from being revoked meanwhile.
    #[inline(always)]
    fn shortcut(&self, usage: Usage, offset: usize, len: usize, work: impl FnOnce(Raw)) -> bool {
        let _inside = self.transport.0.gate.enter();
        self.attachment.shortcut(usage, offset, len).map(work).is_some()
    }

    /// Runs an operation on `bytes` to its local completion.
    ///
    /// # Safety
    /// `bytes` must be valid during the call, for writes too if `written`.
    #[inline(never)]
    unsafe fn transfer(
        &self,
        bytes: Raw,
        written: bool,
        start: impl FnOnce(&mut Endpoint, Local) -> Result<Ticket>,
    ) -> Result<()> {
        let (started, pinned) = self.transport.with(|endpoint| {
            let pinned = self.attachment.is_through_nic().then(|| {
                // SAFETY: they are unpinned below, and a panic in between closes the endpoint.
                unsafe { endpoint.pin(bytes, Rights { local_write: written, ..Rights::default() }) }
            });
            let pinned = pinned.flatten();
            (start(endpoint, pinned.as_ref().map_or(bytes.into(), |pinned| pinned.local)), pinned)
        });
        let outcome = started.and_then(|ticket| self.transport.complete(ticket));
        if let Some(pinned) = pinned {
            self.transport.with(|endpoint| endpoint.unpin(pinned));
        }
        outcome
    }

    /// Copies `bytes` to `offset`. They are certain to be there only after a flush or a signal.
    #[inline]
    pub fn put(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let from = Raw::of(bytes);
        // SAFETY: the attachment is this endpoint's, and either way completes within the borrow.
        unsafe {
            if self.shortcut(Usage::Put, offset, from.len(), |to| to.copy_from(from)) {
                return Ok(());
            }
            self.transfer(from, false, move |endpoint, from| endpoint.put(self, offset, from))
        }
    }

    /// Fills `bytes` from `offset`.
    #[inline]
    pub fn get(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let into = Raw::of_mut(bytes);
        // SAFETY: as for `put`.
        unsafe {
            if self.shortcut(Usage::Get, offset, into.len(), |from| into.copy_from(from)) {
                fence(Acquire); // it is complete, so later reads must not pass it
                return Ok(());
            }
            self.transfer(into, true, move |endpoint, into| endpoint.get(self, offset, into))
        }
    }

    /// Copies `pieces`, end to end, to `offset`, as one [`Remote::put`] of them all would. Over a
    /// network they share work requests, as many to each as the device allows.
    pub fn put_gather(&self, offset: usize, pieces: &[&[u8]]) -> Result<()> {
        let from = pieces.iter().map(|piece| Raw::of(piece));
        // SAFETY: as for `put`.
        unsafe { self.transfer_all(from, false, |e, from| e.put_gather(self, offset, from)) }
    }

    /// Fills `pieces`, one after the other, from `offset`.
    pub fn get_scatter(&self, offset: usize, pieces: &mut [&mut [u8]]) -> Result<()> {
        let into = pieces.iter_mut().map(|piece| Raw::of_mut(piece));
        // SAFETY: as for `put`.
        unsafe { self.transfer_all(into, true, |e, into| e.get_scatter(self, offset, into)) }
    }

    /// As [`Remote::transfer`], for several pieces.
    unsafe fn transfer_all(
        &self,
        pieces: impl Iterator<Item = Raw>,
        written: bool,
        start: impl FnOnce(&mut Endpoint, &[Local]) -> Result<Ticket>,
    ) -> Result<()> {
        let rights = Rights { local_write: written, ..Rights::default() };
        let mut locals: Vec<_> = pieces.map(Local::from).collect();
        let mut pins = Vec::new();
        let started = self.transport.with(|endpoint| {
            for local in locals.iter_mut().filter(|_| self.attachment.is_through_nic()) {
                // SAFETY: they are unpinned below, and a panic in between closes the endpoint.
                if let Some(pinned) = unsafe { endpoint.pin(local.bytes(), rights) } {
                    *local = pinned.local;
                    pins.push(pinned);
                }
            }
            start(endpoint, &locals)
        });
        let outcome = started.and_then(|ticket| self.transport.complete(ticket));
        self.transport.with(|endpoint| pins.into_iter().for_each(|pinned| endpoint.unpin(pinned)));
        outcome
    }

    /// Puts `bytes`, and then adds `amount` to the word at `at` of `words`, a region of the same
    /// owner. Once the owner sees that, it sees all that this rank has put to it.
    #[inline]
    pub fn put_signal(
        &self,
        offset: usize,
        bytes: &[u8],
        (words, at): (&Self, usize),
        amount: u64,
    ) -> Result<()> {
        if !Arc::ptr_eq(&self.transport.0, &words.transport.0) {
            return Err(error!(Argument, "the data and its signal belong to different jobs"));
        }
        // SAFETY: as for `put`, for both attachments.
        unsafe {
            self.transfer(Raw::of(bytes), false, |endpoint, from| {
                endpoint.put_signal((self, offset), from, (words, at), Signal::Add(amount))
            })
        }
    }

    #[inline(always)]
    fn fetch(&self, start: impl FnOnce(&mut Endpoint, Raw) -> Result<Ticket>) -> Result<u64> {
        let mut before = 0u64;
        let into = Raw::of_mut(bytemuck::bytes_of_mut(&mut before));
        self.transport.complete(self.transport.with(|endpoint| start(endpoint, into))?)?;
        Ok(before)
    }

    /// Adds to the word at `offset`, wrapping, and returns what it held.
    #[inline]
    pub fn fetch_add(&self, offset: usize, value: u64) -> Result<u64> {
        // SAFETY: the attachment is this endpoint's, and `fetch` keeps `before` until completion.
        self.fetch(|endpoint, before| unsafe { endpoint.fetch_add((self, offset), value, before) })
    }

    /// Stores `new` if the word at `offset` holds `expected`, and returns what it held.
    #[inline]
    pub fn compare_swap(&self, offset: usize, expected: u64, new: u64) -> Result<u64> {
        // SAFETY: as for `fetch_add`.
        self.fetch(|e, before| unsafe { e.compare_swap((self, offset), [expected, new], before) })
    }

    /// Waits until all that this rank has put to the region, signals included, is there.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        if self.attachment.is_stored_to() {
            fence(SeqCst);
            return Ok(());
        }
        self.flush_link()
    }

    #[inline(never)]
    fn flush_link(&self) -> Result<()> {
        self.transport.complete(self.transport.with(|endpoint| endpoint.flush(self))?)
    }
}

impl Deref for Remote {
    type Target = Attachment;

    #[inline]
    fn deref(&self) -> &Attachment {
        &self.attachment
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.transport.with(|endpoint| endpoint.detach(&self.attachment));
    }
}
