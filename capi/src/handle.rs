//! The handles of the C API, and the trait for the objects that they name.

use crate::argument::{Arg, Out};
use farside_ffi::table::{CAPACITY, CHUNK, Table};
use farside_transport::{Error, Result, error};
use std::marker::PhantomData;

/// Something that a program names by a handle.
pub trait Object: Sized + 'static {
    /// Sets its handles apart from those of other kinds: 1 to 127.
    const TAG: u8;
    /// The C type.
    const NAME: &str;

    fn table() -> &'static Table<Self>;

    /// Builds the object of a predefined handle, when that is first used.
    fn predefined(_handle: usize) -> Option<Self> {
        None
    }
}

/// Implements [`Object`], with any further items.
macro_rules! object {
    ($type:ty, $tag:literal, $name:literal $(, $more:item)?) => {
        impl $crate::handle::Object for $type {
            const TAG: u8 = $tag;
            const NAME: &str = $name;

            #[inline(always)]
            fn table() -> &'static farside_ffi::table::Table<Self> {
                static TABLE: farside_ffi::table::Table<$type> = farside_ffi::table::Table::new();
                &TABLE
            }

            $($more)?
        }
    };
}

/// A `farside_team` or the like, as the program passed it. It may be any number.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T: Object> Handle<T> {
    pub fn new(object: T) -> Result<Self> {
        let raw = T::table().insert(T::TAG, |_| object).ok_or_else(|| {
            error!(Resource, "all {} {} handles are in use. Free some", CAPACITY - CHUNK, T::NAME)
        })?;
        Ok(Self(raw, PhantomData))
    }

    #[inline(always)]
    pub fn number(self) -> usize {
        self.0
    }
}

impl<T: Object> Arg<Handle<T>> {
    /// The object that the handle names.
    #[inline(always)]
    pub fn get(self) -> Result<&'static T> {
        T::table().get(self.raw.0).map_or_else(|| self.find_missing(), Ok)
    }

    #[cold]
    #[inline(never)]
    fn find_missing(self) -> Result<&'static T> {
        if let Some(object) = T::predefined(self.raw.0) {
            T::table().predefine(self.raw.0, object);
        }
        T::table().get(self.raw.0).ok_or_else(|| self.refuse())
    }

    fn refuse(self) -> Error {
        let fault = match self.raw.0 {
            0 => "is null".into(),
            raw if (raw >> 24) as u8 == T::TAG => "has been freed".into(),
            raw => format!("is {raw:#x}, which is no {}", T::NAME),
        };
        error!(Argument, "`{}` {fault}. Pass a valid {}", self.name, T::NAME)
    }
}

impl<T: Object> Arg<Out<Handle<T>>> {
    /// Stores a handle for the object that `make` builds. If the output pointer is null, `make` does
    /// not run.
    pub fn create(self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        self.place()?.give(Handle::new(make()?)?)
    }

    /// Frees the handle that the argument points to, sets it to null and passes its object to `end`,
    /// unless `may_end` returns an error. A null handle is left alone.
    pub fn free(
        self,
        may_end: impl FnOnce(&T) -> Result<()>,
        end: impl FnOnce(T) -> Result<()>,
    ) -> Result<()> {
        let place = self.place()?;
        // SAFETY: the pointer is not null, and `farside.h` requires it to point to the program's
        // handle. Any bits are a valid `Handle`.
        let handle = self.with(unsafe { place.read() });
        if handle.raw.0 == 0 {
            return Ok(());
        }
        may_end(handle.get()?)?;
        if handle.raw.0 < CHUNK {
            return Err(error!(Argument, "a predefined {} cannot be freed", T::NAME));
        }
        // SAFETY: the borrow given to `may_end` has ended, and `farside.h` forbids freeing a handle
        // that another thread is using.
        let object = unsafe { T::table().remove(handle.raw.0) }.ok_or_else(|| handle.refuse())?;
        place.give(Handle(0, PhantomData))?;
        end(object)
    }
}
