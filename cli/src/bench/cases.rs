//! The cases of `farside bench`, and their workloads.

use super::busy::Busy;
use super::choices::{SUM, Way};
use super::timing::{Timer, Workload};
use crate::failure;
use farside::{Access, Boundary::Periodic, Comm, Exchange, Op::Sum, Plan, Pod, Region, Remote};
use farside::{Action::Replace, Atomicity, Completion, Ordering, Result, Storage};
use std::hint::black_box;

const K: usize = 1 << 10;
const M: usize = 1 << 20;
/// Operations in flight in the cases that measure a rate.
pub const WINDOW: usize = 64;
const TAG: u32 = 0;

pub struct Case {
    name: &'static str,
    pub sizes: &'static [usize],
    /// Returns the nanoseconds of one operation on that many bytes.
    pub run: fn(&mut Timer<'_>, usize) -> failure::Result<f64>,
}

impl Case {
    pub fn label(&self, bytes: usize) -> String {
        match bytes {
            0 => self.name.into(),
            1..K => format!("{}.{bytes}", self.name),
            K..M => format!("{}.{}K", self.name, bytes / K),
            M.. => format!("{}.{}M", self.name, bytes / M),
        }
    }
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case { name: "send.latency", sizes: &[8, K], run: |t, n| Ok(t.time(n, Messages::new(t.world, n, 1))? / 2.0) },
    Case { name: "send.rate", sizes: &[8], run: |t, n| Ok(t.time(n, Messages::new(t.world, n, WINDOW))? / WINDOW as f64) },
    Case { name: "put", sizes: &[8, 64 * K, M], run: |t, n| rma(t, n, Rma::Put(1), false) },
    Case { name: "put.rate", sizes: &[8], run: |t, n| Ok(rma(t, n, Rma::Put(WINDOW), false)? / WINDOW as f64) },
    Case { name: "put.heap", sizes: &[8, M], run: |t, n| rma(t, n, Rma::Put(1), true) },
    Case { name: "get", sizes: &[8, M], run: |t, n| rma(t, n, Rma::Get, false) },
    Case { name: "get.heap", sizes: &[8, M], run: |t, n| rma(t, n, Rma::Get, true) },
    Case { name: "fetch_add", sizes: &[8], run: |t, n| counter(t, n, t.world.allocate(1)?, Access::Counter) },
    Case { name: "fetch_add.locked", sizes: &[8], run: |t, n| counter(t, n, t.world.allocate(1)?, Access::Write) },
    Case { name: "fetch_add.heap", sizes: &[8], run: |t, n| counter(t, n, vec![0], Access::Counter) },
    Case { name: "busy.put", sizes: &[8], run: |t, n| busy_put(t, n, t.world.allocate(n / 8)?) },
    Case { name: "busy.put.heap", sizes: &[8], run: |t, n| busy_put(t, n, vec![0.0; n / 8]) },
    Case { name: "busy.fetch_add", sizes: &[8], run: |t, n| busy_counter(t, n, t.world.allocate(1)?, Access::Counter) },
    Case { name: "busy.fetch_add.locked", sizes: &[8], run: |t, n| busy_counter(t, n, t.world.allocate(1)?, Access::Write) },
    Case { name: "busy.fetch_add.heap", sizes: &[8], run: |t, n| busy_counter(t, n, vec![0], Access::Write) },
    Case { name: "sum", sizes: &[8, 64 * K], run: |t, n| SUM.time(t, n) },
    Case { name: "sum.not_atomic", sizes: &[8, 64 * K], run: |t, n| Way { atomicity: Atomicity::None, ..SUM }.time(t, n) },
    Case { name: "sum.whole", sizes: &[8, 64 * K], run: |t, n| Way { atomicity: Atomicity::Whole, ..SUM }.time(t, n) },
    Case { name: "sum.remote", sizes: &[8], run: |t, n| Way { completion: Completion::Remote, ..SUM }.time(t, n) },
    Case { name: "sum.strided", sizes: &[8 * K], run: |t, n| Way { strided: true, ..SUM }.time(t, n) },
    Case { name: "sum.heap", sizes: &[8, 64 * K], run: |t, n| Way { heap: true, ..SUM }.time(t, n) },
    Case { name: "sum.heap.remote", sizes: &[8], run: |t, n| Way { heap: true, completion: Completion::Remote, ..SUM }.time(t, n) },
    Case { name: "sum.words", sizes: &[8], run: |t, n| Way { access: Access::Words, ..SUM }.time(t, n) },
    Case { name: "sum.words.unordered", sizes: &[8], run: |t, n| Way { access: Access::Words, ordering: Ordering::None, ..SUM }.time(t, n) },
    Case { name: "replace", sizes: &[8, 64 * K], run: |t, n| Way { action: Replace, ..SUM }.time(t, n) },
    Case { name: "replace.loose", sizes: &[8, 64 * K], run: |t, n| Way { action: Replace, ordering: Ordering::None, atomicity: Atomicity::None, ..SUM }.time(t, n) },
    Case { name: "barrier", sizes: &[0], run: |t, n| t.time(n, Collective::new(t.world.plan_barrier()?)) },
    Case { name: "broadcast", sizes: &[8, M], run: |t, n| t.time(n, Collective::new(t.world.plan_broadcast::<f64>(n / 8, 0)?)) },
    Case { name: "allgather", sizes: &[8, 64 * K], run: |t, n| t.time(n, Collective::new(t.world.plan_allgather::<f64>(n / 8)?)) },
    Case { name: "allreduce", sizes: &[8, K, 64 * K, M, 64 * M], run: allreduce },
    Case { name: "halo", sizes: &[K, 64 * K, M], run: halo },
];

/// Whether every value is `expected`. It has no early exit, so that it vectorizes and the batches
/// follow each other closely.
pub fn all_are(values: &[f64], expected: f64) -> bool {
    values.iter().fold(true, |all, &value| all & (value == expected))
}

/// Rank 0 sends a window of messages, and rank 1 answers with one.
pub struct Messages<'a> {
    world: &'a Comm,
    window: usize,
    sent: Vec<f64>,
    received: Vec<f64>,
}

