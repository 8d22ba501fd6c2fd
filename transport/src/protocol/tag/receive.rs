//! Receives and probes, and the messages that arrive for them.

use super::matching::{Arrival, Header, Kept, Pattern};
use super::operations::Stage;
use super::{CHARGE_MIN, Fit, Lead, Owner, Request, Selector, Status};
use crate::endpoint::{EndpointId, Ticket};
use crate::protocol::State;
use crate::protocol::am::{Am, Label, Offer};
use crate::{Data, Rank, Raw, Result, Worker, error};

/// A message that a probe has taken out of the queue, so that no other receive can match it.
pub struct Claimed(Arrival);

impl Claimed {
    /// What a probe would say of it.
    pub fn status(&self) -> Status {
        self.0.header.status()
    }
}

impl Worker<'_> {
    /// Starts to receive.
    ///
    /// # Safety
    /// `data` must be valid for writes until the request has ended or this has closed.
    #[inline(always)]
    pub unsafe fn start_recv(&mut self, from: Selector, data: Data, fit: Fit) -> Result<Request> {
        match data.into_contiguous() {
            Ok(bytes) => self.post(from, bytes, fit),
            Err(data) => self.post_gapped(from.peer, from.context, from.tag, data, fit),
        }
    }

    /// It takes the selector in parts, so that its caller need not keep that in memory.
    #[inline(never)]
    fn post_gapped(
        &mut self,
        peer: Option<Rank>,
        context: u64,
        tag: Option<u32>,
        data: Data,
        fit: Fit,
    ) -> Result<Request> {
        self.post(Selector { peer, context, tag }, data, fit)
    }

    /// It is compiled apart for bytes with no gaps, which then stay in registers.
    #[inline(always)]
    fn post(&mut self, from: Selector, data: impl Into<Data>, fit: Fit) -> Result<Request> {
        let (sender, pattern) = self.pattern_for(from)?;
        let messages = &mut self.state.messages;
        let (index, id) = messages.operations.add(Stage::Posted(Some(pattern), fit), data, sender);
        match messages.unexpected.oldest(pattern) {
            None => messages.posted.push(index, pattern),
            Some(arrival) => self.take_unexpected(index, arrival),
        }
        Ok(Request(id))
    }

    #[inline(never)]
    fn take_unexpected(&mut self, index: usize, at: usize) {
        let messages = &mut self.state.messages;
        if !messages.operations[index].accept(&messages.unexpected.arrivals[at].header) {
            return messages.refuse(index);
        }
        let arrival = self.state.dequeue(at);
        self.take_kept(index, arrival);
    }

    /// Starts to receive a message that was claimed, and cuts it if it is too long.
    ///
    /// # Safety
    /// The message must be from this worker, and `data` valid for writes until the request has ended or
    /// the worker has closed.
    pub unsafe fn start_recv_claimed(&mut self, message: Claimed, data: Data) -> Result<Request> {
        self.check()?;
        let operations = &mut self.state.messages.operations;
        let (index, id) = operations.add(Stage::Posted(None, Fit::Cut), data, None);
        operations[index].accept(&message.0.header);
        self.take_kept(index, message.0);
        Ok(Request(id))
    }

    #[inline]
    fn take_kept(&mut self, index: usize, Arrival { header, kept, .. }: Arrival) {
        let state = &mut self.state;
        state.deliver(index, &header, &kept);
        state.recycle(kept);
        if state.messages.is_working() || state.endpoints.is_backlogged() {
            self.pump();
        }
    }

    /// The oldest message that `from` selects and no receive has matched. It stays queued.
    #[inline(always)]
    pub fn probe(&mut self, from: Selector) -> Result<Option<Status>> {
        let found = self.look_for(from)?;
        Ok(found.map(|at| self.state.messages.unexpected.arrivals[at].header.status()))
    }

    /// Whether that message is a rendezvous, whose sender waits for a receive.
    #[inline(always)]
    pub fn is_offered(&mut self, from: Selector) -> Result<bool> {
        let (found, arrivals) = (self.look_for(from)?, &self.state.messages.unexpected.arrivals);
        Ok(found.is_some_and(|at| arrivals[at].header.offer.is_some()))
    }

    /// As [`Worker::probe`], but the message leaves the queue. It is not found until its lead has come.
    pub fn claim_message(&mut self, from: Selector) -> Result<Option<Claimed>> {
        let Some(at) = self.look_for(from)? else { return Ok(None) };
        let Arrival { header, kept, .. } = &self.state.messages.unexpected.arrivals[at];
        if kept.len() < header.lead {
            self.state.endpoints.want(header.sender);
            return Ok(None);
        }
        Ok(Some(Claimed(self.state.dequeue(at))))
    }

    #[inline(always)]
    fn look_for(&mut self, from: Selector) -> Result<Option<usize>> {
        let (sender, pattern) = self.pattern_for(from)?;
        match sender {
            Some(sender) => self.state.endpoints.want(sender),
            None => self.state.messages.wants_anyone = true,
        }
        let found = self.state.messages.unexpected.oldest(pattern);
        self.state.messages.sought = found.is_none().then_some(pattern);
        Ok(found)
    }

    /// Connecting is what lets this rank hear that the peer has left or died.
    #[inline(always)]
    fn pattern_for(&mut self, from: Selector) -> Result<(Option<EndpointId>, Pattern)> {
        let sender = match from.peer {
            Some(peer) => Some(self.endpoint_to(peer)?),
            None => self.check().map(|()| None)?,
        };
        Ok((sender, Pattern::new(from.context, sender, from.tag)))
    }

    /// Fails if all the ranks that `from` selects, other than this one, have finished.
    #[inline(always)]
    pub fn check_senders(&mut self, from: Selector) -> Result<()> {
        match self.state.any_left {
            true => self.check_those_left(Selector { ..from }),
            false => self.pattern_for(from).map(drop),
        }
    }

    #[cold]
    fn check_those_left(&mut self, from: Selector) -> Result<()> {
        let tag = || from.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let advice = "that this rank waits for. Every receive needs a send";
        let (sender, _) = self.pattern_for(from)?;
        let last = if sender.is_none() { self.last_to_leave() } else { None };
        match (sender.map(|sender| &self.state.endpoints[sender]), last) {
            (Some(sender), _) if sender.left => Err(error!(
                PeerLeft(sender.rank),
                "rank {} finished without sending the message ({}) {advice}",
                sender.rank,
                tag()
            )),
            (None, Some(rank)) => Err(error!(
                PeerLeft(rank),
                "all other ranks finished without sending the message ({}) {advice}",
                tag()
            )),
            _ => self.check(),
        }
    }
}

