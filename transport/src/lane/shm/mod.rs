//! The shared-memory lane. Frames go through mailboxes; memory that the library allocated is mapped
//! by the node's ranks and needs no lane at all.

pub(crate) mod arena;
mod lives;
pub(crate) mod mailbox;
pub(crate) mod node;
mod queue;
pub(crate) mod windows;

use crate::{Raw, Stats, crossing};
use mailbox::{Fate, MappedMailbox, sleeper};
use node::Node;
use queue::{Position, Writer};
use std::sync::Arc;

pub(crate) struct ShmLane {
    node: Arc<Node>,
    inbox: MappedMailbox,
    /// For each member.
    outlets: Vec<(MappedMailbox, Writer)>,
    me: u16,
    read: Position,
    frames: u64,
    staged_bytes: u64,
}

impl ShmLane {
    /// The longest body of a frame.
    pub const BODY_MAX: usize = queue::BODY_MAX;

    /// # Safety
    /// A node has one lane, which is the only reader of its mailbox.
    pub unsafe fn new(node: Arc<Node>) -> Self {
        let outlets =
            node.members().iter().map(|it| (it.mailbox().clone(), Writer::default())).collect();
        let (inbox, me) = (node.me().mailbox().clone(), node.index() as u16);
        Self { node, inbox, outlets, me, read: Position::default(), frames: 0, staged_bytes: 0 }
    }

    /// Copies a frame into a member's mailbox, if there is room.
    ///
    /// # Safety
    /// `body` must be valid for reads.
    #[inline(always)]
    pub unsafe fn send(&mut self, member: usize, head: &[u8], body: Raw) -> bool {
        let (mailbox, writer) = &mut self.outlets[member];
        // SAFETY: the caller vouches for `body`.
        let sent = unsafe { mailbox.queue.push(writer, self.me, head, body) };
        if sent {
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

    /// Hands waiting frames to `sink` as (member, head, body), and returns whether it took any.
    /// The sink should [claim](crossing) each body. A frame that it refuses stays, with all behind it.
    #[inline]
    pub fn poll(&mut self, mut sink: impl FnMut(usize, &[u8], &mut [u8]) -> Option<()>) -> bool {
        let deliver = |from: u16, head: &[u8], body: &mut [u8]| {
            self.staged_bytes += body.len() as u64;
            sink(from.into(), head, body)
        };
        // SAFETY: by the contract of `new`, this is the only reader.
        unsafe { self.inbox.queue.drain(&mut self.read, deliver) }
    }

    /// Shows the next frame to `accept`, as `poll` would, and removes it if that gives a value.
    #[inline(always)]
    pub fn take<R>(&mut self, accept: impl FnOnce(usize, &[u8], &[u8]) -> Option<R>) -> Option<R> {
        // SAFETY: by the contract of `new`, this is the only reader.
        unsafe {
            self.inbox.queue.take(
                &mut self.read,
                #[inline(always)]
                |from, head, body| {
                    let value = accept(from.into(), head, body)?;
                    self.staged_bytes += body.len() as u64;
                    crossing::claim(body);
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
