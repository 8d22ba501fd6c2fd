//! Layouts with known answers, at their limits, and misused.

use farside_datatype::{Deal, Error, Layout, Order};

fn int() -> Layout {
    Layout::of::<i32>()
}

fn bounds(layout: &Layout) -> [isize; 4] {
    [layout.lower_bound(), layout.extent(), layout.true_lower_bound(), layout.true_extent()]
}

fn unpacked(layout: &Layout, values: &[i32], slots: usize) -> Vec<i32> {
    let (mut data, input) = (vec![0; slots], bytemuck::cast_slice(values));
    assert_eq!(layout.unpack_from(&mut data, 1, input), Ok(input.len()));
    data
}

#[test]
fn indexed_blocks_keep_their_displacements() {
    let layout = Layout::indexed(&[(2, 2), (2, 6)], &int()).unwrap();
    assert_eq!(unpacked(&layout, &[1, 2, 3, 4], 8), [0, 0, 1, 2, 0, 0, 3, 4]);
    assert_eq!(bounds(&layout), [8, 24, 8, 24]);
}

#[test]
fn a_subarray_starts_at_its_corner_and_spans_its_array() {
    let layout = Layout::subarray(&[4, 4], &[2, 2], &[1, 1], Order::C, &int()).unwrap();
    let expected = [[0, 0, 0, 0], [0, 1, 2, 0], [0, 3, 4, 0], [0, 0, 0, 0]];
    assert_eq!(unpacked(&layout, &[1, 2, 3, 4], 16), expected.as_flattened());
    assert_eq!(bounds(&layout), [0, 64, 20, 24]);
}

#[test]
fn fifty_thousand_blocks_all_arrive() {
    let values: Vec<i32> = (1..=50_000).collect();
    let mut expected: Vec<_> = values.iter().flat_map(|&value| [value, 0]).collect();
    let mut blocks: Vec<_> = (0..50_000).map(|index| (1, 2 * index)).collect();
    assert!(unpacked(&Layout::indexed(&blocks, &int()).unwrap(), &values, 100_000) == expected);
    // With two blocks swapped the stride is irregular, so they can no longer be stored as a vector.
    blocks.swap(7, 9);
    expected.swap(14, 18);
    assert!(unpacked(&Layout::indexed(&blocks, &int()).unwrap(), &values, 100_000) == expected);
}

#[test]
fn structures_are_padded_unless_a_field_was_resized() {
    let (double, byte) = (Layout::of::<f64>(), Layout::of::<u8>());
    let pair = Layout::structure(&[(1, 0, double.clone()), (1, 8, byte.clone())]).unwrap();
    assert_eq!((pair.size(), bounds(&pair)), (9, [0, 16, 0, 9]));
    assert_eq!(bounds(&Layout::vector(3, 1, -2, &pair).unwrap()), [-64, 80, -64, 73]);
    assert_eq!(
        [8, 9, 10, 17].map(|bytes| pair.elements_in(bytes)),
        [Some(1), Some(2), None, Some(3)]
    );

    // The padding of the last pair counts, although its bytes end at 26.
    assert_eq!(bounds(&Layout::strided(2, 1, 17, &pair).unwrap()), [0, 40, 0, 26]);

    let marked = Layout::structure(&[(1, 0, double), (1, 8, byte.resized(-1, 3).unwrap())]);
    assert_eq!(bounds(&marked.unwrap()), [7, 3, 0, 9]);
    let two = Layout::contiguous(2, &int().resized(-3, 9).unwrap()).unwrap();
    assert_eq!(bounds(&two), [-3, 18, 0, 13]);
}

#[test]
fn empty_parts_leave_no_trace_but_resized_bounds() {
    let empty = Layout::contiguous(0, &int().resized(4, 40).unwrap()).unwrap();
    assert_eq!((empty.size(), bounds(&empty), empty.span(usize::MAX)), (0, [0; 4], Some(0..0)));
    assert_eq!([0, 1].map(|bytes| empty.elements_in(bytes)), [Some(0), None]);
    assert_eq!(empty.blocks(usize::MAX, 0).next(), None);
    assert_eq!(Layout::of::<[u64; 0]>().size(), 0);
    assert_eq!(Layout::vector(0, usize::MAX, isize::MAX, &int()).unwrap().size(), 0);

    let fields = [(0, isize::MIN, Layout::of::<f64>()), (1, 4, int()), (9, 100, empty.clone())];
    assert_eq!(bounds(&Layout::structure(&fields).unwrap()), [4, 4, 4, 4]);
    let spacer = Layout::contiguous(3, &empty.resized(0, 10).unwrap()).unwrap();
    assert_eq!(bounds(&spacer), [0, 30, 0, 0]);
}

