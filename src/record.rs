//! Messages of structs and other types that are not plain bytes.

use crate::{Comm, Rank, Record, Result, Status};

/// Messages of [`Record`]s. They are packed into a vector of their own, and checked on arrival.
///
/// ```
/// #[derive(farside::Record, Debug, PartialEq)]
/// struct Particle {
///     alive: bool, // padding follows
///     place: [f64; 3],
///     cell: usize,
/// }
///
/// # farside::run(|world| {
/// let sent = [Particle { alive: true, place: [0.5; 3], cell: 7 }];
/// world.send_records(0, 1, &sent)?;
/// assert_eq!(world.recv_records::<Particle>(0, 1)?.0, sent);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
///
/// No call stores a peer's bytes in a type that some bytes are invalid for:
///
/// ```compile_fail,E0277
/// # farside::run(|world| {
/// let alive: bool = world.recv(0, 1)?;
/// # Ok::<(), farside::Error>(()) });
/// ```
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, farside::Record)]
/// enum Spin { Up, Down }
/// # farside::run(|world| {
/// world.broadcast(&mut [Spin::Up], 0)?;
/// # Ok::<(), farside::Error>(()) });
/// ```
///
/// Handles mean nothing to another rank, so they cannot travel, by themselves or in a record:
///
/// ```compile_fail,E0277
/// # farside::run(|world| {
/// world.send(0, 1, &[world.dup()])?;
/// # Ok::<(), farside::Error>(()) });
/// ```
///
/// ```compile_fail,E0277
/// #[derive(farside::Record)]
/// struct Pending(farside::Transfer<u8>);
/// ```
///
/// Nor can a pointer:
///
/// ```compile_fail,E0277
/// #[derive(farside::Record)]
/// struct Named { name: &'static str }
/// ```
impl Comm {
    /// As [`Comm::send`], for the packed form of `records`.
    pub fn send_records<T: Record>(&self, to: Rank, tag: u32, records: &[T]) -> Result<()> {
        self.send(to, tag, &records.iter().map(T::pack).collect::<Vec<_>>())
    }

    /// As [`Comm::recv_vec`], for records. A message that holds an invalid value, or one too wide
    /// for this rank, is taken and gives an error.
    pub fn recv_records<T: Record>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<(Vec<T>, Status)> {
        let (packed, status) = self.recv_vec::<T::Packed>(from, tag)?;
        Ok((packed.iter().map(T::unpack).collect::<Result<_, _>>()?, status))
    }
}
