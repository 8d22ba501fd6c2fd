//! Every kernel that this processor can run, against results worked out one value at a time.

mod compound;
mod extended;
mod primitive;
mod quadruple;

use std::io::Write;

use bytemuck::{bytes_of, pod_read_unaligned};
use farside_datatype::{Element, Error, Isa, Kernel, Op, Scalar};
use fastrand::Rng;

/// A reference that shares no method with the kernels: it computes in a wider type, with branches.
trait Reference: Scalar + std::fmt::Debug {
    /// Values at which kernels tend to go wrong.
    fn edges() -> Vec<Self>;
    /// `None` where the operation is not defined.
    fn expected(op: Op, a: Self, b: Self) -> Option<Self>;
    /// Whether the two differ only in which NaNs they hold.
    fn same_but_for_nan(self, _: Self) -> bool {
        false
    }
    fn random(rng: &mut Rng) -> Self {
        let mut value = Self::zeroed();
        rng.fill(bytemuck::bytes_of_mut(&mut value));
        value
    }
}

/// Every length is tried up to this many bytes: several whole blocks, with every tail.
const LONGEST: usize = 320;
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
            let same = bytes == bytes_of(want) || any_nan && got.same_but_for_nan(*want);
            assert!(same, "{case}: value {i} is {got:?} ({bytes:02x?}), not {want:?}");
        }
    }
}

/// Runs `kernel` into each operand and into a third buffer, with and without a copy.
fn check_case<T: Reference>(kernel: Kernel, left: &[T], right: &[T], want: &[T], rng: &mut Rng) {
    let any_nan = matches!(kernel.op(), Op::Sum | Op::Prod);
    let (len, bytes) = (want.len(), size_of_val(want));
    let blank = vec![pod_read_unaligned::<T>(&[GUARD; 32][..size_of::<T>()]); len];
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
    pairs.resize_with(pairs.len() + 768, || (T::random(&mut rng), T::random(&mut rng)));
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
            for len in (0..=LONGEST / size_of::<T>()).chain([pairs.len()]) {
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
