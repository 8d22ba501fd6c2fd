//! Puts and gets with gaps on either side, under the contract of [`super`].
//!
//! | Path | Blocks | How they move |
//! |---|---|---|
//! | Mapped | any | One copy, straight between the two layouts where one is contiguous. |
//! | NIC | long or few in the target | One RDMA operation for each block of the target, with a gather list where that spans several of the origin. |
//! | NIC | short and many in the target, or tiny and very many in the origin | Packed into frames, which the owner unpacks. |
//! | Served | any | The same frames. |

use super::Local;
use crate::endpoint::Work;
use crate::lane::gather::{Gather, Piece};
use crate::lane::network::{Rdma, RemoteAddress, Transfer};
use crate::protocol::rma::attachment::Path;
use crate::{Attachment, Data, Part, Raw, Result, Ticket, Update, Worker, error};
use std::mem::MaybeUninit;
use std::sync::atomic::{Ordering::Acquire, fence};

/// From this length, a block of the target is worth a work request of its own.
const WORTH_A_REQUEST: usize = 1024;
/// Under this length, a block of the origin is shorter than its entry in a gather list...
const WORTH_AN_ENTRY: usize = 32;
/// ...which is put up with for this many bytes, since the owner's CPU is not needed.
const GATHERED_ANYWAY: usize = 64 << 10;
/// From this length, a block of the origin is used in place and not copied to a bounce buffer.
const WORTH_PINNING: usize = 512;
/// The bytes that pass through the stack at a time, between two layouts with gaps.
const RELAY: usize = 4096;

#[inline]
pub(crate) fn check_sizes(target: usize, side: &str, len: usize) -> Result<()> {
    #[cold]
    fn differ(target: usize, side: &str, len: usize) -> crate::Error {
        error!(Mismatch, "the target takes {target} bytes, but the {side} has {len}")
    }
    if target == len { Ok(()) } else { Err(differ(target, side, len)) }
}

impl Worker<'_> {
    /// Starts to copy between `local` and a part of a region, as `op` says: a write or a read.
    ///
    /// # Safety
    /// See [`Worker::put`].
    #[inline]
    pub(crate) unsafe fn copy(
        &mut self,
        op: Rdma,
        (region, part): (&Attachment, &Part<'_>),
        local: &Data,
    ) -> Result<Ticket> {
        check_sizes(part.size(), "origin", local.size())?;
        let reads = op == Rdma::Read;
        // SAFETY: the same contract.
        unsafe {
            let (None, Some(bytes)) = (part.gaps(), local.contiguous()) else {
                return self.copy_with_gaps(op, (region, part), local);
            };
            self.with_pinned(region, (bytes, reads), |worker, bytes| match reads {
                true => worker.get(region, part.start, bytes),
                false => worker.put(region, part.start, bytes),
            })
        }
    }

    #[inline(never)]
    unsafe fn copy_with_gaps(
        &mut self,
        op: Rdma,
        (region, part): (&Attachment, &Part<'_>),
        local: &Data,
    ) -> Result<Ticket> {
        let reads = op == Rdma::Read;
        let update = if reads { Update::GET } else { Update::PUT };
        self.admit(region, update.usage(), part.start, part.reach)?;
        // SAFETY: the part was admitted, and the caller vouches for `local`.
        unsafe {
            match region.path {
                Path::Mapped(bytes) if reads => {
                    copy(local, &part.within(bytes));
                    fence(Acquire); // it is complete, so later reads must not pass it
                    Ok(Ticket::DONE)
                }
                Path::Mapped(bytes) => {
                    copy(&part.within(bytes), local);
                    Ok(Ticket::DONE)
                }
                Path::Nic(start) if suits_rdma(part, local) => {
                    let is_dense = |span: &Raw| span.len() / 4 <= local.size();
                    let span = local.span().filter(|_| local.cursor().sample().0 >= WORTH_PINNING);
                    let span = span.filter(is_dense).unwrap_or(Raw::EMPTY);
                    self.with_pinned(region, (span, reads), |worker, Local { key, .. }| {
                        worker.copy_by_blocks(op, (region, part), start, (local, key))
                    })
                }
                _ if reads => {
                    self.request(update, (region, part), Data::from(Raw::EMPTY).into(), Some(local))
                }
                _ => self.request(update, (region, part), local.clone().into(), None),
            }
        }
    }

    /// All blocks have the key or none has, so all end at one stage and the last stands for them.
    unsafe fn copy_by_blocks(
        &mut self,
        op: Rdma,
        (region, part): (&Attachment, &Part<'_>),
        start: RemoteAddress,
        (local, key): (&Data, Option<u64>),
    ) -> Result<Ticket> {
        if op == Rdma::Write {
            self.mark_written(region.endpoint, region.path);
        }
        let (mut targets, mut locals, mut last) = (part.cursor(), local.cursor(), Ticket::DONE);
        while let Some((offset, mut left)) = targets.bytes(usize::MAX) {
            let (remote, len) = (start.skip(offset), left);
            let mut pieces = std::iter::from_fn(|| {
                let bytes = (left > 0).then(|| locals.memory(left))??;
                left -= bytes.len();
                Some(Piece { bytes, key })
            });
            let first = pieces.next().expect("both sides have the same size");
            let work = if first.bytes.len() == len {
                Work::Transfer(Transfer {
                    op,
                    local: first.bytes,
                    local_key: key,
                    remote,
                    fenced: false,
                })
            } else {
                Work::Gather(Box::new(Gather::new(op, [first].into_iter().chain(pieces), remote)))
            };
            // SAFETY: the caller vouches for the pieces.
            last = unsafe { self.submit(region.endpoint, work) }?;
        }
        Ok(last)
    }
}

fn suits_rdma(part: &Part<'_>, local: &Data) -> bool {
    let ((target_len, are_few), (local_len, _)) = (part.cursor().sample(), local.cursor().sample());
    (are_few || target_len >= WORTH_A_REQUEST)
        && (local_len >= WORTH_AN_ENTRY || local.size() <= GATHERED_ANYWAY)
}

/// Copies between two memories of the same packed size, which may overlap.
///
/// # Safety
/// `from` must be valid for reads, and `to` for writes.
unsafe fn copy(to: &Data, from: &Data) {
    let range = |data: &Data| data.span().map(|it| it.address()..it.address() + it.len() as u64);
    let are_apart =
        range(to).zip(range(from)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start);
    // SAFETY: the same contract. Packing never gets memory that overlaps.
    unsafe {
        match (to.contiguous(), from.contiguous()) {
            (Some(to), _) if are_apart => from.pack(0, to),
            (_, Some(from)) if are_apart => to.unpack(0, from),
            _ if to.cursor().sample().0.min(from.cursor().sample().0) >= RELAY / 16 => {
                let mut froms = from.cursor();
                for mut block in to.runs() {
                    while !block.is_empty() {
                        let piece =
                            froms.memory(block.len()).expect("both sides have the same size");
                        block.copy_from(piece);
                        block = block.skip(piece.len());
                    }
                }
            }
            _ => {
                let mut relay = MaybeUninit::<[u8; RELAY]>::uninit();
                for offset in (0..to.size()).step_by(RELAY) {
                    let part = Raw::new(relay.as_mut_ptr().cast(), RELAY.min(to.size() - offset));
                    from.pack(offset, part);
                    to.unpack(offset, part);
                }
            }
        }
    }
}