impl State {
    /// The first frame of a message has come, with the start of its lead. Returns `None` if it is invalid.
    #[inline(always)]
    pub(in crate::protocol) fn arrive(&mut self, header: Header, body: &[u8]) -> Option<()> {
        let is_next = self.messages.peers[header.sender].lead.is_none();
        (is_next && body.len() <= header.lead && header.lead <= header.len).then_some(())?;
        loop {
            let (posted, operations) = (&mut self.messages.posted, &self.messages.operations);
            let Some(index) = posted.take(&header, |index| operations[index].order) else {
                // In parts, so that only this way has the header in memory.
                let Header { sender, label, len, lead, offer } = header;
                self.keep(sender, label.encode().into(), (len, lead, offer), body);
                return Some(());
            };
            if self.messages.operations[index].accept(&header) {
                self.deliver(index, &header, body);
                self.earn(&header);
                return Some(());
            }
            self.messages.refuse(index);
        }
    }

    #[inline(never)]
    fn keep(
        &mut self,
        sender: EndpointId,
        (context, rest): (u64, u64),
        (len, lead, offer): (usize, usize, Option<Offer>),
        body: &[u8],
    ) {
        let header = Header { sender, label: Label::decode(context, rest), len, lead, offer };
        let messages = &mut self.messages;
        messages.is_sated |= messages.sought.take_if(|it| it.selects(&header)).is_some();
        let at = messages.unexpected.push(header, Kept::new());
        let kept = &mut messages.unexpected.arrivals[at].kept;
        if lead > kept.inline_size() {
            *kept = self.endpoints.buffer(lead).into();
        }
        // SAFETY: it has room for the lead, of which the body is the start. This copy, unlike libc's, is
        // fast on another core's cache lines.
        unsafe {
            Raw::new(kept.as_mut_ptr(), lead).copy_from(Raw::of(body));
            kept.set_len(body.len());
        }
        if body.len() < lead {
            let lead = Lead { owner: Owner::Arrival(at), arrived: body.len(), len: lead };
            messages.peers[sender].lead = Some(lead);
        }
    }

