//! Passing the ranks' output on by whole lines.
//!
//! Invariant: each destination has one writing thread, and no line that it writes holds bytes of
//! two sources. It adds a newline only to keep that so, and one source's bytes pass unchanged.

use crate::failure::{Result, notice};
use rustix::buffer::spare_capacity;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::{self, Errno, retry_on_intr};
use rustix::stdio::{stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, TryRecvError, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The longest line that is kept whole, in bytes.
const LINE_MAX: usize = 1 << 20;

/// How long a pipe is read after the last rank's exit, if something that a rank started holds it.
const LINGER: Duration = Duration::from_millis(500);

/// The source number of the launcher's own messages.
const LAUNCHER: usize = usize::MAX;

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
    pub fn forward(pipes: Vec<[OwnedFd; 2]>) -> Result<Self> {
        let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
        let routes = if identity(stdout())? == identity(stderr())? {
            vec![(stdout(), pipes.into_iter().flatten().collect())]
        } else {
            let (outs, errs): (Vec<_>, Vec<_>) = pipes.into_iter().map(<(_, _)>::from).unzip();
            vec![(stdout(), outs), (stderr(), errs)]
        };
        let loss = Arc::new(Loss { cause: OnceLock::new(), bell: Bell::new()? });
        let (alive, ended) = channel();
        let mut threads = Vec::new();
        for (fd, pipes) in routes {
            let (bell, (messages, inbox)) = (Arc::new(Bell::new()?), channel());
            threads.push((messages, bell.clone()));
            let source = |(id, pipe)| Source { id, pipe, partial: Vec::new() };
            let sources = pipes.into_iter().enumerate().map(source).collect();
            let sink = Sink { fd, unfinished: None, failed: false, loss: loss.clone() };
            let (mut forwarder, alive) = (Forwarder { sources, sink, bell }, alive.clone());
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
    sources: Vec<Source>,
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
                    self.sink.write(LAUNCHER, notice(message).as_bytes());
                }
                Err(TryRecvError::Empty) => self.round(None)?,
                Err(TryRecvError::Disconnected) => break,
            }
        }
        // However slow the consumer, the first round takes all that the ranks themselves wrote.
        let (deadline, mut left) = (Instant::now() + LINGER, LINGER);
        while !self.sources.is_empty() && !left.is_zero() {
            self.round(Some(left))?;
            left = deadline.saturating_duration_since(Instant::now());
        }
        for source in &self.sources {
            self.sink.write(source.id, &source.partial);
        }
        Ok(())
    }

    /// Waits for output or the bell, and then empties each pipe once.
    fn round(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let fds = self.sources.iter().map(|source| &source.pipe).chain([&self.bell.0]);
        let mut fds: Vec<_> = fds.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
        retry_on_intr(|| poll(&mut fds, timeout.as_ref()))?;
        let ready: Vec<_> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();

        let mut ready = ready.into_iter();
        self.sources
            .retain_mut(|source| ready.next() == Some(false) || source.pump(&mut self.sink));
        if ready.next() == Some(true) {
            self.bell.silence();
        }
        Ok(())
    }
}

struct Source {
    id: usize,
    pipe: OwnedFd,
    /// What has come since the last newline.
    partial: Vec<u8>,
}

impl Source {
    /// Reads all that the pipe holds, and passes on the whole lines. Returns whether it is open.
    fn pump(&mut self, sink: &mut Sink) -> bool {
        let old = self.partial.len();
        self.partial.reserve(io::ioctl_fionread(&self.pipe).unwrap_or(0).max(1) as usize);
        let read = retry_on_intr(|| io::read(&self.pipe, spare_capacity(&mut self.partial)));
        let open = matches!(read, Ok(1..));
        let end = match self.partial[old..].iter().rposition(|&byte| byte == b'\n') {
            Some(newline) => old + newline + 1,
            None if !open || self.partial.len() > LINE_MAX => self.partial.len(),
            None => 0,
        };
        sink.write(self.id, &self.partial[..end]);
        self.partial.drain(..end);
        open
    }
}

struct Sink {
    fd: BorrowedFd<'static>,
    /// The source whose line was written last, if it had no newline.
    unfinished: Option<usize>,
    failed: bool,
    loss: Arc<Loss>,
}

impl Sink {
    fn write(&mut self, source: usize, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        if self.unfinished.is_some_and(|other| other != source) {
            self.write_all(b"\n");
        }
        self.write_all(bytes);
        self.unfinished = (last != b'\n').then_some(source);
    }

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