impl<'a> Messages<'a> {
    pub fn new(world: &'a Comm, bytes: usize, window: usize) -> Self {
        Self { world, window, sent: vec![0.0; bytes / 8], received: vec![0.0; bytes / 8] }
    }
}

impl Workload for Messages<'_> {
    fn prepare(&mut self, value: f64) -> Result<()> {
        self.sent.fill(value);
        Ok(())
    }

    fn run(&mut self, count: usize) -> Result<()> {
        let Self { world, window, sent, received } = self;
        (0..count).try_for_each(|_| match world.rank() {
            0 => {
                (0..*window).try_for_each(|_| world.send(1, TAG, sent))?;
                world.recv_into(1, TAG, received).map(drop)
            }
            1 => {
                (0..*window).try_for_each(|_| world.recv_into(0, TAG, received).map(drop))?;
                world.send(0, TAG, sent)
            }
            _ => Ok(()),
        })
    }

    fn verify(&mut self, _: f64) -> Result<bool> {
        Ok(self.world.rank() > 1 || self.received == self.sent)
    }
}

/// This rank's end of a one-sided case: rank 1 exposes a region, and rank 0 attaches it.
pub enum End<T, S> {
    Origin(Remote<T>),
    Target(Region<T, S>),
    Bystander,
}

impl<T: Pod, S: Storage<T>> End<T, S> {
    pub fn new(world: &Comm, storage: S, access: Access) -> Result<Self> {
        Ok(match world.rank() {
            0 => Self::Origin(world.attach(world.recv(1, TAG)?)?),
            1 => {
                let region = world.expose(storage, access);
                world.send(0, TAG, &[region.key()])?;
                Self::Target(region)
            }
            _ => Self::Bystander,
        })
    }
}

#[derive(Clone, Copy)]
enum Rma {
    /// This many puts, and then a flush.
    Put(usize),
    Get,
}

struct Transfers<S> {
    end: End<f64, S>,
    kind: Rma,
    local: Vec<f64>,
}

fn rma(timer: &mut Timer<'_>, bytes: usize, kind: Rma, heap: bool) -> failure::Result<f64> {
    let (world, local) = (timer.world, vec![0.0; bytes / 8]);
    if heap {
        let end = End::new(world, local.clone(), Access::Write)?;
        timer.time(bytes, Transfers { end, kind, local })
    } else {
        let end = End::new(world, world.allocate(local.len())?, Access::Write)?;
        timer.time(bytes, Transfers { end, kind, local })
    }
}

