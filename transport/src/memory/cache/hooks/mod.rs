//! Hooks on the calls of libc through which an address can lose its page.
//!
//! Each function's first instruction becomes a jump to its [replacement](calls), as UCX and Open MPI
//! do it. That catches every caller: libc's own allocator, libraries that are loaded later, and
//! pointers from `dlsym`. It does not matter when or how this library was loaded.
//!
//! Others hook the same functions. Where they came first, the replacement passes the call on to
//! theirs. Where they come later, [`Hooks::repair`] notices, and hooks again unless calls still arrive.

mod calls;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "unsupported.rs")]
mod code;
pub(super) mod text;

use super::log::EVERYTHING;
use super::monitor::record;
use calls::{CALLS, Call};
use farside_datatype::racing::Chunk;
use parking_lot::Mutex;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};

/// A function of libc.
struct Site {
    call: &'static Call,
    entry: usize,
    /// Its first 8 bytes, when its calls were last seen to arrive. Any other hook changes those.
    known: AtomicU64,
}

impl Site {
    #[inline]
    fn first_bytes(&self) -> u64 {
        // SAFETY: libc stays loaded, and its code is readable.
        unsafe { u64::load(std::ptr::with_exposed_provenance(self.entry)) }
    }

    #[inline]
    fn is_intact(&self) -> bool {
        self.first_bytes() == self.known.load(Acquire)
    }

    /// Whether nobody has hooked it, or the hook does not lead here.
    fn needs_a_hook(&self) -> bool {
        // SAFETY: `entry` is the function that `call` stands for.
        unsafe { code::jump_at(self.entry).is_none() || !self.call.arrives_from(self.entry) }
    }
}

pub(super) struct Hooks {
    /// Whoever hooks any of these functions hooks this one.
    munmap: Site,
    others: Vec<Site>,
    changing: Mutex<()>,
}

impl Hooks {
    /// Hooks the process for good, and `brk` only if `with_heap`. Call it once.
    pub fn install(with_heap: bool) -> Result<Self, String> {
        let libc = loaded(c"libc.so.6").ok_or("the C library is not a shared glibc")?;
        stay_loaded();
        let wanted = CALLS.iter().filter(|call| with_heap || call.name != c"brk");
        let mut sites = wanted.filter_map(|call| {
            // SAFETY: the handle is open for good, and the name ends with a zero.
            let entry = unsafe { libc::dlsym(libc, call.name.as_ptr()) }.expose_provenance();
            (entry != 0).then(|| Site { call, entry, known: 0.into() })
        });
        let munmap = sites.next().ok_or("the C library has no munmap")?;
        let hooks = Self { munmap, others: sites.collect(), changing: Mutex::new(()) };
        calls::find_the_break()?;
        hooks.repair().map(|()| hooks)
    }

    fn sites(&self) -> impl Iterator<Item = &Site> {
        std::iter::once(&self.munmap).chain(&self.others)
    }

    /// Whether nobody seems to have put a hook over ours.
    #[inline]
    pub fn seem_intact(&self) -> bool {
        self.munmap.is_intact()
    }

    /// Hooks what has changed since the last look. Calls may have been missed, so all is logged.
    pub fn repair(&self) -> Result<(), String> {
        if self.sites().all(Site::is_intact) {
            return Ok(());
        }
        let _alone = self.changing.lock();
        let loose = Vec::from_iter(self.sites().filter(|it| !it.is_intact() && it.needs_a_hook()));
        let jumps = loose.iter().map(|site| {
            // SAFETY: `entry` is the function that `call` stands for, and so is what it jumps to.
            unsafe { site.call.pass_on_to(code::jump_at(site.entry)) };
            (site.entry, site.call.replacement())
        });
        // SAFETY: each replacement does what its function does, and this library stays loaded.
        unsafe { text::redirect(&Vec::from_iter(jumps)) }
            .map_err(|cause| format!("libc cannot be hooked: {cause}"))?;
        if let Some(site) = loose.iter().find(|site| site.needs_a_hook()) {
            return Err(format!("the hook on libc's {:?} has no effect", site.call.name));
        }
        record(EVERYTHING);
        // Release: whoever then finds a site intact also finds that record.
        self.sites().for_each(|site| site.known.store(site.first_bytes(), Release));
        Ok(())
    }
}

/// A handle of a library that is loaded already, and from now on stays so.
fn loaded(name: &CStr) -> Option<*mut c_void> {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: it loads nothing, so no constructor runs.
    Some(unsafe { libc::dlopen(name.as_ptr(), flags) }).filter(|handle| !handle.is_null())
}

/// Keeps `dlclose` from unmapping the replacements. In a main program there is nothing to do.
fn stay_loaded() {
    // SAFETY: all zeroes is a valid `Dl_info`, and on success its name ends with a zero.
    unsafe {
        let mut own: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut own) != 0 && !own.dli_fname.is_null() {
            loaded(CStr::from_ptr(own.dli_fname));
        }
    }
}

/// The address of a global symbol, if the process has it.
fn global(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name ends with a zero.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|it| !it.is_null())
}

/// Whether `malloc` is a sanitizer's, which makes its own system calls.
pub(super) fn a_sanitizer_allocates() -> bool {
    global(c"__sanitizer_get_allocated_size").is_some()
}
