//! This rank's own memory in a window.

use super::directory::Directory;
use super::{RawWindow, Reach};
use crate::{Flow, Model, WindowMemory};
use farside_transport::{Access, Exposure, Memory, Raw, Result, Transport, error};
use parking_lot::Mutex;

pub(super) struct Home {
    pub exposure: Exposure,
    pub model: Model,
    pub memories: Memories,
}

pub(super) enum Memories {
    Fixed(WindowMemory),
    Dynamic(Mutex<Directory>),
}

impl Home {
    pub fn expose(&self, transport: &Transport, memory: Memory) -> Result<WindowMemory> {
        WindowMemory::expose(transport, memory, self.exposure, self.model)
    }

    pub fn fixed(&self) -> Option<&WindowMemory> {
        match &self.memories {
            Memories::Fixed(exposed) => Some(exposed),
            Memories::Dynamic(_) => None,
        }
    }

    /// Whether peers could load and store this memory directly, which needs the unified model and a
    /// window that is not dynamic.
    pub fn is_coherent(&self) -> bool {
        self.model == Model::Unified && self.fixed().is_some()
    }

    #[inline]
    pub fn has_nic_atomics(&self) -> bool {
        self.exposure.access == Access::Words
    }

    /// In the separate model, brings one copy of all the memory up to date.
    #[inline(always)]
    pub fn carry(&self, flow: Flow) -> Result<()> {
        if self.model == Model::Unified { Ok(()) } else { self.carry_all(flow) }
    }

    #[inline(never)]
    fn carry_all(&self, flow: Flow) -> Result<()> {
        let whole = |exposed: &WindowMemory| exposed.sync(flow, 0..exposed.own().len());
        match &self.memories {
            Memories::Fixed(exposed) => whole(exposed),
            Memories::Dynamic(directory) => directory.lock().memories.values().try_for_each(whole),
        }
    }

    /// Waits until no peer can reach any of it, and gives it back.
    pub fn revoke(self) -> Result<Vec<Memory>> {
        let memories = match self.memories {
            Memories::Fixed(exposed) => vec![exposed],
            Memories::Dynamic(directory) => {
                std::mem::take(&mut directory.lock().memories).into_values().collect()
            }
        };
        // Collect first, so that every region is revoked even if an earlier one fails.
        Vec::from_iter(memories.into_iter().map(WindowMemory::revoke)).into_iter().collect()
    }
}

impl<R: Reach> RawWindow<R> {
    /// Its memory model.
    pub fn model(&self) -> Model {
        self.home.model
    }

    /// This rank's own memory, unless the window is dynamic. It is valid while the window lives.
    pub fn own(&self) -> Option<Raw> {
        self.map(self.rank).ok().flatten()
    }

    /// Publishes or refreshes `bytes` of this rank's own memory, in or out of any epoch. Its cost
    /// is proportional to their length.
    pub fn sync_part(&self, flow: Flow, bytes: Raw) -> Result<()> {
        let (start, len) = (bytes.ptr().addr(), bytes.len());
        let offset_in = |whole: Raw| {
            let offset = start.checked_sub(whole.ptr().addr())?;
            whole.get(offset, len).map(|_| offset)
        };
        let sync = |exposed: &WindowMemory| {
            offset_in(exposed.own()).map(|at| exposed.sync(flow, at..at + len))
        };
        let outcome = match &self.home.memories {
            Memories::Fixed(exposed) if self.is_contiguous => {
                self.own().and_then(offset_in).map(|_| exposed.sync(flow, 0..0))
            }
            Memories::Fixed(exposed) => sync(exposed),
            Memories::Dynamic(directory) => directory
                .lock()
                .memories
                .range(..=start)
                .next_back()
                .and_then(|(_, exposed)| sync(exposed)),
        };
        outcome.unwrap_or_else(|| {
            Err(error!(Range, "{len} bytes at {start:#x} are not this rank's memory in the window"))
        })
    }

    pub(super) fn directory(&self) -> Result<&Mutex<Directory>> {
        match &self.home.memories {
            Memories::Dynamic(directory) => Ok(directory),
            Memories::Fixed(_) => {
                Err(error!(Argument, "only a dynamic window attaches and detaches"))
            }
        }
    }

    /// Adds `memory` to a dynamic window. Peers name its bytes by their addresses here. It involves
    /// no other rank.
    pub fn attach(&self, memory: Memory) -> Result<()> {
        let (mut directory, start) = (self.directory()?.lock(), memory.bytes().ptr().addr());
        directory.check_vacant(start..start + memory.bytes().len())?;
        let exposed = self.home.expose(&self.transport, memory)?;
        directory.insert(&self.transport, &self.signals, exposed)
    }

    /// Gives back the memory that was attached at `address`, once no peer can reach it. Peers'
    /// programs need not take part.
    pub fn detach(&self, address: usize) -> Result<Memory> {
        let exposed = self.directory()?.lock().memories.remove(&address);
        let missing = || error!(Argument, "no memory that is attached starts at {address:#x}");
        exposed.ok_or_else(missing)?.revoke()
    }
}
