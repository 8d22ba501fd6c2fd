//! Data representations: how values are stored in a file (MPI 5.0, section 14.5).
//!
//! Invariant: the program's callbacks run only within its own calls, and with no lock held.

use super::OnNull;
use crate::abi::*;
use crate::argument::{Callback, Count};
use crate::buffer::Buffer;
use crate::datatype::{Basic, Datatype, conversion_buffer};
use crate::error::{Error, Result};
use crate::handle::Handle;
use farside_datatype::Layout;
use farside_io::Direction;
use farside_transport::Raw;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};

type ExtentFn = unsafe extern "C" fn(Handle<Datatype>, *mut Aint, usize) -> c_int;
type ConversionFn<N> =
    unsafe extern "C" fn(*mut u8, Handle<Datatype>, N, *mut u8, i64, usize) -> c_int;

/// A [`ConversionFn`] of either width, with its extra state. It takes the buffer, the number of basic
/// values, and their place in the file's form.
type Conversion = Box<dyn Fn(Buffer<'_>, usize, *mut u8) -> Result<()> + Send + Sync>;

#[derive(Clone, Copy)]
pub enum Datarep {
    Native,
    /// The same as native, under the name that leaves the choice to the library.
    Internal,
    External32,
    Registered(&'static Registered),
}

pub struct Registered {
    name: Vec<u8>,
    /// Without one, values are moved as they are.
    read: Option<Conversion>,
    write: Option<Conversion>,
    extent: ExtentFn,
    state: usize,
}

/// The standard has no call that removes one.
static REGISTERED: Mutex<Vec<&'static Registered>> = Mutex::new(Vec::new());

impl Datarep {
    fn find(name: &[u8], registered: &[&'static Registered]) -> Option<Self> {
        let own = [Self::Native, Self::Internal, Self::External32];
        let own = own.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim_ascii()));
        own.or_else(|| registered.iter().find(|it| it.name == name).map(|it| Self::Registered(it)))
    }

    pub fn named(name: &CStr) -> Result<Self> {
        Self::find(name.to_bytes(), &REGISTERED.lock()).ok_or_else(|| {
            error!(
                MPI_ERR_UNSUPPORTED_DATAREP,
                "{name:?} is not \"native\", \"internal\" or \"external32\", and is not registered"
            )
        })
    }

    pub fn name(self) -> &'static [u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::Registered(it) => &it.name,
        }
    }

    /// Whether values are stored otherwise than in memory.
    pub fn converts(self) -> bool {
        !matches!(self, Self::Native | Self::Internal)
    }

    /// The layout of `datatype` in a file.
    pub fn layout(self, datatype: &Datatype) -> Result<Layout> {
        match self {
            Self::Native | Self::Internal => Ok(datatype.layout.clone()),
            Self::External32 => datatype.layout_with(|_, basic| Ok(basic.external.size())),
            Self::Registered(it) => datatype.layout_with(|handle, basic| it.size_of(handle, basic)),
        }
    }

    /// Room for the values of `buffer` as a file has them.
    pub fn room(self, buffer: Buffer<'_>) -> Result<Vec<u8>> {
        let size = self.layout(buffer.datatype)?.size().saturating_mul(buffer.count);
        let mut bytes = conversion_buffer(size)?;
        bytes.resize(size, 0);
        Ok(bytes)
    }

    /// The values of `buffer` as a file has them. It is a representation that converts.
    ///
    /// # Safety
    /// `buffer` must be valid for reads.
    pub unsafe fn encode(self, buffer: Buffer<'_>) -> Result<Vec<u8>> {
        let Self::Registered(registered) = self else {
            // SAFETY: the caller vouches for reading the buffer.
            return unsafe { buffer.encode() }.map_err(as_conversion_error);
        };
        let mut bytes = self.room(buffer)?;
        // SAFETY: writing to a file only reads the buffer, for which the caller vouches.
        unsafe { registered.convert(Direction::Write, buffer, &mut bytes) }.map(|_| bytes)
    }

    /// Stores the whole values among `bytes` in `buffer`, and returns their packed size there.
    ///
    /// # Safety
    /// `buffer` must be valid for writes.
    pub unsafe fn decode(self, buffer: Buffer<'_>, bytes: &mut [u8]) -> Result<usize> {
        // SAFETY: both write the buffer, for which the caller vouches.
        unsafe {
            match self {
                Self::Registered(it) => it.convert(Direction::Read, buffer, bytes),
                _ => buffer.decode(bytes),
            }
        }
    }
}

