//! Work requests in the layout of libibverbs. Each points to its buffers' descriptions, so it
//! lives only for the call that posts it.

use super::domain::AddressHandle;
use super::handle::zeroed;
use crate::lane::network::Rdma;
use crate::lane::verbs::device::{BATCH, Buffer, PIECES_MAX, Request, Verb};
use rdma_mummy_sys::{self as sys, ibv_send_flags as Flags, ibv_wr_opcode as opcode};
use std::mem::MaybeUninit;

/// What datagrams must present to be received. Keys with the top bit set are privileged.
pub(super) const QKEY: u32 = 0x0fa2_51de;

#[inline(always)]
pub(super) fn with_request<T>(
    request: &Request,
    more: &[Buffer],
    post: impl FnOnce(&mut sys::ibv_send_wr) -> T,
) -> T {
    let mut list = [MaybeUninit::uninit(); PIECES_MAX];
    list[0].write(piece(request.buffer));
    for (place, &buffer) in list[1..1 + more.len()].iter_mut().zip(more) {
        place.write(piece(buffer));
    }
    let mut work = zeroed!(ibv_send_wr);
    work.wr_id = request.id;
    (work.sg_list, work.num_sge) = (list.as_mut_ptr().cast(), 1 + more.len() as i32);
    let flag = |wanted, flag: Flags| if wanted { flag.0 } else { 0 };
    work.send_flags = flag(request.signalled, Flags::IBV_SEND_SIGNALED)
        | flag(request.fenced, Flags::IBV_SEND_FENCE)
        | flag(request.buffer.key.is_none(), Flags::IBV_SEND_INLINE);
    work.opcode = match request.verb {
        Verb::Send => opcode::IBV_WR_SEND,
        Verb::Rdma { op, address: remote_addr, key: rkey } => {
            let atomic = |compare_add, swap| sys::atomic_t { remote_addr, compare_add, swap, rkey };
            match op {
                Rdma::Write | Rdma::Read => work.wr.rdma = sys::rdma_t { remote_addr, rkey },
                Rdma::FetchAdd(addend) => work.wr.atomic = atomic(addend, 0),
                Rdma::CompareSwap { expected, new } => work.wr.atomic = atomic(expected, new),
            }
            match op {
                Rdma::Write => opcode::IBV_WR_RDMA_WRITE,
                Rdma::Read => opcode::IBV_WR_RDMA_READ,
                Rdma::FetchAdd(_) => opcode::IBV_WR_ATOMIC_FETCH_AND_ADD,
                Rdma::CompareSwap { .. } => opcode::IBV_WR_ATOMIC_CMP_AND_SWP,
            }
        }
    };
    post(&mut work)
}

#[inline]
pub(super) fn with_chain<T>(
    [first, second]: &[Request; 2],
    post: impl FnOnce(&mut sys::ibv_send_wr) -> T,
) -> T {
    with_request(second, &[], |next| {
        with_request(first, &[], |work| {
            work.next = next;
            post(work)
        })
    })
}

/// A signalled, solicited datagram to queue pair `number` at the end of `route`.
pub(super) fn with_datagram<T>(
    id: u64,
    route: &AddressHandle,
    number: u32,
    buffer: Buffer,
    post: impl FnOnce(&mut sys::ibv_send_wr) -> T,
) -> T {
    with_request(
        &Request { id, verb: Verb::Send, buffer, signalled: true, fenced: false },
        &[],
        |work| {
            work.send_flags |= Flags::IBV_SEND_SOLICITED.0;
            work.wr.ud = sys::ud_t { ah: route.ptr(), remote_qpn: number, remote_qkey: QKEY };
            post(work)
        },
    )
}

/// A chain of 1 to [`BATCH`] receives.
#[inline]
pub(super) fn with_receives<T>(
    receives: &[(u64, Buffer)],
    post: impl FnOnce(*mut sys::ibv_recv_wr) -> T,
) -> T {
    let mut room = [const { (MaybeUninit::uninit(), MaybeUninit::uninit()) }; BATCH];
    let mut next = std::ptr::null_mut();
    for ((work, list), &(wr_id, into)) in room[..receives.len()].iter_mut().zip(receives).rev() {
        let sg_list = list.write(piece(into));
        next = work.write(sys::ibv_recv_wr { wr_id, next, sg_list, num_sge: 1 });
    }
    post(next)
}

#[inline]
fn piece(Buffer { bytes, key }: Buffer) -> sys::ibv_sge {
    sys::ibv_sge { addr: bytes.address(), length: bytes.len() as u32, lkey: key.unwrap_or(0) }
}
