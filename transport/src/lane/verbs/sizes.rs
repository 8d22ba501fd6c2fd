//! How deep every queue is.
//!
//! Invariant: `receives + 2 * datagrams + requests + reserve <= completions`. Each posted piece of work
//! yields one completion at most, so the completion queue cannot overrun.

use super::device::{Depths, Limits};
use super::wire::FRAME_MAX;
use crate::job::settings::Settings;

/// The completion queue holds the full send queues of this many connections. Further busy
/// connections share the room.
const BUSY_CONNECTIONS: usize = 24;
/// So many peers can stop before they hold all of the completion queue.
const RESERVE_MAX: usize = 512;

/// The most frames that a peer may send before it gets a credit back.
pub(super) const WINDOW_MAX: u16 = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub shared: Depths,
    /// The slots of each connection's send queue.
    pub send_depth: u32,
    /// Requests that all connections together may have outstanding.
    pub requests: u32,
    /// Room past those, so that each connection can have one whatever the others hold.
    pub reserve: u32,
    /// How many emptied receive buffers may wait for the next poll before they are posted again.
    pub lag: usize,
    /// Bounce buffers, for all connections together.
    pub bounces: u32,
    /// Frames that one peer may send before it gets a credit back.
    pub window: u16,
}

impl Sizes {
    /// The sizes for a job of `ranks`, or `None` if the device is too small for any.
    pub fn new(limits: &Limits, settings: &Settings, ranks: usize) -> Option<Self> {
        let least = limits.send_depth.min(limits.recv_depth).min(limits.completions / 8);
        let reads = limits.initiator_reads.min(limits.responder_reads);
        if least == 0 || reads == 0 || limits.message < FRAME_MAX {
            return None;
        }
        let receives = settings.recv_depth.clamp(1, limits.recv_depth.min(limits.completions / 2));
        let datagrams = limits.send_depth.min(limits.completions / 8).min(64);
        let room = limits.completions - receives - 2 * datagrams;
        let reserve = (ranks.min(RESERVE_MAX) as u32).min(room / 4);
        let room = room - reserve;
        let send_depth = settings.send_depth.clamp(1, limits.send_depth.min(room));
        let requests = send_depth.saturating_mul(ranks.clamp(1, BUSY_CONNECTIONS) as u32).min(room);

        // In a small job every peer's window fits the receive queue, with its two credit returns.
        // In a large one few peers send at a time, and if more do, their devices retry.
        let lag = (receives as usize / 64).min(4);
        let share = ((receives as usize - lag) / ranks.max(1)).saturating_sub(2);
        let window = share.clamp(16, WINDOW_MAX.into()).min(receives.div_ceil(2) as usize) as u16;

        let completions = receives + 2 * datagrams + requests + reserve;
        let shared = Depths { completions, receives, datagrams };
        Some(Self {
            shared,
            send_depth,
            requests,
            reserve,
            lag,
            bounces: send_depth.clamp(4, 512),
            window,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: Limits = Limits {
        message: 1 << 30,
        pieces: 30,
        read_pieces: 30,
        retries_well: true,
        send_depth: 1 << 15,
        recv_depth: 1 << 15,
        completions: 1 << 22,
        initiator_reads: 16,
        responder_reads: 16,
        atomics: true,
    };

    #[test]
    fn sizes_fit_any_device_and_any_settings() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any = || random.u32(..) >> random.u32(..32);
        for _ in 0..10_000 {
            let (send_depth, recv_depth, completions) = (any().max(1), any().max(1), any().max(8));
            let limits = Limits { send_depth, recv_depth, completions, ..LARGE };
            let settings = Settings { send_depth: any(), recv_depth: any(), ..Settings::default() };
            let sizes = Sizes::new(&limits, &settings, any() as usize).unwrap();
            let Depths { completions, receives, datagrams } = sizes.shared;
            assert!(receives + 2 * datagrams + sizes.requests + sizes.reserve <= completions);
            assert!(completions <= limits.completions);
            assert!((1..=limits.recv_depth).contains(&receives));
            assert!((1..=limits.send_depth).contains(&datagrams));
            assert!((1..=limits.send_depth.min(sizes.requests)).contains(&sizes.send_depth));
            assert!((1..=receives).contains(&sizes.window.into()));
        }
    }

    #[test]
    fn the_defaults_pin_under_4_mib_in_a_job_of_any_size() {
        let sizes = Sizes::new(&LARGE, &Settings::default(), 1_000_000).unwrap();
        let buffers = (sizes.shared.receives + sizes.bounces) as usize * FRAME_MAX;
        let completions = (sizes.shared.completions as usize + 1).next_power_of_two() * 64;
        assert!(buffers + completions < 7 << 19, "{buffers} + {completions}");
    }

    #[test]
    fn a_device_that_cannot_carry_a_frame_or_read_is_refused() {
        for limits in [Limits { message: 4096, ..LARGE }, Limits { initiator_reads: 0, ..LARGE }] {
            assert!(Sizes::new(&limits, &Settings::default(), 2).is_none());
        }
    }
}
