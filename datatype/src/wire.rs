//! The framing that all serialized values share.
//!
//! A value begins with four letters that name its format, and a 32-bit version. The rest is 64-bit
//! words. All numbers are little-endian, and signed ones are in two's complement. Where a format is
//! described, `[a b]` means a count followed by that many repetitions of `a b`.
//!
//! Invariant: a [`Reader`] refuses a count that is greater than the number of words left, so the
//! time and memory of decoding are proportional to the input.

use crate::Error;

/// The most bytes that a serialized value may take: 256 MiB.
pub const MAX_BYTES: usize = 1 << 28;

/// One kind of serialized value.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Its name in error messages.
    pub name: &'static str,
    /// Its first four bytes.
    pub magic: [u8; 4],
    /// Its version, which is stored in the next four bytes.
    pub version: u32,
}

impl Format {
    /// Returns the header followed by `words`. Fails if that is more than [`MAX_BYTES`].
    pub fn write(self, words: impl IntoIterator<Item = u64>) -> Result<Vec<u8>, Error> {
        let mut bytes = [self.magic, self.version.to_le_bytes()].concat();
        for word in words {
            if bytes.len() == MAX_BYTES {
                return Err(Error::TooLong(self.name));
            }
            bytes.extend(word.to_le_bytes());
        }
        Ok(bytes)
    }

    /// Checks the header, runs `decode` on the words after it, and checks that none are left over.
    pub fn read<T, E: From<Error>>(
        self,
        bytes: &[u8],
        decode: impl FnOnce(&mut Reader) -> Result<T, E>,
    ) -> Result<T, E> {
        let (words, rest) = bytes.as_chunks();
        let mut reader = Reader { name: self.name, words };
        reader.check(bytes.starts_with(&self.magic), "it does not begin as one does")?;
        let found = (reader.word()? >> 32) as u32;
        if found != self.version {
            return Err(Error::Version { name: self.name, found, known: self.version }.into());
        }
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLong(self.name).into());
        }
        let value = decode(&mut reader)?;
        reader.check(reader.words.is_empty() && rest.is_empty(), "more bytes follow its end")?;
        Ok(value)
    }
}

/// The words that are yet to be decoded. Every method fails if there are too few.
pub struct Reader<'a> {
    name: &'static str,
    words: &'a [[u8; 8]],
}

impl Reader<'_> {
    /// The next word.
    pub fn word(&mut self) -> Result<u64, Error> {
        let word = self.words.split_off_first().ok_or(self.malformed("it is cut short"))?;
        Ok(u64::from_le_bytes(*word))
    }

    /// The next word as a narrower type, such as `usize`. Fails if it does not fit.
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T, Error> {
        let word = self.word()?;
        word.try_into().or(Err(Error::too_wide::<T>(word)))
    }

    /// As [`unsigned`](Self::unsigned), for a word in two's complement.
    pub fn signed<T: TryFrom<i64>>(&mut self) -> Result<T, Error> {
        let word = self.word()? as i64;
        word.try_into().or(Err(Error::too_wide::<T>(word)))
    }

    /// Reads a count, and then that many items, each of at least one word. `item` reads one, and is
    /// given those that came before it.
    pub fn list<T, E: From<Error>>(
        &mut self,
        mut item: impl FnMut(&mut Self, &[T]) -> Result<T, E>,
    ) -> Result<Vec<T>, E> {
        let len = self.word()?;
        self.check(len <= self.words.len() as u64, "it is cut short")?;
        let mut items = Vec::new();
        for _ in 0..len {
            items.push(item(self, &items)?);
        }
        Ok(items)
    }

    /// Reads an index, and returns that item of `earlier`.
    pub fn reference<'t, T>(&mut self, earlier: &'t [T]) -> Result<&'t T, Error> {
        let item = usize::try_from(self.word()?).ok().and_then(|index| earlier.get(index));
        item.ok_or(self.malformed("a part refers to one that does not come before it"))
    }

    /// Fails with `fault` unless `holds`.
    pub fn check(&self, holds: bool, fault: &'static str) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.malformed(fault)) }
    }

    /// The error for input with this fault.
    pub fn malformed(&self, fault: &'static str) -> Error {
        Error::Malformed { name: self.name, fault }
    }
}
