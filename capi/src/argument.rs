//! The parameters of exported functions, and their checks.
//!
//! Invariant: only C makes an [`In`] or an [`Out`]. So each is null, or valid until the call returns
//! for what the header says of it.

use farside_transport::{Error, Result, error};
use std::fmt::Display;
use std::ptr::NonNull;

/// What C passed, with the name by which an error refers to it.
#[derive(Clone, Copy)]
pub struct Arg<T> {
    pub raw: T,
    pub name: &'static str,
}

impl<T> Arg<T> {
    /// Another value, such as a part of this one, under the same name.
    #[inline(always)]
    pub fn with<U>(&self, raw: U) -> Arg<U> {
        Arg { raw, name: self.name }
    }
}

impl<N: Copy + Display + TryInto<usize>> Arg<N> {
    /// It as a count, a size, an offset or a rank.
    #[inline(always)]
    pub fn natural(self) -> Result<usize> {
        #[cold]
        fn negative(name: &str, value: impl Display) -> Error {
            error!(Argument, "`{name}` has the value {value}, but cannot be negative")
        }
        self.raw.try_into().map_err(|_| negative(self.name, self.raw))
    }
}

#[cold]
fn null(name: &str) -> Error {
    error!(Argument, "`{name}` is a null pointer. Pass the address of a variable or array")
}

/// An array to read.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> Arg<In<T>> {
    /// The elements, of which the header must promise `len`.
    pub fn slice(&self, len: usize) -> Result<&[T]> {
        match len {
            0 => Ok(&[]),
            _ if self.raw.0.is_null() => Err(null(self.name)),
            _ if len > isize::MAX as usize / size_of::<T>() => {
                Err(error!(Argument, "`{}` cannot have {len} elements", self.name))
            }
            // SAFETY: it is not null, and C passes `len` elements there that stay readable until
            // the call returns.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.raw.0, len) }),
        }
    }

    /// The same, for counts, sizes, offsets or ranks.
    pub fn naturals(&self, len: usize) -> Result<Vec<usize>>
    where
        T: Copy + Display + TryInto<usize>,
    {
        self.slice(len)?.iter().map(|&value| self.with(value).natural()).collect()
    }
}

/// Where a result goes. It may be uninitialized.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// An [`Out`] that is not null.
pub struct Place<T>(NonNull<T>);

impl<T> Arg<Out<T>> {
    #[inline(always)]
    pub fn place(&self) -> Result<Place<T>> {
        NonNull::new(self.raw.0).map(Place).ok_or_else(|| null(self.name))
    }

    /// Stores a result, unless the program has declined it with a null pointer.
    pub fn offer(self, value: T) -> Result<()> {
        NonNull::new(self.raw.0).map_or(Ok(()), |place| Place(place).give(value))
    }
}

impl<T> Place<T> {
    #[inline(always)]
    pub fn give(self, value: T) -> Result<()> {
        // SAFETY: a `Place` is not null, and C keeps it writable for a `T` until the call returns.
        unsafe { self.0.write(value) };
        Ok(())
    }

    /// # Safety
    /// It must be initialized.
    pub unsafe fn read(&self) -> T {
        // SAFETY: it is not null, C keeps it valid until the call returns, and the caller knows it
        // is initialized.
        unsafe { self.0.read() }
    }
}

/// The program's data.
pub type Address = *mut u8;

/// Nothing lies within a page of 0, where MPIs keep `MPI_IN_PLACE`.
#[inline(always)]
pub fn is_address(address: Address) -> bool {
    const PAGE: usize = 4096;
    address.addr().wrapping_add(PAGE) >= 2 * PAGE
}

impl Arg<Address> {
    /// The address of `len` bytes.
    #[inline(always)]
    pub fn holding(self, len: usize) -> Result<Address> {
        #[cold]
        fn nowhere(Arg { raw, name }: Arg<Address>, len: usize) -> Error {
            let what =
                if raw.is_null() { "a null pointer" } else { "a constant like MPI_IN_PLACE" };
            error!(Argument, "`{name}` is {what}, but must be the address of {len} bytes")
        }
        match !is_address(self.raw) && len > 0 {
            true => Err(nowhere(self, len)),
            false => Ok(self.raw),
        }
    }
}
