//! How ranks learn who they are and find each other, before any lane is open.

use crate::{Rank, Result};

/// The largest record that a rank may publish, in bytes.
pub const RECORD_MAX: usize = 256;

/// A job's out-of-band channel, usually its launcher.
pub trait Bootstrap: Send {
    /// This process's rank.
    fn rank(&self) -> Rank;

    /// The number of ranks in the job.
    fn size(&self) -> usize;

    /// The ranks that the launcher placed on this node, ascending, if it says so.
    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>>;

    /// Publishes this rank's `record` under `name`, and returns once every rank has done so.
    /// A name is lower-case letters and is used once. A record has 1 to [`RECORD_MAX`] bytes.
    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()>;

    /// The record that `rank` published under `name`. Any thread may ask, until `finish`.
    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>>;

    /// Tells the launcher that this rank ended in good order. Dropping without it means failure.
    fn finish(&mut self) -> Result<()>;
}
