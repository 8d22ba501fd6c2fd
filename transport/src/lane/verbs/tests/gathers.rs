use super::rig::{Memory, Rig, pattern};
use crate::lane::BODY_MAX;
use crate::lane::gather::{Gather, Piece};
use crate::lane::network::{Network, Rdma, gather_by_transfers};
use crate::lane::verbs::VerbsLane;

on_both! {
    any_list_moves_its_bytes_and_no_others: 2,
    registered_pieces_share_requests_up_to_the_limit: 2,
    unregistered_pieces_share_a_bounce_buffer: 2,
}

type Start = unsafe fn(&mut VerbsLane, usize, &mut Gather, u64) -> crate::Result<bool>;

struct Buffers {
    local: Memory,
    remote: Memory,
    runs: usize,
}

impl Buffers {
    fn new(rig: &mut Rig, len: usize) -> Self {
        rig.flush((0, 1));
        Self { local: rig.memory(0, len), remote: rig.memory(1, len), runs: 0 }
    }

    /// Moves pieces of these lengths, with or without keys and a byte apart. Checks both ends, and
    /// returns the work requests that it took.
    fn run(&mut self, rig: &mut Rig, start: Start, op: Rdma, shape: &[(usize, bool)]) -> usize {
        self.runs += 2;
        let len = self.local.bytes.len();
        let (mut here, mut there) = (pattern(self.runs, len), pattern(self.runs + 1, len));
        self.local.write(&here);
        self.remote.write(&there);
        let (mut pieces, mut at) = (Vec::new(), 1);
        for (gaps, &(len, keyed)) in shape.iter().enumerate() {
            let Memory { bytes, local_key: key, .. } = self.local.part(at + gaps, len).keyed(keyed);
            pieces.push(Piece { bytes, key });
            let (here, there) = (&mut here[at + gaps..][..len], &mut there[at..][..len]);
            if op == Rdma::Write {
                there.copy_from_slice(here)
            } else {
                here.copy_from_slice(there)
            }
            at += len;
        }

        let mut gather = Gather::new(op, pieces.into_iter(), self.remote.part(1, 0).remote);
        let (serial, before) = (rig.serial(), rig.stats(0).work_requests);
        rig.until(|rig| {
            let (lane, channel) = rig.channel(0, 1);
            // SAFETY: the pieces lie in `self.local`, which the rig keeps allocated and registered.
            // The test does not touch them until the operation is complete.
            unsafe { start(lane, channel, &mut gather, serial) }.unwrap()
        });
        let requests = rig.stats(0).work_requests - before;
        if gather.reports {
            rig.wait((0, 1), serial);
        }
        assert!(self.local.read() == here, "{op:?} {shape:?}");
        self.local.write(&vec![0xff; len]);
        rig.flush((0, 1));
        assert!(self.remote.read() == there, "{op:?} {shape:?}");
        assert_eq!(rig.ends[0].completed[&1].contains(&serial), gather.reports);
        requests as usize
    }
}

/// Tests both the verbs lane's `gather` and the generic `gather_by_transfers`.
fn any_list_moves_its_bytes_and_no_others(rig: &mut Rig) {
    let mut buffers = Buffers::new(rig, 60_000);
    let mut random = fastrand::Rng::with_seed(rig.lane(0).nic.limits.completions.into());
    for start in [VerbsLane::gather as Start, gather_by_transfers] {
        for op in [Rdma::Write, Rdma::Read].repeat(2) {
            let keyed = random.u8(..3);
            let mut shape = vec![(1, keyed > 0)];
            for (longest, count) in [(20, 40), (BODY_MAX + 2, 2), (20_000, 2)] {
                let count = random.usize(..=count);
                shape.extend((0..count).map(|_| (random.usize(..longest), random.u8(..2) < keyed)));
            }
            random.shuffle(&mut shape);
            buffers.run(rig, start, op, &shape);
        }
    }
}

fn registered_pieces_share_requests_up_to_the_limit(rig: &mut Rig) {
    let mut buffers = Buffers::new(rig, 1000);
    let limits = rig.lane(0).nic.limits;
    let granted = rig.lane(0).connections[0].queue.queue_pair.pieces;
    assert!(granted > limits.pieces / 4);
    for (op, limit) in [(Rdma::Write, limits.pieces), (Rdma::Read, limits.read_pieces)] {
        let most = limit.min(granted);
        for (count, requests) in [(1, 1), (most, 1), (most + 1, 2), (3 * most, 3)] {
            let shape = vec![(7, true); count];
            assert_eq!(buffers.run(rig, VerbsLane::gather, op, &shape), requests, "{op:?} {count}");
        }
        let mixed: Vec<_> = (0..most).map(|index| (7, index % 2 == 1)).collect();
        assert_eq!(buffers.run(rig, VerbsLane::gather, op, &mixed), 1);
    }
}

fn unregistered_pieces_share_a_bounce_buffer(rig: &mut Rig) {
    let mut buffers = Buffers::new(rig, 2 * BODY_MAX);
    for op in [Rdma::Write, Rdma::Read] {
        for (count, requests) in [(2, 1), (BODY_MAX / 16, 1), (BODY_MAX / 16 + 1, 2)] {
            let shape = vec![(16, false); count];
            assert_eq!(buffers.run(rig, VerbsLane::gather, op, &shape), requests, "{op:?} {count}");
        }
    }
}
