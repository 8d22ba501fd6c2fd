//! The `FARSIDE_*` variables.

/// Which lane carries traffic between ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaneChoice {
    /// Shared memory within a node, and the network between nodes.
    Auto,
    /// Shared memory alone.
    Shm,
    /// Verbs alone, even within a node.
    Verbs,
}

/// Everything that a user can tune.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `FARSIDE_TRANSPORT`
    pub transport: LaneChoice,
    /// `FARSIDE_NODE_SIZE`
    pub node_size: Option<usize>,
    /// `FARSIDE_SPIN`, in microseconds
    pub spin: u64,
    /// `FARSIDE_DEVICE`
    pub device: Option<String>,
    /// `FARSIDE_PORT`
    pub port: Option<u8>,
    /// `FARSIDE_GID_INDEX`
    pub gid_index: Option<u8>,
    /// `FARSIDE_PKEY`
    pub pkey: Option<u16>,
    /// `FARSIDE_SERVICE_LEVEL`
    pub service_level: u8,
    /// `FARSIDE_TRAFFIC_CLASS`
    pub traffic_class: u8,
    /// `FARSIDE_MTU`
    pub mtu: Option<u32>,
    /// `FARSIDE_SEND_DEPTH`
    pub send_depth: u32,
    /// `FARSIDE_RECV_DEPTH`
    pub recv_depth: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transport: LaneChoice::Auto,
            node_size: None,
            spin: 2000,
            device: None,
            port: None,
            gid_index: None,
            pkey: None,
            service_level: 0,
            traffic_class: 0,
            mtu: None,
            send_depth: 128,
            recv_depth: 256,
        }
    }
}
