//! What `libmpi_abi.so.1` and `libfarside.so` share: tables of handles, and windowless access in the
//! form that C gives it. It exports no symbol, and knows nothing of either library's error codes.

#![cfg(target_pointer_width = "64")]

pub mod access;
pub mod flags;
pub mod origin;
pub mod table;
pub mod types;
pub mod word;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs the body of an exported function. A panic becomes what to tell the program.
#[inline(always)]
pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(body)).map_err(describe)
}

#[cold]
fn describe(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    format!("farside panicked ({text}). Please report this as a bug")
}

#[test]
fn a_panic_becomes_its_message() {
    assert_eq!(catch(|| 7), Ok(7));
    let said = |body: fn()| catch(body).unwrap_err();
    assert!(said(|| panic!("fixed")).contains("panicked (fixed)"));
    assert!(said(|| panic!("rank {}", usize::from(true))).contains("panicked (rank 1)"));
    assert!(said(|| std::panic::panic_any(0)).contains("panicked (no message)"));
}
