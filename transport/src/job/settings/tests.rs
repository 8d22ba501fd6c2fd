use super::*;
use crate::ErrorKind;
use std::os::unix::ffi::OsStrExt;

#[test]
fn every_variable_sets_its_field_as_people_type_it() {
    let (settings, warnings) = Settings::from_vars([
        ("FARSIDE_TRANSPORT", " SHM\r"),
        ("farside_node_size", "2"),
        ("FARSIDE_SPIN", "0\r\n"),
        ("FARSIDE_PROGRESS", "Thread"),
        ("FARSIDE_WORKERS", "3"),
        ("farside_spin", "7"),
        ("FARSIDE_DEVICE", "\troceP2p1s0 "),
        ("FARSIDE_EAGER_MAX", "1k"),
        ("FARSIDE_UNEXPECTED_MAX", "2 MiB"),
        ("FARSIDE_ARENA", "3m"),
        ("FARSIDE_MEMORY_MODEL", "Separate\r"),
        ("FARSIDE_COLL", " Allreduce:Ring\r"),
        ("FARSIDE_STALL", "2.5 s"),
        ("FARSIDE_STATS", "Yes"),
        ("FARSIDE_CHAOS", " 42\r"),
        ("FARSIDE_CHECK", "1"),
        ("FARSIDE_ACK_TIMEOUT", "20"),
        ("FARSIDE_PORT", "3"),
        ("FARSIDE_RAILS", " 2"),
        ("FARSIDE_STRIPE_FROM", "1M"),
        ("FARSIDE_GID_INDEX", "5"),
        ("FARSIDE_PKEY", "0X80aB"),
        ("FARSIDE_SERVICE_LEVEL", "15"),
        ("FARSIDE_TRAFFIC_CLASS", "106"),
        ("FARSIDE_RELAXED_ORDERING", "Off"),
        ("FARSIDE_MTU", "1024"),
        ("FARSIDE_OFI_PROVIDER", "Verbs;OFI_rxm"),
        ("FARSIDE_CONNECTIONS", " 64\r"),
        ("FARSIDE_SEND_DEPTH", "16"),
        ("FARSIDE_RECV_DEPTH", "32"),
        ("FARSIDE_PIN_CACHE", "0"),
        ("FARSIDE_PIN_FROM", "8k"),
        ("PATH", "/bin"),
    ])
    .unwrap();
    let expected = Settings {
        transport: LaneChoice::Shm,
        node_size: Some(2),
        spin: 0,
        progress: Progress::Thread,
        workers: Some(3),
        eager_max: 1 << 10,
        unexpected_max: 2 << 20,
        arena: 3 << 20,
        separate: true,
        coll: Overrides::parse("allreduce:ring").unwrap(),
        ofi_provider: Some("verbs;ofi_rxm".into()),
        device: Some("roceP2p1s0".into()),
        stall: Duration::from_millis(2500),
        stats: true,
        chaos: Some(42),
        check: true,
        ack_timeout: 20,
        port: Some(3),
        rails: Some(2),
        stripe_from: 1 << 20,
        gid_index: Some(5),
        pkey: Some(0x80ab),
        service_level: 15,
        traffic_class: Some(106),
        relaxed_ordering: Some(false),
        mtu: Some(1024),
        connections: Some(64),
        send_depth: 16,
        recv_depth: 32,
        pin_cache: 0,
        pin_from: 8 << 10,
    };
    assert_eq!((&settings, warnings), (&expected, vec![]));

    let shown = VARIABLES.iter().map(|variable| (variable.name, variable.value(&settings)));
    assert_eq!(Settings::from_vars(shown).unwrap().0, expected);
}

#[test]
fn empty_and_default_values_change_nothing() {
    for variable in VARIABLES {
        for value in ["", " \r", &variable.default_value().to_uppercase()] {
            let read = Settings::from_vars([(variable.name, value)]).unwrap();
            assert_eq!(read, (Settings::default(), vec![]), "{}={value}", variable.name);
        }
    }
}

#[test]
fn a_bad_value_names_the_variable_the_value_and_the_choices() {
    let refusal = |name: &str, value: &[u8]| {
        let error = Settings::from_vars([(name, OsStr::from_bytes(value))]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setting);
        error.to_string()
    };
    for Variable { name, accepts, .. } in VARIABLES {
        let expected = format!(r#"{name}="1\xFF" is not valid: it accepts {accepts}"#);
        assert_eq!(refusal(name, b"1\xff"), expected);
    }
    for case in [
        "TRANSPORT=tcp",
        "NODE_SIZE=0",
        "CHAOS=-1",
        "SPIN=-1",
        "SPIN=2ms",
        "SPIN=1000000001",
        "COLL=barrier:ring",
        "DEVICE=a b",
        "STALL=-1",
        "STALL=nan",
        "STALL=5ms",
        "STATS=2",
        "ACK_TIMEOUT=0",
        "PORT=0",
        "GID_INDEX=256",
        "PKEY=0x8000",
        "PKEY=32769",
        "SERVICE_LEVEL=16",
        "MTU=1500",
        "SEND_DEPTH=0",
        "RECV_DEPTH=65537",
    ] {
        let (stem, value) = case.split_once('=').unwrap();
        assert!(refusal(&format!("{PREFIX}{stem}"), value.as_bytes()).contains(value));
    }
}

#[test]
fn an_unknown_name_suggests_the_nearest() {
    for (typed, meant) in [
        ("FARSIDE_TRASNPORT", "FARSIDE_TRANSPORT"),
        ("FARSIDE_P_KEY", "FARSIDE_PKEY"),
        ("FARSIDE_MUT", "FARSIDE_MTU"),
        ("farside_gid", "FARSIDE_GID_INDEX"),
    ] {
        let (settings, warnings) = Settings::from_vars([(typed, "1")]).unwrap();
        assert_eq!((settings, warnings.len()), (Settings::default(), 1));
        assert!(warnings[0].starts_with(typed) && warnings[0].contains(meant), "{warnings:?}");
    }
}

#[test]
fn the_manual_has_the_same_table() {
    let manual = include_str!("../../../../docs/settings.md");
    let found: Vec<_> = manual.lines().filter(|line| line.starts_with("| `FARSIDE_")).collect();
    let row = |v: &Variable| {
        format!("| `{}` | {} | `{}` | {} |", v.name, v.accepts, v.default_value(), v.help)
    };
    let rows: Vec<_> = VARIABLES.iter().map(row).collect();
    assert!(found == rows, "the rows of docs/settings.md should be:\n{}\n", rows.join("\n"));
}
