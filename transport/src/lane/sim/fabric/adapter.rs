//! A rank's further devices. A rank's own has its number, and further ones are numbered after all ranks.

use super::Fabric;
use super::nic::Nic;
use crate::Rank;
use crate::lane::sim::profile::{Pace, Profile};

/// Where a device is, and how fast.
pub struct Place {
    pub owner: Rank,
    /// Which of its node's ports it has.
    pub port: usize,
    /// Packets pass only between devices that have the same.
    pub network: u8,
    /// As in the [`Profile`].
    pub transmit: Pace,
    pub land: Pace,
    /// The bytes of its requests that have reached their targets.
    pub carried: u64,
    /// The owner's further devices, if this is its own.
    further: Vec<usize>,
}

impl Place {
    pub fn own(owner: Rank, &Profile { transmit, land, .. }: &Profile) -> Self {
        Self { owner, port: 0, network: 0, transmit, land, carried: 0, further: Vec::new() }
    }
}

impl Fabric {
    /// Gives `owner` a device like its own, but with paces that have nothing to do with any other's.
    pub fn add_device(&mut self, owner: Rank, port: usize, network: u8) -> usize {
        let number = self.nics.len();
        let mut nic = Nic::new(&self.profile, &mut self.rng, number);
        nic.place = Place { port, network, ..Place::own(owner, &self.profile) };
        if self.profile.flight == 0 {
            nic.place.transmit = Pace::draw(&mut self.rng);
            nic.place.land = Pace::draw_slow(&mut self.rng);
        }
        let own = &mut self.nics[owner];
        (nic.limits.atomics, nic.failure) = (own.limits.atomics, own.failure);
        own.place.further.push(number);
        self.nics.push(nic);
        number
    }

    pub fn devices_of(&self, rank: Rank) -> impl Iterator<Item = usize> {
        std::iter::once(rank).chain(self.nics[rank].place.further.iter().copied())
    }

    /// Whether any device of `rank` has an event.
    pub fn has_event(&self, rank: Rank) -> bool {
        self.devices_of(rank).any(|device| self.nics[device].has_event)
    }

    pub fn kill_all_of(&mut self, rank: Rank) {
        Vec::from_iter(self.devices_of(rank)).into_iter().for_each(|device| self.kill(device));
    }
}
