//! Values that a program caches on objects of any kind, under keys with callbacks.
//!
//! Invariant: no lock is held while a callback runs, since that may make any MPI call. A value
//! is deleted once: the thread that runs its callback claims it first.

use crate::abi::*;
use crate::argument::Callback;
use crate::attribute_integer::Integer;
use crate::error::{Error, Result};
use crate::handle::{Handle, Object};
use parking_lot::{Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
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

impl Drop for Key {
    fn drop(&mut self) {
        KEYS.lock().remove(&self.number);
    }
}

/// A new key for attributes of `T`.
pub fn create_key<T: Object>(
    Callback(copy): Callback<CopyFn>,
    Callback(delete): Callback<DeleteFn>,
    state: *mut c_void,
) -> c_int {
    let mut keys = KEYS.lock();
    let number = keys.last_key_value().map_or(FIRST_KEY, |(last, _)| last + 1);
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
        Error::check_callback(code, format_args!("the {role} callback of key {}", self.number))
    }
}

/// The attributes of one object, oldest first. `owner` is that object's handle.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Attribute>>);

#[derive(Clone)]
struct Attribute {
    key: Arc<Key>,
    value: usize,
    /// What `value` points to, if Fortran set it.
    _integer: Option<Arc<Integer>>,
    /// The ticket of the call that is running its delete callback. It can be read until that returns.
    claim: Option<u64>,
}

impl Attribute {
    fn new(key: Arc<Key>, value: usize) -> Self {
        Self { key, value, _integer: Integer::at(value), claim: None }
    }
}

impl Attributes {
    pub fn get<T: Object>(&self, key: c_int) -> Result<Option<*mut c_void>> {
        let value = self.0.lock().iter().rfind(|it| it.key.number == key).map(|it| it.value);
        // An attribute keeps its key alive.
        if value.is_none() {
            find::<T>(key)?;
        }
        Ok(value.map(|value| value as *mut c_void))
    }

    pub fn set<T: Object>(&self, owner: Handle<T>, key: c_int, value: *mut c_void) -> Result<()> {
        self.replace(owner.raw(), key, Some(Attribute::new(find::<T>(key)?, value as usize)))
    }

    /// If the callback fails, the attribute stays.
    pub fn delete<T: Object>(&self, owner: Handle<T>, key: c_int) -> Result<()> {
        find::<T>(key)?;
        self.replace(owner.raw(), key, None)
    }

    /// Deletes the value under `key`, and any that other threads set meanwhile, and then adds `new`.
    fn replace(&self, owner: usize, key: c_int, new: Option<Attribute>) -> Result<()> {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let (mut list, claim) = (self.0.lock(), Some(TICKETS.fetch_add(1, Relaxed)));
        while let Some(old) = list.iter_mut().find(|it| it.key.number == key && it.claim.is_none())
        {
            old.claim = claim;
            let old = old.clone();
            let deleted = MutexGuard::unlocked(&mut list, || old.key.delete(owner, old.value));
            if deleted.is_err() {
                list.iter_mut().filter(|it| it.claim == claim).for_each(|it| it.claim = None);
                return deleted;
            }
            list.retain(|it| it.claim != claim);
        }
        list.extend(new);
        Ok(())
    }

    /// Deletes all, newest first.
    pub fn clear<T: Object>(&self, owner: Handle<T>) -> Result<()> {
        let newest = || self.0.lock().iter().rfind(|it| it.claim.is_none()).map(|it| it.key.number);
        std::iter::from_fn(newest).try_for_each(|key| self.replace(owner.raw(), key, None))
    }

    /// Gives a duplicate of the owner what the copy callbacks want it to have.
    pub fn copy_to<T: Object>(&self, owner: Handle<T>, duplicate: &Self) -> Result<()> {
        let list = self.0.lock().clone();
        for old in list.into_iter().filter(|it| it.claim.is_none()) {
            if let Some(value) = old.key.copy(owner.raw(), old.value)? {
                duplicate.0.lock().push(Attribute::new(old.key, value));
            }
        }
        Ok(())
    }
}

/// Exports the five calls on the attributes of `$type`, which has the fields `handle` and
/// `attributes`. Its method `attribute` finds a value, which may be a predefined one.
macro_rules! attribute_calls {
    ($owner:ident: $type:ty, $keyval:ident =>
        $create:ident, $free:ident, $set:ident, $get:ident, $delete:ident) => {
        export!(
            fn $create(
                copy_fn: $crate::argument::Callback<$crate::attribute::CopyFn>,
                delete_fn: $crate::argument::Callback<$crate::attribute::DeleteFn>,
                $keyval: Out<c_int>,
                extra_state: *mut c_void,
            ) -> Result<()> {
                let key = $crate::attribute::create_key::<$type>(copy_fn, delete_fn, extra_state);
                $keyval.give(key)
            }

            fn $free($keyval: &mut c_int) -> Result<()> {
                $crate::attribute::free_key::<$type>($keyval)
            }

            fn $set($owner: &$type, $keyval: c_int, value: *mut c_void) -> Result<()> {
                $owner.attributes.set($owner.handle, $keyval, value)
            }

            fn $get(
                $owner: &$type,
                $keyval: c_int,
                value: Out<*mut c_void>,
                flag: Out<c_int>,
            ) -> Result<()> {
                flag.give($owner.attribute($keyval)?.map(|found| value.set(found)).is_some().into())
            }

            fn $delete($owner: &$type, $keyval: c_int) -> Result<()> {
                $owner.attributes.delete($owner.handle, $keyval)
            }
        );
    };
}
