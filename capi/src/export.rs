//! The one way from C into the library, and errors on their way out.
//!
//! Invariant: no panic leaves an exported function. A frameless step has none to catch.

use farside_transport::{Error, ErrorKind, Result};
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::io::Write;

/// Exports functions that return an error code. The list of parameters is that of the C prototype.
/// The body has each as an [`Arg`](crate::argument::Arg), and gives a `Result<()>`.
///
/// `#[frameless(step)]` first tries a function of [`frameless`](crate::frameless), on the arguments as C
/// passed them.
macro_rules! export {
    ($($(#[frameless($first:expr)])? fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $type),*) -> std::ffi::c_int {
            #[inline(never)]
            extern "C" fn framed($($arg: $type),*) -> std::ffi::c_int {
                $(let $arg = $crate::argument::Arg { raw: $arg, name: stringify!($arg) };)*
                $crate::export::guard(stringify!($name), #[inline(always)] move || $body)
            }
            // SAFETY: `farside.h` has the program pass buffers that hold what the call reads or writes.
            $(if unsafe { $first }.is_some() {
                return 0;
            })?
            framed($($arg),*)
        }
    )*};
}

const INTERNAL: c_int = 14;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs the body of `call`, and gives its code.
#[inline(always)]
pub fn guard(call: &str, body: impl FnOnce() -> Result<()>) -> c_int {
    match farside_ffi::catch(body) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => report(call, error),
        Err(panic) => record(call, INTERNAL, &panic),
    }
}

#[cold]
#[inline(never)]
fn report(call: &str, error: Error) -> c_int {
    let code = match error.kind() {
        ErrorKind::Argument => 1,
        ErrorKind::Phase | ErrorKind::Epoch => 2,
        ErrorKind::Range => 3,
        ErrorKind::Mismatch => 4,
        ErrorKind::Key => 5,
        ErrorKind::Access => 6,
        ErrorKind::Setting => 7,
        ErrorKind::Launcher => 8,
        ErrorKind::Device => 9,
        ErrorKind::Resource => 10,
        ErrorKind::PeerLeft(_) => 11,
        ErrorKind::PeerFailed(_) => 12,
        ErrorKind::Ended => 13,
        _ => INTERNAL,
    };
    record(call, code, &error.to_string())
}

#[cold]
fn record(call: &str, code: c_int, message: &str) -> c_int {
    let text = CString::new(format!("{call}: {message}").replace('\0', " ")).unwrap_or_default();
    // In an exit handler the thread's variables are gone, and the code must do.
    let _ = MESSAGE.try_with(|message| message.replace(text));
    code
}

#[unsafe(no_mangle)]
extern "C" fn farside_last_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn farside_check(code: c_int) {
    if code != 0 {
        let message = MESSAGE.try_with(|it| it.borrow().to_string_lossy().into_owned());
        let line = format!("farside: error {code}: {}\n", message.unwrap_or_default());
        let _ = std::io::stderr().write_all(line.as_bytes()); // there is nowhere else to complain
        std::process::exit(1);
    }
}
