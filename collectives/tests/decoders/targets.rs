//! Every decoder that Rust can call. `fuzz/` includes this file too.

use farside_collectives::Group;
use farside_datatype::{F64I32, Layout};
use farside_transport::fuzz::{TARGETS, Target};

const RANKS: usize = 1000;

pub fn all() -> impl Iterator<Item = Target> {
    TARGETS.iter().copied().chain([
        Target { name: "layout", samples: layouts, check: layout },
        Target { name: "group", samples: groups, check: group },
    ])
}

fn layouts() -> Vec<Vec<u8>> {
    let column = Layout::vector(3, 1, -2, &Layout::of::<f64>()).unwrap();
    let fields = [(1, 40, column.clone()), (2, 48, Layout::of::<[u8; 3]>())];
    let record = Layout::structure(&fields).unwrap().resized(-8, 72).unwrap();
    let nested = Layout::indexed(&[(2, 0), (1, 9), (3, 4)], &record).unwrap();
    [column, record, nested, Layout::of::<F64I32>()].map(|it| it.to_bytes().unwrap()).into()
}

/// Copies trust a layout's bounds and size, so its blocks must keep to those.
fn layout(bytes: &[u8]) -> bool {
    const BLOCKS: usize = 100;
    let Ok(layout) = Layout::from_bytes(bytes) else { return false };
    let facts = |it: &Layout| {
        let blocks = Vec::from_iter(it.blocks(1, 0).take(BLOCKS));
        (blocks, it.size(), it.lower_bound(), it.extent(), it.elements_in(it.size()))
    };
    let found = facts(&layout);
    let (blocks, span) = (&found.0, layout.span(1).unwrap());
    assert!(blocks.iter().all(|&(at, len)| span.start <= at && at + len as isize <= span.end));
    let covered: usize = blocks.iter().map(|&(_, len)| len).sum();
    assert!(covered == layout.size() || covered < layout.size() && blocks.len() == BLOCKS);
    assert_eq!(facts(&Layout::from_bytes(&layout.to_bytes().unwrap()).unwrap()), found);
    true
}

fn groups() -> Vec<Vec<u8>> {
    let of = |ranks: &[usize]| Group::world(RANKS).include(ranks.iter().copied()).unwrap();
    [of(&[]), of(&[9, 6, 3]), of(&[5, 0, 999, 7])].map(|it| it.to_bytes().unwrap()).into()
}

fn group(bytes: &[u8]) -> bool {
    let Ok(group) = Group::from_bytes(bytes, RANKS) else { return false };
    for (rank, member) in group.job_ranks().enumerate() {
        assert!(member < RANKS && group.rank_of(member) == Some(rank));
    }
    let copy = Group::from_bytes(&group.to_bytes().unwrap(), RANKS).unwrap();
    assert!(copy.job_ranks().eq(group.job_ranks()));
    true
}
