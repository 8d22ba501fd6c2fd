use super::*;
use fastrand::Rng;

const WORLD: usize = 12;

fn list(group: &Group) -> Vec<Rank> {
    group.job_ranks().collect()
}

fn span(first: Rank, last: Rank, step: isize) -> Span {
    Span { first, last, step }
}

/// A span of a group of `size`, and its ranks.
fn any_span(rng: &mut Rng, size: usize) -> (Span, Vec<Rank>) {
    let (first, last, step) = (rng.usize(..size), rng.usize(..size), rng.usize(1..4));
    match first <= last {
        true => (span(first, last, step as isize), (first..=last).step_by(step).collect()),
        false => {
            (span(first, last, -(step as isize)), (last..=first).rev().step_by(step).collect())
        }
    }
}

/// Some ranks below `size`, evenly spaced half of the time.
fn any_ranks(rng: &mut Rng, size: usize) -> Vec<Rank> {
    if size > 0 && rng.bool() {
        return any_span(rng, size).1;
    }
    let mut ranks: Vec<_> = (0..size).collect();
    rng.shuffle(&mut ranks);
    ranks.truncate(rng.usize(..=size));
    ranks
}

#[test]
fn operations_agree_with_lists() {
    let rng = &mut Rng::with_seed(1);
    let of = |members: &[Rank]| Group::world(WORLD).include(members.iter().copied()).unwrap();
    let place = |list: &[Rank], member| list.iter().position(|&other| other == member);
    let only = |list: &[Rank], keep: &dyn Fn(&Rank) -> bool| -> Vec<_> {
        list.iter().copied().filter(keep).collect()
    };
    for _ in 0..3000 {
        let (a, b) = (any_ranks(rng, WORLD), any_ranks(rng, WORLD));
        let (group, other) = (of(&a), of(&b));
        assert_eq!(list(&group), a);
        assert!((0..WORLD + 3).all(|member| group.rank_of(member) == place(&a, member)));
        assert!((0..a.len()).all(|r| group.translate(r, &other).unwrap() == place(&b, a[r])));

        let (shared, own) = (only(&a, &|m| b.contains(m)), only(&a, &|m| !b.contains(m)));
        assert_eq!(group.intersection(&other), of(&shared));
        assert_eq!(group.difference(&other), of(&own));
        assert_eq!(other.union(&group), of(&[&b[..], &own].concat()));
        assert_eq!(group.stranger_to(&other).is_some(), !own.is_empty(), "{a:?} {b:?}");
        assert_eq!(group.words().eq(other.words()), a == b);
        let likeness = match own.is_empty() && a.len() == b.len() {
            true if a == b => Likeness::Identical,
            true => Likeness::Similar,
            false => Likeness::Unequal,
        };
        assert_eq!(group.compare(&other), likeness);

        let ranks = any_ranks(rng, a.len());
        let picked: Vec<_> = ranks.iter().map(|&rank| a[rank]).collect();
        assert_eq!(group.include(ranks.clone()).unwrap(), of(&picked));
        assert_eq!(group.exclude(ranks).unwrap(), of(&only(&a, &|m| !picked.contains(m))));

        let count = rng.usize(..=a.len().min(2));
        let (spans, ranks): (Vec<_>, Vec<_>) = (0..count).map(|_| any_span(rng, a.len())).unzip();
        assert_eq!(group.include_spans(&spans).ok(), group.include(ranks.concat()).ok());
        assert_eq!(group.exclude_spans(&spans).ok(), group.exclude(ranks.concat()).ok());
    }
}

#[test]
fn spans_of_a_huge_world_need_no_table() {
    let top = u32::MAX as Rank - 1;
    let evens = Group::world(top + 1).include_spans(&[span(top, 0, -2)]).unwrap();
    let sixths = evens.include_spans(&[span(1, evens.size() - 1, 3)]).unwrap();
    assert_eq!(sixths.job_rank(2).unwrap(), top - 14);
    assert_eq!([top - 14, top - 13, usize::MAX].map(|m| sixths.rank_of(m)), [Some(2), None, None]);
    assert_eq!((sixths.stranger_to(&evens), evens.stranger_to(&sixths)), (None, Some(top)));
    assert_eq!(list(&evens.include_spans(&[span(0, 9, isize::MAX)]).unwrap()), [top]);
}

#[test]
fn errors_name_their_cause() {
    let group = Group::world(8).include([7, 2, 4, 5]).unwrap();
    let cases = [
        (group.include([0, 4]), "no rank 4 among 4"),
        (group.include([1, 3, 1]), "rank 1 is named twice"),
        (group.include(std::iter::repeat(2)), "rank 2 is named twice"),
        (group.exclude([3, 3]), "rank 3 is named twice"),
        (group.include_spans(&[span(0, 3, 0)]), "steps of 0"),
        (group.include_spans(&[span(3, 0, 1)]), "from rank 3 to 0"),
        (group.include_spans(&[span(0, usize::MAX, 1)]), "among 4"),
        (group.exclude_spans(&[span(0, 2, 2), span(3, 2, -1)]), "rank 2 is named twice"),
        (Group::EMPTY.include([0]), "no rank 0 among 0"),
    ];
    for (result, cause) in cases {
        let message = result.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

fn serialized(words: &[i64]) -> Vec<u8> {
    b"FSGR\x01\0\0\0".iter().copied().chain(words.iter().flat_map(|it| it.to_le_bytes())).collect()
}

#[test]
fn format_1_never_changes() {
    for (members, words) in [
        (&[][..], &[1, 0, 0, 1][..]),
        (&[9, 6, 3], &[1, 3, 9, -3]),
        (&[11, 0, 4], &[2, 3, 11, 0, 4]),
    ] {
        let group = Group::world(WORLD).include(members.iter().copied()).unwrap();
        assert_eq!(group.to_bytes().unwrap(), serialized(words));
        assert_eq!(Group::from_bytes(&serialized(words), WORLD).unwrap(), group);
    }
}

#[test]
fn decoding_names_each_fault() {
    for (bytes, cause) in [
        (serialized(&[1, 3, 4, 4]), "rank 12, which a job of 12 lacks"),
        (serialized(&[1, 3, 1, -1]), "rank -1, which"),
        (serialized(&[1, 2, 12, -1]), "rank 12, which"),
        (serialized(&[1, 3, 0, i64::MIN]), "lacks"),
        (serialized(&[1, 1 << 32, 0, 1]), "does not fit the 32 bits"),
        (serialized(&[1, 2, 5, 0]), "a member twice"),
        (serialized(&[2, 3, 5, 1, 5]), "a member twice"),
        (serialized(&[2, 1, 1 << 32]), "lacks"),
        (serialized(&[2, i64::MAX, 1]), "cut short"),
        (serialized(&[2, 1, 1, 1]), "more bytes"),
        (serialized(&[3]), "no known kind"),
        (b"FSGR\x02\0\0\0".into(), "format 2"),
        (b"FSLY\x01\0\0\0".into(), "not a serialized group"),
    ] {
        let message = Group::from_bytes(&bytes, WORLD).expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
