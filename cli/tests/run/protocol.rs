//! The PMI server's replies, word for word.

use crate::harness::*;

#[test]
fn the_requests_of_mpich_are_answered() {
    let long = format!("put key=long value={}", "v".repeat(1024));
    let dialogue = [
        ("init pmi_version=2", "response_to_init pmi_version=1 pmi_subversion=1 rc=-1"),
        ("init pmi_version=1", "response_to_init pmi_version=1 pmi_subversion=1 rc=0"),
        ("get_maxes", "maxes kvsname_max=256 keylen_max=64 vallen_max=1024"),
        ("get_appnum", "appnum appnum=0"),
        ("get_universe_size", "universe_size size=1"),
        ("get_my_kvsname", "my_kvsname kvsname=farside_"),
        ("get key=PMI_process_mapping", "get_result rc=0 value=(vector,(0,1,1))"),
        ("get key=k", "get_result rc=-1 msg=no_such_key"),
        ("put value=v key=k", "put_result rc=0"),
        ("put key=k value=w", "put_result rc=-1"),
        ("put key=bare", "put_result rc=-1"),
        (&long, "put_result rc=-1"),
        ("barrier_in", "barrier_out"),
        ("get key=k", "get_result rc=0 value=v"),
        ("finalize", "finalize_ack"),
        ("init pmi_version=1", "response_to_init pmi_version=1 pmi_subversion=1 rc=-1"),
    ];
    let script = dialogue.map(|(request, _)| format!("call {request}; echo $reply\n")).concat();
    let ended = run(&mut job(1, &script)).succeeded();
    assert_eq!(ended.text().lines().count(), dialogue.len());
    for (found, (request, reply)) in ended.text().lines().zip(dialogue) {
        assert!(found.starts_with(&format!("cmd={reply}")), "{request}: {found}");
    }
}

#[test]
fn the_store_is_bounded() {
    let script = "init; for k in {0..4096}; do call put key=$k value=v; echo $reply; done | uniq -c
                  call finalize";
    let ended = run(&mut job(1, script)).succeeded();
    assert!(ended.text().contains("4096 cmd=put_result rc=0\n") && ended.text().contains("full"));
}
