//! Random nested layouts against MPI's definitions, applied to a type map that is written out.

use farside_datatype::{Element, Layout, Order};
use fastrand::Rng;

#[derive(Clone, Debug, Default)]
struct TypeMap {
    /// Displacement, size and alignment.
    elements: Vec<(isize, usize, usize)>,
    /// Pairs of a lower and an upper marker.
    markers: Vec<(isize, isize)>,
    /// The bounds of each part that has elements.
    parts: Vec<(isize, isize)>,
}

impl TypeMap {
    fn place(&mut self, len: usize, at: isize, inner: &Self) {
        let (low, extent) = inner.bounds();
        for by in (0..len as isize).map(|index| at + index * extent) {
            self.parts.extend(inner.elements.first().map(|_| (low + by, low + by + extent)));
            self.elements.extend(inner.elements.iter().map(|&(at, s, a)| (at + by, s, a)));
            self.markers.extend(inner.markers.iter().map(|&(low, high)| (low + by, high + by)));
        }
    }

    fn blocks(blocks: impl IntoIterator<Item = (usize, isize)>, inner: &Self) -> Self {
        let mut map = Self::default();
        blocks.into_iter().for_each(|(len, at)| map.place(len, at, inner));
        map
    }

    fn true_bounds(&self) -> (isize, isize) {
        hull(self.elements.iter().map(|&(at, size, _)| (at, at + size as isize))).unwrap_or((0, 0))
    }

    fn bounds(&self) -> (isize, isize) {
        hull(self.markers.iter().copied()).unwrap_or_else(|| {
            let align = self.elements.iter().map(|element| element.2).max().unwrap_or(1);
            let (low, extent) = hull(self.parts.iter().copied()).unwrap_or(self.true_bounds());
            (low, (extent as usize).next_multiple_of(align) as isize)
        })
    }

    /// The displacement of each packed byte.
    fn bytes(&self) -> Vec<isize> {
        self.elements.iter().flat_map(|&(at, size, _)| at..at + size as isize).collect()
    }
}

/// The least lower end, and the distance from there to the greatest upper end.
fn hull(ends: impl Iterator<Item = (isize, isize)>) -> Option<(isize, isize)> {
    ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).map(|(low, high)| (low, high - low))
}

fn count(rng: &mut Rng) -> usize {
    if rng.u8(..16) == 0 { 0 } else { rng.usize(1..4) }
}

/// Blocks that are often adjacent or evenly spaced, since those are what gets merged.
fn random_blocks(rng: &mut Rng, unit: isize) -> Vec<(usize, isize)> {
    let (style, step, mut at) = (rng.u8(..3), rng.isize(-4..5), rng.isize(-9..9));
    let mut len = count(rng);
    let blocks = (0..if rng.u8(..8) == 0 { 12 } else { count(rng) }).map(|_| {
        let block = (len, at);
        match style {
            0 if rng.u8(..8) > 0 => at += step * unit,
            1 if rng.u8(..4) > 0 => (at, len) = (at + len as isize * unit, count(rng)),
            _ => (at, len) = (rng.isize(-40..40), count(rng)),
        }
        block
    });
    blocks.collect()
}

fn random_structure(rng: &mut Rng, depth: u32) -> (Layout, TypeMap) {
    let (mut fields, mut map, mut at) = (Vec::new(), TypeMap::default(), 0);
    let mut field = random(rng, depth);
    for _ in 0..count(rng) + rng.usize(..2) {
        let len = if rng.bool() { 1 } else { count(rng) };
        fields.push((len, at, field.0.clone()));
        map.place(len, at, &field.1);
        at = if rng.bool() { at + len as isize * field.0.extent() } else { rng.isize(-64..64) };
        if rng.u8(..4) > 0 {
            field = random(rng, depth);
        }
    }
    (Layout::structure(&fields).unwrap(), map)
}

fn random_subarray(rng: &mut Rng, inner: &Layout, model: &TypeMap) -> (Layout, TypeMap) {
    let subsizes: Vec<_> = (0..rng.usize(1..4)).map(|_| count(rng)).collect();
    let starts: Vec<_> = subsizes.iter().map(|_| rng.usize(..2)).collect();
    let sizes: Vec<_> = subsizes.iter().zip(&starts).map(|(a, b)| a + b + rng.usize(..2)).collect();
    let order = if rng.bool() { Order::C } else { Order::Fortran };
    let mut fastest_first: Vec<_> = (0..sizes.len()).collect();
    if order == Order::C {
        fastest_first.reverse();
    }
    let inside = |&cell: &usize| {
        let mut rest = cell;
        fastest_first.iter().all(|&d| {
            let index = rest % sizes[d];
            rest /= sizes[d];
            (starts[d]..starts[d] + subsizes[d]).contains(&index)
        })
    };
    let (cells, extent) = (sizes.iter().product(), model.bounds().1);
    let chosen = (0..cells).filter(inside).map(|cell| (1, cell as isize * extent));
    let markers = vec![(0, cells as isize * extent)];
    let layout = Layout::subarray(&sizes, &subsizes, &starts, order, inner).unwrap();
    (layout, TypeMap { markers, ..TypeMap::blocks(chosen, model) })
}

