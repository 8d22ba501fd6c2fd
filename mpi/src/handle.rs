//! Handles, and what an object must say about itself to have them.

use crate::abi::*;
use crate::errhandler::Reporter;
use crate::error::{Error, Result};
use farside_ffi::table::{CAPACITY, CHUNK, Table};
use std::ffi::c_int;
use std::marker::PhantomData;

/// What handles of one type have in common.
pub struct Kind {
    /// Sets its created handles apart from those of other kinds: 1 to 127.
    tag: u8,
    /// The C type.
    pub name: &'static str,
    null: usize,
    /// The class of error for a bad handle.
    class: c_int,
}

impl Kind {
    pub const COMM: Self = Self::new(1, "MPI_Comm", MPI_COMM_NULL, MPI_ERR_COMM);
    pub const DATATYPE: Self = Self::new(2, "MPI_Datatype", MPI_DATATYPE_NULL, MPI_ERR_TYPE);
    pub const ERRHANDLER: Self =
        Self::new(3, "MPI_Errhandler", MPI_ERRHANDLER_NULL, MPI_ERR_ERRHANDLER);
    pub const GROUP: Self = Self::new(4, "MPI_Group", MPI_GROUP_NULL, MPI_ERR_GROUP);
    pub const INFO: Self = Self::new(5, "MPI_Info", MPI_INFO_NULL, MPI_ERR_INFO);
    pub const MESSAGE: Self = Self::new(6, "MPI_Message", MPI_MESSAGE_NULL, MPI_ERR_REQUEST);
    pub const OP: Self = Self::new(7, "MPI_Op", MPI_OP_NULL, MPI_ERR_OP);
    pub const REQUEST: Self = Self::new(8, "MPI_Request", MPI_REQUEST_NULL, MPI_ERR_REQUEST);
    pub const FILE: Self = Self::new(9, "MPI_File", MPI_FILE_NULL, MPI_ERR_FILE);
    pub const SESSION: Self = Self::new(11, "MPI_Session", MPI_SESSION_NULL, MPI_ERR_SESSION);
    pub const WIN: Self = Self::new(12, "MPI_Win", MPI_WIN_NULL, MPI_ERR_WIN);
    pub const REGION: Self = Self::new(20, "MPIX_Region", 0, MPI_ERR_ARG);
    pub const REMOTE: Self = Self::new(21, "MPIX_Remote", 0, MPI_ERR_ARG);

    const fn new(tag: u8, name: &'static str, null: usize, class: c_int) -> Self {
        Self { tag, name, null, class }
    }
}

/// Something that a program names by a handle.
pub trait Object: Sized + 'static {
    const KIND: Kind;
    /// Whether [`Object::reporter`] is implemented.
    const HAS_HANDLER: bool = false;

    fn table() -> &'static Table<Self>;

    /// Builds the object of a predefined handle, when that is first used.
    fn predefined(_handle: usize) -> Option<Self> {
        None
    }

    /// Its error handler.
    fn reporter(&self) -> Option<Reporter> {
        None
    }
}

/// Writes [`Object::table`], in the implementation for `$type`.
macro_rules! own_table {
    ($type:ty) => {
        #[inline(always)]
        fn table() -> &'static farside_ffi::table::Table<Self> {
            static TABLE: farside_ffi::table::Table<$type> = farside_ffi::table::Table::new();
            &TABLE
        }
    };
}

/// Exports the calls that turn a handle of `$type` into an `int` and back: the ABI's two, and the
/// same two under the names that programs with Fortran in them use.
///
/// They cannot fail or panic, so they do without the frame of `export!`. Each call from Fortran or
/// through MPICH's ABI makes one for every handle.
macro_rules! integer_forms {
    (@prefix $prefix:literal, $type:ty, $toint:ident, $fromint:ident) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, stringify!($toint)))]
            extern "C" fn to_int(handle: Handle<$type>) -> c_int {
                handle.to_int()
            }

            #[unsafe(export_name = concat!($prefix, stringify!($fromint)))]
            extern "C" fn from_int(int: c_int) -> Handle<$type> {
                Handle::from_int(int)
            }
        };
    };
    ($type:ty: $($toint:ident, $fromint:ident);+) => {$(
        integer_forms!(@prefix "", $type, $toint, $fromint);
        integer_forms!(@prefix "P", $type, $toint, $fromint);
    )+};
}

