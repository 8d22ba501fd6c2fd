//! A rank's life in its job, from start-up to the last barrier.

use crate::check::Releaser;
use crate::job::bootstrap::{self, Allgather, Bootstrap, Identity, Share};
use crate::job::census::Census;
use crate::job::fork::Precaution;
use crate::job::host::OsHost;
use crate::job::limits::suspect_descriptors;
use crate::job::settings::Settings;
use crate::job::threading::Threading;
use crate::job::topology::Cpus;
use crate::lane::Lanes;
use crate::lane::choice::open_network;
use crate::lane::further::open_further;
use crate::lane::rails::{Ports, Rails, Wiring};
use crate::lane::shm::ShmLane;
use crate::lane::shm::node::{Home, Node};
use crate::lane::verbs::{Budget, VerbsLane, find_ports};
use crate::worker::lock::BiasedLock;
use crate::worker::pool::Pool;
use crate::worker::{Core, Shared, agent};
use crate::{Host, Rank, Result, StallTimer, TaskHandle, Transport, Worker, error};
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

/// The most ranks that can share memory.
const NODE_MAX: usize = 1 << 16;

/// This process's part in a job.
///
/// Dropping it without [`Job::finish`] fails the job at once: peers get errors that name this rank.
pub struct Job {
    workers: Vec<Transport>,
    _precaution: Precaution,
    _releasers: Vec<TaskHandle<Releaser>>,
}

/// What the collective part of start-up yields.
struct Opened {
    me: Identity,
    /// The node and the lanes of each worker.
    lanes: Vec<(Arc<Node>, Lanes)>,
    crowded: bool,
    shares_cores: bool,
    node_size: usize,
    connections: usize,
    settings: Settings,
}

impl Opened {
    /// Opens the lanes of this process, as its environment says. Without `threading`, it has one worker.
    fn here(
        bootstrap: &mut dyn Bootstrap,
        host: OsHost,
        threading: Option<Threading>,
    ) -> Result<Self> {
        let (mut settings, warnings) = Settings::from_env()?;
        settings.workers = threading.map_or(Some(1), |_| settings.workers);
        let threading = threading.unwrap_or(Threading::Single);
        if bootstrap.rank() == 0 {
            warnings.iter().for_each(crate::error::warn);
        }
        Self::new(bootstrap, Arc::new(host), (&settings, threading), find_ports)
    }

    fn new(
        bootstrap: &mut dyn Bootstrap,
        host: Arc<dyn Host>,
        (settings, threading): (&Settings, Threading),
        mut find_ports: impl FnMut(&Settings, &[Cpus]) -> Result<Ports>,
    ) -> Result<Self> {
        let (rank, size) = (bootstrap.rank(), bootstrap.size());
        let nonce = RandomState::new().hash_one(rank);
        let home = Home::new(nonce)?;
        let census = Census::take(bootstrap, (settings, threading), nonce, home.address())?;
        let on_node = census.node.len();
        if on_node > NODE_MAX {
            return Err(error!(Resource, "a node holds at most {NODE_MAX} ranks, not {on_node}"));
        }
        let node = Arc::new(Node::new(home, rank, &census, settings, host)?);

        let budget = Budget::new(settings, on_node + census.apart.len());
        let mut wiring = Wiring::new(node.host(), nonce);
        let mut open_verbs = |worker| {
            Rails::open(
                find_ports(settings, &census.cpus)?,
                &mut wiring,
                settings,
                |device, settings| {
                    let lane = VerbsLane::open(device, rank, size, census.job, settings)?;
                    Ok(lane.of_worker(worker).sharing(&budget).spanning_hosts(census.spans_hosts))
                },
            )
        };
        let network = open_network(bootstrap, &census, settings, || open_verbs(0))
            .map_err(suspect_descriptors)?;
        let further = match &network {
            Some(first) => open_further(bootstrap, &census, settings, first, open_verbs)?
                .into_iter()
                .map(Some)
                .collect(),
            None => Vec::from_iter((1..census.workers).map(|_| None)),
        };
        let nodes = std::iter::once(node.clone())
            .chain((1..).map(|number| Arc::new(node.of_worker(number))));
        let lanes = std::iter::once(network).chain(further).zip(nodes).map(|(network, node)| {
            // SAFETY: each worker has its own node and mailbox, and this is their only lane.
            let shm = unsafe { ShmLane::new(node.clone()) };
            (node, Lanes { shm, network })
        });
        let me = Identity { job: census.job, rank, size };
        Ok(Self {
            me,
            lanes: lanes.collect(),
            crowded: census.crowded,
            shares_cores: census.shares_cores,
            node_size: census.node_size,
            connections: census.connections.unwrap_or(crate::usual_connections(census.node_size)),
            settings: settings.clone(),
        })
    }
}

