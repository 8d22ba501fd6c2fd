//! One row for each variable. Invariant: a row accepts whatever it shows.
//!
//! A row reads a size or a switch with [`syntax`](super::syntax).

use super::coll::{self, Overrides};
use super::syntax::{seconds, show_size, show_switch, size, switch};
use super::{CONNECTIONS_MIN, LaneChoice, Progress, RAILS_MAX, Settings};
use crate::job::threading::WORKERS_MAX;
use std::fmt::Display;
use std::ops::RangeBounds;
use std::str::FromStr;

/// The value that leaves a choice to farside.
const AUTO: &str = "auto";

const LANES: [(&str, LaneChoice); 4] = [
    (AUTO, LaneChoice::Auto),
    ("shm", LaneChoice::Shm),
    ("verbs", LaneChoice::Verbs),
    ("ofi", LaneChoice::Ofi),
];

const PROGRESS: [(&str, Progress); 2] = [("agent", Progress::Agent), ("thread", Progress::Thread)];
const MODELS: [&str; 2] = ["unified", "separate"];

/// The definition of one environment variable.
#[derive(Debug)]
pub struct Variable {
    /// Its name.
    pub name: &'static str,
    /// The values that it accepts, in words.
    pub accepts: &'static str,
    /// What it does.
    pub help: &'static str,
    /// Whether all ranks of a job must give it the same value. Start-up checks that they do.
    pub must_match: bool,
    parse: fn(&mut Settings, &str) -> Option<()>,
    show: fn(&Settings) -> String,
}

impl Variable {
    /// Its value in `settings`, as a user would write it.
    pub fn value(&self, settings: &Settings) -> String {
        (self.show)(settings)
    }

    /// Its value when it is not set.
    pub fn default_value(&self) -> String {
        self.value(&Settings::default())
    }

    /// Gives it the value `text`, if it accepts that.
    pub(super) fn set(&self, settings: &mut Settings, text: &str) -> Option<()> {
        (self.parse)(settings, text)
    }
}

