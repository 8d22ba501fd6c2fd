use super::*;
use crate::Reducer;
use crate::algorithms::ALGORITHMS;
use crate::schedule::Peer;
use farside_datatype::{Element, Op};
use std::collections::{HashMap, VecDeque};

/// Runs all ranks' schedules on numbers that stand for 4 bytes each, and returns their receive buffers.
fn results(all: &[(Schedule, Stretch)], lens: impl Fn(usize) -> [usize; 2]) -> Vec<Vec<u32>> {
    let (mut memory, mut wires) = (HashMap::new(), HashMap::<_, VecDeque<Vec<u32>>>::new());
    for (rank, (schedule, _)) in all.iter().enumerate() {
        let scratch =
            schedule.scratch.iter().enumerate().map(|(at, it)| (Buffer::Scratch(at), it.len));
        for (buffer, len) in [Buffer::Send, Buffer::Recv].into_iter().zip(lens(rank)).chain(scratch)
        {
            let mut random =
                fastrand::Rng::with_seed(2 * rank as u64 + u64::from(buffer == Buffer::Send));
            memory.insert(
                (rank, buffer),
                Vec::from_iter((0..len / 4).map(|_| random.u32(..1 << 20))),
            );
        }
    }
    let mut left = Vec::from_iter(all.iter().map(|it| &it.0.steps[..]));
    for turn in 0.. {
        let rank = turn % all.len();
        let Some(&Step { action, len, .. }) = left[rank].first() else {
            if left.iter().all(|it| it.is_empty()) { break } else { continue }
        };
        assert!(turn < 100_000, "the ranks wait for each other");
        let range = |place| {
            let (offset, shrunk) = all[rank].1.range(place, len);
            assert!((1..=len).contains(&shrunk), "{len} bytes became {shrunk}");
            offset / 4..(offset + shrunk) / 4
        };
        let read = |place: Place| memory[&(rank, place.buffer)][range(place)].to_vec();
        let sum = |one: Vec<u32>, other: Vec<u32>| {
            assert_eq!(one.len(), other.len());
            one.iter().zip(other).map(|(one, other)| one + other).collect()
        };
        let mut arrived =
            |from: Peer| wires.entry((from.rank, rank, from.tag)).or_default().pop_front();
        let (into, values) = match action {
            Action::Send { to, from } => {
                wires.entry((rank, to.rank, to.tag)).or_default().push_back(read(from));
                left[rank] = &left[rank][1..];
                continue;
            }
            Action::Recv { from, into } => (into, arrived(from)),
            Action::Fold { from, with, into, .. } => {
                (into, arrived(from).map(|it| sum(it, read(with))))
            }
            Action::Combine { left, right, into } => (into, Some(sum(read(left), read(right)))),
            Action::Copy { from, into } => (into, Some(read(from))),
        };
        if let Some(values) = values {
            memory.get_mut(&(rank, into.buffer)).unwrap()[range(into)].copy_from_slice(&values);
            left[rank] = &left[rank][1..];
        }
    }
    (0..all.len()).map(|rank| memory.remove(&(rank, Buffer::Recv)).unwrap()).collect()
}