    /// Takes a message out of the unexpected queue, and drops it.
    #[inline(never)]
    pub(super) fn discard(&mut self, at: usize) {
        let Arrival { kept, .. } = self.dequeue(at);
        self.recycle(kept);
    }

    #[inline(always)]
    fn recycle(&mut self, kept: Kept) {
        if kept.spilled() {
            self.endpoints.recycle(kept.into_vec());
        }
    }

    /// Takes a message out of the unexpected queue.
    #[inline(always)]
    pub(super) fn dequeue(&mut self, at: usize) -> Arrival {
        let arrival = self.messages.unexpected.remove(at);
        self.earn(&arrival.header);
        arrival
    }

    /// Returns a message's credit, once there is enough to be worth a frame.
    #[inline(always)]
    pub(super) fn earn(&mut self, header: &Header) {
        let earned = &mut self.messages.peers[header.sender].earned;
        *earned += if header.offer.is_some() { header.lead } else { header.lead.max(CHARGE_MIN) };
        if *earned > self.messages.credit / 4 {
            let credit = Am::Credit(std::mem::take(earned) as u64);
            self.endpoints.tell(header.sender, credit);
        }
    }

    /// Gives a receive as much of the message that it has accepted as has come.
    #[inline(always)]
    fn deliver(&mut self, index: usize, header: &Header, bytes: &[u8]) {
        let operation = &self.messages.operations[index];
        // SAFETY: the request is not complete, so its memory is valid.
        unsafe { operation.data.unpack(0, Raw::of(bytes).take(operation.status.received)) };
        if header.offer.is_none() && bytes.len() == header.len {
            self.messages.complete(index);
        } else {
            let lens = (bytes.len(), header.lead, header.len);
            self.expect_rest(index, header.sender, header.offer, lens);
        }
    }

    #[inline(never)]
    fn expect_rest(
        &mut self,
        index: usize,
        sender: EndpointId,
        offer: Option<Offer>,
        (arrived, lead, len): (usize, usize, usize),
    ) {
        let messages = &mut self.messages;
        if let Some(Offer { send, .. }) = offer.filter(|_| arrived == len) {
            self.endpoints.tell(sender, Am::Fin { send });
            return messages.complete(index);
        }
        if arrived < lead {
            messages.peers[sender].lead =
                Some(Lead { owner: Owner::Receive(index), arrived, len: lead });
        }
        let operation = &mut messages.operations[index];
        operation.stage = match offer {
            Some(offer) => Stage::Matched { offer, lead },
            None => Stage::Moving { ticket: Ticket::DONE, fin: None },
        };
        messages.due.extend(offer.map(|_| operation.id));
    }

    /// More of a lead has come, which `store` puts at its offset in data that is valid for writes.
    /// Returns `None` if the frame is invalid.
    pub(in crate::protocol) fn extend_lead(
        &mut self,
        peer: EndpointId,
        body: Raw,
        store: impl FnOnce(&Data, usize, Raw),
    ) -> Option<()> {
        let messages = &mut self.messages;
        let lead @ Lead { owner, arrived, len } = messages.peers[peer].lead?;
        let missing = (len - arrived).checked_sub(body.len())?;
        messages.peers[peer].lead =
            (missing > 0).then_some(Lead { arrived: len - missing, ..lead });
        match owner {
            Owner::Arrival(at) => {
                let kept = &mut messages.unexpected.arrivals[at].kept;
                kept.resize(arrived + body.len(), 0);
                store(&Raw::of_mut(kept).into(), arrived, body);
            }
            Owner::Receive(index) => {
                let operation = &messages.operations[index];
                if let Some(room) = operation.status.received.checked_sub(arrived) {
                    // A request does not complete before its lead, so its memory is valid.
                    store(&operation.data, arrived, body.take(room));
                }
                self.settle(index, peer);
            }
        }
        Some(())
    }
}
