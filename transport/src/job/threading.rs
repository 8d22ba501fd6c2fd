//! How many workers each rank has.
//!
//! Ranks give a new communicator its worker without talking, so the number is settled at start-up.
//! It follows from what rank 0 publishes, which makes it the same on all ranks.

use crate::job::settings::{Progress, Settings};
use rustix::process::{Resource, getrlimit};

/// The most workers that a rank can have.
pub const WORKERS_MAX: usize = 16;

/// The most that a rank has unasked: on one node, and where each needs a network lane of its own.
const ON_ONE_NODE: usize = 8;
const WITH_NETWORK: usize = 4;

/// Whether threads of the program will communicate at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threading {
    /// They will not.
    Single,
    /// The program has not said. It gets further workers only where those cost no network lane.
    Unknown,
    /// It has said that they may.
    Multiple,
}

impl Threading {
    pub(crate) fn from_number(number: u8) -> Self {
        [Self::Unknown, Self::Multiple]
            .into_iter()
            .find(|it| *it as u8 == number)
            .unwrap_or(Self::Single)
    }

    /// `Single`, if further workers would be in the way: a polling agent has one core for all of
    /// them, the checks compare only what one worker sees, and their mailboxes count against limits.
    pub(crate) fn within(self, settings: &Settings) -> Self {
        let is_limited = [Resource::Fsize, Resource::As].map(|it| getrlimit(it).current.is_some());
        let is_hindered = settings.progress == Progress::Thread || settings.check;
        if is_hindered || is_limited.contains(&true) { Self::Single } else { self }
    }

    /// The number of workers when `FARSIDE_WORKERS` is `auto`. `cores` is asked for those of a rank
    /// only if they matter.
    pub(crate) fn workers<E>(
        self,
        has_network: bool,
        cores: impl FnOnce() -> Result<usize, E>,
    ) -> Result<usize, E> {
        let most = match (self, has_network) {
            (Self::Single, _) | (Self::Unknown, true) => return Ok(1),
            (Self::Multiple, true) => WITH_NETWORK,
            (_, false) => ON_ONE_NODE,
        };
        // Threads that share one core gain nothing.
        Ok(if cores()? > 1 { most } else { 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::Threading::{Multiple, Single, Unknown};

    #[test]
    fn only_threads_that_were_asked_for_and_have_cores_cost_network_lanes() {
        let workers = |has_network, cores| {
            [Single, Unknown, Multiple]
                .map(|it| it.workers(has_network, || Ok::<_, ()>(cores)).unwrap())
        };
        assert_eq!([workers(false, 2), workers(true, 2)], [[1, 8, 8], [1, 1, 4]]);
        assert_eq!([workers(false, 1), workers(true, 1)], [[1; 3]; 2]);
    }
}