#[test]
fn the_schedule_of_a_class_gives_the_results_of_the_exact_one() {
    use Collective::*;
    let (mut random, mut scaled) = (fastrand::Rng::with_seed(1), 0);
    let reducers = [
        Reducer::Builtin(Element::U32, Op::Sum),
        Reducer::from_fn(true, |one: [u32; 3], _| one),
        Reducer::from_fn(true, |one: [u32; 5], _| one),
    ];
    for (family, algorithm) in
        ALGORITHMS.iter().flat_map(|(family, all)| all.iter().map(move |it| (family, it)))
    {
        for _ in 0..24 {
            let (size, node_size) = (random.usize(2..10), random.usize(1..4));
            let reducer = random.choice(&reducers).unwrap();
            let (root, in_place, of) = (random.usize(..size), random.bool(), reducer.operands());
            let most = [4500, 12_000][random.usize(..2)];
            let count = random.usize(1..most / of.size);
            let bytes = of.size * count;
            let collective = match *family {
                "broadcast" => Broadcast { root, bytes },
                "gather" => Gather { root, bytes },
                "scatter" => Scatter { root, bytes },
                "allgather" => Allgather { bytes },
                "alltoall" => Alltoall { bytes },
                "reduce" => Reduce { root, count, of },
                "allreduce" => Allreduce { count, of },
                "reduce_scatter" => ReduceScatterBlock { count, of },
                "scan" => Scan { count, of },
                "exscan" => Exscan { count, of },
                _ => continue,
            };
            let reducer = collective.operands().map(|_| reducer.clone());
            let class =
                if reducer.is_some() { Class::of(count, of.size) } else { Class::of(bytes, 1) };
            let (call, class) = (Call { collective, in_place, reducer }, class.unwrap());
            let overrides = Overrides::parse(&format!("{family}:{algorithm}")).unwrap();
            let shape = |rank| Shape { overrides, ..Shape::new(rank, size, node_size) };
            let of_class = |rank| {
                let (schedule, mut stretch) = class.schedule(&call, shape(rank)).unwrap()?;
                stretch.measure((&call, bytes / class.size), &shape(rank));
                Some((schedule, stretch))
            };
            let shared = Vec::from_iter((0..size).filter_map(of_class));
            if !shared.is_empty() {
                assert_eq!(shared.len(), size, "{call}: all ranks scale, or none");
                let exact = |rank| (call.schedule(shape(rank)).unwrap(), Stretch::None);
                let lens = |rank| call.buffer_lens(shape(rank)).unwrap();
                let is_right =
                    results(&shared, lens) == results(&Vec::from_iter((0..size).map(exact)), lens);
                assert!(is_right, "{call} by {algorithm} on {size} ranks");
                scaled += 1;
            }
        }
    }
    assert!(scaled > 600, "only {scaled} calls were scaled");
}

#[test]
fn every_count_of_a_class_has_that_class() {
    for size in [1, 8, 12, 5000] {
        for count in (1..5000).chain((1..6000).map(|it| it * SCALED_MAX / size / 5000)) {
            let Some(Class { least, most, .. }) = Class::of(count, size) else { continue };
            assert!((least..=most).contains(&count));
            assert!(most * size <= SLOT_MAX || 4 * most < 5 * least);
            let ends = [least, most].map(|it| Class::of(it, size).map(|it| it.most));
            assert_eq!(ends, [Some(most); 2], "{count} of {size}");
        }
    }
}

#[test]
fn a_stretched_outline_is_the_schedule_of_the_real_lengths() {
    use Collective::*;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let size = random.usize(1..40);
        let (shape, root) = (Shape::new(random.usize(..size), size, 4), random.usize(..size));
        let mut lens = || Vec::from_iter((0..size).map(|_| [0, 1, 9, 70_000][random.usize(..4)]));
        let (mut send_lens, lens) = (lens(), &lens());
        let own = lens[shape.rank];
        send_lens[shape.rank] = own;
        let side = |rank: usize| Side {
            to: Some(rank),
            from: Some(rank).filter(|&it| it == shape.rank || it % 3 > 0),
            send_len: send_lens[rank],
            recv_len: lens[rank],
            send_tag: 0,
            recv_tag: 0,
        };
        let sides = Vec::from_iter((0..size).map(side));
        for (collective, in_place) in [
            (Gatherv { root, own, lens }, random.bool()),
            (Scatterv { root, own, lens }, random.bool()),
            (Alltoallv { send_lens: &send_lens, recv_lens: lens }, false),
            (Exchange(&sides), false),
        ] {
            let (call, mut outline) = (Call { in_place, ..collective.into() }, Outline::default());
            let mut found = Outline::schedule(&call, shape).unwrap().unwrap();
            outline.measure(&call, shape);
            let stretch = Stretch::Outline(outline);
            for Step { action, len, .. } in &mut found.steps {
                let units = *len;
                let mut move_to = |it: &mut Place| (it.offset, *len) = stretch.range(*it, units);
                match action {
                    Action::Send { from: it, .. } | Action::Recv { into: it, .. } => move_to(it),
                    Action::Copy { from, into } => [from, into].into_iter().for_each(move_to),
                    _ => unreachable!("it reduces nothing"),
                }
            }
            let due = call.schedule(shape).unwrap();
            assert_eq!((found.steps, found.segment), (due.steps, due.segment), "{call}");
        }
    }
}
