//! The flag and the log of the registration cache's monitor, with a log of two changes.

source!("transport/src/memory/cache/monitor.rs");

use crate::execution::together;
use crate::kernel::io::Result;
use loom::sync::{Condvar, Mutex, MutexGuard};
use std::collections::VecDeque;

/// Unread events. `None` ends the monitor.
type Events = VecDeque<Option<Range<u64>>>;

#[derive(Default)]
struct Userfault(Mutex<Events>, Condvar);

impl Userfault {
    fn when(&self, holds: fn(&Events) -> bool) -> MutexGuard<'_, Events> {
        let mut events = self.0.lock().unwrap();
        while !holds(&events) {
            events = self.1.wait(events).unwrap();
        }
        events
    }

    fn raise(&self, event: Option<Range<u64>>) {
        self.0.lock().unwrap().push_back(event);
        self.1.notify_all();
    }

    fn wait(&self) -> Result<()> {
        drop(self.when(|events| !events.is_empty()));
        Ok(())
    }

    fn next(&self) -> Result<Option<Range<u64>>> {
        let event = self.0.lock().unwrap().pop_front().flatten();
        self.1.notify_all();
        event.map(Some).ok_or(())
    }

    fn is_drained(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }

    fn watch(&self, _: Range<u64>) -> Result<()> {
        Ok(())
    }

    fn is_watching(&self, _: &Range<u64>) -> bool {
        true
    }
}

fn fresh() -> Monitor {
    static STATE: AtomicU8 = AtomicU8::new(0);
    let log = (0..LOG_LEN).map(|_| Default::default()).collect();
    Monitor { events: Userfault::default(), state: &STATE, count: 0.into(), log }
}

fn change(number: u64) -> Range<u64> {
    10 * number + 1..10 * number + 2
}

/// `munmap` returns as soon as its event has been read, which is before that is logged.
pub fn a_change_is_logged_when_it_returns() {
    let monitor = fresh();
    let program = || {
        monitor.events.raise(Some(change(0)));
        drop(monitor.events.when(Events::is_empty));
        assert!(monitor.is_current());
        let mut changes = Vec::new();
        monitor.replay(&mut 0, |range| changes.push(range));
        assert_eq!(changes, [change(0)]);
        monitor.events.raise(None);
    };
    together(&[&program, &|| monitor.run()]);
}

/// It gets each change as it was, or hears that anything may have changed.
pub fn a_reader_knows_when_it_is_lapped() {
    let monitor = fresh();
    (0..3).map(|number| Some(change(number))).chain([None]).for_each(|it| monitor.events.raise(it));
    let reader = || {
        let mut expected = (0..).map(change);
        monitor.replay(&mut 0, |it| assert!(it == (0..u64::MAX) || Some(it) == expected.next()));
    };
    together(&[&|| monitor.run(), &reader]);
}
