//! `MPI_Alloc_mem`: library memory, which the node's ranks can map.
//!
//! Each piece of library memory is a mapping, of which Linux allows about 65,000. So small blocks are
//! cut from slabs, each as large as all earlier ones for its size together, up to a limit. A freed
//! small block is kept for reuse. The allocator's metadata is in private memory, out of any peer's
//! reach.

use crate::abi::Aint;
use crate::argument::Out;
use crate::error::Result;
use crate::handle::Handle;
use crate::info::Info;
use crate::job;
use farside_transport::{Memory, Transport};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;

pub const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

/// Every block is aligned to this, so that no two share a cache line.
const LINE: usize = 64;
/// A larger block is a mapping of its own, and goes back to the system when it is freed.
const SMALL_MAX: usize = 1 << 20;
const SLAB_MIN: usize = 64 << 10;
const SLAB_MAX: usize = 32 << 20;

static HEAP: Mutex<Heap> = Mutex::new(Heap { pools: BTreeMap::new(), lent: BTreeMap::new() });

struct Heap {
    /// By the size of their blocks.
    pools: BTreeMap<usize, Pool>,
    /// By the address that the program has.
    lent: BTreeMap<usize, Block>,
}

#[derive(Default)]
struct Pool {
    slabs: Vec<Memory>,
    vacant: Vec<usize>,
}

enum Block {
    Small { start: usize, size: usize },
    Large(Memory),
}

impl Pool {
    fn take(&mut self, transport: &Transport, size: usize) -> Result<usize> {
        if let Some(start) = self.vacant.pop() {
            return Ok(start);
        }
        let held: usize = self.slabs.iter().map(|slab| slab.bytes().len()).sum();
        let blocks = held.clamp(SLAB_MIN, SLAB_MAX).div_ceil(size);
        let slab = transport.allocate(blocks * size)?;
        let first = slab.bytes().ptr() as usize;
        self.vacant.extend((1..blocks).rev().map(|block| first + block * size));
        self.slabs.push(slab);
        Ok(first)
    }
}

impl Heap {
    fn lend(&mut self, transport: &Transport, len: usize, alignment: usize) -> Result<usize> {
        let len = len.max(1).saturating_add(alignment - LINE);
        let block = if len <= SMALL_MAX {
            // Four size classes per power of two waste at most a fifth of a block.
            let size = len.next_multiple_of((len.next_power_of_two() / 8).max(LINE));
            Block::Small { start: self.pools.entry(size).or_default().take(transport, size)?, size }
        } else {
            Block::Large(transport.allocate(len)?)
        };
        let start = match &block {
            Block::Small { start, .. } => *start,
            Block::Large(memory) => memory.bytes().ptr() as usize,
        };
        let address = start.next_multiple_of(alignment);
        self.lent.insert(address, block);
        Ok(address)
    }

    fn take_back(&mut self, address: usize) -> Option<()> {
        if let Block::Small { start, size } = self.lent.remove(&address)? {
            self.pools.get_mut(&size)?.vacant.push(start);
        }
        Some(())
    }
}

/// The parameter `size`, of a call that takes or gives memory.
pub fn bytes(size: Aint) -> Result<usize> {
    size.try_into().map_err(|_| error!(MPI_ERR_SIZE, "`size` is {size}, but cannot be negative"))
}

fn alignment(hints: &Info) -> Result<usize> {
    let Some(text) = hints.hint(ALIGNMENT) else { return Ok(LINE) };
    match text.parse::<usize>() {
        Ok(bytes) if bytes.is_power_of_two() => Ok(bytes.max(LINE)),
        _ => Err(error!(MPI_ERR_INFO_VALUE, "{ALIGNMENT} is {text:?}, but must be a power of two")),
    }
}

export!(
    fn MPI_Alloc_mem(size: Aint, info: Handle<Info>, baseptr: Out<usize>) -> Result<()> {
        let len = bytes(size)?;
        let (job, alignment) = (job::running()?, alignment(Info::hints(info)?)?);
        baseptr.give(HEAP.lock().lend(&job.transport, len, alignment)?)
    }

    /// Like `free`, it accepts null, which some libraries give for no bytes.
    fn MPI_Free_mem(base: *mut c_void) -> Result<()> {
        if base.is_null() {
            return Ok(());
        }
        HEAP.lock().take_back(base as usize).ok_or_else(|| {
            error!(MPI_ERR_BASE, "{base:p} is not from MPI_Alloc_mem, or has been freed already")
        })
    }
);
