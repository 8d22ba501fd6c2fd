//! What must hold of anything that a launcher says over PMI-1.

use super::line::{LINE_MAX, Reader};
use super::mapping::node_ranks;
use crate::fuzz::Target;
use std::io::Write;
use std::os::unix::net::UnixStream;

pub(crate) const TARGET: Target = Target { name: "pmi", samples, check };

fn samples() -> Vec<Vec<u8>> {
    let get = "cmd=get_result rc=0 value=(vector,(0,2,4),(2,1,8))\n";
    vec![get.into(), format!("cmd=put_result rc=-1 msg=no_room\r\n{get}").into()]
}

/// It accepts a stream that says where the ranks are.
fn check(bytes: &[u8]) -> bool {
    let (mut launcher, socket) = UnixStream::pair().expect("there are descriptors");
    launcher.write_all(&bytes[..bytes.len().min(2 * LINE_MAX)]).expect("the socket has room");
    drop(launcher);
    let (mut reader, mut is_mapped) = (Reader::default(), false);
    while let Ok(Some(line)) = reader.receive(&socket) {
        assert!(!line.command().contains([' ', '\n']) && !line.to_string().contains('\n'));
        assert!(line.refusal().is_none() || line.get("rc") != Some("0"));
        if let Some(ranks) = line.get("value").and_then(|mapping| node_ranks(mapping, 9, 40)) {
            assert!(ranks.contains(&9) && ranks.is_sorted() && ranks.last() < Some(&40));
            is_mapped = true;
        }
    }
    is_mapped
}
