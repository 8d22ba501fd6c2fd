//! One-sided communication and persistent collectives over RDMA and shared memory.
//!
//! A program is a *job* of several processes, its *ranks*. Start them with `farside run -n 4 PROGRAM`
//! or your cluster's launcher; without a launcher, a program is a job of one rank.
//!
//! ```
//! use farside::{Op::Sum, Result};
//!
//! fn main() -> Result<()> {
//!     farside::run(|world| {
//!         let mut total = world.plan_allreduce::<f64>(1, Sum)?; // decide once
//!         for step in 0..10 {
//!             total.send_buf()?[0] = f64::from(step);
//!             total.start()?; // then only move bytes
//!             assert_eq!(total.wait()?[0], f64::from(step) * world.size() as f64);
//!         }
//!         Ok(())
//!     })
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Run any collective, once or again and again | [`Collective`], [`Plan`] |
//! | Run the common ones | [`Comm::allreduce`], [`Comm::broadcast`], [`Comm::plan_allreduce`] |
//! | Swap blocks of unknown sizes | [`Comm::alltoallv`], [`Comm::gatherv`], [`Comm::recv_vec`] |
//! | Overlap, on borrowed slices and views | [`Comm::scope`], [`Buf`] |
//! | Wait for several operations, or await them | [`Request`], [`wait_all`], [`wait_any`] |
//! | Share one array among all ranks | [`Comm::distributed_array`], [`DistributedArray`] |
//! | Work in a part of the job | [`Comm::split`], [`Comm::create`], [`Group`] |
//! | Swap halos with neighbours | [`Comm::cartesian`], [`Comm::graph`], [`Exchange`] |
//! | Read and write another rank's memory | [`Comm::expose`], [`Region`], [`Remote`] |
//! | Do that in epochs, as MPI does | [`Comm::window`], [`Window`] |
//! | Send and receive messages | [`Comm::send`], [`Comm::recv`], [`Comm::sendrecv`], [`Transfer`] |
//! | Send structs and enums | [`Pod`](derive@Pod), [`Record`](trait@Record), [`Comm::send_records`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `ndarray` | Arrays and views of ndarray 0.17 as [buffers](Buf), with any strides |
//! | `serde` | `Comm::send_value`, `Comm::broadcast_value` and others, for any serializable value |
//!
//! Nothing here is `unsafe`, and forgetting any value only leaks. Every type but those of a
//! [`Scope`] can be shared between threads; a program that uses just one does not pay for that.

#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

mod array;
mod cart;
mod collective;
mod comm;
mod derive;
mod exchange;
mod forms;
mod graph;
mod in_place;
mod matched;
mod message;
mod plan;
mod record;
mod request;
mod running;
mod scope;
mod scoped;
#[cfg(feature = "serde")]
mod value;
mod variable;
mod window;
mod world;

/// For `#[derive(Pod)]`.
#[doc(hidden)]
pub use bytemuck;
/// ```
/// #[derive(Clone, Copy, farside::Pod)]
/// #[repr(C)]
/// struct Body { place: [f64; 3], id: u64 }
/// ```
///
/// Padding, a field with invalid values, or a layout that the compiler may choose does not compile.
/// Derive [`Record`](derive@Record) for those.
///
/// ```compile_fail,E0080
/// #[derive(Clone, Copy, farside::Pod)]
/// #[repr(C)]
/// struct Padded { kind: u8, id: u64 }
/// ```
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, farside::Pod)]
/// #[repr(C)]
/// struct Flag(bool);
/// ```
///
/// ```compile_fail
/// #[derive(Clone, Copy, farside::Pod)]
/// struct Unordered(u32, u32);
/// ```
///
pub use farside_derive::Pod;
pub use pod::*;

/// Its glob gives bytemuck's trait, and lets the macro above take the place of bytemuck's.
mod pod {
    pub use bytemuck::Pod;
}

pub use cart::Cart;
pub use collective::{Block, Collective, Reduction};
pub use comm::Comm;
pub use exchange::{Exchange, Faces};
pub use farside_comm::{Boundary, Group, Likeness, Span};
#[doc(hidden)]
pub use farside_datatype::fields;
pub use farside_datatype::{Complex, Layout, Op, Order, Scalar, bf16, f16};
pub use farside_datatype::{Deal, Element, Error as DataError, Record};
pub use farside_derive::Record;
pub use farside_rma::{Buffer, Pending, Place, Region, Remote, Storage, Strided, Word};
pub use farside_rma::{DistributedArray, Dynamic, DynamicWindow, Lock, Locked, Model};
pub use farside_rma::{Separate, Window, WindowOptions};
pub use farside_scope::{Buf, BufMut};
pub use farside_transport::{Access, Error, ErrorKind, Key, Rank, Result, Stats};
pub use farside_transport::{Action, Atomicity, ByteOrder, Completion, Ordering};
pub use graph::Graph;
pub use in_place::InPlace;
pub use matched::Message;
pub use message::{Status, Transfer};
pub use plan::Plan;
pub use request::{Request, Requests, wait_all, wait_any};
pub use running::Running;
pub use scope::Scope;
pub use scoped::{Scoped, ScopedPlan, ScopedTransfer};
#[cfg(feature = "serde")]
pub use value::VALUE_MAX;
pub use world::{World, init};

