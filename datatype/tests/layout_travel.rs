//! What layouts know of their elements, and their serialized form.

use farside_datatype::{Element, Error, F64I32, Layout, wire};

fn serialized(words: &[i64]) -> Vec<u8> {
    b"FSLY\x01\0\0\0".iter().copied().chain(words.iter().flat_map(|it| it.to_le_bytes())).collect()
}

#[test]
fn a_layout_of_one_type_knows_it() {
    for &element in Element::ALL {
        let one = Layout::from(element);
        assert_eq!((one.size(), one.extent() as usize), (element.packed_size(), element.size()));
        let vector = Layout::vector(3, 2, 5, &one).unwrap();
        let fields = [(2, 0, vector), (0, 0, Layout::of::<[u8; 3]>()), (1, -64, one)];
        let bytes = Layout::structure(&fields).unwrap().to_bytes().unwrap();
        assert_eq!(Layout::from_bytes(&bytes).unwrap().element(), Some(element));
    }
    assert_eq!(Layout::indexed(&[], &Layout::of::<u8>()).unwrap().element(), Some(Element::U8));
    assert_eq!(Layout::of::<F64I32>().size(), 12);
    assert_eq!(Layout::of::<[f64; 2]>().element(), None);
    let fields = [(1, 0, Layout::of::<f32>()), (1, 4, Layout::of::<i32>())];
    assert_eq!(Layout::structure(&fields).unwrap().element(), None);
}

#[test]
fn elements_swap_by_part() {
    let swapped = |swap: fn(Element, &mut [u8]), element, len| {
        let mut bytes: Vec<u8> = (0..len).collect();
        swap(element, &mut bytes);
        bytes
    };
    assert_eq!(swapped(Element::swap_bytes, Element::U16, 4), [1, 0, 3, 2]);
    assert_eq!(swapped(Element::swap_bytes, Element::ComplexF32, 8), [3, 2, 1, 0, 7, 6, 5, 4]);
    assert_eq!(swapped(Element::swap_bytes, Element::I16I32, 8), [1, 0, 2, 3, 7, 6, 5, 4]);
    assert_eq!(swapped(Element::swap_packed, Element::I16I32, 6), [1, 0, 5, 4, 3, 2]);
}

#[test]
fn swapping_refuses_part_of_an_element() {
    let mut bytes = [1, 2, 3, 4, 5, 6];
    let refusal = Layout::of::<u32>().swap_bytes(4, &mut bytes);
    assert_eq!((refusal, bytes), (Err(Error::InsideElement { offset: 10 }), [1, 2, 3, 4, 5, 6]));
}

#[test]
fn format_1_never_changes() {
    let column = Layout::vector(3, 1, -2, &Layout::of::<f64>()).unwrap();
    let fields = [(1, 40, column), (2, 48, Layout::of::<[u8; 3]>())];
    let layout = Layout::structure(&fields).unwrap().resized(-8, 72).unwrap();
    let map = [
        4, /* run */ 1, 8, /* repeat */ 2, 3, -16, 0, /* run */ 1, 6,
        /* list */ 3, 2, 0, 1, 8, 2,
    ];
    let signature =
        [3, /* f64 */ 5, 12, /* opaque */ 4, 3, /* mixed */ 6, 2, 3, 0, 2, 1];
    let golden = serialized(&[&map[..], &signature, &[40, 8, 1, -8, 64]].concat());
    assert_eq!(layout.to_bytes().unwrap(), golden);
    let decoded = Layout::from_bytes(&golden).unwrap();
    assert_eq!(decoded.blocks(1, 0).collect::<Vec<_>>(), [(40, 8), (24, 8), (8, 8), (48, 6)]);
    assert_eq!((decoded.lower_bound(), decoded.extent()), (-8, 72));
}

#[test]
fn shared_parts_are_written_once() {
    let mut layout = Layout::of::<u16>();
    for _ in 0..14 {
        let step = layout.extent() + 4;
        let field =
            |at| [(1, at * step, layout.clone()), (1, (at + 1) * step - 3, Layout::of::<u8>())];
        layout = Layout::structure(&[0, 1, 3, 4, 5, 7, 8, 9, 10].map(field).concat()).unwrap();
    }
    let bytes = layout.to_bytes().unwrap();
    assert!(layout.size() > 1 << 45 && bytes.len() < 10_000, "{} bytes", bytes.len());
    assert_eq!(Layout::from_bytes(&bytes).unwrap().to_bytes().unwrap(), bytes);
}

#[test]
fn decoding_names_each_fault() {
    let refusal = |bytes: &[u8]| Layout::from_bytes(bytes).unwrap_err();
    let good = [1, 1, 8, 1, 5, 12, 0, 8, 0, 0, 8];
    assert!(Layout::from_bytes(&serialized(&good)).is_ok());
    for (index, word, fault) in [
        (0, i64::MAX, "cut short"),
        (1, 9, "no known kind"),
        (2, 12, "do not fit"),
        (5, 200, "no element type has the number 200"),
        (5, 256, "does not fit the 8 bits"),
        (6, i64::MAX, "exceeds"),
        (7, 3, "power of two"),
        (8, 2, "do not hold"),
        (10, 7, "do not hold"),
    ] {
        let mut words = good;
        words[index] = word;
        let message = refusal(&serialized(&words)).to_string();
        assert!(message.contains(fault), "{message}");
    }
    let circular = serialized(&[1, 2, 2, 8, 0]);
    assert!(refusal(&circular).to_string().contains("does not come before it"));
    let divided = serialized(&[2, 1, 4, 2, 2, 8, 0, 1, 5, 12, 0, 8, 0, 0, 0]);
    assert!(refusal(&divided).to_string().contains("do not fit"));
    assert!(refusal(&[serialized(&good), vec![0]].concat()).to_string().contains("more bytes"));
    assert!(refusal(b"").to_string().contains("does not begin"));
    assert_eq!(refusal(b"FSLY\x02\0\0\0"), Error::Version { name: "layout", found: 2, known: 1 });

    let mut long = vec![0; wire::MAX_BYTES + 8];
    long[..8].copy_from_slice(&serialized(&[]));
    assert_eq!(refusal(&long), Error::TooLong("layout"));
    // Each level lists the one before it and nine bytes.
    let ten = |i: i64| [3, 10, 0, i].into_iter().chain([-7, 0].repeat(9));
    let deep: Vec<_> = [201, 1, 1].into_iter().chain((0..200).flat_map(ten)).collect();
    assert_eq!(refusal(&serialized(&deep)), Error::TooDeep);
}
