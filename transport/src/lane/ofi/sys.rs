//! The part of libfabric's ABI 1.3 that the lane uses, under its C names.
//!
//! A struct marked `prefix` has further fields in C, and is only ever reached through a pointer
//! that libfabric made. A test compares every offset, size and constant with the C headers.

#![allow(non_camel_case_types, dead_code)]

use libc::iovec;
use std::ffi::{c_char, c_int, c_void};

macro_rules! constants {
    ($($type:ty { $($name:ident = $value:expr),+ $(,)? })+) => {
        $($(pub const $name: $type = $value;)+)+
        #[cfg(test)]
        pub const CONSTANTS: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)+)+];
    };
}

macro_rules! structs {
    ($($extent:ident $name:ident { $($($field:ident),+: $type:ty;)+ })+) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $($(pub $field: $type,)+)+ }

            // SAFETY: every field is a number, a raw pointer or an optional function.
            unsafe impl bytemuck::Zeroable for $name {}
        )+
        #[cfg(test)]
        pub const STRUCTS: &[Layout] = &[$(Layout {
            name: stringify!($name),
            extent: stringify!($extent),
            size: size_of::<$name>(),
            fields: &[$($(
                (stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),
            )+)+],
        },)+];
    };
}

#[cfg(test)]
pub struct Layout {
    pub name: &'static str,
    pub extent: &'static str,
    pub size: usize,
    /// Name, offset and size.
    pub fields: &'static [(&'static str, usize, usize)],
}

constants! {
    u64 {
        FI_MSG = 1 << 1, FI_RMA = 1 << 2, FI_READ = 1 << 8, FI_WRITE = 1 << 9, FI_RECV = 1 << 10,
        FI_SEND = 1 << 11, FI_REMOTE_READ = 1 << 12, FI_REMOTE_WRITE = 1 << 13,
        FI_LOCAL_COMM = 1 << 51, FI_REMOTE_COMM = 1 << 52,
        FI_COMPLETION = 1 << 24, FI_INJECT = 1 << 25, FI_DELIVERY_COMPLETE = 1 << 28,
        FI_CONTEXT = 1 << 59, FI_CONTEXT2 = 1 << 52,
        FI_ORDER_RAW = 1 << 1, FI_ORDER_SAW = 1 << 7,
        FI_ADDR_UNSPEC = u64::MAX, FI_KEY_NOTAVAIL = u64::MAX,
    }
    c_int {
        FI_MR_LOCAL = 1 << 2, FI_MR_VIRT_ADDR = 1 << 4, FI_MR_ALLOCATED = 1 << 5,
        FI_MR_PROV_KEY = 1 << 6, FI_MR_MMU_NOTIFY = 1 << 7, FI_MR_RMA_EVENT = 1 << 8,
        FI_MR_ENDPOINT = 1 << 9, FI_BUS_PCI = 1,
        FI_EP_RDM = 3, FI_THREAD_DOMAIN = 3, FI_PROGRESS_MANUAL = 2, FI_RM_ENABLED = 2,
        FI_CQ_FORMAT_MSG = 2, FI_WAIT_NONE = 0, FI_WAIT_FD = 3, FI_GETWAIT = 5, FI_ENABLE = 6,
        FI_EAGAIN = libc::EAGAIN, FI_ENODATA = libc::ENODATA, FI_EAVAIL = 259, FI_ENOKEY = 266,
    }
    u32 { FI_SOCKADDR = 1, FI_SOCKADDR_IN = 2, FI_SOCKADDR_IN6 = 3 }
}

pub type Opaque = *mut c_void;

/// A slot of a table of operations. It returns zero or a count, or else a negated error number.
macro_rules! op {
    ($($argument:ty),+ => $result:ty) => { Option<unsafe extern "C" fn($($argument),+) -> $result> };
}

