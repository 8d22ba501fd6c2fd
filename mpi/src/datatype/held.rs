//! Keeps a datatype's handle valid after `MPI_Type_free`, while a user-defined reduction or a file
//! access still needs it.
//!
//! Invariant: a datatype's reference count has one hold for the program, until it frees the type, and
//! one for each [`Held`]. Whoever releases the last hold frees the handle.

use super::Datatype;
use crate::error::Result;
use crate::handle::Handle;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// The program's hold is the lowest bit, and the others count above it.
const PROGRAM: usize = 1;
const OTHER: usize = 2;

pub(super) struct Holds(AtomicUsize);

impl Default for Holds {
    fn default() -> Self {
        Self(PROGRAM.into())
    }
}

/// A handle that stays valid for as long as this lives.
pub struct Held(Handle<Datatype>);

impl Datatype {
    pub fn hold(&self) -> Held {
        self.holds.0.fetch_add(OTHER, Relaxed);
        Held(self.handle)
    }

    /// Gives up the program's hold on a created handle, and sets that to null.
    ///
    /// # Safety
    /// No borrow of the datatype may be used again, because this may free it.
    pub(super) unsafe fn release(handle: &mut Handle<Self>) -> Result<()> {
        match handle.get()?.holds.0.fetch_and(!PROGRAM, AcqRel) {
            // SAFETY: the program's hold was the last, so no `Held` remains, and the caller uses no
            // borrow of the datatype again.
            PROGRAM => unsafe { handle.free() }.map(drop),
            holds if holds & PROGRAM == 0 => {
                Err(error!(MPI_ERR_TYPE, "`datatype` has been freed. Pass a valid MPI_Datatype"))
            }
            _ => {
                *handle = Handle::NULL;
                Ok(())
            }
        }
    }
}

impl Held {
    pub fn handle(&self) -> Handle<Datatype> {
        self.0
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.0.get().is_ok_and(|it| it.holds.0.fetch_sub(OTHER, AcqRel) == OTHER) {
            // SAFETY: the program has freed the datatype and this was the last hold, so no other user
            // remains. The borrow in the condition has ended.
            drop(unsafe { self.0.free() });
        }
    }
}
