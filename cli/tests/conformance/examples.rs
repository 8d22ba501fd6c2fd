//! Examples that check their own results, at a small size.

#![allow(dead_code, reason = "each example has a `main`")]

#[path = "../../../examples/cg.rs"]
mod cg;
#[path = "../../../examples/hash_table.rs"]
mod hash_table;
#[path = "../../../examples/matrix_multiply.rs"]
mod matrix_multiply;
#[path = "../../../examples/sample_sort.rs"]
mod sample_sort;
#[path = "../../../examples/stencil.rs"]
mod stencil;

use crate::lab::Lab;
use farside::{Comm, Result};

cases! {
    processes only, device: [3],
    conjugate_gradients_converge: [1, 2, 3],
    the_hash_table_counts_every_key: [1, 3],
    the_matrix_product_is_exact: [1, 2, 3],
    the_sample_sort_orders_every_item: [1, 3, 4],
    the_stencil_agrees_with_one_rank: [1, 2, 3],
}

fn conjugate_gradients_converge(world: &Comm, lab: &Lab) -> Result<()> {
    cg::solve(world, if lab.is_quick() { 24 } else { 5 }).unwrap();
    Ok(())
}

fn the_hash_table_counts_every_key(world: &Comm, lab: &Lab) -> Result<()> {
    hash_table::fill_and_check(world, if lab.is_quick() { 3000 } else { 24 })
}

fn the_matrix_product_is_exact(world: &Comm, _: &Lab) -> Result<()> {
    matrix_multiply::multiply_and_check(world, matrix_multiply::Shape { tiles: 4, tile: 17 })
}

fn the_sample_sort_orders_every_item(world: &Comm, lab: &Lab) -> Result<()> {
    sample_sort::sort_and_check(world, 1)?;
    sample_sort::sort_and_check(world, if lab.is_quick() { 20_000 } else { 200 })
}

fn the_stencil_agrees_with_one_rank(world: &Comm, lab: &Lab) -> Result<()> {
    stencil::solve_and_check(world, (40, 5), lab.times(20))
}
