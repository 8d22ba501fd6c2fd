//! One rank of a job of 2^20, on the simulated device. Only that rank's partners exist beside it.

use farside_collectives::algorithms::{Shape, Side};
use farside_collectives::schedule::{Action, Step};
use farside_collectives::{Call, Collective, Placement, Plan, Reducer, Team};
use farside_datatype::{Element, Op};
use farside_transport::bootstrap::Bootstrap;
use farside_transport::sim::{Node, Sim};
use farside_transport::{Job, Rank, Result};
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

pub const SIZE: usize = 1 << 20;

/// The rank that is watched. It is the broadcast's root, which has the most edges.
const WATCHED: Rank = 777_777;

/// A launcher that makes a few simulated ranks a part of a large job. Any other rank seems to be
/// where rank 0 is, and so never answers.
pub struct Part {
    inner: Box<dyn Bootstrap + Send>,
    /// The job ranks that exist. The first is 0.
    ranks: Vec<Rank>,
    size: usize,
}

impl Part {
    pub fn join(node: Node, ranks: &[Rank], size: usize) -> Job {
        let bootstrap = Box::new(Self { inner: node.bootstrap, ranks: ranks.into(), size });
        Job::start_simulated(Node { bootstrap, ..node }).unwrap()
    }
}

impl Bootstrap for Part {
    fn rank(&self) -> Rank {
        self.ranks[self.inner.rank()]
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        Ok(Some(vec![self.rank()]))
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.inner.publish(name, record)
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        self.inner.lookup(name, self.ranks.iter().position(|&it| it == rank).unwrap_or(0))
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Planned {
    Barrier,
    /// Of 8 bytes.
    Broadcast,
    /// Of one double.
    Allreduce,
    /// Six faces of 8 KiB, on a torus of 64 × 128 × 128.
    Halo,
}

impl Planned {
    pub const ALL: [Self; 4] = [Self::Barrier, Self::Broadcast, Self::Allreduce, Self::Halo];

    fn with<T>(self, rank: Rank, work: impl Fn(Call<'_>) -> T) -> T {
        let sum = Reducer::Builtin(Element::F64, Op::Sum);
        work(match self {
            Self::Barrier => Collective::Barrier.into(),
            Self::Broadcast => Collective::Broadcast { root: WATCHED, bytes: 8 }.into(),
            Self::Allreduce => {
                let collective = Collective::Allreduce { count: 1, of: sum.operands() };
                Call { collective, in_place: false, reducer: Some(sum) }
            }
            Self::Halo => return work(Collective::Exchange(&faces(rank)).into()),
        })
    }

    pub fn partners(self) -> BTreeSet<Rank> {
        let shape = Shape::new(WATCHED, SIZE, 1);
        let schedule = self.with(WATCHED, |call| call.collective.schedule(shape, false).unwrap());
        let peer = |step: &Step| match step.action {
            Action::Send { to, .. } => Some(to.rank),
            Action::Recv { from, .. } | Action::Fold { from, .. } => Some(from.rank),
            Action::Copy { .. } | Action::Combine { .. } => None,
        };
        schedule.steps.iter().filter_map(peer).collect()
    }

    /// Calls `watch` with a function that creates the plan, once the partners have connected and sent
    /// their descriptions. The watched rank thus does all its own work, and waits for nobody.
    pub fn watch<T: Send>(self, seed: u64, watch: impl Fn(&dyn Fn() -> Plan) -> T + Sync) -> T {
        let ranks = Vec::from_iter([0, WATCHED].into_iter().chain(self.partners()));
        let controls = Mutex::new(Vec::new());
        let mut outcomes = Sim::new(seed).gentle().run(ranks.len(), |node| {
            let control = node.control.clone();
            controls.lock().unwrap().push(control.clone());
            let job = Part::join(node, &ranks, SIZE);
            let (transport, team) = (job.transport(), Team::world(job.transport().clone()));
            let plan = || self.with(team.rank(), |call| team.plan(call, &Placement::default(), 1));
            if team.rank() != WATCHED {
                // Most wait for ranks that do not exist, until they are killed.
                let _plan = (team.rank() != 0).then(plan);
                transport.wait(|_| Ok(None::<()>)).unwrap_err();
                return None;
            }
            for _ in 0..200 {
                control.compute(Duration::from_micros(100));
                transport.test(|_| Ok(false)).unwrap();
            }
            let outcome = watch(&|| plan().unwrap());
            assert_eq!(transport.stats().connections as usize, ranks.len() - 2);
            std::mem::take(&mut *controls.lock().unwrap()).iter().for_each(|it| it.kill());
            Some(outcome)
        });
        outcomes.swap_remove(1).unwrap()
    }
}

fn faces(rank: Rank) -> [Side; 6] {
    std::array::from_fn(|side| {
        let (stride, len) = [(1, 128), (128, 128), (128 * 128, 64)][side / 2];
        let at = rank / stride % len;
        let peer = Some(rank - at * stride + (at + [len - 1, 1][side % 2]) % len * stride);
        let (send_tag, recv_tag) = (side as u32, side as u32 ^ 1);
        Side { to: peer, from: peer, send_len: 8 << 10, recv_len: 8 << 10, send_tag, recv_tag }
    })
}
