//! What calls must have in common to share a schedule.
//!
//! That is never the team or the buffers, and often not the exact lengths: see [`crate::stretch`].

use crate::algorithms::Shape;
use crate::context::GOLDEN;
use crate::stretch::{Class, Outline};
use crate::{Call, Collective, Operands, Reducer};

/// A call's arguments, as far as its schedule and its built-in operation depend on them.
#[derive(Clone, Default)]
pub(crate) struct Pattern {
    /// The two of a [`Gist`], the count, and the two of [`Pattern::words_of`].
    words: [u64; 5],
    /// For each block of an irregular collective.
    lists: Vec<u64>,
}

/// The kind of any irregular collective, until its lists have been read.
const IRREGULAR: u64 = 31;

/// The kind of [`Collective::Across`] and [`Collective::Relayed`], whose arguments a pattern does not hold.
const ACROSS: u64 = 17;

/// What a pattern needs of a regular call. Where the call is made, most of this is constant.
#[derive(Clone, Copy)]
pub(crate) struct Gist {
    /// The root, the flag for in place, the operation and the kind; and the size of an element.
    words: [u64; 2],
    /// The elements or bytes in a block.
    pub count: usize,
}

impl Gist {
    /// That of `call`, whose arguments need not have been checked.
    #[inline(always)]
    pub fn of(call: &Call<'_>) -> Self {
        use Collective::*;
        const BYTES: Operands = Operands { size: 1, commutes: true };
        let (kind, root, count, of) = match call.collective {
            Barrier => (0, 0, 0, BYTES),
            Broadcast { root, bytes } => (1, root, bytes, BYTES),
            Gather { root, bytes } => (2, root, bytes, BYTES),
            Scatter { root, bytes } => (3, root, bytes, BYTES),
            Allgather { bytes } => (4, 0, bytes, BYTES),
            Alltoall { bytes } => (5, 0, bytes, BYTES),
            Reduce { root, count, of } => (6, root, count, of),
            Allreduce { count, of } => (7, 0, count, of),
            ReduceScatterBlock { count, of } => (8, 0, count, of),
            Scan { count, of } => (9, 0, count, of),
            Exscan { count, of } => (10, 0, count, of),
            other => (IRREGULAR, other.root().unwrap_or(0), 0, other.operands().unwrap_or(BYTES)),
        };
        let operation = match &call.reducer {
            None => 0,
            Some(Reducer::Builtin(element, op)) => (*element as u64) << 4 | (*op as u64 + 1),
            Some(Reducer::Custom(_)) => u64::from(of.commutes) << 4,
        };
        // No team has so many ranks, so a root that is cut stays wrong.
        let root = root.min(u32::MAX as usize) as u64;
        let first = root << 32 | u64::from(call.in_place) << 16 | operation << 5 | kind;
        Self { words: [first, of.size as u64], count }
    }

    /// The calls with which it would share a schedule.
    pub fn class(&self) -> Option<Class> {
        Class::of(self.count, self.words[1] as usize)
    }

    /// A hash of its kind, root and operation, and of the power of two that its count rounds up to.
    /// Its high bits are good.
    #[inline(always)]
    pub fn hash(&self) -> u64 {
        let magnitude = u64::from(self.count.wrapping_sub(1).leading_zeros());
        (self.words[0] ^ magnitude << 24).wrapping_mul(GOLDEN)
    }
}

impl Pattern {
    /// What a pattern holds of a team.
    pub fn words_of(shape: &Shape) -> [u64; 2] {
        let flags = u64::from(shape.one_node) << 1 | u64::from(shape.shares_cores);
        [(shape.size as u64) << 32 | shape.rank as u64, (shape.node_size as u64) << 2 | flags]
    }

