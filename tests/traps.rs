//! What a first program expects to work.

#![forbid(unsafe_code)]

use farside::{ErrorKind, Pod};
use std::io;

/// A public type draws no warning of its own.
#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C)]
pub struct Particle {
    /// It need not say `Zeroable`.
    place: [f32; Particle::DIMENSIONS],
    id: u32,
}

impl Particle {
    const DIMENSIONS: usize = 3;
}

#[derive(Clone, Copy, farside::Pod)]
#[repr(transparent)]
struct Wrapper<T>(T);

#[derive(Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(C)]
struct InOneList(u8);

#[derive(bytemuck::Zeroable)]
#[repr(C)]
#[derive(Clone, Copy, Pod)]
struct InAnEarlierList(u8);

#[derive(Clone, Copy, Pod)]
#[repr(C, packed)]
#[derive(bytemuck::Zeroable)]
struct InALaterList(u8, Wrapper<u64>, InOneList, InAnEarlierList);

#[test]
fn a_derived_type_travels() -> farside::Result<()> {
    let particle = Particle { place: [0.5; 3], id: 7 };
    farside::run(|world| {
        world.send(0, 0, &[Wrapper(particle)])?;
        assert_eq!(world.recv::<Particle>(0, 0)?, particle);
        world.send(0, 0, &[1u8; 11])?;
        assert_eq!(world.recv::<InALaterList>(0, 0)?.0, 1);
        Ok(())
    })
}

#[test]
fn errors_convert_to_and_from_those_of_io() {
    let read = || -> farside::Result<_> { Ok(std::fs::read("/no/such/file")?) };
    let error = read().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::NotFound));
    assert!(error.to_string().contains("No such file"));
    assert_eq!(io::Error::from(error).kind(), io::ErrorKind::NotFound);
    let through_io = io::Error::from(farside::Error::new(ErrorKind::Range, "mine"));
    assert_eq!(farside::Error::from(through_io).kind(), ErrorKind::Range);
}
