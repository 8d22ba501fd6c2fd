//! Ownership of libibverbs objects, and conversion of its error returns.

use rdma_mummy_sys as sys;
use std::ffi::c_int;
use std::io;
use std::ptr::NonNull;

/// A verbs object.
pub(super) trait Object {
    const DESTROY: unsafe extern "C" fn(*mut Self) -> c_int;
}

macro_rules! objects {
    ($($object:ident => $destroy:ident,)+) => {$(
        impl Object for sys::$object {
            const DESTROY: unsafe extern "C" fn(*mut Self) -> c_int = sys::$destroy;
        }
    )+};
}

objects! {
    ibv_ah => ibv_destroy_ah,
    ibv_comp_channel => ibv_destroy_comp_channel,
    ibv_context => ibv_close_device,
    ibv_cq => ibv_destroy_cq,
    ibv_mr => ibv_dereg_mr,
    ibv_pd => ibv_dealloc_pd,
    ibv_qp => ibv_destroy_qp,
    ibv_srq => ibv_destroy_srq,
}

/// Owns a verbs object. Each wrapper declares its handle before the shared owners of the objects
/// that it was made from, so that it is destroyed before them.
pub(super) struct Handle<T: Object>(NonNull<T>);

// SAFETY: verbs objects belong to no thread, and libibverbs locks them itself.
unsafe impl<T: Object> Send for Handle<T> {}
// SAFETY: a shared handle gives out only the raw pointer, and libibverbs serializes concurrent calls
// on an object.
unsafe impl<T: Object> Sync for Handle<T> {}

impl<T: Object> Handle<T> {
    /// Takes the result of the call that creates a `T`.
    ///
    /// # Safety
    /// `object` must be null with `errno` set, or a live object that nothing else destroys.
    pub unsafe fn new(object: *mut T) -> io::Result<Self> {
        NonNull::new(object).map(Self).ok_or_else(io::Error::last_os_error)
    }

    #[inline]
    pub fn ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T: Object> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: the object is live, and this is its one owner.
        let Err(cause) = check(unsafe { T::DESTROY(self.ptr()) }) else { return };
        // A device that has been removed can do no DMA. After any other failure, the device might
        // access memory that the caller goes on to free.
        if !matches!(cause.raw_os_error(), Some(libc::EIO | libc::ENODEV)) {
            crate::abort(format_args!("cannot destroy an {}: {cause}", std::any::type_name::<T>()));
        }
    }
}

/// Checks the status of a call that returns an error number, or -1 with `errno` set.
#[inline]
pub(super) fn check(status: c_int) -> io::Result<()> {
    match status {
        0 => Ok(()),
        -1 => Err(io::Error::last_os_error()),
        _ => Err(io::Error::from_raw_os_error(status.abs())),
    }
}

/// Checks a call that reads an event, and returns whether there was one.
pub(super) fn got_event(status: c_int) -> io::Result<bool> {
    match check(status) {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(false),
        other => other.map(|()| true),
    }
}

/// A structure of the verbs interface with every field zero.
macro_rules! zeroed {
    ($name:ident) => {{
        // SAFETY: these structures hold integers and raw pointers only.
        unsafe { std::mem::zeroed::<rdma_mummy_sys::$name>() }
    }};
}
pub(super) use zeroed;