impl Job {
    /// Joins the job that a launcher started, or starts a job of one rank. Collective.
    pub fn start() -> Result<Self> {
        Self::start_for(Threading::Unknown)
    }

    /// Like [`Job::start`], for a program that says whether it communicates on several threads at
    /// once.
    pub fn start_for(threading: Threading) -> Result<Self> {
        let host = OsHost::new();
        let mut bootstrap = bootstrap::from_env()?;
        Self::assemble(Opened::here(&mut *bootstrap, host, Some(threading))?, bootstrap)
    }

    /// Forms a job of processes that already have a way to talk, as `rank` of `size`. Collective.
    ///
    /// `allgather(mine, all)` must fill `all` with every rank's `mine`, in the order of ranks. It is
    /// called only within this call, on this thread, and equally often on all ranks: if one cannot
    /// start, all get an error. No launcher is spoken to, and no signal handler is changed.
    /// Each rank has one worker.
    pub fn start_with<E: Display>(
        rank: Rank,
        size: usize,
        mut allgather: impl FnMut(&[u8], &mut [u8]) -> Result<(), E>,
    ) -> Result<Self> {
        let mut bootstrap = Allgather::new(rank, size, |mine: &[u8], all: &mut [u8]| {
            allgather(mine, all)
                .map_err(|e| error!(Launcher, "the program's allgather failed: {e}"))
        })?;
        let opened = Opened::here(&mut bootstrap, OsHost::new(), None);
        let (opened, records) = bootstrap.conclude(opened)?;
        Self::assemble(opened, Box::new(records))
    }

    /// Joins a simulated job, whose ranks reach each other over verbs.
    #[cfg(feature = "sim")]
    pub fn start_simulated(mut node: crate::lane::sim::Node) -> Result<Self> {
        let transport = crate::job::settings::LaneChoice::Verbs;
        // The cache depends on the real kernel, and so would not follow from the seed.
        let settings = Settings {
            transport,
            spin: 40,
            pin_cache: 0,
            coll: node.coll,
            stripe_from: node.adapters.stripe_from,
            stall: Duration::ZERO,
            ..Settings::default()
        };
        let mut ports = Some(node.adapters.into_ports(node.device, node.control));
        let take_ports = |_: &_, _: &_| Ok(ports.take().expect("it has one worker"));
        let opened = Opened::new(
            &mut *node.bootstrap,
            node.host,
            (&settings, Threading::Single),
            take_ports,
        )?;
        Self::assemble(opened, node.bootstrap)
    }

    /// A job of one rank, whatever the environment says.
    #[cfg(test)]
    pub(crate) fn alone(settings: &Settings) -> Self {
        let mut bootstrap = Box::<bootstrap::Alone>::default();
        let opened = Opened::new(
            &mut *bootstrap,
            Arc::new(OsHost::new()),
            (settings, Threading::Single),
            find_ports,
        );
        Self::assemble(opened.unwrap(), bootstrap).unwrap()
    }

