//! Describing every device, for people.

use super::context::Context;
use super::port::{LocalPort, gigabits, is_ethernet};
use crate::job::settings::Settings;
use crate::job::topology::Cpus;
use crate::lane::survey::{Device, Port, Survey};
use rdma_mummy_sys as sys;
use std::io;

pub(crate) fn survey(settings: &Settings, ranks: &[Cpus]) -> Survey {
    // If devices cannot be listed, `rails` says why.
    let opened = Context::open_each(|_| true).unwrap_or_default();
    let devices = opened.into_iter().filter_map(|(name, context)| Some(device(name, context?)));
    let rails = LocalPort::find(settings, ranks)
        .map(|(ports, wanted)| wanted.into_iter().map(|port| ports[port].choice()).collect());
    Survey { devices: devices.collect(), rails }
}

fn device(name: String, context: io::Result<Context>) -> Device {
    let limits = context.as_ref().map_or(Vec::new(), |Context { attributes, .. }| {
        vec![
            ("queue pairs", attributes.max_qp as u64),
            ("queue depth", attributes.max_qp_wr as u64),
            ("registrations", attributes.max_mr as u64),
            ("reads in flight", attributes.max_qp_rd_atom as u64),
        ]
    });
    let ports = context.and_then(|context| {
        (1..=context.attributes.phys_port_cnt).map(|number| port(&context, number)).collect()
    });
    Device { name, ports: ports.map_err(|cause| cause.to_string()), limits }
}

fn port(context: &Context, number: u8) -> io::Result<Port> {
    let attributes = context.port(number)?;
    let kind = match is_ethernet(&attributes) {
        true => "Ethernet".into(),
        false => format!("InfiniBand, LID {}", attributes.lid),
    };
    let gids = context.gids(number, &attributes)?;
    Ok(Port {
        number,
        active: attributes.state == sys::ibv_port_state::IBV_PORT_ACTIVE,
        link: format!(
            "{kind}, {} Gb/s, MTU {}",
            gigabits(&attributes),
            128 << attributes.active_mtu
        ),
        gids: gids.iter().map(|gid| (gid.index, gid.to_string())).collect(),
    })
}
