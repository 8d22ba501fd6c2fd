//! Messages and collectives of any value that serde can serialize.
//!
//! A value travels as MessagePack with named fields, followed by the CRC-32 of that. A rank that cannot
//! encode its value takes part in a collective with no bytes at all, so that the others do not wait
//! for it in vain.

use crate::{Comm, Rank, Result, Status};
use farside_transport::error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::type_name;
use std::io::{self, Write};

/// The most bytes that one serialized value may take: 1 GiB. Send larger data as slices.
pub const VALUE_MAX: usize = 1 << 30;

const CHECKSUM: usize = size_of::<u32>();

/// Bytes that refuse to grow past the limit. Their capacity stays within it, so a write that fits needs
/// no other check.
struct Limited {
    bytes: Vec<u8>,
    is_exceeded: bool,
}

impl Limited {
    #[cold]
    fn grow_and_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (len, limit) = (self.bytes.len(), VALUE_MAX - CHECKSUM);
        if len + bytes.len() > limit {
            self.is_exceeded = true;
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.reserve_exact(len.max(bytes.len() + CHECKSUM).min(limit - len));
        self.bytes.write_all(bytes)
    }
}

impl Write for Limited {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > self.bytes.capacity() - self.bytes.len() {
            return self.grow_and_write(bytes);
        }
        self.bytes.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut out = Limited { bytes: Vec::with_capacity(256), is_exceeded: false };
    let (outcome, name) = (rmp_serde::encode::write_named(&mut out, value), type_name::<T>());
    if out.is_exceeded {
        return Err(error!(
            Argument,
            "a `{name}` takes more than the {VALUE_MAX} bytes that a value may. Send it in parts, or \
             as slices"
        ));
    }
    outcome.map_err(|cause| error!(Argument, "a `{name}` cannot be serialized: {cause}"))?;
    let checksum = crc32fast::hash(&out.bytes);
    out.bytes.extend(checksum.to_le_bytes());
    Ok(out.bytes)
}

fn decode<T: DeserializeOwned>(bytes: &[u8], source: Rank) -> Result<T> {
    let intact = bytes.split_last_chunk::<CHECKSUM>();
    let intact = intact.filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
    let Some((body, _)) = intact else {
        return Err(error!(
            Mismatch,
            "the {} bytes from rank {source} are damaged, or are no serialized value. Both ranks must \
             use the calls for values",
            bytes.len()
        ));
    };
    rmp_serde::from_slice(body).map_err(|cause| {
        error!(Mismatch, "the value from rank {source} is no `{}`: {cause}", type_name::<T>())
    })
}

/// As [`decode`], for a rank's part in a collective.
fn decode_part<T: DeserializeOwned>(bytes: &[u8], source: Rank) -> Result<T> {
    if bytes.is_empty() {
        return Err(error!(Mismatch, "rank {source} has no value to give. See its own error"));
    }
    decode(bytes, source)
}

fn decode_all<T: DeserializeOwned>((bytes, lens): (Vec<u8>, Vec<usize>)) -> Result<Vec<T>> {
    let mut rest = &bytes[..];
    let next = |(rank, len)| decode_part(rest.split_off(..len).unwrap_or_default(), rank);
    lens.into_iter().enumerate().map(next).collect()
}

/// Values of any type that serde can serialize, up to [`VALUE_MAX`] bytes each. These need the feature
/// `serde`.
///
/// Values travel as MessagePack, which describes itself, so untagged enums and flattened fields work.
/// As in JSON, `Some(None)` and `Some(())` arrive as `None`. Bytes that are damaged, or that hold
/// another type, give [`ErrorKind::Mismatch`](crate::ErrorKind::Mismatch).
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Config {
///     mesh: String,
///     steps: Vec<f64>,
/// }
///
/// # farside::run(|world| {
/// let read = || Config { mesh: "wing.msh".into(), steps: vec![0.1, 0.2] };
/// let config = world.broadcast_value((world.rank() == 0).then(read), 0)?;
/// let meshes = world.allgather_value(&config.mesh)?;
/// assert_eq!(meshes, vec!["wing.msh"; world.size()]);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
impl Comm {
    /// As [`Comm::send`], for a value.
    pub fn send_value<T: Serialize + ?Sized>(&self, to: Rank, tag: u32, value: &T) -> Result<()> {
        self.send(to, tag, &encode(value)?)
    }

    /// Receives what [`Comm::send_value`] sent. It takes the message, even if that is no `T`.
    pub fn recv_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<u32>>,
    ) -> Result<(T, Status)> {
        let message = self.matched_probe(from, tag)?;
        let status @ Status { source, bytes, .. } = message.status();
        if bytes > VALUE_MAX {
            return Err(error!(
                Mismatch,
                "rank {source} sent {bytes} bytes, and a value has at most {VALUE_MAX}"
            ));
        }
        Ok((decode(&message.recv_vec()?, source)?, status))
    }

    /// The `value` of `root`, on every rank. The others may pass `None`. Collective.
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(
        &self,
        value: Option<T>,
        root: Rank,
    ) -> Result<T> {
        if self.rank() != root {
            let mut bytes = Vec::new();
            self.broadcast_vec(&mut bytes, root)?;
            return decode_part(&bytes, root);
        }
        let value = value.ok_or_else(|| error!(Argument, "the root of a broadcast needs a value"));
        let mut bytes = value.as_ref().map_err(Clone::clone).and_then(encode);
        self.broadcast_vec(bytes.as_mut().unwrap_or(&mut Vec::new()), root)?;
        bytes.and(value)
    }

    /// Every rank's `own` at `root`, in order of rank, and `None` at the others. Collective.
    pub fn gather_value<T: Serialize + DeserializeOwned>(
        &self,
        own: &T,
        root: Rank,
    ) -> Result<Option<Vec<T>>> {
        let bytes = encode(own);
        let all = self.gatherv_with_lens(bytes.as_deref().unwrap_or_default(), root)?;
        bytes.and_then(|_| all.map(decode_all).transpose())
    }

    /// Every rank's `own`, in order of rank. Collective.
    pub fn allgather_value<T: Serialize + DeserializeOwned>(&self, own: &T) -> Result<Vec<T>> {
        let bytes = encode(own);
        let all = self.allgatherv_with_lens(bytes.as_deref().unwrap_or_default())?;
        bytes.and_then(|_| decode_all(all))
    }
}
