//! Running a [`Service`] of a layer above, under the contract of [`super`].

use crate::endpoint::attachment::Path;
use crate::endpoint::link::LinkId;
use crate::endpoint::{Attachment, Endpoint, State, Ticket};
use crate::frame::{Frame, Spot};
use crate::key::Usage;
use crate::lane::BODY_MAX;
use crate::{Call, Raw, Result, Service, error};

impl Endpoint {
    /// Starts a service on `len` bytes at `offset` of a writable region. `input` and `output` hold
    /// at most 8 KiB. With an output, the ticket is done once the service has run; without, once
    /// the input may be reused, and a flush covers the rest.
    ///
    /// # Safety
    /// See [`Endpoint::put`].
    pub unsafe fn call(
        &mut self,
        service: &Service,
        (to, offset, len): (&Attachment, usize, usize),
        operands: [u64; 2],
        input: Raw,
        output: Raw,
    ) -> Result<Ticket> {
        self.admit(to, Usage::Put, offset, len)?;
        if input.len().max(output.len()) > BODY_MAX {
            return Err(error!(Argument, "a service takes and gives at most {BODY_MAX} bytes"));
        }
        // SAFETY: the range was admitted, and the caller vouches for `input` and `output`.
        unsafe {
            if let Path::Mapped(bytes) = to.path {
                let target = bytes.slice(offset, len);
                if !(service.run)(Call { target, operands, input, output }) {
                    return Err(error!(Argument, "service {} refused its arguments", service.id));
                }
                self.alert(to);
                return Ok(Ticket::DONE);
            }
            let (service, target) = (service.id, to.spot(offset));
            let (len, output_len) = (len as u64, output.len() as u64);
            let request = Frame::Serve { service, target, len, operands, output_len };
            let sent = self.send(to.link, request, input)?;
            Ok(self.conclude(to, sent, (!output.is_empty()).then(|| output.into())))
        }
    }
}

impl State {
    /// The owner's side. Returns `None` if the frame is invalid.
    pub(in crate::endpoint) fn take_call(
        &mut self,
        link: LinkId,
        service: u8,
        (target, len): (Spot, u64),
        operands: [u64; 2],
        (input, output_len): (&[u8], u64),
    ) -> Option<()> {
        let service = self.services.iter().find(|known| known.id == service)?;
        let target = self.regions.bytes(target, len, Usage::Put)?;
        let mut output = self.links.buffer();
        output.resize(usize::try_from(output_len).ok().filter(|&len| len <= BODY_MAX)?, 0);
        let (input, room) = (Raw::of(input), Raw::of_mut(&mut output));
        // SAFETY: the three ranges are valid, and a region that peers may write is behind no
        // reference.
        unsafe { (service.run)(Call { target, operands, input, output: room }) }.then_some(())?;
        self.links.answer(link, output);
        Some(())
    }
}