    fn assemble(
        Opened { me, lanes, crowded, shares_cores, node_size, connections, settings }: Opened,
        bootstrap: Box<dyn Bootstrap + Send>,
    ) -> Result<Self> {
        let (aborter, pool) = (bootstrap.aborter(), Arc::<Pool>::default());
        let assemble = |((node, lanes), share): ((Arc<Node>, Lanes), Share)| {
            let me = Identity { job: me.job.wrapping_add(node.worker() as u64), ..me };
            let worker = Worker::new(me, node.clone(), lanes, Box::new(share), &settings);
            Transport(Arc::new(Shared {
                outstanding: worker.state.outstanding.clone(),
                lock: BiasedLock::unowned(Core::new(worker, node.clone(), settings.stats)),
                node: node.clone(),
                pool: pool.clone(),
                reactor: Default::default(),
                number: node.worker(),
                job: me.job,
                rank: me.rank,
                size: me.size,
                node_size,
                connections,
                overrides: settings.coll,
                crowded: crowded || !node.host().is_parallel(),
                shares_cores,
                patience: Duration::from_micros(settings.spin),
                separate: settings.separate,
                chaotic: settings.chaos.is_some(),
                checking: settings.check,
            }))
        };
        let workers = Vec::from_iter(lanes.into_iter().zip(Share::all(bootstrap)).map(assemble));
        pool.fill(&workers, aborter);
        workers[0].0.lock.claim();
        let _releasers = workers.iter().filter_map(|it| Releaser::start(it, &settings)).collect();
        let in_child = workers.clone();
        let _precaution = Precaution::new(move || in_child.iter().for_each(|it| it.0.lock.shut()));
        let job = Self { workers, _precaution, _releasers };
        agent::start(&job.workers, settings.progress)?;
        Ok(job)
    }

    /// The handle on the first worker. It can outlive the job, and then gives errors.
    pub fn transport(&self) -> &Transport {
        &self.workers[0]
    }

    /// All of the rank's workers, by their numbers. Work goes to those that [`Transport::after`] gives.
    pub fn workers(&self) -> &[Transport] {
        &self.workers
    }

    /// Whether this process is the child of a fork. Ending the job or dropping it then does nothing.
    fn is_inherited(&self) -> bool {
        self.transport().0.lock.is_shut()
    }

    /// See [`Transport::abort`].
    pub fn abort(&self, code: i32) {
        self.transport().abort(code);
    }

    /// Ends the job in good order. Collective: until all ranks have called it, this one goes on
    /// serving them. A peer that waits for something that this rank never did gets an error.
    ///
    /// Before that it completes the collectives that it has started and dropped. If a peer never
    /// starts one of those, this is a stall: it cannot be told from a peer that is late.
    pub fn finish(self) -> Result<()> {
        if self.is_inherited() {
            return Ok(());
        }
        let is_idle = |core: &mut Core| Ok((core.tasks.detached == 0).then_some(()));
        for transport in &self.workers {
            transport.0.wait(&mut StallTimer::default(), Core::describe, is_idle)?;
            transport.drop_ended_tasks();
        }
        for transport in &self.workers {
            transport.wait(|worker| {
                worker.release_deferred(crate::Completion::Remote, |_| true)?;
                Ok(worker.leave()?.then_some(()))
            })?;
        }
        // One barrier shows that every rank has left on all its workers, which serve until then.
        let transport = self.transport();
        let (rank, size) = (transport.rank(), transport.size());
        for round in 0..size.next_power_of_two().ilog2() as u8 {
            let (to, from) = ((rank + (1 << round)) % size, (rank + size - (1 << round)) % size);
            let sent = transport.attempt(|worker| worker.bid_farewell(to, round))?;
            let what = |rank| {
                move |_: &mut Worker| {
                    format!("the end of the job, to which rank {rank} has not agreed")
                }
            };
            transport.wait_for(what(from), |e| Ok(e.has_farewell(from, round)?.then_some(())))?;
            transport
                .wait_for(what(to), |e| Ok((e.is_done(sent) || e.is_gone(to)?).then_some(())))?;
        }
        self.workers.iter().rev().try_for_each(|it| it.with(|worker| worker.finish()))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.is_inherited() {
            return;
        }
        let Shared { node, rank, .. } = &*self.transport().0;
        let fault = error!(PeerFailed(*rank), "rank {rank} gave up on the job");
        self.transport().0.fail_all(&fault);
        node.me().wake_agent();
        node.host().join_agent();
        self.workers.iter().for_each(Transport::drop_ended_tasks);
        let report = |transport: &Transport| {
            let report = transport.0.lock.enter().report();
            report.iter().for_each(|lines| error::say(lines));
            Ok(())
        };
        let _ = report(self.transport()).and_then(|()| self.transport().try_for_others(report));
    }
}
