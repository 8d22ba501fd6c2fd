//! The queue of a mailbox, with two cells and room for one long body.

use super::queue::{Parcel, Position, Queue, Writer};
use super::slabs::{Slab, Stock};
use crate::Raw;
use crate::execution::{read, together, wait_until, write};
use std::cell::RefCell;

pub(super) fn send(queue: &Queue, writer: &mut Writer, number: u8, len: usize) -> bool {
    // SAFETY: the body is a live array.
    unsafe { queue.push(writer, (0, &[number; 8], Raw::of(&[number; 64][..len])), None) }
}

pub(super) fn receive(queue: &Queue, at: &mut Position) -> Option<u8> {
    let accept = |Parcel { head, body, .. }: Parcel<'_>| {
        write(body.as_ptr()); // the reader claims it
        assert!(body.iter().all(|&byte| byte == head[0]));
        Some(head[0])
    };
    // SAFETY: each model has one reader.
    unsafe { queue.take((at, 1), |_| unreachable!(), accept) }
}

/// Every frame that finds room arrives once and whole, in its writer's order.
fn two_writers(len: usize) {
    // SAFETY: all zeroes is an empty queue.
    let queue: Queue = unsafe { std::mem::zeroed() };
    let (sent, got, at) = (RefCell::new(vec![]), RefCell::new(vec![]), RefCell::default());
    let write = |numbers: &[u8]| {
        let mut writer = Writer::default();
        for &number in numbers.iter().filter(|&&number| send(&queue, &mut writer, number, len)) {
            sent.borrow_mut().push(number);
        }
    };
    let take =
        || got.borrow_mut().extend(std::iter::from_fn(|| receive(&queue, &mut at.borrow_mut())));
    together(&[&|| write(&[1]), &take, &|| write(&[2, 3])]);
    take();
    let (mut sent, mut got) = (sent.take(), got.take());
    assert!(!sent.is_empty() && got.iter().filter(|&&number| number != 1).is_sorted());
    sent.sort();
    got.sort();
    assert_eq!(got, sent);
}

pub fn cells_are_reused() {
    two_writers(16);
}

pub fn bulk_is_reused() {
    two_writers(64);
}

/// A writer whose frame has been taken sees what the reader did with it.
pub fn a_taken_frame_is_in_effect() {
    // SAFETY: all zeroes is an empty queue.
    let queue: Queue = unsafe { std::mem::zeroed() };
    let region = 0u64;
    let origin = || {
        let mut writer = Writer::default();
        assert!(send(&queue, &mut writer, 1, 16));
        wait_until(|| queue.has_taken(&writer));
        read(&region);
    };
    let owner = || {
        let mut at = Position::default();
        let serve = |_: Parcel<'_>| {
            write(&region);
            Some(())
        };
        // SAFETY: this is the only reader.
        wait_until(|| unsafe { queue.take((&mut at, 1), |_| unreachable!(), serve) }.is_some());
    };
    together(&[&origin, &owner]);
}

/// Two ranks trade long bodies, and after the first each goes where the one before it was read.
pub fn a_slab_travels() {
    // SAFETY: all zeroes is an empty queue.
    let queues: [Queue; 2] = unsafe { std::mem::zeroed() };
    let find = |slab: Slab| queues[slab.home().0].slab(slab.home().1);
    let rank = |me: usize| {
        let (mut stock, mut writer) = (Stock::new(me, 2), Writer::default());
        let (mut at, peer) = (Position::default(), 1 - me);
        for turn in 0..4u8 {
            if usize::from(turn % 2) == me {
                let slab = stock.next_for(peer).inspect(|_| stock.spend(peer));
                assert_eq!(slab.is_some(), turn > 0);
                let (body, slab) = ([turn; 64], slab.map(|it| (it, find(it))));
                // SAFETY: the body is a live array, and the slab was in this rank's stock.
                assert!(unsafe { queues[peer].push(&mut writer, (0, &[], Raw::of(&body)), slab) });
                continue;
            }
            let mut accept = |frame: Parcel<'_>| {
                read(frame.body.as_ptr());
                assert_eq!(frame.body, [turn; 64]);
                stock.earn(peer, frame.slab);
                Some(())
            };
            // SAFETY: this is the queue's only reader.
            wait_until(|| unsafe { queues[me].take((&mut at, 1), find, &mut accept) }.is_some());
        }
    };
    together(&[&|| rank(0), &|| rank(1)]);
}
