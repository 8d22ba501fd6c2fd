//! A persistent collective: its phases, and who owns its buffers in each.

use crate::buffers::{Buffers, Runs};
use crate::executor::{self, Executor};
use crate::{Call, Team};
use farside_transport::{Error, Memory, Raw, Result, TaskHandle, Watch, error};
use std::cell::Cell;
use std::ops::Range;

/// Where a plan stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Between runs.
    Idle,
    /// After `start_recv`.
    Receiving,
    /// After `start`.
    Started,
    /// After `wait_recv`.
    Received,
}

/// What the library holds, in each phase, of a memory that has both buffers.
struct Claims {
    /// From `start_recv` on: all of the receive buffer that is not input.
    granted: Runs,
    /// From `start` to `wait_recv`.
    received: Runs,
    /// From `start` to `wait`.
    sent: Runs,
}

/// A planned collective, with the memory that it owns as bytes.
///
/// | Call | Send buffer afterwards | Receive buffer afterwards |
/// |---|---|---|
/// | `start_recv` | the user's | the library's |
/// | `start` (implies `start_recv`) | the library's | the library's |
/// | `wait_recv`, or a true `test_recv` | the library's | the user's |
/// | `wait` (implies `wait_recv`) | the user's | the user's |
///
/// A call in the wrong phase is an error that changes nothing. After any other error the plan
/// stays in its phase, so a buffer that peers may still reach is never lent again. Dropping a plan
/// never waits, in any phase; partners that still need it get an error.
pub struct Plan {
    executor: TaskHandle<Executor>,
    /// The memory of each buffer. Both are empty if the plan owns none.
    send: Raw,
    recv: Raw,
    /// Present if the two are one.
    claims: Option<Box<Claims>>,
    phase: Phase,
    /// See [`Executor::hears_by_am`].
    hears_by_am: bool,
    /// See [`Executor::has_receive_phase`].
    has_receive_phase: bool,
    /// Whether the whole run was over by the time that [`Plan::wait_recv`] returned.
    ended_with_recv: bool,
    /// Whether [`Plan::wait`] has given an error since the last start.
    has_complained: bool,
}

impl Plan {
    /// # Safety
    /// Lent buffers must be apart, valid until [`Plan::close`] or the job's end, and left alone while
    /// they are the library's.
    pub(crate) unsafe fn new(team: &Team, call: &Call<'_>, buffers: Buffers) -> Result<Self> {
        let [send, recv] = [buffers.owned.first(), buffers.owned.last()]
            .map(|it| it.map_or(Raw::EMPTY, Memory::bytes));
        let [sent, received] = &buffers.views;
        // A reduction's memory must not grow with its count, so it also claims its gaps.
        let claim = if call.reducer.is_some() { Runs::around } else { Runs::of };
        let claims = (buffers.owned.len() == 1).then(|| Claims {
            granted: claim(received, call.input(team.shape())),
            received: claim(received, 0..0),
            sent: claim(sent, 0..0),
        });
        // SAFETY: the caller keeps lent buffers valid until the plan is closed or the job ends.
        let executor = TaskHandle::new(team.transport().clone(), unsafe {
            executor::assemble(team, call, buffers)
        }?);
        let (hears_by_am, has_receive_phase) =
            executor.with(|executor, _| (executor.hears_by_am(), executor.has_receive_phase()));
        let claims = claims.map(Box::new);
        Ok(Self {
            executor,
            send,
            recv,
            claims,
            phase: Phase::Idle,
            hears_by_am,
            has_receive_phase,
            ended_with_recv: false,
            has_complained: false,
        })
    }

    /// Takes in what peers have said while this rank computed.
    #[inline(never)]
    fn listen(&self) -> Result<()> {
        self.executor.test(|_| Ok(true)).map(drop)
    }

    /// Where it stands.
    #[inline]
    pub fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    fn allow(&self, call: &str, phases: &[Phase]) -> Result<()> {
        if phases.contains(&self.phase) { Ok(()) } else { Err(self.out_of_phase(call)) }
    }

