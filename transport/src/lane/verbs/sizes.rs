//! How deep every queue is.
//!
//! Invariant: `receives + 2 * datagrams + requests + reserve <= completions`. Each posted piece of work
//! yields one completion at most, so the completion queue cannot overrun.

use super::device::{Capacity, Depths, Limits};
use super::wire::FRAME_MAX;
use crate::job::settings::Settings;

/// The completion queue holds the full send queues of this many connections. Further busy
/// connections share the room.
const BUSY_CONNECTIONS: u32 = 24;
/// So many peers can stop before they hold all of the completion queue.
const RESERVE_MAX: u32 = 512;

/// In a large job the receive queue grows to so many times its setting, and so many datagrams can wait.
const GROWTH: u32 = 4;
const DATAGRAMS: (u32, u32) = (64, 1024);
/// Neither happens unless a process may pin this much.
const ROOMY: usize = 64 << 20;

/// The full window in a job whose peers cannot all have a wider one.
const WINDOW_SHARED: u32 = 16;
/// The receives that a peer's credit returns can take.
const RETURNS: u32 = 2;
/// The most frames that a peer may send before it gets a credit back.
pub(super) const WINDOW_MAX: u16 = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub shared: Depths,
    /// The receive buffers at first, and how many are added at a time until that queue is full.
    pub receives: u32,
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
    /// Frames that one peer may send before it gets a credit back, while few others send.
    pub window: u16,
    /// Whether the job has more ranks than the first receive buffers have full windows for.
    pub is_shared: bool,
}

impl Sizes {
    /// The sizes for a job of `ranks`, or `None` if the device is too small for any.
    pub fn new(
        (limits, capacity): (&Limits, Capacity),
        settings: &Settings,
        ranks: usize,
    ) -> Option<Self> {
        let least = limits.send_depth.min(limits.recv_depth).min(limits.completions / 8);
        let reads = limits.initiator_reads.min(limits.responder_reads);
        if least == 0 || reads == 0 || limits.message < FRAME_MAX {
            return None;
        }
        let ranks = ranks.clamp(1, 1 << 24) as u32;
        let peers = if capacity.locked_memory >= ROOMY { ranks } else { 1 };
        let deepest = limits.recv_depth.min(limits.completions / 2);
        let first = settings.recv_depth.clamp(1, deepest);
        let steps = (peers * (WINDOW_SHARED + RETURNS)).div_ceil(first);
        let receives = first * steps.min(GROWTH).min(deepest / first);
        let datagrams = peers.clamp(DATAGRAMS.0, DATAGRAMS.1);
        let datagrams = datagrams.min(limits.send_depth).min(limits.completions / 8);
        let room = limits.completions - receives - 2 * datagrams;
        let reserve = ranks.min(RESERVE_MAX).min(room / 4);
        let room = room - reserve;
        let send_depth = settings.send_depth.clamp(1, limits.send_depth.min(room));
        let requests = send_depth.saturating_mul(ranks.min(BUSY_CONNECTIONS)).min(room);

        // In a small job every peer's window fits the receive queue, with its credit returns.
        let lag = (first / 64).min(4);
        let share = ((first - lag) / ranks).saturating_sub(RETURNS);
        let window = share.clamp(WINDOW_SHARED, WINDOW_MAX.into()).min(first.div_ceil(2)) as u16;

        let completions = receives + 2 * datagrams + requests + reserve;
        let shared = Depths { completions, receives, datagrams };
        Some(Self {
            shared,
            receives: first,
            send_depth,
            requests,
            reserve,
            lag: lag as usize,
            bounces: send_depth.clamp(4, 512),
            window,
            is_shared: share < window.into(),
        })
    }

    /// The widest window that so many `senders` can all have in so many `receives`, but at least 1.
    pub fn window_among(&self, senders: u32, receives: u32) -> u16 {
        let share = ((receives - self.lag as u32) / senders).saturating_sub(RETURNS);
        share.clamp(1, self.window.into()) as u16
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

    const fn pinning(locked_memory: usize) -> Capacity {
        Capacity { queue_pairs: 1 << 17, locked_memory }
    }

    #[test]
    fn sizes_fit_any_device_and_any_settings() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any = || random.u32(..) >> random.u32(..32);
        for _ in 0..10_000 {
            let (send_depth, recv_depth, completions) = (any().max(1), any().max(1), any().max(8));
            let limits = Limits { send_depth, recv_depth, completions, ..LARGE };
            let settings = Settings { send_depth: any(), recv_depth: any(), ..Settings::default() };
            let sizes =
                Sizes::new((&limits, pinning(any() as usize)), &settings, any() as usize).unwrap();
            let Depths { completions, receives, datagrams } = sizes.shared;
            assert!(receives + 2 * datagrams + sizes.requests + sizes.reserve <= completions);
            assert!(completions <= limits.completions);
            assert!((1..=limits.recv_depth).contains(&receives));
            assert!((1..=limits.send_depth).contains(&datagrams));
            assert!((1..=limits.send_depth.min(sizes.requests)).contains(&sizes.send_depth));
            assert!((1..=sizes.receives).contains(&sizes.window.into()));
            assert!(receives.is_multiple_of(sizes.receives));
        }
    }

    #[test]
    fn the_defaults_pin_under_4_mib_in_a_job_of_any_size_that_may_pin_little() {
        let sizes =
            Sizes::new((&LARGE, pinning(8 << 20)), &Settings::default(), 1_000_000).unwrap();
        let buffers = (sizes.shared.receives + sizes.bounces) as usize * FRAME_MAX;
        let completions = (sizes.shared.completions as usize + 1).next_power_of_two() * 64;
        assert!(buffers + completions < 7 << 19, "{buffers} + {completions}");
    }

    #[test]
    fn a_device_that_cannot_carry_a_frame_or_read_is_refused() {
        for limits in [Limits { message: 4096, ..LARGE }, Limits { initiator_reads: 0, ..LARGE }] {
            assert!(Sizes::new((&limits, pinning(0)), &Settings::default(), 2).is_none());
        }
    }
}
