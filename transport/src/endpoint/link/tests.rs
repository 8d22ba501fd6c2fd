use super::*;
use crate::Job;
use crate::settings::Settings;

/// A sender that took this for idleness would sleep while its receiver waits for more.
#[test]
fn a_part_of_a_long_body_is_progress_and_a_full_mailbox_is_watched() {
    let (job, body) = (Job::alone(&Settings::default()), vec![0; 2 << 20]);
    job.transport().with(|endpoint| {
        let work = Work::Frame(Frame::Reply, Body::Borrowed(Raw::of(&body)));
        // SAFETY: the body outlasts the loop that sends it.
        unsafe { endpoint.state.links.queue(0, work) };
        let mut rounds = 0;
        while endpoint.is_backlogged() {
            assert!(endpoint.state.links.pump(&mut endpoint.lanes).unwrap());
            assert!(!endpoint.state.links.pump(&mut endpoint.lanes).unwrap());
            assert_eq!(endpoint.take_watching(), endpoint.is_backlogged());
            while endpoint.lanes.shm.poll(|_| Some(())) {}
            rounds += 1;
        }
        assert!(rounds > 1);
    });
    job.finish().unwrap();
}
