//! Error handlers.
//!
//! Invariant: a created handler keeps its handle while the program or any object refers to it,
//! because `MPI_Comm_get_errhandler` must give back the very handle that was set.

use crate::abi::*;
use crate::abort::abort;
use crate::argument::{Argument, Callback, Out};
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::error_code;
use crate::handle::{Handle, Kind, Object};
use parking_lot::Mutex;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};

/// It gets the address of a handle, and that of the code.
pub type Function = unsafe extern "C" fn(*mut usize, *mut c_int, ...);

enum Action {
    Abort,
    Return,
    /// With the type of handle that it is for.
    Call(Function, &'static str),
}

pub struct Handler {
    handle: Handle<Errhandler>,
    action: Action,
}

/// What an `MPI_Errhandler` names.
pub struct Errhandler {
    handler: Weak<Handler>,
    /// One for each time that the program must still free the handle.
    references: Mutex<Vec<Arc<Handler>>>,
}

impl Object for Errhandler {
    const KIND: Kind = Kind::ERRHANDLER;
    own_table!(Errhandler);

    fn predefined(handle: usize) -> Option<Self> {
        let action = match handle {
            MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT => Action::Abort,
            MPI_ERRORS_RETURN => Action::Return,
            _ => return None,
        };
        Some(Self::new(Handle::from_raw(handle), action))
    }
}

impl Errhandler {
    fn new(handle: Handle<Self>, action: Action) -> Self {
        let handler = Arc::new(Handler { handle, action });
        Self { handler: Arc::downgrade(&handler), references: Mutex::new(vec![handler]) }
    }

    /// Its handler, to set on an object whose handle has the `wanted` type.
    pub fn handler(&self, wanted: &str) -> Result<Arc<Handler>> {
        let handler = self.handler.upgrade().ok_or_else(freed)?;
        match handler.action {
            Action::Call(_, kind) if kind != wanted => {
                Err(error!(MPI_ERR_ERRHANDLER, "`errhandler` was created for {kind}, not {wanted}"))
            }
            _ => Ok(handler),
        }
    }
}

/// The handler for a `T` that a call is to make. The call's own errors go to it too.
pub struct Initial<T>(pub Arc<Handler>, PhantomData<T>);

impl<T: Object> Argument for Initial<T> {
    type Raw = Handle<Errhandler>;
    type Len = ();

    unsafe fn take(raw: Self::Raw, name: &str, (): ()) -> Result<Self> {
        Ok(Self(raw.named(name)?.handler(T::KIND.name)?, PhantomData))
    }

    fn reporter(raw: Self::Raw) -> Option<Reporter> {
        let handler = raw.get().ok()?.handler(T::KIND.name).ok()?;
        Some(Reporter { object: Handle::<T>::NULL.raw(), handler })
    }
}

/// For `MPI_X_create_errhandler`, where `kind` is `MPI_X`.
pub fn create(
    kind: &'static str,
    function: Callback<Function>,
    errhandler: Out<Handle<Errhandler>>,
) -> Result<()> {
    let function = function.0.ok_or_else(|| error!(MPI_ERR_ARG, "`function` is null"))?;
    errhandler.give(Handle::create(|handle| Errhandler::new(handle, Action::Call(function, kind)))?)
}

fn freed() -> Error {
    error!(MPI_ERR_ERRHANDLER, "`errhandler` has been freed. Pass a valid MPI_Errhandler")
}

impl Handler {
    /// `MPI_ERRORS_ARE_FATAL`.
    pub fn fatal() -> Arc<Self> {
        Arc::new(Self { handle: Handle::from_raw(MPI_ERRORS_ARE_FATAL), action: Action::Abort })
    }

    /// Its handle, which the program must free.
    pub fn lend(self: Arc<Self>) -> Result<Handle<Errhandler>> {
        let handle = self.handle;
        if !handle.is_predefined() {
            handle.get()?.references.lock().push(self);
        }
        Ok(handle)
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        if !self.handle.is_predefined() {
            // SAFETY: the program has freed its every reference, so no call is using the handle.
            drop(unsafe { self.handle.free() });
        }
    }
}

/// A handler, with the object whose errors it gets.
pub struct Reporter {
    pub object: usize,
    pub handler: Arc<Handler>,
}

impl Reporter {
    /// The `handler` that `object` has now.
    pub fn of(object: Handle<impl Object>, handler: &Mutex<Arc<Handler>>) -> Self {
        Self { object: object.raw(), handler: handler.lock().clone() }
    }

    /// For errors that belong to no object: that of `MPI_COMM_SELF`.
    pub fn general() -> Self {
        let own = Handle::<Comm>::from_raw(MPI_COMM_SELF).get().ok().and_then(Comm::reporter);
        own.unwrap_or_else(|| Self { object: MPI_COMM_NULL, handler: Handler::fatal() })
    }

    /// For `MPI_X_call_errhandler`.
    pub fn call(self, errorcode: c_int) {
        let string = error_code::string_of(errorcode).unwrap_or_default();
        let text = format!("the program raised error {errorcode}: {}", string.escape_ascii());
        self.report(errorcode, &text);
    }

    pub fn report(mut self, mut code: c_int, text: &str) {
        match self.handler.action {
            Action::Return => {}
            // SAFETY: the program gave this function for that purpose.
            Action::Call(function, _) => unsafe { function(&mut self.object, &mut code) },
            Action::Abort => {
                let class = error_code::class_of(code).unwrap_or(MPI_ERR_UNKNOWN);
                match error_code::standard(class) {
                    Some((name, _)) => abort(class, format_args!("{text} ({name})")),
                    None => abort(MPI_ERR_OTHER, format_args!("{text} (error class {class})")),
                }
            }
        }
    }
}

/// Exports the four calls on the handlers of `$type`, which has the fields `handle` and `handler`.
macro_rules! errhandler_calls {
    ($owner:ident: $type:ty => $create:ident, $set:ident, $get:ident, $call:ident) => {
        export!(
            fn $create(
                function: $crate::argument::Callback<$crate::errhandler::Function>,
                errhandler: Out<Handle<$crate::errhandler::Errhandler>>,
            ) -> Result<()> {
                $crate::errhandler::create(<$type>::KIND.name, function, errhandler)
            }

            fn $set($owner: &$type, errhandler: &$crate::errhandler::Errhandler) -> Result<()> {
                *$owner.handler.lock() = errhandler.handler(<$type>::KIND.name)?;
                Ok(())
            }

            fn $get(
                $owner: &$type,
                errhandler: Out<Handle<$crate::errhandler::Errhandler>>,
            ) -> Result<()> {
                errhandler.give($owner.handler.lock().clone().lend()?)
            }

            fn $call($owner: &$type, errorcode: c_int) -> Result<()> {
                Reporter::of($owner.handle, &$owner.handler).call(errorcode);
                Ok(())
            }
        );
    };
}

export!(
    fn MPI_Errhandler_free(errhandler: &mut Handle<Errhandler>) -> Result<()> {
        let references = &errhandler.named("errhandler")?.references;
        if !errhandler.is_predefined() {
            // The last one takes the lock with it, so that must be released first.
            let reference = references.lock().pop();
            reference.ok_or_else(freed)?;
        }
        *errhandler = Handle::NULL;
        Ok(())
    }
);

integer_forms!(Errhandler: MPI_Errhandler_toint, MPI_Errhandler_fromint; MPI_Errhandler_c2f, MPI_Errhandler_f2c);
