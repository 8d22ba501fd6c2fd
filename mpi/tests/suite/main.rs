//! The MPI library, as C programs and build systems see it.

#[macro_use]
mod harness;
mod header;

programs! {
    init: [1, 3],
}