#[test]
fn runs_of_every_length_are_copied_exactly() {
    for len in 1..=140 {
        let data: Vec<u8> = (0..3 * (len + 1)).map(|index| (index % 251) as u8 + 1).collect();
        let rows = || data.chunks(len + 1).map(|row| &row[..len]);
        let layout = Layout::vector(3, len, len as isize + 1, &Layout::of::<u8>()).unwrap();
        let (mut packed, mut back) = (vec![0; 3 * len], vec![0u8; data.len()]);
        layout.pack_into(&data, 1, &mut packed).unwrap();
        assert!(packed.chunks(len).eq(rows()), "{len}");
        layout.unpack_from(&mut back, 1, &packed).unwrap();
        assert_eq!(back, rows().flat_map(|row| [row, &[0]].concat()).collect::<Vec<_>>());
    }
}

#[test]
fn a_null_base_takes_addresses_for_displacements() {
    let (mut on_stack, mut on_heap) = (1i32, vec![2i32, 3]);
    let address = |pointer: *mut i32| pointer.expose_provenance() as isize;
    let blocks = [(1, address(&raw mut on_stack)), (2, address(on_heap.as_mut_ptr()))];
    let (layout, mut packed) = (Layout::indexed_bytes(&blocks, &int()).unwrap(), [0i32; 3]);
    // SAFETY: both addresses are exposed and live, and the arrays hold the 12 packed bytes.
    unsafe {
        layout.pack(std::ptr::null(), 1, 0, packed.as_mut_ptr().cast(), 12);
        layout.unpack(std::ptr::null_mut(), 1, 0, [4i32, 5, 6].as_ptr().cast(), 12);
    }
    assert_eq!((packed, on_stack, on_heap), ([1, 2, 3], 4, vec![5, 6]));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn huge_layouts_are_built_and_searched_without_visiting_their_elements() {
    const BLOCKS: usize = 1 << 40;
    let vector = Layout::vector(BLOCKS, 1, 2, &int()).unwrap();
    assert_eq!((vector.size(), vector.extent()), (4 << 40, (8 << 40) - 4));
    let last: Vec<_> = vector.blocks(1, vector.size() - 5).collect();
    assert_eq!(last, [((8 << 40) - 13, 1), ((8 << 40) - 8, 4)]);
    assert_eq!(vector.elements_in(vector.size()), Some(1 << 40));
    assert_eq!(int().blocks(BLOCKS, 1).collect::<Vec<_>>(), [(1, (4 << 40) - 1)]);

    // With no stride, every block is the same real int.
    let (echo, mut out) = (Layout::vector(BLOCKS, 1, 0, &int()).unwrap(), [0; 6]);
    echo.pack_part(&[1u8, 2, 3, 4], 1, echo.size() - 6, &mut out).unwrap();
    assert_eq!(out, [3, 4, 1, 2, 3, 4]);

    // Each level holds the one before twice, with a byte between them.
    let mut tree = Layout::of::<u16>();
    for _ in 0..50 {
        let (end, byte) = (tree.extent(), Layout::of::<u8>());
        let fields = [(1, 0, tree.clone()), (1, end + 1, byte), (1, end + 4, tree)];
        tree = Layout::structure(&fields).unwrap();
    }
    assert_eq!(tree.elements_in(tree.size()), Some((1 << 51) - 1));
    assert_eq!(tree.blocks(1, tree.size() - 2).next(), Some((tree.extent() - 2, 2)));
}

#[test]
fn levels_that_collapse_do_not_count_as_nesting() {
    let mut layout = Layout::vector(2, 1, 3, &int()).unwrap();
    for _ in 0..10 * Layout::MAX_DEPTH {
        let wrapped = Layout::structure(&[(1, 4, layout.resized(0, 24).unwrap())]).unwrap();
        layout = Layout::contiguous(1, &wrapped).unwrap();
    }
    let at = 40 * Layout::MAX_DEPTH as isize;
    assert_eq!(layout.blocks(1, 0).collect::<Vec<_>>(), [(at, 4), (at + 12, 4)]);
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_past_it() {
    let deeper = |layout: &Layout| {
        let end = layout.extent();
        Layout::structure(&[(1, 0, layout.clone()), (1, end + 1, Layout::of::<u8>())])
    };
    let mut layout = Layout::of::<[u8; 2]>();
    for _ in 0..Layout::MAX_DEPTH {
        layout = deeper(&layout).unwrap();
    }
    assert_eq!(deeper(&layout).unwrap_err(), Error::TooDeep);
    let data: Vec<u8> = (0..layout.extent()).map(|at| at as u8).collect();
    let mut out = [0; 4];
    layout.pack_part(&data, 1, 1, &mut out).unwrap();
    assert_eq!(out, [1, 3, 5, 7]);
}

#[test]
fn overflow_is_refused() {
    const MAX: isize = isize::MAX;
    let attempts = [
        Layout::basic(usize::MAX, 1),
        Layout::contiguous(MAX as usize / 4 + 1, &int()),
        Layout::vector(2, 1, MAX / 2, &int()),
        Layout::vector(usize::MAX, 1, 0, &int()),
        Layout::strided(3, 1, isize::MIN / 2 - 1, &int()),
        Layout::indexed(&[(1, MAX / 2)], &int()),
        Layout::indexed_bytes(&[(1, MAX - 3)], &int()),
        Layout::indexed_bytes(&[(1, isize::MIN), (1, 0)], &int()),
        Layout::indexed_bytes(&[(MAX as usize / 4, 0); 2], &int()),
        Layout::indexed_bytes(&[(1, 0), (1, MAX - 4)], &int()),
        Layout::subarray(&[1 << 31; 3], &[1; 3], &[0; 3], Order::C, &int()),
        int().resized(1, MAX),
    ];
    for (index, attempt) in attempts.into_iter().enumerate() {
        assert_eq!(attempt.unwrap_err(), Error::Overflow, "attempt {index}");
    }
    assert_eq!(int().resized(0, MAX).unwrap().span(2), None);
    assert_eq!(int().resized(0, 0).unwrap().span(usize::MAX), None);
    assert_eq!(int().pack_part(&[0], usize::MAX / 4 + 2, 0, &mut []), Err(Error::Overflow));
}

#[test]
fn bad_descriptions_are_refused() {
    for (size, align) in [(4, 0), (6, 3), (4, 8)] {
        assert_eq!(Layout::basic(size, align).unwrap_err(), Error::Alignment { size, align });
    }
    let refusal = |a, b, c| Layout::subarray(a, b, c, Order::Fortran, &int()).unwrap_err();
    assert_eq!(refusal(&[], &[], &[]), Error::Dimensions { sizes: 0, subsizes: 0, starts: 0 });
    assert_eq!(refusal(&[4], &[2], &[]), Error::Dimensions { sizes: 1, subsizes: 1, starts: 0 });
    let outside = |subsize, start| Error::Subarray { dimension: 1, size: 4, subsize, start };
    assert_eq!(refusal(&[4, 4], &[2, 2], &[0, 3]), outside(2, 3));
    assert_eq!(refusal(&[4, 4], &[2, 5], &[0, 0]), outside(5, 0));
    assert_eq!(refusal(&[4, 4], &[2, 2], &[0, usize::MAX]), outside(2, usize::MAX));
}

#[test]
fn unfit_slices_are_refused_and_left_alone() {
    let (mut data, mut packed) = ([7i32; 8], [9u8; 4]);
    let short = Err(Error::ShortBuffer { needed: 32, len: 4 });
    assert_eq!(int().unpack_from(&mut data, 8, &packed), short);
    assert_eq!(int().pack_into(&data, 8, &mut packed), short);
    for offset in [29, 33, usize::MAX] {
        let past = Err(Error::PastEnd { offset, len: 4, size: 32 });
        assert_eq!(int().unpack_part(&mut data, 8, offset, &packed), past);
    }
    let outside = |start, end| Err(Error::OutOfBounds { start, end, len: 32 });
    assert_eq!(int().unpack_part(&mut data, 9, 0, &packed), outside(0, 36));
    let backwards = int().resized(0, -4).unwrap();
    assert_eq!(backwards.pack_part(&data, 2, 0, &mut packed), outside(-4, 4));
    assert_eq!((data, packed), ([7; 8], [9; 4]));
}

#[test]
fn a_distributed_array_holds_the_cells_that_are_dealt_to_its_owner() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let [rows, columns] = [(); 2].map(|()| {
            let (size, block, owners) = (rng.usize(..12), rng.usize(1..5), rng.usize(1..4));
            Deal { size, block, owners, owner: rng.usize(..owners) }
        });
        let owns = |deal: Deal, index| index / deal.block % deal.owners == deal.owner;
        let cells: Vec<u16> = (0..(rows.size * columns.size) as u16).collect();
        let mut expected = cells.clone();
        expected.retain(|&cell| {
            owns(rows, cell as usize / columns.size) && owns(columns, cell as usize % columns.size)
        });
        for (deals, order) in [([rows, columns], Order::C), ([columns, rows], Order::Fortran)] {
            let layout = Layout::distributed(&deals, order, &Layout::of::<u16>()).unwrap();
            assert_eq!((layout.lower_bound(), layout.extent()), (0, 2 * cells.len() as isize));
            let mut packed = vec![0; layout.size()];
            layout.pack_into(&cells, 1, &mut packed).unwrap();
            assert_eq!(packed, bytemuck::cast_slice(&expected), "{deals:?}");
        }
    }
}
