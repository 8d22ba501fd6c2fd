//! The queue of a mailbox, with two cells and room for one long body.

source!("transport/src/lane/shm/queue.rs");

use crate::execution::{read, together, wait_until, write};
use std::cell::RefCell;

pub fn send(queue: &Queue, writer: &mut Writer, number: u8, len: usize) -> bool {
    // SAFETY: the body is a live array.
    unsafe { queue.push(writer, 0, &[number; 8], Raw::of(&[number; 64][..len])) }
}

pub fn receive(queue: &Queue, at: &mut Position) -> Option<u8> {
    let accept = |_, head: &[u8], body: &mut [u8]| {
        write(body.as_ptr()); // the reader claims it
        assert!(body.iter().all(|&byte| byte == head[0]));
        Some(head[0])
    };
    // SAFETY: each model has one reader.
    unsafe { queue.take(at, accept) }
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
        let serve = |_, _: &[u8], _: &mut [u8]| {
            write(&region);
            Some(())
        };
        // SAFETY: this is the only reader.
        wait_until(|| unsafe { queue.take(&mut at, serve) }.is_some());
    };
    together(&[&origin, &owner]);
}
