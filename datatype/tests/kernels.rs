//! Every kernel that this processor can run, against results worked out one value at a time.

use std::io::Write;

use bytemuck::{bytes_of, pod_read_unaligned};
use farside_datatype::{Element, Error, Isa, Kernel, Op, Scalar, bf16, f16};
use fastrand::Rng;

/// A reference that shares no method with the kernels: it computes in a wider type, with branches.
trait Reference: Scalar + std::fmt::Debug {
    /// Values at which kernels tend to go wrong.
    fn edges() -> Vec<Self>;
    /// `None` where the operation is not defined.
    fn expected(op: Op, a: Self, b: Self) -> Option<Self>;
    fn is_nan(self) -> bool {
        false
    }
}

macro_rules! integer {
    ($($name:ident: $type:ty),+) => {$(
        impl Reference for $type {
            fn edges() -> Vec<Self> {
                vec![0, 1, 2, 4, !0, Self::MIN, Self::MAX, Self::MAX / 2 + 1]
            }

            fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
                let (a, b) = (a as i128, b as i128);
                let true_operands = [a, b].iter().filter(|&&value| value != 0).count();
                Some(match op {
                    Op::Sum => a + b,
                    Op::Prod => a.wrapping_mul(b),
                    Op::Min => a.min(b),
                    Op::Max => a.max(b),
                    Op::BitAnd => a & b,
                    Op::BitOr => a | b,
                    Op::BitXor => a ^ b,
                    Op::And => (true_operands == 2).into(),
                    Op::Or => (true_operands >= 1).into(),
                    Op::Xor => (true_operands == 1).into(),
                    _ => panic!("{op} has no reference"),
                } as Self)
            }
        }

        #[test]
        fn $name() {
            check_element::<$type>();
        }
    )+};
}

macro_rules! float {
    ($($name:ident: $type:ty, $nan:literal, $round:expr;)+) => {$(
        impl Reference for $type {
            fn edges() -> Vec<Self> {
                let signalling = Self::from_bits(Self::INFINITY.to_bits() + 1);
                let [zero, least, nan] = [0, 1, $nan].map(Self::from_bits);
                let (one, small) = ($round(1.0), Self::MIN_POSITIVE);
                [zero, least, small, Self::EPSILON, one, Self::MAX, Self::INFINITY, nan, signalling]
                    .into_iter()
                    .flat_map(|value| [value, -value])
                    .collect()
            }

            fn expected(op: Op, a: Self, b: Self) -> Option<Self> {
                Some(match op {
                    Op::Sum => $round(f64::from(a) + f64::from(b)),
                    Op::Prod => $round(f64::from(a) * f64::from(b)),
                    Op::Min | Op::Max if a.is_nan() || b.is_nan() => Self::from_bits($nan),
                    Op::Min => std::cmp::min_by(a, b, Self::total_cmp),
                    Op::Max => std::cmp::max_by(a, b, Self::total_cmp),
                    _ => return None,
                })
            }

            fn is_nan(self) -> bool {
                <$type>::is_nan(self)
            }
        }

        #[test]
        fn $name() {
            check_element::<$type>();
        }
    )+};
}

integer!(i8_kernels: i8, i16_kernels: i16, i32_kernels: i32, i64_kernels: i64, isize_kernels: isize);
integer!(u8_kernels: u8, u16_kernels: u16, u32_kernels: u32, u64_kernels: u64, usize_kernels: usize);
float! {
    f16_kernels: f16, 0x7e00, |wide: f64| f16::from_f32(wide as f32);
    bf16_kernels: bf16, 0x7fc0, |wide: f64| bf16::from_f32(wide as f32);
    f32_kernels: f32, 0x7fc0_0000, |wide: f64| wide as f32;
    f64_kernels: f64, 0x7ff8_0000_0000_0000, |wide: f64| wide;
}

const LONGEST: usize = 200;
const GUARD: u8 = 0xa5;

/// Values at a chosen distance past a 64-byte boundary, with guard bytes on both sides.
struct Guarded {
    memory: Vec<u8>,
    data: std::ops::Range<usize>,
}

impl Guarded {
    fn new<T: Scalar>(values: &[T], misalignment: usize) -> Self {
        let mut memory = vec![GUARD; size_of_val(values) + 4 * 64];
        let start = memory.as_ptr().align_offset(64) + 64 + misalignment;
        let data = start..start + size_of_val(values);
        memory[data.clone()].copy_from_slice(bytemuck::cast_slice(values));
        Self { memory, data }
    }

