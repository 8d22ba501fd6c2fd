//! An open endpoint, with its completion queue, address vector and registrations.
//!
//! This is the only file that knows the provider's `mr_mode`. Invariant: once a [`Fabric`] is
//! dropped, the provider reaches no memory.

use super::library::Library;
use super::offer::{Offer, Terms, Visibility};
use super::sys::*;
use super::wire::NAME_MAX;
use crate::lane::network::{Registration, RemoteAddress, Rights};
use crate::{Error, Raw, Result, error};
use bytemuck::Zeroable;
use slab::Slab;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

/// What a request does.
#[derive(Clone, Copy, Debug)]
pub(super) enum Verb {
    Receive,
    Send,
    Write(RemoteAddress),
    /// A write that copies its source at once. It needs [`Fabric::can_inject`].
    Inject(RemoteAddress),
    Read(RemoteAddress),
}

/// Each request that is accepted yields exactly one completion, with its context.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub verb: Verb,
    pub peer: u64,
    pub bytes: Raw,
    /// It may be missing unless the provider demands `FI_MR_LOCAL`.
    pub local_key: Option<u64>,
    pub context: *mut fi_context2,
}

/// What a poll found.
pub(super) enum Polled {
    /// This many requests succeeded.
    Done(usize),
    /// The request with this context failed. The context is null if the endpoint itself did.
    Failed(Opaque, String),
}

/// An object of libfabric, closed when it is dropped. Each `T` begins with a `fid`.
struct Object<T>(*mut T);

impl<T> Object<T> {
    fn fid(&self) -> *mut fid {
        self.0.cast()
    }

    /// Returns whether it is now closed.
    fn close(&mut self) -> bool {
        // SAFETY: it is open, and is not used again if this succeeds.
        if !self.0.is_null() && unsafe { call!(self.fid(), ops => close()) } == 0 {
            self.0 = null_mut();
        }
        self.0.is_null()
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        self.close();
    }
}

/// The objects are listed in the order in which they close.
pub(super) struct Fabric {
    endpoint: Object<fid_ep>,
    /// By local key.
    regions: Slab<Object<fid_mr>>,
    queue: Object<fid_cq>,
    peers: Object<fid_av>,
    domain: Object<fid_domain>,
    fabric: Object<fid_fabric>,
    wait_fd: Option<i32>,
    next_key: u64,
    /// Whether a request without a local key has the provider pin its memory afresh.
    pins_the_rest: bool,
    library: Library,
    pub terms: Terms,
}

// SAFETY: `FI_THREAD_DOMAIN` lets any thread use the objects, one at a time.
unsafe impl Send for Fabric {}

