//! The MPI library, as C programs and build systems see it.

#[macro_use]
mod harness;
mod fortran;
mod header;
mod installation;
mod launcher;
mod life;
mod mistakes;
mod unsupported;
mod valgrind;
mod windows;
mod workers;

programs! {
    attributes: local [2],
    cancelling: [1, 3],
    collective_faults: local [1, 3],
    collectives: [1, 2, 5, 3],
    communicators: [4],
    datatypes: local [1],
    empty: local [2],
    environment: local [1],
    envelopes: local [1],
    errors: local [1],
    external32: local [1],
    file_access: [1, 2, 3],
    file_datareps: local [2],
    file_errors: local [1, 3],
    file_views: [1, 2, 4, 3],
    forking: [1, 3],
    freed_send: local [2],
    groups: local [4],
    handles: local [1],
    heat: local [1, 3],
    info: local [2],
    init: [1, 3],
    intercomm_collectives: local [2, 5, 7],
    intercomms: [5, 3],
    legacy: local [4],
    lock_crowd: local [2],
    listener: local [1, 3],
    huge_counts_full_only: local [2],
    manual: local [3],
    memory: local [1],
    messages: [1, 2, 3],
    profiling: local [2],
    regions: [1, 2, 3],
    rma: local [1, 2, 4],
    rma_errors: local [2],
    rma_full_only: local [2],
    rma_parts: [1, 2],
    rma_types: local [2],
    rma_windows: local [1, 3],
    sending: [1, 2, 3],
    sessions: local [1, 3],
    reductions: [1, 2, 4, 5, 3],
    split_phase: [1, 2, 3],
    threads: [1, 3],
    topologies: [4],
    travel: [3],
    untouched: local [1, 2],
    world: local [3],
}

#[test]
fn intercomm_collectives_over_a_network() {
    harness::run(&mut harness::job("intercomm_collectives", 5, harness::OFI)).succeeded();
}

#[test]
fn giant_elements() {
    harness::run(harness::job("giant_elements", 3, harness::SHM).arg("8")).succeeded();
}

#[test]
fn giant_elements_full_only() {
    for lane in [harness::SHM, harness::OFI] {
        for mib in ["8", "40"] {
            harness::run(harness::job("giant_elements", 3, lane).args([mib, "all"])).succeeded();
        }
    }
}
