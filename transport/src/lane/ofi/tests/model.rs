//! A provider that takes every liberty that its [`Profile`] leaves it, and insists on every rule.
//!
//! Requests start, land and complete in a seeded random order, and some are refused.

use crate::Raw;
use crate::lane::ofi::sys::*;
use fastrand::Rng;
use std::collections::VecDeque;
use std::ffi::c_int;

#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    pub mr_mode: c_int,
    /// Whether sends and reads follow earlier writes.
    pub is_ordered: bool,
    pub crosses_nodes: bool,
    /// Whether it also offers an interface that has no address, and cannot be opened.
    pub has_a_phantom: bool,
    /// Whether it is called `cxi`, and ignores descriptors until it is told otherwise.
    pub is_cxi: bool,
    pub seed: u64,
}

pub const MESSAGE: usize = 20_000;
pub const INJECT: usize = 32;
pub const DEPTH: usize = 24;

pub struct Region {
    pub node: usize,
    pub memory: Raw,
    pub access: u64,
    pub key: u64,
    pub is_bound: bool,
    pub is_enabled: bool,
}

#[derive(Default)]
pub struct Node {
    pub receives: VecDeque<(Raw, Opaque)>,
    /// The context, and the length or else `None` for a failure.
    pub completions: VecDeque<(Opaque, Option<usize>)>,
    pub is_dead: bool,
    /// Whether the next receive fails, with no sign of that at the sender.
    pub loses_next: bool,
}

pub struct Flight {
    /// `FI_SEND`, `FI_WRITE` or `FI_READ`.
    pub verb: u64,
    pub from: usize,
    pub to: usize,
    pub local: Raw,
    pub remote: Option<fi_rma_iov>,
    pub flags: u64,
    pub context: Opaque,
    /// The source, once it has been fetched.
    pub data: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Model {
    pub profile: Profile,
    pub random: Rng,
    pub nodes: Vec<Node>,
    /// By descriptor, less one.
    pub regions: Vec<Option<Region>>,
    flights: Vec<Flight>,
    pub heeds_descriptors: bool,
    /// The requests for which it has had to pin memory.
    pub pins: usize,
}

fn fetch(bytes: Raw) -> Vec<u8> {
    // SAFETY: the lane keeps a request's memory valid, which is what these tests rely on.
    unsafe { std::slice::from_raw_parts(bytes.ptr(), bytes.len()) }.to_vec()
}

fn store(bytes: Raw, data: &[u8]) {
    // SAFETY: the lane leaves a request's context and target writable until it completes, and
    // memory that peers may write for as long as it is registered.
    unsafe { bytes.copy_from(Raw::of(data)) };
}

impl Model {
    pub fn new(profile: Profile) -> Self {
        Self { profile, random: Rng::with_seed(profile.seed), ..Self::default() }
    }

    pub fn demands(&self, mr_mode: c_int) -> bool {
        self.profile.mr_mode & mr_mode != 0
    }

    /// Checks a request's local memory, and takes over its context. Returns false to refuse it.
    pub fn admit(&mut self, verb: u64, bytes: Raw, descriptor: Opaque, context: Opaque) -> bool {
        assert!(bytes.len() <= MESSAGE);
        if self.demands(FI_MR_LOCAL) || !descriptor.is_null() {
            let region = self.regions[descriptor.addr() - 1].as_ref().expect("it is registered");
            let offset = bytes.ptr().addr() - region.memory.ptr().addr();
            assert!(region.is_enabled && region.access & verb != 0);
            assert!(region.memory.get(offset, bytes.len()).is_some());
        }
        let is_copied = verb == FI_WRITE && bytes.len() <= INJECT;
        self.pins += usize::from(!is_copied && (descriptor.is_null() || !self.heeds_descriptors));
        store(Raw::new(context.cast(), 64), &[0xa5; 64]);
        self.random.u8(..8) != 0
    }

    /// Returns false to refuse it.
    pub fn launch(&mut self, mut flight: Flight) -> bool {
        if self.nodes[flight.to].is_dead {
            return false;
        }
        if flight.flags & FI_INJECT != 0 {
            assert!(flight.local.len() <= INJECT);
            flight.data = Some(fetch(flight.local));
        }
        self.flights.push(flight);
        true
    }

    /// The target's bytes, if the request may reach them.
    fn resolve(&self, node: usize, iov: fi_rma_iov, access: u64) -> Option<Raw> {
        let mut regions = self.regions.iter().flatten();
        let region = regions.find(|it| it.node == node && it.key == iov.key && it.is_enabled)?;
        let base = if self.demands(FI_MR_VIRT_ADDR) { region.memory.address() } else { 0 };
        let bytes = region.memory.get(iov.addr.checked_sub(base)? as usize, iov.len);
        bytes.filter(|_| region.access & access != 0)
    }

    /// Advances one request, if it may.
    pub fn step(&mut self) {
        let Some(at) = self.random.choice(0..self.flights.len()) else { return };
        let Flight { verb, from, to, local, remote, flags, context, .. } = self.flights[at];
        let follows = |it: &Flight| (it.verb, it.from, it.to) == (FI_WRITE, from, to);
        if self.profile.is_ordered && verb != FI_WRITE && self.flights[..at].iter().any(follows) {
            return;
        }
        let access = if verb == FI_READ { FI_REMOTE_READ } else { FI_REMOTE_WRITE };
        let target = remote.map(|iov| self.resolve(to, iov, access));
        let fails = self.nodes[to].is_dead || matches!(target, Some(None));
        let flight = &mut self.flights[at];
        if self.nodes[from].is_dead {
            return drop(self.flights.remove(at));
        } else if fails {
        } else if verb == FI_READ {
            store(local, &fetch(target.flatten().unwrap()));
        } else if flight.data.is_none() {
            flight.data = Some(fetch(local));
            if flags & FI_DELIVERY_COMPLETE == 0 {
                flight.context = std::ptr::null_mut();
                self.nodes[from].completions.push_back((context, Some(0)));
            }
            return;
        } else if let Some(Some(target)) = target {
            store(target, flight.data.as_ref().unwrap());
        } else {
            let Some((buffer, context)) = self.nodes[to].receives.pop_front() else { return };
            store(buffer, flight.data.as_ref().unwrap());
            let is_lost = std::mem::take(&mut self.nodes[to].loses_next);
            self.nodes[to].completions.push_back((context, (!is_lost).then_some(local.len())));
        }
        self.flights.remove(at);
        if !context.is_null() {
            self.nodes[from].completions.push_back((context, (!fails).then_some(0)));
        }
    }
}
