//! The table of handles, with chunks of two slots, on the real biased lock.

#[allow(clippy::modulo_one, reason = "here all threads but the first share one list")]
#[path = "../../ffi/src/table.rs"]
mod source;

use crate::execution::{read, together, write};
use source::{CAPACITY, CHUNK, Table};

/// The first slot that lies outside the table itself.
const NEAR: usize = 2 * CHUNK;

/// Stands for the memory of each slot's object.
#[derive(Default)]
struct Objects([u8; CAPACITY]);

impl Objects {
    fn make(&self, handle: usize) -> usize {
        write(&self.0[handle % CAPACITY]);
        handle
    }

    fn look_up(&self, table: &Table<usize>, handle: usize) -> bool {
        let found = table.get(handle).inspect(|_| read(&self.0[handle % CAPACITY]));
        found.inspect(|&&found| assert_eq!(found, handle)).is_some()
    }
}

/// A predefined one, and one in a new chunk.
pub fn an_object_is_found_whole() {
    let (table, objects) = (Table::new(), Objects::default());
    let fill = || {
        table.predefine(1, objects.make(1));
        for _ in CHUNK..=NEAR {
            table.insert(0, |handle| objects.make(handle)).unwrap();
        }
    };
    let find = |handle| _ = objects.look_up(&table, handle);
    together(&[&fill, &|| [1, NEAR].into_iter().for_each(find)]);
}

pub fn a_slot_has_one_user() {
    let (table, objects) = (Table::new(), Objects::default());
    let make = || table.insert(1, |handle| objects.make(handle)).unwrap();
    let free = |handle| {
        assert!(objects.look_up(&table, handle));
        // SAFETY: only this thread uses the handle.
        assert_eq!(unsafe { table.remove(handle) }, Some(handle));
        assert!(table.get(handle).is_none());
    };
    // The slot returns to the first thread's list, where that may find it at once.
    let handle = make();
    together(&[&|| free(make()), &|| free(handle)]);
}

/// The first thread's list is empty, and the second has none yet.
pub fn two_lists_grow_at_once() {
    let (table, objects) = (Table::new(), Objects::default());
    let make = || table.insert(1, |handle| objects.make(handle)).unwrap();
    make();
    let make_and_find = || assert!(objects.look_up(&table, make()));
    together(&[&make_and_find, &make_and_find]);
}
