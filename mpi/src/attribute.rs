//! Values that a program caches on objects of any kind, under keys with callbacks.
//!
//! Invariant: no lock is held while a callback runs, since that may make any MPI call.

use crate::abi::*;
use crate::argument::Callback;
use crate::error::{Error, Result};
use crate::handle::{Handle, Object};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Weak};

/// The program's pointers are only ever handed back, so they are kept as numbers.
pub type CopyFn = unsafe extern "C" fn(usize, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
pub type DeleteFn = unsafe extern "C" fn(usize, c_int, usize, usize) -> c_int;

/// The ABI reserves the numbers below this.
const FIRST_KEY: c_int = 4096;

/// Each key, with the program's own reference to it. A freed key works while attributes have it.
type Keys = BTreeMap<c_int, (Weak<Key>, Option<Arc<Key>>)>;
static KEYS: Mutex<Keys> = Mutex::new(BTreeMap::new());

struct Key {
    number: c_int,
    /// The type of handle that it is for.
    kind: &'static str,
    copy: Option<CopyFn>,
    delete: Option<DeleteFn>,
    state: usize,
}

/// A new key for attributes of `T`.
pub fn create_key<T: Object>(
    Callback(copy): Callback<CopyFn>,
    Callback(delete): Callback<DeleteFn>,
    state: *mut c_void,
) -> c_int {
    let mut keys = KEYS.lock();
    let number = keys.last_key_value().map_or(FIRST_KEY, |(last, _)| last + 1);
    keys.retain(|_, (key, _)| key.strong_count() > 0);
    let key = Arc::new(Key { number, kind: T::KIND.name, copy, delete, state: state as usize });
    keys.insert(number, (Arc::downgrade(&key), Some(key)));
    number
}

pub fn free_key<T: Object>(number: &mut c_int) -> Result<()> {
    find::<T>(*number)?;
    let own = KEYS.lock().get_mut(number).and_then(|(_, own)| own.take());
    own.ok_or_else(|| error!(MPI_ERR_KEYVAL, "key {number} has been freed already"))?;
    *number = MPI_KEYVAL_INVALID;
    Ok(())
}

fn find<T: Object>(number: c_int) -> Result<Arc<Key>> {
    let key = KEYS.lock().get(&number).and_then(|(key, _)| key.upgrade());
    let kind = T::KIND.name;
    key.filter(|key| key.kind == kind).ok_or_else(|| {
        error!(MPI_ERR_KEYVAL, "{number} is not a live key that the program created for {kind}")
    })
}

impl Key {
    fn copy(&self, owner: usize, value: usize) -> Result<Option<usize>> {
        let Some(copy) = self.copy else { return Ok(None) };
        // Every kind has the same number for this.
        if copy as usize == MPI_COMM_DUP_FN {
            return Ok(Some(value));
        }
        let (mut new, mut copied) = (0, 0);
        // SAFETY: the program gave this function for that purpose.
        let code = unsafe { copy(owner, self.number, self.state, value, &mut new, &mut copied) };
        self.check("copy", code).map(|()| (copied != 0).then_some(new))
    }

    fn delete(&self, owner: usize, value: usize) -> Result<()> {
        let Some(delete) = self.delete else { return Ok(()) };
        // SAFETY: the program gave this function for that purpose.
        self.check("delete", unsafe { delete(owner, self.number, value, self.state) })
    }

    fn check(&self, role: &str, code: c_int) -> Result<()> {
        if code == MPI_SUCCESS {
            return Ok(());
        }
        let message = format!("the {role} callback of key {} returned {code}", self.number);
        Err(Error::new(crate::error_code::class_of(code).map_or(MPI_ERR_OTHER, |_| code), message))
    }
}

/// The attributes of one object, oldest first. `owner` is that object's handle.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<(Arc<Key>, usize)>>);

impl Attributes {
    pub fn get<T: Object>(&self, key: c_int) -> Result<Option<*mut c_void>> {
        find::<T>(key)?;
        let list = self.0.lock();
        Ok(list.iter().find(|entry| entry.0.number == key).map(|entry| entry.1 as *mut c_void))
    }

    pub fn set<T: Object>(&self, owner: Handle<T>, key: c_int, value: *mut c_void) -> Result<()> {
        let found = find::<T>(key)?;
        self.delete(owner, key)?;
        self.0.lock().push((found, value as usize));
        Ok(())
    }

    /// If the callback fails, the attribute stays.
    pub fn delete<T: Object>(&self, owner: Handle<T>, key: c_int) -> Result<()> {
        if let Some(value) = self.get::<T>(key)? {
            find::<T>(key)?.delete(owner.raw(), value as usize)?;
            self.0.lock().retain(|entry| entry.0.number != key);
        }
        Ok(())
    }

    /// Deletes all, newest first.
    pub fn clear<T: Object>(&self, owner: Handle<T>) -> Result<()> {
        let newest = || self.0.lock().last().map(|entry| entry.0.number);
        std::iter::from_fn(newest).try_for_each(|key| self.delete(owner, key))
    }

    /// Gives a duplicate of the owner what the copy callbacks want it to have.
    pub fn copy_to<T: Object>(&self, owner: Handle<T>, duplicate: &Self) -> Result<()> {
        let list = self.0.lock().clone();
        for (key, value) in list {
            if let Some(value) = key.copy(owner.raw(), value)? {
                duplicate.0.lock().push((key, value));
            }
        }
        Ok(())
    }
}
