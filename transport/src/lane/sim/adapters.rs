//! Nodes with several adapters.

use super::device::SimDevice;
use super::{Control, Device};
use crate::Rank;
use crate::job::settings::RAILS_MAX;
use crate::lane::rails::Ports;

/// The ports of one rank's node. All are equally near.
#[derive(Clone, Debug)]
pub struct Adapters {
    /// The network that each is cabled to. Ports reach each other only within one.
    pub networks: Vec<u8>,
    /// The one that is this rank's turn.
    pub nearest: usize,
    /// Its `FARSIDE_STRIPE_FROM`. The default is the least, so that small tests are striped.
    pub stripe_from: usize,
}

impl Default for Adapters {
    fn default() -> Self {
        Self { networks: vec![0], nearest: 0, stripe_from: 1 << 10 }
    }
}

impl Adapters {
    /// Those of `rank` in a cluster whose nodes have unlike numbers of ports. The seed also decides
    /// whether they are all on one network, or each on its own.
    pub fn draw(seed: u64, rank: Rank) -> Self {
        let is_one_network = fastrand::Rng::with_seed(seed).bool();
        let mut random = fastrand::Rng::with_seed(!seed ^ (rank as u64) << 32);
        let count = [1, 2, 2, 2, 2, 3, 3, RAILS_MAX][random.usize(..8)];
        let networks = (0..count as u8).map(|port| if is_one_network { 0 } else { port });
        Self { networks: networks.collect(), nearest: random.usize(..count), ..Self::default() }
    }

    /// `own` is the rank's device. It serves as the port of a node that has only one.
    pub(crate) fn into_ports(self, own: Box<dyn Device>, control: Control) -> Ports {
        let (Self { networks, nearest, .. }, mut own) = (self, Some(own));
        let wanted = (nearest..networks.len()).chain(0..nearest).collect();
        let open = move |port: usize| {
            Ok(own.take_if(|_| networks == [0]).unwrap_or_else(|| {
                let number =
                    control.scheduler.fabric().add_device(control.rank, port, networks[port]);
                SimDevice::boxed(number, control.scheduler.fabric.clone())
            }))
        };
        Ports { wanted, open: Box::new(open), memlock_left: || None }
    }
}

impl Control {
    /// The bytes of the requests that this rank has sent through that port of its node.
    pub fn carried(&self, port: usize) -> u64 {
        let fabric = self.scheduler.fabric();
        let places = fabric.devices_of(self.rank).map(|device| &fabric.nics[device].place);
        places.filter(|place| place.port == port).map(|place| place.carried).sum()
    }

    /// Moves the cable of a port that is open to another network.
    pub fn recable(&self, port: usize, network: u8) {
        let mut fabric = self.scheduler.fabric();
        for device in Vec::from_iter(fabric.devices_of(self.rank)) {
            let place = &mut fabric.nics[device].place;
            place.network = if place.port == port { network } else { place.network };
        }
    }
}
