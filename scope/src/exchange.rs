//! A send and a receive in one blocking call.

use crate::{Buf, BufMut};
use farside_transport::{Direction, Envelope, Fit, Result, Selector, Status, Transport, error};

/// Fails if a receive into a `room` has refused its message.
#[inline]
pub fn check_fit(status: Status, room: &str) -> Result<Status> {
    let Status { source, tag, sent, refused, .. } = status;
    if refused {
        return Err(error!(
            Mismatch,
            "rank {source} sent {sent} bytes with tag {tag}, which do not fit this receive of \
             `{room}`. The message is still there: see its size with `probe`"
        ));
    }
    Ok(status)
}

/// Sends and receives at once. If the receive fails, the send is cancelled unless it has gone.
#[inline]
pub fn send_and_recv<S, R, B: BufMut<R>>(
    transport: &Transport,
    (to, send): (Envelope, impl Buf<S>),
    (from, mut recv): (Selector, B),
) -> Result<Status> {
    let (sent, room) = (send.data()?, B::data_of(&recv.parts())?);
    // SAFETY: both buffers are borrowed for this call, and both requests end within it. A panic
    // between them can come only from inside the library, which then closes the worker.
    let (request, received) = unsafe {
        let request = Direction::Send { to, synchronous: false }.start(transport, sent)?;
        (request, transport.recv_data(from, room, Fit::Elements(size_of::<R>())))
    };
    if !received.as_ref().is_ok_and(|status| !status.refused) {
        transport.with(|worker| worker.cancel_send(&request));
    }
    let sent = transport.finish(request);
    let status = check_fit(received?, std::any::type_name::<B>())?;
    sent.map(|_| status)
}
