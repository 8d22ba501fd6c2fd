//! The shared-memory lane. Frames go through mailboxes; memory that the library allocated is mapped
//! by the node's ranks and needs no lane at all.

mod heap;
mod lives;
pub(crate) mod locks;
pub(crate) mod mailbox;
pub(crate) mod node;
mod queue;
pub(crate) mod slabs;
mod views;
pub(crate) mod windows;

use crate::lane::Payload;
use crate::{Raw, Stats};
use mailbox::{Fate, MappedMailbox, sleeper};
use node::Node;
pub(crate) use queue::Parcel;
use queue::{Position, Writer, is_long};
use slabs::{Slab, Stock};
use std::sync::Arc;

impl Parcel<'_> {
    /// Whether another rank writes the body's lines next, so that they are worth [claiming](crate::memory::crossing).
    #[inline(always)]
    pub fn goes_back(&self) -> bool {
        self.slab.is_none()
    }
}

#[inline(always)]
fn bytes_of(slab: Slab, outlets: &[(MappedMailbox, Writer)]) -> Raw {
    let (member, index) = slab.home();
    outlets[member].0.queue.slab(index)
}

pub(crate) struct ShmLane {
    node: Arc<Node>,
    inbox: MappedMailbox,
    /// For each member.
    outlets: Vec<(MappedMailbox, Writer)>,
    stock: Stock,
    me: u16,
    read: Position,
    frames: u64,
    staged_bytes: u64,
}

impl ShmLane {
    /// The longest body of a frame.
    pub const BODY_MAX: usize = queue::BODY_MAX;

    /// From this length, copying a body takes much longer than a round of progress.
    pub const BULKY: usize = 8 << 10;

    /// # Safety
    /// A node has one lane, which is the only reader of its mailbox.
    pub unsafe fn new(node: Arc<Node>) -> Self {
        let outlets =
            node.members().iter().map(|it| (it.mailbox().clone(), Writer::default())).collect();
        let (inbox, me) = (node.me().mailbox().clone(), node.index() as u16);
        let stock = Stock::new(node.index(), node.members().len());
        Self {
            node,
            inbox,
            outlets,
            stock,
            me,
            read: Position::default(),
            frames: 0,
            staged_bytes: 0,
        }
    }

    /// Copies a frame into a member's mailbox, unless there is no room, or will be better room after a poll.
    ///
    /// # Safety
    /// `body` must be valid for reads.
    #[inline(always)]
    pub unsafe fn send(&mut self, member: usize, head: &[u8], body: impl Payload) -> bool {
        // SAFETY: the caller keeps the body readable.
        unsafe {
            if is_long(head, body.len()) {
                self.send_long(member, head, body)
            } else {
                self.push(member, head, body, None)
            }
        }
    }

    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline(never)]
    unsafe fn send_long(&mut self, member: usize, head: &[u8], body: impl Payload) -> bool {
        let slab = self.stock.next_for(member);
        let had_better_wait = slab.is_none()
            && body.len() >= Self::BULKY
            && self.stock.is_due(member)
            && self.inbox.queue.brings_slab(self.read);
        // SAFETY: the caller of `send` keeps the body readable.
        !had_better_wait && unsafe { self.push(member, head, body, slab) }
    }

    /// Takes a slab for `member` from the stock, if it should have one.
    #[inline]
    pub fn take_slab(&mut self, member: usize) -> Option<Slab> {
        self.stock.next_for(member).inspect(|_| self.stock.spend(member))
    }

    /// Notes that long data from `member` has been read, and stocks the slab that it came in.
    #[inline]
    pub fn keep_slab(&mut self, member: usize, slab: Option<Slab>) {
        self.stock.earn(member, slab);
    }

    #[inline]
    pub fn slab(&self, slab: Slab) -> Raw {
        bytes_of(slab, &self.outlets)
    }

    /// # Safety
    /// `body` must be valid for reads during the call, and `slab` be in this rank's stock.
    #[inline(always)]
    unsafe fn push(
        &mut self,
        member: usize,
        head: &[u8],
        body: impl Payload,
        slab: Option<Slab>,
    ) -> bool {
        let slab = slab.map(|slab| (slab, bytes_of(slab, &self.outlets)));
        let (mailbox, writer) = &mut self.outlets[member];
        // SAFETY: the caller vouches for `body`, and the slab is in this rank's stock.
        let sent = unsafe { mailbox.queue.push(writer, (self.me, head, body), slab) };
        if sent {
            if slab.is_some() {
                self.stock.spend(member);
            }
            self.frames += 1;
            self.staged_bytes += body.len() as u64;
            if mailbox.has_alarm(sleeper::ANY) {
                self.node.alert(member, sleeper::ANY);
            }
        }
        sent
    }

    /// Whether a member has handled all that this rank sent it, and is still running.
    #[inline]
    pub fn has_served(&self, member: usize) -> bool {
        let (mailbox, writer) = &self.outlets[member];
        mailbox.queue.has_taken(writer) && mailbox.fate() == Fate::Running
    }

    #[inline]
    pub fn has_frame(&self) -> bool {
        self.inbox.queue.label(self.read).is_some()
    }

    /// How many it has sent.
    #[inline]
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Shows the next frame to `accept`, and removes it if that gives a value. It should claim a body
    /// that [goes back](Parcel::goes_back).
    #[inline(always)]
    pub fn take<R>(&mut self, accept: impl FnOnce(Parcel<'_>) -> Option<R>) -> Option<R> {
        self.take_within(1, accept)
    }

    /// The same, after looking for a frame up to `polls` times.
    #[inline(always)]
    pub fn take_within<R>(
        &mut self,
        polls: usize,
        accept: impl FnOnce(Parcel<'_>) -> Option<R>,
    ) -> Option<R> {
        // SAFETY: a node has one lane, so this is its mailbox's only reader, and `self.read` is
        // where it stopped. The outlets keep all slabs mapped.
        unsafe {
            self.inbox.queue.take(
                (&mut self.read, polls),
                |slab| bytes_of(slab, &self.outlets),
                #[inline(always)]
                |frame| {
                    let (from, len, slab) = (frame.from, frame.body.len(), frame.slab);
                    let is_long = is_long(frame.head, len);
                    let value = accept(frame)?;
                    self.staged_bytes += len as u64;
                    if is_long {
                        self.stock.earn(from, slab);
                    }
                    Some(value)
                },
            )
        }
    }

    pub fn count(&self, stats: &mut Stats) {
        stats.shm_frames += self.frames;
        stats.staged_bytes += self.staged_bytes;
    }
}
