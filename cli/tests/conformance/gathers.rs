//! Puts from several pieces of a buffer, and gets into several, which share work requests.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{KINDS, Kind, key_of};
use crate::lab::Lab;
use farside::{Access, Comm, ErrorKind, Key, Layout, Remote, Result};

cases! {
    device: [3],
    pieces_lie_end_to_end: [1, 2, 3],
    a_flush_covers_a_gathered_put: [2, 3],
    small_pieces_are_one_work_request: [2, 3],
}

const LEN: usize = 200_000;
const GAP: u8 = 0xee;

/// Attaches the next rank's region.
fn attach_next(world: &Comm, lab: &Lab, mine: Key) -> Result<Remote<u8>> {
    let keys: Result<Vec<_>> = (0..lab.size).map(|owner| key_of(world, owner, mine)).collect();
    world.attach(keys?[lab.above(1)])
}

/// A buffer that holds `bytes` as pieces of those lengths, each followed by a gap, and its layout.
fn spread(bytes: &[u8], lens: &[usize]) -> Result<(Vec<u8>, Layout)> {
    let (mut buffer, mut blocks, mut rest) = (Vec::new(), Vec::new(), bytes);
    for &len in lens {
        blocks.push((len, buffer.len() as isize));
        buffer.extend(rest.split_off(..len).unwrap());
        buffer.push(GAP);
    }
    Ok((buffer, Layout::indexed(&blocks, &Layout::of::<u8>())?))
}

/// The owner looks with no help from the library, which a get would give.
fn a_flush_covers_a_gathered_put(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![0u8; 300], Access::Write);
    let (remote, mut found) = (attach_next(world, lab, region.key())?, vec![0; 300]);
    for round in 0..8 {
        let bytes = pattern(round, 300);
        let (buffer, pieces) = spread(&bytes, &[100; 3])?;
        remote.put_from(0, &buffer, (0, &pieces))?;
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
                theirs[at..][..len].copy_from_slice(&pattern((at, len), len));
                let (mut buffer, pieces) = spread(&theirs[at..], shape)?;
                remote.put_from(at, &buffer, (0, &pieces))?;
                buffer.fill(GAP); // it may be reused at once
                remote.flush()?;
                let mut all = vec![0; LEN];
                remote.get(0, &mut all)?;
                assert_same(&all, &theirs, ("put", what));

                let from = lab.choose(LEN - len + 1);
                remote.get_into(from, &mut buffer, (0, &pieces))?;
                assert_same(&buffer, &spread(&theirs[from..], shape)?.0, ("get", what));
            }

            // A list that runs over the end moves nothing.
            let (before, pieces) = spread(&[!theirs[LEN - 1], 0], &[1, 1])?;
            let mut buffer = before.clone();
            assert_fails(remote.put_from(LEN - 1, &buffer, (0, &pieces)), ErrorKind::Range, "fit");
            let got = remote.get_into(LEN - 1, &mut buffer, (0, &pieces));
            assert_fails(got, ErrorKind::Range, "fit");
            assert_eq!(buffer, before);
            world.barrier()
        })?;
    }
    Ok(())
}

fn small_pieces_are_one_work_request(world: &Comm, lab: &Lab) -> Result<()> {
    let work = |region: &dyn crate::exposed::Exposed<u8>| {
        let remote = attach_next(world, lab, region.key())?;
        let (mut buffer, pieces) = spread(&[7; 1000], &[10; 100])?;
        // A call may also pay for a probe or a credit, so the cheapest counts.
        let mut least = [u64::MAX; 2];
        for _ in 0..5 {
            let before = world.stats().work_requests;
            remote.put_from(0, &buffer, (0, &pieces))?;
            let between = world.stats().work_requests;
            remote.get_into(0, &mut buffer, (0, &pieces))?;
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
