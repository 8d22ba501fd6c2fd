//! A rank's life in its job, from start-up to the last barrier.

use crate::check::Releaser;
use crate::job::bootstrap::{self, Aborter, Allgather, Bootstrap, Identity};
use crate::job::census::Census;
use crate::job::fork::Precaution;
use crate::job::host::OsHost;
use crate::job::limits::suspect_descriptors;
use crate::job::settings::Settings;
use crate::job::topology::Cpus;
use crate::lane::Lanes;
use crate::lane::choice::open_network;
use crate::lane::shm::ShmLane;
use crate::lane::shm::node::{Home, Node};
use crate::lane::verbs::device::Device;
use crate::lane::verbs::{VerbsLane, open_device};
use crate::worker::agent::Agent;
use crate::worker::lock::BiasedLock;
use crate::worker::{Core, Shared};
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
    transport: Transport,
    aborter: Aborter,
    _precaution: Precaution,
    _releaser: Option<TaskHandle<Releaser>>,
}

/// What the collective part of start-up yields.
struct Opened {
    me: Identity,
    node: Arc<Node>,
    lanes: Lanes,
    crowded: bool,
    shares_cores: bool,
    node_size: usize,
    settings: Settings,
}

impl Opened {
    /// Opens the lanes of this process, as its environment says.
    fn here(bootstrap: &mut dyn Bootstrap, host: OsHost) -> Result<Self> {
        let (settings, warnings) = Settings::from_env()?;
        if bootstrap.rank() == 0 {
            warnings.iter().for_each(crate::error::warn);
        }
        let opened = Self::new(bootstrap, Arc::new(host), &settings, open_device)?;
        let caching = opened.lanes.network.is_some().then(|| crate::Caching::start(&settings));
        if let (Some(caching), 0) = (caching, bootstrap.rank()) {
            caching.warn_if_impossible();
        }
        Ok(opened)
    }

    fn new(
        bootstrap: &mut dyn Bootstrap,
        host: Arc<dyn Host>,
        settings: &Settings,
        open_device: impl FnOnce(&Settings, &[Cpus]) -> Result<Box<dyn Device>>,
    ) -> Result<Self> {
        let (rank, size) = (bootstrap.rank(), bootstrap.size());
        let nonce = RandomState::new().hash_one(rank);
        let home = Home::new(nonce)?;
        let census = Census::take(bootstrap, settings, nonce, home.address())?;
        let on_node = census.node.len();
        if on_node > NODE_MAX {
            return Err(error!(Resource, "a node holds at most {NODE_MAX} ranks, not {on_node}"));
        }
        let node = Arc::new(Node::new(home, rank, &census, settings, host)?);

        let open_verbs = || {
            let device = open_device(settings, &census.cpus)?;
            let lane = VerbsLane::open(device, rank, size, census.job, settings)?;
            Ok(lane.spanning_hosts(census.spans_hosts))
        };
        let network =
            open_network(bootstrap, &census, settings, open_verbs).map_err(suspect_descriptors)?;
        // SAFETY: the node is new, and this is its only lane.
        let lanes = Lanes { shm: unsafe { ShmLane::new(node.clone()) }, network };
        let me = Identity { job: census.job, rank, size };
        Ok(Self {
            me,
            node,
            lanes,
            crowded: census.crowded,
            shares_cores: census.shares_cores,
            node_size: census.node_size,
            settings: settings.clone(),
        })
    }
}

impl Job {
    /// Joins the job that a launcher started, or starts a job of one rank. Collective.
    pub fn start() -> Result<Self> {
        let host = OsHost::new();
        let mut bootstrap = bootstrap::from_env()?;
        Self::assemble(Opened::here(&mut *bootstrap, host)?, bootstrap)
    }

