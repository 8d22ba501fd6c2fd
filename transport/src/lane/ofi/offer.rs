//! What libfabric's providers offer, and what the lane may conclude from it.

use super::library::{Library, text};
use super::nic::Nic;
use super::sys::*;
use super::wire::MESSAGE_MAX;
use crate::{Result, error};
use std::ffi::{CString, c_int};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ptr::{NonNull, null, null_mut};

/// The rules of registration that the lane can obey. Keys must fit 64 bits, so `FI_MR_RAW` is not
/// among them. The last three cost nothing: only mapped memory is ever registered, a registration is
/// not used once its mapping has changed, and none is bound to a counter.
const MR_MODES: c_int = FI_MR_LOCAL
    | FI_MR_VIRT_ADDR
    | FI_MR_PROV_KEY
    | FI_MR_ENDPOINT
    | FI_MR_ALLOCATED
    | FI_MR_MMU_NOTIFY
    | FI_MR_RMA_EVENT;

const AFTER_WRITE: u64 = FI_ORDER_RAW | FI_ORDER_SAW;

/// The longest piece of a transfer.
const PIECE_MAX: usize = 1 << 30;

/// How the lane knows that a write is visible at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visibility {
    /// Sends and reads take effect after earlier writes, so they may follow at once.
    Ordered,
    /// Nothing is ordered, but a write completes only when it is visible. Frames wait for that.
    Delivered,
}

/// What the lane needs to know of an [`Offer`].
#[derive(Clone, Debug)]
pub(super) struct Terms {
    pub provider: String,
    pub domain: String,
    pub nic: Option<Nic>,
    pub is_loopback: bool,
    pub visibility: Visibility,
    pub mr_mode: c_int,
    pub key_bytes: usize,
    pub piece_max: usize,
    pub inject_max: usize,
    pub send_depth: usize,
    pub recv_depth: usize,
}

/// A list of `fi_info` that is ours to free.
pub(super) struct Info(Library, NonNull<fi_info>);

impl Info {
    /// A copy of one entry, or of an empty one if `entry` is null.
    ///
    /// # Safety
    /// Otherwise it must be valid.
    unsafe fn copy(library: Library, entry: *const fi_info) -> Result<Self> {
        // SAFETY: the caller passes a valid entry or null, and `fi_dupinfo` takes either.
        let copy = NonNull::new(unsafe { (library.dupinfo)(entry) });
        Ok(Self(library, copy.ok_or_else(|| error!(Resource, "libfabric is out of memory"))?))
    }

    pub fn ptr(&self) -> *mut fi_info {
        self.1.as_ptr()
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: libfabric made the list, and it is not used again.
        unsafe { (self.0.freeinfo)(self.ptr()) };
    }
}

/// One way to open an endpoint: a provider on a domain.
pub(super) struct Offer {
    pub info: Info,
    pub terms: Terms,
}

/// The usable offers of `provider`, or of all, best first. With `across_hosts`, only those that
/// can leave this machine.
pub(super) fn find(
    library: Library,
    provider: Option<&str>,
    across_hosts: bool,
) -> Result<Vec<Offer>> {
    let caps = if across_hosts { FI_REMOTE_COMM } else { 0 };
    // Providers promise only what they are asked for, and asking hides those that cannot. So the
    // first query only ranks them.
    let mut names = Vec::new();
    for Offer { terms, .. } in query(library, provider, caps, None)? {
        if !names.contains(&terms.provider) {
            names.push(terms.provider);
        }
    }
    let mut offers = Vec::new();
    for name in names {
        let ask = |visibility| -> Result<Vec<Offer>> {
            let mut found = query(library, Some(&name), caps, Some(visibility))?;
            found.retain(|Offer { terms, .. }| {
                terms.provider == name
                    && terms.visibility == visibility
                    && terms.piece_max >= MESSAGE_MAX
                    && !(across_hosts && terms.is_loopback)
            });
            Ok(found)
        };
        let mut found = ask(Visibility::Ordered)?;
        if found.is_empty() {
            found = ask(Visibility::Delivered)?;
        }
        // A job on one machine has no reason to listen on the network.
        found.sort_by_key(|offer| !offer.terms.is_loopback);
        offers.append(&mut found);
    }
    Ok(offers)
}

