//! The name that a program gives an object.

use crate::abi::MPI_MAX_OBJECT_NAME;
use crate::argument::OutArray;
use parking_lot::Mutex;
use std::ffi::{CStr, c_char, c_int};

#[derive(Default)]
pub struct Name(Mutex<Vec<u8>>);

impl Name {
    pub fn new(name: &str) -> Self {
        Self(Mutex::new(name.into()))
    }

    /// A long name is cut short, and spaces at its end do not count.
    pub fn set(&self, name: &CStr) {
        let name = name.to_bytes();
        let fitting = &name[..name.len().min(MPI_MAX_OBJECT_NAME as usize - 1)];
        *self.0.lock() = fitting.trim_ascii_end().into();
    }

    /// Copies the name into `name`, and returns its length.
    pub fn get(&self, name: OutArray<c_char>) -> c_int {
        name.text(&*self.0.lock())
    }
}
