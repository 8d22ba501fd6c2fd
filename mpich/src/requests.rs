//! Cancelling, and generalized requests, whose callbacks get a status and give error codes.

use crate::prelude::*;
use crate::translate::One;
use std::cell::Cell;
use std::mem::transmute;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The library's state for a request. Its free callback, which is the last, drops it.
///
/// Each function of the program's is called with a last argument for its error code. One in Fortran
/// writes that. One in C ignores it, as the calling convention allows, and returns its code.
struct Callbacks {
    query: Pointer,
    free: Pointer,
    cancel: Pointer,
    state: Pointer,
    is_fortran: AtomicBool,
}

thread_local! {
    /// Those of the request that this thread has started last, or null if that failed.
    static NEWEST: Cell<*const Callbacks> = const { Cell::new(std::ptr::null()) };
}

impl Callbacks {
    /// Runs `call` with a function of the program's, unless that is null, and translates its code.
    fn run(&self, function: Pointer, call: impl FnOnce(Pointer, *mut c_int) -> c_int) -> c_int {
        let mut written = standard::MPI_SUCCESS;
        let returned = if function.is_null() { written } else { call(function, &mut written) };
        Error::to_standard(if self.is_fortran.load(Relaxed) { written } else { returned })
    }
}

type WithArgument<T> = unsafe extern "C" fn(Pointer, T, *mut c_int) -> c_int;

unsafe extern "C" fn query(callbacks: &Callbacks, status: &mut Standard<Status>) -> c_int {
    let mut theirs = Status::to_mpich(*status);
    // SAFETY: the program gave this function to be called with its state and a status.
    let code = callbacks.run(callbacks.query, |function, code| unsafe {
        transmute::<Pointer, WithArgument<*mut Mpich<Status>>>(function)(
            callbacks.state,
            &mut theirs,
            code,
        )
    });
    *status = Status::to_standard(theirs);
    code
}

unsafe extern "C" fn cancel(callbacks: &Callbacks, mut is_complete: c_int) -> c_int {
    // SAFETY: the program gave this function to be called with its state and the flag, which Fortran
    // takes by address.
    callbacks.run(callbacks.cancel, |function, code| unsafe {
        match callbacks.is_fortran.load(Relaxed) {
            true => transmute::<Pointer, WithArgument<*mut c_int>>(function)(
                callbacks.state,
                &mut is_complete,
                code,
            ),
            false => transmute::<Pointer, WithArgument<c_int>>(function)(
                callbacks.state,
                is_complete,
                code,
            ),
        }
    })
}

unsafe extern "C" fn free(callbacks: Box<Callbacks>) -> c_int {
    type Free = unsafe extern "C" fn(Pointer, *mut c_int) -> c_int;
    // SAFETY: the program gave this function to be called with its state.
    callbacks.run(callbacks.free, |function, code| unsafe {
        transmute::<Pointer, Free>(function)(callbacks.state, code)
    })
}

export!(
    /// Another thread may be waiting for the request, so the handle must not be written back.
    fn MPI_Cancel(request: *mut u32) -> c_int {
        let mut room = Request::UNWRITTEN;
        Error::to_mpich(library::MPI_Cancel(One::<Request>::new(request, In, &mut room).pointer()))
    }

    fn MPI_Grequest_start(
        query_fn: Pointer,
        free_fn: Pointer,
        cancel_fn: Pointer,
        state: Pointer,
        request: *mut u32,
    ) -> c_int {
        let is_fortran = AtomicBool::new(false);
        let callbacks =
            Callbacks { query: query_fn, free: free_fn, cancel: cancel_fn, state, is_fortran };
        let callbacks = Box::into_raw(Box::new(callbacks));
        let [query, free, cancel] = [query as Pointer, free as Pointer, cancel as Pointer];
        let code = translated::MPI_Grequest_start(query, free, cancel, callbacks.cast(), request);
        NEWEST.set(callbacks);
        if code != standard::MPI_SUCCESS {
            NEWEST.set(std::ptr::null());
            drop(Box::from_raw(callbacks));
        }
        code
    }

    /// MPICH's library for Fortran calls it as soon as it has started the request, which is thus alive.
    fn MPII_Grequest_set_lang_f77(_request: u32) -> () {
        if let Some(callbacks) = NEWEST.replace(std::ptr::null()).as_ref() {
            callbacks.is_fortran.store(true, Relaxed);
        }
    }
);
