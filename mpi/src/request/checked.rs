//! Making the requests that `FARSIDE_CHAOS` and `FARSIDE_CHECK` look after.

use super::late::Late;
use super::message::MessageRequest;
use super::sealed::Sealed;
use super::{Operation, Request};
use crate::comm::Comm;
use crate::error::Result;
use crate::handle::Handle;
use crate::message::Message;
use farside_collectives::View;

/// A send buffer, and its call in words.
type Seal = Option<(View, String)>;

impl Request {
    /// As [`Request::of`]. With a `seal`, it reports a change to that buffer during a run.
    ///
    /// # Safety
    /// The buffer of a `seal` must be valid for reads from each start until that run is reported
    /// complete.
    #[inline(always)]
    pub unsafe fn sealed(comm: &Comm, inner: impl Operation, seal: Seal) -> Result<Handle<Self>> {
        match seal {
            None => Self::of(comm, inner),
            // SAFETY: the caller keeps `buffer` readable from each start until that run is reported
            // complete.
            Some((buffer, call)) => Self::of(comm, unsafe { Sealed::new(inner, buffer, call) }),
        }
    }

    /// As [`Request::once`] or [`Request::persistent`].
    #[cold]
    pub(super) fn checked(
        comm: &Comm,
        message: Message,
        is_persistent: bool,
    ) -> Result<Handle<Self>> {
        let transport = comm.team().transport();
        let form = if is_persistent { "persistent" } else { "nonblocking" };
        let seal = match &message {
            Message::Send { to: Some(to), data, .. } if transport.is_checking() => Some((
                data.clone().into(),
                format!("a send to rank {} with tag {} ({form})", to.peer, to.tag),
            )),
            _ => None,
        };
        let (again, now) =
            if is_persistent { (Some(Box::new(message)), None) } else { (None, Some(message)) };
        // SAFETY: the standard has the program keep its buffer until the operation completes.
        unsafe {
            if transport.is_chaotic() {
                let mut late = Late::new(again);
                now.map_or(Ok(()), |message| late.begin(message, transport))?;
                return Self::sealed(comm, late, seal);
            }
            let run = now.map(|message| message.start(transport)).transpose()?;
            Self::sealed(comm, MessageRequest { again, run }, seal)
        }
    }
}
