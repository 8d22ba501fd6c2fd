//! Making and freeing windows, and the memory in them.

use super::hints::{Hints, NONCONTIGUOUS};
use super::{Facts, Win};
use crate::abi::*;
use crate::argument::{Count, Out};
use crate::comm::Comm;
use crate::errhandler::Handler;
use crate::error::{Error, Result};
use crate::handle::{Handle, Object};
use crate::info::Info;
use crate::memory::{ALIGNMENT, bytes};
use farside_rma::{Backing, Model, RawWindow};
use farside_transport::{ErrorKind, Memory, Raw};
use rustix::param::page_size;
use std::ffi::{c_int, c_void};

/// Borrows memory for a window. It must stay valid until it is detached or the window is freed.
fn lent(base: *mut c_void, size: Aint) -> Result<Memory> {
    match (base.is_null(), bytes(size)?) {
        (true, 0) => Ok(Memory::EMPTY),
        (true, _) => Err(error!(MPI_ERR_BASE, "`base` is a null pointer, and `size` is not 0")),
        // SAFETY: MPI requires the program to keep these `len` bytes readable and writable until it
        // detaches them or frees the window. Memory from `MPI_Win_allocate` is kept by `Win::block`,
        // which is dropped after the window is freed. No Rust reference points to either.
        (false, len) => Ok(unsafe { Memory::borrowed(Raw::new(base.cast(), len)) }),
    }
}

/// The address and the size of memory, as C sees them. Where there is none, both are 0.
fn in_c(bytes: Option<Raw>) -> (usize, Aint) {
    let bytes = bytes.filter(|bytes| bytes.ptr() != Raw::EMPTY.ptr());
    bytes.map_or((0, 0), |bytes| (bytes.address() as usize, bytes.len() as Aint))
}

/// Gives the errors of one `kind` the `class` that they have in this call.
pub fn classed(kind: ErrorKind, class: c_int) -> impl Fn(farside_transport::Error) -> Error {
    move |error| if error.kind() == kind { Error::new(class, error) } else { error.into() }
}

/// The arguments that all window constructors share.
struct WinArgs<'a> {
    comm: &'a Comm,
    flavor: c_int,
    unit: usize,
    hints: Hints,
}

impl<'a> WinArgs<'a> {
    fn new(comm: &'a Comm, flavor: c_int, unit: impl Count, info: Handle<Info>) -> Result<Self> {
        let bad_unit = || error!(MPI_ERR_DISP, "`disp_unit` is {unit}, but must be 1 or more");
        let unit = unit.count("").ok().filter(|&unit| unit > 0).ok_or_else(bad_unit)?;
        Ok(Self { comm, flavor, unit, hints: Hints::new(Info::hints(info)?)? })
    }

    /// Creates the window. Returns its handle, and the address of this rank's memory.
    fn create(self, backing: Backing, block: Option<Memory>) -> Result<(Handle<Win>, usize)> {
        let Self { comm, flavor, unit, hints } = self;
        let inner = RawWindow::new(comm.intra()?.team(), backing, (unit, 0), hints.options())
            .map_err(classed(ErrorKind::Access, MPI_ERR_RMA_SHARED))?;
        hints.settle(inner.model());
        let model =
            if inner.model() == Model::Unified { MPI_WIN_UNIFIED } else { MPI_WIN_SEPARATE };
        let (base, size) = in_c(inner.own());
        let facts = Facts { base, size, unit: Count::or_undefined(unit), flavor, model };
        let (handler, (attributes, name)) = (Handler::fatal().into(), Default::default());
        let session = comm.slots.session.clone();
        let win =
            |handle| Win { inner, handle, handler, attributes, name, hints, facts, session, block };
        Ok((Handle::create(win)?, base))
    }
}

impl Win {
    fn check_dynamic(&self, expected: bool) -> Result<()> {
        match self.facts.flavor == MPI_WIN_FLAVOR_DYNAMIC {
            found if found == expected => Ok(()),
            true => Err(error!(MPI_ERR_RMA_FLAVOR, "a dynamic window has no memory to share")),
            false => Err(error!(
                MPI_ERR_RMA_FLAVOR,
                "the window is not dynamic. Make one with MPI_Win_create_dynamic"
            )),
        }
    }
}

