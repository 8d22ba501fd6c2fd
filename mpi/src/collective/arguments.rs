//! The checked arguments of each collective, which can then be run once or planned.

use super::persistent::{Blocks, Persistent};
use crate::abi::*;
use crate::argument::Count;
use crate::buffer::Buffer;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::op::Operation;
use crate::request::Request;
use farside_collectives::schedule::Peer;
use farside_collectives::{Collective, Payload, payload};
use farside_comm::Neighbours;
use farside_datatype::{Element, Kernel, Op};
use farside_transport::{Data, Rank, Raw};
use std::borrow::Borrow;
use std::ffi::{c_int, c_void};

/// The payload that packs from `input(block)` and unpacks to `output(block)`.
#[inline(always)]
fn through<I: Borrow<Data>, O: Borrow<Data>>(
    input: impl Fn(usize) -> I,
    output: impl Fn(usize) -> O,
) -> impl Payload {
    payload(
        // SAFETY: the program vouches for its buffers until the call returns.
        move |block, offset, bytes| unsafe {
            input(block).borrow().pack(offset, Raw::of_mut(bytes))
        },
        // SAFETY: the same.
        move |block, offset, bytes| unsafe {
            output(block).borrow().unpack(offset, Raw::of(bytes))
        },
    )
}

/// The blocks at `indices` of a buffer, where a plan has them back to back.
fn in_a_row(buffer: Buffer<'_>, indices: impl Iterator<Item = usize>) -> Result<Blocks> {
    indices
        .map(|index| buffer.block(index).map(|data| (index.saturating_mul(data.size()), data)))
        .collect()
}

/// The blocks of a buffer whose last block has been checked. If that has an address, all have.
#[inline(always)]
fn checked_blocks(buffer: Buffer<'_>) -> impl Fn(usize) -> Data {
    move |index| buffer.block(index).ok().expect("the last block was checked")
}

pub struct Broadcast {
    data: Data,
    root: Rank,
}

impl Broadcast {
    #[inline(always)]
    pub fn new(buffer: Buffer<'_>, root: c_int, comm: &Comm) -> Result<Self> {
        let last = comm.size() - 1;
        let rank = Rank::try_from(root).ok().filter(|&rank| rank <= last).ok_or_else(|| {
            error!(MPI_ERR_ROOT, "`root` is {root}, and the communicator has ranks 0 to {last}")
        })?;
        Ok(Self { data: buffer.data()?, root: rank })
    }

    #[inline(always)]
    pub fn run(self, comm: &Comm) -> Result<()> {
        let Self { data, root } = &self;
        Ok(comm.team().broadcast(*root, data.size(), &mut through(|_| data, |_| data))?)
    }

    pub fn plan(self, comm: &Comm) -> Result<Handle<Request>> {
        let collective = Collective::Broadcast { root: self.root, bytes: self.data.size() };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        if comm.rank() == self.root { &mut inputs } else { &mut outputs }.push((0, self.data));
        Persistent::plan(comm, collective, inputs, outputs)
    }
}

pub struct Allgather<'a> {
    input: Data,
    recv: Buffer<'a>,
}

impl<'a> Allgather<'a> {
    #[inline(always)]
    pub fn new(
        (sendbuf, sendcount, sendtype): (*const c_void, impl Count, Handle<Datatype>),
        recv: Buffer<'a>,
        comm: &Comm,
    ) -> Result<Self> {
        let input = match sendbuf.addr() {
            MPI_IN_PLACE => recv.block(comm.rank())?,
            _ => Buffer::new(sendbuf, sendcount, sendtype.named("sendtype")?)?.data()?,
        };
        let (sent, expected) = (input.size(), recv.block(comm.size() - 1)?.size());
        if sent != expected {
            return Err(error!(
                MPI_ERR_TRUNCATE,
                "this rank gives {sent} bytes, and takes {expected} from each"
            ));
        }
        Ok(Self { input, recv })
    }

    #[inline(always)]
    pub fn run(self, comm: &Comm) -> Result<()> {
        let output = checked_blocks(self.recv);
        Ok(comm.team().allgather(self.input.size(), &mut through(|_| &self.input, output))?)
    }

    pub fn plan(self, comm: &Comm) -> Result<Handle<Request>> {
        let collective = Collective::Allgather { bytes: self.input.size() };
        Persistent::plan(
            comm,
            collective,
            vec![(0, self.input)],
            in_a_row(self.recv, 0..comm.size())?,
        )
    }
}

pub struct Allreduce<'a> {
    send: Buffer<'a>,
    recv: Buffer<'a>,
    count: usize,
    element: Element,
    op: Op,
    /// Whether it is of pairs with padding. A kernel expects that, though it is no part of the data.
    is_padded: bool,
}