    #[cold]
    fn out_of_phase(&self, call: &str) -> Error {
        let sound = self
            .executor
            .attempt(|executor, worker| worker.check().and_then(|()| executor.check()));
        let (when, remedy) = match self.phase {
            Phase::Idle => ("before start", "start"),
            Phase::Receiving => ("between start_recv and start", "start"),
            Phase::Started if call == "recv_buf" => ("after start", "wait_recv or wait"),
            Phase::Started | Phase::Received => ("after start", "wait"),
        };
        sound
            .err()
            .unwrap_or_else(|| error!(Phase, "{call} is not allowed {when}: call {remedy} first"))
    }

    /// Fails unless the user may read `bytes` of a memory that has both buffers, or `change` them.
    #[inline]
    fn check_claims(&self, bytes: Raw, change: bool) -> Result<()> {
        let Some(claims) = &self.claims else { return Ok(()) };
        let addresses = bytes.ptr().addr()..bytes.ptr().addr() + bytes.len();
        let is_sent = || change && claims.sent.meets(&addresses);
        let is_held = match self.phase {
            Phase::Idle => false,
            Phase::Receiving => claims.granted.meets(&addresses),
            Phase::Started => claims.received.meets(&addresses) || is_sent(),
            Phase::Received => is_sent(),
        };
        if !is_held {
            return Ok(());
        }
        Err(error!(
            Phase,
            "the library is using some of those elements. Until the run is over, ask for a part \
             that has nothing to be received, and to change it, nothing to be sent"
        ))
    }

    /// # Safety
    /// `bytes` must lie in the plan's memory, and be the user's unless a claim says otherwise.
    #[inline]
    unsafe fn lend(&mut self, bytes: Raw) -> Result<&mut [u8]> {
        self.check_claims(bytes, true)?;
        // SAFETY: the memory lives as long as the plan. No step and no peer touches these bytes in
        // this phase, and the borrow keeps the phase from changing.
        Ok(unsafe { std::slice::from_raw_parts_mut(bytes.ptr(), bytes.len()) })
    }

    /// The send buffer's memory, until `start`.
    #[inline]
    pub fn send_buf(&mut self) -> Result<&mut [u8]> {
        self.allow("send_buf", &[Phase::Idle, Phase::Receiving])?;
        // SAFETY: it is the user's in these phases.
        unsafe { self.lend(self.send) }
    }

    /// The receive buffer's memory, from `wait_recv` until the next `start_recv`.
    #[inline]
    pub fn recv_buf(&mut self) -> Result<&mut [u8]> {
        self.allow("recv_buf", &[Phase::Idle, Phase::Received])?;
        // SAFETY: it is the user's in these phases.
        unsafe { self.lend(self.recv) }
    }

    /// Both at once, while the plan is idle.
    #[inline]
    pub fn buffers(&mut self) -> Result<(&mut [u8], &mut [u8])> {
        self.allow("buffers", &[Phase::Idle])?;
        if self.claims.is_some() {
            return Err(error!(Argument, "a plan in place has one buffer: call recv_buf"));
        }
        // SAFETY: the memory lives as long as the plan, and the two buffers are separate. No step
        // and no peer touches them while the plan is idle, and the borrow keeps it idle.
        let lend = |raw: Raw| unsafe { std::slice::from_raw_parts_mut(raw.ptr(), raw.len()) };
        Ok((lend(self.send), lend(self.recv)))
    }

    fn bytes_of_one_memory(&self, range: Range<usize>) -> Result<Raw> {
        if self.claims.is_none() {
            return Err(error!(
                Argument,
                "only a plan in place lends parts: call send_buf or recv_buf"
            ));
        }
        let (bytes, len) = (self.recv.get(range.start, range.len()), self.recv.len());
        bytes.ok_or_else(|| error!(Argument, "the bytes {range:?} are outside the plan's {len}"))
    }

    /// Some of the one memory that has both buffers, unless it may be receiving now.
    pub fn part(&self, range: Range<usize>) -> Result<&[u8]> {
        let bytes = self.bytes_of_one_memory(range)?;
        self.check_claims(bytes, false)?;
        // SAFETY: the bytes lie in the plan's memory, and the claims show that no step and no peer
        // writes them in this phase. The borrow keeps the phase from changing.
        Ok(unsafe { std::slice::from_raw_parts(bytes.ptr(), bytes.len()) })
    }

    /// The same to change, unless it may be receiving or being sent now.
    pub fn part_mut(&mut self, range: Range<usize>) -> Result<&mut [u8]> {
        let bytes = self.bytes_of_one_memory(range)?;
        // SAFETY: the claims cover all that the library uses of that memory.
        unsafe { self.lend(bytes) }
    }

