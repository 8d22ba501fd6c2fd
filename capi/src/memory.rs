//! Library memory, which the node's ranks can map.

use crate::argument::{Address, Out};
use crate::handle::Handle;
use crate::team::Team;
use farside_transport::{Memory, error};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The blocks from `farside_alloc`, by address. Every other reference to a block is in a [`Hold`].
static BLOCKS: Mutex<BTreeMap<usize, Arc<Memory>>> = Mutex::new(BTreeMap::new());

/// Keeps the program from freeing library memory that peers can reach.
pub struct Hold {
    _blocks: Vec<Arc<Memory>>,
}

impl Hold {
    /// Holds each block that contains one of `addresses`.
    pub fn on(addresses: impl IntoIterator<Item = Address>) -> Self {
        let blocks = BLOCKS.lock();
        let around = |address: Address| {
            let (start, block) = blocks.range(..=address.addr()).next_back()?;
            (address.addr() - start < block.bytes().len()).then(|| block.clone())
        };
        Self { _blocks: addresses.into_iter().filter_map(around).collect() }
    }
}

export!(
    fn farside_alloc(team: Handle<Team>, size: i64, base: Out<Address>) {
        let base = base.place()?;
        let block = team.get()?.transport().allocate(size.natural()?.max(1))?;
        let address = block.bytes().ptr();
        BLOCKS.lock().insert(address.addr(), Arc::new(block));
        base.give(address)
    }

    fn farside_free(base: Address) {
        let (base, mut blocks) = (base.raw, BLOCKS.lock());
        match blocks.get(&base.addr()).map(Arc::strong_count) {
            None if base.is_null() => {}
            None => {
                return Err(error!(Argument, "{base:p} is not from farside_alloc, or was freed"));
            }
            Some(1) => drop(blocks.remove(&base.addr())),
            Some(_) => {
                return Err(error!(
                    Phase,
                    "a region or plan uses {base:p}. Revoke or free that first"
                ));
            }
        }
        Ok(())
    }
);
