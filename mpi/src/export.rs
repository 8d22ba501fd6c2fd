//! The one way from C into the library.
//!
//! Invariant: no panic leaves an exported function, and the library never calls one itself, so a
//! profiling tool that replaces `MPI_X` sees the program's calls and no others.

use crate::error::{Error, Result};
use std::ffi::c_int;

/// Exports each function as `MPI_X` and `PMPI_X`.
///
/// ```ignore
/// export!(
///     fn MPI_X<N>(comm: &Comm, n: N, #[len(n)] ranks: &[c_int], sum: Out<N>) -> Result<()> { … }
/// );
/// ```
///
/// - Parameters are [`Argument`](crate::argument::Argument)s, checked from left to right. Like an
///   `extern` block, the list is trusted to describe the C prototype.
/// - `#[len(…)]` gives an array's length. It may use `?`, earlier parameters and later integers.
/// - `<N>` also exports `MPI_X_c`. `N` is `int` in the first form, and 64 bits wide in the second.
/// - An error goes to the handler of the first parameter that has one, unless
///   [`Error::on`] says otherwise.
/// - `#[frameless(f(…))]` is for the few calls that take less than the stack frame which catches errors
///   and panics. The unsafe `f` runs before that is set up, on the call's name and on arguments as C
///   passed them. It must not panic, and gives the call's code, or else does nothing. It leaves any
///   work that can fail to [`finish`].
macro_rules! export {
    ($($(#[doc = $doc:literal])* $(#[frameless($first:ident($($given:expr),+))])? fn $name:ident $(<$N:ident>)? ($($list:tt)*) -> $reply:ty $body:block)*) => {$(
        export!(@define $name [$($N)?] ($($list)*) $reply $body);
        export!(@forms $name [$($N)?] [$($first($($given),+))?] ($($list)*) $reply);
    )*};

    (@define $name:ident [$($N:ident)?]
        ($($(#[len($len:expr)])? $arg:ident: $type:ty),* $(,)?) $reply:ty $body:block) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline(always)]
        fn $name$(<$N: $crate::argument::Count>)?($($arg: $type),*) -> $reply $body
    };

    (@forms $name:ident [] $first:tt $list:tt $reply:ty) => {
        const _: () = { export!(@symbols stringify!($name), $name, $first $list $reply); };
    };
    (@forms $name:ident [$N:ident] $first:tt $list:tt $reply:ty) => {
        const _: () = {
            type $N = std::ffi::c_int;
            export!(@symbols stringify!($name), $name::<$N>, $first $list $reply);
        };
        const _: () = {
            type $N = i64;
            export!(@symbols concat!(stringify!($name), "_c"), $name::<$N>, $first $list $reply);
        };
    };

    (@symbols $symbol:expr, $function:expr, [$($first:ident($($given:expr),+))?]
        ($($(#[len($len:expr)])? $arg:ident: $type:ty),* $(,)?) $reply:ty) => {
        #[allow(unused_imports)]
        use $crate::argument::Argument as Arg;
        use $crate::export::Reply;

        #[inline(never)]
        #[allow(unused_parens, clippy::double_parens)]
        unsafe extern "C" fn enter($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
            let outcome = $crate::export::guard(#[inline(always)] move || {
                if $crate::op::progress::is_due() {
                    $crate::op::progress::advance($symbol);
                }
                $(
                    let len = ($($crate::argument::length($len, stringify!($arg))?)?);
                    // SAFETY: the standard has the program pass null, or a pointer that is valid
                    // for the declared type and length until the call returns.
                    let $arg = unsafe { <$type as Arg>::take($arg, stringify!($arg), len) }?;
                )*
                $function($($arg),*).into_raw()
            });
            outcome.unwrap_or_else(move |error| {
                let reporter = None$(.or_else(move || <$type as Arg>::reporter($arg)))*;
                <$reply as Reply>::failure(error.raise($symbol, reporter))
            })
        }

        /// # Safety
        /// Each pointer must be null or valid for its declared type during the call, and a buffer
        /// for as long as the standard asks.
        #[inline(always)]
        #[allow(clippy::too_many_arguments, clippy::useless_conversion, unused_assignments, unused_mut)]
        unsafe fn call($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
            /// Being cold, it has a frameless part compiled as one straight run. It costs a jump.
            #[cold]
            #[inline(never)]
            #[allow(dead_code)]
            unsafe extern "C" fn decline($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
                // SAFETY: the caller keeps each pointer null or valid for its declared type during
                // the call.
                unsafe { enter($($arg),*) }
            }

            let mut framed: unsafe extern "C" fn($(<$type as Arg>::Raw),*) -> _ = enter;
            $(
                if !$crate::op::progress::is_due() {
                    let name = &$symbol;
                    // SAFETY: the program's pointers are valid for this call, and it keeps its
                    // buffers until the operation is complete.
                    if let Some(code) = unsafe { $first(name, $($given),+) } {
                        return code;
                    }
                }
                framed = decline;
            )?
            // SAFETY: the caller keeps each pointer null or valid for its declared type during the call.
            unsafe { framed($($arg),*) }
        }

        #[unsafe(export_name = $symbol)]
        unsafe extern "C" fn plain($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
            // SAFETY: the program keeps each pointer null or valid for its declared type during the
            // call.
            unsafe { call($($arg),*) }
        }

        #[unsafe(export_name = concat!("P", $symbol))]
        unsafe extern "C" fn shifted($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
            // SAFETY: the program keeps each pointer null or valid for its declared type during the
            // call.
            unsafe { call($($arg),*) }
        }
    };
}

/// The name of a call, in one register.
pub type Name = &'static &'static str;

/// Runs the `rest` of a frameless call. An error goes to the handler of `object`.
#[inline(never)]
pub fn finish<T>(
    name: Name,
    object: &impl crate::handle::Object,
    rest: impl FnOnce() -> farside_transport::Result<T>,
) -> c_int {
    let outcome = guard(
        #[inline(always)]
        || Ok(rest().map(drop)?),
    );
    outcome.map_or_else(|error| error.raise(name, object.reporter()), |()| crate::abi::MPI_SUCCESS)
}

/// Runs a call, and turns a panic into an error.
#[inline(always)]
pub fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    farside_ffi::catch(call).unwrap_or_else(|panic| Err(internal(panic)))
}

#[cold]
fn internal(panic: String) -> Error {
    Error::new(crate::abi::MPI_ERR_INTERN, panic)
}

/// What an exported function returns: an error code or, for the few that cannot fail, a value.
pub trait Reply {
    type Raw;

    fn into_raw(self) -> Result<Self::Raw>;

    /// What to return once a handler has seen `code`.
    fn failure(code: c_int) -> Self::Raw;
}

impl Reply for Result<()> {
    type Raw = c_int;

    #[inline(always)]
    fn into_raw(self) -> Result<c_int> {
        self.map(|()| crate::abi::MPI_SUCCESS)
    }

    fn failure(code: c_int) -> c_int {
        code
    }
}

/// A value that a call returns in place of an error code.
pub trait Value: Default {}

impl Value for c_int {}
impl Value for i64 {}
impl Value for f64 {}

impl<T: Value> Reply for T {
    type Raw = T;

    fn into_raw(self) -> Result<T> {
        Ok(self)
    }

    fn failure(_: c_int) -> T {
        T::default()
    }
}
