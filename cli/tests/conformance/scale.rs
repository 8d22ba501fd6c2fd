//! How a node's shared memory grows with the number of ranks.

#[path = "../../../collectives/tests/scale/arenas.rs"]
mod arenas;

use crate::lab::Lab;
use farside::{Collective, Comm, Op, Result};

mod shared_memory {
    tests!(shm, [2, 16], Script::Cases(&[cases!(@one super::shared_memory, [2, 16])]));
}

mod shared_memory_full_only {
    tests!(shm, [128], Script::Cases(&[cases!(@one super::shared_memory, [128])]));
}

/// The mean bytes in the ranks' arenas, measured while all ranks wait.
fn mean_bytes(lab: &Lab) -> usize {
    lab.meet();
    let bytes = if lab.rank == 0 { arenas::bytes() / lab.size } else { 0 };
    lab.meet();
    bytes
}

/// Messages between all pairs take no more shared memory, and a plan takes it in proportion to its
/// edges.
fn shared_memory(world: &Comm, lab: &Lab) -> Result<()> {
    let (rank, size) = (lab.rank, lab.size);
    let idle = mean_bytes(lab);
    let alltoall = Collective::alltoall(1);
    let (_, heard) = world.start(&alltoall, vec![rank; size], vec![0; size])?.wait()?;
    assert!(heard.into_iter().eq(0..size));
    assert_eq!(mean_bytes(lab), idle);

    let mut sum = [1];
    world.barrier()?;
    world.run_in_place(&Collective::allreduce(1, Op::Sum), &mut sum)?;
    assert_eq!(sum, [size]);
    let _plan = world.plan(&alltoall)?;
    let planned = mean_bytes(lab);
    if rank == 0 {
        let page = rustix::param::page_size();
        assert!(idle <= (768usize << 10).next_multiple_of(page), "{idle} bytes a rank");
        assert!(planned - idle <= 8 * page + 512 * size, "{planned} bytes a rank");
        let line = format!("| {size} | {} KiB | {} KiB |", idle >> 10, planned >> 10);
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/scaling.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        assert!(page != 4096 || manual.contains(&line), "docs/scaling.md should have {line}");
    }
    Ok(())
}