fn busy_put(
    timer: &mut Timer<'_>,
    bytes: usize,
    storage: impl Storage<f64>,
) -> failure::Result<f64> {
    let end = End::new(timer.world, storage, Access::Write)?;
    let work = Transfers { end, kind: Rma::Put(1), local: vec![0.0; bytes / 8] };
    timer.time(bytes, Busy::new(timer.world, work)?)
}

impl<S> Workload for Transfers<S> {
    fn prepare(&mut self, value: f64) -> Result<()> {
        match (&self.end, self.kind) {
            (End::Origin(_), Rma::Put(_)) => self.local.fill(value),
            (End::Target(region), Rma::Get) => region.write(0, &vec![value; region.len()])?,
            _ => {}
        }
        Ok(())
    }

    fn run(&mut self, count: usize) -> Result<()> {
        let End::Origin(remote) = &self.end else { return Ok(()) };
        match self.kind {
            Rma::Put(window) => (0..count).try_for_each(|_| {
                (0..window).try_for_each(|_| remote.put(0, &self.local))?;
                remote.flush()
            }),
            Rma::Get => (0..count).try_for_each(|_| remote.get(0, black_box(&mut self.local))),
        }
    }

    fn verify(&mut self, value: f64) -> Result<bool> {
        match &self.end {
            End::Origin(_) => {}
            End::Target(region) => region.read(0, &mut self.local)?,
            End::Bystander => return Ok(true),
        }
        Ok(all_are(&self.local, value))
    }
}

struct Counting<S> {
    end: End<u64, S>,
    issued: u64,
    fetched: u64,
}

fn counter(
    timer: &mut Timer<'_>,
    bytes: usize,
    storage: impl Storage<u64>,
    access: Access,
) -> failure::Result<f64> {
    let end = End::new(timer.world, storage, access)?;
    timer.time(bytes, Counting { end, issued: 0, fetched: 0 })
}

fn busy_counter(
    timer: &mut Timer<'_>,
    bytes: usize,
    storage: impl Storage<u64>,
    access: Access,
) -> failure::Result<f64> {
    let work = Counting { end: End::new(timer.world, storage, access)?, issued: 0, fetched: 0 };
    timer.time(bytes, Busy::new(timer.world, work)?)
}

impl<S> Workload for Counting<S> {
    fn prepare(&mut self, _: f64) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, count: usize) -> Result<()> {
        if let End::Origin(remote) = &self.end {
            self.issued += count as u64;
            for _ in 0..count {
                self.fetched = remote.fetch_add(0, 1)? + 1;
            }
        }
        Ok(())
    }

    fn verify(&mut self, _: f64) -> Result<bool> {
        Ok(self.fetched == self.issued)
    }
}

/// A plan in which every rank sends the same value, and receives it times `factor`.
pub struct Collective<T> {
    pub plan: Plan<T>,
    pub factor: f64,
}

impl<T> Collective<T> {
    fn new(plan: Plan<T>) -> Self {
        Self { plan, factor: 1.0 }
    }
}

fn allreduce(timer: &mut Timer<'_>, bytes: usize) -> failure::Result<f64> {
    let plan = timer.world.plan_allreduce::<f64>(bytes / 8, Sum)?;
    timer.time(bytes, Collective { plan, factor: timer.world.size() as f64 })
}

impl<T: Pod> Workload for Collective<T> {
    fn prepare(&mut self, value: f64) -> Result<()> {
        self.plan.send_buf().map(|input| bytemuck::cast_slice_mut(input).fill(value))
    }

    fn run(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.plan.start().and_then(|()| self.plan.wait().map(drop)))
    }

    fn verify(&mut self, value: f64) -> Result<bool> {
        let result: &[f64] = bytemuck::cast_slice(self.plan.recv_buf()?);
        Ok(all_are(result, value * self.factor))
    }
}

/// Times a halo exchange on a ring, with half the bytes to each side.
fn halo(timer: &mut Timer<'_>, bytes: usize) -> failure::Result<f64> {
    let ring = timer.world.cartesian([0], [Periodic])?;
    timer.time(bytes, ring.plan_exchange::<f64>(&[bytes / 16; 2])?)
}

impl Workload for Exchange<f64> {
    fn prepare(&mut self, value: f64) -> Result<()> {
        self.send_buf().map(|faces| faces.for_each(|(_, face)| face.fill(value)))
    }

    fn run(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.start().and_then(|()| self.wait().map(drop)))
    }

    fn verify(&mut self, value: f64) -> Result<bool> {
        Ok(self.recv_buf()?.all(|(_, face)| all_are(face, value)))
    }
}
