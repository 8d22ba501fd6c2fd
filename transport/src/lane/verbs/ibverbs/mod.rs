//! A real [`Device`], through libibverbs, which is loaded when the program starts if it is there.
//!
//! Each verbs object has one owner, which keeps alive whatever the object was made from. The
//! wrappers report the system's errors, and this file says what they mean for the user.

mod choose;
mod completion_queue;
mod context;
mod domain;
mod handle;
mod platform;
mod port;
mod queue_pair;
mod receive_queue;
mod request;
pub(super) mod shape;
pub(super) mod survey;

use super::device::{
    self, Buffer, Capacity, Completion, Depths, Device, Keys, Limits, Path, Port, Receives, Request,
};
use crate::job::limits::exhausted;
use crate::lane::network::Rights;
use crate::{Error, Raw, Result, error};
use completion_queue::CompletionQueue;
use domain::{AddressHandle, Domain, MemoryRegion};
pub(super) use port::LocalPort;
pub(crate) use queue_pair::Doorbell;
use queue_pair::{QueuePair, SharedQueues};
use rdma_mummy_sys as sys;
use receive_queue::ReceiveQueue;
use request::{with_chain, with_datagram, with_request};
use rustix::process::{Resource, getrlimit};
use shape::Shape;
use slab::Slab;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

/// The fields are dropped in order: queue pairs before the routes and memory that they use.
pub(super) struct Ibverbs {
    reliable: Slab<QueuePair>,
    datagram: Option<QueuePair>,
    routes: HashMap<Port, AddressHandle>,
    regions: HashMap<u32, MemoryRegion>,
    domain: Arc<Domain>,
    port: LocalPort,
    /// That of the first reliable queue pair.
    shape: Option<Shape>,
}

impl Ibverbs {
    pub fn open(port: LocalPort) -> Result<Self> {
        // On older kernels, a fork can take pinned pages away from the parent unless they are kept
        // from the child. It is too late for that if another library has registered memory
        // already, and then that library's choice stands.
        // SAFETY: neither call has a precondition.
        unsafe {
            if sys::ibv_is_fork_initialized() == sys::IBV_FORK_DISABLED {
                sys::ibv_fork_init();
            }
        }
        let domain = Domain::new(&port.context)
            .map_err(|cause| fault(&port, "allocate a protection domain", &cause))?;
        Ok(Self {
            reliable: Slab::new(),
            datagram: None,
            routes: HashMap::new(),
            regions: HashMap::new(),
            domain: Arc::new(domain),
            port,
            shape: None,
        })
    }

    #[inline]
    fn datagram(&self) -> &QueuePair {
        self.datagram.as_ref().expect("the shared queues are created first")
    }

    #[inline]
    fn shared(&self) -> &Arc<SharedQueues> {
        &self.datagram().shared
    }
}

impl Device for Ibverbs {
    fn describe(&self) -> String {
        self.port.to_string()
    }

    fn limits(&self) -> Limits {
        self.port.limits()
    }

    fn capacity(&self) -> Capacity {
        Capacity {
            queue_pairs: self.port.context.attributes.max_qp as usize,
            locked_memory: getrlimit(Resource::Memlock)
                .current
                .map_or(usize::MAX, |it| it as usize),
        }
    }

    fn port(&self) -> Port {
        self.port.public()
    }

    fn create_queues(&mut self, depths: Depths) -> Result<u32> {
        let create = || {
            let shared = Arc::new(SharedQueues {
                receives: ReceiveQueue::new(&self.domain, depths.receives)?,
                completions: CompletionQueue::new(&self.port.context, depths.completions)?,
                domain: Arc::clone(&self.domain),
            });
            QueuePair::datagram(&shared, &self.port, depths.datagrams)
        };
        let created = create().map_err(|cause| pin_fault(&self.port, "create queues", &cause))?;
        Ok(self.datagram.insert(created).number())
    }

    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Keys> {
        let rights = Rights { relaxed: rights.relaxed && self.port.relaxes, ..rights };
        // SAFETY: the caller keeps `memory` valid for `rights` until `deregister` drops the region.
        let region =
            unsafe { MemoryRegion::new(&self.domain, memory, rights) }.map_err(|cause| {
                pin_fault(&self.port, &format!("register {} bytes", memory.len()), &cause)
            })?;
        let keys = region.keys();
        self.regions.insert(keys.local, region);
        Ok(keys)
    }

    fn deregister(&mut self, key: u32) {
        self.regions.remove(&key);
    }

    fn create_queue_pair(&mut self, depth: u32) -> Result<device::QueuePair> {
        let most = self.port.limits().pieces as u32;
        let create =
            |shape| Ok((shape, QueuePair::reliable(self.shared(), &self.port, depth, shape)?));
        // Once a shape has worked, a refusal is for want of queue pairs or memory.
        let shapes = self.shape.map_or_else(|| Shape::all(most), |shape| vec![shape]);
        let (shape, created) = shapes[1..]
            .iter()
            .fold(create(shapes[0]), |tried: io::Result<_>, &next| tried.or_else(|_| create(next)))
            .map_err(|cause| pin_fault(&self.port, "create a queue pair", &cause))?;
        self.shape = Some(shape);
        let (number, inline) = (created.number(), created.inline as usize);
        let pieces = created.pieces.min(most) as usize;
        let (doorbell, handle) = (created.doorbell(), self.reliable.insert(created) as u32);
        Ok(device::QueuePair { number, handle, doorbell, inline, pieces })
    }

