//! Communicators.

mod adjacency;
mod caching;
mod cartesian;
mod graph;
mod inter;
mod making;
mod resources;

use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::attribute::Attributes;
use crate::buffered::{SessionSlot, Slots};
use crate::errhandler::{Handler, Reporter};
use crate::error::Result;
use crate::handle::{Handle, Kind, Object};
use crate::info::Info;
use crate::name::Name;
use farside_collectives::Team;
use farside_comm::Communicator;
use farside_transport::Rank;
use parking_lot::Mutex;
use std::ffi::{CStr, c_char, c_int};
use std::sync::Arc;

/// What an `MPI_Comm` names.
pub struct Comm {
    pub inner: Communicator,
    pub handle: Handle<Self>,
    handler: Mutex<Arc<Handler>>,
    pub attributes: Attributes,
    pub slots: Slots,
    name: Name,
    hints: Info,
}

impl Object for Comm {
    const KIND: Kind = Kind::COMM;
    const HAS_HANDLER: bool = true;
    own_table!(Comm);

    fn reporter(&self) -> Option<Reporter> {
        Some(Reporter::of(self.handle, &self.handler))
    }
}

impl Comm {
    fn new(
        handle: Handle<Self>,
        inner: Communicator,
        handler: Arc<Handler>,
        session: SessionSlot,
    ) -> Self {
        let (attributes, name, hints) = Default::default();
        let slots = Slots { own: Arc::default(), session };
        Self { inner, handle, handler: Mutex::new(handler), attributes, slots, name, hints }
    }

    /// Makes a predefined handle valid.
    pub fn predefine(handle: usize, name: &str, inner: Communicator) {
        let comm = Self::new(Handle::from_raw(handle), inner, Handler::fatal(), None);
        Self::table().predefine(handle, Self { name: Name::new(name), ..comm });
    }

    /// Of an intercommunicator, it has both groups: see [`Comm::low_size`].
    #[inline(always)]
    pub fn team(&self) -> &Team {
        self.inner.team()
    }

    /// This rank's number in its own group.
    #[inline(always)]
    pub fn rank(&self) -> Rank {
        self.inner.rank()
    }

    /// The size of this rank's own group.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.inner.group().size()
    }

    /// For an intercommunicator, how many of its team's first ranks are the low group.
    #[inline(always)]
    pub fn low_size(&self) -> Option<usize> {
        self.inner.low_size()
    }

    /// Itself, for a call that no intercommunicator suits.
    pub fn intra(&self) -> Result<&Communicator> {
        match self.low_size() {
            None => Ok(&self.inner),
            Some(_) => Err(error!(MPI_ERR_COMM, "`comm` is an intercommunicator. Merge it first")),
        }
    }
}

export!(
    fn MPI_Comm_rank(comm: &Comm, rank: Out<c_int>) -> Result<()> {
        rank.give(comm.rank() as c_int)
    }

    fn MPI_Comm_size(comm: &Comm, size: Out<c_int>) -> Result<()> {
        size.give(comm.size() as c_int)
    }

    fn MPI_Comm_test_inter(comm: &Comm, flag: Out<c_int>) -> Result<()> {
        flag.give(comm.low_size().is_some().into())
    }

    fn MPI_Comm_set_name(comm: &Comm, name: &CStr) -> Result<()> {
        comm.name.set(name);
        Ok(())
    }

    fn MPI_Comm_get_name(
        comm: Handle<Comm>,
        #[len(MPI_MAX_OBJECT_NAME)] name: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(match comm.raw() {
            MPI_COMM_NULL => name.text("MPI_COMM_NULL"),
            _ => comm.named("comm")?.name.get(name),
        })
    }
);

errhandler_calls! {
    comm: Comm => MPI_Comm_create_errhandler, MPI_Comm_set_errhandler,
    MPI_Comm_get_errhandler, MPI_Comm_call_errhandler
}

integer_forms!(Comm: MPI_Comm_toint, MPI_Comm_fromint; MPI_Comm_c2f, MPI_Comm_f2c);
