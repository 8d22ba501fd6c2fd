//! The safe interface: known answers, refusals, and the numbers that go on the wire.

use std::mem::offset_of;

use farside_datatype::*;

/// Reduces 67 copies of each value, so that both whole blocks and a tail are used.
fn reduce<T: Scalar>(op: Op, a: T, b: T) -> T {
    let kernel = Kernel::new(T::ELEMENT, op).unwrap();
    let (mut out, mut total) = ([T::zeroed(); 67], [a; 67]);
    kernel.combine(&[a; 67], &[b; 67], &mut out).unwrap();
    kernel.accumulate(&mut total, &[b; 67]).unwrap();
    for value in out.iter().chain(&total) {
        assert_eq!(bytemuck::bytes_of(value), bytemuck::bytes_of(&out[0]));
    }
    out[0]
}

#[test]
fn integers_wrap_and_unsigned_ones_compare_as_unsigned() {
    assert_eq!(reduce(Op::Sum, 200u8, 100), 44);
    assert_eq!(reduce(Op::Sum, 30000i16, 30000), -5536);
    macro_rules! unsigned {
        ($($type:ty),+) => {$(
            assert_eq!([Op::Min, Op::Max].map(|op| reduce(op, 1, <$type>::MAX)), [1, <$type>::MAX]);
        )+};
    }
    unsigned!(u8, u16, u32, u64, u128, usize);
}

#[test]
fn logical_operations_give_zero_or_one() {
    assert_eq!([Op::And, Op::Or, Op::Xor].map(|op| reduce(op, 2i32, 4)), [1, 1, 0]);
    assert_eq!([Op::And, Op::Or, Op::Xor].map(|op| reduce(op, 2i32, 0)), [0, 1, 1]);
    let of_bools = |op| bool::from(reduce(op, Bool::from(true), Bool::from(false)));
    assert_eq!([Op::And, Op::Or, Op::Xor].map(of_bools), [false, true, true]);
}

#[test]
fn nan_and_zeros_give_one_answer_in_any_order() {
    let nan = -f64::NAN;
    for [a, b, c] in [(1.0, 3.0), (3.0, 1.0)]
        .into_iter()
        .flat_map(|(x, y)| [[x, y, nan], [x, nan, y], [nan, x, y]])
    {
        for op in [Op::Min, Op::Max] {
            assert_eq!(reduce(op, reduce(op, a, b), c).to_bits(), 0x7ff8 << 48);
        }
    }
    for (a, b) in [(0.0f32, -0.0), (-0.0, 0.0)] {
        assert!(reduce(Op::Min, a, b).is_sign_negative());
        assert!(reduce(Op::Max, a, b).is_sign_positive());
    }
}

#[test]
fn complex_numbers_add_and_multiply_and_have_no_order() {
    let of = |op| reduce(op, Complex::new(1.0f64, 2.0), Complex::new(3.0, 4.0));
    assert_eq!([Op::Sum, Op::Prod].map(of), [Complex::new(4.0, 6.0), Complex::new(-5.0, 10.0)]);
    assert!(Kernel::new(Element::ComplexF64, Op::Max).is_err());
}

#[test]
fn a_tie_takes_the_lower_index_and_nan_wins() {
    let pair = F64I32::new;
    for op in [Op::MinLoc, Op::MaxLoc] {
        assert_eq!(reduce(op, pair(2.0, 7), pair(2.0, 3)), pair(2.0, 3));
        assert_eq!(reduce(op, pair(0.0, 3), pair(-0.0, 7)).index, 3);
        assert_eq!(reduce(op, pair(1.0, 3), pair(f64::NAN, 7)).index, 7);
    }
    assert_eq!(reduce(Op::MinLoc, pair(1.0, 7), pair(2.0, 3)), pair(1.0, 7));
    assert_eq!(reduce(Op::MaxLoc, pair(1.0, 3), pair(2.0, 7)), pair(2.0, 7));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn pairs_are_laid_out_as_c_structs() {
    #[repr(C)]
    struct C<V, I>(V, I);
    macro_rules! check {
        ($($pair:ty: $c:ty),+) => {$(
            let ours = (size_of::<$pair>(), align_of::<$pair>(), offset_of!($pair, index));
            assert_eq!(ours, (size_of::<$c>(), align_of::<$c>(), offset_of!($c, 1)));
        )+};
    }
    check!(I16I32: C<i16, i32>, I32I32: C<i32, i32>, I64I32: C<i64, i32>, F80I32: C<u128, i32>);
    check!(F32I32: C<f32, i32>, F64I32: C<f64, i32>, F32F32: C<f32, f32>, F64F64: C<f64, f64>);
}

#[test]
fn the_widest_instructions_are_chosen() {
    let chosen = Kernel::new(Element::U8, Op::Sum).unwrap().isa();
    let mut wider = Isa::ALL.iter().skip_while(|&&isa| isa != chosen).skip(1);
    assert!(chosen.is_available() && !wider.any(|isa| isa.is_available()));
}

#[test]
fn an_undefined_reduction_names_operation_and_element() {
    let message = Kernel::new(Element::Bf16, Op::BitXor).unwrap_err().to_string();
    assert_eq!(
        message,
        "BitXor is not defined on bf16: use another type, or one of Sum, Prod, Min, Max"
    );
}

#[test]
fn unfit_slices_are_refused_and_left_alone() {
    let sum = Kernel::new(Element::U32, Op::Sum).unwrap();
    let mut out = [7u32; 2];
    let length = |operand| Err(Error::Length { operand, out: 2 });
    assert_eq!(sum.combine(&[1], &[1, 2], &mut out), length(1));
    assert_eq!(sum.combine(&[1, 2], &[1, 2, 3], &mut out), length(3));
    assert_eq!(sum.accumulate(&mut out, &[]), length(0));
    assert_eq!(out, [7, 7]);
    let wrong = Error::WrongElement { kernel: Element::U32, given: Element::F32 };
    assert_eq!(sum.accumulate(&mut [1f32], &[1.0]), Err(wrong));
}

#[test]
fn wire_numbers_are_stable() {
    let elements: Vec<_> = (1..=31).map(|n| Element::try_from(n).unwrap().to_string()).collect();
    assert_eq!(
        elements.join(" "),
        "i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 Bool Complex<f32> Complex<f64> i128 u128 \
         I16I32 I32I32 I64I32 F32I32 F64I32 F32F32 F64F64 F80 Complex<F80> F80I32 \
         Complex<f16> F128 Complex<F128> F128I32"
    );
    let ops: Vec<_> = (1..=12).map(|n| Op::try_from(n).unwrap().to_string()).collect();
    assert_eq!(ops.join(" "), "Sum Prod Min Max BitAnd BitOr BitXor And Or Xor MinLoc MaxLoc");
    for number in [0, 32, 255] {
        assert_eq!(Element::try_from(number), Err(Error::UnknownElement(number)));
    }
    for number in [0, 13, 255] {
        assert_eq!(Op::try_from(number), Err(Error::UnknownOp(number)));
    }
}
