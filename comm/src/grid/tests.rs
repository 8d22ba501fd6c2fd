use super::Boundary::{Open, Periodic};
use super::*;
use crate::topology::tests::senders;
use fastrand::Rng;

#[test]
fn zeros_are_filled_in_evenly() {
    let cases: [(usize, &[usize], &[usize]); 9] = [
        (1, &[], &[]),
        (1, &[0, 0], &[1, 1]),
        (6, &[0, 0], &[3, 2]),
        (7, &[0, 0], &[7, 1]),
        (6, &[0, 3, 0], &[2, 3, 1]),
        (72, &[0, 0], &[9, 8]),
        (16, &[0, 0, 0], &[4, 2, 2]),
        (432, &[0, 0, 0], &[9, 8, 6]),
        (1 << 20, &[0, 0, 0], &[128, 128, 64]),
    ];
    for (size, dims, filled) in cases {
        assert_eq!(fill_dims(size, dims).unwrap(), filled);
    }
}

#[test]
fn the_largest_grids_are_filled_in() {
    for size in [Grid::SIZE_MAX, 3_491_888_400, 4_294_967_291, 1_441_440 * 2969] {
        for count in [3, 8, Grid::DIMS_MAX] {
            let dims = fill_dims(size, &vec![0; count]).unwrap();
            assert_eq!(dims.iter().product::<usize>(), size);
        }
    }
}

#[test]
fn errors_name_their_cause() {
    let line = Grid::new(&[3], &[Open]).unwrap();
    let cases = [
        (fill_dims(6, &[2, 2]).err(), "does not hold exactly 6 ranks"),
        (fill_dims(6, &[usize::MAX, 2]).err(), "does not hold exactly 6 ranks"),
        (fill_dims(7, &[0, 3, 0]).err(), "must divide 7"),
        (fill_dims(0, &[0]).err(), "ranks, not 0"),
        (fill_dims(1, &[1; 33]).err(), "at most 32 dimensions"),
        (Grid::new(&[2, 0], &[Open; 2]).err(), "ranks, not 0"),
        (Grid::new(&[1 << 40; 2], &[Open; 2]).err(), "1 to 4294967295 ranks"),
        (Grid::new(&[2, 2], &[Open]).err(), "pass 2, not 1"),
        (line.coords(3).err(), "ranks 0 to 2, not 3"),
        (line.rank(&[-1]).err(), "[-1] lie outside"),
        (line.rank(&[0, 0]).err(), "pass 1, not 2"),
        (line.shift(0, 1, 1).err(), "no dimension 1"),
        (line.sub(0, &[]).err(), "pass 1, not 0"),
    ];
    for (error, cause) in cases {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn ranks_are_row_major_and_only_periodic_dimensions_wrap() {
    let grid = Grid::new(&[2, 3], &[Open, Periodic]).unwrap();
    assert_eq!(grid.coords(5).unwrap(), [1, 2]);
    assert_eq!(grid.rank(&[1, -4]).unwrap(), 5);
    let around = |rank| -> Vec<_> {
        grid.neighbours(rank).targets.iter().map(|peer| peer.map(|peer| peer.rank)).collect()
    };
    assert_eq!(around(0), [None, Some(3), Some(2), Some(1)]);
    assert_eq!(around(5), [Some(2), None, Some(4), Some(3)]);
    assert_eq!(grid.shift(0, 1, isize::MIN).unwrap(), (Some(2), Some(1)));
    assert_eq!(grid.shift(0, 0, isize::MAX).unwrap(), (None, None));
}

/// Grids of 0 to 3 dimensions.
fn any_grids() -> impl Iterator<Item = (Grid, Rng)> {
    (0..200).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let (dims, boundaries): (Vec<_>, Vec<_>) =
            (0..seed % 4).map(|_| (rng.usize(1..5), [Open, Periodic][rng.usize(..2)])).unzip();
        (Grid::new(&dims, &boundaries).unwrap(), rng)
    })
}

#[test]
fn shifts_move_one_coordinate() {
    for (grid, mut rng) in any_grids() {
        let rank = rng.usize(..grid.size());
        let coords: Vec<_> = grid.coords(rank).unwrap().iter().map(|&at| at as isize).collect();
        assert_eq!(grid.rank(&coords).unwrap(), rank);
        for dimension in 0..coords.len() {
            let moved = |by| {
                let mut coords = coords.clone();
                coords[dimension] += by;
                grid.rank(&coords).ok()
            };
            let by = rng.isize(-6..=6);
            assert_eq!(grid.shift(rank, dimension, by).unwrap(), (moved(-by), moved(by)));
        }
    }
}

#[test]
fn a_sub_grid_has_the_ranks_that_share_the_other_coordinates() {
    for (grid, mut rng) in any_grids() {
        let keep: Vec<_> = grid.dims().iter().map(|_| rng.bool()).collect();
        let coords = |rank, kept| -> Vec<_> {
            let all = grid.coords(rank).unwrap().into_iter().zip(&keep);
            all.filter(|(_, keep)| **keep == kept).map(|(at, _)| at).collect()
        };
        let rank = rng.usize(..grid.size());
        let (part, ranks) = grid.sub(rank, &keep).unwrap();
        let alike = (0..grid.size()).filter(|&other| coords(other, false) == coords(rank, false));
        assert_eq!(ranks, alike.collect::<Vec<_>>());
        assert!((0..part.size()).all(|r| part.coords(r).unwrap() == coords(ranks[r], true)));
    }
}

#[test]
fn a_block_arrives_on_the_side_opposite_to_the_one_it_left_by() {
    for (grid, _) in any_grids() {
        let all: Vec<_> = (0..grid.size()).map(|rank| grid.neighbours(rank)).collect();
        for (neighbours, senders) in all.iter().zip(senders(&all)) {
            let faced = neighbours.targets.iter().enumerate();
            assert!(faced.map(|(side, peer)| peer.map(|peer| (peer.rank, side ^ 1))).eq(senders));
        }
    }
}
