//! The [`Model`] behind libfabric's ABI, so that the lane runs on it unchanged.
//!
//! An object's `fid` holds its node in `context`. Objects and `fi_info`s are never freed.

// Each function here trusts its pointers, as libfabric does.
#![allow(unsafe_op_in_unsafe_fn, clippy::needless_update, clippy::redundant_field_names)]

use super::model::{DEPTH, Flight, INJECT, MESSAGE, Model, Node, Profile, Region};
use crate::Raw;
use crate::lane::ofi::library::Library;
use crate::lane::ofi::sys::*;
use bytemuck::Zeroable;
use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::without_provenance_mut;

thread_local! {
    pub static MODEL: RefCell<Model> = RefCell::default();
}

/// Starts this thread's model afresh.
pub fn library(profile: Profile) -> Library {
    MODEL.set(Model::new(profile));
    Library { api: 0, getinfo, dupinfo, freeinfo, fabric, strerror }
}

macro_rules! new {
    ($type:ident { $($field:ident: $value:expr),* $(,)? }) => {
        Box::into_raw(Box::new($type { $($field: $value,)* ..Zeroable::zeroed() }))
    };
}

/// A `fid` whose calls do nothing, except that it has no descriptor to wait on.
fn plain(context: Opaque) -> fid {
    unsafe extern "C" fn close(_: *mut fid) -> c_int {
        0
    }
    unsafe extern "C" fn bind(_: *mut fid, _: *mut fid, _: u64) -> c_int {
        0
    }
    unsafe extern "C" fn control(_: *mut fid, command: c_int, _: Opaque) -> c_int {
        if command == FI_ENABLE { 0 } else { -libc::ENOSYS }
    }
    unsafe extern "C" fn extensions(
        _: *mut fid,
        name: *const c_char,
        _: u64,
        out: *mut Opaque,
        _: Opaque,
    ) -> c_int {
        extern "C" fn enable_hybrid(_: *mut fid, enable: bool) -> c_int {
            MODEL.with_borrow_mut(|model| model.heeds_descriptors = enable);
            0
        }
        assert!(
            std::ffi::CStr::from_ptr(name) == c"dom_ops_v3"
                && MODEL.with_borrow(|it| it.profile.is_cxi)
        );
        *out =
            Box::into_raw(Box::new([None, None, Some(enable_hybrid as extern "C" fn(_, _) -> _)]))
                .cast();
        0
    }
    let ops = new!(fi_ops {
        close: Some(close),
        bind: Some(bind),
        control: Some(control),
        ops_open: Some(extensions)
    });
    fid { fclass: 0, context, ops }
}

unsafe fn node<T>(object: *mut T) -> usize {
    (*object.cast::<fid>()).context.addr()
}

unsafe extern "C" fn strerror(_: c_int) -> *const c_char {
    c"the model said no".as_ptr()
}

unsafe extern "C" fn freeinfo(_: *mut fi_info) {}

unsafe extern "C" fn dupinfo(info: *const fi_info) -> *mut fi_info {
    if !info.is_null() {
        return info.cast_mut();
    }
    new!(fi_info {
        tx_attr: new!(fi_tx_attr {}),
        rx_attr: new!(fi_rx_attr {}),
        ep_attr: new!(fi_ep_attr {}),
        domain_attr: new!(fi_domain_attr {}),
        fabric_attr: new!(fi_fabric_attr {}),
    })
}

