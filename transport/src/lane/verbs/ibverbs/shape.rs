//! What to ask of a reliable queue pair. No query tells what a device takes, so shapes are tried in turn.

use rdma_mummy_sys::ibv_qp_create_send_ops_flags as Operations;

/// Inline sizes to ask for. The first, or [`PIECES`], fills a 256-byte work request of mlx5.
const INLINE_SIZES: [u32; 4] = [204, 96, 48, 0];
const PIECES: u32 = 13;

#[derive(Clone, Copy, Debug)]
pub(in crate::lane::verbs) struct Shape {
    /// Whether it names its operations. Otherwise mlx5 adds 144 bytes to each request, for memory
    /// windows. Some providers refuse the list.
    pub names_operations: bool,
    /// The least bytes that it must take inline, and local buffers in a request.
    pub inline: u32,
    pub pieces: u32,
}

impl Shape {
    /// All that will do on a device that reports so many `pieces`, the best first.
    pub fn all(pieces: u32) -> Vec<Self> {
        // A reliable request has headers too, so a device may refuse the pieces that it reports.
        let most = pieces.min(PIECES);
        let sizes =
            INLINE_SIZES.iter().flat_map(|&it| [(it, most), (it, most.div_ceil(2)), (it, 1)]);
        let shapes = |(inline, pieces)| {
            [true, false].map(|names_operations| Self { names_operations, inline, pieces })
        };
        sizes.flat_map(shapes).collect()
    }
}

/// All that the lane posts to a reliable queue pair.
pub(super) fn operations(atomics: bool) -> Operations {
    let plain = Operations::IBV_QP_EX_WITH_SEND
        | Operations::IBV_QP_EX_WITH_RDMA_WRITE
        | Operations::IBV_QP_EX_WITH_RDMA_READ;
    let atomic = Operations::IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD
        | Operations::IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
    if atomics { plain | atomic } else { plain }
}
