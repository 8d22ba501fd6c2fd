//! How people write sizes, times and switches. The text is already trimmed.

use std::ops::RangeBounds;
use std::time::Duration;

const ON: [&str; 8] = ["on", "1", "true", "t", "yes", "y", "enable", "enabled"];
const OFF: [&str; 8] = ["off", "0", "false", "f", "no", "n", "disable", "disabled"];

/// A number of bytes within `range`. Every unit is a power of 1024, so `64k`, `64 KB`, `64KiB` and
/// `65536` are the same.
pub fn size(text: &str, range: impl RangeBounds<usize>) -> Option<usize> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok()?;
    usize::try_from(bytes).ok().filter(|bytes| range.contains(bytes))
}

/// `bytes` in the largest unit that gives it exactly, which [`size`] reads back.
pub fn show_size(bytes: usize) -> String {
    let mut units = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter();
    match units.find(|&(shift, _)| bytes != 0 && bytes.trailing_zeros() >= shift) {
        Some((shift, unit)) => format!("{}{unit}", bytes >> shift),
        None => bytes.to_string(),
    }
}

/// Up to 10⁹ seconds, with or without a fraction and an `s`.
pub fn seconds(text: &str) -> Option<Duration> {
    let digits = text.strip_suffix(['s', 'S']).unwrap_or(text).trim_end();
    Duration::try_from_secs_f64(digits.parse().ok().filter(|&seconds| seconds <= 1e9)?).ok()
}

/// `on` or `off`, in any of the usual spellings.
pub fn switch(text: &str) -> Option<bool> {
    let among = |words: [&str; 8]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    (among(ON) || among(OFF)).then(|| among(ON))
}

/// The plainest spelling of a switch.
pub fn show_switch(on: bool) -> String {
    if on { ON[0] } else { OFF[0] }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_any_binary_unit() {
        for text in ["64k", "64K", "64KiB", "64kib", "64 kB", "65536", "65536B", "0.0625M"] {
            assert_eq!(size(text, ..), Some(65536), "{text}");
        }
        for text in ["k", "-1", "64q", "64k8", "1e30", "99999999999999999999", "2M"] {
            assert_eq!(size(text, ..=1 << 20), None, "{text}");
        }
        for (bytes, text) in [(0, "0"), (1025, "1025"), (3 << 10, "3KiB"), (1 << 31, "2GiB")] {
            assert_eq!((show_size(bytes).as_str(), size(text, ..)), (text, Some(bytes)));
        }
    }

    #[test]
    fn switches_take_the_usual_spellings() {
        for (on, off) in [("1", "0"), ("ON", "Off"), ("Yes", "no"), ("true", "FALSE"), ("y", "N")] {
            assert_eq!((switch(on), switch(off)), (Some(true), Some(false)));
        }
        assert_eq!((switch("2"), switch("maybe")), (None, None));
        assert!([true, false].iter().all(|&on| switch(&show_switch(on)) == Some(on)));
    }
}
