//! The service queue: what this rank does with each frame that arrives.
//!
//! A peer checks its own requests, so one that fails the checks here means that the peer or the
//! wire is broken. It changes nothing, and fails the job.

use crate::endpoint::{Body, EndpointId, Work};
use crate::error::peer_failed;
use crate::lane::network::Event;
use crate::lane::shm;
use crate::memory::crossing;
use crate::protocol::State;
use crate::protocol::am::{Am, RegionOffset};
use crate::protocol::rma::key::Usage;
use crate::protocol::tag::Header;
use crate::{Data, Raw, error};

impl State {
    #[inline]
    pub(crate) fn observe(&mut self, event: Event<'_>) {
        match event {
            Event::Opened { channel, rank } => drop(self.add_endpoint(rank, channel)),
            Event::Frame { channel, head, body } => {
                self.receive(self.endpoints.of_channel(channel), head, body);
            }
            Event::Completed { channel, serial } => {
                let id = self.endpoints.of_channel(channel);
                let endpoint = &mut self.endpoints[id];
                endpoint.heard |= serial > endpoint.completed;
                endpoint.completed = endpoint.completed.max(serial);
            }
            // A peer that has seen the whole job leave may close before our last words reach it.
            Event::Broken { channel, .. } if self.leaving => {
                let id = self.endpoints.of_channel(channel);
                self.endpoints[id].gone = true;
            }
            Event::Finished { channel } => {
                let id = self.endpoints.of_channel(channel);
                (self.endpoints[id].gone, self.endpoints[id].finished) = (true, true);
            }
            Event::Warned { culprit } => drop(self.fault.get_or_insert(peer_failed(culprit))),
            Event::Broken { error, .. } => drop(self.fault.get_or_insert(error)),
        }
    }

    /// A frame from a mailbox. A body that goes back is [claimed](crossing) afterwards, or on its way out.
    #[inline(always)]
    pub(crate) fn receive_near(&mut self, frame: shm::Parcel<'_>) {
        let claims = frame.goes_back();
        let shm::Parcel { from: endpoint, head, body, .. } = frame;
        let is_piece = claims && crossing::PIECES.contains(&body.len());
        if !is_piece || self.take_piece(endpoint, head, body).is_none() {
            self.receive(endpoint, head, body);
            if claims {
                crossing::claim(body);
            }
        }
    }

    /// Handles and claims a valid part of a message or of a put in one pass, or else does nothing.
    #[inline(never)]
    fn take_piece(&mut self, endpoint: EndpointId, head: &[u8], body: &mut [u8]) -> Option<()> {
        let piece = Raw::of_mut(body);
        self.endpoints[endpoint].heard = true;
        // SAFETY: the piece is borrowed. The data is valid for writes, and so is an exposed region,
        // which is behind no reference if peers may write.
        unsafe {
            match Am::decode(head)? {
                Am::More => {
                    self.extend_lead(endpoint, piece, |data, at, part| data.take_from(at, part))?
                }
                Am::Data { receive } => {
                    let store = |data: &Data, at| data.take_from(at, piece);
                    self.messages.collect_part(endpoint, receive, piece.len(), store)?
                }
                Am::Put(to) => {
                    self.regions.bytes(to, piece.len() as u64, Usage::Put)?.take_from(piece)
                }
                _ => return None,
            }
        }
        Some(())
    }

    #[inline(always)]
    fn receive(&mut self, endpoint: EndpointId, head: &[u8], body: &[u8]) {
        self.endpoints[endpoint].heard = true;
        let handled = match Header::of_eager(endpoint, head) {
            Some(header) => self.arrive(header, body),
            None => self.handle(endpoint, head, body),
        };
        if handled.is_none() {
            self.refuse(endpoint, head);
        }
    }

    #[cold]
    fn refuse(&mut self, endpoint: EndpointId, head: &[u8]) {
        let (rank, request) = (self.endpoints[endpoint].rank, Am::decode(head));
        self.fault.get_or_insert_with(|| {
            error!(
                PeerFailed(rank),
                "rank {rank} sent a request that makes no sense ({request:?}). Check that all \
                 ranks run the same build, and that none writes out of bounds"
            )
        });
    }

    /// Returns `None` if the frame is invalid.
    #[inline(never)]
    fn handle(&mut self, endpoint: EndpointId, head: &[u8], body: &[u8]) -> Option<()> {
        match Am::decode(head)? {
            Am::Eager { .. } => unreachable!("the caller has handled it"),
            Am::Rts { label, len, lead, offer } => {
                let (len, lead) = (len.try_into().ok()?, lead as usize);
                self.arrive(
                    Header { sender: endpoint, label, len, lead, offer: Some(offer) },
                    body,
                )?
            }
            Am::More => {
                // SAFETY: the body is borrowed, and a lead's place is valid for writes.
                let store = |data: &Data, at, part| unsafe { data.unpack(at, part) };
                self.extend_lead(endpoint, Raw::of(body), store)?
            }
            Am::Cts { send, receive, end } => self.stream(endpoint, (send, receive), end)?,
            Am::Data { receive } => {
                // SAFETY: a receive that is collecting has memory that is valid for writes.
                let store = |data: &Data, at| unsafe { data.unpack(at, Raw::of(body)) };
                self.messages.collect_part(endpoint, receive, body.len(), store)?
            }
            Am::Fin { send } => self.finish_send(endpoint, send, false)?,
            Am::Cancel { send } => self.recall(endpoint, send)?,
            Am::Cancelled { send } => self.finish_send(endpoint, send, true)?,
            Am::Credit(credit) => self.messages.refund(endpoint, credit)?,
            Am::Attach { region, secret } => self.answer_attach(endpoint, region, secret),
            Am::Grant(grant) => {
                self.attachments.offer(self.endpoints[endpoint].rank, endpoint, grant)
            }
            Am::Revoke { grant } => self.attachments.recall(&mut self.endpoints, endpoint, grant),
            Am::Detach { region, grant } => {
                self.regions.detach(region, grant, self.endpoints.emptied(endpoint))?;
            }
            Am::Put(to) => self.write(to, body)?,
            Am::Get { from, len } => {
                let bytes = self.regions.bytes(from, len, Usage::Get)?;
                // SAFETY: the region outlives the peer's grant, and all that is queued before the
                // peer detaches.
                unsafe {
                    self.endpoints
                        .queue(endpoint, Work::Am(Am::Reply.encode(), Body::Borrowed(bytes)))
                };
            }
            Am::Signal { data, word, signal } => self.take_signal((data, body), word, signal)?,
            Am::Accumulate(header) => self.take_accumulate(endpoint, header, body)?,
            Am::Flush => self.endpoints.tell(endpoint, Am::Reply),
            Am::Reply => self.endpoints[endpoint].take_reply(body).then_some(())?,
            Am::Left => (self.endpoints[endpoint].left, self.any_left) = (true, true),
            Am::Farewell(round) => self.farewells |= 1 << round,
            Am::Failed(rank) => drop(self.fault.get_or_insert_with(|| peer_failed(rank))),
        }
        Some(())
    }

    #[inline]
    pub(crate) fn write(&mut self, to: RegionOffset, body: &[u8]) -> Option<()> {
        let bytes = self.regions.bytes(to, body.len() as u64, Usage::Put)?;
        // SAFETY: an exposed region is valid, and behind no reference if peers may write.
        unsafe { bytes.copy_from(Raw::of(body)) };
        Some(())
    }
}
