//! Exposed memory, as its owner sees it.

use crate::argument::{Address, Arg, Out};
use crate::handle::Handle;
use crate::memory::Hold;
use crate::team::Team;
use farside_ffi::flags;
use farside_rma::{Flow, WindowMemory};
use farside_transport::{Key, Memory, Raw, Result, error};
use std::ffi::c_int;

/// What a `farside_region` names.
pub struct Region {
    memory: WindowMemory,
    _hold: Hold,
}

object!(Region, 3, "farside_region");

impl Region {
    fn sync(&self, flow: Flow, offset: Arg<i64>, size: Arg<i64>) -> Result<()> {
        let start = offset.natural()?;
        self.memory.sync(flow, start..start + size.natural()?)
    }
}

export!(
    fn farside_expose(
        team: Handle<Team>,
        base: Address,
        size: i64,
        flags: c_int,
        region: Out<Handle<Region>>,
    ) {
        let (team, size, flags) = (team.get()?, size.natural()?, flags.raw);
        let bytes = if size == 0 { Raw::EMPTY } else { Raw::new(base.holding(size)?, size) };
        let (exposure, model) = flags::exposure(flags).ok_or_else(|| {
            error!(
                Argument,
                "`flags` is {flags:#x}, not one FARSIDE_ACCESS_ with at most one byte order and \
                 FARSIDE_SEPARATE"
            )
        })?;
        team.transport().attempt(|worker| worker.check())?;
        region.create(|| {
            // SAFETY: the header has the program keep the memory until it has revoked it.
            let memory = unsafe { Memory::borrowed(bytes) };
            let memory = WindowMemory::expose(team.transport(), memory, exposure, model)?;
            Ok(Region { memory, _hold: Hold::on([bytes.ptr()]) })
        })
    }

    fn farside_region_key(region: Handle<Region>, key: Out<Key>) {
        key.place()?.give(region.get()?.memory.key())
    }

    fn farside_revoke(region: Out<Handle<Region>>) {
        region.free(|_| Ok(()), |region| region.memory.revoke().map(drop))
    }

    fn farside_wait_until(
        region: Handle<Region>,
        offset: i64,
        comparison: c_int,
        value: i64,
        seen: Out<i64>,
    ) {
        let holds = flags::comparison(comparison.raw, value.raw).ok_or_else(|| {
            error!(Argument, "`comparison` is {}, not a FARSIDE_CMP_", comparison.raw)
        })?;
        seen.offer(region.get()?.memory.wait_until(offset.natural()?, holds)? as i64)
    }

    fn farside_publish(region: Handle<Region>, offset: i64, size: i64) {
        region.get()?.sync(Flow::Publish, offset, size)
    }

    fn farside_refresh(region: Handle<Region>, offset: i64, size: i64) {
        region.get()?.sync(Flow::Refresh, offset, size)
    }
);
