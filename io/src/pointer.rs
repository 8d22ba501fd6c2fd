//! The shared file pointer: a counter in the memory of rank 0, which the others reach by one-sided
//! atomics. So it needs no lock, no second file, and no help from the program of rank 0.

use crate::Result;
use crate::agreement::on_first;
use farside_collectives::Team;
use farside_transport::{Access, Exposure, Key, Region, Remote, Transport};
use parking_lot::Mutex;

pub struct SharedPointer {
    transport: Transport,
    key: Key,
    /// Attached at its first use.
    remote: Mutex<Option<Remote>>,
    /// Present on rank 0.
    _region: Option<Region>,
}

impl SharedPointer {
    /// Collective. The pointer begins at `position`, as rank 0 has it.
    pub fn new(team: &Team, position: u64) -> Result<Self> {
        let (transport, mut region) = (team.transport().clone(), None);
        let key = on_first::<Key, { size_of::<Key>() / 8 }>(team, || {
            let exposure =
                Exposure { register: !team.shape().one_node, ..Exposure::new(Access::Counter) };
            let region = region.insert(transport.expose(transport.allocate(8)?, exposure));
            region.write(0, &position.to_ne_bytes())?;
            Ok(region.key())
        })?;
        Ok(Self { transport, key, remote: Mutex::new(None), _region: region })
    }

    /// Moves it on by `units`, and returns where it was.
    pub fn advance(&self, units: u64) -> Result<u64> {
        let mut remote = self.remote.lock();
        let remote = match &mut *remote {
            Some(remote) => remote,
            none => none.insert(self.transport.attach(self.key)?),
        };
        Ok(remote.fetch_add(0, units)?)
    }

    pub fn get(&self) -> Result<u64> {
        self.advance(0)
    }

    /// No other rank may be using it.
    pub fn set(&self, position: u64) -> Result<()> {
        self.advance(position.wrapping_sub(self.get()?)).map(drop)
    }
}
