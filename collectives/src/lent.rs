//! Placing a collective's buffers in lent memory that may have gaps.

use crate::{Call, Placement, Room, Team, View};
use farside_transport::{Data, Raw, Result, error};

impl Team {
    /// Finds the `views` of `call` in `room`, which are apart if its parts are. It settles whether
    /// the call is in place. Memory with gaps is a whole buffer, in its packed order.
    #[inline(always)]
    pub fn find_views(
        &self,
        call: &mut Call<'_>,
        placement: &Placement,
        room: Room<Data>,
        views: &mut [View; 2],
    ) -> Result<()> {
        // A placement only measures and cuts these, so one with no blocks needs only their sizes.
        let extent =
            |data: &Data| data.contiguous().unwrap_or(Raw::new(Raw::EMPTY.ptr(), data.size()));
        let (extents, sides) = match &room {
            Room::Apart(send, recv) => (Room::Apart(extent(send), extent(recv)), [send, recv]),
            Room::Together(both) => (Room::Together(extent(both)), [both; 2]),
        };
        let has_gaps = sides.iter().any(|side| side.contiguous().is_none());
        if has_gaps && (placement.send.is_some() || placement.recv.is_some()) {
            return Err(error!(
                Argument,
                "`sending` and `receiving` need buffers without gaps. Slice the view instead"
            ));
        }
        placement.find(extents, call, self.shape(), views)?;
        if has_gaps {
            let used = views.iter_mut().zip(sides).filter(|(view, _)| view.size() > 0);
            used.for_each(|(view, side)| *view = side.clone().into());
        }
        Ok(())
    }
}
