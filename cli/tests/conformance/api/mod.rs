//! The conveniences of the Rust API. The cases share two tables, and so few jobs on a device.

mod arrays;
mod asynchronous;
mod everyday;
mod guard;
mod refused;
mod requests;
mod scopes;
mod values;

use crate::lab::Lab;
use {arrays::*, everyday::*, refused::*, requests::*, scopes::*, values::*};

/// The next rank round the ring, and the previous.
fn neighbours(lab: &Lab) -> (usize, usize) {
    (lab.above(1), lab.above(lab.size - 1))
}

/// `len` values that differ for each pair of ranks.
fn block(from: usize, to: usize, len: usize) -> Vec<u64> {
    Vec::from_iter((0..len).map(|index| (from << 48 | to << 32 | index) as u64))
}

/// Elements in a message that waits for its receiver, on every lane.
const LONG: usize = 20_000;

cases! {
    device: [3],
    the_everyday_collectives_are_methods: [1, 3, 4],
    blocks_of_any_sizes_arrive_in_rank_order: [1, 3, 5],
    a_ring_swaps_long_messages_in_one_call: [1, 2, 3],
    a_matched_message_is_kept_from_other_receives: [3],
    a_scope_ends_forgotten_operations: [1, 3],
    a_scope_that_is_left_early_cancels_its_messages: [1, 3],
    a_scope_reports_what_nobody_waited_for: [2, 3],
    views_with_any_strides_travel_in_row_major_order: [1, 3],
    scoped_plans_lend_their_buffers_by_phase: [1, 3],
    a_long_scope_keeps_every_operation: [3],
    wait_any_gives_requests_of_every_kind_as_they_end: [2, 3],
    persistent_requests_are_active_only_in_a_run: [3],
    refused_calls_give_their_buffers_back: [2, 3],
    an_array_is_reached_across_its_owners: [1, 3, 5],
    batches_agree_with_single_operations: [1, 3],
    batches_are_atomic_with_single_operations: [3],
    a_batch_takes_a_work_request_for_hundreds_of_updates: [3],
    an_array_refuses_bad_arguments: [3],
    any_value_travels: [1, 3],
    bad_values_are_errors_on_every_rank: [3],
}

whole_jobs! {
    [mixed]: [3],
    an_abandoned_collective_fails_the_job: [3],
}
