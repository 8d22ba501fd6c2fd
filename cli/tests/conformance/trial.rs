//! A plan on any memory, together with what each of its runs must give.

use crate::data::{PERIOD, assert_same, pattern, tile};
use crate::lab::Lab;
use farside::{Comm, Op, Rank, Result, Scalar};
use farside_collectives::algorithms::Side;
use farside_collectives::{Call, Collective, Placement, Plan, Reducer, Room};
use farside_transport::{Memory, Raw};

/// A collective, with its size in bytes.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Task {
    Barrier,
    Broadcast(Rank, usize),
    Allgather(usize),
    /// A sum of `u32`.
    Allreduce(usize),
    /// An exchange on the ring of all ranks.
    Halo(usize),
}

impl Task {
    /// Each collective that moves data.
    pub fn all(bytes: usize) -> [Self; 4] {
        [
            Self::Broadcast(0, bytes),
            Self::Allgather(bytes),
            Self::Allreduce(bytes),
            Self::Halo(bytes),
        ]
    }
}

/// Where a plan's buffers are.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    Library,
    Heap,
    /// Each buffer of each rank is in one or the other.
    Either,
}

pub struct Trial {
    pub plan: Plan,
    task: Task,
    rank: Rank,
    size: usize,
    run: usize,
    recv: Raw,
}

impl Trial {
    pub fn new(world: &Comm, lab: &Lab, task: Task, home: Home) -> Result<Self> {
        let sides;
        let collective = match task {
            Task::Barrier => Collective::Barrier,
            Task::Broadcast(root, bytes) => Collective::Broadcast { root, bytes },
            Task::Allgather(bytes) => Collective::Allgather { bytes },
            Task::Allreduce(bytes) => Collective::Allreduce {
                count: bytes.div_ceil(4),
                of: farside_collectives::Operands { size: 4, commutes: true },
            },
            Task::Halo(len) => {
                sides = [(lab.size - 1, 0), (1, 1)].map(|(distance, tag)| Side {
                    to: Some(lab.above(distance)),
                    from: Some(lab.above(distance)),
                    send_len: len,
                    recv_len: len,
                    send_tag: tag,
                    recv_tag: 1 - tag,
                });
                Collective::Exchange(&sides)
            }
        };
        let reducer = collective.operands().map(|_| Reducer::Builtin(u32::ELEMENT, Op::Sum));
        let call = Call { collective, in_place: false, reducer };
        let [send, memory] =
            call.buffer_lens(world.team().shape())?.map(|len| match (home, lab.choose(2)) {
                (Home::Heap, _) | (Home::Either, 0) => Memory::from_vec(vec![0u8; len]),
                _ => world.team().transport().allocate(len).unwrap(),
            });
        let recv = memory.bytes();
        let plan = world.team().plan_in(call, &Placement::default(), Room::Apart(send, memory))?;
        Ok(Self { plan, task, rank: lab.rank, size: lab.size, run: 0, recv })
    }

    /// What `rank` contributes to this run, as the given part of its send buffer.
    fn part(&self, rank: Rank, part: usize, len: usize) -> Vec<u8> {
        pattern((self.task, self.run, rank % self.size, part), len)
    }

    fn input(&self) -> Vec<u8> {
        match self.task {
            Task::Barrier => Vec::new(),
            Task::Broadcast(root, _) if root != self.rank => Vec::new(),
            Task::Broadcast(_, len) | Task::Allgather(len) => self.part(self.rank, 0, len),
            Task::Allreduce(len) => self.part(self.rank, 0, len.next_multiple_of(4)),
            Task::Halo(len) => [0, 1].map(|side| self.part(self.rank, side, len)).concat(),
        }
    }

    fn output(&self) -> Vec<u8> {
        let (me, size) = (self.rank, self.size);
        match self.task {
            Task::Broadcast(root, len) if root != me => self.part(root, 0, len),
            Task::Barrier | Task::Broadcast(..) => Vec::new(),
            Task::Allgather(len) => {
                Vec::from_iter((0..size).map(|r| self.part(r, 0, len))).concat()
            }
            Task::Allreduce(len) => {
                let len = len.next_multiple_of(4);
                let mut sums = vec![0u32; len.min(PERIOD) / 4];
                for rank in 0..size {
                    let terms = bytemuck::pod_collect_to_vec(&self.part(rank, 0, 4 * sums.len()));
                    sums.iter_mut()
                        .zip(terms)
                        .for_each(|(sum, term)| *sum = sum.wrapping_add(term));
                }
                tile(bytemuck::cast_slice(&sums), len)
            }
            Task::Halo(len) => {
                [self.part(me + size - 1, 1, len), self.part(me + 1, 0, len)].concat()
            }
        }
    }

    /// Moves on to the next run's data, and puts this rank's in the send buffer.
    pub fn fill(&mut self) -> Result<()> {
        self.run += 1;
        let input = self.input();
        self.plan.send_buf().map(|buffer| buffer.copy_from_slice(&input))
    }

    /// As [`Trial::fill`], and starts the run.
    pub fn start(&mut self) -> Result<()> {
        self.fill().and_then(|()| self.plan.start())
    }

    /// Checks the receive buffer, which must be the user's.
    pub fn check(&mut self) -> Result<()> {
        let (output, what) = (self.output(), (self.task, self.run));
        self.plan.recv_buf().map(|buffer| assert_same(buffer, &output, what))
    }

    /// Waits for the end of the run, and checks both buffers.
    pub fn finish(&mut self) -> Result<()> {
        self.plan.wait()?;
        let (input, what) = (self.input(), ("the send buffer", self.task, self.run));
        assert_same(self.plan.send_buf()?, &input, what);
        self.check()
    }

    /// Whether this run's result is in the receive buffer, even if the library still owns that.
    pub fn has_landed(&self) -> bool {
        let mut copy = vec![0; self.recv.len()];
        // SAFETY: the plan keeps the receive buffer allocated, and `copy` is as long. `copy_from`
        // allows a race with a peer's writes.
        unsafe { Raw::of_mut(&mut copy).copy_from(self.recv) };
        copy == self.output()
    }

    /// One run, in a style and at a pace that each rank chooses for itself.
    pub fn run(&mut self, lab: &Lab) -> Result<()> {
        if lab.choose(2) == 0 {
            self.plan.start_recv()?;
        }
        lab.dawdle();
        self.start()?;
        lab.dawdle();
        match lab.choose(3) {
            0 => return self.finish(),
            1 => self.plan.wait_recv()?,
            _ => while !self.plan.test_recv()? {},
        }
        self.check()?;
        // The buffer is the user's now: the library must neither read nor write it.
        let scribble = pattern("scribble", self.recv.len());
        self.plan.recv_buf()?.copy_from_slice(&scribble);
        self.plan.wait()?;
        assert_same(self.plan.recv_buf()?, &scribble, ("after wait_recv", self.task, self.run));
        Ok(())
    }
}
