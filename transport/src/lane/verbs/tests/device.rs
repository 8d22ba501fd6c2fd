//! What only a real device can show.

use super::rig::{JOB, Rig, assert_says, pattern};
use crate::job::settings::Settings;
use crate::lane::network::{Event, Network, Rdma, Rights, Transfer};
use crate::lane::verbs::{VerbsLane, open_device};
use crate::{ErrorKind, Raw};
use rustix::process::{Pid, Resource, Rlimit, WaitOptions, setrlimit, waitpid};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller passes a layout whose size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the caller passes a live block and its layout, and `alloc` took every block from
        // `System`.
        unsafe { System.dealloc(ptr, layout) }
    }
}

#[test]
#[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
fn the_steady_state_allocates_nothing() {
    let mut rig = Rig::real(1);
    let (local, remote) = (rig.memory(0, 1000), rig.memory(0, 1000).remote);
    rig.flush((0, 0));
    let (lane, channel) = rig.channel(0, 0);
    let (before, mut frames) = (ALLOCATIONS.get(), 0);
    let mut retry = |attempt: &dyn Fn(&mut VerbsLane) -> bool| {
        for _ in 0..100_000_000 {
            if attempt(lane) {
                return;
            }
            lane.poll(&mut |event| frames += u32::from(matches!(event, Event::Frame { .. })))
                .unwrap();
        }
        panic!("it hangs");
    };
    for round in 0..60 {
        let bytes = local.bytes.take([8, 1000][round % 2]);
        let (op, local_key) =
            ([Rdma::Write, Rdma::Read][round / 2 % 2], local.keyed(round % 3 > 0).local_key);
        let transfer = Transfer { op, local: bytes, local_key, remote, fenced: op.is_atomic() };
        // SAFETY: the rig keeps the memory.
        unsafe {
            retry(&|lane| lane.send(channel, &[0; 8], bytes, None).unwrap());
            retry(&|lane| lane.transfer(channel, &transfer, 0).unwrap() > 0);
        }
        retry(&|lane| lane.flush(channel, 0).unwrap());
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert!(frames > 30);
}

#[test]
#[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
fn a_wrong_setting_is_told_what_exists() {
    let description = open_device(&Settings::default(), &[]).unwrap().describe();
    let name = description.split([' ', ',']).nth(1).unwrap();
    let default = Settings::default;
    let shouted = Settings { device: Some(name.to_uppercase()), ..default() };
    assert_eq!(open_device(&shouted, &[]).unwrap().describe(), description);
    for (settings, parts) in [
        (Settings { device: Some("absent0".into()), ..default() }, ["absent0", "FARSIDE_DEVICE"]),
        (Settings { port: Some(99), ..default() }, ["port 99", "(active)"]),
        (Settings { gid_index: Some(254), ..default() }, ["FARSIDE_GID_INDEX", "one of 0 ("]),
        (Settings { pkey: Some(0x7abc), ..default() }, ["FARSIDE_PKEY", "one of 0x"]),
    ] {
        let error = open_device(&settings, &[]).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert_says(&error, &parts);
        assert_says(&error, &[name]);
    }
}

#[test]
#[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
fn ends_with_different_settings_agree() {
    let mut rig = Rig::real_with(2, &Settings::default());
    let settings = Settings {
        mtu: Some(256),
        traffic_class: Some(96),
        relaxed_ordering: Some(true),
        send_depth: 1,
        recv_depth: 1,
        ..Settings::default()
    };
    let device = open_device(&settings, &[]).unwrap();
    *rig.lane(1) = VerbsLane::open(device, 1, 2, JOB, &settings).unwrap();
    for (from, to) in [(0, 1), (1, 0)].repeat(3) {
        rig.send((from, to), 0, &pattern(from, 3000));
        rig.until(|rig| !rig.ends[to].frames.is_empty());
        assert_eq!(rig.ends[to].frames.pop_front().unwrap().2, pattern(from, 3000));
    }
}

#[test]
#[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
fn registered_memory_stays_the_parents_across_a_fork() {
    let mut rig = Rig::real(2);
    let (local, remote) = (rig.memory(0, 8), rig.memory(1, 8));
    rig.flush((0, 1));
    // SAFETY: the child makes only calls that are safe after a fork.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::sleep(1);
            libc::_exit(0);
        }
        Pid::from_raw(child).unwrap()
    };
    remote.write(&[3; 8]);
    let serial = rig.transfer((0, 1), Rdma::Read, local, remote);
    rig.wait((0, 1), serial);
    assert_eq!(local.read(), [3; 8]);
    waitpid(Some(child), WaitOptions::empty()).unwrap();
}

#[test]
#[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
fn the_defaults_fit_4_mib_and_more_names_the_limit() {
    // The limit holds for a whole process, so the test runs again in one of its own.
    const ALONE: &str = "MEMLOCK_TEST_IS_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.args(["--ignored", "fit_4_mib"]).env(ALONE, "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let mut sets = capabilities(None).unwrap();
    sets.effective.remove(CapabilitySet::IPC_LOCK);
    set_capabilities(None, sets).unwrap();
    let limit = Some(4 << 20);
    setrlimit(Resource::Memlock, Rlimit { current: limit, maximum: limit }).unwrap();

    let mut memory = vec![0; 2 << 20];
    let mut rig = Rig::real_with(1, &Settings::default());
    // SAFETY: the memory outlasts the rig.
    let mut register = |bytes| unsafe { rig.lane(0).register(bytes, Rights::default()) };
    let error = register(Raw::of_mut(&mut memory)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Resource);
    assert_says(&error, &["2097152 bytes", "RLIMIT_MEMLOCK", "4194304", "ulimit -l"]);

    // The lane is still usable, and what is deregistered no longer counts.
    for _ in 0..20 {
        // SAFETY: the memory outlasts the rig, and this part is deregistered at once.
        let part = unsafe { rig.lane(0).register(Raw::of(&memory[..1 << 17]), Rights::default()) };
        rig.lane(0).deregister(part.unwrap());
    }
    rig.flush((0, 0));
}
