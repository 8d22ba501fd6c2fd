//! Strided packing and unpacking, beside loops written by hand for each block size.
//!
//! Throughput counts packed bytes.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use farside_datatype::Layout;

/// Packed sizes whose strided data fit the first and the last level of cache.
const SIZES: [usize; 2] = [4 << 10, 1 << 20];
/// The distance from one block to the next, in blocks.
const STRIDE: usize = 3;

fn strided<const BLOCK: usize>(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("strided/{BLOCK}"));
    for bytes in SIZES {
        let count = bytes / BLOCK;
        let layout = Layout::vector(count, 1, STRIDE as isize, &Layout::of::<[u8; BLOCK]>());
        let layout = layout.expect("the layout is small");
        let (mut data, mut packed) = (vec![[1u8; BLOCK]; count * STRIDE], vec![[2; BLOCK]; count]);
        group.throughput(Throughput::Bytes((count * BLOCK) as u64));
        group.bench_function(format!("pack/layout/{bytes}"), |bencher| {
            bencher.iter(|| layout.pack_into(&data, 1, black_box(packed.as_flattened_mut())));
        });
        group.bench_function(format!("pack/by_hand/{bytes}"), |bencher| {
            bencher.iter(|| {
                let rows = data.chunks_exact(black_box(STRIDE));
                black_box(&mut packed).iter_mut().zip(rows).for_each(|(to, row)| *to = row[0]);
            });
        });
        group.bench_function(format!("unpack/layout/{bytes}"), |bencher| {
            bencher.iter(|| layout.unpack_from(black_box(&mut data), 1, packed.as_flattened()));
        });
        group.bench_function(format!("unpack/by_hand/{bytes}"), |bencher| {
            bencher.iter(|| {
                let rows = black_box(&mut data).chunks_exact_mut(black_box(STRIDE));
                rows.zip(&packed).for_each(|(row, from)| row[0] = *from);
            });
        });
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    strided::<1>(criterion);
    strided::<4>(criterion);
    strided::<8>(criterion);
    strided::<16>(criterion);
    strided::<24>(criterion);
    strided::<256>(criterion);
    criterion.final_summary();
}
