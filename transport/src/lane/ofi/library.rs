//! Loading libfabric, once, on first use, and without harm to the program around it.
//!
//! It is never unloaded: its dependencies leave threads and exit handlers behind.

use super::sys::{Opaque, fi_fabric_attr, fi_info, fid_fabric};
use crate::{Result, error};
use libloading::os::unix::{Library as Loaded, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CStr, c_char, c_int};
use std::mem::{MaybeUninit, transmute_copy};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

const FILE: &str = "libfabric.so.1";

/// The newest API whose structs are those of [`super::sys`]: 1.18.
const API_MAX: u32 = 1 << 16 | 18;

type GetInfo = unsafe extern "C" fn(
    u32,
    *const c_char,
    *const c_char,
    u64,
    *const fi_info,
    *mut *mut fi_info,
) -> c_int;

/// The few calls that are symbols. All others go through the tables of libfabric's objects.
#[derive(Clone, Copy)]
pub(super) struct Library {
    pub api: u32,
    pub getinfo: GetInfo,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Opaque) -> c_int,
    pub strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    /// The process's libfabric. The first call sizes its queues for a job of `ranks`.
    pub fn get(ranks: usize) -> Result<Self> {
        static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
        LIBRARY.get_or_init(|| keeping_signal_handlers(|| Self::load(ranks))).clone()
    }

    fn load(ranks: usize) -> Result<Self> {
        // SAFETY: libfabric's initialisers ask nothing of the caller.
        let loaded = unsafe { Loaded::open(Some(FILE), RTLD_NOW | RTLD_LOCAL) };
        let handle = loaded.map(Loaded::into_raw).map_err(|cause| {
            error!(
                Device,
                "cannot load {FILE} ({cause}). Install libfabric, or add its folder to the end of \
                 LD_LIBRARY_PATH. That folder may hold another MPI's libmpi_abi.so.1 too, so a \
                 program that farside's mpicc did not build needs farside's folder before it"
            )
        })?;
        // SAFETY: each type is the signature that the symbol has at that version.
        let library = unsafe {
            let version: unsafe extern "C" fn() -> u32 =
                symbol(handle, c"fi_version", c"FABRIC_1.0")?;
            Self {
                api: version().min(API_MAX),
                getinfo: symbol(handle, c"fi_getinfo", c"FABRIC_1.3")?,
                dupinfo: symbol(handle, c"fi_dupinfo", c"FABRIC_1.3")?,
                freeinfo: symbol(handle, c"fi_freeinfo", c"FABRIC_1.3")?,
                fabric: symbol(handle, c"fi_fabric", c"FABRIC_1.1")?,
                strerror: symbol(handle, c"fi_strerror", c"FABRIC_1.0")?,
            }
        };
        // These have no API. `ofi_rxm` sizes a completion queue for 1024 peers, which small devices
        // refuse; and a provider's cache would keep memory open to peers after it is deregistered.
        let defaults = [("FI_UNIVERSE_SIZE", ranks.clamp(16, 1024)), ("FI_MR_CACHE_MAX_COUNT", 0)];
        with_defaults(&defaults, || library.initialise());
        Ok(library)
    }

    /// Makes libfabric read its variables, which it does in its first query.
    fn initialise(&self) {
        /// Lists providers without looking for their devices.
        const FI_PROV_ATTR_ONLY: u64 = 1 << 54;
        let mut list = null_mut();
        // SAFETY: hints are optional, and a list that was returned is freed once.
        unsafe {
            if (self.getinfo)(self.api, null(), null(), FI_PROV_ATTR_ONLY, null(), &mut list) == 0 {
                (self.freeinfo)(list);
            }
        }
    }

    /// The meaning of an error number of either sign.
    #[cold]
    pub fn explain(&self, status: isize) -> String {
        // SAFETY: any number gives a static string.
        unsafe { text((self.strerror)(status.unsigned_abs() as c_int)) }
    }
}

/// A copy of a C string, which may be null.
///
/// # Safety
/// Otherwise it must be valid.
pub(super) unsafe fn text(string: *const c_char) -> String {
    // SAFETY: it is not null, so the caller passes a valid C string, which is copied at once.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) });
    string.unwrap_or_default().to_string_lossy().into_owned()
}

/// A plain `dlsym` would give the newest version, whose structs may differ from ours.
///
/// # Safety
/// `handle` must be an open library, and `F` the type of the function.
unsafe fn symbol<F>(handle: Opaque, name: &CStr, version: &CStr) -> Result<F> {
    // SAFETY: the caller passes an open library, and both names are C strings.
    let address = unsafe { libc::dlvsym(handle, name.as_ptr(), version.as_ptr()) };
    if address.is_null() {
        return Err(error!(Device, "{FILE} has no {name:?} of {version:?}: use 1.9 or later"));
    }
    // SAFETY: the address is not null, and the caller gives the function's own pointer type as `F`.
    Ok(unsafe { transmute_copy(&address) })
}

/// Runs `work`, and puts back the handlers that the PSM libraries and the shm provider take.
pub(super) fn keeping_signal_handlers<R>(work: impl FnOnce() -> R) -> R {
    use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    let before = [SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| {
        let mut action = MaybeUninit::zeroed();
        // SAFETY: this only reads the signal's action.
        unsafe { libc::sigaction(signal, null(), action.as_mut_ptr()) };
        (signal, action)
    });
    let result = work();
    for (signal, action) in before {
        // SAFETY: the action is the one that the program had.
        unsafe { libc::sigaction(signal, action.as_ptr(), null_mut()) };
    }
    result
}

/// Runs `work` with these variables in the environment, except those that the user has set.
///
/// `setenv` may free the array that another thread is reading. So this swaps in a longer copy,
/// and frees neither.
fn with_defaults(defaults: &[(&str, usize)], work: impl FnOnce()) {
    unsafe extern "C" {
        static environ: AtomicPtr<*const u8>;
    }
    let unset = defaults.iter().filter(|(name, _)| std::env::var_os(name).is_none());
    let mut entries: Vec<_> =
        unset.map(|(name, value)| format!("{name}={value}\0").leak().as_ptr()).collect();
    // SAFETY: `environ` is null or an array that ends in null, and so is the copy. Whoever changes
    // the environment must, as always, make sure that no other thread is reading it.
    unsafe {
        let theirs = environ.load(SeqCst);
        if !theirs.is_null() {
            entries.extend((0..).map(|at| *theirs.add(at)).take_while(|entry| !entry.is_null()));
        }
        entries.push(null());
        let ours = entries.leak().as_mut_ptr();
        environ.store(ours, SeqCst);
        work();
        // If a provider has added a variable, the array is no longer ours to take away.
        let _ = environ.compare_exchange(ours, theirs, SeqCst, SeqCst);
    }
}