    fn connect(&mut self, handle: u32, path: &Path) -> Result<()> {
        let connected = self.reliable[handle as usize].connect(&self.port, path);
        connected.map_err(|cause| fault(&self.port, "connect a queue pair", &cause))
    }

    fn destroy_queue_pair(&mut self, handle: u32) {
        self.reliable.remove(handle as usize);
    }

    unsafe fn post(&mut self, handle: u32, request: &Request, more: &[Buffer]) -> Result<()> {
        // SAFETY: the work lasts for the call, and the caller keeps the buffers valid until the
        // request completes or, if it is inline, during the call.
        with_request(request, more, |work| unsafe { self.reliable[handle as usize].post(work) })
            .map_err(|cause| fault(&self.port, "post a request", &cause))
    }

    unsafe fn post_chain(&mut self, handle: u32, requests: &[Request; 2]) -> Result<()> {
        // SAFETY: the work lasts for the call, and the caller keeps each buffer valid until its
        // request completes or, if that is inline, during the call.
        with_chain(requests, |work| unsafe { self.reliable[handle as usize].post(work) })
            .map_err(|cause| fault(&self.port, "post a request", &cause))
    }

    unsafe fn post_datagram(
        &mut self,
        id: u64,
        to: &Port,
        number: u32,
        from: Buffer,
    ) -> Result<()> {
        if let Entry::Vacant(entry) = self.routes.entry(*to) {
            let route = AddressHandle::new(&self.domain, self.port.route(to));
            entry.insert(route.map_err(|cause| fault(&self.port, "find a route", &cause))?);
        }
        // SAFETY: the caller keeps the buffer valid until the request completes, and routes outlast
        // queue pairs.
        with_datagram(id, &self.routes[to], number, from, |work| unsafe {
            self.datagram().post(work)
        })
        .map_err(|cause| fault(&self.port, "post a datagram", &cause))
    }

    unsafe fn post_receive(&mut self, queue: Receives, id: u64, into: Buffer) -> Result<()> {
        // SAFETY: the caller leaves the registered buffer to the device until the receive completes.
        let posted = unsafe {
            match queue {
                Receives::Shared => self.shared().receives.post(&[(id, into)]),
                Receives::Datagram => self.datagram().post_receive(id, into),
            }
        };
        posted.map_err(|cause| fault(&self.port, "post a receive", &cause))
    }

    unsafe fn post_receives(&mut self, receives: &[(u64, Buffer)]) -> Result<()> {
        // SAFETY: the caller leaves each registered buffer to the device until its receive completes.
        let posted = unsafe { self.shared().receives.post(receives) };
        posted.map_err(|cause| fault(&self.port, "post a receive", &cause))
    }

    fn poll(&mut self, completions: &mut [Completion]) -> Result<usize> {
        let polled = self.shared().completions.poll(completions);
        polled.map_err(|cause| fault(&self.port, "poll for completions", &cause))
    }

    fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        let fds = [self.shared().completions.event_fd(), self.port.context.event_fd()];
        let copies: io::Result<_> = fds.iter().map(|fd| fd.try_clone_to_owned()).collect();
        copies.map_err(|cause| exhausted("copy the descriptors of verbs", cause))
    }

    fn arm(&mut self, everything: bool) -> Result<()> {
        let events = self.port.context.consume_events();
        let armed = events.and_then(|()| self.shared().completions.arm(everything));
        armed.map_err(|cause| fault(&self.port, "wait for events", &cause))
    }
}

#[cold]
fn fault(port: &LocalPort, action: &str, cause: &io::Error) -> Error {
    error!(Device, "cannot {action} on {port}: {cause}")
}

/// The failure of an action that pins memory.
#[cold]
fn pin_fault(port: &LocalPort, action: &str, cause: &io::Error) -> Error {
    match (cause.raw_os_error(), getrlimit(Resource::Memlock).current) {
        (Some(libc::ENOMEM | libc::EPERM), Some(limit)) => error!(
            Resource,
            "cannot {action} on {port}: {cause}. The locked-memory limit (RLIMIT_MEMLOCK) is \
             {limit} bytes, for all queues and registrations together. Raise it with `ulimit -l` \
             (Docker: `--ulimit memlock=-1`), or register less"
        ),
        (Some(libc::ENOMEM), None) => error!(
            Resource,
            "cannot {action} on {port}: the node or the device has run out of memory or of queues. \
             `ibv_devinfo -v` gives the device's limits. Lower FARSIDE_SEND_DEPTH, or run fewer \
             ranks on a node"
        ),
        (Some(libc::EFAULT), _) => error!(
            Argument,
            "cannot {action} on {port}: the memory is unmapped, read-only, or of a kind that \
             cannot be pinned, such as a shared mapping of a file"
        ),
        _ => fault(port, action, cause),
    }
}