/// Every variable that farside reads.
pub static VARIABLES: &[Variable] = &[
    Variable {
        name: "FARSIDE_TRANSPORT",
        accepts: "auto, shm, verbs or ofi",
        help: "The lane between ranks. With auto it is shared memory within a node, and between \
               nodes verbs or else ofi (libfabric). A named lane carries all traffic, or \
               start-up fails.",
        must_match: true,
        parse: |s, text| named(&LANES, text).map(|lane| s.transport = lane),
        show: |s| name_of(&LANES, s.transport),
    },
    Variable {
        name: "FARSIDE_NODE_SIZE",
        accepts: "auto, or a number from 1",
        help: "Treats each run of this many ranks as a node, to mix shared memory and the \
               network on one machine.",
        must_match: true,
        parse: |s, text| auto_or(text, |text| number(text, 1..)).map(|n| s.node_size = n),
        show: |s| or_auto(s.node_size),
    },
    Variable {
        name: "FARSIDE_SPIN",
        accepts: "0 to 1000000000 (microseconds)",
        help: "How long a waiting thread polls and yields before it sleeps.",
        must_match: false,
        parse: |s, text| number(text, ..=1_000_000_000).map(|n| s.spin = n),
        show: |s| s.spin.to_string(),
    },
    Variable {
        name: "FARSIDE_PROGRESS",
        accepts: "agent or thread",
        help: "Who advances started work while the program computes. The agent sleeps until a \
               waiting peer wakes it. With thread it polls, so give each rank a second core.",
        must_match: false,
        parse: |s, text| named(&PROGRESS, text).map(|progress| s.progress = progress),
        show: |s| name_of(&PROGRESS, s.progress),
    },
    Variable {
        name: "FARSIDE_WORKERS",
        accepts: "auto, or 1 to 16",
        help: "How many workers a rank has. Threads whose communicators are on different workers \
               share no lock. Over a network, each has its own queue pairs and buffers.",
        must_match: true,
        parse: |s, text| auto_or(text, |it| number(it, 1..=WORKERS_MAX)).map(|n| s.workers = n),
        show: |s| or_auto(s.workers),
    },
    Variable {
        name: "FARSIDE_STALL",
        accepts: "seconds, up to 1000000000",
        help: "How long a wait may make no progress before it says, once, what it waits for. With \
               0 it never does.",
        must_match: false,
        parse: |s, text| seconds(text).map(|time| s.stall = time),
        show: |s| s.stall.as_secs_f64().to_string(),
    },
    Variable {
        name: "FARSIDE_STATS",
        accepts: "on or off",
        help: "Whether each rank prints, when the job ends, what went over each lane, its copies, \
               its cache hits and the algorithms of its collectives.",
        must_match: false,
        parse: |s, text| switch(text).map(|on| s.stats = on),
        show: |s| show_switch(s.stats),
    },
    Variable {
        name: "FARSIDE_CHAOS",
        accepts: "off, or a number from 1 as a seed",
        help: "Makes one-sided operations and nonblocking messages late and unordered, so that a \
               missing flush or wait fails on shared memory too.",
        must_match: false,
        parse: |s, text| seed(text).map(|seed| s.chaos = seed),
        show: |s| s.chaos.map_or_else(|| show_switch(false), |seed| seed.to_string()),
    },
    Variable {
        name: "FARSIDE_CHECK",
        accepts: "on or off",
        help: "Whether to report mismatched collectives, send buffers that change in flight and \
               conflicting one-sided accesses. A report fails the job.",
        must_match: true,
        parse: |s, text| switch(text).map(|on| s.check = on),
        show: |s| show_switch(s.check),
    },
    Variable {
        name: "FARSIDE_EAGER_MAX",
        accepts: "a size up to 32KiB",
        help: "The longest message that is sent eagerly. Longer ones use the rendezvous protocol.",
        must_match: false,
        parse: |s, text| size(text, ..=32 << 10).map(|n| s.eager_max = n),
        show: |s| show_size(s.eager_max),
    },
    Variable {
        name: "FARSIDE_UNEXPECTED_MAX",
        accepts: "a size up to 1GiB",
        help: "The most bytes of unexpected messages that a rank buffers for one sender, counting \
               at least 8 for each message. Past that, sends wait for their receives.",
        must_match: true,
        parse: |s, text| size(text, ..=1 << 30).map(|n| s.unexpected_max = n),
        show: |s| show_size(s.unexpected_max),
    },
    Variable {
        name: "FARSIDE_ARENA",
        accepts: "a size up to 1GiB",
        help: "The most memory that a rank keeps for the slots, signals and locks of all its \
               communicators, plans and windows. Past that, calls are slower but work.",
        must_match: false,
        parse: |s, text| size(text, ..=1 << 30).map(|n| s.arena = n),
        show: |s| show_size(s.arena),
    },
    Variable {
        name: "FARSIDE_MEMORY_MODEL",
        accepts: "unified or separate",
        help: "The memory model of windows that ask for none. Shared windows are always unified.",
        must_match: true,
        parse: |s, text| {
            let model = MODELS.iter().position(|name| name.eq_ignore_ascii_case(text));
            model.map(|index| s.separate = index == 1)
        },
        show: |s| MODELS[usize::from(s.separate)].into(),
    },
    Variable {
        name: "FARSIDE_COLL",
        accepts: coll::ACCEPTS,
        help: "The algorithms of collectives, by size. A cost model chooses for the calls that no \
               rule covers, or that the named algorithm cannot serve.",
        must_match: true,
        parse: |s, text| auto_or(text, Overrides::parse).map(|it| s.coll = it.unwrap_or_default()),
        show: |s| s.coll.to_string(),
    },
    Variable {
        name: "FARSIDE_OFI_PROVIDER",
        accepts: "auto, or a name such as cxi, efa, tcp or verbs;ofi_rxm",
        help: "The libfabric provider of the ofi lane, as fi_info lists it.",
        must_match: true,
        parse: |s, text| {
            auto_or(&text.to_ascii_lowercase(), device_name).map(|name| s.ofi_provider = name)
        },
        show: |s| or_auto(s.ofi_provider.as_ref()),
    },
    Variable {
        name: "FARSIDE_DEVICE",
        accepts: "auto, or a name such as mlx5_0",
        help: "The RDMA device, as `farside info` lists it. With auto it is the nearest of the \
               fastest. For the ofi lane, the domain.",
        must_match: false,
        parse: |s, text| auto_or(text, device_name).map(|name| s.device = name),
        show: |s| or_auto(s.device.as_ref()),
    },
    Variable {
        name: "FARSIDE_PORT",
        accepts: "auto, or 1 to 255",
        help: "The port of the device.",
        must_match: false,
        parse: |s, text| auto_or(text, |text| number(text, 1..)).map(|n| s.port = n),
        show: |s| or_auto(s.port),
    },
    Variable {
        name: "FARSIDE_RAILS",
        accepts: "auto, or 1 to 4",
        help: "How many of the fastest devices a rank stripes long transfers over, if its node has \
               them. With auto it is all that are equally near. Only the verbs lane has rails.",
        must_match: false,
        parse: |s, text| auto_or(text, |it| number(it, 1..=RAILS_MAX)).map(|n| s.rails = n),
        show: |s| or_auto(s.rails),
    },
    Variable {
        name: "FARSIDE_STRIPE_FROM",
        accepts: "a size from 1KiB",
        help: "The shortest transfer that is striped over rails. Memory of that size is registered \
               on each.",
        must_match: false,
        parse: |s, text| size(text, 1 << 10..).map(|n| s.stripe_from = n),
        show: |s| show_size(s.stripe_from),
    },
    Variable {
        name: "FARSIDE_GID_INDEX",
        accepts: "auto, or 0 to 255",
        help: "The entry of the port's GID table. On RoCE it selects the address and the version.",
        must_match: false,
        parse: |s, text| auto_or(text, |text| number(text, ..)).map(|n| s.gid_index = n),
        show: |s| or_auto(s.gid_index),
    },
    Variable {
        name: "FARSIDE_PKEY",
        accepts: "auto, or hex from 0x0001 to 0xffff, except 0x8000",
        help: "The InfiniBand partition key. It is hex with or without 0x.",
        must_match: false,
        parse: |s, text| auto_or(text, partition_key).map(|key| s.pkey = key),
        show: |s| or_auto(s.pkey.map(|key| format!("{key:#06x}"))),
    },
    Variable {
        name: "FARSIDE_SERVICE_LEVEL",
        accepts: "0 to 15",
        help: "The InfiniBand service level.",
        must_match: false,
        parse: |s, text| number(text, ..=15).map(|n| s.service_level = n),
        show: |s| s.service_level.to_string(),
    },
    Variable {
        name: "FARSIDE_TRAFFIC_CLASS",
        accepts: "auto, or 0 to 255",
        help: "The traffic class of routed packets. On RoCE v2 its upper six bits are the DSCP, and \
               with auto it is the class that the port has been given, or else 0.",
        must_match: false,
        parse: |s, text| auto_or(text, |text| number(text, ..)).map(|n| s.traffic_class = n),
        show: |s| or_auto(s.traffic_class),
    },
    Variable {
        name: "FARSIDE_RELAXED_ORDERING",
        accepts: "auto, on or off",
        help: "Whether an adapter may write bulk data to memory in any order (relaxed PCIe \
               ordering). Flags and atomics keep their order. With auto it is on for AMD's processors.",
        must_match: false,
        parse: |s, text| auto_or(text, switch).map(|on| s.relaxed_ordering = on),
        show: |s| or_auto(s.relaxed_ordering.map(show_switch)),
    },
    Variable {
        name: "FARSIDE_MTU",
        accepts: "auto, 256, 512, 1024, 2048 or 4096",
        help: "The path MTU in bytes. With auto it is the lower of the two ports' active MTUs.",
        must_match: false,
        parse: |s, text| auto_or(text, mtu).map(|n| s.mtu = n),
        show: |s| or_auto(s.mtu),
    },
    Variable {
        name: "FARSIDE_ACK_TIMEOUT",
        accepts: "1 to 31",
        help: "A device waits 4.096 µs times 2 to this power for an acknowledgement, and gives a \
               peer up for dead after 7 tries. Raise it if a congested fabric fails healthy jobs.",
        must_match: false,
        parse: |s, text| number(text, 1..=31).map(|n| s.ack_timeout = n),
        show: |s| s.ack_timeout.to_string(),
    },
    Variable {
        name: "FARSIDE_CONNECTIONS",
        accepts: "auto, or 2 to 16777216",
        help: "The most reliable queue pairs that a rank has at a time, over all its workers and \
               rails. Idle ones are closed to make room, and reopened on use. With auto it follows \
               from the device's limit and the ranks on the node.",
        must_match: false,
        parse: |s, text| {
            auto_or(text, |it| number(it, CONNECTIONS_MIN..=1 << 24)).map(|n| s.connections = n)
        },
        show: |s| or_auto(s.connections),
    },
    Variable {
        name: "FARSIDE_SEND_DEPTH",
        accepts: "1 to 65536",
        help: "How many work requests may be in flight to one peer, if the device allows.",
        must_match: false,
        parse: |s, text| number(text, 1..=65536).map(|n| s.send_depth = n),
        show: |s| s.send_depth.to_string(),
    },
    Variable {
        name: "FARSIDE_RECV_DEPTH",
        accepts: "1 to 65536",
        help: "How many buffers are posted to the shared receive queue, if the device allows. \
               A rank with many connections posts up to four times as many.",
        must_match: false,
        parse: |s, text| number(text, 1..=65536).map(|n| s.recv_depth = n),
        show: |s| s.recv_depth.to_string(),
    },
    Variable {
        name: "FARSIDE_PIN_CACHE",
        accepts: "a size",
        help: "The most memory that stays registered between operations, within the memlock \
               limit. 0 switches the registration cache off.",
        must_match: false,
        parse: |s, text| size(text, ..).map(|n| s.pin_cache = n),
        show: |s| show_size(s.pin_cache),
    },
    Variable {
        name: "FARSIDE_PIN_FROM",
        accepts: "a size from 1",
        help: "The smallest buffer that is registered instead of copied. For memory that the \
               cache cannot keep, it is 128KiB at least.",
        must_match: false,
        parse: |s, text| size(text, 1..).map(|n| s.pin_from = n),
        show: |s| show_size(s.pin_from),
    },
];

