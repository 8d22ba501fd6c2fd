//! One suite for every lane. A case is a function that each rank runs, and becomes these tests:
//!
//! | Test | Its ranks are | And reach each other by |
//! |---|---|---|
//! | `shm` | processes under `farside run` | shared memory |
//! | `rxe` (ignored) | the same | verbs, on whatever RDMA device there is |
//! | `mixed` (ignored) | the same | shared memory in pairs, and verbs between pairs |
//! | `ofi` | the same | libfabric's `tcp` provider, on loopback |
//! | `ofi_mixed` | the same | shared memory in pairs, and that provider between pairs |
//! | `rxm` (ignored; most only as `rxm_full_only`) | the same | libfabric's `verbs;ofi_rxm`, on the RDMA device |
//! | `sim` | threads | verbs, on the hostile simulated device |
//! | `sim_without_atomics` | the same | a device that has no atomics |
//! | `sim_short_of_memory` | the same | a device that can register little, and two connections a rank |
//!
//! Processes start slowly in an emulated guest or with libfabric, so there the cases of a file
//! share one job.
//! With an odd seed, simulated nodes have up to four ports, unless they are short of memory.
//! `SIM_SEEDS=N` tries N seeds in each simulated test, and `SIM_SEED=S` replays one.
//!
//! No case relies on timing. One that needs a rank to stay out of the library holds it in
//! [`lab::Lab::meet`], so if progress depended on that rank, the case would hang and fail.

#[macro_use]
mod runner;

mod data;
mod exposed;
mod lab;
mod reference;
mod trial;

mod accumulates;
mod algorithms;
mod api;
mod atomics;
mod blocking;
mod campaign;
mod collectives;
mod communicators;
mod costs;
mod dense;
mod endings;
mod epochs;
mod every;
mod examples;
mod faults;
mod gathers;
mod libfabric;
mod locks;
mod machine;
mod messages;
mod mistakes;
mod misuse;
mod own_memory;
mod phases;
mod pinning;
mod programs;
mod rails;
mod refusals;
mod regions;
mod revocation;
mod scale;
mod soak;
mod threads;
mod topologies;
mod transfers;
mod verbs_costs;
mod waiting;
mod windows;
mod workers;