impl<'a> Allreduce<'a> {
    #[inline(always)]
    pub fn new(sendbuf: *const c_void, recv: Buffer<'a>, op: &Operation) -> Result<Self> {
        let op =
            op.0.ok_or_else(|| error!(MPI_ERR_OP, "that operation is for one-sided calls only"))?;
        let Datatype { element, layout, handle, .. } = recv.datatype;
        let element = element.ok_or_else(not_reducible)?;
        Kernel::new(element, op).map_err(|cause| error!(MPI_ERR_OP, "{cause}"))?;
        let send = match sendbuf.addr() {
            MPI_IN_PLACE => recv,
            _ => Buffer::new(sendbuf, recv.count as i64, recv.datatype)?,
        };
        let is_padded = handle.is_predefined() && layout.size() != element.size();
        let values = (layout.size() / element.size()) as u64;
        if !handle.is_predefined() && layout.elements_in(layout.size()) != Some(values) {
            return Err(not_reducible());
        }
        let bytes = recv.data()?.size();
        let count = if is_padded { recv.count } else { bytes / element.size() };
        Ok(Self { send, recv, count, element, op, is_padded })
    }

    #[inline(always)]
    pub fn run(self, comm: &Comm) -> Result<()> {
        let Self { send, recv, count, element, op, is_padded } = self;
        let team = comm.team();
        if is_padded {
            // SAFETY: the program vouches for its buffers until the call returns.
            let mut data = unsafe {
                payload(
                    |_, offset, bytes| {
                        let bytes = Raw::of_mut(bytes);
                        fields(send, offset, bytes.len())
                            .for_each(|(at, it)| bytes.skip(at).copy_from(it));
                    },
                    |_, offset, bytes| {
                        let copy = |(at, it): (usize, Raw)| {
                            it.copy_from(Raw::of(bytes).slice(at, it.len()))
                        };
                        fields(recv, offset, bytes.len()).for_each(copy);
                    },
                )
            };
            return Ok(team.allreduce(count, element, op, &mut data)?);
        }
        let (input, output) = (send.data()?, recv.data()?);
        Ok(team.allreduce(count, element, op, &mut through(|_| &input, |_| &output))?)
    }

    pub fn plan(self, comm: &Comm) -> Result<Handle<Request>> {
        let Self { send, recv, count, element, op, is_padded } = self;
        let blocks = |buffer| match is_padded {
            true => {
                let all = fields(buffer, 0, count.saturating_mul(element.size()));
                Ok(all.map(|(at, bytes)| (at, bytes.into())).collect())
            }
            false => in_a_row(buffer, 0..1),
        };
        let (inputs, outputs) = (blocks(send)?, blocks(recv)?);
        Persistent::of(comm, comm.team().plan_allreduce(count, element, op)?, inputs, outputs)
    }
}

/// The data of the pairs that take up `len` bytes from `offset`, each part with its place in those.
fn fields(pairs: Buffer<'_>, offset: usize, len: usize) -> impl Iterator<Item = (usize, Raw)> {
    let (layout, start) = (&pairs.datatype.layout, pairs.base.wrapping_add(offset));
    let parts = layout.blocks(len / layout.extent() as usize, 0);
    parts.map(move |(at, len)| (at as usize, Raw::new(start.wrapping_offset(at), len)))
}

#[cold]
fn not_reducible() -> Error {
    error!(
        MPI_ERR_OP,
        "no predefined operation applies to this datatype. Reduce one type of number"
    )
}

pub struct Exchange<'a> {
    send: Buffer<'a>,
    recv: Buffer<'a>,
    neighbours: &'a Neighbours,
}

impl<'a> Exchange<'a> {
    pub fn new<N: Count>(
        send: (*const c_void, N, &'a Datatype),
        recv: (*mut c_void, N, &'a Datatype),
        comm: &'a Comm,
    ) -> Result<Self> {
        let neighbours =
            comm.inner.neighbours().map_err(|cause| error!(MPI_ERR_TOPOLOGY, "{cause}"))?;
        // A rank with no neighbours one way need not have a buffer for that way.
        let buffer = |base, count: N, datatype, peers: usize| {
            let buffer = Buffer::new(base, if peers == 0 { 0.into() } else { count }, datatype)?;
            buffer.block(peers.saturating_sub(1)).map(|_| buffer)
        };
        let send = buffer(send.0, send.1, send.2, neighbours.targets.len())?;
        let recv = buffer(recv.0.cast_const(), recv.1, recv.2, neighbours.sources.len())?;
        Ok(Self { send, recv, neighbours })
    }

    pub fn run(self, comm: &Comm) -> Result<()> {
        // SAFETY: the program vouches for its buffers until the call returns.
        Ok(unsafe {
            comm.inner.exchange_blocks(checked_blocks(self.send), checked_blocks(self.recv))
        }?)
    }

    pub fn plan(self, comm: &Comm) -> Result<Handle<Request>> {
        let way = |buffer: Buffer<'_>, peers: &[Option<Peer>]| -> Result<_> {
            let present = (0..peers.len()).filter(|&index| peers[index].is_some());
            Ok((in_a_row(buffer, present)?, vec![buffer.data()?.size(); peers.len()]))
        };
        let (inputs, send_lens) = way(self.send, &self.neighbours.targets)?;
        let (outputs, recv_lens) = way(self.recv, &self.neighbours.sources)?;
        let sides = self.neighbours.sides(&send_lens, &recv_lens)?;
        Persistent::plan(comm, Collective::Exchange(&sides), inputs, outputs)
    }
}
