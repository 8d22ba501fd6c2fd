//! Attributes that Fortran sets. Their values are integers, which C must get as pointers to them
//! (MPI 5.0, section 19.3.7).
//!
//! Invariant: [`LIVE`] has the address of each integer that an attribute holds, or that a thread has
//! made last.

use crate::abi::Aint;
use crate::argument::Out;
use crate::error::Result;
use parking_lot::Mutex;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

static LIVE: Mutex<BTreeMap<usize, Weak<Integer>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// It keeps an integer until an attribute has it.
    static NEWEST: Cell<Option<Arc<Integer>>> = const { Cell::new(None) };
}

/// The program may write through the pointer that it gets.
pub struct Integer(AtomicI64);

impl Integer {
    /// The one that an attribute's value points to, if any.
    pub fn at(value: usize) -> Option<Arc<Self>> {
        LIVE.lock().get(&value)?.upgrade()
    }

    fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }
}

impl Drop for Integer {
    fn drop(&mut self) {
        LIVE.lock().remove(&self.address());
    }
}

export!(
    fn MPIX_Attr_from_integer(integer: Aint, attribute_val: Out<*mut c_void>) -> Result<()> {
        let new = Arc::new(Integer(integer.into()));
        LIVE.lock().insert(new.address(), Arc::downgrade(&new));
        attribute_val.set(new.address() as *mut c_void);
        NEWEST.set(Some(new));
        Ok(())
    }

    fn MPIX_Attr_to_integer(attribute_val: *mut c_void, integer: Out<Aint>) -> Result<()> {
        let address = attribute_val as usize;
        integer.give(Integer::at(address).map_or(address as Aint, |it| it.0.load(Relaxed)))
    }
);
