//! Collectives that have no plan. A blocking one is a nonblocking one that is waited for at once.
//!
//! Invariant: a call takes its number in the team only once its arguments have passed their checks,
//! so a call that one rank refuses leaves the team usable. After that, any error but a mismatch that
//! lets the run finish fails the job, because nothing else takes the buffers out of all reach.

use crate::agreement::Form;
use crate::cache::Cache;
use crate::executor::{Executor, Lengths, Unplanned};
use crate::pattern::Gist;
use crate::{Call, Operation, Team, View};
use farside_transport::{Account, Memory, Result, Task, TaskHandle, Watch, Worker};
use std::cell::RefCell;
use std::sync::Arc;

/// How often a blocking call looks at its slots, before it waits as every other call does.
const SPINS: u32 = 512;

/// A collective that every round of progress advances.
struct Running {
    /// Present until it has finished and been waited for.
    run: Option<Box<Unplanned>>,
    /// The memory that its buffers lie in, if it was handed over.
    owned: Vec<Memory>,
}

/// Ends a run that has finished, and keeps its executor for the next.
#[inline(never)]
fn retire(
    mut run: Box<Unplanned>,
    worker: &mut Worker,
) -> (Result<()>, Option<Arc<dyn Operation>>) {
    let ending = run.end();
    worker.companion::<Cache>().put(run);
    ending
}

/// The memory of a run that has ended, in its result or else in its error.
#[inline(always)]
fn returning(outcome: Result<()>, owned: Vec<Memory>) -> Result<Vec<Memory>> {
    match outcome {
        Ok(()) => Ok(owned),
        Err(mismatch) => Err(mismatch.with_memory(owned)),
    }
}

