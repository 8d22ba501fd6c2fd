//! Work of the layers above that goes on in the background, such as a started collective.

use crate::Endpoint;
use slab::Slab;
use std::any::Any;
use std::marker::PhantomData;

/// A state machine that every wait advances, and the agent too. It must never wait itself.
pub trait Task: Any + Send {
    /// Does all that can be done now, and returns whether that was anything.
    fn advance(&mut self, endpoint: &mut Endpoint) -> bool;

    /// Whether there is anything left to advance.
    fn is_active(&self) -> bool;

    /// Calls [`Endpoint::want`] for each peer that it waits for.
    fn name_peers(&self, endpoint: &mut Endpoint);
}

/// Names a task of type `T` to the transport that holds it.
pub struct TaskId<T>(usize, PhantomData<fn() -> T>);

struct Entry {
    task: Box<dyn Task>,
    listed: bool,
}

#[derive(Default)]
pub(crate) struct Tasks {
    table: Slab<Entry>,
    /// Every active task, so that idle ones cost nothing.
    active: Vec<usize>,
}

impl Tasks {
    pub fn add<T: Task>(&mut self, task: T) -> TaskId<T> {
        let id =
            TaskId(self.table.insert(Entry { task: Box::new(task), listed: false }), PhantomData);
        self.active.reserve(self.table.len());
        self.with(&id, |_| ());
        id
    }

    pub fn remove<T: Task>(&mut self, id: &TaskId<T>) -> T {
        self.active.retain(|&index| index != id.0);
        let task: Box<dyn Any> = self.table.remove(id.0).task;
        *task.downcast().expect("a task id is used with its own transport")
    }

    #[inline]
    pub fn with<T: Task, R>(&mut self, id: &TaskId<T>, work: impl FnOnce(&mut T) -> R) -> R {
        let entry = &mut self.table[id.0];
        let task: &mut dyn Any = &mut *entry.task;
        let task = task.downcast_mut::<T>().expect("a task id is used with its own transport");
        let result = work(task);
        if task.is_active() != entry.listed {
            entry.listed = !entry.listed;
            if entry.listed {
                self.active.push(id.0);
            } else {
                self.active.retain(|&index| index != id.0);
            }
        }
        result
    }

    #[inline]
    pub fn any_active(&self) -> bool {
        !self.active.is_empty()
    }

    #[inline]
    pub fn advance(&mut self, endpoint: &mut Endpoint) -> bool {
        let mut busy = false;
        self.active.retain(|&index| {
            let entry = &mut self.table[index];
            if entry.task.advance(endpoint) {
                busy = true;
                entry.listed = entry.task.is_active();
            }
            entry.listed
        });
        busy
    }

    pub fn name_peers(&self, endpoint: &mut Endpoint) {
        self.active.iter().for_each(|&index| self.table[index].task.name_peers(endpoint));
    }
}
