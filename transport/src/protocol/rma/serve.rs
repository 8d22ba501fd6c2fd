//! The owner's side of updates. Each frame is checked in full before any of it takes effect.

use crate::endpoint::EndpointId;
use crate::protocol::State;
use crate::protocol::am::Am;
use crate::protocol::rma::key::Usage;
use crate::protocol::rma::update::site::{Pass, share};
use crate::protocol::rma::update::wire::{Header, Piece};
use crate::{Access, Atomicity, Change, Raw, Result, Update};
use std::collections::HashMap;

/// By endpoint, the frames so far of an update that is atomic as a whole. They wait for the last,
/// because no lock may be held between polls.
pub(in crate::protocol) type Wholes = HashMap<EndpointId, Vec<(Header, Vec<u8>)>>;

impl State {
    /// Returns `None` if the frame is invalid.
    #[inline]
    pub(in crate::protocol) fn take_update(
        &mut self,
        endpoint: EndpointId,
        header: Header,
        body: &[u8],
    ) -> Option<()> {
        if !header.continues() && (self.wholes.is_empty() || !self.wholes.contains_key(&endpoint)) {
            let changed = self.change_word(endpoint, header, body);
            return changed.or_else(|| self.run(endpoint, header, [(header, body)].into_iter()));
        }
        self.wholes.entry(endpoint).or_default().push((header, body.to_vec()));
        if !header.continues() {
            let frames = self.wholes.remove(&endpoint)?;
            self.run(endpoint, header, frames.iter().map(|(header, body)| (*header, &body[..])))?;
        }
        Some(())
    }

    /// Does what [`State::run`] would, if the frame is a [`Change`] whose lock is free, or else nothing.
    #[inline]
    fn change_word(&mut self, endpoint: EndpointId, header: Header, body: &[u8]) -> Option<()> {
        let update = (header.runs == 0 && header.len == 8).then(|| header.update())??;
        let site = self.regions.site(header.at.region, &self.node)?;
        let offset = usize::try_from(header.at.offset).ok()?;
        site.bytes.get(offset, 8)?;
        let is_usual = update.atomicity == Atomicity::Element && !site.order.is_foreign();
        (is_usual && site.access == Access::Write && body.len() == update.operand_len(8))
            .then_some(())?;
        let operand = |at: usize| u64::from_ne_bytes(body.as_chunks().0[at]);
        // SAFETY: an exposed region is valid, and the word and its order were checked.
        let before =
            unsafe { site.change(offset, Change::new(update.element, update.action, operand)?) }?;
        if header.fetches() {
            let mut reply = self.endpoints.buffer(8);
            reply.extend(before.to_ne_bytes());
            self.endpoints.tell_with(endpoint, Am::Reply, reply);
        }
        Some(())
    }

    /// Runs frames as one update, which is that of the `last`.
    fn run<'a>(
        &mut self,
        endpoint: EndpointId,
        last: Header,
        frames: impl Iterator<Item = (Header, &'a [u8])> + Clone,
    ) -> Option<()> {
        let Self { regions, endpoints, node, .. } = self;
        let site = regions.site(last.at.region, node)?;
        let update = last.update()?.in_order(site.order);
        let (mut start, mut end) = (usize::MAX, 0);
        for (header, body) in frames.clone() {
            let fits = header.len <= endpoints[endpoint].route.body_max() as u64;
            let span = Piece::open(header, &update, body).filter(|_| fits)?.span;
            (start, end) = (start.min(span.start), end.max(span.end));
        }
        let is_copy = update.usage() != Usage::Atomic;
        let suits = is_copy
            || update.suited_to(site.access).is_ok_and(|it| it.atomicity == update.atomicity);
        (suits && site.access.allows(update.usage()) && end <= site.bytes.len()).then_some(())?;

        let outcome = site.begin(update, start..end).and_then(|mut pass| {
            for (header, body) in frames {
                let piece = Piece::open(header, &update, body).expect("it was opened above");
                let len = if last.fetches() { header.len as usize } else { 0 };
                let mut reply = endpoints.buffer(len);
                reply.resize(len, 0);
                // SAFETY: an exposed region is valid, and behind no reference if peers may write.
                unsafe { run_piece(&mut pass, &update, &piece, Raw::of_mut(&mut reply)) }?;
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

/// # Safety
/// The region and `results` must be valid.
#[inline]
unsafe fn run_piece(
    pass: &mut Pass<'_>,
    update: &Update,
    piece: &Piece<'_>,
    results: Raw,
) -> Result<()> {
    let mut done = 0;
    for stretch in piece.runs().flatten().flat_map(|run| run.stretches()) {
        let operand = share(piece.operand, done, update.operand_len(stretch.1));
        // SAFETY: the same contract, and opening the piece has checked the lengths.
        unsafe { pass.stretch(stretch, operand, share(results, done, stretch.1)) }?;
        done += stretch.1;
    }
    Ok(())
}
