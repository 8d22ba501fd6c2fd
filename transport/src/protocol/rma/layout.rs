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
use crate::{Accumulate, Attachment, Data, Part, Raw, Result, Ticket, Worker, error};

/// From this length, a block of the target is worth a work request of its own.
const WORTH_A_REQUEST: usize = 1024;
/// Under this length, a block of the origin is shorter than its entry in a gather list...
const WORTH_AN_ENTRY: usize = 32;
/// ...which is put up with for this many bytes, since the owner's CPU is not needed.
const GATHERED_ANYWAY: usize = 64 << 10;
/// From this length, a block of the origin is used in place and not copied to a bounce buffer.
const WORTH_PINNING: usize = 512;

#[inline]
pub(crate) fn check_sizes(target: usize, side: &str, len: usize) -> Result<()> {
    #[cold]
    fn differ(target: usize, side: &str, len: usize) -> crate::Error {
        error!(Mismatch, "the target takes {target} bytes, but the {side} has {len}")
    }
    if target == len { Ok(()) } else { Err(differ(target, side, len)) }
}

impl Worker<'_> {
    /// Starts to copy between `local` and a part of a region of the same packed size, as `op` says: a
    /// write or a read.
    ///
    /// # Safety
    /// The attachment and any registration must be this worker's. `local` must stay valid until the
    /// ticket is done or the worker has closed.
    #[inline]
    pub(crate) unsafe fn copy(
        &mut self,
        op: Rdma,
        (region, part): (&Attachment, &Part<'_>),
        local: &Data,
    ) -> Result<Ticket> {
        // SAFETY: the caller vouches for the attachment and the local memory.
        unsafe {
            match (part.gaps(), local.contiguous()) {
                (None, Some(bytes)) => self.copy_bytes(op, (region, part.start), bytes),
                _ => self.copy_with_gaps(op, (region, part), local),
            }
        }
    }

    /// The same between adjacent bytes, which it registers if that pays.
    ///
    /// # Safety
    /// The attachment and any registration must be this worker's. `local` must stay valid until the
    /// ticket is done or the worker has closed.
    #[inline(always)]
    pub(crate) unsafe fn copy_bytes(
        &mut self,
        op: Rdma,
        (region, offset): (&Attachment, usize),
        local: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller vouches for the attachment and the local memory.
        unsafe {
            match op {
                _ if self.may_pin(local.len()) => self.copy_pinned(op, (region, offset), local),
                Rdma::Read => self.get(region, offset, local.into()),
                _ => self.put(region, offset, local.into()),
            }
        }
    }

    /// # Safety
    /// The attachment and any registration must be this worker's. `local` must stay valid until the
    /// ticket is done or the worker has closed.
    #[inline(never)]
    unsafe fn copy_pinned(
        &mut self,
        op: Rdma,
        (region, offset): (&Attachment, usize),
        local: Raw,
    ) -> Result<Ticket> {
        let reads = op == Rdma::Read;
        // SAFETY: the caller keeps `local` valid until the ticket is done, and so while it is pinned.
        unsafe {
            self.with_pinned(region, (local, reads), |worker, local| match reads {
                true => worker.get(region, offset, local),
                false => worker.put(region, offset, local),
            })
        }
    }

    /// # Safety
    /// The attachment must come from this worker, and `local` stay valid until the ticket is done
    /// or the worker has closed.
    #[inline(never)]
    unsafe fn copy_with_gaps(
        &mut self,
        op: Rdma,
        (region, part): (&Attachment, &Part<'_>),
        local: &Data,
    ) -> Result<Ticket> {
        let reads = op == Rdma::Read;
        let accumulate = if reads { Accumulate::GET } else { Accumulate::PUT };
        self.admit(region, accumulate.usage(), part.start, part.reach)?;
        // SAFETY: the part was admitted, and the caller vouches for `local`.
        unsafe {
            match region.path {
                Path::Mapped(_) => {
                    region.copy_mapped_part(op, part, local);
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
                _ if reads => self.request(
                    accumulate,
                    (region, part),
                    Data::from(Raw::EMPTY).into(),
                    Some(local),
                ),
                _ => self.request(accumulate, (region, part), local.clone().into(), None),
            }
        }
    }

    /// All blocks have the key or none has, so all end at one stage and the last stands for them.
    ///
    /// # Safety
    /// The part must have been admitted by this worker. `local` must stay valid, and registered if
    /// it has a key, until the ticket is done or the worker has closed.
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
