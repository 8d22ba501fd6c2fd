//! The types of an exported function's parameters, and the checks that each gets on entry.
//!
//! | C | Here | Refused |
//! |---|---|---|
//! | a number, a buffer | the same | nothing |
//! | a handle | `&Object` | a null, freed or foreign handle |
//! | a handle that may be null or unused | [`Handle`] | nothing |
//! | a result | [`Out`], or `Option<Out>` | null, or nothing |
//! | a value to read and change | `&mut T` | null |
//! | a string | `&CStr` | null |
//! | an array to read, change or fill | `&[T]`, `&mut [T]`, [`OutArray`] | null unless empty, and a negative length |
//! | a function | [`Callback`] | nothing |

use crate::errhandler::Reporter;
use crate::error::{Error, Result};
use crate::handle::{Handle, Object};
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::ptr::NonNull;

/// A parameter of an exported function.
pub trait Argument: Sized {
    /// What C passes.
    type Raw: Copy;
    /// `usize` for an array, else `()`.
    type Len;

    /// Checks the parameter called `name`.
    ///
    /// # Safety
    /// A pointer must be null, or valid for what `Self` does with it until the call returns.
    unsafe fn take(raw: Self::Raw, name: &'static str, len: Self::Len) -> Result<Self>;

    /// Where errors go in a call that has this parameter.
    fn reporter(_: Self::Raw) -> Option<Reporter> {
        None
    }
}

/// A count or displacement: `int`, or 64 bits wide in a call's `_c` form.
pub trait Count:
    Copy + Display + Into<i64> + From<c_int> + TryFrom<i64> + TryFrom<usize> + TryInto<usize> + 'static
{
    /// It as a number of things. `name` is the parameter's.
    #[inline(always)]
    fn count(self, name: &str) -> Result<usize> {
        self.try_into().map_err(|_| negative(name, self.into()))
    }

    /// `value`, or `MPI_UNDEFINED` if that does not fit.
    #[inline]
    fn or_undefined(value: usize) -> Self {
        Self::try_from(value).unwrap_or(crate::abi::MPI_UNDEFINED.into())
    }
}

impl Count for c_int {}
impl Count for i64 {}

#[cold]
fn negative(name: &str, value: i64) -> Error {
    error!(MPI_ERR_COUNT, "`{name}` is {value}, but cannot be negative")
}

#[cold]
fn null(name: &str) -> Error {
    error!(MPI_ERR_ARG, "`{name}` is a null pointer. Pass the address of a variable or array")
}

/// The length of the array called `name`.
#[inline(always)]
pub fn length(len: impl TryInto<usize> + Display + Copy, name: &str) -> Result<usize> {
    #[cold]
    #[inline(never)]
    fn impossible(len: impl Display, name: &str) -> Error {
        error!(MPI_ERR_COUNT, "`{name}` cannot have {len} elements")
    }
    len.try_into().map_err(move |_| impossible(len, name))
}

/// The start of an array, which may be anything if it is empty.
#[inline(always)]
fn array<T>(start: *mut T, name: &str, len: usize) -> Result<NonNull<[T]>> {
    let start = if len == 0 { Some(NonNull::dangling()) } else { NonNull::new(start) };
    Ok(NonNull::slice_from_raw_parts(start.ok_or_else(|| null(name))?, len))
}

/// A place for a result. It may be uninitialized, and may be the place of an input too.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline(always)]
    pub fn set(self, value: T) {
        // SAFETY: it is not null, and the caller of `take` keeps it writable for a `T` during the call.
        unsafe { self.0.write(value) }
    }

    /// Sets it, as the last step of a call.
    #[inline(always)]
    pub fn give(self, value: T) -> Result<()> {
        self.set(value);
        Ok(())
    }
}

/// A place for an array of results, which may be uninitialized.
pub struct OutArray<T>(NonNull<[T]>);

impl<T> OutArray<T> {
    /// Writes as many of `values` as there is room for, and says how many that was.
    #[inline]
    pub fn fill(&mut self, values: impl IntoIterator<Item = T>) -> usize {
        let places = (0..self.0.len()).zip(values);
        // SAFETY: the caller of `take` keeps room for that many writable during the call.
        places.map(|(index, value)| unsafe { self.0.cast::<T>().add(index).write(value) }).count()
    }

