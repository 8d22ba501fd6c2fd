//! The protection domain, and what lives in it besides queues: registrations and address handles.

use super::context::Context;
use super::handle::Handle;
use crate::Raw;
use crate::lane::network::Rights;
use crate::lane::verbs::device::Keys;
use rdma_mummy_sys::{self as sys, ibv_access_flags as Access};
use std::io;
use std::sync::Arc;

pub(super) struct Domain {
    handle: Handle<sys::ibv_pd>,
    _context: Arc<Context>,
}

impl Domain {
    pub fn new(context: &Arc<Context>) -> io::Result<Self> {
        // SAFETY: the context is live, and the domain is new.
        let handle = unsafe { Handle::new(sys::ibv_alloc_pd(context.ptr())) }?;
        Ok(Self { handle, _context: Arc::clone(context) })
    }

    pub fn ptr(&self) -> *mut sys::ibv_pd {
        self.handle.ptr()
    }
}

/// Pinned memory.
pub(super) struct MemoryRegion {
    handle: Handle<sys::ibv_mr>,
    _domain: Arc<Domain>,
}

impl MemoryRegion {
    /// # Safety
    /// `memory` must stay valid for the accesses in `rights` as long as the region lives.
    pub unsafe fn new(domain: &Arc<Domain>, memory: Raw, rights: Rights) -> io::Result<Self> {
        let (start, len, address) = (memory.ptr().cast(), memory.len(), memory.address());
        // Only this entry point takes optional flags, which a kernel or device that lacks them ignores.
        // SAFETY: the domain is live and the region new. The caller keeps `memory` valid for
        // `rights` as long as the region lives.
        let handle = unsafe {
            Handle::new(sys::ibv_reg_mr_iova2(domain.ptr(), start, len, address, access(rights)))
        }?;
        Ok(Self { handle, _domain: Arc::clone(domain) })
    }

    pub fn keys(&self) -> Keys {
        // SAFETY: the region is live, and its fields never change.
        let region = unsafe { &*self.handle.ptr() };
        Keys { local: region.lkey, remote: region.rkey }
    }
}

/// `rights` as verbs access flags.
pub(super) fn access(rights: Rights) -> u32 {
    let Rights { local_write, remote_read, remote_write, remote_atomic, relaxed } = rights;
    let flags = [
        (local_write || remote_write || remote_atomic, Access::IBV_ACCESS_LOCAL_WRITE),
        (remote_read, Access::IBV_ACCESS_REMOTE_READ),
        (remote_write, Access::IBV_ACCESS_REMOTE_WRITE),
        (remote_atomic, Access::IBV_ACCESS_REMOTE_ATOMIC),
        (relaxed, Access::IBV_ACCESS_RELAXED_ORDERING),
    ];
    flags.iter().filter(|(wanted, _)| *wanted).fold(0, |all, (_, flag)| all | flag.0)
}

/// A resolved route for datagrams.
pub(super) struct AddressHandle {
    handle: Handle<sys::ibv_ah>,
    _domain: Arc<Domain>,
}

impl AddressHandle {
    pub fn new(domain: &Arc<Domain>, mut route: sys::ibv_ah_attr) -> io::Result<Self> {
        // SAFETY: the domain is live, and the handle is new.
        let handle = unsafe { Handle::new(sys::ibv_create_ah(domain.ptr(), &mut route)) }?;
        Ok(Self { handle, _domain: Arc::clone(domain) })
    }

    pub fn ptr(&self) -> *mut sys::ibv_ah {
        self.handle.ptr()
    }
}