export!(
    fn MPI_Win_create<N>(
        base: *mut c_void,
        size: Aint,
        disp_unit: N,
        info: Handle<Info>,
        comm: &Comm,
        win: Out<Handle<Win>>,
    ) -> Result<()> {
        let args = WinArgs::new(comm, MPI_WIN_FLAVOR_CREATE, disp_unit, info)?;
        win.give(args.create(Backing::Given(lent(base, size)?), None)?.0)
    }

    fn MPI_Win_allocate<N>(
        size: Aint,
        disp_unit: N,
        info: Handle<Info>,
        comm: &Comm,
        baseptr: Out<usize>,
        win: Out<Handle<Win>>,
    ) -> Result<()> {
        let args = WinArgs::new(comm, MPI_WIN_FLAVOR_ALLOCATE, disp_unit, info)?;
        let (len, alignment) = (bytes(size)?, args.hints.alignment());
        let (handle, base) = if alignment <= page_size() {
            args.create(Backing::Allocated(len), None)?
        } else {
            match comm.team().transport().allocate(len.saturating_add(alignment)) {
                Ok(block) => {
                    let start = block.bytes().ptr().map_addr(|at| at.next_multiple_of(alignment));
                    args.create(Backing::Given(lent(start.cast(), size)?), Some(block))?
                }
                Err(cause) => args.create(Backing::Lacking(cause), None)?,
            }
        };
        baseptr.set(base);
        win.give(handle)
    }

    fn MPI_Win_allocate_shared<N>(
        size: Aint,
        disp_unit: N,
        info: Handle<Info>,
        comm: &Comm,
        baseptr: Out<usize>,
        win: Out<Handle<Win>>,
    ) -> Result<()> {
        let args = WinArgs::new(comm, MPI_WIN_FLAVOR_SHARED, disp_unit, info)?;
        let (contiguous, page) = (args.hints.is(NONCONTIGUOUS, "false"), page_size());
        if args.hints.alignment() > page {
            return Err(error!(
                MPI_ERR_INFO_VALUE,
                "{ALIGNMENT} of shared memory is at most {page}"
            ));
        }
        let (handle, base) =
            args.create(Backing::Shared { len: bytes(size)?, contiguous }, None)?;
        baseptr.set(base);
        win.give(handle)
    }

    fn MPI_Win_create_dynamic(
        info: Handle<Info>,
        comm: &Comm,
        win: Out<Handle<Win>>,
    ) -> Result<()> {
        let args = WinArgs::new(comm, MPI_WIN_FLAVOR_DYNAMIC, 1, info)?;
        win.give(args.create(Backing::Dynamic, None)?.0)
    }

    /// Memory that loads and stores cannot reach has the size 0.
    fn MPI_Win_shared_query<N>(
        win: &Win,
        rank: c_int,
        size: Out<Aint>,
        disp_unit: Out<N>,
        baseptr: Out<usize>,
    ) -> Result<()> {
        win.check_dynamic(false)?;
        let has_memory = |&rank: &usize| win.inner.shape_of(rank).is_ok_and(|(size, _)| size > 0);
        let rank =
            win.target(rank)?.or_else(|| (0..win.inner.size()).find(has_memory)).unwrap_or(0);
        let (base, len) = in_c(win.inner.map(rank)?);
        size.set(len);
        disp_unit.set(N::or_undefined(win.inner.shape_of(rank)?.1));
        baseptr.give(base)
    }

    /// An empty range at the null pointer may be attached and detached any number of times.
    fn MPI_Win_attach(win: &Win, base: *mut c_void, size: Aint) -> Result<()> {
        win.check_dynamic(true)?;
        if base.is_null() && size == 0 {
            return Ok(());
        }
        win.inner.attach(lent(base, size)?).map_err(|error| Error::new(MPI_ERR_RMA_ATTACH, error))
    }

    fn MPI_Win_detach(win: &Win, base: *const c_void) -> Result<()> {
        win.check_dynamic(true)?;
        if base.is_null() {
            return Ok(());
        }
        let detached = win.inner.detach(base.addr());
        detached.map(drop).map_err(classed(ErrorKind::Argument, MPI_ERR_RMA_ATTACH))
    }

    fn MPI_Win_free(win: &mut Handle<Win>) -> Result<()> {
        let found = win.named("win")?;
        let is_idle = found.inner.check_idle().map_err(Error::from);
        is_idle.and_then(|()| found.attributes.clear(*win)).map_err(|error| error.on(found))?;
        let reporter = found.reporter();
        // SAFETY: `found`, the only borrow of the window, is not used again.
        let Win { inner, block, .. } = unsafe { win.free() }?;
        let freed = inner.free();
        drop(block);
        freed.map(drop).map_err(|error| Error::from(error).to(reporter))
    }
);
