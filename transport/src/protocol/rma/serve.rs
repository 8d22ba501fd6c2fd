//! The owner's side of accumulates. Each frame is checked in full before any of it takes effect.

use crate::endpoint::EndpointId;
use crate::protocol::State;
use crate::protocol::am::Am;
use crate::protocol::rma::accumulate::apply::load;
use crate::protocol::rma::accumulate::wire::{Header, Piece};
use crate::protocol::rma::key::Usage;
use crate::{Access, Accumulate, Atomicity, Raw};
use smallvec::SmallVec;
use std::collections::HashMap;

/// By endpoint, the frames so far of an accumulate that is atomic as a whole. They wait for the last,
/// because no lock may be held between polls.
pub(in crate::protocol) type Wholes = HashMap<EndpointId, Vec<(Header, Vec<u8>)>>;

impl State {
    /// Returns `None` if the frame is invalid.
    #[inline]
    pub(in crate::protocol) fn take_accumulate(
        &mut self,
        endpoint: EndpointId,
        header: Header,
        body: &[u8],
    ) -> Option<()> {
        if !header.continues() && (self.wholes.is_empty() || !self.wholes.contains_key(&endpoint)) {
            let accumulate = header.accumulate()?;
            let is_word = header.runs == 0 && header.len == 8 && header.spacing == [0; 2];
            return match is_word && accumulate.atomicity == Atomicity::Element {
                true => self.run_word(endpoint, header, accumulate, body),
                false if header.is_listed() => self.take_list(endpoint, header, body),
                false => self.run(endpoint, header, [(header, body)].into_iter()),
            };
        }
        self.wholes.entry(endpoint).or_default().push((header, body.to_vec()));
        if !header.continues() {
            let frames = self.wholes.remove(&endpoint)?;
            self.run(endpoint, header, frames.iter().map(|(header, body)| (*header, &body[..])))?;
        }
        Some(())
    }

    /// Runs a frame that updates one word, element by element.
    #[inline]
    fn run_word(
        &mut self,
        endpoint: EndpointId,
        header: Header,
        accumulate: Accumulate,
        body: &[u8],
    ) -> Option<()> {
        let target = self.regions.target(header.at.region, &self.node)?;
        let offset = usize::try_from(header.at.offset).ok()?;
        let is_valid =
            target.bytes.get(offset, 8).is_some() && body.len() == accumulate.operand_len(8);
        is_valid.then_some(())?;
        // SAFETY: the body is borrowed.
        let operand = |index| unsafe { load(Raw::of(body), index) };
        let atomic = accumulate.in_order(target.order).as_atomic(operand);
        let Some(atomic) = atomic.filter(|_| target.access == Access::Write) else {
            return self.run(endpoint, header, [(header, body)].into_iter());
        };
        // SAFETY: an exposed region is valid, and the word was found in it.
        let outcome = unsafe { target.atomic(offset, atomic) }.map(|before| {
            if header.fetches() {
                let mut reply = self.endpoints.buffer(8);
                reply.extend(before.to_ne_bytes());
                self.endpoints.tell_with(endpoint, Am::Reply, reply);
            }
            true
        });
        self.note(outcome);
        Some(())
    }

    /// Runs frames as one accumulate, which is that of the `last`.
    #[inline(never)]
    fn run<'a>(
        &mut self,
        endpoint: EndpointId,
        last: Header,
        frames: impl Iterator<Item = (Header, &'a [u8])>,
    ) -> Option<()> {
        let Self { regions, endpoints, node, .. } = self;
        let target = regions.target(last.at.region, node)?;
        let accumulate = last.accumulate()?.in_order(target.order);
        let (mut pieces, mut start, mut end) = (SmallVec::<[_; 1]>::new(), usize::MAX, 0);
        for (header, body) in frames {
            let fits = header.len <= endpoints[endpoint].route.body_max() as u64;
            let piece = Piece::open(header, &accumulate, body).filter(|_| fits)?;
            (start, end) = (start.min(piece.span.start), end.max(piece.span.end));
            pieces.push(piece);
        }
        let is_copy = accumulate.usage() != Usage::Atomic;
        let suits = is_copy
            || accumulate
                .suited_to(target.access)
                .is_ok_and(|it| it.atomicity == accumulate.atomicity);
        (suits && target.access.allows(accumulate.usage()) && end <= target.bytes.len())
            .then_some(())?;

        let outcome = target.begin(accumulate, start..end).and_then(|mut accumulator| {
            for piece in &pieces {
                let len = if last.fetches() { piece.size() } else { 0 };
                let mut reply = endpoints.buffer(len);
                reply.resize(len, 0);
                let (runs, results) = (piece.runs().flatten(), Raw::of_mut(&mut reply));
                // SAFETY: an exposed region is valid, and behind no reference if peers may write.
                // Opening the piece has checked the lengths.
                unsafe { accumulator.runs(runs, piece.operand, results) }?;
                if len > 0 {
                    endpoints.tell_with(endpoint, Am::Reply, reply);
                }
            }
            Ok(true)
        });
        self.note(outcome);
        Some(())
    }
}
