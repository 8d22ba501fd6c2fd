//! Grids and graphs: who is whose neighbour, and which block goes where.

use crate::communicators::check_members;
use crate::data::{assert_fails, assert_same, pattern};
use crate::lab::Lab;
use farside::Boundary::{Open, Periodic};
use farside::ErrorKind::{Argument, Mismatch};
use farside::{Comm, Rank, Result};
use farside_comm::{Communicator, Edge, Grid, Neighbour, Topology};

cases! {
    device: [4],
    a_grid_has_rows_columns_and_shifts: [1, 4, 6],
    a_grid_may_leave_ranks_out: [3, 4],
    a_graph_may_have_loops_and_parallel_edges: [1, 2, 4, 5],
    blocks_cross_over_on_short_rings: [2, 4],
    open_ends_and_missing_edges_move_nothing: [4],
    a_blocking_exchange_waits_for_neighbours_only: [3, 4],
    any_rank_may_give_any_edge: [1, 2, 4, 5],
    bad_topologies_are_refused: [2, 4],
}

/// The ranks of the world, as the layer below the safe API has them.
fn below(world: &Comm) -> Communicator {
    Communicator::from(world.team().derive())
}

fn a_grid_has_rows_columns_and_shifts(world: &Comm, lab: &Lab) -> Result<()> {
    let grid = world.cartesian([0, 0], [Open, Periodic])?.dup();
    let ([rows, columns], [y, x]) = (grid.dims(), grid.coords());
    let at = |y: usize, x: usize| (y < rows).then(|| y * columns + x % columns);
    assert_eq!(grid.shift(0, 2)?, (y.checked_sub(2).and_then(|y| at(y, x)), at(y + 2, x)));
    assert_eq!(grid.shift(1, -5)?, (at(y, x + 5), at(y, x + 5 * (columns - 1))));

    let (row, column) = (grid.sub([1])?, grid.sub([0])?);
    check_members(&row, lab, &Vec::from_iter((0..columns).filter_map(|x| at(y, x))))?;
    check_members(&column, lab, &Vec::from_iter((0..rows).filter_map(|y| at(y, x))))?;
    assert_eq!(
        (row.neighbour(1), column.neighbour(0)),
        (Some((x + 1) % columns), y.checked_sub(1))
    );
    check_members(&*grid.sub([])?, lab, &[lab.rank])
}

fn a_grid_may_leave_ranks_out(world: &Comm, lab: &Lab) -> Result<()> {
    let world = below(world);
    for dims in [&[][..], &[2], &[1, 3]] {
        let grid = Grid::new(dims, &vec![Periodic; dims.len()])?;
        let part = world.cartesian(grid.clone())?;
        assert_eq!(part.is_some(), lab.rank < grid.size());
        if let Some(part) = part.map(|part| part.dup()) {
            assert!(part.group().job_ranks().eq(0..grid.size()));
            assert_eq!(part.neighbours()?.sources.len(), 2 * dims.len());
            assert_eq!(part.topology(), Some(&Topology::Grid(grid)));
            part.team().barrier()?;
        }
    }
    world.team().barrier()
}

/// The same on all ranks. An edge's weight is its place in the list.
fn any_edges(lab: &Lab) -> Vec<Edge> {
    let edge = |weight| Edge { source: lab.agree(lab.size), target: lab.agree(lab.size), weight };
    (0..lab.agree(3 * lab.size) as u32).map(edge).collect()
}

/// The edges into `rank`, and those out of it.
fn ends(edges: &[Edge], rank: Rank) -> [Vec<Neighbour>; 2] {
    let end =
        |here: Rank, there, weight| (here == rank).then_some(Neighbour { rank: there, weight });
    let sources = edges.iter().filter_map(|edge| end(edge.target, edge.source, edge.weight));
    let targets = edges.iter().filter_map(|edge| end(edge.source, edge.target, edge.weight));
    [sources.collect(), targets.collect()]
}

fn a_graph_may_have_loops_and_parallel_edges(world: &Comm, lab: &Lab) -> Result<()> {
    let reversed = world.split(Some(0), -(lab.rank as i64))?.unwrap();
    for _ in 0..lab.times(12) {
        let edges = any_edges(lab);
        let lens = Vec::from_iter(edges.iter().map(|_| [0, 3, 3, 5000, 70_000][lab.agree(5)]));
        let ends = ends(&edges, reversed.rank());
        let [sources, targets] = ends.each_ref().map(|e| Vec::from_iter(e.iter().map(|n| n.rank)));
        let graph = reversed.graph(&sources, &targets)?.dup();
        assert!(graph.sources().eq(sources) && graph.targets().eq(targets));

        let blocks = |run| {
            let block = |end: &Neighbour| pattern((run, end.weight), lens[end.weight as usize]);
            ends.each_ref().map(|list| Vec::from_iter(list.iter().map(block)))
        };
        let [recv_lens, send_lens] =
            blocks(0).map(|list| Vec::from_iter(list.iter().map(Vec::len)));
        let mut halo = graph.plan_exchange::<u8>(&send_lens, &recv_lens)?;
        let marks = |list: &[Neighbour]| Vec::from_iter(list.iter().map(|end| end.weight));
        let mut received = vec![u32::MAX; ends[0].len()];
        graph.exchange(&marks(&ends[1]), &mut received)?;
        assert_eq!(received, marks(&ends[0]));
        // More runs than a one-way edge has slots.
        for run in 0..10 {
            let [expected, sent] = blocks(run);
            halo.send_buf()?.for_each(|(side, face)| face.copy_from_slice(&sent[side]));
            lab.dawdle();
            halo.start()?;
            while run == 5 && !halo.test()? {
                lab.dawdle();
            }
            let checked = halo.wait()?.map(|(side, face)| assert_same(face, &expected[side], side));
            assert_eq!(checked.count(), expected.len());
        }
    }
    Ok(())
}

