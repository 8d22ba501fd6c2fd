//! The client against launchers with odd limits and bad habits.

use super::line::{LINE_MAX, Line, Reader};
use super::{Bootstrap, Link, Pmi, RECORD_MAX, alone::Alone};
use crate::{ErrorKind, Result};
use std::collections::HashMap;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

const GREETING: &str = "cmd=response_to_init\n\
    vallen_max=1024 rc=0 cmd=maxes keylen_max=64 novelty=1\n\
    cmd=my_kvsname kvsname=job\n";
const PUBLISHED: &str = "cmd=put_result\ncmd=barrier_out\n";

/// Runs `client` against a launcher that says `replies` and then no more.
fn scripted<T>(replies: &str, client: impl FnOnce(Link) -> T) -> T {
    let (near, mut far) = UnixStream::pair().unwrap();
    far.write_all(replies.as_bytes()).unwrap();
    far.shutdown(Shutdown::Write).unwrap();
    client(Link::over(near.into()))
}

/// Serves rank 0 as strictly as Slurm does, and shows its records as those of rank 1.
fn mirror(socket: UnixStream, value_max: usize) {
    let (mut reader, mut store) = (Reader::default(), HashMap::new());
    loop {
        let request = reader.receive(&socket).unwrap().unwrap();
        assert!(request.wire_len() < 1024);
        let word = |key| request.get(key).unwrap().to_owned();
        let reply = match request.command() {
            "init" => Line::new("response_to_init"),
            "get_maxes" => Line::new("maxes").with("keylen_max", 64).with("vallen_max", value_max),
            "get_my_kvsname" => Line::new("my_kvsname").with("kvsname", "n".repeat(255)),
            "put" => {
                assert!(word("value").len() < value_max);
                assert_eq!(
                    store.insert(word("key").replacen("-0-", "-1-", 1), word("value")),
                    None
                );
                Line::new("put_result")
            }
            "barrier_in" => Line::new("barrier_out"),
            "get" => Line::new("get_result").with("value", &store[&word("key")]),
            _ => return Line::new("finalize_ack").send(&socket).unwrap(),
        };
        reply.send(&socket).unwrap();
    }
}

#[test]
fn records_survive_any_limit_on_values() {
    for value_max in [3, 4, 64, 257, 258, 513, 514, 1024, usize::MAX] {
        let (near, far) = UnixStream::pair().unwrap();
        let launcher = std::thread::spawn(move || mirror(far, value_max));
        let mut job = Pmi::join(Link::over(near.into()), 0, 2).unwrap();
        for (name, len) in [("least", 1), ("some", 31), ("most", RECORD_MAX)] {
            let record: Vec<u8> = (0..=u8::MAX).take(len).collect();
            job.publish(name, &record).unwrap();
            assert_eq!(job.lookup(name, 1).unwrap(), record, "limit {value_max}");
        }
        job.finish().unwrap();
        launcher.join().unwrap();
    }
}

#[test]
fn a_launcher_on_a_port_gives_rank_and_size() {
    let replies = format!(
        "cmd=initack\ncmd=set size=4\ncmd=set rank=3\ncmd=set debug=0\n{GREETING}\
         cmd=get_result value=(vector,(0,2,2))\ncmd=get_result rc=1\ncmd=get_result value=\n"
    );
    scripted(&replies, |link| {
        let mut job = Pmi::introduce(link, 7).unwrap();
        assert_eq!((job.rank(), job.size()), (3, 4));
        for expected in [Some(vec![2, 3]), None, None] {
            assert_eq!(job.node_ranks().unwrap(), expected);
        }
    });
}

#[test]
fn a_broken_launcher_is_an_error_that_says_how() {
    let exchange = |link| -> Result<_> {
        let mut job = Pmi::join(link, 0, 2)?;
        job.publish("card", b"x")?;
        job.lookup("card", 1)
    };
    for (replies, cause) in [
        (String::new(), "hung up"),
        ("hello\n".into(), "\"hello\", not PMI's response_to_init"),
        ("x".repeat(LINE_MAX), "longer than"),
        ("cmd=response_to_init rc=-1\n".into(), "init: code -1"),
        (GREETING.replace("1024", "many"), "no valid vallen_max"),
        (GREETING.replace("1024", "2"), "too short"),
        (GREETING.replace("64", "8"), "does not fit"),
        (GREETING.replace("job", &"j".repeat(1000)), "exceeds 1023 bytes"),
        (format!("{GREETING}cmd=put_result\ncmd=barrier_out rc=1 msg=it_left\n"), "it left"),
        (format!("{GREETING}{PUBLISHED}cmd=get_result value=zz\n"), "garbled"),
        (format!("{GREETING}{PUBLISHED}cmd=get_result value=\n"), "garbled"),
        (format!("{GREETING}{PUBLISHED}cmd=get_result value=+\n"), "garbled"),
    ] {
        let error = scripted(&replies, exchange).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Launcher);
        assert!(error.to_string().contains(cause), "{cause}: {error}");
    }
}

#[test]
fn misuse_is_refused_with_or_without_a_launcher() {
    fn misuse(job: &mut dyn Bootstrap) {
        job.publish("card", b"x").unwrap();
        for result in [
            job.publish("card", b"y"),
            job.publish("a b", b"y"),
            job.publish("empty", b""),
            job.publish("long", &[0; RECORD_MAX + 1]),
            job.lookup("other", 0).map(drop),
            job.lookup("card", 1).map(drop),
        ] {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Argument);
        }
        assert_eq!(job.lookup("card", 0).unwrap(), b"x");
        job.finish().unwrap();
        assert_eq!(job.lookup("card", 0).unwrap_err().kind(), ErrorKind::Ended);
    }
    misuse(&mut Alone::default());
    let replies = format!("{GREETING}{PUBLISHED}cmd=finalize_ack\n");
    scripted(&replies, |link| misuse(&mut Pmi::join(link, 0, 1).unwrap()));
}
