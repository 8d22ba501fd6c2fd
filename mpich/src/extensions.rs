//! MPICH's own calls. Programs bind them as they load, so they must exist even where they only fail.

use crate::errors::{fail, raise};
use crate::prelude::*;

/// Exports calls that fail by name. C's calling convention lets them ignore their arguments.
macro_rules! refuse {
    ($($name:ident)*) => {
        export!($(fn $name() -> c_int { unsupported(stringify!($name)) })*);
    };
}

fn unsupported(call: &str) -> c_int {
    let message =
        format!("{call} is not available through with-farside. Run this program on MPICH");
    raise(standard::MPI_ERR_UNSUPPORTED_OPERATION, &message)
}

refuse! {
    MPIX_Allreduce_enqueue MPIX_Allreduce_enqueue_c MPIX_Async_get_state MPIX_Async_spawn
    MPIX_Async_start MPIX_Comm_agree MPIX_Comm_failure_ack MPIX_Comm_failure_get_acked
    MPIX_Comm_get_failed MPIX_Comm_get_stream MPIX_Comm_revoke MPIX_Comm_shrink
    MPIX_Comm_test_threadcomm MPIX_Delete_error_class MPIX_Delete_error_code
    MPIX_Delete_error_string MPIX_Grequest_class_allocate MPIX_Grequest_class_create
    MPIX_Grequest_start MPIX_Info_set_hex MPIX_Irecv_enqueue MPIX_Irecv_enqueue_c MPIX_Isend_enqueue
    MPIX_Isend_enqueue_c MPIX_Recv_enqueue MPIX_Recv_enqueue_c MPIX_Request_is_complete
    MPIX_Send_enqueue MPIX_Send_enqueue_c MPIX_Start_progress_thread MPIX_Stop_progress_thread
    MPIX_Stream_comm_create MPIX_Stream_comm_create_multiplex MPIX_Stream_create MPIX_Stream_free
    MPIX_Stream_irecv MPIX_Stream_irecv_c MPIX_Stream_isend MPIX_Stream_isend_c MPIX_Stream_progress
    MPIX_Stream_recv MPIX_Stream_recv_c MPIX_Stream_send MPIX_Stream_send_c MPIX_Threadcomm_finish
    MPIX_Threadcomm_free MPIX_Threadcomm_init MPIX_Threadcomm_start MPIX_Type_iov MPIX_Type_iov_len
    MPIX_Wait_enqueue MPIX_Waitall_enqueue
}

const NO_CXX: &str = "with-farside cannot call an operation or an error handler of MPI's old C++ \
                      classes. Use the C calls for it, or run this program on MPICH";

export!(
    // farside takes no GPU's memory.
    fn MPIX_Query_cuda_support() -> c_int {
        0
    }
    fn MPIX_Query_hip_support() -> c_int {
        0
    }
    fn MPIX_Query_ze_support() -> c_int {
        0
    }
    fn MPIX_GPU_query_support(_kind: c_int, is_supported: Option<&mut c_int>) -> c_int {
        is_supported.into_iter().for_each(|it| *it = 0);
        standard::MPI_SUCCESS
    }

    fn MPII_Op_set_cxx() -> () {
        fail(NO_CXX)
    }
    fn MPII_Errhandler_set_cxx() -> () {
        fail(NO_CXX)
    }
);