    /// Fills it, and returns what it wrote, which is valid until the call returns.
    #[inline]
    pub fn keep<'a>(mut self, values: impl IntoIterator<Item = T>) -> &'a [T] {
        let len = self.fill(values);
        // SAFETY: `fill` has written that many, in room that the caller of `take` keeps during the call.
        unsafe { std::slice::from_raw_parts(self.0.cast().as_ptr(), len) }
    }

    /// Fills it, as the last step of a call.
    pub fn give(mut self, values: impl IntoIterator<Item = T>) -> Result<()> {
        self.fill(values);
        Ok(())
    }
}

impl OutArray<c_char> {
    /// Writes as much of `text` as fits before a NUL, and says how many bytes of it that was.
    pub fn text(mut self, text: impl AsRef<[u8]>) -> c_int {
        let fitting = text.as_ref().iter().take(self.0.len().saturating_sub(1));
        self.fill(fitting.map(|&byte| byte as c_char).chain([0])).saturating_sub(1) as c_int
    }
}

/// A user's function of type `F`, or one of the small numbers that stand for predefined ones.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Callback<F>(pub Option<F>);

/// Implements [`Argument`] for types that need no check.
macro_rules! unchecked {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Argument for $type {
            type Raw = Self;
            type Len = ();

            #[inline(always)]
            unsafe fn take(raw: Self, _: &str, (): ()) -> Result<Self> {
                Ok(raw)
            }
        }
    )*};
}

unchecked!([] c_int, [] i64, [T] *const T, [T] *mut T, [F: Copy] Callback<F>);

impl<T: Object> Argument for Handle<T> {
    type Raw = Self;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: Self, _: &str, (): ()) -> Result<Self> {
        Ok(raw)
    }

    #[inline(always)]
    fn reporter(raw: Self) -> Option<Reporter> {
        if T::HAS_HANDLER { raw.find_reporter() } else { None }
    }
}

impl<T: Object> Argument for &T {
    type Raw = Handle<T>;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: Handle<T>, name: &str, (): ()) -> Result<Self> {
        raw.named(name)
    }

    #[inline(always)]
    fn reporter(raw: Handle<T>) -> Option<Reporter> {
        Handle::reporter(raw)
    }
}

impl<T> Argument for Out<T> {
    type Raw = *mut T;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: *mut T, name: &str, (): ()) -> Result<Self> {
        NonNull::new(raw).map(Self).ok_or_else(|| null(name))
    }
}

impl<T> Argument for Option<Out<T>> {
    type Raw = *mut T;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: *mut T, _: &str, (): ()) -> Result<Self> {
        Ok(NonNull::new(raw).map(Out))
    }
}

impl<T> Argument for &mut T {
    type Raw = *mut T;
    type Len = ();

    #[inline(always)]
    unsafe fn take(raw: *mut T, name: &str, (): ()) -> Result<Self> {
        // SAFETY: the caller passes null, or a `T` that this call may read and write until it returns.
        unsafe { raw.as_mut() }.ok_or_else(|| null(name))
    }
}

impl Argument for &CStr {
    type Raw = *const c_char;
    type Len = ();

    unsafe fn take(raw: *const c_char, name: &str, (): ()) -> Result<Self> {
        // SAFETY: it is not null, so the caller passes a C string that lasts until the call returns.
        if raw.is_null() { Err(null(name)) } else { Ok(unsafe { CStr::from_ptr(raw) }) }
    }
}

impl<T> Argument for &[T] {
    type Raw = *const T;
    type Len = usize;

    #[inline(always)]
    unsafe fn take(raw: *const T, name: &str, len: usize) -> Result<Self> {
        // SAFETY: the array is empty, or else not null and the caller keeps its `len` elements
        // readable until the call returns.
        array(raw.cast_mut(), name, len).map(|array| unsafe { array.as_ref() })
    }
}

impl<T> Argument for &mut [T] {
    type Raw = *mut T;
    type Len = usize;

    #[inline(always)]
    unsafe fn take(raw: *mut T, name: &str, len: usize) -> Result<Self> {
        // SAFETY: the array is empty, or else not null and the caller leaves its `len` elements to
        // this call, to read and write until it returns.
        array(raw, name, len).map(|mut array| unsafe { array.as_mut() })
    }
}

impl<T> Argument for OutArray<T> {
    type Raw = *mut T;
    type Len = usize;

    #[inline(always)]
    unsafe fn take(raw: *mut T, name: &str, len: usize) -> Result<Self> {
        array(raw, name, len).map(Self)
    }
}
