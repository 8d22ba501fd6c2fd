//! Scatter/gather RDMA: a write from several local pieces to one remote range, or a read from one
//! range into several.

use super::network::{Rdma, RemoteAddress};
use crate::Raw;
use std::collections::VecDeque;

/// Local memory for a part of a [`Gather`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub bytes: Raw,
    /// The lkey. Without one, the lane copies through its bounce buffers.
    pub key: Option<u64>,
}

/// The part of a scatter/gather operation that has yet to be posted. Invariant: no piece is empty, and
/// `remote` is the remote address of the first.
#[derive(Debug)]
pub(crate) struct Gather {
    /// A write or a read.
    pub op: Rdma,
    pub pieces: VecDeque<Piece>,
    pub remote: RemoteAddress,
    /// Whether it reports its completion. A write of pieces without keys is complete once copied.
    pub reports: bool,
}

impl Gather {
    pub fn new(op: Rdma, pieces: impl Iterator<Item = Piece>, remote: RemoteAddress) -> Self {
        debug_assert!(!op.is_atomic());
        let pieces: VecDeque<_> = pieces.filter(|piece| !piece.bytes.is_empty()).collect();
        let reports = op == Rdma::Read || pieces.iter().any(|piece| piece.key.is_some());
        Self { op, pieces, remote, reports }
    }

    /// Whether at most `len` bytes are left.
    pub fn fits(&self, len: usize) -> bool {
        self.pieces
            .iter()
            .try_fold(len, |left, piece| left.checked_sub(piece.bytes.len()))
            .is_some()
    }

    /// Drops the first `count` bytes, which lie in the first piece.
    pub fn advance(&mut self, count: usize) {
        self.remote = self.remote.skip(count);
        let first = &mut self.pieces[0].bytes;
        *first = first.skip(count);
        if first.is_empty() {
            self.pieces.pop_front();
        }
    }
}
