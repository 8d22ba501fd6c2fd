//! Calls that are rejected, and the descriptions by which ranks compare their calls.

use farside_collectives::Collective::{self, *};
use farside_collectives::Operands;
use farside_collectives::algorithms::Shape;

const OF: Operands = Operands { size: 8, commutes: true };

/// The error message that rank 1 of 3 gets.
fn refusal(collective: Collective<'_>) -> String {
    let shape = Shape::new(1, 3, 3);
    let error = collective.check(shape).unwrap_err().to_string();
    assert_eq!(collective.schedule(shape, true).unwrap_err().to_string(), error);
    error
}

#[test]
fn wrong_arguments_are_named() {
    let (three, half) = (&[4, 5, 6][..], usize::MAX / 2);
    for (collective, words) in [
        (Reduce { root: 3, count: 0, of: OF }, "there is no root 3 among 3 ranks"),
        (Scan { count: 1, of: Operands { size: 0, ..OF } }, "elements of at least one byte"),
        (Gatherv { root: 1, own: 5, lens: &[4, 5] }, "3 ranks need a count each, but there are 2"),
        (ReduceScatter { counts: &[], of: OF }, "3 ranks need a count each, but there are 0"),
        (Gatherv { root: 1, own: 4, lens: three }, "sends itself 4 bytes where it expects 5"),
        (Scatterv { root: 1, own: 4, lens: three }, "sends itself 5 bytes where it expects 4"),
        (
            Alltoallv { send_lens: three, recv_lens: &[4, 0, 6] },
            "itself 5 bytes where it expects 0",
        ),
        (Gather { root: 0, bytes: half }, "larger than any can be"),
        (Allgatherv { lens: &[half, half, 3] }, "larger than any can be"),
        (ReduceScatterBlock { count: 1 << 60, of: OF }, "larger than any can be"),
        (Exscan { count: 1 << 61, of: OF }, "larger than any can be"),
    ] {
        assert!(refusal(collective).contains(words), "{}", refusal(collective));
    }
}

#[test]
fn calls_that_differ_have_different_words() {
    let (a, b) = ([1, 2, 3, 4, 5, 6, 7, 8, 9], [2, 1, 3, 4, 5, 6, 7, 8, 9]);
    for (one, other) in [
        (Allgatherv { lens: &a }, Allgatherv { lens: &b }),
        (ReduceScatter { counts: &a[..3], of: OF }, ReduceScatter { counts: &b[..3], of: OF }),
        (
            Allreduce { count: 2, of: OF },
            Allreduce { count: 2, of: Operands { commutes: false, ..OF } },
        ),
        (Allreduce { count: 2, of: OF }, Allreduce { count: 4, of: Operands { size: 4, ..OF } }),
    ] {
        assert_ne!(one.to_string(), other.to_string());
    }
}
