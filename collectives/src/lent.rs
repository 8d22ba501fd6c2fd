//! Placing a collective's buffers in lent memory that may have gaps.

use crate::{Call, Placement, Room, Team, View};
use farside_transport::{Data, Raw, Result, error};

impl Team {
    /// The views of `call` in `room`, which are apart if its parts are. It settles whether the call
    /// is in place. Memory with gaps is a whole buffer, in its packed order.
    #[inline]
    pub fn views_in(
        &self,
        call: &mut Call<'_>,
        placement: &Placement,
        room: Room<Data>,
    ) -> Result<[View; 2]> {
        // A placement only measures and cuts these, so one with no blocks needs only their sizes.
        let extent =
            |data: &Data| data.contiguous().unwrap_or(Raw::new(Raw::EMPTY.ptr(), data.size()));
        let (extents, sides) = match &room {
            Room::Apart(send, recv) => (Room::Apart(extent(send), extent(recv)), [send, recv]),
            Room::Together(both) => (Room::Together(extent(both)), [both; 2]),
        };
        if sides.iter().all(|side| side.contiguous().is_some()) {
            return placement.views(extents, call, self.shape());
        }
        if placement.send.is_some() || placement.recv.is_some() {
            return Err(error!(
                Argument,
                "`sending` and `receiving` need buffers without gaps. Slice the view instead"
            ));
        }
        let views = placement.views(extents, call, self.shape())?;
        Ok([0, 1]
            .map(|at| if views[at].size() == 0 { View::empty() } else { sides[at].clone().into() }))
    }
}
