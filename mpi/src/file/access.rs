//! Reading and writing. Each call is a direction, a position, a scope and a way to complete.

use super::datarep::Datarep;
use super::{Fh, File, shared, unsigned};
use crate::argument::{Count, Out};
use crate::buffer::Buffer;
use crate::datatype::{Datatype, Held};
use crate::error::Result;
use crate::handle::Handle;
use crate::job::User;
use crate::message::Outcome;
use crate::request::{Operation, Request};
use crate::status::{OutStatus, Status};
use farside_io::Direction::{self, Read, Write};
use farside_io::Position::{self, Individual, Ordered, Shared};
use farside_io::{Pending, Transfer};
use farside_transport::{Data, Raw, Transport};
use std::ffi::c_void;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Alone,
    All,
}
use Scope::{All, Alone};

/// The arguments of a read or write, as the program passed them.
struct Access<N> {
    direction: Direction,
    position: Result<Position>,
    buf: *const c_void,
    count: N,
    datatype: Handle<Datatype>,
}

fn at(offset: i64) -> Result<Position> {
    unsigned(offset, "offset").map(Position::At)
}

/// The program's values in the file's representation. A transfer uses these in place of its buffer.
struct Converted {
    bytes: Vec<u8>,
    datarep: Datarep,
    direction: Direction,
    /// The address of the program's buffer, whose provenance is exposed.
    base: usize,
    count: usize,
    datatype: Held,
}

/// Ends a transfer that has `moved` so many bytes of the file, and returns how many of memory that is.
fn conclude(moved: usize, converted: Option<Converted>) -> Result<usize> {
    let Some(Converted { mut bytes, datarep, direction, base, count, datatype }) = converted else {
        return Ok(moved);
    };
    let base = std::ptr::with_exposed_provenance(base);
    let buffer = Buffer::new(base, count as i64, datatype.handle().get()?)?;
    match direction {
        Write => Ok(buffer.data()?.size()),
        // SAFETY: the program leaves a read's buffer to the library until the read is complete.
        Read => unsafe { datarep.decode(buffer, &mut bytes[..moved]) },
    }
}

impl<N: Count> Access<N> {
    /// The memory that the transfer uses, and its owner if that is not the program.
    fn memory(&self, file: &File, converted: &mut Option<Converted>) -> Result<Data> {
        let buffer = Buffer::of((self.buf, self.count, self.datatype), "datatype")?;
        let (data, datarep, direction) =
            (buffer.data()?, file.types.lock().datarep, self.direction);
        if !datarep.converts() {
            return Ok(data);
        }
        let bytes = match direction {
            Read => datarep.room(buffer)?,
            // SAFETY: the program passes a buffer of that many instances.
            Write => unsafe { datarep.encode(buffer) }?,
        };
        let (base, count, datatype) =
            (buffer.base.expose_provenance(), buffer.count, buffer.datatype.hold());
        let new = Converted { bytes, datarep, direction, base, count, datatype };
        Ok(Raw::of_mut(&mut converted.insert(new).bytes).into())
    }

    /// The second part must be kept until the transfer is over.
    fn prepare(self, file: &File) -> (farside_io::Result<Transfer>, Option<Converted>) {
        let mut converted = None;
        let data = shared(self.memory(file, &mut converted));
        // SAFETY: the standard has the program leave its buffer to the library until the transfer is
        // complete. Converted bytes do not move with their vector, which the callers keep as long.
        let prepare = |position| unsafe { file.inner.prepare(self.direction, position, data) };
        (shared(self.position).and_then(prepare), converted)
    }

    fn run(self, file: &File, scope: Scope, status: OutStatus) -> Result<()> {
        let (transfer, converted) = self.prepare(file);
        let moved = match scope {
            Alone => transfer.and_then(|transfer| file.inner.run(transfer)),
            All => file.inner.run_all(transfer),
        };
        status.report(outcome(moved.map_err(Into::into).and_then(|it| conclude(it, converted))))
    }

    fn start(self, file: &File, scope: Scope) -> Result<Running> {
        let (transfer, converted) = self.prepare(file);
        let refusal = transfer.as_ref().err().cloned();
        let pending = match scope {
            Alone => file.inner.start(transfer?),
            All => file.inner.start_all(transfer), // other ranks must learn of a refusal too
        };
        let running = Running { pending, converted, file: file.handle, scope, ended: None };
        refusal.map_or(Ok(running), |error| Err(error.into()))
    }

    fn request(self, file: &File, scope: Scope, request: Out<Handle<Request>>) -> Result<()> {
        request.give(Request::unowned(file.inner.team().transport(), self.start(file, scope)?)?)
    }

    fn begin(self, file: &File) -> Result<()> {
        if file.split.lock().is_some() {
            return Err(error!(MPI_ERR_IO, "the file has a split collective. End that one first"));
        }
        let running = self.start(file, All)?;
        *file.split.lock() = Some(running);
        Ok(())
    }
}

fn outcome(bytes: Result<usize>) -> Outcome {
    (Status::of_bytes(*bytes.as_ref().unwrap_or(&0)), bytes.map(drop))
}

fn end(file: &File, status: OutStatus) -> Result<()> {
    let none = || error!(MPI_ERR_IO, "the file has no split collective to end. Begin one first");
    let mut running = file.split.lock().take().ok_or_else(none)?;
    status.report(outcome(running.complete(file)))
}

