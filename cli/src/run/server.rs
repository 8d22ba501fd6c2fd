//! The launcher's side of PMI-1: a key-value store and a barrier.
//!
//! Invariant: no rank waits in the barrier once any rank has left, for it could never complete.
//! The server never blocks.

use super::verdict::Fault;
use farside_transport::Rank;
use farside_transport::bootstrap::line::{Line, PROCESS_MAPPING, Reader};
use std::collections::HashMap;
use std::io::ErrorKind;
use std::mem::take;
use std::os::unix::net::UnixStream;

/// The most requests of one rank that are read at a time.
const REQUESTS_MAX: usize = 64;

// The limits that MPICH is used to. Each counts a NUL.
const NAME_MAX: usize = 256;
const KEY_MAX: usize = 64;
const VALUE_MAX: usize = 1024;

/// The most keys that the store holds for each rank of the job.
const KEYS_PER_RANK: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    New,
    Joined,
    Waiting,
    Finalized,
}

struct Client {
    /// Gone once either side has hung up.
    socket: Option<UnixStream>,
    reader: Reader,
    stage: Stage,
}

pub struct Server {
    clients: Vec<Client>,
    /// The number of each rank's part of the job.
    part_of: Vec<usize>,
    store: HashMap<String, String>,
    waiting: Vec<Rank>,
    first_to_leave: Option<Rank>,
    faults: Vec<(Rank, Fault)>,
}

impl Server {
    /// Serves one rank on each of `sockets`, which do not block.
    pub fn new(sockets: Vec<UnixStream>, part_of: Vec<usize>) -> Self {
        let mapping = format!("(vector,(0,1,{}))", sockets.len());
        let client =
            |socket| Client { socket: Some(socket), reader: Reader::default(), stage: Stage::New };
        Self {
            clients: sockets.into_iter().map(client).collect(),
            part_of,
            store: [(PROCESS_MAPPING.into(), mapping)].into(),
            waiting: Vec::new(),
            first_to_leave: None,
            faults: Vec::new(),
        }
    }

    pub fn socket(&self, rank: Rank) -> Option<&UnixStream> {
        self.clients[rank].socket.as_ref()
    }

    /// What ranks have done wrong since the last call, oldest first.
    pub fn take_faults(&mut self) -> Vec<(Rank, Fault)> {
        take(&mut self.faults)
    }

    /// Answers whatever `rank` has sent.
    ///
    /// It reads before it answers. What the rank does on an answer, such as dying, is then an event of
    /// its own, and so keeps its place after what other ranks have done meanwhile.
    pub fn serve(&mut self, rank: Rank) {
        while let Client { socket: Some(socket), reader, .. } = &mut self.clients[rank] {
            let mut requests = Vec::new();
            let end = (0..REQUESTS_MAX).find_map(|_| match reader.receive(&*socket) {
                Ok(Some(request)) => {
                    requests.push(request);
                    None
                }
                end => Some(end),
            });
            for request in &requests {
                self.answer(rank, request);
                if self.clients[rank].socket.is_none() {
                    return;
                }
            }
            match end {
                None => {}
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => break,
                Some(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                    self.expel(rank, Fault::Protocol(error.to_string()));
                }
                Some(_) => self.hang_up(rank),
            }
        }
    }

    /// Takes no more requests from `rank`, which has exited or closed its socket.
    pub fn hang_up(&mut self, rank: Rank) {
        let client = &mut self.clients[rank];
        if client.socket.take().is_some() && matches!(client.stage, Stage::Joined | Stage::Waiting)
        {
            self.faults.push((rank, Fault::Unfinalized));
        }
        self.leave(rank);
    }

