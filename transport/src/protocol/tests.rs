use super::Am;
use crate::Job;
use crate::Raw;
use crate::endpoint::{Body, Work};
use crate::job::settings::Settings;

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
