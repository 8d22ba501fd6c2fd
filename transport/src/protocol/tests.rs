use super::Am;
use crate::endpoint::{Body, Work};
use crate::job::settings::Settings;
use crate::lane::shm::mailbox::Fate;
use crate::{Job, Raw, error};

/// A sender that took this for idleness would sleep while its receiver waits for more.
#[test]
fn a_part_of_a_long_body_is_progress_and_a_full_mailbox_is_watched() {
    let (job, body) = (Job::alone(&Settings::default()), vec![0; 2 << 20]);
    job.transport().with(|worker| {
        let work = Work::Am(Am::Reply.encode(), Body::Borrowed(Raw::of(&body)));
        // SAFETY: the body outlasts the loop that sends it.
        unsafe { worker.state.endpoints.queue(0, work) };
        let mut rounds = 0;
        while worker.is_backlogged() {
            assert!(worker.state.endpoints.pump(&mut worker.lanes).unwrap());
            assert!(!worker.state.endpoints.pump(&mut worker.lanes).unwrap());
            assert_eq!(worker.take_watching(), worker.is_backlogged());
            while worker.lanes.shm.take(|_| Some(())).is_some() {}
            rounds += 1;
        }
        assert!(rounds > 1);
    });
    job.finish().unwrap();
}

/// A thread that waits for a request looks at it again only after an event.
#[test]
fn queued_work_that_leaves_outside_a_poll_is_an_event() {
    let job = Job::alone(&Settings::default());
    job.transport().with(|worker| {
        worker.state.endpoints.tell(0, Am::Credit(0));
        let before = worker.events();
        worker.pump();
        assert_ne!(worker.events(), before);
    });
    job.finish().unwrap();
}

/// The program may free its memory as soon as it has the error.
#[test]
fn a_failure_waits_for_a_copy_to_the_heap_and_lets_no_other_begin() {
    let job = Job::alone(&Settings::default());
    let mailbox = job.transport().0.node.me().mailbox();
    let (steps, begun) = (parking_lot::Mutex::new(Vec::new()), std::sync::Barrier::new(2));
    let copy = || {
        begun.wait();
        while mailbox.fate() == Fate::Running {
            std::thread::yield_now();
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
        steps.lock().push("copied");
    };
    std::thread::scope(|scope| {
        scope.spawn(|| mailbox.visit(copy));
        begun.wait();
        job.transport().with(|worker| worker.fail(error!(Argument, "a fault")));
        steps.lock().push("failed");
    });
    assert_eq!(*steps.lock(), ["copied", "failed"]);
    assert_eq!(mailbox.visit(|| ()), None);
}
