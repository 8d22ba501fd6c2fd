//! The safe interface: known answers, refusals, and the numbers that go on the wire.

use farside_datatype::{Element, Error, Isa, Kernel, Op, Scalar};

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
    assert_eq!(reduce(Op::Min, 1, u64::MAX), 1);
    assert_eq!(reduce(Op::Max, 1, u64::MAX), u64::MAX);
}

#[test]
fn logical_operations_give_zero_or_one() {
    assert_eq!([Op::And, Op::Or, Op::Xor].map(|op| reduce(op, 2i32, 4)), [1, 1, 0]);
    assert_eq!([Op::And, Op::Or, Op::Xor].map(|op| reduce(op, 2i32, 0)), [0, 1, 1]);
}

#[test]
fn nan_and_zeros_give_one_answer_in_any_order() {
    let nan = -f64::NAN;
    for [a, b, c] in [[1.0, 3.0, nan], [1.0, nan, 3.0], [nan, 1.0, 3.0]] {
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
fn the_widest_instructions_are_chosen() {
    let chosen = Kernel::new(Element::U8, Op::Sum).unwrap().isa();
    let mut wider = Isa::ALL.iter().skip_while(|&&isa| isa != chosen).skip(1);
    assert!(chosen.is_available() && !wider.any(|isa| isa.is_available()));
}

#[test]
fn an_undefined_reduction_names_operation_and_element() {
    let message = Kernel::new(Element::Bf16, Op::BitXor).unwrap_err().to_string();
    assert!(message.starts_with("BitXor is not defined on bf16"), "{message}");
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
    let elements: Vec<_> = (1..=12).map(|n| Element::try_from(n).unwrap().to_string()).collect();
    assert_eq!(elements.join(" "), "i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64");
    let ops: Vec<_> = (1..=10).map(|n| Op::try_from(n).unwrap().to_string()).collect();
    assert_eq!(ops.join(" "), "Sum Prod Min Max BitAnd BitOr BitXor And Or Xor");
    for number in [0, 13, 255] {
        assert_eq!(Element::try_from(number), Err(Error::UnknownElement(number)));
        assert_eq!(Op::try_from(number), Err(Error::UnknownOp(number)));
    }
}
