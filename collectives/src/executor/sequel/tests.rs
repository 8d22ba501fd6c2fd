//! Relayed alltoallvs on the simulated device. Its ranks share no memory, so a team is told its nodes.

use crate::algorithms::Shape;
use crate::{Call, Collective, Group, Placement, Room, Team};
use farside_transport::sim::Sim;
use farside_transport::{ErrorKind, Job, Memory, Result};
use std::time::Duration;

const NODE_SIZE: usize = 4;

/// Runs `work` on ranks that are taken to keep so many `connections`.
fn on_team<T: Send>(
    sim: Sim,
    (size, connections): (usize, usize),
    work: impl Fn(&Team) -> T + Sync,
) -> Vec<T> {
    sim.run(size, |node| {
        let control = node.control.clone();
        let job = Job::start_simulated(node).unwrap();
        let shape = Shape { connections, ..Shape::new(job.transport().rank(), size, NODE_SIZE) };
        let outcome = work(&Team::shaped(job.transport(), Group::world(size), 0, shape));
        // The last barrier makes connections of its own, which no rank that is still at work may see.
        control.compute(Duration::from_millis(100));
        job.finish().unwrap();
        outcome
    })
}

/// A rank's part in an alltoallv whose block between two ranks has `len(from, to)` bytes.
struct Part {
    lens: [Vec<usize>; 2],
    input: Vec<u8>,
    output: Vec<u8>,
}

impl Part {
    fn new(team: &Team, len: impl Fn(usize, usize) -> usize) -> Self {
        let block = |(from, to)| (0..len(from, to)).map(move |at| (from * 41 + to * 3 + at) as u8);
        let sent = (0..team.size()).map(|to| (team.rank(), to));
        let received = sent.clone().map(|(to, from)| (from, to));
        Self {
            lens: [
                sent.clone().map(|it| len(it.0, it.1)).collect(),
                received.clone().map(|it| len(it.0, it.1)).collect(),
            ],
            input: sent.flat_map(block).collect(),
            output: received.flat_map(block).collect(),
        }
    }

    fn call(&self) -> Call<'_> {
        Collective::Alltoallv { send_lens: &self.lens[0], recv_lens: &self.lens[1] }.into()
    }

    fn run(&self, team: &Team) -> Result<Vec<u8>> {
        let mut output = vec![0; self.output.len()];
        team.run(self.call(), &Placement::default(), Room::Apart(&self.input, &mut output))?;
        Ok(output)
    }
}

#[test]
fn a_dense_alltoallv_connects_a_rank_to_its_node_and_one_rank_of_each_other() {
    let connections = |kept| {
        on_team(Sim::new(1).gentle(), (6 * NODE_SIZE, kept), |team| {
            let part = Part::new(team, |from, to| 1 + (from * to) % 50);
            assert_eq!(part.run(team).unwrap(), part.output);
            team.transport().stats().connections as usize
        })
    };
    assert_eq!(connections(20), [23; 24]);
    assert_eq!(connections(19), [NODE_SIZE - 1 + 5; 24]);
}

/// Ranks start the second halves in any order, and may be inside the barrier by then.
#[test]
fn several_may_be_under_way_beside_other_collectives() {
    for seed in 0..4 {
        on_team(Sim::new(seed), (2 * NODE_SIZE + seed as usize, 1), |team| {
            let len = |turn| move |from, to| [0, 5, 3000, 9000][(from + 2 * to + turn) % 4];
            let parts = [0, 1, 2].map(|turn| Part::new(team, len(turn)));
            let started = parts.each_ref().map(|part| {
                let buffers = [part.input.clone(), vec![0; part.output.len()]];
                let [send, recv] = buffers.map(Memory::from_vec);
                team.start_in(part.call(), &Placement::default(), Room::Apart(send, recv)).unwrap()
            });
            let mut plan = team.plan(parts[0].call(), &Placement::default(), 1).unwrap();
            team.barrier().unwrap();
            for (started, part) in started.into_iter().zip(&parts).rev() {
                let output = started.wait().unwrap().pop().unwrap();
                assert!(output.as_slice() == part.output, "seed {seed}");
            }
            plan.send_buf().unwrap().copy_from_slice(&parts[0].input);
            plan.start().and_then(|()| plan.wait()).unwrap();
            assert!(plan.recv_buf().unwrap() == parts[0].output, "seed {seed}");
        });
    }
}

#[test]
fn a_plan_whose_lengths_cannot_be_exchanged_gives_its_buffers_back() {
    Sim::new(0).run(2 * NODE_SIZE, |node| {
        let job = Job::start_simulated(node).unwrap();
        let size = 2 * NODE_SIZE;
        let shape = Shape { connections: 1, ..Shape::new(job.transport().rank(), size, NODE_SIZE) };
        let team = Team::shaped(job.transport(), Group::world(size), 0, shape);
        let part = Part::new(&team, |_, _| 8);
        job.transport().fail(&farside_transport::error!(Resource, "a fault of this test"));
        let [send, recv] = [&part.input, &part.output].map(|it| Memory::from_vec(it.clone()));
        let planned = team.plan_in(part.call(), &Placement::default(), Room::Apart(send, recv));
        let returned: Vec<Memory> = planned.err().unwrap().take_buffers().unwrap();
        assert!(returned.iter().map(Memory::as_slice).eq([&part.input[..], &part.output]));
    });
}

#[test]
fn a_rank_that_expects_another_length_gets_an_error() {
    let outcomes = on_team(Sim::new(0), (2 * NODE_SIZE, 1), |team| {
        let is_wrong = |from, to| (team.rank(), from, to) == (6, 1, 6);
        let part = Part::new(team, |from, to| 8 + usize::from(is_wrong(from, to)));
        part.run(team).map(|output| assert_eq!(output, part.output)).map_err(|it| it.kind())
    });
    assert_eq!(outcomes[6], Err(ErrorKind::Mismatch));
}