    /// Forms a job of processes that already have a way to talk, as `rank` of `size`. Collective.
    ///
    /// `allgather(mine, all)` must fill `all` with every rank's `mine`, in the order of ranks. It is
    /// called only within this call, on this thread, and equally often on all ranks: if one cannot
    /// start, all get an error. No launcher is spoken to, and no signal handler is changed.
    pub fn start_with<E: Display>(
        rank: Rank,
        size: usize,
        mut allgather: impl FnMut(&[u8], &mut [u8]) -> Result<(), E>,
    ) -> Result<Self> {
        let mut bootstrap = Allgather::new(rank, size, |mine: &[u8], all: &mut [u8]| {
            allgather(mine, all)
                .map_err(|e| error!(Launcher, "the program's allgather failed: {e}"))
        })?;
        let opened = Opened::here(&mut bootstrap, OsHost::new());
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
            stall: Duration::ZERO,
            ..Settings::default()
        };
        let opened =
            Opened::new(&mut *node.bootstrap, node.host, &settings, |_, _| Ok(node.device))?;
        Self::assemble(opened, node.bootstrap)
    }

    /// A job of one rank, whatever the environment says.
    #[cfg(test)]
    pub(crate) fn alone(settings: &Settings) -> Self {
        let mut bootstrap = Box::<bootstrap::Alone>::default();
        let opened = Opened::new(&mut *bootstrap, Arc::new(OsHost::new()), settings, open_device);
        Self::assemble(opened.unwrap(), bootstrap).unwrap()
    }

    fn assemble(
        Opened { me, node, lanes, crowded, shares_cores, node_size, settings }: Opened,
        bootstrap: Box<dyn Bootstrap + Send>,
    ) -> Result<Self> {
        let (rank, size, host) = (me.rank, me.size, node.host());
        let aborter = bootstrap.aborter();
        let worker = Worker::new(me, node.clone(), lanes, bootstrap, &settings);
        let events = worker.event_fds()?;
        let transport = Transport(Arc::new(Shared {
            outstanding: worker.state.outstanding.clone(),
            lock: BiasedLock::new(Core::new(worker, node.clone(), settings.stats)),
            node: node.clone(),
            rank,
            size,
            node_size,
            overrides: settings.coll,
            crowded: crowded || !host.is_parallel(),
            shares_cores,
            patience: Duration::from_micros(settings.spin),
            separate: settings.separate,
            chaotic: settings.chaos.is_some(),
            checking: settings.check,
        }));
        let in_child = transport.clone();
        let _precaution = Precaution::new(move || in_child.0.lock.shut());
        let _releaser = Releaser::start(&transport, &settings);
        let job = Self { transport, aborter, _precaution, _releaser };
        let mut agent = Agent::new(job.transport.0.clone(), settings.progress);
        host.start_agent(events, Box::new(move || agent.round()))?;
        Ok(job)
    }

    /// The way to the job's other ranks. It can outlive the job, and then gives errors.
    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Whether this process is the child of a fork. Ending the job or dropping it then does nothing.
    fn is_inherited(&self) -> bool {
        self.transport.0.lock.is_shut()
    }

    /// Fails the job, and asks its launcher to end every rank and exit with `code`. The caller
    /// should exit next; the launcher may not wait for that.
    ///
    /// From a callback or a signal handler that has interrupted the library, it tells only the
    /// launcher. Peers then find out from the exit.
    pub fn abort(&self, code: i32) {
        if self.is_inherited() {
            return;
        }
        // The launcher hears first, so that it reports `code` and not a peer's failure.
        (self.aborter)(code);
        if !self.transport.0.lock.is_held_here() {
            let rank = self.transport.rank();
            let fault = error!(PeerFailed(rank), "rank {rank} aborted the job with code {code}");
            self.transport.with(|worker| worker.fail(fault));
        }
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
        let transport = &self.transport;
        let (rank, size) = (transport.rank(), transport.size());
        let is_idle = |core: &mut Core| Ok((core.tasks.detached == 0).then_some(()));
        transport.0.wait(&mut StallTimer::default(), Core::describe, is_idle)?;
        transport.drop_ended_tasks();
        transport.wait(|worker| {
            worker.release_deferred(crate::Completion::Remote, |_| true)?;
            Ok(worker.leave()?.then_some(()))
        })?;
        for round in 0..size.next_power_of_two().ilog2() as u8 {
            let (to, from) = ((rank + (1 << round)) % size, (rank + size - (1 << round)) % size);
            let sent = transport.with(|worker| worker.bid_farewell(to, round))?;
            let what = |rank| {
                move |_: &mut Worker| {
                    format!("the end of the job, to which rank {rank} has not agreed")
                }
            };
            transport.wait_for(what(from), |e| Ok(e.has_farewell(from, round)?.then_some(())))?;
            transport
                .wait_for(what(to), |e| Ok((e.is_done(sent) || e.is_gone(to)?).then_some(())))?;
        }
        transport.with(|worker| worker.finish())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.is_inherited() {
            return;
        }
        let Shared { node, rank, .. } = &*self.transport.0;
        let fault = error!(PeerFailed(*rank), "rank {rank} gave up on the job");
        self.transport.with(|worker| worker.fail(fault));
        node.me().wake_agent();
        node.host().join_agent();
        self.transport.drop_ended_tasks();
        let report = self.transport.0.lock.enter().report();
        report.iter().for_each(|lines| error::say(lines));
    }
}