unsafe extern "C" fn getinfo(
    _: u32,
    _: *const c_char,
    _: *const c_char,
    _: u64,
    hints: *const fi_info,
    out: *mut *mut fi_info,
) -> c_int {
    let Profile { mr_mode, is_ordered, crosses_nodes, has_a_phantom, is_cxi, .. } =
        MODEL.with_borrow(|it| it.profile);
    let (hints, name) = (&*hints, if is_cxi { c"cxi" } else { c"model" }.as_ptr().cast_mut());
    let order = (*hints.tx_attr).msg_order;
    let is_out_of_reach = hints.caps & FI_REMOTE_COMM != 0 && !crosses_nodes;
    if mr_mode & !(*hints.domain_attr).mr_mode != 0
        || hints.mode & FI_CONTEXT2 == 0
        || order != 0 && !is_ordered
        || is_out_of_reach && !has_a_phantom
    {
        return -FI_ENODATA;
    }
    *out = new!(fi_info {
        addr_format: if is_out_of_reach { FI_SOCKADDR_IN } else { 0 },
        tx_attr: new!(fi_tx_attr { msg_order: order, inject_size: INJECT, size: DEPTH }),
        rx_attr: new!(fi_rx_attr { msg_order: order, size: 3 }),
        ep_attr: new!(fi_ep_attr {
            max_msg_size: MESSAGE,
            max_order_raw_size: usize::MAX,
            max_order_waw_size: usize::MAX,
        }),
        domain_attr: new!(fi_domain_attr { name: name, mr_mode: mr_mode, mr_key_size: 1 }),
        fabric_attr: new!(fi_fabric_attr { prov_name: name }),
    });
    0
}

unsafe extern "C" fn fabric(
    _: *mut fi_fabric_attr,
    out: *mut *mut fid_fabric,
    it: Opaque,
) -> c_int {
    *out = new!(fid_fabric { fid: plain(it), ops: new!(fi_ops_fabric { domain: Some(domain) }) });
    0
}

unsafe extern "C" fn domain(
    _: *mut fid_fabric,
    _: *mut fi_info,
    out: *mut *mut fid_domain,
    _: Opaque,
) -> c_int {
    let node = MODEL.with_borrow(|model| model.nodes.len());
    MODEL.with_borrow_mut(|model| model.nodes.push(Node::default()));
    *out = new!(fid_domain {
        fid: plain(without_provenance_mut(node)),
        ops: new!(fi_ops_domain { av_open: Some(av), cq_open: Some(cq), endpoint: Some(endpoint) }),
        mr: new!(fi_ops_mr { reg: Some(register) }),
    });
    0
}

unsafe extern "C" fn av(
    domain: *mut fid_domain,
    _: *mut fi_av_attr,
    out: *mut *mut fid_av,
    _: Opaque,
) -> c_int {
    unsafe extern "C" fn insert(
        _: *mut fid_av,
        name: *const c_void,
        _: usize,
        number: *mut u64,
        _: u64,
        _: Opaque,
    ) -> c_int {
        *number = (*name.cast::<u8>()).into();
        1
    }
    *out = new!(fid_av { fid: (*domain).fid, ops: new!(fi_ops_av { insert: Some(insert) }) });
    0
}

unsafe extern "C" fn cq(
    domain: *mut fid_domain,
    attr: *mut fi_cq_attr,
    out: *mut *mut fid_cq,
    _: Opaque,
) -> c_int {
    unsafe extern "C" fn read(cq: *mut fid_cq, entry: *mut fi_cq_msg_entry, _: usize) -> isize {
        MODEL.with_borrow_mut(|model| {
            model.step();
            let queue = &mut model.nodes[node(cq)].completions;
            match queue.front() {
                None => -FI_EAGAIN as isize,
                Some((_, None)) => -FI_EAVAIL as isize,
                Some(&(op_context, Some(len))) => {
                    queue.pop_front();
                    *entry = fi_cq_msg_entry { op_context, flags: 0, len };
                    1
                }
            }
        })
    }
    unsafe extern "C" fn readerr(cq: *mut fid_cq, entry: *mut fi_cq_err_entry, _: u64) -> isize {
        let failed = MODEL.with_borrow_mut(|model| model.nodes[node(cq)].completions.pop_front());
        (*entry).op_context = failed.unwrap().0;
        1
    }
    let ops = new!(fi_ops_cq { read: Some(read), readerr: Some(readerr) });
    *out = new!(fid_cq { fid: (*domain).fid, ops: ops });
    if (*attr).wait_obj == FI_WAIT_NONE { 0 } else { -libc::ENOSYS }
}