fn as_conversion_error(error: Error) -> Error {
    let (class, message) = error.into_parts();
    Error::new(if class == MPI_ERR_VALUE_TOO_LARGE { MPI_ERR_CONVERSION } else { class }, message)
}

fn check_callback(code: c_int, callback: &str) -> Result<()> {
    match code {
        MPI_SUCCESS => Ok(()),
        _ => Err(error!(MPI_ERR_CONVERSION, "the datarep's {callback} function returned {code}")),
    }
}

impl Registered {
    fn size_of(&self, datatype: Handle<Datatype>, basic: Basic) -> Result<usize> {
        let mut extent = 0;
        // SAFETY: the program gave this function for that purpose.
        check_callback(unsafe { (self.extent)(datatype, &mut extent, self.state) }, "extent")?;
        usize::try_from(extent).ok().filter(|&size| size > 0).ok_or_else(|| {
            error!(MPI_ERR_CONVERSION, "the datarep gives {} an extent of {extent}", basic.name)
        })
    }

    /// Converts as many values of `buffer` as `stored` has room for, and returns their packed size.
    ///
    /// # Safety
    /// `buffer` must be valid for a transfer in that direction.
    unsafe fn convert(
        &self,
        direction: Direction,
        buffer: Buffer<'_>,
        stored: &mut [u8],
    ) -> Result<usize> {
        let (mut sizes, mut is_native) = (BTreeMap::new(), true);
        buffer.datatype.layout_with(|handle, basic| {
            let size = self.size_of(handle, basic)?;
            is_native &= size == basic.element.packed_size();
            sizes.insert(basic.name, size);
            Ok(size)
        })?;
        let (mut values, mut packed) = (0, 0);
        let tally = |basic: Basic, count| {
            (values, packed) = (values + count, packed + count * basic.element.packed_size());
            Ok(())
        };
        buffer.for_each_batch(stored.len(), |basic| sizes[basic.name], tally)?;
        let (data, stored) = (buffer.data()?, Raw::of_mut(stored));
        match if direction == Direction::Write { &self.write } else { &self.read } {
            _ if values == 0 => {}
            Some(convert) => convert(buffer, values, stored.ptr())?,
            None if !is_native => {
                return Err(error!(
                    MPI_ERR_CONVERSION,
                    "the datarep changes the size of a type, so it needs conversion functions"
                ));
            }
            // SAFETY: the caller vouches for the buffer in this direction, and `stored` is borrowed.
            None => unsafe {
                match direction {
                    Direction::Write => data.pack(0, stored.take(packed)),
                    Direction::Read => data.unpack(0, stored.take(packed)),
                }
            },
        }
        Ok(packed)
    }
}

fn conversion<N: Count>(function: Callback<ConversionFn<N>>, state: usize) -> Option<Conversion> {
    let function = function.0?;
    Some(Box::new(move |Buffer { base, datatype, .. }, values, stored| {
        let count = N::try_from(values).map_err(|_| {
            error!(
                MPI_ERR_CONVERSION,
                "{values} values overflow an int. Use MPI_Register_datarep_c"
            )
        })?;
        // SAFETY: the program gave this function for that purpose, and both places hold that many.
        let code = unsafe { function(base, datatype.handle, count, stored, 0, state) };
        check_callback(code, "conversion")
    }))
}

export!(
    fn MPI_Register_datarep<N>(
        datarep: OnNull<&CStr>,
        read_conversion_fn: Callback<ConversionFn<N>>,
        write_conversion_fn: Callback<ConversionFn<N>>,
        dtype_file_extent_fn: Callback<ExtentFn>,
        extra_state: *mut c_void,
    ) -> Result<()> {
        let (datarep, state) = (datarep.0, extra_state as usize);
        let (name, limit) = (datarep.to_bytes(), MPI_MAX_DATAREP_STRING as usize - 1);
        if !(1..=limit).contains(&name.len()) {
            return Err(error!(MPI_ERR_ARG, "`datarep` must have 1 to {limit} characters"));
        }
        let no_extent = || error!(MPI_ERR_ARG, "`dtype_file_extent_fn` is null");
        let (extent, mut registered) =
            (dtype_file_extent_fn.0.ok_or_else(no_extent)?, REGISTERED.lock());
        if Datarep::find(name, &registered).is_some() {
            return Err(error!(MPI_ERR_DUP_DATAREP, "{datarep:?} exists. Choose another name"));
        }
        let [read, write] =
            [read_conversion_fn, write_conversion_fn].map(|it| conversion(it, state));
        let new = Registered { name: name.into(), read, write, extent, state };
        registered.push(Box::leak(Box::new(new)));
        Ok(())
    }
);
