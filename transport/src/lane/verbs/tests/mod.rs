//! Lanes driven by one thread. Most tests run twice: on `sim` for many seeds, and on a real device.

/// Makes two tests of each `fn(&mut Rig)`, for that many ranks.
macro_rules! on_both {
    ($($test:ident: $ranks:expr,)+) => {
        on_both!(|sim| sim; $($test: $ranks,)+);
    };
    ($adjust:expr; $($test:ident: $ranks:expr,)+) => {
        mod on_sim {$(
            #[test]
            fn $test() {
                crate::lane::verbs::tests::rig::for_seeds($ranks, $adjust, super::$test);
            }
        )+}

        #[cfg(feature = "verbs")]
        mod on_device {$(
            #[test]
            #[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
            fn $test() {
                super::$test(&mut crate::lane::verbs::tests::rig::Rig::real($ranks));
            }
        )+}
    };
}

mod closing;
mod connecting;
mod crowds;
#[cfg(feature = "verbs")]
mod device;
mod failures;
mod frames;
mod gathers;
mod rig;
mod rings;
#[cfg(feature = "verbs")]
mod scaling;
mod transfers;
mod waking;

#[test]
fn a_missing_device_is_an_error_with_a_remedy() {
    let settings =
        crate::job::settings::Settings { device: Some("absent0".into()), ..<_>::default() };
    let error = super::open_device(&settings, &[]).err().unwrap();
    assert_eq!(error.kind(), crate::ErrorKind::Device);
    let cause = if cfg!(feature = "verbs") { "device \"absent0\"" } else { "has no verbs" };
    rig::assert_says(&error, &[cause, "FARSIDE_TRANSPORT=shm"]);
}
