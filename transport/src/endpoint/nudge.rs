//! What a rank does when it has waited a while: wake those it waits for, and look for the dead.

use super::ending::peer_failed;
use super::{Attachment, Endpoint};
use crate::lane::Route;
use crate::lane::network::Network;
use crate::{Result, error};
use std::os::fd::OwnedFd;
use std::time::Duration;

/// How much a nudge may cost, by how long the wait has been.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Ring ranks of this node. Their mailboxes show whether that is needed.
    Node,
    /// Also ring silent ranks of other nodes, and check this node's processes.
    Network,
    /// Also probe every connection with a read, which only a dead peer's NIC leaves unanswered.
    Probe,
}

impl Endpoint {
    /// Says that a task cannot go on until the library of this region's owner acts.
    #[inline]
    pub fn want(&mut self, peer: &Attachment) {
        self.state.links[peer.link].wanted = true;
    }

    /// Returns whether a connection is still being made.
    pub(crate) fn nudge(&mut self, urgency: Urgency) -> bool {
        if self.state.closed.is_some() {
            return false;
        }
        self.try_nudge(urgency).unwrap_or_else(|fault| {
            self.fail(fault);
            false
        })
    }

    fn try_nudge(&mut self, urgency: Urgency) -> Result<bool> {
        let Self { lanes, pinning, state, .. } = self;
        if let Some(network) = &mut lanes.network {
            pinning.cache.sweep(network);
        }
        for link in state.regions.holdouts() {
            state.links[link].wanted = true;
        }
        let anyone = std::mem::take(&mut state.messages.wants_anyone);
        for id in state.links.ids() {
            let link = &mut state.links[id];
            let wanted = std::mem::take(&mut link.wanted) || link.is_held_up();
            let silent = !std::mem::take(&mut link.heard);
            match link.route {
                Route::Shm(member) if (wanted || anyone) && link.rank != state.me.rank => {
                    let member = &state.node.members()[member];
                    if member.mailbox().needs_agent() {
                        member.ring();
                    }
                }
                Route::Network(channel) if silent && !link.gone => {
                    if wanted && urgency >= Urgency::Network {
                        lanes.network().ring(channel)?;
                    }
                    if urgency == Urgency::Probe {
                        lanes.network().flush(channel, link.completed)?;
                    }
                }
                _ => {}
            }
        }
        if urgency >= Urgency::Network {
            match state.node.casualty() {
                Some((rank, true)) => {
                    return Err(error!(
                        PeerFailed(rank),
                        "rank {rank} died: its process ended before the job did. See its output"
                    ));
                }
                Some((rank, false)) => return Err(peer_failed(rank)),
                None => {}
            }
        }
        let now: Duration = state.node.host().now();
        lanes.network.as_mut().map_or(Ok(false), |network| network.tick(now))
    }

    /// Asks the network for an event at the next ring, or with `everything` at any completion.
    pub(crate) fn arm(&mut self, everything: bool) {
        if let Some(Err(fault)) = self.lanes.network.as_mut().map(|network| network.arm(everything))
        {
            self.fail(fault);
        }
    }

    /// What the agent sleeps on.
    pub(crate) fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        let mut fds = self.lanes.network.as_ref().map_or(Ok(Vec::new()), Network::event_fds)?;
        fds.push(self.state.node.bell()?);
        Ok(fds)
    }
}
