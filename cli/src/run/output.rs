//! Passing the ranks' output on, from threads of its own.
//!
//! Invariant: each destination has one writing thread. [`Merger`] decides what it writes, and when.

use super::lines::Merger;
use crate::failure::{Result, notice};
use rustix::buffer::spare_capacity;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::{self, Errno, retry_on_intr};
use rustix::stdio::{stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, TryRecvError, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long a pipe is read after the last rank's exit, if something that a rank started holds it.
const LINGER: Duration = Duration::from_millis(500);

/// What each line of a rank's output begins with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Label {
    #[default]
    None,
    /// `[3] `, as Hydra has it.
    Rank,
    /// `[1,3]<stdout>:`, as Open MPI has it.
    Tag,
}

impl Label {
    fn text(self, rank: usize, stream: &str) -> String {
        match self {
            Self::None => String::new(),
            Self::Rank => format!("[{rank}] "),
            Self::Tag => format!("[1,{rank}]<{stream}>:"),
        }
    }
}

/// The main thread's handle on the writing threads.
pub struct Output {
    /// For each thread, its messages and its doorbell. The last one writes standard error.
    threads: Vec<(Sender<String>, Arc<Bell>)>,
    loss: Arc<Loss>,
    /// Disconnects when every thread has ended.
    ended: Receiver<()>,
}

impl Output {
    /// Starts to forward `pipes`, each rank's standard output and standard error.
    pub fn forward(pipes: Vec<[OwnedFd; 2]>, label: Label) -> Result<Self> {
        let pipes = pipes.into_iter().enumerate().map(|(rank, [out, err])| {
            [(out, label.text(rank, "stdout")), (err, label.text(rank, "stderr"))]
        });
        let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
        let routes = if identity(stdout())? == identity(stderr())? {
            vec![(stdout(), pipes.flatten().collect())]
        } else {
            let (outs, errs): (Vec<_>, Vec<_>) = pipes.map(<(_, _)>::from).unzip();
            vec![(stdout(), outs), (stderr(), errs)]
        };
        let loss = Arc::new(Loss { cause: OnceLock::new(), bell: Bell::new()? });
        let (alive, ended) = channel();
        let mut threads = Vec::new();
        for (fd, sources) in routes {
            let (bell, (messages, inbox)) = (Arc::new(Bell::new()?), channel());
            threads.push((messages, bell.clone()));
            let (pipes, labels): (_, Vec<_>) = sources.into_iter().unzip();
            let merger = Merger::new(labels.into_iter());
            let sink = Sink { fd, failed: false, loss: loss.clone() };
            let mut forwarder = Forwarder { pipes, merger, clock: Duration::ZERO, sink, bell };
            let alive = alive.clone();
            std::thread::Builder::new().spawn(move || {
                if let Err(cause) = forwarder.run(&inbox) {
                    forwarder.sink.fail(cause);
                }
                drop(alive);
            })?;
        }
        Ok(Self { threads, loss, ended })
    }

    /// Readable once a destination takes no more. What is meant for it is then discarded.
    pub fn lost(&self) -> BorrowedFd<'_> {
        self.loss.bell.0.as_fd()
    }

    /// Prints `message` on standard error, after what the ranks have written there so far.
    pub fn say(&self, message: String) {
        let (messages, bell) = self.threads.last().expect("there is a thread");
        if messages.send(message).is_ok() {
            bell.ring();
        }
    }

    /// Waits up to `patience` for the rest to be written. Every rank has exited.
    pub fn finish(self, patience: Duration) -> io::Result<()> {
        for (messages, bell) in self.threads {
            drop(messages);
            bell.ring();
        }
        if self.ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
            return Err(Errno::TIMEDOUT);
        }
        self.loss.cause.get().map_or(Ok(()), |&cause| Err(cause))
    }
}

struct Loss {
    cause: OnceLock<Errno>,
    bell: Bell,
}

/// An eventfd. Its calls fail only when it is already in the state that they ask for.
struct Bell(OwnedFd);

impl Bell {
    fn new() -> io::Result<Self> {
        eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map(Self)
    }

