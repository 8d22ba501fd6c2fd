//! The service queue: what this rank does with each frame that arrives.
//!
//! A peer checks its own requests, so one that fails the checks here means that the peer or the
//! wire is broken. It changes nothing, and fails the job.

use super::State;
use super::link::{Body, LinkId, Work};
use crate::error::peer_failed;
use crate::frame::{Frame, Spot};
use crate::key::Usage;
use crate::lane::network::Event;
use crate::lane::shm;
use crate::{Data, Raw, crossing, error};

impl State {
    #[inline]
    pub(super) fn observe(&mut self, event: Event<'_>) {
        match event {
            Event::Opened { channel, rank } => drop(self.add_link(rank, channel)),
            Event::Frame { channel, head, body } => {
                self.receive(self.links.of_channel(channel), head, body);
            }
            Event::Completed { channel, serial } => {
                let id = self.links.of_channel(channel);
                let link = &mut self.links[id];
                link.heard |= serial > link.completed;
                link.completed = link.completed.max(serial);
            }
            // A peer that has seen the whole job leave may close before our last words reach it.
            Event::Broken { channel, .. } if self.leaving => {
                let id = self.links.of_channel(channel);
                self.links[id].gone = true;
            }
            Event::Warned { culprit } => drop(self.fault.get_or_insert(peer_failed(culprit))),
            Event::Broken { error, .. } => drop(self.fault.get_or_insert(error)),
        }
    }

    /// A frame from a mailbox. A body that goes back is [claimed](crossing) afterwards, or on its way out.
    #[inline(always)]
    pub(super) fn receive_near(&mut self, frame: shm::Parcel<'_>) {
        let claims = frame.goes_back();
        let shm::Parcel { from: link, head, body, .. } = frame;
        let is_piece = claims && crossing::PIECES.contains(&body.len());
        if !is_piece || self.take_piece(link, head, body).is_none() {
            self.receive(link, head, body);
            if claims {
                crossing::claim(body);
            }
        }
    }

    /// Handles and claims a valid part of a message or of a put in one pass, or else does nothing.
    #[inline(never)]
    fn take_piece(&mut self, link: LinkId, head: &[u8], body: &mut [u8]) -> Option<()> {
        let piece = Raw::of_mut(body);
        self.links[link].heard = true;
        // SAFETY: the piece is borrowed. The data is valid for writes, and so is an exposed region,
        // which is behind no reference if peers may write.
        unsafe {
            match Frame::decode(head)? {
                Frame::Data { receive } => {
                    let store = |data: &Data, at| data.take_from(at, piece);
                    self.collect_part(link, receive, piece.len(), store)?
                }
                Frame::Put(to) => {
                    self.regions.bytes(to, piece.len() as u64, Usage::Put)?.take_from(piece)
                }
                _ => return None,
            }
        }
        Some(())
    }

    #[inline(always)]
    fn receive(&mut self, link: LinkId, head: &[u8], body: &[u8]) {
        self.links[link].heard = true;
        match Frame::decode_message(head) {
            Some(label) if self.deliver_at_once(link, label, body).is_some() => {}
            Some(label) => self.arrive(link, label, None, body),
            None => self.receive_any(link, head, body),
        }
    }

    #[inline(never)]
    fn receive_any(&mut self, link: LinkId, head: &[u8], body: &[u8]) {
        let frame = Frame::decode(head);
        if frame.and_then(|frame| self.handle(link, frame, body)).is_none() {
            let rank = self.links[link].rank;
            self.fault.get_or_insert_with(|| {
                error!(
                    PeerFailed(rank),
                    "rank {rank} sent a request that makes no sense ({frame:?}). Check that all \
                     ranks run the same build, and that none writes out of bounds"
                )
            });
        }
    }

    /// Returns `None` if the frame is invalid.
    #[inline]
    fn handle(&mut self, link: LinkId, frame: Frame, body: &[u8]) -> Option<()> {
        match frame {
            Frame::Message(label) => self.arrive(link, label, None, body),
            Frame::Announce(label, announcement) => {
                self.arrive(link, label, Some(announcement), &[])
            }
            Frame::Clear { send, receive, len, keeps_head } => {
                self.hear_from_receiver(link, send, Some((receive, len, keeps_head)))?
            }
            Frame::Data { receive } => {
                // SAFETY: the data is valid for writes.
                let store = |data: &Data, at| unsafe { data.unpack(at, Raw::of(body)) };
                self.collect_part(link, receive, body.len(), store)?
            }
            Frame::Done { send } => self.hear_from_receiver(link, send, None)?,
            Frame::Credit(bytes) => {
                let owed = &mut self.links[link].eager_owed;
                *owed = owed.checked_sub(bytes.try_into().ok()?)?;
            }
            Frame::Attach { region, secret } => self.answer_attach(link, region, secret),
            Frame::Grant(grant) => self.attachments.offer(self.links[link].rank, link, grant),
            Frame::Revoke { grant } if self.links.defers_revocation(link, grant) => {}
            Frame::Revoke { grant } => self.attachments.revoke(&mut self.links, link, grant),
            Frame::Detach { region, grant } => {
                self.regions.detach(region, grant, self.links.emptied(link))?;
            }
            Frame::Put(to) => self.write(to, body)?,
            Frame::Get { from, len } => {
                let bytes = self.regions.bytes(from, len, Usage::Get)?;
                // SAFETY: the region outlives the peer's grant, and all that is queued before the
                // peer detaches.
                unsafe { self.links.queue(link, Work::Frame(Frame::Reply, Body::Borrowed(bytes))) };
            }
            Frame::Signal { data, word, signal } => self.take_signal((data, body), word, signal)?,
            Frame::Update(header) => self.take_update(link, header, body)?,
            Frame::Flush => self.links.tell(link, Frame::Reply),
            Frame::Reply => self.links[link].take_reply(body).then_some(())?,
            Frame::Left => (self.links[link].left, self.any_left) = (true, true),
            Frame::Farewell(round) => self.farewells |= 1 << round,
            Frame::Failed(rank) => drop(self.fault.get_or_insert_with(|| peer_failed(rank))),
        }
        Some(())
    }

    #[inline]
    pub(super) fn write(&mut self, to: Spot, body: &[u8]) -> Option<()> {
        let bytes = self.regions.bytes(to, body.len() as u64, Usage::Put)?;
        // SAFETY: an exposed region is valid, and behind no reference if peers may write.
        unsafe { bytes.copy_from(Raw::of(body)) };
        Some(())
    }
}