fn random(rng: &mut Rng, depth: u32) -> (Layout, TypeMap) {
    if depth == 0 || rng.u8(..8) == 0 {
        let (layout, elements) = match rng.u8(..9) {
            0 => (Element::U8.into(), vec![(0, 1, 1)]),
            1 => (Element::I16.into(), vec![(0, 2, 2)]),
            2 => (Layout::basic(3, 1).unwrap(), vec![(0, 3, 1)]),
            3 => (Element::F32.into(), vec![(0, 4, 4)]),
            4 => (Element::U64.into(), vec![(0, 8, 8)]),
            5 => (Element::ComplexF32.into(), vec![(0, 8, 4)]),
            6 => (Element::I16I32.into(), vec![(0, 2, 2), (4, 4, 4)]),
            7 => (Element::F64I32.into(), vec![(0, 8, 8), (8, 4, 4)]),
            _ => (Element::I128.into(), vec![(0, 16, 16)]),
        };
        return (layout, TypeMap { elements, ..TypeMap::default() });
    }
    let (inner, model) = random(rng, depth - 1);
    let (n, len, extent) = (count(rng), count(rng), model.bounds().1);
    let spaced = |stride| TypeMap::blocks((0..n as isize).map(|i| (len, i * stride)), &model);
    let (layout, map) = match rng.u8(..9) {
        0 => (Layout::contiguous(n, &inner), TypeMap::blocks([(n, 0)], &model)),
        1 => {
            let stride = rng.isize(-4..5);
            (Layout::vector(n, len, stride, &inner), spaced(stride * extent))
        }
        2 => {
            let stride = rng.isize(-50..50);
            (Layout::strided(n, len, stride, &inner), spaced(stride))
        }
        3 => {
            let blocks = random_blocks(rng, 1);
            let bytes = blocks.iter().map(|&(len, at)| (len, at * extent));
            (Layout::indexed(&blocks, &inner), TypeMap::blocks(bytes, &model))
        }
        4 => {
            let blocks = random_blocks(rng, extent);
            (Layout::indexed_bytes(&blocks, &inner), TypeMap::blocks(blocks, &model))
        }
        5 => {
            let low = rng.isize(-9..9);
            let fitting = [inner.size() as isize, inner.true_extent(), rng.isize(-20..40)];
            let extent = rng.choice(fitting).unwrap();
            (inner.resized(low, extent), TypeMap { markers: vec![(low, low + extent)], ..model })
        }
        6 => return random_subarray(rng, &inner, &model),
        _ => return random_structure(rng, depth - 1),
    };
    (layout.unwrap(), map)
}

/// Calls `test` with a layout, a count, and the type maps of one and of that many instances.
fn for_random_layouts(test: impl Fn(&mut Rng, &Layout, usize, &TypeMap, &TypeMap)) {
    for seed in 0..3000 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let ((layout, one), count) = (random(rng, 1 + seed as u32 % 4), count(rng));
        // Every other layout is serialized and decoded first.
        let travelled = || Layout::from_bytes(&layout.to_bytes().unwrap()).unwrap();
        let layout = if seed / 4 % 2 == 0 { travelled() } else { layout };
        test(rng, &layout, count, &one, &TypeMap::blocks([(count, 0)], &one));
    }
}

fn runs(bytes: &[isize]) -> Vec<(isize, usize)> {
    bytes.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())).collect()
}

#[test]
fn sizes_and_bounds_follow_the_type_map() {
    for_random_layouts(|_, layout, count, one, all| {
        assert_eq!(layout.size(), one.bytes().len());
        assert_eq!((layout.lower_bound(), layout.extent()), one.bounds());
        assert_eq!((layout.true_lower_bound(), layout.true_extent()), one.true_bounds());
        let (low, extent) = all.true_bounds();
        assert_eq!(layout.span(count), Some(low..low + extent));
    });
}

