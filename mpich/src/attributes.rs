//! Attributes: their keys' callbacks, which get a handle, and the values that are constants.

use crate::prelude::*;
use std::collections::BTreeMap;
use std::mem::transmute;
use std::sync::Mutex;

type CopyFn = unsafe extern "C" fn(u32, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
type DeleteFn = unsafe extern "C" fn(u32, c_int, usize, usize) -> c_int;

/// MPICH's library for Fortran or C++ calls a program's function through these. The `c_int` before
/// the value says what type that has, and 0 is a pointer.
type CopyProxy =
    unsafe extern "C" fn(CopyFn, u32, c_int, usize, c_int, usize, *mut usize, *mut c_int) -> c_int;
type DeleteProxy = unsafe extern "C" fn(DeleteFn, u32, c_int, c_int, usize, usize) -> c_int;

#[derive(Clone, Copy, Default)]
struct Key {
    copy: Option<CopyFn>,
    delete: Option<DeleteFn>,
    proxies: Option<(CopyProxy, DeleteProxy)>,
}

/// The program's functions for each key. They stay until the library gives that number out again,
/// since a freed key's attributes still need them.
static KEYS: Mutex<BTreeMap<c_int, Key>> = Mutex::new(BTreeMap::new());

fn key(number: c_int) -> Key {
    KEYS.lock().unwrap().get(&number).copied().unwrap_or_default()
}

unsafe extern "C" fn copy<S: Sort<Mpich = u32, Standard = usize>>(
    owner: usize,
    number: c_int,
    state: usize,
    value: usize,
    new: *mut usize,
    is_copied: *mut c_int,
) -> c_int {
    let (Key { copy, proxies, .. }, owner) = (key(number), S::to_mpich(owner));
    // SAFETY: the program gave the functions for this purpose, and the library the places to write.
    Error::to_standard(unsafe {
        match (copy, proxies) {
            (Some(copy), Some((proxy, _))) => {
                proxy(copy, owner, number, state, 0, value, new, is_copied)
            }
            (Some(copy), None) => copy(owner, number, state, value, new, is_copied),
            (None, _) => {
                *is_copied = 0;
                standard::MPI_SUCCESS
            }
        }
    })
}

unsafe extern "C" fn delete<S: Sort<Mpich = u32, Standard = usize>>(
    owner: usize,
    number: c_int,
    value: usize,
    state: usize,
) -> c_int {
    let (Key { delete, proxies, .. }, owner) = (key(number), S::to_mpich(owner));
    // SAFETY: the program gave the functions for this purpose.
    Error::to_standard(unsafe {
        match (delete, proxies) {
            (Some(delete), Some((_, proxy))) => proxy(delete, owner, number, 0, value, state),
            (Some(delete), None) => delete(owner, number, value, state),
            (None, _) => standard::MPI_SUCCESS,
        }
    })
}

/// # Safety
/// The arguments after `create` must be as the standard asks for that call.
unsafe fn create_key<S: Sort<Mpich = u32, Standard = usize>>(
    create: unsafe fn(Pointer, Pointer, *mut c_int, Pointer) -> c_int,
    (copy_fn, delete_fn): (Pointer, Pointer),
    number: *mut c_int,
    state: Pointer,
) -> c_int {
    // SAFETY: the caller vouches that the functions are null or of these types, and for `number`,
    // which after a success is not null.
    unsafe {
        let code = create(copy::<S> as Pointer, delete::<S> as Pointer, number, state);
        if code == standard::MPI_SUCCESS {
            let copy = transmute::<Pointer, Option<CopyFn>>(copy_fn);
            let delete = transmute::<Pointer, Option<DeleteFn>>(delete_fn);
            KEYS.lock().unwrap().insert(*number, Key { copy, delete, proxies: None });
        }
        code
    }
}

/// An address that has `number` for ever.
fn lasting(number: c_int) -> *const c_int {
    static NUMBERS: Mutex<BTreeMap<c_int, &c_int>> = Mutex::new(BTreeMap::new());
    *NUMBERS.lock().unwrap().entry(number).or_insert_with(|| Box::leak(Box::new(number)))
}

/// Gets an attribute. In Fortran, MPICH's predefined keys are one higher than in C, and give the
/// value itself where C gets its address.
///
/// # Safety
/// The arguments after `get` must be as the standard asks for that call.
unsafe fn get(
    get: unsafe fn(u32, c_int, Pointer, *mut c_int) -> c_int,
    (owner, number): (u32, c_int),
    place: Pointer,
    is_set: *mut c_int,
) -> c_int {
    let is_fortran = matches!(number >> 16, 0x6440 | 0x6600) && number % 2 == 0;
    let number = number - c_int::from(is_fortran);
    // SAFETY: the caller vouches for the pointers, which after a success are not null. The library
    // has then stored the address of a predefined key's value, whose type the standard gives.
    unsafe {
        let code = get(owner, number, place, is_set);
        if code != standard::MPI_SUCCESS || *is_set == 0 {
            return code;
        }
        let (place, key) = (&mut *place.cast::<*const c_int>(), Keyval::to_standard(number));
        *place = match key {
            standard::MPI_IO | standard::MPI_HOST => lasting(Rank::to_mpich(**place)),
            standard::MPI_LASTUSEDCODE => lasting(Error::to_mpich(**place)),
            standard::MPI_WIN_CREATE_FLAVOR => lasting(Flavor::to_mpich(**place)),
            standard::MPI_WIN_MODEL => lasting(Model::to_mpich(**place)),
            _ => *place,
        };
        if is_fortran && key != standard::MPI_WIN_BASE {
            let is_wide = key == standard::MPI_WIN_SIZE;
            let value = if is_wide { *place.cast::<isize>() } else { **place as isize };
            *place = std::ptr::without_provenance(value as usize);
        }
        code
    }
}

/// What MPICH's `MPI_COMM_DUP_FN` and its like are.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Dup_fn(
    _: u32,
    _: c_int,
    _: usize,
    value: usize,
    new: &mut usize,
    is_copied: &mut c_int,
) -> c_int {
    (*new, *is_copied) = (value, 1);
    standard::MPI_SUCCESS
}

