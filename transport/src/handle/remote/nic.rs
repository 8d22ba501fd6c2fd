//! Updates of a region whose atomics are its owner's NIC's.
//!
//! A NIC can add, and compare and swap. Any other action is a loop of those, which takes round
//! trips to that NIC and so is over before its call returns.

use super::Remote;
use crate::lane::network::Rdma;
use crate::protocol::rma::update::operand::Operand;
use crate::protocol::rma::update::site::{load, store};
use crate::{Action, Data, Part, Raw, Result, Ticket, Update, error};
use bytemuck::bytes_of_mut;

/// Each has the contract of [`Remote::start_update`], and takes checked lengths.
impl Remote {
    #[inline(never)]
    pub(super) unsafe fn update_word(
        &self,
        update: Update,
        offset: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the same contract. What is fetched into the stack is waited for.
        unsafe {
            let start = |op, into| {
                self.launch(|e| e.update_by_nic((op, update.ordering), (self, offset), into))
            };
            let fetch = |op| {
                let mut before = 0u64;
                self.transport.complete(start(op, Raw::of_mut(bytes_of_mut(&mut before)))?)?;
                Ok::<_, crate::Error>(before)
            };
            let direct = match update.action {
                Action::Keep => Some(Rdma::FetchAdd(0)),
                Action::CompareSwap => {
                    Some(Rdma::CompareSwap { new: load(operand), expected: load(operand.skip(8)) })
                }
                _ => update.adds_words().then(|| Rdma::FetchAdd(load(operand))),
            };
            if let Some(op) = direct {
                return start(op, result)
                    .map(|it| if result.is_empty() { Ticket::DONE } else { it });
            }
            let mut expected = fetch(Rdma::FetchAdd(0))?;
            while let Some(new) = update.word_after(expected, operand) {
                match fetch(Rdma::CompareSwap { expected, new })? {
                    found if found == expected => break,
                    found => expected = found,
                }
            }
            store(result, expected);
        }
        Ok(Ticket::DONE)
    }

    pub(super) unsafe fn update_words(
        &self,
        update: &Update,
        target: &Part<'_>,
        operand: &Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let (mut targets, mut results) = (target.cursor(), result.map(Data::cursor));
        let (mut room, mut last) = ([0; 16], Ticket::DONE);
        for index in 0..target.size() / 8 {
            let offset = targets.bytes(8).filter(|&(_, len)| len == 8).map(|(offset, _)| offset);
            let into = match &mut results {
                Some(results) => results.memory(8).filter(|into| into.len() == 8),
                None => Some(Raw::EMPTY),
            };
            let started = match offset.zip(into) {
                // SAFETY: the same contract, and the operand is copied at once.
                Some((offset, into)) => unsafe {
                    let operand = operand.view(update, 8 * index, 8, Raw::of_mut(&mut room));
                    self.update_word(*update, offset, operand, into)
                },
                None => Err(error!(Mismatch, "a layout does not consist of 8-byte integers")),
            };
            // The region may be revoked between two words, with earlier results still to come.
            last = started.or_else(|error| self.transport.complete(last).and(Err(error)))?;
        }
        Ok(last)
    }
}
