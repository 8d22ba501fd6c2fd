//! One-sided communication and persistent collectives over RDMA and shared memory.
