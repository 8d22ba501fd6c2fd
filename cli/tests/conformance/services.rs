//! An operation that a layer above adds, which runs on the origin or at the owner.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::key_of;
use crate::lab::Lab;
use farside::{Access, Comm, ErrorKind, Result};
use farside_transport::{Call, Exposure, Memory, Raw, Service};

/// The most input or output of a service.
const CALL_MAX: usize = 8192;

cases! {
    device: [3],
    a_service_runs_while_the_owner_computes: [1, 2, 3],
}

pub const SERVICES: &[Service] = &[SWAP];

/// Replaces the target by the input, rotated by the difference of the operands. If there is an
/// output, it gets what the target held.
const SWAP: Service = Service { id: Service::FIRST_FREE_ID, run: swap };

unsafe fn swap(Call { target, operands: [more, less], input, output }: Call) -> bool {
    let mut bytes = vec![0; input.len()];
    // SAFETY: a service's ranges are valid, and `call` gives them all one length.
    unsafe {
        Raw::of_mut(&mut bytes).copy_from(input);
        bytes.rotate_left((more - less) as usize);
        output.copy_from(target.take(output.len()));
        target.copy_from(Raw::of(&bytes));
    }
    true
}

fn a_service_runs_while_the_owner_computes(world: &Comm, lab: &Lab) -> Result<()> {
    let (transport, len) = (world.team().transport(), CALL_MAX * lab.size);
    let rotated = |mut bytes: Vec<u8>| {
        bytes.rotate_left(1);
        bytes
    };
    for memory in [Memory::from_vec(vec![0u8; len]), transport.allocate(len)?] {
        let exposure = Exposure::new(Access::Write);
        let region = transport.expose(memory, exposure);
        let remote = transport.attach(key_of(world, 0, region.key())?)?;
        let call = |input: &[u8], output: &mut [u8]| {
            let target = (&*remote, (CALL_MAX * lab.rank).min(len - input.len()), input.len());
            let (input, output) = (Raw::of(input), Raw::of_mut(output));
            // SAFETY: the attachment is this endpoint's, and the call completes within the borrows.
            let started =
                transport.with(|e| unsafe { e.call(&SWAP, target, [8, 7], input, output) });
            transport.complete(started?)
        };
        for size in [1, 100, CALL_MAX] {
            let mut before = vec![0; size];
            call(&pattern((lab.rank, 0), size), &mut [])?;
            call(&pattern((lab.rank, 1), size), &mut before)?;
            assert_same(&before, &rotated(pattern((lab.rank, 0), size)), size);
        }
        if lab.size > 1 {
            assert_fails(call(&[0; CALL_MAX + 1], &mut []), ErrorKind::Argument, "at most");
        }
        call(&pattern(lab.rank, CALL_MAX), &mut [])?;
        remote.flush()?;
        lab.meet();
        if lab.rank == 0 {
            let mut found = vec![0; len];
            region.read(0, &mut found)?;
            let parts: Vec<_> = (0..lab.size).map(|r| rotated(pattern(r, CALL_MAX))).collect();
            assert_same(&found, &parts.concat(), "after the flush");
        }
    }
    Ok(())
}
