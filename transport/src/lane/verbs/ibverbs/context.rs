//! An open device: its attributes, and its asynchronous events.

use super::choose::{Gid, GidKind};
use super::handle::{Handle, check, got_event, zeroed};
use rdma_mummy_sys::{self as sys, ibv_event_type};
use std::ffi::CStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;

pub(super) struct Context {
    handle: Handle<sys::ibv_context>,
    pub attributes: sys::ibv_device_attr,
}

impl Context {
    /// Returns the name of every device, with the result of opening it if `wanted` accepts that.
    pub fn open_each(
        wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Vec<(String, Option<io::Result<Self>>)>> {
        let mut count = 0;
        // SAFETY: `count` is writable. Without libibverbs this returns null.
        let list = unsafe { sys::ibv_get_device_list(&mut count) };
        if list.is_null() {
            return Err(io::Error::last_os_error());
        }
        let open = |at| {
            // SAFETY: the list holds `count` devices, which live until it is freed.
            unsafe {
                let device = *list.add(at);
                let name = CStr::from_ptr(sys::ibv_get_device_name(device)).to_string_lossy();
                (name.to_string(), wanted(&name).then(|| Self::open(device)))
            }
        };
        let devices = (0..count as usize).map(open).collect();
        // SAFETY: the list is not used again, and an open device outlives it.
        unsafe { sys::ibv_free_device_list(list) };
        Ok(devices)
    }

    /// # Safety
    /// `device` must be on a list that has not been freed.
    unsafe fn open(device: *mut sys::ibv_device) -> io::Result<Self> {
        // SAFETY: the caller guarantees that the device list has not been freed, so `device` is
        // readable.
        if unsafe { (*device).transport_type } != sys::ibv_transport_type::IBV_TRANSPORT_IB {
            return Err(io::Error::other("it is neither InfiniBand nor RoCE"));
        }
        // SAFETY: the device is live, and the context is new.
        let handle = unsafe { Handle::new(sys::ibv_open_device(device)) }?;
        let mut attributes = zeroed!(ibv_device_attr);
        // SAFETY: the context is live, and `attributes` writable.
        check(unsafe { sys::ibv_query_device(handle.ptr(), &mut attributes) })?;
        let context = Self { handle, attributes };
        rustix::io::ioctl_fionbio(context.event_fd(), true)?;
        Ok(context)
    }

    pub fn ptr(&self) -> *mut sys::ibv_context {
        self.handle.ptr()
    }

    pub fn port(&self, port: u8) -> io::Result<sys::ibv_port_attr> {
        let mut attributes = zeroed!(ibv_port_attr);
        // SAFETY: the context is live, and `attributes` writable.
        check(unsafe { sys::ibv_query_port(self.ptr(), port, &mut attributes) })?;
        Ok(attributes)
    }

    /// The GID table of the port with that `number` and those `attributes`.
    pub fn gids(&self, number: u8, attributes: &sys::ibv_port_attr) -> io::Result<Vec<Gid>> {
        let indices = (0..=u8::MAX).take(attributes.gid_tbl_len as usize);
        let gids = indices.filter_map(|index| self.gid(number, index).transpose());
        gids.collect::<io::Result<_>>().map_err(|cause| {
            io::Error::other(format!("reading its GIDs, which needs rdma-core 32, failed: {cause}"))
        })
    }

    /// An entry of a port's GID table, or `None` for a gap.
    fn gid(&self, port: u8, index: u8) -> io::Result<Option<Gid>> {
        let mut entry = zeroed!(ibv_gid_entry);
        // SAFETY: the context is live, and `entry` writable.
        let status =
            unsafe { sys::ibv_query_gid_ex(self.ptr(), port.into(), index.into(), &mut entry, 0) };
        if status == libc::ENODATA {
            return Ok(None);
        }
        check(status)?;
        let kind = match entry.gid_type {
            sys::IBV_GID_TYPE_ROCE_V2 => GidKind::RoceV2,
            sys::IBV_GID_TYPE_ROCE_V1 => GidKind::RoceV1,
            _ => GidKind::InfiniBand,
        };
        // SAFETY: both views of a GID are plain bytes.
        Ok(Some(Gid { index, kind, address: unsafe { entry.gid.raw }.into() }))
    }

    pub fn pkey(&self, port: u8, index: u16) -> io::Result<u16> {
        let mut pkey = 0;
        // SAFETY: the context is live, and `pkey` writable.
        check(unsafe { sys::ibv_query_pkey(self.ptr(), port, index.into(), &mut pkey) })?;
        Ok(u16::from_be(pkey))
    }

    /// The descriptor that becomes readable on an asynchronous event.
    pub fn event_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the context is live, and keeps the descriptor open.
        unsafe { BorrowedFd::borrow_raw((*self.ptr()).async_fd) }
    }

    /// Consumes and acknowledges asynchronous events, and fails on one that ends all traffic. Errors
    /// of a single queue pair or of the link show in completions.
    pub fn consume_events(&self) -> io::Result<()> {
        const FATAL: [(ibv_event_type, &str); 3] = [
            (ibv_event_type::IBV_EVENT_DEVICE_FATAL, "the device had a fatal error"),
            (ibv_event_type::IBV_EVENT_CQ_ERR, "the completion queue has failed"),
            (ibv_event_type::IBV_EVENT_SRQ_ERR, "the shared receive queue has failed"),
        ];
        let mut event = MaybeUninit::<sys::ibv_async_event>::uninit();
        let event = event.as_mut_ptr();
        // SAFETY: the context is live, and `event` writable.
        while got_event(unsafe { sys::ibv_get_async_event(self.ptr(), event) })? {
            // SAFETY: the event was filled in, and is acknowledged once. Its type is read as a
            // number, because a newer kernel may send one that the enum lacks.
            let number = unsafe {
                sys::ibv_ack_async_event(event);
                (&raw const (*event).event_type).cast::<u32>().read()
            };
            if let Some((_, words)) = FATAL.iter().find(|(fatal, _)| *fatal as u32 == number) {
                return Err(io::Error::other(*words));
            }
        }
        Ok(())
    }
}