/// A transfer that has been started.
pub struct Running {
    pending: Pending,
    converted: Option<Converted>,
    /// Whose handler its errors go to.
    file: Handle<File>,
    scope: Scope,
    /// Its outcome, if the program has looked at its status but has yet to complete it.
    ended: Option<Result<usize>>,
}

impl Running {
    pub fn complete(&mut self, file: &File) -> Result<usize> {
        self.wait(file.inner.team().transport())
    }

    fn wait(&mut self, transport: &Transport) -> Result<usize> {
        let wait = || conclude(self.pending.wait(transport)?, self.converted.take());
        self.ended.take().unwrap_or_else(wait).map_err(|error| error.on_handle(self.file))
    }
}

/// Only a request that could not be made is dropped early. Its transfer may still use the bytes.
impl Drop for Running {
    fn drop(&mut self) {
        if !self.pending.is_over() {
            std::mem::forget(self.converted.take());
        }
    }
}

impl Operation for Running {
    fn is_over(&mut self, _: &Transport) -> bool {
        self.pending.is_over()
    }

    fn finish(&mut self, transport: &Transport) -> Outcome {
        outcome(self.wait(transport))
    }

    fn peek(&mut self, transport: &Transport) -> Result<Status> {
        let bytes = self.wait(transport);
        Ok(Status::of_bytes(*self.ended.insert(bytes).as_ref().unwrap_or(&0)))
    }

    /// It is always too late, so the transfer completes as usual.
    fn cancel(&mut self, _: &Transport) -> Result<()> {
        Ok(())
    }

    /// It waits, so that an error is not lost. A collective one might wait for ever.
    fn release(&mut self, transport: &Transport, _: User) -> Result<()> {
        match self.scope {
            Alone => self.wait(transport).map(drop),
            All => Err(error!(MPI_ERR_REQUEST, "the collective is active. Complete it first")),
        }
    }
}

/// Exports a read and a write for each line. A line has their names, the parameters between the file
/// and the buffer, the position, the method of [`Access`] with its scope, and the last parameter.
macro_rules! transfers {
    ($($read:ident, $write:ident ($($offset:ident)?) $position:expr =>
        $method:ident($($scope:ident, $last:ident: $type:ty)?);)*) => {$(
        transfers!(@one $read, Read, ($($offset)?) $position, $method($($scope, $last: $type)?));
        transfers!(@one $write, Write, ($($offset)?) $position, $method($($scope, $last: $type)?));
    )*};
    (@one $name:ident, $direction:ident, ($($offset:ident)?) $position:expr,
        $method:ident($($scope:ident, $last:ident: $type:ty)?)) => {
        export!(
            fn $name<N>(
                fh: Fh,
                $($offset: i64,)?
                buf: *const c_void,
                count: N,
                datatype: Handle<Datatype>,
                $($last: $type,)?
            ) -> Result<()> {
                let access = Access { direction: $direction, position: $position, buf, count, datatype };
                access.$method(&fh $(, $scope, $last)?)
            }
        );
    };
}

type New = Out<Handle<Request>>;

transfers! {
    MPI_File_read_at, MPI_File_write_at (offset) at(offset) => run(Alone, status: OutStatus);
    MPI_File_read_at_all, MPI_File_write_at_all (offset) at(offset) => run(All, status: OutStatus);
    MPI_File_iread_at, MPI_File_iwrite_at (offset) at(offset) => request(Alone, request: New);
    MPI_File_iread_at_all, MPI_File_iwrite_at_all (offset) at(offset) => request(All, request: New);
    MPI_File_read_at_all_begin, MPI_File_write_at_all_begin (offset) at(offset) => begin();

    MPI_File_read, MPI_File_write () Ok(Individual) => run(Alone, status: OutStatus);
    MPI_File_read_all, MPI_File_write_all () Ok(Individual) => run(All, status: OutStatus);
    MPI_File_iread, MPI_File_iwrite () Ok(Individual) => request(Alone, request: New);
    MPI_File_iread_all, MPI_File_iwrite_all () Ok(Individual) => request(All, request: New);
    MPI_File_read_all_begin, MPI_File_write_all_begin () Ok(Individual) => begin();

    MPI_File_read_shared, MPI_File_write_shared () Ok(Shared) => run(Alone, status: OutStatus);
    MPI_File_read_ordered, MPI_File_write_ordered () Ok(Ordered) => run(All, status: OutStatus);
    MPI_File_iread_shared, MPI_File_iwrite_shared () Ok(Shared) => request(Alone, request: New);
    MPI_File_read_ordered_begin, MPI_File_write_ordered_begin () Ok(Ordered) => begin();
}

/// Exports calls that end a split collective. The buffer is passed again only for Fortran's sake.
macro_rules! endings {
    ($($name:ident)*) => {
        export!($(fn $name(fh: Fh, _buf: *const c_void, status: OutStatus) -> Result<()> {
            end(&fh, status)
        })*);
    };
}

endings! {
    MPI_File_read_at_all_end MPI_File_read_all_end MPI_File_read_ordered_end
    MPI_File_write_at_all_end MPI_File_write_all_end MPI_File_write_ordered_end
}
