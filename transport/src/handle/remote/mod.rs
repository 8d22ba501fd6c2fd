//! An origin's handle on a region: another rank's, or its own.
//!
//! The calls in this file are safe, and locally complete on return. Those in `start` and `update`
//! return at once, and leave the local memory in the library's hands.

mod flight;
mod foreign;
mod held;
mod nic;
mod shortcut;
mod signal;
mod start;
mod update;

pub use flight::Flight;

use crate::{
    Attachment, Completion, Flush, GrantId, Key, Part, Rank, Raw, Result, Ticket, Transport,
    Update, Worker,
};
use bytemuck::{bytes_of, bytes_of_mut};
use std::ops::Deref;
use std::sync::Arc;

/// A region that this rank has attached. Dropping it detaches; what was started still takes effect.
///
/// # Nonblocking calls
///
/// Each call that is named `start_…` returns a [`Ticket`] for *local* completion: its source may be
/// reused, and its result read. There are three ways to complete it:
///
/// | To | Call |
/// |---|---|
/// | Wait for it alone | [`Transport::complete`] |
/// | Test it | `transport.test(\|worker\| Ok(worker.is_done(ticket)))` |
/// | Complete it with all others, locally or at the target | [`Remote::flush`], [`Remote::start_flush`] or [`Transport::flush_all`]. The ticket may be dropped. |
///
/// Their **contract**: the local memory must stay valid until the operation is locally complete,
/// or a call has failed because the job has. Until then a source must not change, and a result
/// must not be used. The [`Data`](crate::Data), [`Part`] and layouts themselves may go at once.
///
/// On a region of the other [byte order](crate::ByteOrder), values are converted by the types of
/// the target's [`Part`], or by the element of the update.
///
/// A call that is refused has changed no memory. None needs the owner's program to take part, but
/// with over 512 operations to one owner unfinished, a start may wait for the oldest.
pub struct Remote {
    transport: Transport,
    attachment: Arc<Attachment>,
    /// Whether its operations are [held].
    is_held: bool,
    /// Present under `FARSIDE_CHECK`.
    journal: Option<Box<parking_lot::Mutex<crate::Journal>>>,
}

impl Remote {
    pub(crate) fn attach(transport: Transport, key: Key) -> Result<Self> {
        let mut answer = [0; 8];
        let into = Raw::of_mut(&mut answer);
        // SAFETY: `answer` outlives the wait for the ticket.
        let (owner, ticket) = transport.with(|worker| unsafe { worker.ask(key, into) })?;
        transport.complete(ticket)?;
        Self::claim(transport, owner, GrantId(u64::from_le_bytes(answer)))
    }

    pub(crate) fn claim(transport: Transport, owner: Rank, grant: GrantId) -> Result<Self> {
        let attachment = transport.with(|worker| worker.claim(owner, grant))?;
        let (is_held, journal) = (transport.is_scrutinized(), transport.is_checking());
        if is_held {
            attachment.use_frames(); // so that flushes reach the worker
        }
        Ok(Self { transport, attachment, is_held, journal: journal.then(Box::default) })
    }

    /// The rank's way to its peers, by which tickets are completed.
    #[inline]
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Starts an operation that flushes cover, and waits if too many are unfinished.
    #[inline(always)]
    fn launch(&self, start: impl FnOnce(&mut Worker) -> Result<Ticket>) -> Result<Ticket> {
        let (ticket, earlier) = self.transport.with(
            #[inline(always)]
            |worker| {
                let ticket = start(worker)?;
                worker.track(ticket);
                Ok::<_, crate::Error>((
                    ticket,
                    if ticket.was_instant() { ticket } else { worker.pace(ticket) },
                ))
            },
        )?;
        self.transport.complete(earlier).map(|()| ticket)
    }

    /// Copies `bytes` to `offset`. They are certain to be there only after a flush or a signal.
    #[inline]
    pub fn put(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = Part::bytes(offset, bytes.len());
        // SAFETY: it completes within the borrow.
        self.transport.complete(unsafe { self.start_put(&to, &Raw::of(bytes).into()) }?)
    }

    /// Fills `bytes` from `offset`.
    #[inline]
    pub fn get(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let from = Part::bytes(offset, bytes.len());
        // SAFETY: it completes within the borrow.
        self.transport.complete(unsafe { self.start_get(&from, &Raw::of_mut(bytes).into()) }?)
    }

    /// Updates the element at `offset`, and waits for local completion. The arguments are those of
    /// [`Remote::start_update_one`]. With a result, it has taken effect on return.
    #[inline(always)]
    pub fn update_one(
        &self,
        update: Update,
        offset: usize,
        operand: &[u8],
        result: &mut [u8],
    ) -> Result<()> {
        let (operand, result) = (Raw::of(operand), Raw::of_mut(result));
        // SAFETY: it completes within the borrows.
        self.transport.complete(unsafe { self.start_update_one(update, offset, operand, result) }?)
    }

    /// Adds to the word at `offset`, wrapping, and returns what it held.
    #[inline]
    pub fn fetch_add(&self, offset: usize, value: u64) -> Result<u64> {
        let mut before = 0;
        self.update_one(Update::ADD_WORD, offset, bytes_of(&value), bytes_of_mut(&mut before))?;
        Ok(before)
    }

    /// Stores `new` if the word at `offset` holds `expected`, and returns what it held.
    #[inline]
    pub fn compare_swap(&self, offset: usize, expected: u64, new: u64) -> Result<u64> {
        let (operands, mut before) = ([new, expected], 0);
        self.update_one(Update::SWAP_WORD, offset, bytes_of(&operands), bytes_of_mut(&mut before))?;
        Ok(before)
    }

    /// Waits until all that this rank has started on the region, signals included, has taken effect
    /// there and is complete here.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        if self.flush_at_once() { Ok(()) } else { self.flush_endpoint(Completion::Remote) }
    }

    /// Waits until all that this rank has started on the region is locally complete.
    #[inline]
    pub fn flush_local(&self) -> Result<()> {
        if self.attachment.is_stored_to() { Ok(()) } else { self.flush_endpoint(Completion::Local) }
    }

    #[inline(never)]
    fn flush_endpoint(&self, completion: Completion) -> Result<()> {
        if completion == Completion::Remote && self.flush_by_watching() {
            return Ok(());
        }
        self.transport.finish_flush(self.start_flush(completion)?)
    }

    /// Starts a flush, for [`Transport::finish_flush`] or [`Worker::has_flushed`]. To flush a
    /// group in one round trip, start all its flushes before finishing any.
    #[inline]
    pub fn start_flush(&self, completion: Completion) -> Result<Flush> {
        if self.attachment.is_stored_to() {
            return self.flush().map(|()| Flush::DONE);
        }
        self.transport.with(|worker| {
            worker.release_deferred(completion, |to| to.region() == self.region())?;
            worker.flush(self, completion)
        })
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
        self.transport.with(|worker| {
            // An error has failed the job, and so ended the attachment.
            let _ = worker.release_deferred(Completion::Remote, |to| to.region() == self.region());
            worker.detach(&self.attachment);
        });
    }
}
