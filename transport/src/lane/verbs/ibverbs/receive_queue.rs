//! The shared receive queue (SRQ) of all reliable queue pairs.

use super::domain::Domain;
use super::handle::{Handle, check, zeroed};
use super::request::with_receives;
use crate::lane::verbs::device::Buffer;
use rdma_mummy_sys as sys;
use std::io;
use std::ptr::null_mut;
use std::sync::Arc;

pub(super) struct ReceiveQueue {
    handle: Handle<sys::ibv_srq>,
    _domain: Arc<Domain>,
}

impl ReceiveQueue {
    pub fn new(domain: &Arc<Domain>, depth: u32) -> io::Result<Self> {
        let mut wanted = zeroed!(ibv_srq_init_attr);
        (wanted.attr.max_wr, wanted.attr.max_sge) = (depth, 1);
        // SAFETY: the domain is live, and the queue is new.
        let handle = unsafe { Handle::new(sys::ibv_create_srq(domain.ptr(), &mut wanted)) }?;
        Ok(Self { handle, _domain: Arc::clone(domain) })
    }

    pub fn ptr(&self) -> *mut sys::ibv_srq {
        self.handle.ptr()
    }

    /// # Safety
    /// Each buffer must be left to the device until its receive completes.
    #[inline]
    pub unsafe fn post(&self, receives: &[(u64, Buffer)]) -> io::Result<()> {
        // SAFETY: `self` keeps the queue live, `work` is a valid list during the call, and the caller
        // leaves each buffer to the device until its receive completes.
        with_receives(receives, |work| unsafe {
            check(sys::ibv_post_srq_recv(self.ptr(), work, &mut null_mut()))
        })
    }
}