fn query(
    library: Library,
    provider: Option<&str>,
    caps: u64,
    visibility: Option<Visibility>,
) -> Result<Vec<Offer>> {
    let provider = provider.and_then(|name| CString::new(name).ok());
    // SAFETY: an empty entry has all its attributes, zeroed, and frees the name with itself.
    // Entries of the answer have theirs too, and live until `list` is dropped.
    unsafe {
        let owner = Info::copy(library, null())?;
        let hints = &mut *owner.ptr();
        let (tx, rx, domain) = (&mut *hints.tx_attr, &mut *hints.rx_attr, &mut *hints.domain_attr);
        hints.caps = FI_MSG | FI_RMA | FI_LOCAL_COMM | caps;
        hints.mode = FI_CONTEXT | FI_CONTEXT2;
        (*hints.ep_attr).r#type = FI_EP_RDM;
        domain.threading = FI_THREAD_DOMAIN;
        domain.data_progress = FI_PROGRESS_MANUAL;
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = MR_MODES;
        match visibility {
            Some(Visibility::Ordered) => (tx.msg_order, rx.msg_order) = (AFTER_WRITE, AFTER_WRITE),
            Some(Visibility::Delivered) => tx.op_flags = FI_DELIVERY_COMPLETE,
            None => {}
        }
        if let Some(name) = provider {
            (*hints.fabric_attr).prov_name = libc::strdup(name.as_ptr());
        }

        let mut first = null_mut();
        let status = (library.getinfo)(library.api, null(), null(), 0, hints, &mut first);
        if status != 0 && status != -FI_ENODATA {
            let cause = library.explain(status as isize);
            return Err(error!(Device, "libfabric cannot list its providers: {cause}"));
        }
        let list = NonNull::new(first).filter(|_| status == 0).map(|first| Info(library, first));
        let entries = std::iter::successors(list.as_ref().map(|list| &*list.ptr()), |entry| {
            entry.next.as_ref()
        });
        let offer = |entry: &fi_info| {
            Ok(Offer { info: Info::copy(library, entry)?, terms: Terms::of(entry, visibility) })
        };
        // A provider of sockets that finds no fit interface still answers, with no address.
        let is_real = |entry: &&fi_info| !(is_socket(entry) && entry.src_addr.is_null());
        entries.filter(is_real).map(offer).collect()
    }
}

impl Terms {
    /// # Safety
    /// `info` must be an entry of an answer to `fi_getinfo`.
    unsafe fn of(info: &fi_info, asked: Option<Visibility>) -> Self {
        // SAFETY: such an entry has all its attributes.
        unsafe {
            let (tx, rx) = (&*info.tx_attr, &*info.rx_attr);
            let (endpoint, domain) = (&*info.ep_attr, &*info.domain_attr);
            // The bits order the operations, and the sizes say up to which length their data too.
            let ordered_max = endpoint.max_order_raw_size.min(endpoint.max_order_waw_size);
            let is_ordered = asked == Some(Visibility::Ordered)
                && tx.msg_order & rx.msg_order & AFTER_WRITE == AFTER_WRITE
                && ordered_max >= MESSAGE_MAX;
            let piece_max = endpoint.max_msg_size.min(PIECE_MAX);
            Self {
                provider: text((*info.fabric_attr).prov_name),
                domain: text(domain.name),
                nic: Nic::of(info),
                is_loopback: is_loopback(info),
                visibility: if is_ordered { Visibility::Ordered } else { Visibility::Delivered },
                mr_mode: domain.mr_mode,
                key_bytes: domain.mr_key_size,
                piece_max: if is_ordered { piece_max.min(ordered_max) } else { piece_max },
                inject_max: tx.inject_size,
                send_depth: tx.size,
                recv_depth: rx.size,
            }
        }
    }

    #[inline]
    pub fn demands(&self, mr_mode: c_int) -> bool {
        self.mr_mode & mr_mode != 0
    }
}

impl std::fmt::Display for Terms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "libfabric's {} on {}", self.provider, self.domain)
    }
}

fn is_socket(info: &fi_info) -> bool {
    [FI_SOCKADDR, FI_SOCKADDR_IN, FI_SOCKADDR_IN6].contains(&info.addr_format)
}

/// # Safety
/// `info` must be an entry of an answer to `fi_getinfo`.
unsafe fn is_loopback(info: &fi_info) -> bool {
    if !is_socket(info) || info.src_addr.is_null() {
        return false;
    }
    // SAFETY: in these formats the address is a socket address, of the family that it begins with.
    unsafe {
        match c_int::from(info.src_addr.cast::<libc::sa_family_t>().read_unaligned()) {
            libc::AF_INET => {
                let address = info.src_addr.cast::<libc::sockaddr_in>().read_unaligned();
                Ipv4Addr::from(address.sin_addr.s_addr.to_ne_bytes()).is_loopback()
            }
            libc::AF_INET6 => {
                let address = info.src_addr.cast::<libc::sockaddr_in6>().read_unaligned();
                Ipv6Addr::from(address.sin6_addr.s6_addr).is_loopback()
            }
            _ => false,
        }
    }
}