    /// Lets peers write into the receive buffer from now on. It never waits.
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.allow("start_recv", &[Phase::Idle])?;
        if self.has_receive_phase && self.hears_by_am {
            self.listen()?;
        }
        self.phase = Phase::Receiving;
        if self.has_receive_phase { self.executor.attempt(Executor::start_recv) } else { Ok(()) }
    }

    /// Hands over the send buffer, and does what can be done at once. It never waits.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.allow("start", &[Phase::Idle, Phase::Receiving])?;
        if self.hears_by_am {
            self.listen()?;
        }
        (self.phase, self.ended_with_recv, self.has_complained) = (Phase::Started, false, false);
        self.executor.attempt(
            #[inline(always)]
            |executor, worker| executor.start(worker),
        )
    }

    /// Whether the receive buffer is filled and the user's. Before `start` it is not.
    #[inline]
    pub fn test_recv(&mut self) -> Result<bool> {
        if self.phase != Phase::Received {
            let received = self.executor.test(Executor::has_received)?;
            if received && self.phase == Phase::Started {
                self.phase = Phase::Received;
            }
        }
        Ok(self.phase == Phase::Received)
    }

    /// Waits until the receive buffer is filled. Sends may still be in flight.
    #[inline]
    pub fn wait_recv(&mut self) -> Result<()> {
        self.allow("wait_recv", &[Phase::Started, Phase::Received])?;
        if self.phase == Phase::Started {
            let is_over = Cell::new(false);
            self.executor.wait(|executor| {
                is_over.set(executor.has_finished()?);
                executor.has_received()
            })?;
            (self.phase, self.ended_with_recv) = (Phase::Received, is_over.get());
        }
        Ok(())
    }

    /// Whether [`Plan::wait_recv`] would return at once. It makes no progress.
    pub fn has_received(&self) -> bool {
        self.phase != Phase::Receiving
            && self.executor.with(|executor, worker| {
                executor.has_received().unwrap_or(true) || worker.check().is_err()
            })
    }

    /// Whether [`Plan::wait`] would return at once. It makes no progress.
    pub fn is_over(&self) -> bool {
        self.executor.with(|executor, worker| match self.phase {
            // An executor with no receive phase is still idle.
            Phase::Receiving => executor.has_finished().is_err() || worker.check().is_err(),
            _ => executor.is_over(worker),
        })
    }

    /// Whether [`Plan::wait`] has an outcome still to give.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.phase != Phase::Idle && !self.has_complained
    }

    /// What [`Plan::wait`] waits for, if the plan is active.
    pub fn watch(&self) -> Option<Watch<'_>> {
        let is_over = || self.phase == Phase::Receiving || self.is_over();
        self.is_active().then(|| Watch::task(self.executor.transport(), is_over))
    }

    /// Makes one round of progress, and ends the run if it is over. An idle plan has no run.
    pub fn test(&mut self) -> Result<bool> {
        if self.executor.test(Executor::has_finished)? && self.phase != Phase::Receiving {
            self.phase = Phase::Idle;
        }
        Ok(self.phase == Phase::Idle)
    }

    /// Waits until both buffers are the user's. An idle plan returns at once.
    #[inline]
    pub fn wait(&mut self) -> Result<()> {
        let allowed = self.allow("wait", &[Phase::Idle, Phase::Started, Phase::Received]);
        allowed.inspect_err(|_| self.has_complained = true)?;
        if self.phase != Phase::Idle && !self.ended_with_recv {
            self.executor
                .wait(Executor::has_finished)
                .inspect_err(|_| self.has_complained = true)?;
        }
        self.phase = Phase::Idle;
        Ok(())
    }

    /// Ends the plan, in any phase, and returns the memory that it was given once nothing can reach
    /// that. It waits for its partners' libraries, but not for their programs.
    pub fn close(self) -> Result<Vec<Memory>> {
        let (regions, in_flight) = self.executor.with(Executor::surrender);
        let transport = self.executor.transport();
        // These fail only once the job has, and then no transfer goes on.
        in_flight.into_iter().for_each(|ticket| _ = transport.complete(ticket));
        let outcomes: Vec<_> =
            regions.into_iter().map(|region| transport.take_back(region)).collect();
        outcomes.into_iter().collect()
    }
}
