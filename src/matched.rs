//! Matched probes.

use crate::{Comm, Error, Pod, Rank, Result, Status};
use farside_transport::{Matched, error};

impl Comm {
    /// Waits for a message, and takes it out of the queue, so that no other thread's receive can match
    /// it between this probe and its own receive.
    ///
    /// ```
    /// # farside::run(|world| {
    /// world.send(world.rank(), 3, &[1.5, 2.5])?;
    /// let message = world.matched_probe(None, None)?;
    /// assert_eq!((message.status().tag, message.status().count::<f64>()), (3, 2));
    /// assert_eq!(message.recv_vec::<f64>()?, [1.5, 2.5]);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    pub fn matched_probe(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Message> {
        Matched::probe(self.transport(), self.selector(from, tag)?).map(Message)
    }

    /// As [`Comm::matched_probe`], without waiting.
    pub fn try_matched_probe(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<Option<Message>> {
        Ok(Matched::try_probe(self.transport(), self.selector(from, tag)?)?.map(Message))
    }
}

/// A message that [`Comm::matched_probe`] has found. Dropping it discards the message.
///
/// If a receive refuses it, `error.take_buffers::<Message>()` gives it back.
#[must_use = "dropping it discards the message"]
pub struct Message(Matched);

impl Message {
    /// Who sent it, with what tag, and how much.
    pub fn status(&self) -> Status {
        Status::of(self.0.status())
    }

    /// Receives it into the start of `values`, which must have room for it in whole elements.
    pub fn recv_into<T: Pod>(self, values: &mut [T]) -> Result<Status> {
        let status = self.status();
        if status.bytes > size_of_val(values) || !status.bytes.is_multiple_of(size_of::<T>()) {
            return Err(self.refuse::<[T]>());
        }
        self.0.recv(bytemuck::cast_slice_mut(values)).map(|()| status)
    }

    /// Receives it into a new vector.
    pub fn recv_vec<T: Pod>(self) -> Result<Vec<T>> {
        if !self.status().bytes.is_multiple_of(size_of::<T>()) {
            return Err(self.refuse::<Vec<T>>());
        }
        self.0.recv_vec()
    }

    #[cold]
    fn refuse<Room: ?Sized>(self) -> Error {
        let (Status { source, tag, bytes }, room) = (self.status(), std::any::type_name::<Room>());
        error!(
            Mismatch,
            "rank {source} sent {bytes} bytes with tag {tag}, which do not fit this receive of \
             `{room}`. See the message's size with `status`"
        )
        .giving_back(|| self)
    }
}