structs! {
    whole fi_info {
        next: *mut fi_info;
        caps, mode: u64;
        addr_format: u32;
        src_addrlen, dest_addrlen: usize;
        src_addr, dest_addr, handle: Opaque;
        tx_attr: *mut fi_tx_attr;
        rx_attr: *mut fi_rx_attr;
        ep_attr: *mut fi_ep_attr;
        domain_attr: *mut fi_domain_attr;
        fabric_attr: *mut fi_fabric_attr;
        nic: *mut fid_nic;
    }
    prefix fid_nic {
        fid: fid;
        device_attr: *mut fi_device_attr;
        bus_attr: *mut fi_bus_attr;
        link_attr: *mut fi_link_attr;
    }
    prefix fi_device_attr { name: *mut c_char; }
    whole fi_pci_attr { domain_id: u16; bus_id, device_id, function_id: u8; }
    prefix fi_bus_attr { bus_type: c_int; attr: fi_pci_attr; }
    prefix fi_link_attr { address: Opaque; mtu, speed: usize; }
    prefix fi_tx_attr { caps, mode, op_flags, msg_order, comp_order: u64; inject_size, size: usize; }
    prefix fi_rx_attr {
        caps, mode, op_flags, msg_order, comp_order: u64;
        total_buffered_recv, size: usize;
    }
    prefix fi_ep_attr {
        r#type: c_int;
        protocol, protocol_version: u32;
        max_msg_size, msg_prefix_size: usize;
        max_order_raw_size, max_order_war_size, max_order_waw_size: usize;
    }
    prefix fi_domain_attr {
        domain: Opaque;
        name: *mut c_char;
        threading, control_progress, data_progress, resource_mgmt, av_type, mr_mode: c_int;
        mr_key_size: usize;
    }
    prefix fi_fabric_attr { fabric: Opaque; name, prov_name: *mut c_char; }

    whole fi_av_attr {
        r#type, rx_ctx_bits: c_int;
        count, ep_per_node: usize;
        name, map_addr: Opaque;
        flags: u64;
    }
    whole fi_cq_attr {
        size: usize;
        flags: u64;
        format, wait_obj, signaling_vector, wait_cond: c_int;
        wait_set: Opaque;
    }
    whole fi_cq_msg_entry { op_context: Opaque; flags: u64; len: usize; }
    // Later headers add a field, which libfabric fills only for callers of a later API.
    prefix fi_cq_err_entry {
        op_context: Opaque;
        flags: u64;
        len: usize;
        buf: Opaque;
        data, tag: u64;
        olen: usize;
        err, prov_errno: c_int;
        err_data: Opaque;
        err_data_size: usize;
    }
    whole fi_msg {
        msg_iov: *const iovec;
        desc: *mut Opaque;
        iov_count: usize;
        addr: u64;
        context: Opaque;
        data: u64;
    }
    whole fi_rma_iov { addr: u64; len: usize; key: u64; }
    whole fi_msg_rma {
        msg_iov: *const iovec;
        desc: *mut Opaque;
        iov_count: usize;
        addr: u64;
        rma_iov: *const fi_rma_iov;
        rma_iov_count: usize;
        context: Opaque;
        data: u64;
    }
    whole fi_context2 { internal: [Opaque; 8]; }

    whole fid { fclass: usize; context: Opaque; ops: *const fi_ops; }
    prefix fid_fabric { fid: fid; ops: *const fi_ops_fabric; }
    prefix fid_domain { fid: fid; ops: *const fi_ops_domain; mr: *const fi_ops_mr; }
    prefix fid_av { fid: fid; ops: *const fi_ops_av; }
    prefix fid_cq { fid: fid; ops: *const fi_ops_cq; }
    prefix fid_mr { fid: fid; mem_desc: Opaque; key: u64; }
    prefix fid_ep {
        fid: fid;
        ops: Opaque;
        cm: *const fi_ops_cm;
        msg: *const fi_ops_msg;
        rma: *const fi_ops_rma;
    }

    prefix fi_ops {
        size: usize;
        close: op!(*mut fid => c_int);
        bind: op!(*mut fid, *mut fid, u64 => c_int);
        control: op!(*mut fid, c_int, Opaque => c_int);
        ops_open: op!(*mut fid, *const c_char, u64, *mut Opaque, Opaque => c_int);
    }
    prefix fi_ops_fabric {
        size: usize;
        domain: op!(*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, Opaque => c_int);
        passive_ep, eq_open, wait_open: Opaque;
        trywait: op!(*mut fid_fabric, *mut *mut fid, c_int => c_int);
    }
    prefix fi_ops_domain {
        size: usize;
        av_open: op!(*mut fid_domain, *mut fi_av_attr, *mut *mut fid_av, Opaque => c_int);
        cq_open: op!(*mut fid_domain, *mut fi_cq_attr, *mut *mut fid_cq, Opaque => c_int);
        endpoint: op!(*mut fid_domain, *mut fi_info, *mut *mut fid_ep, Opaque => c_int);
    }
    prefix fi_ops_mr {
        size: usize;
        reg: op!(*mut fid, Opaque, usize, u64, u64, u64, u64, *mut *mut fid_mr, Opaque => c_int);
    }
    prefix fi_ops_av {
        size: usize;
        insert: op!(*mut fid_av, *const c_void, usize, *mut u64, u64, Opaque => c_int);
    }
    prefix fi_ops_cq {
        size: usize;
        read: op!(*mut fid_cq, *mut fi_cq_msg_entry, usize => isize);
        readfrom: Opaque;
        readerr: op!(*mut fid_cq, *mut fi_cq_err_entry, u64 => isize);
    }
    prefix fi_ops_cm {
        size: usize;
        setname: Opaque;
        getname: op!(*mut fid, Opaque, *mut usize => c_int);
    }
    prefix fi_ops_msg {
        size: usize;
        recv, recvv: Opaque;
        recvmsg: op!(*mut fid_ep, *const fi_msg, u64 => isize);
        send, sendv: Opaque;
        sendmsg: op!(*mut fid_ep, *const fi_msg, u64 => isize);
    }
    prefix fi_ops_rma {
        size: usize;
        read, readv: Opaque;
        readmsg: op!(*mut fid_ep, *const fi_msg_rma, u64 => isize);
        write, writev: Opaque;
        writemsg: op!(*mut fid_ep, *const fi_msg_rma, u64 => isize);
    }
}

/// Calls through an object's table, as the headers' inline functions do.
macro_rules! call {
    ($object:expr, $($table:ident).+ => $op:ident($($argument:expr),*)) => {{
        let object = $object;
        match (*(*object).$($table).+).$op {
            Some(op) => op(object.cast(), $($argument),*) as isize,
            None => -libc::ENOSYS as isize,
        }
    }};
}
pub(super) use call;
