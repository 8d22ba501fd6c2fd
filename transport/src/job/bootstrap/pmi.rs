//! A job whose launcher speaks PMI-1.
//!
//! A record goes into the launcher's key-value store as hex, cut into as many pieces as the
//! launcher's limit on a value needs. Every piece but the last ends in [`MORE`].

use super::ledger::{ABSENT, Ledger};
use super::line::{Line, PROCESS_MAPPING};
use super::link::Link;
use super::{Aborter, Bootstrap, RECORD_MAX, mapping, stall};
use crate::{Rank, Result, error};
use std::str::FromStr;

const MORE: &str = "+";

pub(super) struct Pmi {
    link: Link,
    rank: Rank,
    size: usize,
    /// The name of the job's key-value store.
    store: String,
    /// The launcher's limit on a key, which counts a NUL.
    key_max: usize,
    /// The hex digits that one value can hold.
    piece_len: usize,
    ledger: Ledger,
}

impl Pmi {
    /// Joins over a new connection, on which the launcher first tells process `id` who it is.
    pub fn introduce(mut link: Link, id: usize) -> Result<Self> {
        link.call(Line::new("initack").with("pmiid", id), "initack")?;
        let facts = [link.expect("set")?, link.expect("set")?, link.expect("set")?];
        let fact = |key| {
            let found = facts.iter().find_map(|line| line.parse(key));
            found.ok_or_else(|| error!(Launcher, "the launcher at PMI_PORT did not give a {key}"))
        };
        Self::join(link, fact("rank")?, fact("size")?)
    }

    pub fn join(mut link: Link, rank: Rank, size: usize) -> Result<Self> {
        if rank >= size {
            return Err(error!(Launcher, "the launcher made this rank {rank} of a job of {size}"));
        }
        let init = Line::new("init").with("pmi_version", 1).with("pmi_subversion", 1);
        link.call(init, "response_to_init")?;
        let maxes = link.call(Line::new("get_maxes"), "maxes")?;
        let key_max = field(&maxes, "keylen_max")?;
        let piece_len = field::<usize>(&maxes, "vallen_max")?.saturating_sub(MORE.len() + 1);
        if piece_len == 0 {
            return Err(error!(Launcher, "the launcher's values are too short for use: {maxes}"));
        }
        let store = field(&link.call(Line::new("get_my_kvsname"), "my_kvsname")?, "kvsname")?;
        Ok(Self { link, rank, size, store, key_max, piece_len, ledger: Ledger::default() })
    }

    fn barrier(&mut self, name: &str) -> Result<()> {
        stall::watch_barrier(self.rank, name, || {
            self.link.call(Line::new("barrier_in"), "barrier_out")
        })
        .map(drop)
    }

    fn request(&self, command: &str, key: &str) -> Line {
        Line::new(command).with("kvsname", &self.store).with("key", key)
    }

    fn key(&self, name: &str, rank: Rank, piece: usize) -> Result<String> {
        let (key, max) = (format!("fs-{name}-{rank}-{piece}"), self.key_max);
        if key.len() >= max {
            return Err(error!(Launcher, "key {key} does not fit the launcher's {max} bytes"));
        }
        Ok(key)
    }
}

impl Bootstrap for Pmi {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        self.ledger.check_open()?;
        let reply = self.link.ask(&self.request("get", PROCESS_MAPPING), "get_result")?;
        let text = reply.get("value").filter(|_| reply.refusal().is_none());
        Ok(text.and_then(|text| mapping::node_ranks(text, self.rank, self.size)))
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.ledger.enter(name, record)?;
        let digits = hex::encode(record);
        for (piece, start) in (0..digits.len()).step_by(self.piece_len).enumerate() {
            let value = match digits[start..].split_at_checked(self.piece_len) {
                Some((head, rest)) if !rest.is_empty() => format!("{head}{MORE}"),
                _ => digits[start..].to_owned(),
            };
            let put = self.request("put", &self.key(name, self.rank, piece)?).with("value", value);
            self.link.call(put, "put_result")?;
        }
        self.barrier(name)
    }

    fn abstain(&mut self, name: &str) -> Result<()> {
        self.ledger.enter(name, ABSENT)?;
        self.barrier(name)
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        let own = self.ledger.check_lookup(name, rank, self.size)?;
        if rank == self.rank {
            return Ok(own.to_vec());
        }
        let corrupt = || error!(Launcher, "the launcher garbled rank {rank}'s record {name:?}");
        let mut digits = String::new();
        for piece in 0..(2 * RECORD_MAX).div_ceil(self.piece_len) {
            let get = self.request("get", &self.key(name, rank, piece)?);
            let value: String = field(&self.link.call(get, "get_result")?, "value")?;
            digits += value.trim_end_matches(MORE);
            if !value.ends_with(MORE) {
                let record = hex::decode(digits).ok();
                return record.filter(|r| (1..=RECORD_MAX).contains(&r.len())).ok_or_else(corrupt);
            }
        }
        Err(corrupt())
    }

    fn part_number(&mut self) -> Result<Option<i32>> {
        let reply = self.link.ask(&Line::new("get_appnum"), "appnum")?;
        Ok(reply.parse("appnum").filter(|&number| number >= 0 && reply.refusal().is_none()))
    }

    fn check(&mut self) -> Result<()> {
        self.link.check()
    }

    fn own_up(&mut self) {
        self.link.hang_up_in_a_panic();
    }

    fn finish(&mut self) -> Result<()> {
        self.ledger.close()?;
        self.link.call(Line::new("finalize"), "finalize_ack").map(drop)
    }

    fn aborter(&self) -> Aborter {
        self.link.aborter()
    }
}

fn field<T: FromStr>(reply: &Line, key: &str) -> Result<T> {
    reply.parse(key).ok_or_else(|| error!(Launcher, "the launcher sent no valid {key} in {reply}"))
}
