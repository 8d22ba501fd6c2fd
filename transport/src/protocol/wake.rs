//! What a rank does when it has waited a while: wake those it waits for, and look for the dead.

use crate::lane::Route;
use crate::lane::network::Network;
use crate::lane::shm::node::Member;
use crate::{Attachment, Result, Worker};
use std::os::fd::OwnedFd;

/// How much waking peers may cost, by how long the wait has been.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Wake ranks of this node. Their mailboxes show whether that is needed.
    Node,
    /// Also wake silent ranks of other nodes, and check this node's processes.
    Network,
    /// Also probe the next connections with a read, which only a dead peer's NIC leaves unanswered,
    /// and check the launcher.
    Probe,
}

impl Worker<'_> {
    /// Says that a task cannot go on until the library of this region's owner acts.
    #[inline]
    pub fn want(&mut self, peer: &Attachment) {
        self.state.endpoints.want(peer.endpoint);
    }

    /// A number that changes when a peer that is waited for has been heard from.
    pub(crate) fn answers(&self) -> u64 {
        self.answers
    }

    /// Wakes the peers that are waited for. Returns whether a connection is still being made.
    pub(crate) fn wake_peers(&mut self, urgency: Urgency) -> bool {
        if self.state.closed.is_some() {
            return false;
        }
        self.try_wake_peers(urgency).unwrap_or_else(|fault| {
            self.fail(fault);
            false
        })
    }

    fn try_wake_peers(&mut self, urgency: Urgency) -> Result<bool> {
        let Self { lanes, pinning, state, bootstrap, stats, answers, .. } = self;
        if let Some(network) = &mut lanes.network {
            pinning.cache.sweep(network);
        }
        for endpoint in state.regions.holdouts() {
            state.endpoints.want(endpoint);
        }
        let wake_neighbour = |member: &Member| {
            if member.rank != state.me.rank && member.mailbox().needs_agent() {
                member.wake_agent();
            }
        };
        if std::mem::take(&mut state.messages.wants_anyone) {
            state.node.members().iter().for_each(wake_neighbour);
        }
        if urgency == Urgency::Probe {
            state.endpoints.sweep(|endpoint| match endpoint.route {
                Route::Network(channel) if !endpoint.gone => {
                    let network = lanes.network();
                    let before = network.stats().work_requests;
                    network.probe(channel, endpoint.completed)?;
                    stats.probes += network.stats().work_requests - before;
                    Ok(())
                }
                _ => Ok(()),
            })?;
        }
        state.endpoints.visit_awaited(|endpoint| {
            let is_heard = std::mem::take(&mut endpoint.heard);
            *answers += u64::from(is_heard);
            match endpoint.route {
                Route::Shm(member) => wake_neighbour(&state.node.members()[member]),
                Route::Network(_) if is_heard || endpoint.gone || urgency < Urgency::Network => {}
                Route::Network(channel) => lanes.network().wake(channel)?,
            }
            Ok(())
        })?;
        if urgency == Urgency::Probe {
            bootstrap.check()?;
        }
        if urgency >= Urgency::Network {
            state.node.check_lives()?;
        }
        let now = state.node.host().now();
        lanes.network.as_mut().map_or(Ok(false), |network| network.tick(now))
    }

    /// Asks the network for an event at the next wake-up, or with `everything` at any completion.
    pub(crate) fn arm(&mut self, everything: bool) {
        if let Some(Err(fault)) = self.lanes.network.as_mut().map(|network| network.arm(everything))
        {
            self.fail(fault);
        }
    }

    /// What turns readable when the network has an event for the agent.
    pub(crate) fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        self.lanes.network.as_ref().map_or(Ok(Vec::new()), Network::event_fds)
    }
}