impl Fabric {
    /// Opens an endpoint for a job of `ranks`, with room for so many `completions`.
    pub fn open(library: Library, offer: &Offer, ranks: usize, completions: usize) -> Result<Self> {
        let mut it = Self {
            endpoint: Object(null_mut()),
            regions: Slab::new(),
            queue: Object(null_mut()),
            peers: Object(null_mut()),
            domain: Object(null_mut()),
            fabric: Object(null_mut()),
            wait_fd: None,
            next_key: 0,
            pins_the_rest: false,
            library,
            terms: offer.terms.clone(),
        };
        let (info, none) = (offer.info.ptr(), null_mut());
        // SAFETY: the offer is libfabric's own, and each object is used only once it is open.
        unsafe {
            it.fabric = it.create("open the fabric", |out| {
                (library.fabric)((*info).fabric_attr, out, none) as isize
            })?;
            let fabric = it.fabric.0;
            it.domain =
                it.create("open the domain", |out| call!(fabric, ops => domain(info, out, none)))?;
            let domain = it.domain.0;
            it.pins_the_rest = it.terms.provider == "cxi" && heed_local_keys(it.domain.fid());

            let r#type = (*(*info).domain_attr).av_type;
            let mut attr = fi_av_attr { r#type, count: ranks, ..Zeroable::zeroed() };
            it.peers = it.create(
                "open an address vector",
                |out| call!(domain, ops => av_open(&mut attr, out, none)),
            )?;

            let queue = |wait_obj| {
                let (size, format) = (completions, FI_CQ_FORMAT_MSG);
                let mut attr = fi_cq_attr { size, format, wait_obj, ..Zeroable::zeroed() };
                it.create(
                    "open a completion queue",
                    |out| call!(domain, ops => cq_open(&mut attr, out, none)),
                )
            };
            it.queue = queue(FI_WAIT_FD).or_else(|_| queue(FI_WAIT_NONE))?;

            it.endpoint = it.create(
                "open an endpoint",
                |out| call!(domain, ops => endpoint(info, out, none)),
            )?;
            let endpoint = it.endpoint.fid();
            for (object, flags) in [(it.peers.fid(), 0), (it.queue.fid(), FI_SEND | FI_RECV)] {
                it.check("bind the endpoint", call!(endpoint, ops => bind(object, flags)))?;
            }
            it.check("enable the endpoint", call!(endpoint, ops => control(FI_ENABLE, none)))?;

            let mut fd = -1;
            let status = call!(it.queue.fid(), ops => control(FI_GETWAIT, (&raw mut fd).cast()));
            it.wait_fd = (status == 0 && fd >= 0).then_some(fd);
        }
        Ok(it)
    }

    fn create<T>(&self, what: &str, open: impl FnOnce(&mut *mut T) -> isize) -> Result<Object<T>> {
        let mut object = null_mut();
        self.check(what, open(&mut object)).map(|()| Object(object))
    }

    fn check(&self, what: &str, status: isize) -> Result<()> {
        if status < 0 { Err(self.failure(what, status)) } else { Ok(()) }
    }

    #[cold]
    fn failure(&self, what: &str, status: isize) -> Error {
        let (terms, cause) = (&self.terms, self.library.explain(status));
        error!(Device, "{terms} cannot {what}: {cause}. FI_LOG_LEVEL=warn may tell more")
    }

    /// What peers pass to [`Fabric::insert`].
    pub fn name(&self) -> Result<Vec<u8>> {
        let (mut name, mut len) = (vec![0u8; NAME_MAX], NAME_MAX);
        // SAFETY: the endpoint is enabled, and `name` has `len` bytes.
        let status =
            unsafe { call!(self.endpoint.0, cm => getname(name.as_mut_ptr().cast(), &mut len)) };
        name.truncate(len);
        self.check("name its endpoint", status).map(|()| name)
    }

    /// The number by which requests reach the endpoint called `name`.
    pub fn insert(&mut self, name: &[u8]) -> Result<u64> {
        // The provider reads as much as its format needs, whatever the peer sent.
        let (mut padded, mut peer) = ([0u64; NAME_MAX / 8 + 1], FI_ADDR_UNSPEC);
        bytemuck::bytes_of_mut(&mut padded)[..name.len()].copy_from_slice(name);
        let name = padded.as_ptr().cast();
        // SAFETY: there is one name, and room for one number.
        match unsafe { call!(self.peers.0, ops => insert(name, 1, &mut peer, 0, null_mut())) } {
            1 => Ok(peer),
            0 => Err(self.failure("use a peer's address", libc::EINVAL as isize)),
            status => Err(self.failure("use a peer's address", status)),
        }
    }

    /// Whether memory that has no key must, or had better, be copied through memory that has.
    #[inline]
    pub fn wants_local_keys(&self) -> bool {
        self.terms.demands(FI_MR_LOCAL) || self.pins_the_rest
    }

    /// Providers differ on whether an injected write needs its key, so where any does, none is.
    #[inline]
    pub fn can_inject(&self, len: usize) -> bool {
        len <= self.terms.inject_max && !self.terms.demands(FI_MR_LOCAL)
    }

    /// # Safety
    /// `memory` must stay valid for `rights` until it is deregistered or this is dropped.
    pub unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Registration> {
        let grant = |wanted: bool, access: u64| if wanted { access } else { 0 };
        let access = (FI_SEND | FI_WRITE)
            | grant(rights.local_write || rights.remote_write, FI_RECV | FI_READ)
            | grant(rights.remote_read, FI_REMOTE_READ)
            | grant(rights.remote_write, FI_REMOTE_WRITE);
        let (start, len, none) = (memory.ptr().cast(), memory.len(), null_mut());
        let (mut region, mut status) = (null_mut(), 0);
        // Short keys come round again, and may still be in use.
        for _ in 0..=self.regions.len() {
            let key = self.propose_key();
            // SAFETY: the domain is open, and the caller keeps `memory` valid for `rights` until it
            // is deregistered or the fabric is dropped.
            status = unsafe {
                call!(self.domain.0, mr => reg(start, len, access, 0, key, 0, &mut region, none))
            };
            if status != -FI_ENOKEY as isize {
                break;
            }
        }
        if status < 0 {
            let (terms, cause) = (&self.terms, self.library.explain(status));
            let limit = crate::job::limits::show(rustix::process::Resource::Memlock, " bytes");
            return Err(error!(
                Resource,
                "{terms} cannot register {len} bytes: {cause}. The locked-memory limit is {limit}. \
                 If that is the cause, raise it with `ulimit -l`"
            ));
        }
        let region = Object(region);
        // SAFETY: the region and the endpoint are open.
        let key = unsafe {
            if self.terms.demands(FI_MR_ENDPOINT) {
                let (region, endpoint) = (region.fid(), self.endpoint.fid());
                self.check("bind memory", call!(region, ops => bind(endpoint, 0)))?;
                self.check("enable memory", call!(region, ops => control(FI_ENABLE, none)))?;
            }
            (*region.0).key
        };
        let address = if self.terms.demands(FI_MR_VIRT_ADDR) { memory.address() } else { 0 };
        let local_key = self.regions.insert(region) as u64;
        Ok(Registration { local_key, start: RemoteAddress { address, key } })
    }

    fn propose_key(&mut self) -> u64 {
        if self.terms.demands(FI_MR_PROV_KEY) {
            return 0;
        }
        self.next_key += 1;
        self.next_key & u64::MAX >> (64 - 8 * self.terms.key_bytes.clamp(1, 8))
    }

    pub fn deregister(&mut self, local_key: u64) {
        if !self.regions.remove(local_key as usize).close() {
            self.abort();
        }
    }

    /// Returns whether the provider had room, or else why the request cannot be made.
    ///
    /// # Safety
    /// The request's bytes and context must be valid, and left alone, until it completes or this
    /// is dropped.
    #[inline]
    pub unsafe fn post(&mut self, request: Request) -> Result<bool, String> {
        let Request { verb, peer: addr, bytes, local_key, context } = request;
        let (len, context, endpoint) = (bytes.len(), context.cast(), self.endpoint.0);
        let msg_iov = &libc::iovec { iov_base: bytes.ptr().cast(), iov_len: len };
        // SAFETY: a region in the table is open.
        let mut descriptor =
            local_key.map_or(null_mut(), |key| unsafe { (*self.regions[key as usize].0).mem_desc });
        let (desc, iov_count, data) = (&raw mut descriptor, 1, 0);
        let message = fi_msg { msg_iov, desc, iov_count, addr, context, data };
        // SAFETY: the endpoint is open, and the caller leaves the bytes and the context to the
        // provider until the request completes. The provider keeps no pointer to the descriptions.
        let status = unsafe {
            match verb {
                Verb::Receive => call!(endpoint, msg => recvmsg(&message, FI_COMPLETION)),
                Verb::Send => call!(endpoint, msg => sendmsg(&message, FI_COMPLETION)),
                Verb::Write(remote) | Verb::Inject(remote) | Verb::Read(remote) => {
                    let rma_iov = &fi_rma_iov { addr: remote.address, len, key: remote.key };
                    let rma_iov_count = 1;
                    let rma = &fi_msg_rma {
                        msg_iov,
                        desc,
                        iov_count,
                        addr,
                        rma_iov,
                        rma_iov_count,
                        context,
                        data,
                    };
                    let flags = match self.terms.visibility {
                        Visibility::Ordered => FI_COMPLETION,
                        Visibility::Delivered => FI_COMPLETION | FI_DELIVERY_COMPLETE,
                    };
                    match verb {
                        Verb::Read(_) => call!(endpoint, rma => readmsg(rma, FI_COMPLETION)),
                        Verb::Inject(_) => call!(endpoint, rma => writemsg(rma, flags | FI_INJECT)),
                        _ => call!(endpoint, rma => writemsg(rma, flags)),
                    }
                }
            }
        };
        if status >= 0 || status == -FI_EAGAIN as isize {
            return Ok(status >= 0);
        }
        Err(self.library.explain(status))
    }

    /// Reads completions. Under manual progress this is also what serves peers' reads and writes.
    #[inline]
    pub fn poll(&mut self, entries: &mut [fi_cq_msg_entry]) -> Result<Polled> {
        // SAFETY: the queue is open, and its entries have this format.
        match unsafe { call!(self.queue.0, ops => read(entries.as_mut_ptr(), entries.len())) } {
            count @ 0.. => Ok(Polled::Done(count as usize)),
            status if status == -FI_EAGAIN as isize => Ok(Polled::Done(0)),
            status if status == -FI_EAVAIL as isize => self.take_error(),
            status => Err(self.failure("read completions", status)),
        }
    }

    #[cold]
    fn take_error(&mut self) -> Result<Polled> {
        // The second entry is room for a provider that writes a later, longer form.
        let mut entry = [fi_cq_err_entry::zeroed(); 2];
        // SAFETY: the queue is open, and the entry asks for no further data.
        match unsafe { call!(self.queue.0, ops => readerr(entry.as_mut_ptr(), 0)) } {
            1.. => {
                let fi_cq_err_entry { op_context, err, .. } = entry[0];
                Ok(Polled::Failed(op_context, self.library.explain(err as isize)))
            }
            status if status == 0 || status == -FI_EAGAIN as isize => Ok(Polled::Done(0)),
            status => Err(self.failure("read a failed completion", status)),
        }
    }

    /// The descriptor that tells when to poll, if the provider has one.
    pub fn wait_fd(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: it is open for as long as the queue is.
        self.wait_fd.map(|fd| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// Clears that descriptor, and returns whether it will turn readable when there is work.
    pub fn try_wait(&mut self) -> bool {
        let mut queue = self.queue.fid();
        // SAFETY: the queue is open, and has a descriptor.
        self.wait_fd.is_some()
            && unsafe { call!(self.fabric.0, ops => trywait(&mut queue, 1)) } == 0
    }

    #[cold]
    fn abort(&self) -> ! {
        crate::abort(format_args!(
            "{} will not let go of memory that is about to be reused",
            self.terms
        ))
    }
}

/// Turns on the "hybrid" descriptors of fi_cxi(7), and returns whether it could. Otherwise that
/// provider ignores local keys, and with its own cache off pins memory for every request.
///
/// # Safety
/// `domain` must be an open domain of the `cxi` provider, with no endpoint yet.
unsafe fn heed_local_keys(domain: *mut fid) -> bool {
    #[repr(C)]
    struct Extensions {
        earlier: [Opaque; 2],
        enable_hybrid_mr_desc: Option<unsafe extern "C" fn(*mut fid, bool) -> libc::c_int>,
    }
    let (name, mut table): (_, Opaque) = (c"dom_ops_v3".as_ptr(), null_mut());
    // SAFETY: the table of that name begins as `Extensions` does, and lasts as long as the provider.
    unsafe {
        call!(domain, ops => ops_open(name, 0, &mut table, null_mut())) == 0
            && (table.cast::<Extensions>().as_ref().and_then(|it| it.enable_hybrid_mr_desc))
                .is_some_and(|enable| enable(domain, true) == 0)
    }
}

impl Drop for Fabric {
    fn drop(&mut self) {
        // The endpoint should stop first, but some stay open while regions are bound to them.
        self.endpoint.close();
        self.regions.retain(|_, region| !region.close());
        if !self.endpoint.close() || !self.regions.iter_mut().all(|(_, region)| region.close()) {
            self.abort();
        }
    }
}
