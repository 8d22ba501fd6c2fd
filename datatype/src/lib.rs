//! Element types and reduction kernels.
