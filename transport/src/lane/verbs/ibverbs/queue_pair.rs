//! Queue pairs, and the steps of ibv_modify_qp(3) that make them ready.

use super::completion_queue::CompletionQueue;
use super::domain::{Domain, access};
use super::handle::{Handle, check, zeroed};
use super::port::LocalPort;
use super::receive_queue::ReceiveQueue;
use super::request::{QKEY, with_receives, with_request};
use super::shape::{Shape, operations};
use crate::lane::network::Rights;
use crate::lane::verbs::device::{Buffer, Path, RETRIES, Request};
use rdma_mummy_sys::{
    self as sys, ibv_qp_attr_mask as Mask, ibv_qp_init_attr_mask as Given, ibv_qp_state as state,
};
use std::io;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

/// Retry without end while the peer has no receive buffer: it is alive, and may be computing.
const RNR_RETRIES: u8 = 7;

/// The code for a pause of 0.64 ms between those retries.
const RNR_PAUSE: u8 = 12;

/// The queues that all queue pairs of a device share.
pub(super) struct SharedQueues {
    pub receives: ReceiveQueue,
    pub completions: CompletionQueue,
    pub domain: Arc<Domain>,
}

/// Posts to one queue pair, from code that is compiled into its caller.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doorbell(NonNull<sys::ibv_qp>);

// SAFETY: a queue pair belongs to no thread.
unsafe impl Send for Doorbell {}

impl Doorbell {
    /// # Safety
    /// The queue pair must not have been destroyed, and the buffers must be valid as
    /// [`Device::post`](crate::lane::verbs::device::Device::post) requires.
    #[inline(always)]
    pub unsafe fn post(self, request: &Request, more: &[Buffer]) -> io::Result<()> {
        // SAFETY: the caller keeps the queue pair and the buffers, and the work lasts for the call.
        with_request(
            request,
            more,
            #[inline(always)]
            |work| check(unsafe { sys::ibv_post_send(self.0.as_ptr(), work, &mut null_mut()) }),
        )
    }
}

pub(super) struct QueuePair {
    handle: Handle<sys::ibv_qp>,
    pub shared: Arc<SharedQueues>,
    /// The most bytes that it takes inline.
    pub inline: u32,
    /// The most local buffers in a request.
    pub pieces: u32,
}

impl QueuePair {
    /// A reliable queue pair, ready for `connect`.
    pub fn reliable(
        shared: &Arc<SharedQueues>,
        port: &LocalPort,
        depth: u32,
        shape: Shape,
    ) -> io::Result<Self> {
        let mut wanted = zeroed!(ibv_qp_init_attr_ex);
        (wanted.qp_type, wanted.srq) = (sys::ibv_qp_type::IBV_QPT_RC, shared.receives.ptr());
        (wanted.cap.max_send_wr, wanted.cap.max_inline_data) = (depth, shape.inline);
        wanted.cap.max_send_sge = shape.pieces;
        if shape.names_operations {
            wanted.comp_mask = Given::IBV_QP_INIT_ATTR_SEND_OPS_FLAGS.0;
            wanted.send_ops_flags = operations(port.limits().atomics).0.into();
        }
        let queue_pair = Self::new(shared, port, wanted)?;

        let mut to = zeroed!(ibv_qp_attr);
        (to.port_num, to.pkey_index) = (port.number, port.pkey_index);
        to.qp_access_flags = access(Rights {
            local_write: true,
            remote_read: true,
            remote_write: true,
            remote_atomic: port.limits().atomics,
            relaxed: false,
        });
        let given = Mask::IBV_QP_PORT | Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_ACCESS_FLAGS;
        queue_pair.advance(state::IBV_QPS_INIT, &mut to, given)?;
        Ok(queue_pair)
    }

    /// A datagram queue pair, ready to receive and to send.
    pub fn datagram(shared: &Arc<SharedQueues>, port: &LocalPort, depth: u32) -> io::Result<Self> {
        let mut wanted = zeroed!(ibv_qp_init_attr_ex);
        wanted.qp_type = sys::ibv_qp_type::IBV_QPT_UD;
        (wanted.cap.max_send_wr, wanted.cap.max_recv_wr) = (depth, depth);
        (wanted.cap.max_send_sge, wanted.cap.max_recv_sge) = (1, 1);
        let queue_pair = Self::new(shared, port, wanted)?;

        let mut to = zeroed!(ibv_qp_attr);
        (to.port_num, to.pkey_index, to.qkey) = (port.number, port.pkey_index, QKEY);
        let given = Mask::IBV_QP_PORT | Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_QKEY;
        queue_pair.advance(state::IBV_QPS_INIT, &mut to, given)?;
        queue_pair.advance(state::IBV_QPS_RTR, &mut to, Mask(0))?;
        queue_pair.advance(state::IBV_QPS_RTS, &mut to, Mask::IBV_QP_SQ_PSN)?;
        Ok(queue_pair)
    }

