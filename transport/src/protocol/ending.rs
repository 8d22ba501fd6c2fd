//! How a worker closes: together with the whole job, or alone after a fault.

use super::Worker;
use crate::endpoint::Ticket;
use crate::job::bootstrap::Identity;
use crate::lane::Route;
use crate::lane::network::{Event, Network};
use crate::lane::shm::mailbox::{Fate, sleeper};
use crate::protocol::am::Am;
use crate::{Error, Host, Rank, Raw, Result, error};
use std::time::Duration;

/// How long a closing rank tries to tell its network peers. Those that miss it find out by probing.
const LAST_WORDS: Duration = Duration::from_millis(100);

/// How long it waits for a neighbour's copy to its heap, which never ends if that neighbour was
/// killed meanwhile. After that, its exposed heap memory is never freed.
const LAST_VISIT: Duration = Duration::from_secs(2);

/// The polls that give them time to leave, even if nobody is waited for.
const LEAST_POLLS: usize = 32;

/// The numbers of the polls that last words may take.
fn last_polls(host: &dyn Host) -> impl Iterator<Item = usize> {
    let deadline = host.now() + LAST_WORDS;
    // Under a simulator, no peer runs meanwhile, and polls with nothing in flight take almost no time.
    let polls = if host.is_parallel() { usize::MAX } else { 1000 };
    (1..=polls).take_while(move |_| host.now() < deadline)
}

