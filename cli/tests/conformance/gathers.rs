//! Puts from several pieces, and gets into several.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{KINDS, Kind, key_of};
use crate::lab::Lab;
use farside::{Access, Comm, ErrorKind, Key, Result};
use farside_transport::Remote;

cases! {
    device: [3],
    pieces_lie_end_to_end: [1, 2, 3],
    a_flush_covers_a_gathered_put: [2, 3],
    small_pieces_are_one_work_request: [2, 3],
}

const LEN: usize = 200_000;

/// Attaches the next rank's region, as bytes.
fn attach_next(world: &Comm, lab: &Lab, mine: Key) -> Result<Remote> {
    let keys: Result<Vec<_>> = (0..lab.size).map(|owner| key_of(world, owner, mine)).collect();
    world.team().transport().attach(keys?[lab.above(1)])
}

/// The owner looks with no help from the library, which a get would give.
fn a_flush_covers_a_gathered_put(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![0u8; 300], Access::Write);
    let (remote, mut found) = (attach_next(world, lab, region.key())?, vec![0; 300]);
    for round in 0..8 {
        let bytes = pattern(round, 300);
        remote.put_gather(0, &Vec::from_iter(bytes.chunks(100)))?;
        remote.flush()?;
        lab.meet();
        region.read(0, &mut found)?;
        assert_same(&found, &bytes, round);
        lab.meet();
    }
    Ok(())
}

fn pieces_lie_end_to_end(world: &Comm, lab: &Lab) -> Result<()> {
    let shapes: [&[usize]; 4] = [&[], &[0, 0], &[3, 0, 1, 9000, 8, 0], &[5, 140_000, 7, 33_000, 2]];
    for kind in KINDS {
        let mut theirs = pattern("region", LEN);
        kind.expose(world, &theirs.clone(), Access::Write, |region| {
            let remote = attach_next(world, lab, region.key())?;
            for shape in shapes {
                let (len, what) = (shape.iter().sum::<usize>(), (kind, shape));
                let at = lab.choose(LEN - len + 1);
                let mut pieces: Vec<_> = shape.iter().map(|&len| pattern((at, len), len)).collect();
                theirs[at..][..len].copy_from_slice(&pieces.concat());
                remote.put_gather(at, &Vec::from_iter(pieces.iter().map(Vec::as_slice)))?;
                pieces.iter_mut().for_each(|piece| piece.fill(0)); // they may be reused at once
                remote.flush()?;
                let mut all = vec![0; LEN];
                remote.get(0, &mut all)?;
                assert_same(&all, &theirs, ("put", what));

                let from = lab.choose(LEN - len + 1);
                let mut slices = Vec::from_iter(pieces.iter_mut().map(Vec::as_mut_slice));
                remote.get_scatter(from, &mut slices)?;
                assert_same(&pieces.concat(), &theirs[from..][..len], ("get", what));
            }

            // A list that runs over the end moves nothing.
            assert_fails(remote.put_gather(LEN - 1, &[&[1], &[2]]), ErrorKind::Range, "outside");
            let (mut first, mut second) = ([!theirs[LEN - 1]], [0]);
            let got = remote.get_scatter(LEN - 1, &mut [&mut first, &mut second]);
            assert_fails(got, ErrorKind::Range, "outside");
            assert_eq!(first, [!theirs[LEN - 1]]);
            world.barrier()
        })?;
    }
    Ok(())
}

fn small_pieces_are_one_work_request(world: &Comm, lab: &Lab) -> Result<()> {
    let work = |region: &dyn crate::exposed::Exposed<u8>| {
        let remote = attach_next(world, lab, region.key())?;
        // A call may also pay for a probe or a credit, so the cheapest counts.
        let mut least = [u64::MAX; 2];
        for _ in 0..5 {
            let before = world.stats().work_requests;
            remote.put_gather(0, &[&[7; 10][..]; 100])?;
            let between = world.stats().work_requests;
            remote.get_scatter(0, &mut Vec::from_iter([0; 1000].chunks_mut(10)))?;
            let after = world.stats().work_requests;
            least = [least[0].min(between - before), least[1].min(after - between)];
        }
        // The ofi lane makes a request of each piece.
        if lab.registers_everything() && !lab.is_ofi() {
            assert_eq!(least, [lab.are_apart(lab.rank, lab.above(1)).into(); 2]);
        }
        world.barrier()
    };
    Kind::Buffer.expose(world, &[0; 1000], Access::Write, work).map(drop)
}