impl Team {
    /// Starts a collective, and if the form is blocking, stays for as long as it is likely to take.
    /// Returns the run, unless that is over and has been retired.
    ///
    /// # Safety
    /// The buffers must be apart, valid and left alone until it is over.
    #[inline(always)]
    unsafe fn launch(
        &self,
        form: Form,
        (call, gist): (&Call<'_>, &Gist),
        views: &[View; 2],
    ) -> Result<Option<Box<Unplanned>>> {
        if self.has_preludes
            // SAFETY: the caller keeps the buffers apart and valid until the run is over.
            && let Some(run) = unsafe { self.prelude(form, call, views) }?
        {
            return Ok(Some(run));
        }
        let spins = if form == Form::Blocking && !self.is_crowded { SPINS } else { 0 };
        self.transport().attempt(
            #[inline(always)]
            |worker| {
                let mut run = worker.companion::<Cache>().take((call, gist), self)?;
                run.prepare(worker, self, (call, gist.count), views)?;
                let key = self.keys.next(form);
                if !run.start(worker, key, (call, views), spins)? || run.has_remains() {
                    return Ok(Some(run));
                }
                worker.companion::<Cache>().put(run);
                Ok(None)
            },
        )
    }

    /// Compares the call with the others' under `FARSIDE_CHECK`, counts it under `FARSIDE_STATS`, and
    /// starts it if it is relayed.
    ///
    /// # Safety
    /// The buffers must be apart, valid and left alone until the collective is over.
    #[cold]
    unsafe fn prelude(
        &self,
        form: Form,
        call: &Call<'_>,
        views: &[View; 2],
    ) -> Result<Option<Box<Unplanned>>> {
        call.check(self.shape(), views.each_ref())?;
        self.agree_on(form, call)?;
        let lengths = Lengths::of(self, call);
        if self.keeps_accounts {
            let relayed = lengths.as_ref().map(|it| Ok(it.account(self)));
            self.transport()
                .enter_account(relayed.unwrap_or_else(|| self.account_of(call, views))?);
        }
        let Some(lengths) = lengths else { return Ok(None) };
        // SAFETY: the caller keeps the buffers apart and valid until the run is over.
        let start = |worker: &mut Worker| unsafe {
            Unplanned::start_relayed(worker, (self, form), lengths, views)
        };
        self.transport().attempt(start).map(Some)
    }

    /// What one run of a call amounts to. Its executor stays in the cache, for that run.
    fn account_of(&self, call: &Call<'_>, views: &[View; 2]) -> Result<Account> {
        self.transport().attempt(|worker| {
            let gist = Gist::of(call);
            let mut run = worker.companion::<Cache>().take((call, &gist), self)?;
            run.prepare(worker, self, (call, gist.count), views)?;
            run.bind_steps(call, views);
            let account = run.executor.account_of(1);
            // The call keeps its operation, so this is not the last reference to that.
            retire(run, worker).0.map(|()| account)
        })
    }

    /// Runs a collective on a send and a receive buffer.
    ///
    /// # Safety
    /// They must be apart, and valid until this returns: the first for reads, the second for writes.
    #[inline(always)]
    pub unsafe fn run_lent(&self, call: &Call<'_>, views: &[View; 2]) -> Result<()> {
        // SAFETY: the caller keeps the buffers apart and valid until this returns.
        unsafe { self.run_on((call, &Gist::of(call)), views) }
    }

    /// # Safety
    /// The buffers must be apart, and valid until this returns.
    #[inline(never)]
    unsafe fn run_on(&self, call: (&Call<'_>, &Gist), views: &[View; 2]) -> Result<()> {
        // SAFETY: the caller keeps the buffers until this returns, by when the run is over.
        unsafe { self.launch(Form::Blocking, call, views) }?.map_or(Ok(()), |run| self.finish(run))
    }

    /// Waits for a blocking collective. The waiting thread advances it, so it need not be a task. Each
    /// move begins a new wait, which keeps the thread awake while the collective gets anywhere.
    #[inline(never)]
    fn finish(&self, run: Box<Unplanned>) -> Result<()> {
        // The caller's `call` keeps its operation, so no drop in here is the last.
        if run.executor.has_finished()? {
            return self.transport().attempt(|worker| retire(run, worker).0);
        }
        let running = RefCell::new(Running { run: Some(run), owned: Vec::new() });
        let what = |worker: &mut Worker| worker.describe_task(&*running.borrow());
        let step = |worker: &mut Worker| {
            let running = &mut *running.borrow_mut();
            let has_moved = running.advance(worker);
            let is_over = running.has_finished()?;
            let outcome = running.run.take_if(|_| is_over).map(|run| retire(run, worker).0);
            Ok((has_moved || is_over).then_some(outcome))
        };
        loop {
            if let Some(outcome) = self.transport().wait_for(what, step)? {
                return outcome;
            }
        }
    }
}

/// A nonblocking collective. If it is dropped, it still does its part for the other ranks.
pub struct Started(State);

enum State {
    Over(Result<Vec<Memory>>),
    Running(TaskHandle<Running>),
}

impl Started {
    /// # Safety
    /// The buffers must be apart. Unless they lie in what is `owned`, they must be valid and left
    /// alone until [`Started::wait`] has returned.
    #[inline(never)]
    pub(crate) unsafe fn new(
        team: &Team,
        call: &Call<'_>,
        views: &[View; 2],
        owned: Vec<Memory>,
    ) -> Result<Self> {
        // SAFETY: the task keeps what is owned, and the caller the rest.
        match unsafe { team.launch(Form::Nonblocking, (call, &Gist::of(call)), views) } {
            Ok(None) => Ok(Self(State::Over(Ok(owned)))),
            Ok(Some(run))
                if team.agreement.is_none() && run.executor.has_finished().unwrap_or(false) =>
            {
                Ok(Self(State::Over(returning(team.finish(run), owned))))
            }
            Ok(Some(run)) => Ok(Self::running(team, run, owned)),
            Err(refusal) => Err(refusal.with_memory(owned)),
        }
    }

    fn running(team: &Team, run: Box<Unplanned>, owned: Vec<Memory>) -> Self {
        let task = Running { run: Some(run), owned };
        Self(State::Running(TaskHandle::new(team.transport().clone(), task)))
    }

    /// Whether [`Started::wait`] would return at once. It makes no progress.
    pub fn is_over(&self) -> bool {
        let State::Running(task) = &self.0 else { return true };
        task.with(|task, worker| task.executor().is_none_or(|it| it.is_over(worker)))
    }

    /// What a wait for it waits for.
    #[inline(always)]
    pub fn watch(&self) -> Watch<'_> {
        let State::Running(task) = &self.0 else { return Watch::OVER };
        Watch::task(task.transport(), || self.is_over())
    }

    /// Makes one round of progress, and says whether it has finished.
    pub fn test(&self) -> Result<bool> {
        let State::Running(task) = &self.0 else { return Ok(true) };
        task.test(Running::has_finished)
    }

    /// Waits for it, and returns the memory that it was given. Memory that was lent to it is free
    /// afterwards, whatever the outcome.
    pub fn wait(mut self) -> Result<Vec<Memory>> {
        let task = match self.take() {
            State::Over(outcome) => return outcome,
            State::Running(task) => task,
        };
        let spins = !task.transport().is_crowded();
        let begin = |task: &mut Running, _: &mut Worker| {
            task.run.iter_mut().filter(|_| spins).for_each(|run| run.executor.await_run());
            Ok(())
        };
        task.wait_after(begin, Running::has_finished)?;
        let ((outcome, _operation), owned) = task.with(|task, worker| {
            let run = task.run.take().expect("it is waited for once");
            (retire(run, worker), std::mem::take(&mut task.owned))
        });
        returning(outcome.map_err(|mismatch| task.transport().await_finding(mismatch)), owned)
    }

    fn take(&mut self) -> State {
        std::mem::replace(&mut self.0, State::Over(Ok(Vec::new())))
    }
}

impl Drop for Started {
    #[inline]
    fn drop(&mut self) {
        // It looks first, since moving a state that has just been written is slow.
        if matches!(self.0, State::Running(_))
            && let State::Running(task) = self.take()
        {
            task.detach();
        }
    }
}

impl Running {
    #[inline]
    fn executor(&self) -> Option<&Executor> {
        self.run.as_ref().map(|run| &run.executor)
    }

    #[inline]
    fn has_finished(&self) -> Result<bool> {
        self.executor().map_or(Ok(true), Executor::has_finished)
    }
}

impl Task for Running {
    fn advance(&mut self, worker: &mut Worker) -> bool {
        let Some(run) = &mut self.run else { return false };
        let has_moved = run.executor.advance(worker);
        if run.sequel.is_some() {
            run.go_on(worker);
        }
        has_moved
    }

    #[inline]
    fn is_active(&self) -> bool {
        self.executor().is_some_and(Executor::is_active)
    }

    fn name_peers(&self, worker: &mut Worker) {
        self.executor().into_iter().for_each(|it| it.name_peers(worker));
    }

    fn describe(&self) -> String {
        self.executor().map(Executor::describe).unwrap_or_default()
    }

    /// It has no region and no attachment.
    fn end(&mut self, _: &mut Worker) {}
}
