//! The registration cache's log of changes.

#[path = "../../transport/src/memory/cache/log.rs"]
mod source;

use crate::execution::together;
use source::Log;
use std::cell::RefCell;
use std::ops::Range;

const PAGE: u64 = 4096;

/// Three changes overrun a log of two, while a cache reads it.
pub fn no_change_is_lost() {
    let changes = [PAGE..2 * PAGE, 5 * PAGE..6 * PAGE, 9 * PAGE..10 * PAGE];
    let (log, cache) = (Log::<2>::new(), RefCell::new((0, Vec::<Range<u64>>::new())));
    let read = || {
        let (seen, heard) = &mut *cache.borrow_mut();
        log.replay(seen, |changed| heard.push(changed));
    };
    let write = |changes: &[Range<u64>]| changes.iter().for_each(|it| log.append(it.clone()));
    together(&[&read, &|| write(&changes[..1]), &|| write(&changes[1..])]);
    read();
    let heard = &cache.borrow().1;
    for change in changes {
        assert!(heard.iter().any(|it| it.start <= change.start && change.end <= it.end));
    }
}
