//! Blocking collectives on borrowed memory. All ranks must call them in the same order.

use crate::{Call, Collective, Placement, Reducer, Room, Team, View};
use bytemuck::{Pod, bytes_of, cast_slice_mut};
use farside_datatype::{Element, Op};
use farside_transport::{Rank, Raw, Result};

impl Team {
    /// Runs any collective.
    #[inline]
    pub fn run(
        &self,
        mut call: Call<'_>,
        placement: &Placement,
        room: Room<&[u8], &mut [u8]>,
    ) -> Result<()> {
        let room = match room {
            Room::Apart(send, recv) => Room::Apart(Raw::of(send), Raw::of_mut(recv)),
            Room::Together(both) => Room::Together(Raw::of_mut(both)),
        };
        let mut views = View::none();
        placement.find(room, &mut call, self.shape(), &mut views)?;
        // SAFETY: the views are apart, and lie in what is borrowed. Only the second is written.
        unsafe { self.run_lent(&call, &views) }
    }

    /// Runs a collective on the whole of each slice. One that this rank does not need must be empty.
    #[inline(always)]
    pub fn run_whole(&self, call: &Call<'_>, send: &[u8], recv: &mut [u8]) -> Result<()> {
        // SAFETY: the two are apart and borrowed, and only the second is written.
        unsafe { self.run_lent(call, &[Raw::of(send).into(), Raw::of_mut(recv).into()]) }
    }

    /// As [`Team::run`], for the library's own data, whose type `FARSIDE_CHECK` need not compare.
    fn run_plain(&self, call: Call<'_>, room: Room<&[u8], &mut [u8]>) -> Result<()> {
        self.declare(|| None);
        self.run(call, &Placement::default(), room)
    }

    /// Returns once every rank has called it.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        // They own nothing, and this saves the call that would find that out.
        let views = std::mem::ManuallyDrop::new(View::none());
        // SAFETY: it has no buffers.
        unsafe { self.run_lent(&Collective::Barrier.into(), &views) }
    }

    /// Copies the `bytes` of `data` from `root` to every other rank.
    pub fn broadcast(&self, root: Rank, bytes: usize, data: &mut [u8]) -> Result<()> {
        self.run_plain(Collective::Broadcast { root, bytes }.into(), Room::Together(data))
    }

    /// Every rank's value, in their order.
    pub fn gather_values<T: Pod>(&self, mine: T) -> Result<Vec<T>> {
        let (mut all, bytes) = (vec![T::zeroed(); self.size()], size_of::<T>());
        let room = Room::Apart(bytes_of(&mine), cast_slice_mut(&mut all));
        self.run_plain(Collective::Allgather { bytes }.into(), room)?;
        Ok(all)
    }

    /// Combines the ranks' elements, one by one.
    pub fn allreduce(&self, element: Element, op: Op, values: &mut [u8]) -> Result<()> {
        let reducer = Reducer::Builtin(element, op);
        let (count, of) = (values.len() / element.size(), reducer.operands());
        let call = Call { reducer: Some(reducer), ..Collective::Allreduce { count, of }.into() };
        self.run_plain(call, Room::Together(values))
    }
}