export!(
    fn MPI_Comm_create_keyval(
        copy: Pointer,
        delete: Pointer,
        key: *mut c_int,
        state: Pointer,
    ) -> c_int {
        create_key::<Comm>(translated::MPI_Comm_create_keyval, (copy, delete), key, state)
    }

    fn MPI_Keyval_create(copy: Pointer, delete: Pointer, key: *mut c_int, state: Pointer) -> c_int {
        create_key::<Comm>(translated::MPI_Keyval_create, (copy, delete), key, state)
    }

    fn MPI_Type_create_keyval(
        copy: Pointer,
        delete: Pointer,
        key: *mut c_int,
        state: Pointer,
    ) -> c_int {
        create_key::<Datatype>(translated::MPI_Type_create_keyval, (copy, delete), key, state)
    }

    fn MPI_Win_create_keyval(
        copy: Pointer,
        delete: Pointer,
        key: *mut c_int,
        state: Pointer,
    ) -> c_int {
        create_key::<Win>(translated::MPI_Win_create_keyval, (copy, delete), key, state)
    }

    fn MPI_Comm_get_attr(comm: u32, key: c_int, value: Pointer, is_set: *mut c_int) -> c_int {
        get(translated::MPI_Comm_get_attr, (comm, key), value, is_set)
    }

    fn MPI_Attr_get(comm: u32, key: c_int, value: Pointer, is_set: *mut c_int) -> c_int {
        get(translated::MPI_Attr_get, (comm, key), value, is_set)
    }

    fn MPI_Win_get_attr(win: u32, key: c_int, value: Pointer, is_set: *mut c_int) -> c_int {
        get(translated::MPI_Win_get_attr, (win, key), value, is_set)
    }
);

// What MPICH's library for Fortran calls. A last argument names the value's type, and is not needed:
// an integer is kept as the pointer of that number.
export!(
    fn MPII_Keyval_set_proxy(key: c_int, copy: CopyProxy, delete: DeleteProxy) -> () {
        KEYS.lock().unwrap().entry(key).and_modify(|key| key.proxies = Some((copy, delete)));
    }

    fn MPII_Comm_get_attr(comm: u32, key: c_int, value: Pointer, is_set: *mut c_int) -> c_int {
        get(translated::MPI_Comm_get_attr, (comm, key), value, is_set)
    }

    fn MPII_Type_get_attr(datatype: u32, key: c_int, value: Pointer, is_set: *mut c_int) -> c_int {
        translated::MPI_Type_get_attr(datatype, key, value, is_set)
    }

    fn MPII_Win_get_attr(win: u32, key: c_int, value: Pointer, is_set: *mut c_int) -> c_int {
        get(translated::MPI_Win_get_attr, (win, key), value, is_set)
    }

    fn MPII_Comm_set_attr(comm: u32, key: c_int, value: Pointer) -> c_int {
        translated::MPI_Comm_set_attr(comm, key, value)
    }

    fn MPII_Type_set_attr(datatype: u32, key: c_int, value: Pointer) -> c_int {
        translated::MPI_Type_set_attr(datatype, key, value)
    }

    fn MPII_Win_set_attr(win: u32, key: c_int, value: Pointer) -> c_int {
        translated::MPI_Win_set_attr(win, key, value)
    }
);
