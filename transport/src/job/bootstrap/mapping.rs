//! `PMI_process_mapping`, by which a launcher says where it placed the ranks.
//!
//! In `(vector,(0,2,4),(2,1,8))` each block is a first node, a number of nodes, and the ranks on
//! each. Ranks are dealt out in that order, starting over if the blocks run out.

use crate::Rank;
use std::iter::repeat_n;

/// The ranks that share a node with `rank`, or `None` if `mapping` does not say.
pub(super) fn node_ranks(mapping: &str, rank: Rank, size: usize) -> Option<Vec<Rank>> {
    let blocks = mapping.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(");
    let blocks: Vec<_> = blocks.map(parse_block).collect::<Option<_>>()?;
    let nodes = blocks.iter().cycle().flat_map(|&[first, count, each]| {
        (first..first.saturating_add(count)).flat_map(move |node| repeat_n(node, each))
    });
    let here = nodes.clone().nth(rank)?;
    Some((0..size).zip(nodes).filter(|&(_, node)| node == here).map(|(rank, _)| rank).collect())
}

fn parse_block(text: &str) -> Option<[usize; 3]> {
    let numbers = text.split(',').map(|number| Some(number.parse::<u32>().ok()? as usize));
    let block: [usize; 3] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    (block[1] > 0 && block[2] > 0).then_some(block)
}

#[cfg(test)]
mod tests {
    use super::node_ranks;

    #[test]
    fn block_cyclic_uneven_and_repeating_placements() {
        assert_eq!(node_ranks("(vector,(0,2,2))", 2, 4).unwrap(), [2, 3]);
        assert_eq!(node_ranks("(vector,(0,2,1),(0,2,1))", 1, 4).unwrap(), [1, 3]);
        assert_eq!(node_ranks("(vector,(0,2,2),(2,2,4))", 9, 11).unwrap(), [8, 9, 10]);
        assert_eq!(node_ranks("(vector,(0,1,1))", 1, 3).unwrap(), [0, 1, 2]);
        assert_eq!(node_ranks("(vector,(0,2,2))", 0, 7).unwrap(), [0, 1, 4, 5]);
        assert_eq!(node_ranks("(vector,(0,4000000000,4000000000))", 0, 2).unwrap(), [0, 1]);
    }

    #[test]
    fn anything_else_says_nothing() {
        for text in ["", "(vector)", "(vector,(0,2))", "(vector,(0,9,0))", "(vector,(0,-1,2))"] {
            assert_eq!(node_ranks(text, 0, 2), None, "{text}");
        }
    }
}