use farside_transport::Job;

/// The [`Scalar`]s that Rust has no type for: a truth value for the logical operations, wide floats,
/// and the pairs of [`Op::MinLoc`] and [`Op::MaxLoc`].
///
/// ```
/// use farside::{Op::MaxLoc, scalar::F64I32};
/// # farside::run(|world| {
/// let mut worst = [F64I32::new(0.5, world.rank() as i32)];
/// world.allreduce(&mut worst, MaxLoc)?;
/// assert_eq!((worst[0].value, worst[0].index), (0.5, 0)); // a tie gives the lowest index
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub mod scalar {
    pub use farside_datatype::{Bool, F80, F128};
    pub use farside_datatype::{F32F32, F32I32, F64F64, F64I32, F80I32, F128I32};
    pub use farside_datatype::{I16I32, I32I32, I64I32};
}

farside_rma::debug_by! {
    impl [const D: usize] Cart<D>: rank dims;
    impl [T] Collective<T>: ;
    impl [] Comm: rank size;
    impl [T] Exchange<T>: ;
    impl [T] Faces<'_, T>: ;
    impl [] Graph: rank size;
    impl [T, S] InPlace<T, S>: ;
    impl [T, S] Plan<T, S>: ;
    impl [T] Reduction<T>: ;
    impl [B] Running<B>: ;
    impl [T, S] Transfer<T, S>: ;
    impl [] Message: status;
    impl [] Scope<'_, '_>: ;
    impl [B, Done] Scoped<'_, B, Done>: ;
    impl [T, S: BufMut<T>, R: BufMut<T>] ScopedPlan<'_, T, S, R>: ;
    impl [T, B: BufMut<T>] ScopedTransfer<'_, '_, T, B>: ;
    impl [] World: rank size;
}

const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Comm, Cart<2>, Graph, Group, Region<f64>, Region<f64, Buffer<f64>>, Remote<f64>)>();
    shared::<(Window<f64>, DynamicWindow<f64>, Separate<f64>, Locked<'_>)>();
    shared::<(Plan<f64>, Exchange<f64>, Pending<Vec<f64>>)>();
    shared::<(
        InPlace<f64>,
        Running<Vec<f64>>,
        Collective<f64>,
        Message,
        World,
        DistributedArray<f64>,
    )>();
};

/// Joins the job, runs `main` with the communicator of all its ranks, and ends the job.
///
/// If `main` succeeds, this waits until it has on every rank, and serves them meanwhile. If it
/// fails or panics, this returns at once, and the other ranks get an error that names this one.
/// A process joins its launcher's job only once.
pub fn run<R, E: From<Error>>(main: impl FnOnce(&Comm) -> Result<R, E>) -> Result<R, E> {
    run_in(Job::start()?, main)
}

/// As [`run`], for a program whose processes already have a way to talk, such as an MPI library.
///
/// This process is `rank` of `size`. `allgather(mine, all)` is collective: it must fill `all` with
/// every rank's `mine`, in the order of ranks. It is called a few times before `main`, on this
/// thread, and never later. The launcher and signal handlers are left alone, so a process may do
/// this more than once.
///
/// ```
/// let allgather = |mine: &[u8], all: &mut [u8]| {
///     all.copy_from_slice(mine); // with more ranks, a call such as MPI_Allgather
///     Ok::<_, std::io::Error>(())
/// };
/// farside::run_with(0, 1, allgather, |world| {
///     assert_eq!(world.size(), 1);
///     Ok::<_, farside::Error>(())
/// })?;
/// # Ok::<(), farside::Error>(())
/// ```
pub fn run_with<R, E: From<Error>, F: std::fmt::Display>(
    rank: Rank,
    size: usize,
    allgather: impl FnMut(&[u8], &mut [u8]) -> Result<(), F>,
    main: impl FnOnce(&Comm) -> Result<R, E>,
) -> Result<R, E> {
    run_in(Job::start_with(rank, size, allgather)?, main)
}

/// As [`run`], in a job that the caller has joined, such as a simulated one.
#[doc(hidden)]
pub fn run_in<R, E: From<Error>>(
    job: Job,
    main: impl FnOnce(&Comm) -> Result<R, E>,
) -> Result<R, E> {
    let world = Comm::world(job.transport().clone());
    // If `main` fails, the job must fail before `world` is dropped, so that peers learn the cause.
    let job = job;
    let value = main(&world)?;
    job.finish()?;
    Ok(value)
}

/// Runs the examples of the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/collectives.md")]
#[doc = include_str!("../docs/datatypes.md")]
#[doc = include_str!("../docs/launching.md")]
#[doc = include_str!("../docs/reliability.md")]
#[doc = include_str!("../docs/rma.md")]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
