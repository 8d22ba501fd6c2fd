//! The table of a rank's sends and receives. They are large, so their places are reused field by
//! field and never moved.
//!
//! Invariant: a vacant place has the id [`VACANT`], is complete, and holds nothing.

use super::matching::{Header, Pattern};
use super::{FEW, Fit, Status};
use crate::endpoint::{EndpointId, Ticket};
use crate::protocol::am::Offer;
use crate::protocol::pinning::Pinned;
use crate::{Data, Raw};
use std::any::Any;
use std::ops::{Index, IndexMut};

/// No table is long enough for this to lead to a place.
const VACANT: u64 = u64::MAX;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Stage {
    /// A rendezvous send that waits for its receiver's answer.
    Offered {
        /// How long its lead is, and when that has left.
        lead: (usize, Ticket),
        /// Whether it has asked to be cancelled.
        is_cancelling: bool,
    },
    /// A receive that no message has matched. It has no pattern once matching has stopped.
    Posted(Option<Pattern>, Fit),
    /// A receive that has yet to act on an offer.
    Matched {
        offer: Offer,
        lead: usize,
    },
    /// A receive whose stream has reached that offset.
    Collecting(usize),
    /// Complete once the ticket is done and any lead has come. That send must then be told.
    Moving {
        ticket: Ticket,
        fin: Option<u64>,
    },
    Complete,
}

pub(super) struct Operation {
    /// Its place in the low half, under part of its `order`, which makes stale ids miss.
    pub id: u64,
    /// It grows with each operation.
    pub order: u64,
    pub stage: Stage,
    pub data: Data,
    /// Absent for a receive from any rank, until it matches.
    pub endpoint: Option<EndpointId>,
    pub status: Status,
    pub pinned: Option<Pinned>,
    /// Present once nobody will collect it. It keeps the memory alive.
    pub keeper: Option<Box<dyn Any + Send>>,
}

impl Operation {
    /// Matches a posted receive with a message, and returns whether that fits.
    #[inline(always)]
    pub fn accept(&mut self, message: &Header) -> bool {
        let Stage::Posted(_, fit) = self.stage else { unreachable!("it was posted") };
        self.status = fit.status(&message.label, message.len, self.data.size());
        self.endpoint = Some(message.sender);
        !self.status.refused
    }

    #[inline(always)]
    pub fn holds_anything(&self) -> bool {
        self.pinned.is_some() || self.keeper.is_some()
    }
}

pub(super) struct Operations {
    all: Vec<Operation>,
    vacant: Vec<usize>,
    count: u64,
    completed: u64,
}

impl Default for Operations {
    fn default() -> Self {
        Self {
            all: Vec::with_capacity(FEW),
            vacant: Vec::with_capacity(FEW),
            count: 0,
            completed: 0,
        }
    }
}

impl Operations {
    /// Adds one that is not complete, and returns its place and its id.
    #[inline(always)]
    pub fn add(
        &mut self,
        stage: Stage,
        data: impl Into<Data>,
        endpoint: Option<EndpointId>,
    ) -> (usize, u64) {
        let index = self.vacant.pop().unwrap_or_else(|| self.grow());
        self.count += 1;
        let it = &mut self.all[index];
        (it.id, it.order) = ((self.count << 1 | 1) << 32 | index as u64, self.count);
        (it.stage, it.endpoint, it.status) = (stage, endpoint, Status::default());
        // A vacant place's data owns nothing.
        std::mem::forget(std::mem::replace(&mut it.data, data.into()));
        (index, it.id)
    }

    #[cold]
    fn grow(&mut self) -> usize {
        self.all.push(Operation {
            id: VACANT,
            order: 0,
            stage: Stage::Complete,
            data: Raw::EMPTY.into(),
            endpoint: None,
            status: Status::default(),
            pinned: None,
            keeper: None,
        });
        self.vacant.reserve(self.all.len());
        self.all.len() - 1
    }

    #[inline(always)]
    pub fn complete(&mut self, index: usize) -> &Operation {
        let it = &mut self.all[index];
        debug_assert!(!matches!(it.stage, Stage::Complete));
        it.stage = Stage::Complete;
        self.completed += 1;
        it
    }

    /// How many are not complete.
    #[inline(always)]
    pub fn open(&self) -> u64 {
        self.count - self.completed
    }

    /// It must be complete, and have let go of its pin and its keeper.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        let it = &mut self.all[index];
        it.id = VACANT;
        if it.data.contiguous().is_none() {
            it.data = Raw::EMPTY.into();
        }
        self.vacant.push(index);
    }

    #[inline(always)]
    pub fn place_of(&self, id: u64) -> Option<usize> {
        let index = id as u32 as usize;
        self.all.get(index).filter(|it| it.id == id).map(|_| index)
    }

    /// The place of the operation that a peer names, if it is with that peer.
    #[inline]
    pub fn named_by(&self, peer: EndpointId, id: u64) -> Option<usize> {
        self.place_of(id).filter(|&index| self.all[index].endpoint == Some(peer))
    }

    pub fn in_use(&self) -> impl Iterator<Item = &Operation> {
        self.all.iter().filter(|it| it.id != VACANT)
    }

    pub fn places(&self) -> usize {
        self.all.len()
    }
}

impl Index<usize> for Operations {
    type Output = Operation;

    #[inline(always)]
    fn index(&self, index: usize) -> &Operation {
        &self.all[index]
    }
}

impl IndexMut<usize> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Operation {
        &mut self.all[index]
    }
}