fn blocks_cross_over_on_short_rings(world: &Comm, lab: &Lab) -> Result<()> {
    for (size, expected) in [(1, &[[2, 1]][..]), (2, &[[12, 11], [2, 1]])] {
        let ring = world.split(Some(lab.rank / size), 0)?.unwrap().cartesian([0], [Periodic])?;
        let mut received = [0; 2];
        ring.exchange(&[1, 2].map(|side| 10 * ring.rank() + side), &mut received)?;
        assert_eq!(received, expected[ring.rank()]);
    }
    Ok(())
}

fn open_ends_and_missing_edges_move_nothing(world: &Comm, lab: &Lab) -> Result<()> {
    if let Some(three) = world.create(&world.group().exclude([0])?)? {
        let (line, mut received) = (three.cartesian([3], [Open])?, [-1; 2]);
        line.exchange(&[10 + line.rank() as i32; 2], &mut received)?;
        assert_eq!(received, [[-1, 11], [10, 12], [11, -1]][line.rank()]);
    }
    let (sends, receives) = (usize::from(lab.rank == 2), usize::from(lab.rank == 3));
    let (graph, mut received) =
        (world.graph(&vec![2; receives], &vec![3; sends])?, vec![0; receives]);
    graph.exchange(&vec![9; sends], &mut received)?;
    assert_eq!(received, vec![9; receives]);
    Ok(())
}

/// Rank 2 of a new line stays out of the library until rank 0 has finished.
fn a_blocking_exchange_waits_for_neighbours_only(world: &Comm, lab: &Lab) -> Result<()> {
    for len in [8, if lab.is_quick() { 3 << 20 } else { 70_000 }] {
        let (line, mut received) = (world.cartesian([0], [Open])?, vec![0; 2 * len]);
        match lab.rank {
            0 => {}
            1 => lab.arrive(),
            _ => lab.meet(),
        }
        line.exchange(&pattern(lab.rank, len).repeat(2), &mut received)?;
        if lab.rank == 0 {
            lab.meet();
        }
        for (side, face) in received.chunks(len).enumerate() {
            let sent = line.neighbour(side).map_or(vec![0; len], |rank| pattern(rank, len));
            assert_same(face, &sent, (len, side));
        }
        world.barrier()?;
    }
    Ok(())
}

fn any_rank_may_give_any_edge(world: &Comm, lab: &Lab) -> Result<()> {
    let world = below(world);
    for round in 0..lab.times(6) {
        let mut given = Vec::from_iter((0..lab.size).map(|_| any_edges(lab)));
        if round == 0 && lab.is_quick() {
            let long = Edge { source: 0, target: lab.size - 1, weight: 0 };
            given[0].extend((0..70_000).map(|weight| Edge { weight, ..long })); // several pieces
        }
        let [sources, targets] = ends(&given.concat(), lab.rank);
        let expected = Topology::Graph(farside_comm::Graph { sources, targets, weighted: true });
        assert!(world.graph_of_edges(&given[lab.rank], true)?.topology() == Some(&expected));
    }
    assert_eq!(world.graph_of_edges(&[], false)?.neighbours()?.targets, []);
    Ok(())
}

fn bad_topologies_are_refused(world: &Comm, lab: &Lab) -> Result<()> {
    assert_fails(world.graph(&[lab.size], &[]), Argument, "there are only");
    let lopsided = world.graph(&[lab.rank], &[])?;
    assert_fails(lopsided.exchange(&[0u8; 0], &mut [0]), Argument, "in both lists");
    let point = world.cartesian([1, 0], [Periodic, Open])?;
    assert_fails(point.plan_exchange::<u8>(&[1, 2, 0, 0]), Mismatch, "its own neighbour");
    assert_fails(point.plan_exchange::<u8>(&[1, 1]), Argument, "pass 4, not 2");
    assert_fails(point.exchange(&[0u32; 3], &mut [0; 4]), Argument, "equal blocks for 4");
    assert_fails(point.exchange(&[0u8; 8], &mut [0; 4]), Mismatch, "itself 2 bytes where");
    point.exchange(&[0u8; 4], &mut [0; 4])?;
    assert_fails(point.sub([1, 0]), Argument, "must rise");
    assert_fails(point.sub([2]), Argument, "under 2");

    let world = below(world);
    assert_fails(world.neighbours(), Argument, "no neighbours");
    assert_fails(world.sub_grid(&[]), Argument, "only a Cartesian");
    assert_fails(world.cartesian(Grid::new(&[9], &[Open])?), Argument, "needs 9 ranks");
    let edge = Edge { source: 0, target: if lab.rank == 1 { 9 } else { 1 }, weight: 1 };
    let cause = if lab.rank == 1 { "names rank 9" } else { "rank 1 gave" };
    assert_fails(world.graph_of_edges(&[edge], true), Argument, cause);
    world.dup().team().barrier()
}
