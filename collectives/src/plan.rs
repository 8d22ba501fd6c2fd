//! A persistent collective: its phases, and who owns its buffers in each.

use crate::engine::Engine;
use farside_transport::{Error, Raw, Result, TaskHandle, Transport, error};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// After `start_recv`.
    Receiving,
    /// After `start`.
    Started,
    /// After `wait_recv`.
    Received,
}

/// A planned collective that owns its two buffers, as bytes.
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
    engine: TaskHandle<Engine>,
    send: Raw,
    recv: Raw,
    phase: Phase,
}

impl Plan {
    /// # Safety
    /// `send` and `recv` must be the engine's buffers.
    pub(crate) unsafe fn new(transport: Transport, engine: Engine, send: Raw, recv: Raw) -> Self {
        Self { engine: TaskHandle::new(transport, engine), send, recv, phase: Phase::Idle }
    }

    #[inline]
    fn allow(&self, call: &str, phases: &[Phase]) -> Result<()> {
        if phases.contains(&self.phase) { Ok(()) } else { Err(self.out_of_phase(call)) }
    }

    #[cold]
    fn out_of_phase(&self, call: &str) -> Error {
        let sound =
            self.engine.with(|engine, endpoint| endpoint.check().and_then(|()| engine.check()));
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

    /// The send buffer, until `start`.
    #[inline]
    pub fn send_buf(&mut self) -> Result<&mut [u8]> {
        self.allow("send_buf", &[Phase::Idle, Phase::Receiving])?;
        // SAFETY: the buffer lives as long as the plan. In these phases no step and no peer touches
        // it, and the borrow keeps the phase from changing.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.send.ptr(), self.send.len()) })
    }

    /// The receive buffer, from `wait_recv` until the next `start_recv`.
    #[inline]
    pub fn recv_buf(&mut self) -> Result<&mut [u8]> {
        self.allow("recv_buf", &[Phase::Idle, Phase::Received])?;
        // SAFETY: as for `send_buf`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.recv.ptr(), self.recv.len()) })
    }

    /// The send and the receive buffer at once, while the plan is idle.
    #[inline]
    pub fn buffers(&mut self) -> Result<(&mut [u8], &mut [u8])> {
        self.allow("buffers", &[Phase::Idle])?;
        // SAFETY: as for `send_buf`, and the two are separate memory.
        let lend = |raw: Raw| unsafe { std::slice::from_raw_parts_mut(raw.ptr(), raw.len()) };
        Ok((lend(self.send), lend(self.recv)))
    }

    /// Lets peers write into the receive buffer from now on. It never waits.
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.allow("start_recv", &[Phase::Idle])?;
        self.phase = Phase::Receiving;
        self.engine.with(Engine::start_recv)
    }

    /// Hands over the send buffer, and does what can be done at once. It never waits.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.allow("start", &[Phase::Idle, Phase::Receiving])?;
        self.phase = Phase::Started;
        self.engine.with(Engine::start)
    }

    /// Whether the receive buffer is filled and the user's. Before `start` it is not.
    #[inline]
    pub fn test_recv(&mut self) -> Result<bool> {
        if self.phase != Phase::Received {
            let received = self.engine.test(Engine::has_received)?;
            if received && self.phase == Phase::Started {
                self.phase = Phase::Received;
            }
        }
        Ok(self.phase == Phase::Received)
    }

    /// Waits until the receive buffer is filled. Sends may still be in flight.
    #[inline]
    pub fn wait_recv(&mut self) -> Result<&mut [u8]> {
        self.allow("wait_recv", &[Phase::Started, Phase::Received])?;
        if self.phase == Phase::Started {
            self.engine.wait(Engine::has_received)?;
            self.phase = Phase::Received;
        }
        self.recv_buf()
    }

    /// Whether [`Plan::wait`] would return at once. It makes no progress.
    pub fn is_over(&self) -> bool {
        self.engine.with(|engine, endpoint| {
            engine.has_finished().unwrap_or(true) || endpoint.check().is_err()
        })
    }

    /// Waits until both buffers are the user's. An idle plan returns at once.
    #[inline]
    pub fn wait(&mut self) -> Result<&mut [u8]> {
        self.allow("wait", &[Phase::Idle, Phase::Started, Phase::Received])?;
        if self.phase != Phase::Idle {
            self.engine.wait(Engine::has_finished)?;
            self.phase = Phase::Idle;
        }
        self.recv_buf()
    }
}