/// An `MPI_Comm` or the like, as the program passed it. It may be any number.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T: Object> Handle<T> {
    pub const NULL: Self = Self::from_raw(T::KIND.null);

    pub const fn from_raw(raw: usize) -> Self {
        Self(raw, PhantomData)
    }

    pub fn raw(self) -> usize {
        self.0
    }

    pub fn is_predefined(self) -> bool {
        self.0 < CHUNK
    }

    /// A handle for the object that `make` builds from it.
    #[inline(always)]
    pub fn create(make: impl FnOnce(Self) -> T) -> Result<Self> {
        let raw = T::table().insert(
            T::KIND.tag,
            #[inline(always)]
            |raw| make(Self::from_raw(raw)),
        );
        raw.map(Self::from_raw).ok_or_else(Self::exhausted)
    }

    #[cold]
    fn exhausted() -> Error {
        let (limit, kind) = (CAPACITY - CHUNK, T::KIND.name);
        error!(MPI_ERR_NO_MEM, "all {limit} {kind} handles are in use. Free some")
    }

    /// Its object.
    #[inline(always)]
    pub fn get(self) -> Result<&'static T> {
        self.named("")
    }

    /// Its object, if that exists and is among its table's first, as most are.
    #[inline(always)]
    pub fn find(self) -> Option<&'static T> {
        T::table().get_near(self.0)
    }

    /// The same as [`Handle::get`], for the parameter called `name`.
    #[inline(always)]
    pub fn named(self, name: &str) -> Result<&'static T> {
        self.find().or_else(|| self.find_missing()).ok_or_else(|| self.refuse(name))
    }

    /// The error handler of its object, if it has one.
    #[cold]
    #[inline(never)]
    pub fn find_reporter(self) -> Option<Reporter> {
        self.get().ok()?.reporter()
    }

    /// Finds an object that is not among its table's first, or a predefined one at its first use.
    #[cold]
    #[inline(never)]
    fn find_missing(self) -> Option<&'static T> {
        if self.is_predefined() {
            T::table().predefine(self.0, T::predefined(self.0)?);
        }
        T::table().get(self.0)
    }

    /// The error for a handle that names nothing.
    #[cold]
    #[inline(never)]
    pub fn refuse(self, name: &str) -> Error {
        let Kind { tag, name: kind, class, .. } = T::KIND;
        if let Some(whose) = crate::foreign::owner(self.0) {
            return Error::new(class, format_args!("the {kind} {:#x} is {whose}", self.0));
        }
        let fault = match (self.0, crate::job::world()) {
            _ if self == Self::NULL => format!("is {}_NULL", kind.to_uppercase()),
            (MPI_COMM_WORLD | MPI_COMM_SELF, Err(error)) => return error,
            (raw, _) if (raw >> 24) as u8 == tag => "has been freed".into(),
            (raw, _) => format!("is {raw:#x}, which is no {kind} of this library"),
        };
        let subject = if name.is_empty() { "a handle".into() } else { format!("`{name}`") };
        Error::new(class, format_args!("{subject} {fault}. Pass a valid {kind}"))
    }

    /// Ends a created handle, sets it to null, and returns its object.
    ///
    /// # Safety
    /// No borrow of the object may be used again. The standard makes the program answer for its
    /// other threads.
    #[inline(always)]
    pub unsafe fn free(&mut self) -> Result<T> {
        // SAFETY: the caller uses no borrow of the object again.
        self.end(|raw| unsafe { T::table().remove(raw) })
    }

    /// The same, but it drops the object.
    ///
    /// # Safety
    /// No borrow of the object may be used again.
    #[inline(always)]
    pub unsafe fn destroy(&mut self) -> Result<()> {
        // SAFETY: the caller uses no borrow of the object again.
        self.end(|raw| unsafe { T::table().destroy(raw) })
    }

    #[inline(always)]
    fn end<R>(&mut self, remove: impl FnOnce(usize) -> Option<R>) -> Result<R> {
        self.check_created()?;
        let removed = remove(self.0).ok_or_else(|| self.refuse(""))?;
        *self = Self::NULL;
        Ok(removed)
    }

    /// Refuses a handle that cannot be freed because it is predefined.
    #[inline(always)]
    pub fn check_created(self) -> Result<()> {
        if self.is_predefined() { Err(self.refuse_to_free()) } else { Ok(()) }
    }

    #[cold]
    fn refuse_to_free(self) -> Error {
        let Kind { name, class, .. } = T::KIND;
        let predefined = || Error::new(class, format_args!("a predefined {name} cannot be freed"));
        self.get().err().unwrap_or_else(predefined)
    }

    /// For `MPI_X_toint`. A predefined handle keeps its value.
    pub fn to_int(self) -> c_int {
        self.0 as c_int
    }

    /// For `MPI_X_fromint`. A number that names no object gives a handle that names none.
    #[inline(always)]
    pub fn from_int(int: c_int) -> Self {
        Self::from_raw(T::table().complete(int as u32))
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Object> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}
