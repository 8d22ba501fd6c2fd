//! The alarm and the fate. The loop of the waiter is a copy of `wait.rs`, and the sender's steps are
//! those of `ShmLane::send` and `Node::wake`.

use super::frames::{receive, send};
use super::mailbox::{Fate, Mailbox, sleeper};
use super::queue::{Position, Writer};
use crate::execution::{together, write};
use crate::sync::atomic::{Ordering::SeqCst, compiler_fence};
use crate::sync::{Futex, MembarrierCommand, membarrier};

fn fresh() -> Mailbox {
    // SAFETY: all zeroes is a fresh mailbox.
    unsafe { std::mem::zeroed() }
}

/// The library has no fence here. It counts on a short sleep being longer than a store takes to arrive,
/// which no memory model promises. The model assumes it, as a `membarrier` and its compiler fence.
pub fn no_wake_up_is_lost() {
    let (mailbox, futex) = (fresh(), Futex::default());
    let waiter = || {
        let (mut at, mut missing) = (Position::default(), 2);
        // After progress, the waiter is soon due to wake its peers, and that ends any sleep.
        let (mut armed, mut is_wake_near) = (None, false);
        while missing > 0 {
            match (receive(&mailbox.queue, &mut at), armed.take()) {
                (Some(_), _) => (missing, is_wake_near) = (missing - 1, true),
                (None, None) => armed = Some(mailbox.set_alarm(sleeper::WAITER)),
                (None, Some((alarm, false))) if !is_wake_near => futex.wait(mailbox.alarm(), alarm),
                (None, Some(_)) => {
                    membarrier(MembarrierCommand::PrivateExpedited).unwrap();
                    is_wake_near = false;
                }
            }
        }
    };
    let sender = || {
        let mut writer = Writer::default();
        for number in 0..2 {
            assert!(send(&mailbox.queue, &mut writer, number, 8));
            compiler_fence(SeqCst);
            if mailbox.has_alarm(sleeper::ANY) && mailbox.take_alarm(sleeper::ANY) != 0 {
                futex.wake();
            }
        }
    };
    together(&[&waiter, &sender]);
}

pub fn a_fate_follows_all_frames() {
    let (own, peer) = (fresh(), fresh());
    let finish = || {
        assert!(send(&own.queue, &mut Writer::default(), 1, 8));
        peer.set_fate(Fate::Finished);
    };
    let look = || {
        if peer.fate() == Fate::Finished {
            assert_eq!(receive(&own.queue, &mut Position::default()), Some(1));
        }
    };
    together(&[&finish, &look]);
}

pub fn no_visitor_touches_a_heap_that_its_owner_has_taken_back() {
    let (mailbox, heap) = (fresh(), 0u8);
    let visitor = || _ = mailbox.visit(|| write(&heap));
    let owner = || {
        mailbox.set_fate(Fate::Failed(0));
        if !mailbox.has_visitors() {
            write(&heap);
        }
    };
    together(&[&visitor, &owner]);
}
