//! The `FARSIDE_*` variables.
//!
//! [`VARIABLES`] defines each one. Parsing, error messages, `farside info --env` and the table in
//! `docs/settings.md` all follow from it.

mod coll;
pub mod syntax;
mod table;
#[cfg(test)]
mod tests;

pub use coll::{ALGORITHMS, Overrides};
pub use table::{VARIABLES, Variable};

use crate::{Result, error};
use std::ffi::OsStr;
use std::time::Duration;

const PREFIX: &str = "FARSIDE_";

/// The most ports that one rank uses.
pub const RAILS_MAX: usize = 4;

/// One queue pair to call with, and one to answer with.
pub(crate) const CONNECTIONS_MIN: usize = 2;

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
    /// Libfabric alone, even within a node.
    Ofi,
}

/// Who advances started work while the program is outside the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// A thread that sleeps until a waiting peer wakes it.
    Agent,
    /// A thread that polls.
    Thread,
}

/// Everything that a user can tune.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `FARSIDE_TRANSPORT`
    pub transport: LaneChoice,
    /// `FARSIDE_NODE_SIZE`
    pub node_size: Option<usize>,
    /// `FARSIDE_SPIN`: the microseconds that a waiting thread polls and yields before it sleeps
    pub spin: u64,
    /// `FARSIDE_PROGRESS`
    pub progress: Progress,
    /// `FARSIDE_WORKERS`
    pub workers: Option<usize>,
    /// `FARSIDE_STALL`
    pub stall: Duration,
    /// `FARSIDE_STATS`
    pub stats: bool,
    /// `FARSIDE_CHAOS`: its seed
    pub chaos: Option<u64>,
    /// `FARSIDE_CHECK`
    pub check: bool,
    /// `FARSIDE_EAGER_MAX`
    pub eager_max: usize,
    /// `FARSIDE_UNEXPECTED_MAX`
    pub unexpected_max: usize,
    /// `FARSIDE_ARENA`
    pub arena: usize,
    /// `FARSIDE_MEMORY_MODEL`: whether it is `separate`
    pub separate: bool,
    /// `FARSIDE_COLL`
    pub coll: Overrides,
    /// `FARSIDE_OFI_PROVIDER`
    pub ofi_provider: Option<String>,
    /// `FARSIDE_DEVICE`
    pub device: Option<String>,
    /// `FARSIDE_PORT`
    pub port: Option<u8>,
    /// `FARSIDE_RAILS`
    pub rails: Option<usize>,
    /// `FARSIDE_STRIPE_FROM`
    pub stripe_from: usize,
    /// `FARSIDE_GID_INDEX`
    pub gid_index: Option<u8>,
    /// `FARSIDE_PKEY`
    pub pkey: Option<u16>,
    /// `FARSIDE_SERVICE_LEVEL`
    pub service_level: u8,
    /// `FARSIDE_TRAFFIC_CLASS`
    pub traffic_class: Option<u8>,
    /// `FARSIDE_RELAXED_ORDERING`
    pub relaxed_ordering: Option<bool>,
    /// `FARSIDE_MTU`
    pub mtu: Option<u32>,
    /// `FARSIDE_ACK_TIMEOUT`
    pub ack_timeout: u8,
    /// `FARSIDE_CONNECTIONS`
    pub connections: Option<usize>,
    /// `FARSIDE_SEND_DEPTH`
    pub send_depth: u32,
    /// `FARSIDE_RECV_DEPTH`
    pub recv_depth: u32,
    /// `FARSIDE_PIN_CACHE`
    pub pin_cache: usize,
    /// `FARSIDE_PIN_FROM`
    pub pin_from: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transport: LaneChoice::Auto,
            node_size: None,
            spin: 2000,
            progress: Progress::Agent,
            workers: None,
            stall: Duration::from_secs(300),
            stats: false,
            chaos: None,
            check: false,
            eager_max: 32 << 10,
            unexpected_max: 256 << 10,
            arena: 32 << 20,
            separate: false,
            coll: Overrides::default(),
            ofi_provider: None,
            device: None,
            port: None,
            rails: None,
            stripe_from: 64 << 10,
            gid_index: None,
            pkey: None,
            service_level: 0,
            traffic_class: None,
            relaxed_ordering: None,
            mtu: None,
            ack_timeout: 19,
            connections: None,
            send_depth: 128,
            recv_depth: 256,
            pin_cache: 1 << 30,
            pin_from: 32 << 10,
        }
    }
}

impl Settings {
    /// Reads this process's environment, as [`Settings::from_vars`] does.
    pub fn from_env() -> Result<(Self, Vec<String>)> {
        Self::from_vars(std::env::vars_os())
    }

    /// Reads names and values. Beside the settings it returns a warning for each `FARSIDE_*` name
    /// that it does not know, for the caller to print once.
    ///
    /// Case and surrounding white space do not matter, and an empty value is the same as none.
    ///
    /// ```
    /// use farside_transport::settings::{LaneChoice, Settings};
    ///
    /// let vars = [("FARSIDE_TRANSPORT", "Verbs "), ("FARSIDE_SPINN", "0")];
    /// let (settings, warnings) = Settings::from_vars(vars)?;
    /// assert_eq!(settings.transport, LaneChoice::Verbs);
    /// assert!(warnings[0].contains("did you mean FARSIDE_SPIN?"));
    /// # Ok::<(), farside_transport::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Setting`](crate::ErrorKind::Setting) if a variable does not accept its value.
    pub fn from_vars(
        vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Result<(Self, Vec<String>)> {
        let mut ours: Vec<_> = vars
            .into_iter()
            .map(|(name, value)| (name.as_ref().to_string_lossy().trim().to_owned(), value))
            .filter(|(name, _)| name.to_ascii_uppercase().starts_with(PREFIX))
            .collect();
        // Of two spellings of one name, the upper-case one is applied last, and so wins.
        ours.sort_by_key(|(name, _)| *name == name.to_ascii_uppercase());

        let (mut settings, mut warnings) = (Self::default(), Vec::new());
        for (name, value) in ours {
            let value = value.as_ref();
            let text = value.to_str().map(str::trim);
            if text == Some("") {
                continue;
            }
            match VARIABLES.iter().find(|variable| variable.name.eq_ignore_ascii_case(&name)) {
                Some(variable) => {
                    text.and_then(|text| variable.set(&mut settings, text)).ok_or_else(|| {
                        let accepts = variable.accepts;
                        error!(Setting, "{name}={value:?} is not valid: it accepts {accepts}")
                    })?
                }
                None => warnings.push(unknown(&name)),
            }
        }
        Ok((settings, warnings))
    }
}

fn unknown(name: &str) -> String {
    let stem = name[PREFIX.len()..].to_ascii_uppercase();
    // One measure forgives a name that was cut short, and the other swapped letters.
    let likeness = |variable: &Variable| {
        let known = &variable.name[PREFIX.len()..];
        strsim::jaro_winkler(&stem, known) + strsim::normalized_damerau_levenshtein(&stem, known)
    };
    let nearest = VARIABLES.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    format!(
        "{} is not a setting and is ignored; did you mean {}? `farside info --env` lists them all",
        name.escape_debug(),
        nearest.expect("there are variables").name
    )
}
