//! The one way from C into the library.
//!
//! Invariant: no panic leaves an exported function, and the library never calls one itself, so a
//! profiling tool that replaces `MPI_X` sees the program's calls and no others.

use crate::error::{Error, Result};
use crate::handle::Handle;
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
macro_rules! export {
    ($($(#[doc = $doc:literal])* fn $name:ident $(<$N:ident>)? ($($list:tt)*) -> $reply:ty $body:block)*) => {$(
        export!(@define $name [$($N)?] ($($list)*) $reply $body);
        export!(@forms $name [$($N)?] ($($list)*) $reply);
    )*};

    (@define $name:ident [$($N:ident)?]
        ($($(#[len($len:expr)])? $arg:ident: $type:ty),* $(,)?) $reply:ty $body:block) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline(always)]
        fn $name$(<$N: $crate::argument::Count>)?($($arg: $type),*) -> $reply $body
    };

    (@forms $name:ident [] $list:tt $reply:ty) => {
        const _: () = { export!(@symbols stringify!($name), $name, $list $reply); };
    };
    (@forms $name:ident [$N:ident] $list:tt $reply:ty) => {
        const _: () = {
            type $N = std::ffi::c_int;
            export!(@symbols stringify!($name), $name::<$N>, $list $reply);
        };
        const _: () = {
            type $N = i64;
            export!(@symbols concat!(stringify!($name), "_c"), $name::<$N>, $list $reply);
        };
    };

    (@symbols $symbol:expr, $function:expr,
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
                    // SAFETY: the program passes what the standard asks for, as declared here.
                    let $arg = unsafe { <$type as Arg>::take($arg, stringify!($arg), len) }?;
                )*
                $function($($arg),*).into_raw()
            });
            outcome.unwrap_or_else(move |error| {
                let reporter = None$(.or_else(move || <$type as Arg>::reporter($arg)))*;
                <$reply as Reply>::failure(error.raise($symbol, reporter))
            })
        }

        #[unsafe(export_name = $symbol)]
        unsafe extern "C" fn plain($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
            // SAFETY: the contract is the same.
            unsafe { enter($($arg),*) }
        }

        #[unsafe(export_name = concat!("P", $symbol))]
        unsafe extern "C" fn shifted($($arg: <$type as Arg>::Raw),*) -> <$reply as Reply>::Raw {
            // SAFETY: the contract is the same.
            unsafe { enter($($arg),*) }
        }
    };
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
impl<T: crate::handle::Object> Value for Handle<T> {}

impl<T: Value> Reply for T {
    type Raw = T;

    fn into_raw(self) -> Result<T> {
        Ok(self)
    }

    fn failure(_: c_int) -> T {
        T::default()
    }
}