    fn answer(&mut self, rank: Rank, request: &Line) {
        let reply = match (self.clients[rank].stage, request.command()) {
            (_, "abort") => {
                // The rank waits to be killed. On a reply or a hang-up, MPI_Abort would return.
                self.faults.push((rank, Fault::Abort(request.parse("exitcode"))));
                return self.leave(rank);
            }
            (_, "init") => self.init(rank, request),
            (Stage::Joined, "get_maxes") => Line::new("maxes")
                .with("kvsname_max", NAME_MAX)
                .with("keylen_max", KEY_MAX)
                .with("vallen_max", VALUE_MAX),
            (Stage::Joined, "get_appnum") => Line::new("appnum").with("appnum", self.part_of[rank]),
            (Stage::Joined, "get_universe_size") => {
                Line::new("universe_size").with("size", self.clients.len())
            }
            (Stage::Joined, "get_my_kvsname") => {
                Line::new("my_kvsname").with("kvsname", format!("farside_{}", std::process::id()))
            }
            (Stage::Joined, "put") => self.put(request),
            (Stage::Joined, "get") => self.get(request),
            (Stage::Joined, "barrier_in") => {
                self.clients[rank].stage = Stage::Waiting;
                self.waiting.push(rank);
                return self.settle_barrier();
            }
            (Stage::Joined, "finalize") => {
                self.clients[rank].stage = Stage::Finalized;
                self.leave(rank);
                Line::new("finalize_ack")
            }
            _ => {
                let cause = format!("{request} is not supported, or is out of turn");
                return self.expel(rank, Fault::Protocol(cause));
            }
        };
        self.reply(rank, &reply);
    }

    fn init(&mut self, rank: Rank, request: &Line) -> Line {
        let reply = Line::new("response_to_init").with("pmi_version", 1).with("pmi_subversion", 1);
        if request.get("pmi_version") != Some("1") {
            reply.refused("only version 1 is served")
        } else if self.clients[rank].stage != Stage::New {
            reply.refused("another program has already joined the job as this rank")
        } else {
            self.clients[rank].stage = Stage::Joined;
            reply.with("rc", 0)
        }
    }

    fn put(&mut self, request: &Line) -> Line {
        let reply = Line::new("put_result");
        let (Some(key), Some(value)) = (request.get("key"), request.get("value")) else {
            return reply.refused("a key and a value are needed");
        };
        if key.len() >= KEY_MAX || value.len() >= VALUE_MAX {
            reply.refused("the key or the value is too long")
        } else if self.store.contains_key(key) {
            reply.refused("the key is already set")
        } else if self.store.len() > KEYS_PER_RANK * self.clients.len() {
            reply.refused(&format!("the store is full at {KEYS_PER_RANK} keys for each rank"))
        } else {
            self.store.insert(key.into(), value.into());
            reply.with("rc", 0)
        }
    }

    fn get(&self, request: &Line) -> Line {
        match request.get("key").and_then(|key| self.store.get(key)) {
            Some(value) => Line::new("get_result").with("rc", 0).with("value", value),
            None => Line::new("get_result").refused("no such key"),
        }
    }

    /// Releases the waiting ranks if all have come, or if one never will.
    fn settle_barrier(&mut self) {
        let reply = match self.first_to_leave {
            Some(rank) if !self.waiting.is_empty() => {
                self.faults.push((rank, Fault::MissedBarrier));
                Line::new("barrier_out").refused(&format!("rank {rank} has left the job"))
            }
            None if self.waiting.len() == self.clients.len() => Line::new("barrier_out"),
            _ => return,
        };
        for rank in take(&mut self.waiting) {
            self.clients[rank].stage = Stage::Joined;
            self.reply(rank, &reply);
        }
    }

    fn reply(&mut self, rank: Rank, reply: &Line) {
        // Any other error means that the rank has hung up, which `serve` will find.
        let sent = self.socket(rank).map(|socket| reply.send(socket));
        if matches!(sent, Some(Err(error)) if error.kind() == ErrorKind::WouldBlock) {
            self.expel(rank, Fault::Protocol("it does not read its replies".into()));
        }
    }

    fn expel(&mut self, rank: Rank, fault: Fault) {
        self.faults.push((rank, fault));
        self.hang_up(rank);
    }

    fn leave(&mut self, rank: Rank) {
        self.first_to_leave.get_or_insert(rank);
        self.settle_barrier();
    }
}
