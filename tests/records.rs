//! Structs and enums as datatypes.

use farside::{Complex, DataError, Layout, Record};

#[derive(Record, Clone, Copy, Debug, PartialEq)]
enum Spin {
    Down = -1,
    Up = 1,
}

#[derive(Record, Clone, Debug, PartialEq)]
struct Label(char, isize);

/// Public, with private types in its fields, and padded.
#[derive(Record, Clone, Debug, PartialEq)]
pub struct Particle {
    alive: bool,
    wave: Complex<f32>,
    spins: [Spin; 2],
    label: Label,
    mass: u16,
}

fn particle() -> Particle {
    let (wave, spins) = (Complex::new(1.5, -2.0), [Spin::Up, Spin::Down]);
    Particle { alive: true, wave, spins, label: Label('é', isize::MIN), mass: 0x0102 }
}

#[test]
fn a_record_packs_its_fields_side_by_side() {
    let packed: [u8; 31] = particle().pack();
    assert_eq!((packed[0], &packed[13..17]), (1, &[0xff; 4][..]));
    assert_eq!(Particle::unpack(&packed), Ok(particle()));
}

#[test]
fn its_layout_describes_the_packed_form() {
    let layout = Layout::from_bytes(&<[Particle; 2]>::layout().to_bytes().unwrap()).unwrap();
    assert_eq!((layout.size(), layout.extent(), layout.elements_in(62)), (62, 62, Some(14)));
    let mut packed = [particle(), particle()].pack();
    layout.swap_bytes(0, packed.as_flattened_mut()).unwrap();
    assert_eq!(packed[1][29..], 0x0201u16.to_ne_bytes());
}

#[test]
fn invalid_values_are_errors() {
    let invalid = |name, value| Err(DataError::Invalid { name, value });
    for (at, bytes, refusal) in [
        (0, &[2][..], invalid("bool", 2)),
        (9, &2i32.to_ne_bytes(), invalid("Spin", 2)),
        (17, &0xd800u32.to_ne_bytes(), invalid("char", 0xd800)),
    ] {
        let mut packed = particle().pack();
        packed[at..][..bytes.len()].copy_from_slice(bytes);
        assert_eq!(Particle::unpack(&packed), refusal);
    }
}
