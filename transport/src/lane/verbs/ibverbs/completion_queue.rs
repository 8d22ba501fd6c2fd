//! The completion queue, with the channel that carries its events.

use super::context::Context;
use super::handle::{Handle, check, got_event};
use crate::lane::verbs::device::{BATCH, Completion};
use rdma_mummy_sys as sys;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::sync::Arc;

pub(super) struct CompletionQueue {
    handle: Handle<sys::ibv_cq>,
    channel: Handle<sys::ibv_comp_channel>,
    _context: Arc<Context>,
}

impl CompletionQueue {
    pub fn new(context: &Arc<Context>, depth: u32) -> io::Result<Self> {
        // SAFETY: the context is live, and the channel is new.
        let channel = unsafe { Handle::new(sys::ibv_create_comp_channel(context.ptr())) }?;
        // SAFETY: the context and the channel are live, and the queue is new.
        let handle = unsafe {
            // Each vector is an interrupt, which drivers spread over the CPUs in order.
            let vectors = (*context.ptr()).num_comp_vectors.max(1) as usize;
            let vector = (rustix::thread::sched_getcpu() % vectors) as _;
            Handle::new(sys::ibv_create_cq(
                context.ptr(),
                depth as _,
                null_mut(),
                channel.ptr(),
                vector,
            ))
        }?;
        let queue = Self { handle, channel, _context: Arc::clone(context) };
        rustix::io::ioctl_fionbio(queue.event_fd(), true)?;
        Ok(queue)
    }

    pub fn ptr(&self) -> *mut sys::ibv_cq {
        self.handle.ptr()
    }

    /// Fills the start of `completions`, and returns how many there were.
    #[inline]
    pub fn poll(&self, completions: &mut [Completion]) -> io::Result<usize> {
        let mut entries = MaybeUninit::<[sys::ibv_wc; BATCH]>::uninit();
        let entries = entries.as_mut_ptr().cast::<sys::ibv_wc>();
        let wanted = completions.len().min(BATCH);
        // SAFETY: the queue is live, and there is room for `wanted` entries.
        let status = unsafe { sys::ibv_poll_cq(self.ptr(), wanted as _, entries) };
        let count = usize::try_from(status).map_err(|_| io::Error::other("the driver refused"))?;
        for (at, completion) in completions[..count].iter_mut().enumerate() {
            // SAFETY: the entry was filled in. Only fields that ibv_poll_cq(3) defines for its
            // status and opcode are read.
            *completion = unsafe {
                let entry = entries.add(at);
                let status = (*entry).status;
                let received = status == 0 && (*entry).opcode == sys::ibv_wc_opcode::IBV_WC_RECV;
                let len = if received { (*entry).byte_len } else { 0 };
                Completion { id: (*entry).wr_id, status, queue_pair: (*entry).qp_num, len }
            };
        }
        Ok(count)
    }

    /// Turns readable on the event that `arm` asked for.
    pub fn event_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the channel is live, and keeps the descriptor open.
        unsafe { BorrowedFd::borrow_raw((*self.channel.ptr()).fd) }
    }

    /// Consumes and acknowledges events, and asks for one more.
    pub fn arm(&self, everything: bool) -> io::Result<()> {
        let (mut queue, mut unused) = (null_mut(), null_mut());
        // SAFETY: the channel and its one queue are live, and each event is acknowledged once.
        unsafe {
            while got_event(sys::ibv_get_cq_event(self.channel.ptr(), &mut queue, &mut unused))? {
                sys::ibv_ack_cq_events(queue, 1);
            }
            check(sys::ibv_req_notify_cq(self.ptr(), (!everything).into()))
        }
    }
}
