//! The wire format of PMI-1 (Flux RFC 13), for the client here and the server in `farside run`.
//!
//! A message is one line of `key=value` words, `cmd` first. A space ends a value. Readers accept
//! words in any order and ignore those that they do not know.

use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, SendFlags};
use std::fmt::{self, Display, Write};
use std::io;
use std::os::fd::AsFd;
use std::str::FromStr;

/// The longest line that is read, in bytes with its newline.
pub const LINE_MAX: usize = 4096;

/// The key under which a launcher says which ranks share a node.
pub const PROCESS_MAPPING: &str = "PMI_process_mapping";

/// One request or reply, without its newline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line(String);

impl Line {
    /// A line that holds `command` alone.
    pub fn new(command: &str) -> Self {
        Self(format!("cmd={command}"))
    }

    /// Adds a word. `value` has no white space.
    pub fn with(mut self, key: &str, value: impl Display) -> Self {
        write!(self.0, " {key}={value}").expect("a String accepts any text");
        self
    }

    /// Marks a reply as a failure, because of `reason`.
    pub fn refused(self, reason: &str) -> Self {
        self.with("rc", -1).with("msg", reason.replace(' ', "_"))
    }

    /// The reason that a reply gives, if it is a failure. A missing `rc` means success.
    pub fn refusal(&self) -> Option<String> {
        let code = self.get("rc").filter(|&code| code != "0")?;
        Some(self.get("msg").map_or_else(|| format!("code {code}"), |text| text.replace('_', " ")))
    }

    /// The value of `cmd`, or nothing.
    pub fn command(&self) -> &str {
        self.get("cmd").unwrap_or_default()
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    /// The value of `key`, if it is a `T`.
    pub fn parse<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// The length on the wire, in bytes.
    pub fn wire_len(&self) -> usize {
        self.0.len() + 1
    }

    /// Sends the line in one piece, as Slurm needs. A closed peer is an error, never SIGPIPE.
    pub fn send(&self, socket: impl AsFd) -> io::Result<()> {
        let text = format!("{}\n", self.0);
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let sent = retry_on_intr(|| rustix::net::send(&socket, rest, SendFlags::NOSIGNAL))?;
            rest = &rest[sent..];
        }
        Ok(())
    }
}

/// The start of the line, quoted for an error message.
impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start: String = self.0.chars().take(80).collect();
        write!(f, "{start:?}{}", if start.len() < self.0.len() { "..." } else { "" })
    }
}

/// Cuts what arrives on a socket into lines. It never holds more than [`LINE_MAX`] bytes.
#[derive(Default)]
pub struct Reader(Vec<u8>);

impl Reader {
    /// The next line, or `None` once the peer has closed. After `WouldBlock`, call again.
    pub fn receive(&mut self, socket: impl AsFd) -> io::Result<Option<Line>> {
        loop {
            if let Some(end) = self.0.iter().position(|&byte| byte == b'\n') {
                let line = Line(String::from_utf8_lossy(&self.0[..end]).into_owned());
                self.0.drain(..=end);
                return Ok(Some(line));
            }
            let room = &mut [0; LINE_MAX][self.0.len()..];
            if room.is_empty() {
                let cause = format!("a line is longer than {LINE_MAX} bytes");
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
            match retry_on_intr(|| rustix::net::recv(&socket, &mut *room, RecvFlags::empty()))? {
                (0, _) => return Ok(None),
                (len, _) => self.0.extend_from_slice(&room[..len]),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    #[test]
    fn lines_are_whole_however_they_arrive() {
        let (mut near, far) = UnixStream::pair().unwrap();
        far.set_nonblocking(true).unwrap();
        let mut reader = Reader::default();
        near.write_all(b"keylen=9  key=a=b cm").unwrap();
        assert_eq!(reader.receive(&far).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        near.write_all(b"d=get\r\n").unwrap();
        Line::new("put_result").refused("no room").send(&near).unwrap();
        drop(near);

        let first = reader.receive(&far).unwrap().unwrap();
        assert_eq!(
            (first.command(), first.get("key"), first.refusal()),
            ("get", Some("a=b"), None)
        );
        assert_eq!(reader.receive(&far).unwrap().unwrap().refusal().unwrap(), "no room");
        assert_eq!(reader.receive(&far).unwrap(), None);
    }

    #[test]
    fn the_bound_on_a_line_is_exact() {
        let (near, far) = UnixStream::pair().unwrap();
        let mut reader = Reader::default();
        let longest = Line("x".repeat(LINE_MAX - 1));
        longest.send(&near).unwrap();
        Line("x".repeat(LINE_MAX)).send(&near).unwrap();
        assert_eq!(reader.receive(&far).unwrap(), Some(longest));
        assert_eq!(reader.receive(&far).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