impl Worker<'_> {
    /// Tells every peer, now and when it connects, not to wait for this rank's program.
    ///
    /// A sender that hears it takes its message back. So this does nothing, and returns false,
    /// while a message is moving; and no posted receive matches one afterwards.
    pub(crate) fn leave(&mut self) -> Result<bool> {
        self.check()?;
        if self.state.messages.is_moving() {
            return Ok(false);
        }
        self.state.messages.stop_matching();
        self.state.revoke_all();
        self.state.attachments.return_all(&mut self.state.endpoints);
        for endpoint in self.state.endpoints.ids() {
            self.state.endpoints.tell(endpoint, Am::Left);
        }
        self.state.leaving = true;
        self.pump();
        Ok(true)
    }

    /// Says whether a thread of the program may send while another waits, as is first assumed. If
    /// not, a wait for any rank fails once all others have left, whatever threads the process has.
    pub fn set_threaded(&mut self, threaded: bool) {
        self.state.threaded = threaded;
    }

    /// Another rank, if all others have left, no other thread of this one can send, and nothing
    /// from this one is still to be read.
    ///
    /// A rank tells only those that it is connected to. So once any has left, this connects to the
    /// others in turn, as far as the first that has not.
    pub(crate) fn last_to_leave(&mut self) -> Option<Rank> {
        let Identity { rank, size, .. } = self.state.me;
        while self.state.any_left && self.state.departed + 1 < size {
            let endpoint = self.endpoint_to((rank + self.state.departed + 1) % size).ok()?;
            self.state.endpoints[endpoint].left.then(|| self.state.departed += 1)?;
        }
        let departed = self.state.departed;
        let has_company = || self.state.threaded && self.state.node.host().has_other_threads();
        (departed > 0 && !self.lanes.shm.has_frame() && !has_company())
            .then_some((rank + departed) % size)
    }

    /// Sends one round of the last barrier.
    pub(crate) fn bid_farewell(&mut self, to: Rank, round: u8) -> Result<Ticket> {
        let endpoint = self.endpoint_to(to)?;
        Ok(self.state.endpoints.tell_last(endpoint, Am::Farewell(round)))
    }

    /// Whether that round has come from `peer`.
    pub(crate) fn has_farewell(&mut self, peer: Rank, round: u8) -> Result<bool> {
        let endpoint = self.endpoint_to(peer)?;
        let arrived =
            self.state.farewells & 1 << round != 0 || self.state.endpoints[endpoint].finished;
        if !arrived && self.is_gone(peer)? {
            return Err(
                self.fail(error!(PeerFailed(peer), "rank {peer} died as the job was ending"))
            );
        }
        Ok(arrived)
    }

    /// Whether the connection to `peer` has broken since this rank left.
    pub(crate) fn is_gone(&mut self, peer: Rank) -> Result<bool> {
        let endpoint = self.endpoint_to(peer)?;
        Ok(self.state.endpoints[endpoint].gone)
    }

    /// Closes after the last barrier.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.check()?;
        for endpoint in self.state.endpoints.ids() {
            self.state.endpoints[endpoint].left = true;
        }
        // A peer may still be opening or closing a connection to this rank, and have no other to spare.
        if let Some(network) = &mut self.lanes.network {
            let _ =
                last_polls(self.state.node.host()).find(|_| !matches!(network.depart(), Ok(false)));
        }
        self.close(
            Fate::Finished,
            error!(Ended, "the job has ended, so nothing can be sent in it"),
        );
        self.bootstrap.finish()
    }

    /// Closes because of `fault`, unless it has closed already. Returns what calls will now give.
    #[cold]
    pub fn fail(&mut self, fault: Error) -> Error {
        if let Err(earlier) = self.check() {
            return earlier;
        }
        self.bootstrap.own_up();
        // Before any connection breaks, so that this machine's ranks blame the same one.
        let (fault, culprit) = self.state.node.fail(fault);
        let _ = self.tell_network(culprit); // the lane itself may be what failed
        self.close(Fate::Failed(culprit), fault.clone());
        self.state.node.me().wake_agent(); // which fails the other workers
        fault
    }

    fn tell_network(&mut self, culprit: Rank) -> Result<()> {
        let Self { lanes, state, .. } = self;
        let Some(network) = &mut lanes.network else { return Ok(()) };
        let endpoints = state.endpoints.ids().map(|id| &state.endpoints[id]);
        // The culprit is among them, since it may only be cut off from one rank.
        let mut untold: Vec<_> = endpoints
            .filter(|endpoint| !endpoint.gone)
            .filter_map(|endpoint| match endpoint.route {
                Route::Network(channel) => Some((channel, false)),
                Route::Shm(_) => None,
            })
            .collect();
        let (head, host) = (Am::Failed(culprit).encode(), state.node.host());
        for poll in last_polls(host) {
            if poll.is_power_of_two() {
                untold.iter().for_each(|&(channel, _)| network.warn(channel, culprit));
            }
            for (channel, sent) in untold.iter_mut().filter(|(_, sent)| !sent) {
                // SAFETY: there is no body.
                *sent =
                    unsafe { network.send(*channel, head.bytes(), Raw::EMPTY, Some(u64::MAX)) }?;
            }
            network.poll(&mut |event| {
                if let Event::Completed { channel, serial: u64::MAX }
                | Event::Broken { channel, .. } = event
                {
                    untold.retain(|&(other, _)| other != channel);
                }
            })?;
            if poll >= LEAST_POLLS && untold.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Afterwards no lane touches any memory, and no attachment works.
    fn close(&mut self, fate: Fate, error: Error) {
        self.state.closed = Some(error);
        self.state.node.shared_file().keep_pages();
        self.state.node.arena().close();
        if let Some(network) = self.lanes.network.take() {
            network.count(&mut self.stats);
            self.closed_network = Some((network.name(), network.stats()));
        }
        self.state.endpoints.clear();
        self.state.outstanding.set(true); // so that flushes come for the error
        self.state.attachments.clear();
        let node = &self.state.node;
        let (mailbox, host) = (node.me().mailbox(), node.host());
        mailbox.set_fate(fate);
        (0..node.members().len()).for_each(|member| node.alert(member, sleeper::WAITER));
        let deadline = host.now() + LAST_VISIT;
        while mailbox.has_visitors() && host.now() < deadline {
            host.yield_now();
        }
        self.settle_regions();
    }
}