unsafe extern "C" fn endpoint(
    domain: *mut fid_domain,
    _: *mut fi_info,
    out: *mut *mut fid_ep,
    _: Opaque,
) -> c_int {
    unsafe extern "C" fn getname(endpoint: *mut fid, name: Opaque, len: *mut usize) -> c_int {
        (*name.cast::<u8>(), *len) = (node(endpoint) as u8, 1);
        0
    }
    *out = new!(fid_ep {
        fid: (*domain).fid,
        cm: new!(fi_ops_cm { getname: Some(getname) }),
        msg: new!(fi_ops_msg {
            recvmsg: Some(message::<FI_RECV>),
            sendmsg: Some(message::<FI_SEND>)
        }),
        rma: new!(fi_ops_rma { readmsg: Some(rma::<FI_READ>), writemsg: Some(rma::<FI_WRITE>) }),
    });
    0
}

unsafe extern "C" fn message<const VERB: u64>(
    ep: *mut fid_ep,
    it: *const fi_msg,
    flags: u64,
) -> isize {
    post(VERB, node(ep), *it, None, flags)
}

unsafe extern "C" fn rma<const VERB: u64>(
    ep: *mut fid_ep,
    it: *const fi_msg_rma,
    flags: u64,
) -> isize {
    let fi_msg_rma { msg_iov, desc, iov_count, addr, context, data, rma_iov, .. } = *it;
    let message = fi_msg { msg_iov, desc, iov_count, addr, context, data };
    post(VERB, node(ep), message, Some(*rma_iov), flags)
}

unsafe fn post(
    verb: u64,
    from: usize,
    it: fi_msg,
    remote: Option<fi_rma_iov>,
    flags: u64,
) -> isize {
    let local = Raw::new((*it.msg_iov).iov_base.cast(), (*it.msg_iov).iov_len);
    let (to, context) = (it.addr as usize, it.context);
    let is_taken =
        MODEL.with_borrow_mut(|model| match model.admit(verb, local, *it.desc, context) {
            true if verb == FI_RECV => {
                model.nodes[from].receives.push_back((local, context));
                true
            }
            true => {
                model.launch(Flight { verb, from, to, local, remote, flags, context, data: None })
            }
            false => false,
        });
    if is_taken { 0 } else { -FI_EAGAIN as isize }
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn register(
    domain: *mut fid,
    start: Opaque,
    len: usize,
    access: u64,
    _: u64,
    key: u64,
    _: u64,
    out: *mut *mut fid_mr,
    _: Opaque,
) -> c_int {
    unsafe fn change(region: *mut fid, change: impl FnOnce(&mut Option<Region>)) -> c_int {
        let index = (*region.cast::<fid_mr>()).mem_desc.addr() - 1;
        MODEL.with_borrow_mut(|model| change(&mut model.regions[index]));
        0
    }
    unsafe extern "C" fn close(region: *mut fid) -> c_int {
        change(region, |it| *it = None)
    }
    unsafe extern "C" fn bind(region: *mut fid, _: *mut fid, _: u64) -> c_int {
        change(region, |it| it.as_mut().unwrap().is_bound = true)
    }
    /// Only now does the region show its key.
    unsafe extern "C" fn enable(region: *mut fid, _: c_int, _: Opaque) -> c_int {
        change(region, |it| {
            let it = it.as_mut().filter(|it| it.is_bound && !it.is_enabled).unwrap();
            (it.is_enabled, (*region.cast::<fid_mr>()).key) = (true, it.key);
        })
    }
    let (node, memory) = (node(domain), Raw::new(start.cast(), len));
    MODEL.with_borrow_mut(|model| {
        assert!(key < 256, "keys have one byte");
        let key = if model.demands(FI_MR_PROV_KEY) { model.random.u64(..) } else { key };
        if model.regions.iter().flatten().any(|it| (it.node, it.key) == (node, key)) {
            return -FI_ENOKEY;
        }
        let is_enabled = !model.demands(FI_MR_ENDPOINT);
        model.regions.push(Some(Region { node, memory, access, key, is_bound: false, is_enabled }));
        let ops = new!(fi_ops { close: Some(close), bind: Some(bind), control: Some(enable) });
        *out = new!(fid_mr {
            fid: fid { ops, ..*domain },
            mem_desc: without_provenance_mut(model.regions.len()),
            key: if is_enabled { key } else { FI_KEY_NOTAVAIL },
        });
        0
    })
}
