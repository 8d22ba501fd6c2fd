//! Reduction kernels on each instruction set that this processor has, beside `memcpy`.
//!
//! Throughput counts the bytes of one operand. A copy reads one buffer where a kernel reads two, so
//! it is a floor on the time.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use farside_datatype::{Isa, Kernel, Op, Scalar, bf16, f16};

/// One word, and sizes that fit the first, second and last level of cache.
const SIZES: [usize; 4] = [8, 4 << 10, 64 << 10, 1 << 20];

fn copy(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("memcpy");
    for bytes in SIZES {
        let (from, mut to) = (vec![1u8; bytes], vec![2u8; bytes]);
        group.throughput(Throughput::Bytes(bytes as u64));
        group.bench_function(bytes.to_string(), |bencher| {
            bencher.iter(|| black_box(&mut to).copy_from_slice(black_box(&from)));
        });
    }
}

fn reduce<T: Scalar>(criterion: &mut Criterion, op: Op, value: T) {
    let mut group = criterion.benchmark_group(format!("{op}/{}", T::ELEMENT));
    for bytes in SIZES {
        group.throughput(Throughput::Bytes(bytes as u64));
        for &isa in Isa::ALL.iter().filter(|isa| isa.is_available()) {
            let kernel = Kernel::with_isa(T::ELEMENT, op, isa).expect("the reduction is defined");
            let mut buffers = [(); 4].map(|()| vec![value; bytes / size_of::<T>()]);
            let [left, right, out, copy] = buffers.each_mut().map(|b| b.as_mut_ptr().cast::<u8>());
            for (name, out) in [("apart", out), ("in_place", left)] {
                group.bench_function(format!("{isa}/{name}/{bytes}"), |bencher| {
                    // SAFETY: the buffers are separate, and each holds `bytes` of whole elements.
                    bencher.iter(|| unsafe { kernel.apply(left, right, out, black_box(bytes)) });
                });
            }
            group.bench_function(format!("{isa}/twice/{bytes}"), |bencher| {
                // SAFETY: the four buffers are separate, and each holds `bytes` of whole elements.
                bencher.iter(|| unsafe { kernel.apply_twice(left, right, out, copy, bytes) });
            });
        }
    }
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    copy(criterion);
    reduce(criterion, Op::Sum, 1f64);
    reduce(criterion, Op::Max, 1f32);
    reduce(criterion, Op::Sum, 1u8);
    reduce(criterion, Op::Sum, f16::ONE);
    reduce(criterion, Op::Sum, bf16::ONE);
    criterion.final_summary();
}