    fn new(
        shared: &Arc<SharedQueues>,
        port: &LocalPort,
        mut wanted: sys::ibv_qp_init_attr_ex,
    ) -> io::Result<Self> {
        (wanted.send_cq, wanted.recv_cq) = (shared.completions.ptr(), shared.completions.ptr());
        wanted.pd = shared.domain.ptr();
        wanted.comp_mask |= Given::IBV_QP_INIT_ATTR_PD.0;
        // SAFETY: the context, the domain and the queues are live, and the queue pair is new.
        let handle =
            unsafe { Handle::new(sys::ibv_create_qp_ex(port.context.ptr(), &mut wanted)) }?;
        let (inline, pieces) = (wanted.cap.max_inline_data, wanted.cap.max_send_sge);
        Ok(Self { handle, shared: Arc::clone(shared), inline, pieces })
    }

    /// Makes a reliable queue pair ready to receive and to send.
    pub fn connect(&self, port: &LocalPort, path: &Path) -> io::Result<()> {
        let mut to = zeroed!(ibv_qp_attr);
        to.ah_attr = port.route(&path.port);
        to.path_mtu = (path.mtu / 128).ilog2();
        to.dest_qp_num = path.queue_pair;
        to.rq_psn = path.recv_psn;
        to.max_dest_rd_atomic = path.responder_reads;
        to.min_rnr_timer = RNR_PAUSE;
        let given = Mask::IBV_QP_AV
            | Mask::IBV_QP_PATH_MTU
            | Mask::IBV_QP_DEST_QPN
            | Mask::IBV_QP_RQ_PSN
            | Mask::IBV_QP_MAX_DEST_RD_ATOMIC
            | Mask::IBV_QP_MIN_RNR_TIMER;
        self.advance(state::IBV_QPS_RTR, &mut to, given)?;

        to.sq_psn = path.send_psn;
        to.max_rd_atomic = path.initiator_reads;
        (to.timeout, to.retry_cnt, to.rnr_retry) = (port.ack_timeout, RETRIES, RNR_RETRIES);
        let given = Mask::IBV_QP_SQ_PSN
            | Mask::IBV_QP_MAX_QP_RD_ATOMIC
            | Mask::IBV_QP_TIMEOUT
            | Mask::IBV_QP_RETRY_CNT
            | Mask::IBV_QP_RNR_RETRY;
        self.advance(state::IBV_QPS_RTS, &mut to, given)
    }

    fn advance(
        &self,
        state: state::Type,
        to: &mut sys::ibv_qp_attr,
        given: Mask,
    ) -> io::Result<()> {
        to.qp_state = state;
        let given = (given | Mask::IBV_QP_STATE).0 as _;
        // SAFETY: the queue pair is live, and `to` holds no pointer.
        check(unsafe { sys::ibv_modify_qp(self.handle.ptr(), to, given) })
    }

    pub fn doorbell(&self) -> Option<Doorbell> {
        NonNull::new(self.handle.ptr()).map(Doorbell)
    }

    pub fn number(&self) -> u32 {
        // SAFETY: the queue pair is live, and its number never changes.
        unsafe { (*self.handle.ptr()).qp_num }
    }

    /// # Safety
    /// What `work` points to must be valid during the call, and its buffer and address handle
    /// until it completes.
    #[inline]
    pub unsafe fn post(&self, work: &mut sys::ibv_send_wr) -> io::Result<()> {
        // SAFETY: the queue pair is live. The caller keeps what `work` points to valid during the
        // call, and its buffer and address handle until it completes.
        check(unsafe { sys::ibv_post_send(self.handle.ptr(), work, &mut null_mut()) })
    }

    /// # Safety
    /// The buffer must be left to the device until the receive completes.
    pub unsafe fn post_receive(&self, id: u64, into: Buffer) -> io::Result<()> {
        // SAFETY: the queue pair is live, and the caller leaves the buffer to the device until the
        // receive completes.
        with_receives(&[(id, into)], |work| unsafe {
            check(sys::ibv_post_recv(self.handle.ptr(), work, &mut null_mut()))
        })
    }
}