#[test]
fn blocks_are_the_longest_runs_from_any_offset() {
    for_random_layouts(|rng, layout, count, _, all| {
        let bytes = all.bytes();
        for offset in [0, rng.usize(..=bytes.len()), rng.usize(..=bytes.len()), bytes.len()] {
            assert_eq!(layout.blocks(count, offset).collect::<Vec<_>>(), runs(&bytes[offset..]));
        }
        match runs(&bytes)[..] {
            [] => assert!(layout.as_contiguous(count).is_some()),
            [(at, _)] => assert_eq!(layout.as_contiguous(count), Some(at)),
            _ => assert_eq!(layout.as_contiguous(count), None),
        }
    });
}

#[test]
fn elements_are_counted_only_at_their_ends() {
    for_random_layouts(|_, layout, _, _, all| {
        let mut offset = 0;
        for (index, &(_, size, _)) in all.elements.iter().enumerate() {
            assert_eq!(layout.elements_in(offset), Some(index as u64));
            assert!((1..size).all(|inside| layout.elements_in(offset + inside).is_none()));
            offset += size;
        }
        assert_eq!(layout.elements_in(offset), Some(all.elements.len() as u64));
    });
}

#[test]
fn any_chunking_moves_the_right_bytes_and_no_others() {
    const GUARD: usize = 32;
    for_random_layouts(|rng, layout, count, _, all| {
        let (bytes, (low, extent)) = (all.bytes(), all.true_bounds());
        let origin = GUARD as isize - low;
        let mut source = vec![0; extent as usize + 2 * GUARD];
        rng.fill(&mut source);
        let (mut target, mut expected) = (vec![0; source.len()], vec![0; source.len()]);
        let (longest, mut offset) = (rng.choice([7, 100, usize::MAX]).unwrap(), 0);
        while offset < bytes.len() {
            let len = rng.usize(..=longest).min(bytes.len() - offset);
            let places = bytes[offset..][..len].iter().map(|at| (origin + at) as usize);
            let mut packed = vec![0; len + GUARD];
            let base = source.as_ptr().wrapping_offset(origin);
            // SAFETY: `source` covers the span, and the range is within the packed size.
            unsafe { layout.pack(base, count, offset, packed.as_mut_ptr(), len) };
            let wanted: Vec<_> = places.clone().map(|at| source[at]).chain([0; GUARD]).collect();
            assert_eq!(packed, wanted);

            rng.fill(&mut packed);
            let base = target.as_mut_ptr().wrapping_offset(origin);
            // SAFETY: `target` covers the span, the range is within the packed size, and `packed` is a
            // separate buffer of at least `len` bytes.
            unsafe { layout.unpack(base, count, offset, packed.as_ptr(), len) };
            places.zip(packed).for_each(|(at, byte)| expected[at] = byte);
            offset += len;
        }
        assert!(target == expected);
    });
}

#[test]
fn swapping_reverses_each_real_number_between_any_two_boundaries() {
    for_random_layouts(|rng, layout, _, _, all| {
        if all.elements.iter().any(|&(_, size, _)| size == 3) {
            return assert!(layout.swap_bytes(0, &mut []).is_err());
        }
        let first = rng.usize(..=all.elements.len());
        let (before, chosen) =
            all.elements[..rng.usize(first..=all.elements.len())].split_at(first);
        let (mut packed, mut expected) = (Vec::new(), Vec::new());
        for &(_, size, align) in chosen {
            let element: Vec<_> = (0..size).map(|_| rng.u8(..)).collect();
            expected.extend(element.chunks(align).flat_map(|real| real.iter().rev().copied()));
            packed.extend(element);
        }
        if !packed.is_empty() {
            layout.swap_bytes(before.iter().map(|element| element.1).sum(), &mut packed).unwrap();
            assert_eq!(packed, expected);
        }
    });
}

#[test]
fn damaged_bytes_are_refused_or_give_a_layout_that_keeps_to_its_span() {
    for_random_layouts(|rng, layout, _, _, _| {
        let mut bytes = layout.to_bytes().unwrap();
        assert!(Layout::from_bytes(&bytes[..rng.usize(..bytes.len())]).is_err());
        let word = rng.choice([0, 1, 2, 3, 7, -1, -8, i64::MAX, i64::MIN, 1 << 62]).unwrap();
        let at = 8 * rng.usize(..bytes.len() / 8);
        bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        if let Ok(layout) = Layout::from_bytes(&bytes) {
            let span = layout.span(1).unwrap();
            let inside = |(at, len)| span.start <= at && at + len as isize <= span.end;
            assert!(layout.size() > 1 << 20 || layout.blocks(1, 0).all(inside));
            assert!(layout.elements_in(layout.size()).is_some());
        }
    });
}