fn named<T: Copy>(choices: &[(&str, T)], text: &str) -> Option<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|choice| choice.1)
}

fn name_of<T: PartialEq>(choices: &[(&str, T)], value: T) -> String {
    or_auto(choices.iter().find(|choice| choice.1 == value).map(|choice| choice.0))
}

fn auto_or<T>(text: &str, parse: fn(&str) -> Option<T>) -> Option<Option<T>> {
    if text.eq_ignore_ascii_case(AUTO) { Some(None) } else { parse(text).map(Some) }
}

fn or_auto(value: Option<impl Display>) -> String {
    value.map_or_else(|| AUTO.into(), |value| value.to_string())
}

fn number<T: FromStr + PartialOrd>(text: &str, range: impl RangeBounds<T>) -> Option<T> {
    text.parse().ok().filter(|n| range.contains(n))
}

/// As a switch, 0 is off, and on is the seed 1.
fn seed(text: &str) -> Option<Option<u64>> {
    switch(text).map(|on| on.then_some(1)).or_else(|| number(text, 1..).map(Some))
}

/// The kernel allows 63 bytes. Case is kept for messages, and ignored in the search.
fn device_name(text: &str) -> Option<String> {
    (text.len() < 64 && text.bytes().all(|byte| byte.is_ascii_graphic())).then(|| text.into())
}

/// The top bit is membership; the rest names the partition, and zero names none.
fn partition_key(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u16::from_str_radix(digits, 16).ok().filter(|key| key & 0x7fff != 0)
}

fn mtu(text: &str) -> Option<u32> {
    number::<u32>(text, 256..=4096).filter(|bytes| bytes.is_power_of_two())
}
