//! The word that counts the users of a cached registration. The list of entries is fixed here, since
//! replacing that is `crossbeam-epoch`'s work.

source!("transport/src/memory/cache/table.rs");

use crate::execution::{read, together, write};

pub fn nothing_in_use_is_deregistered() {
    let keys = Keys { local: 0, start: RemoteAddress { address: 0, key: 0 } };
    let (entry, registration) = (Entry::new(0..8, Vec::new(), Rights, keys), 0u8);
    let table = Table { entries: vec![entry.clone()], clock: 0.into() };
    let user = || {
        if let Some(_lease) = table.lease(&(0..8), Rights) {
            read(&registration);
        }
    };
    let evict = || {
        entry.close();
        if entry.is_dead() {
            write(&registration);
        }
    };
    together(&[&user, &evict, &user]);
    assert!(entry.is_dead());
}