    fn address(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.data.start)
    }

    /// Asserts that it holds `expected`, bit for bit unless `any_nan`, and that the guards stand.
    fn assert_holds<T: Reference>(&self, expected: &[T], any_nan: bool, case: &str) {
        let guards = [&self.memory[..self.data.start], &self.memory[self.data.end..]];
        assert!(guards.iter().all(|g| **g == [GUARD; 256][..g.len()]), "{case}: wrote outside");
        let data = &self.memory[self.data.clone()];
        if data == bytemuck::cast_slice::<T, u8>(expected) {
            return;
        }
        for (i, (bytes, want)) in data.chunks(size_of::<T>()).zip(expected).enumerate() {
            let got: T = pod_read_unaligned(bytes);
            let same = bytes == bytes_of(want) || any_nan && got.is_nan() && want.is_nan();
            assert!(same, "{case}: value {i} is {got:?} ({bytes:02x?}), not {want:?}");
        }
    }
}

/// Runs `kernel` into each operand and into a third buffer, with and without a copy.
fn check_case<T: Reference>(kernel: Kernel, left: &[T], right: &[T], want: &[T], rng: &mut Rng) {
    let any_nan = matches!(kernel.op(), Op::Sum | Op::Prod);
    let (len, bytes) = (want.len(), size_of_val(want));
    let blank = vec![pod_read_unaligned::<T>(&[GUARD; 8][..size_of::<T>()]); len];
    for (out, twice) in [(0, false), (1, false), (2, false), (0, true), (1, true), (2, true)] {
        let before = [left, right, &blank, &blank];
        let mut buffers = before.map(|values| Guarded::new(values, rng.usize(..64)));
        let at = buffers.each_mut().map(Guarded::address);
        // SAFETY: four separate buffers each hold `bytes` of whole elements.
        unsafe {
            match twice {
                false => kernel.apply(at[0], at[1], at[out], bytes),
                true => kernel.apply_twice(at[0], at[1], at[out], at[3], bytes),
            }
        }
        let case = format!("{kernel:?}, {len} values into buffer {out}, twice: {twice}");
        for (i, buffer) in buffers.iter().enumerate() {
            match i == out || twice && i == 3 {
                true => buffer.assert_holds(want, any_nan, &case),
                false => buffer.assert_holds(before[i], false, &case),
            }
        }
    }
}

fn check_element<T: Reference>() {
    let mut rng = Rng::with_seed(T::ELEMENT as u64);
    let edges = T::edges();
    let mut pairs: Vec<_> =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
    let mut random = || pod_read_unaligned::<T>(&rng.u64(..).to_ne_bytes()[..size_of::<T>()]);
    pairs.resize_with(1024, || (random(), random()));
    rng.shuffle(&mut pairs);
    let (left, right): (Vec<T>, Vec<T>) = pairs.iter().copied().unzip();

    for &op in Op::ALL {
        let want: Option<Vec<T>> = pairs.iter().map(|&(a, b)| T::expected(op, a, b)).collect();
        let Some(want) = want else {
            let refusal = Kernel::new(T::ELEMENT, op).unwrap_err();
            assert_eq!(refusal, Error::Undefined { element: T::ELEMENT, op });
            continue;
        };
        for &isa in Isa::ALL.iter().filter(|isa| isa.is_available()) {
            let kernel = Kernel::with_isa(T::ELEMENT, op, isa).unwrap();
            for len in (0..=LONGEST).chain([pairs.len()]) {
                let start = rng.usize(..=pairs.len() - len);
                let [left, right, want] = [&left, &right, &want].map(|all| &all[start..][..len]);
                check_case(kernel, left, right, want, &mut rng);
            }
        }
    }
}

#[test]
fn variants_that_cannot_run_here_are_refused_and_named() {
    for &isa in Isa::ALL {
        let kernel = Kernel::with_isa(Element::F64, Op::Sum, isa);
        if isa.is_available() {
            assert_eq!(kernel.unwrap().isa(), isa);
        } else {
            assert_eq!(kernel.unwrap_err(), Error::Unavailable(isa));
            // The harness captures `eprintln!`, but not the stream itself.
            let note = format!("note: {isa} kernels NOT TESTED: this processor cannot run them\n");
            std::io::stderr().write_all(note.as_bytes()).unwrap();
        }
    }
}
