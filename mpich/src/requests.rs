//! Generalized requests, whose callbacks get a status and give error codes.

use crate::prelude::*;
use std::collections::BTreeMap;
use std::mem::transmute;
use std::sync::Mutex;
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

/// A request that the program has yet to complete.
struct Incomplete {
    /// The address of its [`Callbacks`], which live at least until it is complete.
    callbacks: usize,
    /// The program has freed it. The library hears of that only once it is complete, since it would
    /// give the handle's number to another request while the program still needs it.
    is_freed: bool,
}

static INCOMPLETE: Mutex<BTreeMap<Mpich<Request>, Incomplete>> = Mutex::new(BTreeMap::new());

/// Whether the program has made any. If not, freeing a request takes no lock.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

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
        match code {
            standard::MPI_SUCCESS => {
                let callbacks = callbacks.expose_provenance();
                INCOMPLETE
                    .lock()
                    .unwrap()
                    .insert(*request, Incomplete { callbacks, is_freed: false });
                IS_IN_USE.store(true, Relaxed);
            }
            _ => drop(Box::from_raw(callbacks)),
        }
        code
    }

    fn MPI_Grequest_complete(request: u32) -> c_int {
        let incomplete = INCOMPLETE.lock().unwrap().remove(&request);
        match translated::MPI_Grequest_complete(request) {
            standard::MPI_SUCCESS if incomplete.is_some_and(|it| it.is_freed) => {
                translated::MPI_Request_free(&mut { request })
            }
            code => code,
        }
    }

    fn MPI_Request_free(request: *mut u32) -> c_int {
        if IS_IN_USE.load(Relaxed)
            && !request.is_null()
            && let Some(incomplete) = INCOMPLETE.lock().unwrap().get_mut(&*request)
        {
            incomplete.is_freed = true;
            *request = Request::to_mpich(standard::MPI_REQUEST_NULL);
            return standard::MPI_SUCCESS;
        }
        translated::MPI_Request_free(request)
    }

    /// MPICH's library for Fortran calls it as soon as it has started the request.
    fn MPII_Grequest_set_lang_f77(request: u32) -> () {
        if let Some(incomplete) = INCOMPLETE.lock().unwrap().get(&request) {
            let callbacks = std::ptr::with_exposed_provenance::<Callbacks>(incomplete.callbacks);
            (*callbacks).is_fortran.store(true, Relaxed);
        }
    }
);