    fn ring(&self) {
        let _ = io::write(&self.0, &1u64.to_ne_bytes());
    }

    fn silence(&self) {
        let _ = io::read(&self.0, &mut [0; 8]);
    }
}

/// The thread that serves one destination.
struct Forwarder {
    pipes: Vec<OwnedFd>,
    merger: Merger,
    /// The time spent waiting for the ranks. It stands still while a slow consumer holds them up,
    /// since a line is then unfinished through no fault of its rank.
    clock: Duration,
    sink: Sink,
    bell: Arc<Bell>,
}

impl Forwarder {
    fn run(&mut self, inbox: &Receiver<String>) -> io::Result<()> {
        loop {
            match inbox.try_recv() {
                Ok(message) => {
                    // One round takes what a dead rank wrote, and the next finds its pipe's end.
                    self.round(Some(Duration::ZERO))?;
                    self.round(Some(Duration::ZERO))?;
                    let (line, now) = (notice(message), self.clock);
                    self.write(|merger, stream| merger.interject(&line, now, stream));
                }
                Err(TryRecvError::Empty) => self.round(None)?,
                Err(TryRecvError::Disconnected) => break,
            }
        }
        // Every source then has room, so the first round takes all that the ranks themselves wrote,
        // however slow the consumer.
        let now = self.clock;
        self.write(|merger, stream| merger.make_room(now, stream));
        let (deadline, mut left) = (Instant::now() + LINGER, LINGER);
        while self.merger.is_any_open() && !left.is_zero() {
            self.round(Some(left))?;
            left = deadline.saturating_duration_since(Instant::now());
        }
        self.write(Merger::finish);
        Ok(())
    }

    /// Waits for output, the bell or held bytes to fall due. Then empties each pipe once, and writes.
    fn round(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let wanted = Vec::from_iter((0..self.pipes.len()).filter(|&it| self.merger.has_room(it)));
        let fds = wanted.iter().map(|&source| &self.pipes[source]).chain([&self.bell.0]);
        let mut fds = Vec::from_iter(fds.map(|fd| PollFd::new(fd, PollFlags::IN)));
        let until_due = self.merger.next_due().map(|due| due.saturating_sub(self.clock));
        let timeout = timeout.into_iter().chain(until_due).min().and_then(|it| it.try_into().ok());
        let began = Instant::now();
        retry_on_intr(|| poll(&mut fds, timeout.as_ref()))?;
        self.clock += began.elapsed();

        let is_ready = |fd: &PollFd| !fd.revents().is_empty();
        let mut bytes = Vec::new();
        for (&source, pipe) in wanted.iter().zip(&fds).filter(|(_, pipe)| is_ready(pipe)) {
            bytes.clear();
            bytes.reserve(io::ioctl_fionread(pipe).unwrap_or(0).max(1) as usize);
            retry_on_intr(|| io::read(pipe, spare_capacity(&mut bytes)))?;
            self.merger.take(source, &bytes, self.clock);
        }
        if fds.last().is_some_and(is_ready) {
            self.bell.silence();
        }
        let now = self.clock;
        self.write(|merger, stream| merger.release(now, stream));
        Ok(())
    }

    fn write(&mut self, compose: impl FnOnce(&mut Merger, &mut Vec<u8>)) {
        let mut stream = Vec::new();
        compose(&mut self.merger, &mut stream);
        self.sink.write_all(&stream);
    }
}

struct Sink {
    fd: BorrowedFd<'static>,
    failed: bool,
    loss: Arc<Loss>,
}

impl Sink {
    fn write_all(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.failed {
            match io::write(self.fd, bytes) {
                Ok(written) => bytes = &bytes[written..],
                // Whoever shares the destination may have made it non-blocking.
                Err(Errno::AGAIN | Errno::INTR) => {
                    let _ = poll(&mut [PollFd::new(&self.fd, PollFlags::OUT)], None);
                }
                Err(cause) => self.fail(cause),
            }
        }
    }

    fn fail(&mut self, cause: Errno) {
        self.failed = true;
        self.loss.cause.get_or_init(|| cause);
        self.loss.bell.ring();
    }
}
