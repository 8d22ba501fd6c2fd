//! What safe code can do to the transport that no program should. Jobs of one rank are enough.

use crate::data::assert_fails;
use farside::ErrorKind;
use farside_transport::{Access, Exposure, Job, Memory, Transport};
use std::panic::{AssertUnwindSafe, catch_unwind};

fn lone_job() -> Job {
    let allgather = |mine: &[u8], all: &mut [u8]| {
        all.copy_from_slice(mine);
        Ok::<_, std::io::Error>(())
    };
    Job::start_with(0, 1, allgather).unwrap()
}

/// The unwinding may free memory that unfinished operations use.
#[test]
fn a_panic_in_any_callback_fails_the_job() {
    let calls: [fn(&Transport); 3] = [
        |transport| transport.with(|_| panic!("deliberate")),
        |transport| drop(transport.test(|_| panic!("deliberate"))),
        |transport| drop(transport.wait::<()>(|_| panic!("deliberate"))),
    ];
    for call in calls {
        let job = lone_job();
        catch_unwind(AssertUnwindSafe(|| call(job.transport()))).unwrap_err();
        assert_fails(job.finish(), ErrorKind::PeerFailed(0), "panicked");
    }
}

#[test]
fn a_region_id_of_another_job_reaches_nothing() {
    let [one, other] = [lone_job(), lone_job()];
    let exposure = Exposure { register: false, ..Exposure::new(Access::Read) };
    let region = one.transport().expose(Memory::from_vec(vec![7u8; 64]), exposure);
    let foreign = other.transport().with(|worker| worker.expose(Memory::EMPTY, exposure));

    let key = one.transport().with(|worker| worker.key(&foreign));
    assert_fails(one.transport().attach(key), ErrorKind::Key, "does not know this key");
    let release = || one.transport().with(|worker| worker.release(foreign, []));
    catch_unwind(AssertUnwindSafe(release)).unwrap_err();
    assert_eq!(region.revoke().unwrap().as_slice(), [7; 64]);
}
