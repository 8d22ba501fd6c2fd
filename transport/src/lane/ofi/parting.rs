//! How the lane closes: it says goodbye to each peer, and waits for that peer's own.
//!
//! Closing discards what is still queued, and a peer may be waiting for its last acknowledgement.
//! Worse, the `ofi_rxm` of libfabric 1.17 to 2.4 uses a connection that it has freed if a message
//! arrives while the endpoint closes. So nothing follows a goodbye, and whoever gets one answers it at
//! once.

use super::lane::OfiLane;
use super::wire::Kind;
use crate::lane::network::{Channel, Network};
use std::time::{Duration, Instant};

/// How long a closing lane waits for peers that do not answer, and so may be dead or stopped.
const LINGER: Duration = Duration::from_millis(250);

impl OfiLane {
    pub(super) fn hear_goodbye(&mut self, channel: Channel) {
        self.peers[channel].said_goodbye = true;
        self.queue_control(channel, Kind::Goodbye);
        self.fail(channel, "it has closed the connection. See that rank's output");
    }

    /// Takes one step towards closing, and returns whether no more are needed.
    pub(super) fn part(&mut self) -> bool {
        (0..self.peers.len()).for_each(|channel| self.queue_control(channel, Kind::Goodbye));
        self.poll(&mut |_| {}).is_err() || self.peers.iter().all(|peer| peer.has_parted())
    }
}

impl Drop for OfiLane {
    fn drop(&mut self) {
        let deadline = Instant::now() + LINGER;
        while !self.part() && Instant::now() < deadline {
            std::thread::yield_now();
        }
    }
}
