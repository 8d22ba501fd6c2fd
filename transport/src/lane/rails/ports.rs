//! Which ports become a rank's rails.
//!
//! The first rails of all ranks must reach each other. Where a node's ports are on one network, any
//! will do, and a rank begins with its nearest. Where each is on a network of its own, every rank must
//! begin with the same one. Nothing that a port reports tells the two apart: separate InfiniBand
//! networks often keep one prefix, and separate IP subnets are often routed. So a datagram asks.

use crate::job::settings::RAILS_MAX;
use crate::lane::network::Rights;
use crate::lane::verbs::device::{Buffer, Completion, Depths, Device, GRH_LEN, Receives};
use crate::memory::mapping::Mapping;
use crate::{Host, Raw, Result};
use std::time::Duration;

/// How many datagrams must go astray before two ports count as apart, and how long each is waited for.
const TRIES: usize = 20;
const PAUSE: Duration = Duration::from_millis(2);

/// A node's fastest ports. They are numbered in an order that is alike on nodes that are cabled alike.
pub(crate) struct Ports {
    /// Those that this rank would like, the nearest first. There is at least one.
    pub wanted: Vec<usize>,
    pub open: Box<dyn FnMut(usize) -> Result<Box<dyn Device>>>,
    /// The bytes that the process may still pin, if there is a limit.
    pub memlock_left: fn() -> Option<u64>,
}

/// What a rank has found out about its node's cables. Its workers share that.
pub(crate) struct Wiring<'a> {
    host: &'a dyn Host,
    /// What tells its datagrams from those of other ranks, which may stray here.
    token: u64,
    is_one_network: Option<bool>,
}

impl<'a> Wiring<'a> {
    pub fn new(host: &'a dyn Host, token: u64) -> Self {
        Self { host, token, is_one_network: None }
    }

    /// The ports of the rails, in order, of which there are `most` at most.
    pub(super) fn choose(&mut self, ports: &mut Ports, most: Option<usize>) -> Vec<usize> {
        let (nearest, most) = (ports.wanted[0], most.unwrap_or(RAILS_MAX));
        // A wrong "no" costs only nearness.
        let ask = || reaches(ports, (nearest, 0), self.token, self.host).unwrap_or(false);
        if nearest == 0 || *self.is_one_network.get_or_insert_with(ask) {
            return ports.wanted.iter().copied().take(most).collect();
        }
        // A rail is paired with the peer's that has the same place, so none may be skipped.
        (0..=ports.wanted.iter().copied().fold(0, usize::max)).take(most).collect()
    }
}

/// Whether a datagram from one port arrives at another.
fn reaches(
    ports: &mut Ports,
    (from, to): (usize, usize),
    token: u64,
    host: &dyn Host,
) -> Result<bool> {
    let (token, mut arrived) = (token.to_ne_bytes(), [0; 8]);
    let memory = Mapping::private(2 * token.len() + GRH_LEN, "a datagram")?;
    // SAFETY: the devices are dropped before the memory, and only the receiver writes to it: to the
    // part that is read here when its receive has completed.
    unsafe {
        let mut open = |port, bytes: Raw| {
            let mut device = (ports.open)(port)?;
            let number =
                device.create_queues(Depths { completions: 2, receives: 1, datagrams: 1 })?;
            let keys = device.register(bytes, Rights::PRIVATE)?;
            Result::<_>::Ok((device, number, Buffer { bytes, key: Some(keys.local) }))
        };
        let (mut sender, _, outbox) = open(from, memory.bytes().take(token.len()))?;
        let (mut receiver, number, inbox) = open(to, memory.bytes().skip(token.len()))?;
        outbox.bytes.copy_from(Raw::of(&token));
        receiver.post_receive(Receives::Datagram, 0, inbox)?;
        let (mut done, mut has_left) = ([Completion::default()], true);
        for _ in 0..TRIES {
            if std::mem::take(&mut has_left) {
                sender.post_datagram(0, &receiver.port(), number, outbox)?;
            }
            let deadline = host.now() + PAUSE;
            while host.now() < deadline {
                host.yield_now();
                has_left |= sender.poll(&mut done)? > 0;
                if receiver.poll(&mut done)? > 0 {
                    Raw::of_mut(&mut arrived).copy_from(inbox.bytes.skip(GRH_LEN));
                    if done[0].status == 0 && arrived == token {
                        return Ok(true);
                    }
                    receiver.post_receive(Receives::Datagram, 0, inbox)?;
                }
            }
        }
    }
    Ok(false)
}
