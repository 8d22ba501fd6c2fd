//! What `libmpi_abi.so.1` and `libfarside.so` share: tables of handles, and windowless access in the
//! form that C gives it. It exports no symbol, and knows nothing of either library's error codes.

#![cfg(target_pointer_width = "64")]

pub mod flags;
pub mod origin;
pub mod shapes;
pub mod table;

use std::any::Any;

/// What to tell a program whose call has panicked.
#[cold]
pub fn describe_panic(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    format!("farside panicked ({text}). Please report this as a bug")
}
