//! The few calls of `libpmix.so.2` that a client needs, behind a safe type.
//!
//! Invariant: the library is never unloaded, since it runs a thread of its own. Layouts and numbers
//! are those of the PMIx standard's ABI.

use crate::{Result, error};
use libloading::os::unix::{Library as Loaded, RTLD_GLOBAL, RTLD_LAZY};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const NAME: &str = "libpmix.so.2";

/// The rank that stands for the whole job.
pub const WILDCARD: u32 = u32::MAX - 1;

/// How long the launcher may take to fetch a value from another node, in seconds.
const PATIENCE: c_int = 300;

const SCOPE_GLOBAL: u8 = 3;
const BOOL: u16 = 1;
const STRING: u16 = 3;
const INT: u16 = 6;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;

type Status = c_int;

/// The event of a lost connection to the server, from version 4 and before it.
static LOST: [Status; 2] = [-61, -101];
const ACTION_COMPLETE: Status = -334;

/// A process has one client.
static IS_LOST: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
#[repr(C)]
struct Process {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    int: c_int,
    uint32: u32,
    string: *mut c_char,
    bytes: Bytes,
    /// As large as the largest member in C.
    room: [usize; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Bytes {
    start: *mut u8,
    len: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

/// A value that the launcher holds.
pub enum Datum {
    Number(u32),
    Text(String),
    Bytes(Vec<u8>),
    /// A type that farside never asks for.
    Other,
}

type Init = unsafe extern "C" fn(*mut Process, *mut Info, usize) -> Status;
type Get = unsafe extern "C" fn(
    *const Process,
    *const c_char,
    *const Info,
    usize,
    *mut *mut Value,
) -> Status;

type Opaque = *mut c_void;
type Handled = unsafe extern "C" fn(Status, Opaque, usize, Opaque, Opaque, Opaque);
type Handler = unsafe extern "C" fn(
    usize,
    Status,
    Opaque,
    Opaque,
    usize,
    Opaque,
    usize,
    Option<Handled>,
    Opaque,
);
type Registered = extern "C" fn(Status, usize, Opaque);

/// Runs on the library's thread.
unsafe extern "C" fn note_loss(
    _: usize,
    _: Status,
    _: Opaque,
    _: Opaque,
    _: usize,
    _: Opaque,
    _: usize,
    handled: Option<Handled>,
    event: Opaque,
) {
    IS_LOST.store(true, Relaxed);
    if let Some(handled) = handled {
        // SAFETY: a handler must call it once with `event`, and there are no results.
        unsafe { handled(ACTION_COMPLETE, null_mut(), 0, null_mut(), null_mut(), event) };
    }
}

/// A connection to the launcher's PMIx server. Any thread may use it.
pub struct Client {
    me: Process,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> Status,
    commit: unsafe extern "C" fn() -> Status,
    fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> Status,
    get: Get,
    finalize: unsafe extern "C" fn(*const Info, usize) -> Status,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Process, usize) -> Status,
    watch: unsafe extern "C" fn(*const Status, usize, Opaque, usize, Handler, Registered, Opaque),
    explain: unsafe extern "C" fn(Status) -> *const c_char,
}

impl Client {
    /// Loads the library from the usual search path, and connects.
    pub fn connect() -> Result<Self> {
        let (mut client, init) = Self::load().map_err(|cause| {
            error!(
                Launcher,
                "a PMIx launcher started this process, but {NAME} cannot be loaded: {cause}. Put \
                 the folder that holds the launcher's {NAME} on LD_LIBRARY_PATH, install it (on \
                 Debian, the package libpmix2), or use `srun --mpi=pmi2`"
            )
        })?;
        // SAFETY: `me` is writable, and there are no directives.
        let status = unsafe { init(&mut client.me, null_mut(), 0) };
        client.check("Init", status).map_err(|cause| {
            error!(
                Launcher,
                "{cause}. Put the folder that holds the launcher's own {NAME} on LD_LIBRARY_PATH. \
                 If no launcher started this process, unset the PMIX_* variables"
            )
        })?;
        extern "C" fn ignore(_: Status, _: usize, _: Opaque) {}
        // SAFETY: the codes are static, and only read. There are no directives.
        unsafe {
            (client.watch)(LOST.as_ptr(), LOST.len(), null_mut(), 0, note_loss, ignore, null_mut())
        };
        Ok(client)
    }

    /// Whether the server has gone.
    pub fn is_lost(&self) -> bool {
        IS_LOST.load(Relaxed)
    }

    fn load() -> Result<(Self, Init), libloading::Error> {
        // SAFETY: the library's initializers ask nothing of us. Each field has the signature of its
        // function in pmix.h, and stays valid because the library stays loaded.
        unsafe {
            // The plug-ins of some builds expect to find the library's symbols in the global scope.
            let library = ManuallyDrop::new(Loaded::open(Some(NAME), RTLD_LAZY | RTLD_GLOBAL)?);
            let client = Self {
                me: Process { namespace: [0; 256], rank: 0 },
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                abort: *library.get(b"PMIx_Abort")?,
                watch: *library.get(b"PMIx_Register_event_handler")?,
                explain: *library.get(b"PMIx_Error_string")?,
            };
            Ok((client, *library.get(b"PMIx_Init")?))
        }
    }

    pub fn rank(&self) -> u32 {
        self.me.rank
    }

    /// Hands `bytes` to this node's server.
    pub fn put(&self, key: &CStr, bytes: &[u8]) -> Result<()> {
        let bytes = Bytes { start: bytes.as_ptr().cast_mut(), len: bytes.len() };
        let mut value = Value { kind: BYTE_OBJECT, data: Data { bytes } };
        // SAFETY: the arguments outlive the calls, which only read and copy them.
        unsafe {
            self.check("Put", (self.put)(SCOPE_GLOBAL, key.as_ptr(), &mut value))?;
            self.check("Commit", (self.commit)())
        }
    }

    /// Waits until every rank has come as far. Unless told to `collect` all data now, the servers
    /// fetch only what a rank asks for.
    pub fn fence(&self, collect: bool) -> Result<()> {
        let job = Process { rank: WILDCARD, ..self.me };
        let collect = Info::new(c"pmix.collect", BOOL, Data { flag: collect });
        // SAFETY: the arguments outlive the call, which only reads them.
        self.check("Fence", unsafe { (self.fence)(&job, 1, &collect, 1) })
    }

    /// The value of `key` at `rank`.
    pub fn get(&self, rank: u32, key: &CStr) -> Result<Datum> {
        let timeout = Info::new(c"pmix.timeout", INT, Data { int: PATIENCE });
        let (owner, mut value) = (Process { rank, ..self.me }, null_mut());
        // SAFETY: the arguments outlive the call, and `value` is writable.
        let status = unsafe { (self.get)(&owner, key.as_ptr(), &timeout, 1, &mut value) };
        self.check("Get", status)?;
        // SAFETY: after a success, the value is the caller's.
        Ok(NonNull::new(value).map_or(Datum::Other, |value| unsafe { Datum::take(value) }))
    }

    pub fn finalize(&self) -> Result<()> {
        // SAFETY: there are no directives.
        self.check("Finalize", unsafe { (self.finalize)(null(), 0) })
    }

    pub fn aborter(&self) -> impl Fn(c_int) + use<> {
        let abort = self.abort;
        // SAFETY: the message is a C string, and no list of processes means the whole job.
        move |code| _ = unsafe { abort(code, c"aborted".as_ptr(), null(), 0) }
    }

    fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: every number has a static string.
        let words = unsafe { CStr::from_ptr((self.explain)(status)) }.to_string_lossy();
        Err(error!(Launcher, "the launcher failed PMIx_{call}: {words} ({status})"))
    }
}

impl Info {
    fn new(name: &CStr, kind: u16, data: Data) -> Self {
        let mut key = [0; 512];
        key[..name.count_bytes()].copy_from_slice(name.to_bytes());
        Self { key, flags: 0, value: Value { kind, data } }
    }
}

impl Datum {
    /// Copies `value` and frees it. Before version 4.2 the library has no function for that, only a
    /// macro that calls `free`.
    ///
    /// # Safety
    /// `value` must come from `PMIx_Get`, and is not used again.
    unsafe fn take(value: NonNull<Value>) -> Self {
        // SAFETY: `kind` says which member is set. It and what it points to came from `malloc`.
        unsafe {
            let Value { kind, data } = value.as_ref();
            let (datum, owned) = match *kind {
                UINT32 => (Self::Number(data.uint32), null_mut()),
                STRING if !data.string.is_null() => {
                    let text = CStr::from_ptr(data.string).to_string_lossy().into_owned();
                    (Self::Text(text), data.string.cast())
                }
                BYTE_OBJECT if !data.bytes.start.is_null() => {
                    let Bytes { start, len } = data.bytes;
                    (Self::Bytes(std::slice::from_raw_parts(start, len).to_vec()), start.cast())
                }
                _ => (Self::Other, null_mut()),
            };
            libc::free(owned);
            libc::free(value.as_ptr().cast());
            datum
        }
    }
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Value>() == 32 && size_of::<Info>() == 552);
