//! Merging the bytes of many sources into one stream, promptly and by whole lines.
//!
//! Invariant: no line of the stream holds bytes of two sources. A newline is added only to keep that
//! so, and the bytes of one unlabelled source pass unchanged.
//!
//! A piece of a line, such as a prompt or a progress bar, is shown once it has waited in vain for
//! its newline. Its source then has the stream until it ends that line. The others' pieces wait for
//! that. Their whole lines wait only briefly, and then break in.
//!
//! Nothing here reads a clock or a descriptor: the caller says what time it is.

use std::time::Duration;

/// The longest line that is kept whole, in bytes.
const LINE_MAX: usize = 1 << 20;

/// How long a piece of a line waits for the rest.
const PIECE_WAIT: Duration = Duration::from_millis(250);

/// How long a whole line waits for another source to end the line that it has begun to show.
const TURN_WAIT: Duration = Duration::from_millis(600);

#[derive(Default)]
struct Source {
    /// What each of its lines begins with.
    label: String,
    held: Vec<u8>,
    /// How many of the held bytes can wait for nothing more from this source.
    ripe: usize,
    /// Since when there have been ripe bytes, or if there are none, any bytes.
    since: Duration,
    is_closed: bool,
}

pub struct Merger {
    sources: Vec<Source>,
    /// The source whose line was shown last, if that had no newline.
    unfinished: Option<usize>,
}

impl Merger {
    /// Sources are numbered in the order of their `labels`.
    pub fn new(labels: impl Iterator<Item = String>) -> Self {
        let sources = labels.map(|label| Source { label, ..Source::default() }).collect();
        Self { sources, unfinished: None }
    }

    /// Whether more should be read from a source. If not, its writer waits, which bounds the memory.
    pub fn has_room(&self, source: usize) -> bool {
        let source = &self.sources[source];
        !source.is_closed && source.held.len() <= LINE_MAX
    }

    pub fn is_any_open(&self) -> bool {
        self.sources.iter().any(|source| !source.is_closed)
    }

    /// Takes what a source has written. No bytes mean that it has ended.
    pub fn take(&mut self, source: usize, bytes: &[u8], now: Duration) {
        let source = &mut self.sources[source];
        let (old_len, was_ripe) = (source.held.len(), source.ripe > 0);
        source.held.extend_from_slice(bytes);
        source.is_closed = bytes.is_empty();
        if let Some(newline) = bytes.iter().rposition(|&byte| byte == b'\n') {
            source.ripe = old_len + newline + 1;
        }
        if source.is_closed || source.held.len() - source.ripe > LINE_MAX {
            source.ripe = source.held.len();
        }
        if old_len == 0 || !was_ripe && source.ripe > 0 {
            source.since = now;
        }
    }

    /// When [`Self::release`] will have more to show, if nothing comes before.
    pub fn next_due(&self) -> Option<Duration> {
        (0..self.sources.len()).filter_map(|source| self.due(source)).min()
    }

    /// Adds to `stream` all that is due.
    pub fn release(&mut self, now: Duration, stream: &mut Vec<u8>) {
        let is_due = |merger: &Self, source| merger.due(source).is_some_and(|due| due <= now);
        // The unfinished line goes first, and all whole lines before a new piece holds them up.
        for source in self.unfinished.into_iter().chain(0..self.sources.len()) {
            let Source { ripe, ref held, .. } = self.sources[source];
            let len = if ripe == 0 && self.unfinished == Some(source) { held.len() } else { ripe };
            if len > 0 && is_due(self, source) {
                self.show(source, len, now, stream);
            }
        }
        if let Some(source) = (0..self.sources.len()).find(|&source| is_due(self, source)) {
            self.show(source, self.sources[source].held.len(), now, stream);
        }
    }

    /// Adds to `stream` all whole lines, whether due or not, so that every open source has room.
    pub fn make_room(&mut self, now: Duration, stream: &mut Vec<u8>) {
        for source in self.unfinished.into_iter().chain(0..self.sources.len()) {
            self.show(source, self.sources[source].ripe, now, stream);
        }
    }

    /// Adds to `stream` all whole lines, and then `line`, which is from none of the sources.
    pub fn interject(&mut self, line: &str, now: Duration, stream: &mut Vec<u8>) {
        self.make_room(now, stream);
        stream.extend(self.unfinished.take().map(|_| b'\n'));
        stream.extend_from_slice(line.as_bytes());
    }

