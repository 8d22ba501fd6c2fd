//! Tickets for operations that a higher layer has accepted but not yet submitted.

use super::{EndpointId, Ticket};
use std::cell::Cell;
use std::collections::BTreeMap;

enum Proxy {
    /// The flag says whether anyone has asked if it is done.
    Pending(Cell<bool>),
    /// It is done once this ticket is.
    Forwarded(Ticket),
}

/// The proxy tickets that are not known to be done, by their numbers, which count from 1.
#[derive(Default)]
pub(crate) struct Proxies {
    open: BTreeMap<u64, Proxy>,
    count: u64,
    any_asked_for: Cell<bool>,
}

impl Proxies {
    /// A ticket that is not done until it is forwarded or closed.
    pub fn open(&mut self, endpoint: EndpointId) -> Ticket {
        self.count += 1;
        self.open.insert(self.count, Proxy::Pending(Cell::new(false)));
        Ticket::proxy(endpoint, self.count)
    }

    /// Makes a proxy stand for the ticket of the operation that has now been submitted.
    pub fn forward(&mut self, number: u64, ticket: Ticket) {
        self.open.insert(number, Proxy::Forwarded(ticket));
    }

    /// Makes a proxy done.
    pub fn close(&mut self, number: u64) {
        self.open.remove(&number);
    }

    /// The ticket that a proxy stands for. If it has none yet, this notes that it was asked for.
    #[cold]
    pub(super) fn resolve(&self, number: u64) -> Option<Ticket> {
        match self.open.get(&number) {
            None => Some(Ticket::DONE),
            Some(Proxy::Forwarded(ticket)) => Some(*ticket),
            Some(Proxy::Pending(is_asked_for)) => {
                is_asked_for.set(true);
                self.any_asked_for.set(true);
                None
            }
        }
    }

    /// The numbers of the pending proxies that were asked for since the last call, in rising order.
    pub fn take_asked_for(&mut self) -> Vec<u64> {
        if !self.any_asked_for.take() {
            return Vec::new();
        }
        let is_asked_for = |proxy: &Proxy| matches!(proxy, Proxy::Pending(flag) if flag.take());
        self.open.iter().filter(|(_, proxy)| is_asked_for(proxy)).map(|(&it, _)| it).collect()
    }
}
