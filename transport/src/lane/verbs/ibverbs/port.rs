//! Finding the ports to use, and addressing other ports from them.

use super::choose::{self, Gid, GidKind};
use super::context::Context;
use super::handle::zeroed;
use super::platform;
use crate::job::settings::Settings;
use crate::job::topology::{Cpus, Topology};
use crate::lane::survey::Choice;
use crate::lane::verbs::device::{Limits, PIECES_MAX, Port};
use crate::{Result, error};
use rdma_mummy_sys as sys;
use std::sync::Arc;
use std::{fmt, io};

/// What older and newer kernels give as the maker of a Soft-RoCE device.
const SOFT_ROCE_VENDORS: [u32; 2] = [0, 0xff_ffff];

const IBV_LINK_LAYER_ETHERNET: u8 = 2;
const IBV_QPF_GRH_REQUIRED: u8 = 1;

/// An active port, with the table entries and traffic settings chosen for it.
#[derive(Clone)]
pub(crate) struct LocalPort {
    pub(super) context: Arc<Context>,
    pub number: u8,
    pub pkey_index: u16,
    device: String,
    attributes: sys::ibv_port_attr,
    gid: Gid,
    global: bool,
    service_level: u8,
    pub ack_timeout: u8,
    traffic_class: u8,
    /// Whether memory that allows relaxed PCIe ordering gets it.
    pub relaxes: bool,
}

impl LocalPort {
    /// The fastest usable ports that `settings` allow, and which of them the last of `ranks` would
    /// like for its rails.
    pub fn find(settings: &Settings, ranks: &[Cpus]) -> Result<(Vec<Self>, Vec<usize>)> {
        let wanted =
            |name: &str| settings.device.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(name));
        let devices = Context::open_each(wanted).map_err(|cause| {
            let reason = match cause.raw_os_error() {
                Some(libc::EOPNOTSUPP) => {
                    "libibverbs.so.1 is not installed. Install rdma-core (on Debian, the package \
                     ibverbs-providers)"
                }
                Some(libc::ENOSYS) => NO_DEVICES,
                _ => &format!("devices cannot be listed: {cause}"),
            };
            not_found(settings, reason)
        })?;
        if devices.is_empty() {
            return Err(not_found(settings, NO_DEVICES));
        }

