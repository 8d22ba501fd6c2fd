//! Accumulate cases, which show what each choice of ordering, atomicity and completion costs.

use super::cases::{End, WINDOW};
use super::timing::{Timer, Workload};
use crate::failure;
use farside::{Access, Action, Atomicity, Completion, Layout, Op, Ordering, Result, Storage};

/// The number of updates per flush, when an update has more than one element.
const LONG_SERIES: usize = 4;

/// One way to update an array of `i64`.
#[derive(Clone, Copy)]
pub struct Way {
    pub action: Action,
    pub access: Access,
    pub ordering: Ordering,
    pub atomicity: Atomicity,
    pub completion: Completion,
    /// Whether the target is a `Vec`.
    pub heap: bool,
    /// Whether only every second element of the target is used.
    pub strided: bool,
}

/// A sum with MPI's guarantees.
pub const SUM: Way = Way {
    action: Action::Combine(Op::Sum),
    access: Access::Write,
    ordering: Ordering::Program,
    atomicity: Atomicity::Element,
    completion: Completion::Local,
    heap: false,
    strided: false,
};

impl Way {
    /// The nanoseconds of one update, in a series that ends with a flush.
    pub fn time(self, timer: &mut Timer<'_>, bytes: usize) -> failure::Result<f64> {
        let len = bytes / 8 * self.stride();
        match self.heap {
            true => self.time_on(timer, bytes, vec![0; len]),
            false => self.time_on(timer, bytes, timer.world.allocate(len)?),
        }
    }

    fn stride(self) -> usize {
        1 + usize::from(self.strided)
    }

    fn time_on(
        self,
        timer: &mut Timer<'_>,
        bytes: usize,
        storage: impl Storage<i64>,
    ) -> failure::Result<f64> {
        let mut end = End::new(timer.world, storage, self.access)?;
        if let End::Origin(remote) = &mut end {
            let chosen = remote.with_ordering(self.ordering).with_atomicity(self.atomicity);
            *remote = chosen.with_completion(self.completion);
        }
        let gaps =
            Layout::vector(bytes / 8, 1, 2, &Layout::of::<i64>()).map_err(farside::Error::from)?;
        let series = if bytes > 8 { LONG_SERIES } else { WINDOW };
        let work =
            Updates { way: self, series, end, gaps, values: vec![0; bytes / 8], expected: 0 };
        Ok(timer.time(bytes, work)? / series as f64)
    }
}

struct Updates<S> {
    way: Way,
    /// The updates before each flush.
    series: usize,
    end: End<i64, S>,
    gaps: Layout,
    values: Vec<i64>,
    expected: i64,
}

impl<S> Workload for Updates<S> {
    fn prepare(&mut self, value: f64) -> Result<()> {
        self.values.fill(value as i64);
        Ok(())
    }

    fn run(&mut self, count: usize) -> Result<()> {
        let Self { way, series, end, gaps, values, expected } = self;
        let sum = *expected + (count * *series) as i64 * values[0];
        *expected = if way.action == Action::Replace { values[0] } else { sum };
        let End::Origin(remote) = end else { return Ok(()) };
        for _ in 0..count {
            match way.strided {
                true => (0..*series)
                    .try_for_each(|_| remote.accumulate((0, &*gaps), values, way.action))?,
                false => (0..*series).try_for_each(|_| remote.accumulate(0, values, way.action))?,
            }
            remote.flush()?;
        }
        Ok(())
    }

    fn verify(&mut self, _: f64) -> Result<bool> {
        let End::Target(region) = &self.end else { return Ok(true) };
        let mut found = vec![0; region.len()];
        region.read(0, &mut found)?;
        Ok(found.iter().step_by(self.way.stride()).all(|&value| value == self.expected))
    }
}