    /// Adds to `stream` all that is held.
    pub fn finish(&mut self, stream: &mut Vec<u8>) {
        for source in self.unfinished.into_iter().chain(0..self.sources.len()) {
            self.show(source, self.sources[source].held.len(), Duration::ZERO, stream);
        }
    }

    /// When a source's bytes are to be shown. `None` if it has none, or they wait for another's line.
    fn due(&self, source: usize) -> Option<Duration> {
        let Source { held, ripe, since, .. } = &self.sources[source];
        match self.unfinished.filter(|&speaker| !self.sources[speaker].is_closed) {
            _ if held.is_empty() => None,
            Some(speaker) if speaker == source => Some(*since),
            Some(_) => (*ripe > 0).then_some(*since + TURN_WAIT),
            None if *ripe > 0 => Some(*since),
            None => Some(*since + PIECE_WAIT),
        }
    }

    /// Moves the first `len` bytes of a source, which are all that are ripe or more, to `stream`.
    fn show(&mut self, number: usize, len: usize, now: Duration, stream: &mut Vec<u8>) {
        let source = &mut self.sources[number];
        for line in source.held[..len].split_inclusive(|&byte| byte == b'\n') {
            if self.unfinished != Some(number) {
                stream.extend(self.unfinished.map(|_| b'\n'));
                stream.extend_from_slice(source.label.as_bytes());
            }
            stream.extend_from_slice(line);
            self.unfinished = (!line.ends_with(b"\n")).then_some(number);
        }
        if len > 0 {
            source.held.drain(..len);
            (source.ripe, source.since) = (0, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays writes, each a time in milliseconds, a source and its text. Returns what was shown when.
    fn shown(labels: [&str; 2], writes: &[(u64, usize, &str)]) -> Vec<(u64, String)> {
        let (mut merger, mut shown) = (Merger::new(labels.map(String::from).into_iter()), vec![]);
        for time in 0..5000 {
            let (now, mut stream) = (Duration::from_millis(time), Vec::new());
            let was_announced = merger.next_due() == Some(now);
            let writes = Vec::from_iter(writes.iter().filter(|write| write.0 == time));
            writes.iter().for_each(|(_, source, text)| merger.take(*source, text.as_bytes(), now));
            merger.release(now, &mut stream);
            if !stream.is_empty() {
                assert!(was_announced || !writes.is_empty(), "nothing would have woken the caller");
                shown.push((time, String::from_utf8(stream).unwrap()));
            }
        }
        shown
    }

    #[track_caller]
    fn check(writes: &[(u64, usize, &str)], expected: &[(u64, &str)]) {
        let expected = Vec::from_iter(expected.iter().map(|&(time, text)| (time, text.into())));
        assert_eq!(shown(["", ""], writes), expected);
    }

    #[test]
    fn pieces_that_follow_each_other_closely_make_one_line() {
        check(
            &[(0, 0, "a"), (5, 1, "x\n"), (9, 0, "b\nc")],
            &[(5, "x\n"), (9, "ab\n"), (259, "c")],
        );
    }

    #[test]
    fn a_progress_bar_is_shown_as_it_grows() {
        let writes = [(0, 0, "."), (200, 0, "."), (400, 0, "."), (2000, 0, "\n")];
        check(&writes, &[(250, ".."), (400, "."), (2000, "\n")]);
    }

    #[test]
    fn slow_lines_that_end_together_stay_whole() {
        let writes = [(0, 0, "a="), (0, 1, "b="), (3000, 1, "2\n"), (3100, 0, "1\n")];
        check(&writes, &[(250, "a="), (3100, "1\nb=2\n")]);
    }

    #[test]
    fn a_whole_line_waits_only_briefly_for_anothers() {
        let writes = [(0, 0, "bar"), (1000, 1, "news\n"), (4000, 0, "end\n")];
        check(&writes, &[(250, "bar"), (1600, "\nnews\n"), (4000, "end\n")]);
        check(
            &[(0, 0, "bar"), (300, 1, "news\n"), (400, 0, "")],
            &[(250, "bar"), (400, "\nnews\n")],
        );
    }

    #[test]
    fn each_line_has_its_label_once() {
        let shown = shown(["0:", "1:"], &[(0, 0, "a\n\nb"), (500, 0, "c\n"), (600, 1, "d\n")]);
        assert_eq!(String::from_iter(shown.into_iter().map(|it| it.1)), "0:a\n0:\n0:bc\n1:d\n");
    }
}
