//! `FARSIDE_CHECK` for collectives: every rank tells the team's first what it has called.
//!
//! That rank compares the *statements*, and fails the job if two differ, which ends every wait. A
//! call that may wait for any rank goes on only once they all agree. Any other is judged as it runs.
//!
//! Invariant: a team's ranks make their statements in the same order, whose numbers are the tags.

use crate::algorithms::Crossing;
use crate::{Call, Collective, Team};
use farside_datatype::Element;
use farside_transport::{
    Aside, Envelope, Error, ErrorKind, Fit, Rank, Raw, Request, Result, Selector, Task, TaskHandle,
    Worker, context_beside,
};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The most bytes of a statement: those of its words, and those of its two lengths for each rank.
const WORDS_MAX: usize = 1024;
const LENGTHS_MAX: usize = 42;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

#[derive(Default)]
pub(crate) struct Agreement {
    statements: AtomicU32,
    /// See [`Team::declare`].
    declared: Mutex<Option<Element>>,
}

impl Agreement {
    fn replace_declared(&self, element: Option<Element>) -> Option<Element> {
        let mut declared = self.declared.lock();
        std::mem::replace(&mut declared, element)
    }
}

#[derive(Clone, Default)]
struct Statement {
    /// All that must be the same.
    call: String,
    /// What must be the same among the ranks that state it, such as the type of its values.
    detail: String,
    /// The bytes to and from each rank, where only the two ends know them.
    sends: Vec<usize>,
    expects: Vec<usize>,
}

impl Statement {
    /// The call's arguments have been checked.
    fn new(team: &Team, form: Form, call: &Call<'_>, element: Option<Element>) -> Self {
        use Collective::*;
        let form = ["blocking", "nonblocking", "persistent"][form as usize];
        let ranks = || 0..team.size();
        let only = |root, len| ranks().map(|rank| if rank == root { len } else { 0 }).collect();
        let at = |root, lens: &[usize]| if team.rank() == root { lens.into() } else { only(0, 0) };
        let (sends, expects): (Vec<usize>, Vec<usize>) = match call.collective {
            Gatherv { root, own, lens } => (only(root, own), at(root, lens)),
            Scatterv { root, own, lens } => (at(root, lens), only(root, own)),
            Alltoallv { recv_lens, .. } if call.in_place => (recv_lens.into(), recv_lens.into()),
            Alltoallv { send_lens, recv_lens } => (send_lens.into(), recv_lens.into()),
            _ => Default::default(),
        };
        let bytes = match call.collective {
            Broadcast { bytes, .. } | Gather { bytes, .. } | Scatter { bytes, .. } => bytes,
            Allgather { bytes } | Alltoall { bytes } => bytes,
            _ => 0,
        };
        // Bytes may be anything packed, and a pair is the same as its two members.
        let element = element.filter(|it| bytes > 0 && it.size() > 1 && it.pair().is_none());
        let (call, detail) = match call.collective {
            // The root's own group stands by, and need not know what for.
            Across(across) => {
                let stands_by = matches!(across.crossing, Crossing::Exchange([]));
                ("a collective between two groups".into(), (!stands_by).then(|| call.to_string()))
            }
            _ => (call.to_string(), element.map(|it| it.real().to_string())),
        };
        Self {
            call: format!("{call} ({form})"),
            detail: detail.unwrap_or_default(),
            sends,
            expects,
        }
    }

    fn encode(&self) -> Vec<u8> {
        let [sends, expects] = [&self.sends, &self.expects]
            .map(|lens| Vec::from_iter(lens.iter().map(usize::to_string)).join(" "));
        [&*self.call, &self.detail, &sends, &expects].join("\n").into()
    }

    fn decode(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.split('\n');
        let [call, detail, sends, expects] = [(); 4].map(|()| lines.next().unwrap_or_default());
        let [sends, expects] =
            [sends, expects].map(|lens| lens.split(' ').flat_map(str::parse::<usize>).collect());
        Self { call: call.into(), detail: detail.into(), sends, expects }
    }

    /// What a wait for the job rank `absent` has failed with, as a finding if that has finished.
    fn missed_by(&self, worker: &mut Worker, [me, absent]: [Rank; 2], error: Error) -> Error {
        if error.kind() != ErrorKind::PeerLeft(absent) {
            return error;
        }
        let finding = format!("rank {me} calls {}, but rank {absent} finished without", self.call);
        worker.report(error.kind(), &(finding + " calling it"))
    }
}

/// The first rank's part.
struct Judge {
    job_ranks: Vec<Rank>,
    /// By rank in the team. Those that are awaited are empty.
    statements: Vec<Statement>,
    awaited: Vec<(Rank, Request, Vec<u8>)>,
    is_over: bool,
}

impl Judge {
    /// Starts to receive the other ranks' statements. Only a job that has failed refuses.
    fn listen(mut self, worker: &mut Worker, from: impl Fn(Rank) -> Selector) -> Self {
        for (rank, &peer) in self.job_ranks.iter().enumerate().skip(1) {
            let mut room = vec![0; WORDS_MAX + LENGTHS_MAX * self.statements[0].sends.len()];
            let into = Raw::of_mut(&mut room).into();
            // SAFETY: the room stays with its request, and its bytes do not move.
            let request = unsafe { worker.start_recv(from(peer), into, Fit::Cut) };
            self.awaited.extend(request.ok().map(|request| (rank, request, room)));
        }
        self
    }

    /// How the statement of `rank` differs from the first.
    fn other_call(&self, rank: Rank) -> Option<String> {
        let [(me, ours), (other, theirs)] =
            [0, rank].map(|rank| (self.job_ranks[rank], &self.statements[rank].call));
        (ours != theirs).then(|| format!("rank {me} calls {ours}, but rank {other} calls {theirs}"))
    }

