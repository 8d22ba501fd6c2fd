//! The table of a rank's sends and receives. They are large, so their places are reused field by
//! field and never moved.
//!
//! Invariant: a vacant place has the id 0, is complete, and holds nothing.

use super::{Operation, Request, Stage, Status, index};
use crate::endpoint::EndpointId;
use crate::{Data, Raw};
use std::ops::{Index, IndexMut};

#[derive(Default)]
pub(super) struct Operations {
    all: Vec<Operation>,
    vacant: Vec<usize>,
    serial: u32,
}

impl Operations {
    #[inline(always)]
    pub fn add(&mut self, stage: Stage, data: Data, endpoint: Option<EndpointId>) -> Request {
        let index = self.vacant.pop().unwrap_or_else(|| self.grow());
        self.serial = self.serial.checked_add(1).unwrap_or(1);
        let it = &mut self.all[index];
        it.id = u64::from(self.serial) << 32 | index as u64;
        (it.stage, it.data, it.endpoint, it.status) = (stage, data, endpoint, Status::default());
        Request(it.id)
    }

    #[cold]
    fn grow(&mut self) -> usize {
        self.all.push(Operation {
            id: 0,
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

    /// It must have let go of its pin and its keeper.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        let it = &mut self.all[index];
        (it.id, it.stage, it.data) = (0, Stage::Complete, Raw::EMPTY.into());
        self.vacant.push(index);
    }

    #[inline(always)]
    pub fn find(&mut self, id: u64) -> Option<&mut Operation> {
        self.all.get_mut(index(id)).filter(|it| it.id == id && id != 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Operation> {
        self.all.iter().filter(|it| it.id != 0)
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
