//! Reduction operations and error handlers, whose functions get a handle.
//!
//! The library passes such a function no state. So it gets one of a fixed set of trampolines, each of
//! which knows its own slot, and the slot has the program's function.

use crate::errors::raise;
use crate::prelude::*;
use std::collections::VecDeque;
use std::mem::transmute;
use std::sync::Mutex;

/// How many different functions there can be at once, for operations and for error handlers each.
const SLOTS: usize = 256;

/// The addresses of `$function::<0>` to `$function::<255>`.
macro_rules! trampolines {
    ($function:ident) => {
        trampolines!(@rows $function [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@rows $function:ident $columns:tt $($row:literal)*) => {
        const { [$(trampolines!(@row $function $row $columns)),*] }.as_flattened()
    };
    (@row $function:ident $row:literal [$($column:literal)*]) => {
        [$($function::<{ 16 * $row + $column }> as Pointer),*]
    };
}

/// The calls that a function has come from, which says what its parameters are.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Standard,
    /// `MPI_Op_create_c`.
    Large,
    /// MPICH's `MPIX_…_x` calls, which its library for Fortran uses. They add state.
    Stateful {
        state: usize,
        destructor: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
struct Function {
    address: usize,
    form: Form,
    /// The kind of handle that it gets.
    object: Object,
}

#[derive(Clone, Copy, PartialEq)]
enum Object {
    Comm,
    Datatype,
    File,
    Session,
    Win,
}

impl Object {
    /// An `int` is in the low half, where a function that takes one by value or by address finds it.
    fn to_mpich(self, handle: usize) -> usize {
        const { assert!(cfg!(target_endian = "little")) };
        match self {
            Self::Comm => Comm::to_mpich(handle) as usize,
            Self::Datatype => Datatype::to_mpich(handle) as usize,
            Self::File => File::to_mpich(handle),
            Self::Session => Session::to_mpich(handle) as usize,
            Self::Win => Win::to_mpich(handle) as usize,
        }
    }
}

struct Slots {
    functions: Vec<Function>,
    /// The live operations whose slots have state, and so serve no other.
    owners: Vec<(Mpich<Op>, usize)>,
    /// The slots of those that have been freed, oldest first. A collective that was started before
    /// may still use one, so they are taken only when no other is left.
    freed: VecDeque<usize>,
}

static OPERATIONS: Mutex<Slots> = Mutex::new(Slots::NONE);
static HANDLERS: Mutex<Slots> = Mutex::new(Slots::NONE);

impl Slots {
    const NONE: Self = Self { functions: Vec::new(), owners: Vec::new(), freed: VecDeque::new() };

    /// A slot that has `function`, unless all are taken.
    fn take(slots: &Mutex<Self>, function: Function) -> Option<usize> {
        let mut slots = slots.lock().unwrap();
        let is_shared = !matches!(function.form, Form::Stateful { .. });
        if let Some(slot) = slots.functions.iter().position(|it| is_shared && *it == function) {
            return Some(slot);
        } else if slots.functions.len() < SLOTS {
            slots.functions.push(function);
            return Some(slots.functions.len() - 1);
        }
        let slot = slots.freed.pop_front()?;
        let old = std::mem::replace(&mut slots.functions[slot], function);
        drop(slots);
        if let Form::Stateful { state, destructor: destructor @ 1.. } = old.form {
            // SAFETY: the program gave this function to be called once with that state.
            unsafe { transmute::<usize, unsafe extern "C" fn(usize)>(destructor)(state) };
        }
        Some(slot)
    }
}

unsafe extern "C" fn operation<const SLOT: usize>(
    left: Pointer,
    total: Pointer,
    count: &c_int,
    datatype: &usize,
) {
    reduce(left, total, *count, *datatype, SLOT);
}

#[inline(never)]
fn reduce(left: Pointer, total: Pointer, mut count: c_int, datatype: usize, slot: usize) {
    type Plain<N> = unsafe extern "C" fn(Pointer, Pointer, *mut N, *mut usize);
    type Stateful = unsafe extern "C" fn(Pointer, Pointer, i64, usize, usize);
    let Function { address, form, object } = OPERATIONS.lock().unwrap().functions[slot];
    let mut datatype = object.to_mpich(datatype);
    // SAFETY: the program gave a function of this form to reduce elements, and the library has
    // called the trampoline with `count` of them on each side.
    unsafe {
        match form {
            Form::Standard => {
                transmute::<usize, Plain<c_int>>(address)(left, total, &mut count, &mut datatype)
            }
            Form::Large => transmute::<usize, Plain<i64>>(address)(
                left,
                total,
                &mut count.into(),
                &mut datatype,
            ),
            Form::Stateful { state, .. } => {
                transmute::<usize, Stateful>(address)(left, total, count.into(), datatype, state)
            }
        }
    }
}

unsafe extern "C" fn handler<const SLOT: usize>(handle: &usize, code: &c_int) {
    report(*handle, *code, SLOT);
}

#[inline(never)]
fn report(handle: usize, code: c_int, slot: usize) {
    type Plain = unsafe extern "C" fn(*mut usize, *mut c_int, ...);
    type Stateful = unsafe extern "C" fn(usize, c_int, usize);
    let Function { address, form, object } = HANDLERS.lock().unwrap().functions[slot];
    let (mut handle, mut code) = (object.to_mpich(handle), Error::to_mpich(code));
    // SAFETY: the program gave a function of this form to handle errors of this kind of object.
    unsafe {
        match form {
            Form::Stateful { state, .. } => {
                transmute::<usize, Stateful>(address)(handle, code, state)
            }
            _ => transmute::<usize, Plain>(address)(&mut handle, &mut code),
        }
    }
}

/// Calls `create` with a trampoline to `function` and its slot. A null function stays null, for the
/// library to refuse.
fn with_trampoline(
    (slots, trampolines): (&Mutex<Slots>, &[Pointer]),
    function: Function,
    create: impl FnOnce(Pointer, usize) -> c_int,
) -> c_int {
    if function.address == 0 {
        return create(std::ptr::null_mut(), 0);
    }
    let Some(slot) = Slots::take(slots, function) else {
        let message = format!(
            "with-farside can call {SLOTS} different operations and as many error handlers. Make \
             fewer, or build the program with farside's mpicc"
        );
        return raise(standard::MPI_ERR_NO_MEM, &message);
    };
    create(trampolines[slot], slot)
}

/// # Safety
/// `address` must be null or a function of that form, and `op` null or valid for writes.
unsafe fn create_op(address: Pointer, form: Form, commutes: c_int, op: *mut u32) -> c_int {
    let function =
        Function { address: address.expose_provenance(), form, object: Object::Datatype };
    // SAFETY: the trampoline has the standard's form. After a success, `op` has the new handle.
    with_trampoline((&OPERATIONS, trampolines!(operation)), function, |trampoline, slot| unsafe {
        let code = translated::MPI_Op_create(trampoline, commutes, op);
        if code == standard::MPI_SUCCESS && matches!(form, Form::Stateful { .. }) {
            OPERATIONS.lock().unwrap().owners.push((*op, slot));
        }
        code
    })
}

/// # Safety
/// `address` must be null or a function of that form, and `errhandler` null or valid for writes.
unsafe fn create_errhandler(
    object: Object,
    address: Pointer,
    form: Form,
    errhandler: *mut u32,
) -> c_int {
    let function = Function { address: address.expose_provenance(), form, object };
    let create = match object {
        Object::File => translated::MPI_File_create_errhandler,
        Object::Session => translated::MPI_Session_create_errhandler,
        Object::Win => translated::MPI_Win_create_errhandler,
        Object::Comm | Object::Datatype => translated::MPI_Comm_create_errhandler,
    };
    // SAFETY: the trampoline takes the two arguments that a handler always gets, and the caller
    // vouches for `errhandler`.
    with_trampoline((&HANDLERS, trampolines!(handler)), function, |trampoline, _| unsafe {
        create(trampoline, errhandler)
    })
}

/// # Safety
/// The arguments must be as the standard asks for `MPI_Comm_create_errhandler`.
pub unsafe fn create_comm_errhandler(function: Pointer, errhandler: *mut u32) -> c_int {
    // SAFETY: those are a function of the standard's form, and a place for the handle.
    unsafe { create_errhandler(Object::Comm, function, Form::Standard, errhandler) }
}

export!(
    fn MPI_Op_create(function: Pointer, commutes: c_int, op: *mut u32) -> c_int {
        create_op(function, Form::Standard, commutes, op)
    }

    fn MPI_Op_create_c(function: Pointer, commutes: c_int, op: *mut u32) -> c_int {
        create_op(function, Form::Large, commutes, op)
    }

    fn MPIX_Op_create_x(
        function: Pointer,
        destructor: usize,
        commutes: c_int,
        state: usize,
        op: *mut u32,
    ) -> c_int {
        create_op(function, Form::Stateful { state, destructor }, commutes, op)
    }

    fn MPI_Op_free(op: *mut u32) -> c_int {
        // Once the library has freed the handle, another thread may get the same number.
        let mut slots = OPERATIONS.lock().unwrap();
        if let Some(index) = slots.owners.iter().position(|owner| Some(&owner.0) == op.as_ref()) {
            let (_, slot) = slots.owners.swap_remove(index);
            slots.freed.push_back(slot);
        }
        drop(slots);
        translated::MPI_Op_free(op)
    }

    fn MPI_Comm_create_errhandler(function: Pointer, errhandler: *mut u32) -> c_int {
        create_comm_errhandler(function, errhandler)
    }

    fn MPI_File_create_errhandler(function: Pointer, errhandler: *mut u32) -> c_int {
        create_errhandler(Object::File, function, Form::Standard, errhandler)
    }

    fn MPI_Session_create_errhandler(function: Pointer, errhandler: *mut u32) -> c_int {
        create_errhandler(Object::Session, function, Form::Standard, errhandler)
    }

    fn MPI_Win_create_errhandler(function: Pointer, errhandler: *mut u32) -> c_int {
        create_errhandler(Object::Win, function, Form::Standard, errhandler)
    }

    fn MPIX_Comm_create_errhandler_x(
        function: Pointer,
        destructor: usize,
        state: usize,
        errhandler: *mut u32,
    ) -> c_int {
        create_errhandler(Object::Comm, function, Form::Stateful { state, destructor }, errhandler)
    }

    fn MPIX_File_create_errhandler_x(
        function: Pointer,
        destructor: usize,
        state: usize,
        errhandler: *mut u32,
    ) -> c_int {
        create_errhandler(Object::File, function, Form::Stateful { state, destructor }, errhandler)
    }

    fn MPIX_Session_create_errhandler_x(
        function: Pointer,
        destructor: usize,
        state: usize,
        errhandler: *mut u32,
    ) -> c_int {
        create_errhandler(
            Object::Session,
            function,
            Form::Stateful { state, destructor },
            errhandler,
        )
    }

    fn MPIX_Win_create_errhandler_x(
        function: Pointer,
        destructor: usize,
        state: usize,
        errhandler: *mut u32,
    ) -> c_int {
        create_errhandler(Object::Win, function, Form::Stateful { state, destructor }, errhandler)
    }
);
