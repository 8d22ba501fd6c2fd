//! Stands in for an attached region of one word.

#[path = "../../../transport/src/protocol/rma/accumulate/atomic.rs"]
mod atomic;

use crate::sync::atomic::AtomicU64;
use crate::{Rank, Result, StallTimer};
use atomic::Atomic;
use farside_datatype::{Element, Op};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

pub enum Action {
    Combine(Op),
    Replace,
    Keep,
    CompareSwap,
}

#[derive(Default)]
pub struct Word {
    atomic: AtomicU64,
    /// Its last value, as no thread of the model could know it.
    pub latest: Cell<u64>,
    paused: RefCell<Vec<loom::thread::Thread>>,
}

/// One rank's handle on a word, and its transport too.
pub struct Remote {
    word: Rc<Word>,
    seen: Cell<u64>,
}

impl Remote {
    pub fn new(word: &Rc<Word>) -> Self {
        Self { word: word.clone(), seen: Cell::new(0) }
    }

    fn change(
        &self,
        action: Action,
        operands: &[u64],
        after: impl FnOnce(u64) -> u64,
    ) -> Result<u64> {
        let change = Atomic::new(Element::U64, action, |index| operands[index]).unwrap();
        let before = change.on_atomic(&self.word.atomic).unwrap();
        self.seen.set(after(before));
        if self.word.latest.replace(self.seen.get()) != self.seen.get() {
            self.word.paused.take().iter().for_each(loom::thread::Thread::unpark);
        }
        Ok(before)
    }

    pub fn fetch_add(&self, _offset: usize, amount: u64) -> Result<u64> {
        self.change(Action::Combine(Op::Sum), &[amount], |before| before.wrapping_add(amount))
    }

    pub fn compare_swap(&self, _offset: usize, expected: u64, new: u64) -> Result<u64> {
        let after = |before| if before == expected { new } else { before };
        self.change(Action::CompareSwap, &[new, expected], after)
    }

    /// Lasts until the word changes, so a waiter that is never let in is a deadlock.
    pub fn pause(&self, _: Duration) -> Result<()> {
        if self.word.latest.get() == self.seen.get() {
            self.word.paused.borrow_mut().push(loom::thread::current());
            loom::thread::park();
        }
        Ok(())
    }

    pub fn transport(&self) -> &Self {
        self
    }

    pub fn owner(&self) -> Rank {
        0
    }

    pub fn now(&self) -> Duration {
        Duration::ZERO
    }

    pub fn note_wait(&self, _: &mut StallTimer, _: impl FnOnce() -> String) {}

    pub fn yield_now(&self) -> Result<()> {
        self.pause(Duration::ZERO)
    }

    pub fn flush_others(&self, _: impl Fn(Rank) -> bool) -> Result<()> {
        Ok(())
    }

    pub fn is_near(&self) -> bool {
        true
    }

    pub fn add_after(&self, offset: usize, amount: u64, _: Option<&Self>) -> Result<()> {
        self.fetch_add(offset, amount).map(drop)
    }
}