    /// Becomes that of a call with `count`, on a team with those words.
    #[inline(always)]
    pub fn describe(&mut self, (call, gist): (&Call<'_>, &Gist), count: usize, team: [u64; 2]) {
        self.lists.clear();
        self.words = [gist.words[0], gist.words[1], count as u64, team[0], team[1]];
        if gist.words[0] & 31 == IRREGULAR {
            let (kind, own) = self.list(call);
            (self.words[0], self.words[2]) = (gist.words[0] & !31 | kind, own as u64);
        }
    }

    /// Fills in the lists. Returns the kind, and what else there is to say of the sizes.
    #[inline(never)]
    fn list(&mut self, call: &Call<'_>) -> (u64, usize) {
        use Collective::*;
        let most = if Outline::suits(call) { 1 } else { usize::MAX };
        let mut add =
            |lens: &[usize]| self.lists.extend(lens.iter().map(|&it| it.min(most) as u64));
        let (kind, own, lens) = match call.collective {
            Gatherv { own, lens, .. } => (11, own.min(1), lens),
            Scatterv { own, lens, .. } => (12, own.min(1), lens),
            Allgatherv { lens } => (13, 0, lens),
            ReduceScatter { counts, .. } => (14, 0, counts),
            Alltoallv { send_lens, recv_lens } => {
                add(send_lens);
                (15, send_lens.len(), recv_lens)
            }
            Exchange(sides) => {
                let half = |rank: Option<usize>, len: usize, tag: u32| {
                    let flags = u64::from(rank.is_some()) << 1 | u64::from(len > 0);
                    [rank.unwrap_or(0) as u64, u64::from(tag) << 2 | flags]
                };
                for side in sides {
                    self.lists.extend(half(side.to, side.send_len, side.send_tag));
                    self.lists.extend(half(side.from, side.recv_len, side.recv_tag));
                }
                return (16, 0);
            }
            _ => return (ACROSS, 0),
        };
        add(lens);
        (kind, own)
    }

    /// Whether it is that of a regular call on a team with those words, if the count is left aside.
    #[inline(always)]
    pub fn is_like(&self, gist: &Gist, team: [u64; 2]) -> bool {
        let [call, size, _, ranks, nodes] = self.words;
        are_same(&[call, size, ranks, nodes], &[gist.words[0], gist.words[1], team[0], team[1]])
    }

    /// The count of a regular call.
    pub fn count(&self) -> usize {
        self.words[2] as usize
    }

    /// Becomes that of the same regular call with `count`.
    pub fn set_count(&mut self, count: usize) {
        self.words[2] = count as u64;
    }

    /// Whether it says all that a schedule depends on, so that one can be kept under it.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.words[0] & 31 != ACROSS
    }

    /// Sixteen bits of it that all ranks share: the kind, and a built-in operation with its element.
    #[inline]
    pub fn signature(&self) -> u32 {
        self.words[0] as u32 & 0xffff
    }

    /// A hash whose high bits are good.
    #[inline]
    pub fn hash(&self) -> u64 {
        let add = |hash: u64, word: &u64| (hash.rotate_left(23) ^ word).wrapping_mul(GOLDEN);
        let [call, _, count, ranks, _] = self.words;
        self.lists.iter().fold(add(add(0, &(call ^ ranks >> 12)), &count), add)
    }
}

impl PartialEq for Pattern {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        are_same(&self.words, &other.words)
            && (self.lists.is_empty() && other.lists.is_empty()
                || self.lists.iter().eq(&other.lists))
    }
}

/// Compares word by word, because a wide load of words that were just stored would stall.
#[inline(always)]
pub(crate) fn are_same<const N: usize>(ours: &[u64; N], theirs: &[u64; N]) -> bool {
    for index in 0..N {
        if ours[index] != theirs[index] {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use farside_datatype::{Element, Op};

    #[test]
    fn every_operation_fits_a_signature() {
        assert!(Op::ALL.iter().all(|&op| (op as u64) < 15));
        assert!(Element::ALL.iter().all(|&element| (element as u64) < 127));
    }
}
