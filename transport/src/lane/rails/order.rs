//! What waits for one peer's shares. Nothing orders two rails, so this gives a channel its promises back.
//!
//! A share is under way until it is complete and, if it is a write, visible in the peer's memory.
//!
//! | This | Waits for |
//! |---|---|
//! | A frame or an atomic | Shares that write |
//! | One that is fenced | All shares |
//! | The report that an operation is complete | Its own shares and earlier ones |

use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub(super) struct Share {
    /// Which of the further rails has it.
    pub rail: usize,
    /// What that rail reports once it is over. Later shares have higher ones.
    pub mark: u64,
    /// Of the operation that it belongs to.
    pub serial: u64,
    pub writes: bool,
}

#[derive(Default)]
pub(super) struct Order {
    /// Those under way, oldest first.
    shares: VecDeque<Share>,
    /// The highest serial that the first rail has completed, if it has yet to be reported.
    withheld: Option<u64>,
}

impl Order {
    pub fn add(&mut self, share: Share) {
        self.shares.push_back(share);
    }

    /// Whether a frame or an atomic must wait.
    pub fn holds(&self, fenced: bool) -> bool {
        self.shares.iter().any(|share| fenced || share.writes)
    }

    pub fn uses(&self, rail: usize) -> bool {
        self.shares.iter().any(|share| share.rail == rail)
    }

    /// The first rail has completed `serial`. Returns up to which all rails have.
    pub fn complete(&mut self, serial: u64) -> u64 {
        let done = self.shares.front().map_or(serial, |oldest| serial.min(oldest.serial - 1));
        if done < serial {
            self.withheld = self.withheld.max(Some(serial));
        }
        done
    }

    /// A further rail has reported `mark`. Returns how many shares that ends, and what may be reported.
    pub fn retire(&mut self, rail: usize, mark: u64) -> (usize, Option<u64>) {
        let before = self.shares.len();
        self.shares.retain(|share| share.rail != rail || share.mark > mark);
        let ended = before - self.shares.len();
        (ended, self.withheld.take_if(|_| ended > 0).map(|serial| self.complete(serial)))
    }
}
