//! Puts that change a word once their data has arrived, under the contract of [`super`].

use super::Local;
use crate::endpoint::Work;
use crate::lane::BODY_MAX;
use crate::lane::network::Rdma;
use crate::memory::word::word;
use crate::protocol::State;
use crate::protocol::am::{Am, Signal, Spot};
use crate::protocol::rma::attachment::Path;
use crate::protocol::rma::key::Usage;
use crate::protocol::rma::update::site::Site;
use crate::{Access, Atomicity, Attachment, Error, Raw, Result, Ticket, Update, Worker, error};
use std::sync::atomic::{Ordering::Release, fence};

/// Up to this many bytes share their signal's frame even where RDMA could carry them: the copy
/// costs less than a second work request.
const RIDES_WITH_SIGNAL: usize = 1024;

/// Adds to a count, after all earlier stores. It is atomic with other updates of that word.
///
/// # Safety
/// The region must be valid.
#[inline]
unsafe fn add(site: Site<'_>, offset: usize, amount: u64) -> Result<()> {
    let (update, amount) = (Update::ADD_WORD.in_order(site.order), site.order.convert(amount));
    let _guard = site.locks.of(site.address.wrapping_add(offset)).take(site.node)?;
    // The owner reads with no lock. Under it, the fence also covers the puts of earlier counts.
    fence(Release);
    let update = update.atomicity(Atomicity::None);
    // SAFETY: the same contract.
    unsafe { site.one(&update, offset, Raw::of(bytemuck::bytes_of(&amount)), Raw::EMPTY) }
}

#[cold]
fn astray(data: &Attachment, words: &Attachment) -> Error {
    let (data, word) = (data.owner(), words.owner());
    error!(Argument, "the data goes to rank {data}, but its signal to rank {word}")
}

impl State {
    /// The owner's side. Returns `None`, and changes nothing, if the frame is invalid.
    #[inline]
    pub(in crate::protocol) fn take_signal(
        &mut self,
        (data, body): (Spot, &[u8]),
        at: Spot,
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
                let site = self.regions.site(at.region, &self.node)?;
                // SAFETY: as above.
                let added = unsafe { add(site, at.offset as usize, amount) };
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
    /// See [`Worker::put`].
    #[inline(always)]
    pub unsafe fn put_signal(
        &mut self,
        data: (&Attachment, usize),
        from: Local,
        (words, at): (&Attachment, usize),
        signal: Signal,
    ) -> Result<Ticket> {
        // SAFETY: the shortcuts check the ranges, and the caller vouches for `from`.
        unsafe {
            if let Some(target) = data.0.shortcut(Usage::Put, data.1, from.bytes.len())
                && let Some(word) = words.shortcut(Usage::Put, at, 8).and_then(|bytes| word(bytes))
                && data.0.endpoint == words.endpoint
                && (matches!(signal, Signal::Set(_)) || self.may_add_in_place(words))
            {
                target.copy_from(from.bytes);
                match signal {
                    Signal::Set(value) => word.store(value, Release),
                    Signal::Add(amount) => self.add_in_place(words, at, amount)?,
                }
                self.alert(words);
                return Ok(Ticket::DONE);
            }
            self.put_signal_by_frame(data, from, (words, at), signal)
        }
    }

    /// Checks a count that is to announce data for `to`.
    pub(crate) fn admit_signal(
        &self,
        to: &Attachment,
        (words, at): (&Attachment, usize),
    ) -> Result<()> {
        self.admit_word(words, Usage::Put, at)?;
        match words.access() {
            _ if to.owner() != words.owner() => Err(astray(to, words)),
            Access::Write => Ok(()),
            access => Err(error!(Access, "a signal needs Access::Write, not Access::{access:?}")),
        }
    }

    /// Whether a count that is stored now cannot pass this rank's earlier puts.
    #[inline]
    fn may_add_in_place(&self, words: &Attachment) -> bool {
        words.access() == Access::Write && !self.is_under_way(words.endpoint)
    }

    #[inline]
    unsafe fn add_in_place(&mut self, words: &Attachment, at: usize, amount: u64) -> Result<()> {
        let site = words.site(&self.state.node).expect("it has a shortcut");
        // SAFETY: the region is mapped and live.
        unsafe { add(site, at, amount) }.map_err(|cause| self.fail(cause))
    }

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
        match signal {
            Signal::Set(_) => self.admit_word(words, Usage::Put, at)?,
            Signal::Add(_) => self.admit_signal(to, (words, at))?,
        }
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
            let frame = Am::Signal { data: to.spot(offset), word: words.spot(at), signal };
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
                    &frame.encode(),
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