    /// How two statements of the same call differ in their types or lengths.
    fn other_data(&self) -> Option<String> {
        let (all, call) =
            (|| self.job_ranks.iter().zip(&self.statements), &self.statements[0].call);
        let mut typed =
            all().filter(|(_, it)| !it.detail.is_empty()).map(|(r, it)| (r, &it.detail));
        if let Some((one, ours)) = typed.next()
            && let Some((other, theirs)) = typed.find(|(_, theirs)| *theirs != ours)
        {
            return Some(format!(
                "in {call}, rank {one} has {ours}, but rank {other} has {theirs}"
            ));
        }
        all().enumerate().find_map(|(index, (from, sender))| {
            sender.sends.iter().zip(all()).find_map(|(sent, (to, receiver))| {
                let due = receiver.expects.get(index).filter(|&due| due != sent)?;
                Some(format!(
                    "in {call}, rank {from} sends {sent} bytes where rank {to} expects {due}"
                ))
            })
        })
    }

    /// Takes in the statements that have come. An error has failed the job.
    fn hear(&mut self, worker: &mut Worker) -> Result<()> {
        worker.check()?;
        let report = |worker: &mut Worker, finding: Option<String>| {
            finding.map_or(Ok(()), |it| Err(worker.report(ErrorKind::Mismatch, &it)))
        };
        for index in (0..self.awaited.len()).rev() {
            let (rank, request, _) = &self.awaited[index];
            if worker.is_complete(request) {
                let (rank, request, room) = self.awaited.swap_remove(index);
                let len = worker.collect(request).received;
                self.statements[rank] = Statement::decode(&room[..len]);
                report(worker, self.other_call(rank))?;
            } else if let Err(error) = worker.check_hope(request) {
                let ranks = [self.job_ranks[0], self.job_ranks[*rank]];
                return Err(self.statements[0].missed_by(worker, ranks, error));
            }
        }
        if self.awaited.is_empty() { report(worker, self.other_data()) } else { Ok(()) }
    }
}

impl Task for Judge {
    fn advance(&mut self, worker: &mut Worker) -> bool {
        let before = self.awaited.len();
        self.is_over = self.hear(worker).is_err() || self.awaited.is_empty();
        self.is_over || self.awaited.len() < before
    }

    fn is_active(&self) -> bool {
        !self.is_over
    }

    fn name_peers(&self, worker: &mut Worker) {
        self.awaited.iter().for_each(|(_, request, _)| _ = worker.is_complete(request));
    }

    fn describe(&self) -> String {
        self.statements[0].call.clone()
    }

    fn end(&mut self, worker: &mut Worker) {
        for (_, request, room) in self.awaited.drain(..) {
            worker.cancel(&request);
            worker.abandon(request, Box::new(room));
        }
    }
}

impl Team {
    /// Tells `FARSIDE_CHECK` the type of the values in the collective that is called next. A
    /// reduction knows its own.
    #[inline(always)]
    pub fn declare(&self, element: impl FnOnce() -> Option<Element>) {
        if let Some(agreement) = &self.agreement {
            agreement.replace_declared(element());
        }
    }

    /// Under `FARSIDE_CHECK`, compares a call with those of the other ranks.
    #[inline(always)]
    pub(crate) fn agree_on(&self, form: Form, call: &Call<'_>) -> Result<()> {
        self.agreement.as_ref().map_or(Ok(()), |agreement| self.compare(agreement, form, call))
    }

    #[cold]
    fn compare(&self, agreement: &Agreement, form: Form, call: &Call<'_>) -> Result<()> {
        let element = agreement.replace_declared(None);
        call.collective.check(self.shape())?;
        let statement = Statement::new(self, form, call, element);
        // Neighbours wait only for each other, and the rest of a root's group for nobody.
        let is_partial = matches!(call.collective, Collective::Exchange(_) | Collective::Across(_));
        let may_wait = form != Form::Nonblocking && !is_partial;
        let (transport, tag) = (self.transport(), agreement.statements.fetch_add(1, Relaxed));
        let context = context_beside(self.context(), Aside::Checks);
        let to = |peer| Envelope { peer, context, source: 0, tag };
        let from = |peer| Selector { peer: Some(peer), context, tag: Some(tag) };

        if self.rank() > 0 {
            let first = self.group().job_rank(0)?;
            transport.send_detached(to(first), statement.encode())?;
            if !may_wait {
                return Ok(());
            }
            let what =
                |_: &mut Worker| format!("rank {first} to see all ranks call {}", statement.call);
            return transport.wait_for(what, |worker| {
                let verdict = worker.claim_message(from(first))?; // it has no bytes to receive
                let hope =
                    if verdict.is_some() { Ok(()) } else { worker.check_senders(from(first)) };
                let ranks = [transport.rank(), first];
                hope.map(|()| verdict.map(drop))
                    .map_err(|it| statement.missed_by(worker, ranks, it))
            });
        }

        let job_ranks = Vec::from_iter(self.group().job_ranks());
        let mut statements = vec![Statement::default(); self.size()];
        statements[0] = statement;
        let judge = Judge { job_ranks, statements, awaited: Vec::new(), is_over: false };
        let judge = transport.with(|worker| judge.listen(worker, from));
        let judge = TaskHandle::new(transport.clone(), judge);
        if !may_wait {
            judge.detach();
            return Ok(());
        }
        judge.wait(|judge| Ok(judge.is_over))?;
        transport.attempt(|worker| worker.check())?;
        let mut others = self.group().job_ranks().skip(1);
        others.try_for_each(|rank| transport.send_detached(to(rank), Vec::new()))
    }
}