        let (mut usable, mut others) = (Vec::new(), Vec::new());
        for (name, context) in devices {
            match context.map(|opened| opened.map(Arc::new)) {
                None => others.push(name),
                Some(Err(cause)) => others.push(format!("{name} (cannot be opened: {cause})")),
                Some(Ok(context)) => {
                    for number in 1..=context.attributes.phys_port_cnt {
                        match Self::open(&context, &name, number, settings) {
                            Ok(port) => usable.push(port),
                            Err(cause) => others.push(format!("{name} port {number} ({cause})")),
                        }
                    }
                }
            }
        }
        let ports = Self::fastest(usable).ok_or_else(|| {
            let reason = format!(
                "this node has only {}. Choose with FARSIDE_DEVICE and FARSIDE_PORT, or bring a \
                 port up",
                others.join("; ")
            );
            not_found(settings, &reason)
        })?;
        let names = Vec::from_iter(ports.iter().map(|port| port.device.as_str()));
        let topology = if names.len() > 1 { Topology::with_devices() } else { Topology::default() };
        let wanted = topology.rails(&names, ranks, settings.rails);
        Ok((ports, wanted))
    }

    /// The fastest ports, by their networks and then their names. InfiniBand comes before Ethernet,
    /// because a node that has both tends to use Ethernet for management.
    fn fastest(mut ports: Vec<Self>) -> Option<Vec<Self>> {
        let class = |port: &Self| (!is_ethernet(&port.attributes), gigabits(&port.attributes));
        let best = ports.iter().map(class).max()?;
        ports.retain(|port| class(port) == best);
        // The second port of a device shares its way to memory, and is often cabled to another network.
        ports.dedup_by(|later, first| later.device == first.device);
        ports.sort_by_key(|port| (port.gid.network(), port.device.clone()));
        Some(ports)
    }

    pub fn choice(&self) -> Choice {
        Choice { device: self.device.clone(), port: self.number, gid: self.gid.index }
    }

    /// The port, or why it will not do.
    fn open(
        context: &Arc<Context>,
        device: &str,
        number: u8,
        settings: &Settings,
    ) -> io::Result<Self> {
        let attributes = context.port(number)?;
        if attributes.state != sys::ibv_port_state::IBV_PORT_ACTIVE {
            return Err(io::Error::other("not active"));
        }
        if settings.port.is_some_and(|wanted| wanted != number) {
            return Err(io::Error::other("active"));
        }

        let gids = context.gids(number, &attributes)?;
        let gid = choose::gid(&gids, settings.gid_index)
            .ok_or_else(|| no_entry("FARSIDE_GID_INDEX", gids.iter().map(Gid::to_string)))?;

        let pkeys = (0..attributes.pkey_tbl_len).map(|index| context.pkey(number, index));
        let pkeys: Vec<_> = pkeys.collect::<io::Result<_>>()?;
        let pkey_index = choose::pkey_index(&pkeys, settings.pkey).ok_or_else(|| {
            let valid = pkeys.iter().filter(|&&pkey| choose::partition(pkey) != 0);
            no_entry("FARSIDE_PKEY", valid.map(|pkey| format!("{pkey:#06x}")))
        })?;

        let own_class =
            || platform::traffic_class(device, number).filter(|_| gid.kind == GidKind::RoceV2);
        Ok(Self {
            context: Arc::clone(context),
            number,
            pkey_index,
            device: device.to_owned(),
            attributes,
            gid,
            global: is_ethernet(&attributes)
                || attributes.flags & IBV_QPF_GRH_REQUIRED != 0
                || settings.gid_index.is_some(),
            service_level: settings.service_level,
            ack_timeout: settings.ack_timeout,
            traffic_class: settings.traffic_class.or_else(own_class).unwrap_or(0),
            relaxes: settings.relaxed_ordering.unwrap_or_else(platform::gains_by_relaxed_ordering),
        })
    }

    /// How peers reach it.
    pub fn public(&self) -> Port {
        let (lid, mtu) = (self.attributes.lid, 128 << self.attributes.active_mtu);
        Port { lid, gid: self.gid.address.octets(), global: self.global, mtu }
    }

    pub fn limits(&self) -> Limits {
        use sys::ibv_atomic_cap::{IBV_ATOMIC_GLOB, IBV_ATOMIC_HCA};
        let device = &self.context.attributes;
        let pieces = (device.max_sge as usize).clamp(1, PIECES_MAX);
        Limits {
            message: self.attributes.max_msg_sz as usize,
            pieces,
            read_pieces: (device.max_sge_rd as usize).clamp(1, pieces),
            // If a packet comes out of turn in the middle of a response, Soft-RoCE reports the read
            // as a success with its rest missing, and only then fails the queue pair (rxe_comp.c).
            // A fenced request that it must repeat waits for ever for the reads behind it, and an
            // atomic whose answer is lost can succeed with no result.
            retries_well: !SOFT_ROCE_VENDORS.contains(&device.vendor_id),
            send_depth: device.max_qp_wr as u32,
            recv_depth: device.max_srq_wr as u32,
            completions: device.max_cqe as u32,
            initiator_reads: device.max_qp_init_rd_atom.min(128) as u8,
            responder_reads: device.max_qp_rd_atom.min(128) as u8,
            atomics: matches!(device.atomic_cap, IBV_ATOMIC_HCA | IBV_ATOMIC_GLOB),
        }
    }

    /// The route from here to `peer`. Both ends agree on whether it has a routing header.
    pub fn route(&self, peer: &Port) -> sys::ibv_ah_attr {
        let mut route = zeroed!(ibv_ah_attr);
        (route.port_num, route.dlid, route.sl) = (self.number, peer.lid, self.service_level);
        if self.global || peer.global {
            route.is_global = 1;
            route.grh = sys::ibv_global_route {
                dgid: sys::ibv_gid { raw: peer.gid },
                flow_label: 0,
                sgid_index: self.gid.index,
                hop_limit: u8::MAX,
                traffic_class: self.traffic_class,
            };
        }
        route
    }
}

impl fmt::Display for LocalPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {}, port {}, GID index {}", self.device, self.number, self.gid)
    }
}

/// The link's speed, rounded down. Both fields have one bit for each value.
pub(super) fn gigabits(port: &sys::ibv_port_attr) -> u32 {
    const LANES: [u32; 5] = [1, 4, 8, 12, 2];
    const MEGABITS: [u32; 8] = [2500, 5000, 10_000, 10_000, 14_000, 25_000, 50_000, 100_000];
    let pick = |table: &[u32], bit: u8| table.get(bit.trailing_zeros() as usize).copied();
    let (lanes, speed) = (pick(&LANES, port.active_width), pick(&MEGABITS, port.active_speed));
    lanes.unwrap_or(0) * speed.unwrap_or(0) / 1000
}

pub(super) fn is_ethernet(port: &sys::ibv_port_attr) -> bool {
    port.link_layer == IBV_LINK_LAYER_ETHERNET
}

const NO_DEVICES: &str = "this node has no RDMA device. Load its driver and ib_uverbs, give a \
     container /dev/infiniband, or add Soft-RoCE with `rdma link add rxe0 type rxe netdev eth0`";

fn not_found(settings: &Settings, reason: &str) -> crate::Error {
    let port = settings.port.map_or("an active port".into(), |port| format!("port {port}"));
    let device =
        settings.device.as_ref().map_or("any device".into(), |it| format!("device {it:?}"));
    error!(
        Device,
        "verbs cannot use {port} of {device}: {reason}. On one node, FARSIDE_TRANSPORT=shm needs \
         no device"
    )
}

fn no_entry(setting: &str, entries: impl Iterator<Item = String>) -> io::Error {
    io::Error::other(match entries.collect::<Vec<_>>().join(", ").as_str() {
        "" => format!("the table that {setting} chooses from is empty"),
        entries => format!("{setting} must be one of {entries}"),
    })
}
