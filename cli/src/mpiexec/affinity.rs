//! `--bind-to` and `--map-by`: where on its node a rank runs.

use super::placement::Mapping;
use crate::run::{Bind, parse_size};
use farside_transport::topology::Topology;

/// A part of a node that ranks are bound to, or spread over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    None,
    Thread,
    Core,
    Numa,
    Package,
}

impl Level {
    fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "none" | "board" | "machine" => Self::None,
            "hwthread" => Self::Thread,
            "core" | "l1cache" | "l2cache" => Self::Core,
            "numa" | "l3cache" => Self::Numa,
            "socket" | "package" => Self::Package,
            _ => return None,
        })
    }

    /// How many of them this node has. Other nodes are taken to have as many.
    fn count(self) -> Option<usize> {
        match self {
            Self::Numa => Some(Topology::of_cpus().numa_nodes.len().max(1)),
            Self::Package => Some(Topology::of_cpus().packages.len().max(1)),
            Self::None | Self::Thread | Self::Core => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Affinity {
    pub bind_to: Option<Level>,
    /// What neighbouring ranks are spread over.
    pub spread_over: Option<Level>,
    /// The cores that each rank is to have.
    pub cores: Option<usize>,
}

impl Affinity {
    /// Takes the value of `--bind-to`, such as `core` or `core:4`.
    pub fn parse_bind_to(&mut self, value: &str) -> Result<(), String> {
        let forms = || "it takes none, hwthread, core, core:N, numa or socket".to_owned();
        let value = value.to_ascii_lowercase();
        let mut words = value.split([':', ',']);
        self.bind_to = Some(words.next().and_then(Level::parse).ok_or_else(forms)?);
        for word in words.filter(|word| !["overload-allowed", "if-supported"].contains(word)) {
            let cores = parse_size(word).ok().filter(|_| self.bind_to == Some(Level::Core));
            self.cores = Some(cores.ok_or_else(forms)?);
        }
        Ok(())
    }

    /// Takes the value of `--map-by`, such as `node` or `ppr:2:socket:PE=4`.
    pub fn parse_map_by(&mut self, value: &str, mapping: &mut Mapping) -> Result<(), String> {
        let forms =
            || "it takes slot, core, numa, socket, node or ppr:N:node, and :PE=N".to_owned();
        let value = value.to_ascii_lowercase();
        let mut words = value.split([':', ',']);
        match words.next().unwrap_or_default() {
            "" | "slot" | "seq" => {}
            "node" => mapping.round_robin = true,
            "ppr" => {
                let each = words.next().and_then(|it| parse_size(it).ok()).ok_or_else(forms)?;
                let unit = words.next().unwrap_or_default();
                self.spread_over = Level::parse(unit);
                let units =
                    if unit == "node" { Some(1) } else { self.spread_over.and_then(Level::count) };
                mapping.per_node = Some(each * units.ok_or_else(forms)?);
            }
            word => self.spread_over = Some(Level::parse(word).ok_or_else(forms)?),
        }
        for word in
            words.filter(|word| !["oversubscribe", "nooversubscribe", "span"].contains(word))
        {
            let cores = word.strip_prefix("pe=").unwrap_or(word);
            self.cores = Some(parse_size(cores).map_err(|_| forms())?);
        }
        Ok(())
    }

    /// The nearest that `farside run` has. Its equal shares of the cores spread ranks over the node,
    /// keep each within a package, and give it as many cores as there are to give.
    pub fn on_this_node(self) -> Bind {
        let is_spread = matches!(self.spread_over, Some(Level::Numa | Level::Package));
        match self.bind_to {
            Some(Level::None) => Bind::None,
            Some(Level::Thread | Level::Core) if !is_spread && self.cores <= Some(1) => Bind::Core,
            _ => Bind::Share,
        }
    }
}
