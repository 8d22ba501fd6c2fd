//! The MPI library, as C programs and build systems see it.

#[macro_use]
mod harness;
mod header;
mod installation;
mod life;

programs! {
    environment: local [1],
    init: [1, 3],
    profiling: local [2],
}
