//! What one lane sends to another. All numbers are little-endian.
//!
//! Decoding checks everything that can be checked without knowing the receiver's state. Frames
//! carry no version, because they flow only after both ends have accepted the other's [`Hello`].

use super::device::Port;
use crate::job::census::WIRE_VERSION as VERSION;
use crate::lane::network::RemoteAddress;
use crate::lane::{BODY_MAX, HEAD_MAX};
use crate::{Rank, Result, error};

/// Queue pair numbers and packet sequence numbers have 24 bits.
pub(super) const NUMBER_MAX: u32 = (1 << 24) - 1;

/// The longest frame on the wire.
pub(super) const FRAME_MAX: usize = Header::LEN + HEAD_MAX + BODY_MAX;

/// A datagram that is no [`Hello`], and so does nothing but wake its receiver.
pub(super) const WAKE_UP: &[u8] = b"wake";

/// Where a rank receives datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub port: Port,
    pub queue_pair: u32,
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        let Port { lid, gid, global, mtu } = self.port;
        let fields: [&[u8]; _] = [
            &[VERSION, global.into()],
            &lid.to_le_bytes(),
            &mtu.to_le_bytes(),
            &self.queue_pair.to_le_bytes(),
            &gid,
        ];
        fields.concat()
    }

    /// Decodes what `rank` published.
    pub fn decode(rank: Rank, bytes: &[u8]) -> Result<Self> {
        let mut fields = Fields(bytes);
        Self::read(&mut fields).filter(|_| fields.0.is_empty()).ok_or_else(|| {
            error!(
                Mismatch,
                "rank {rank} published no verbs address of version {VERSION}. Run the same build \
                 of farside, with the same FARSIDE_TRANSPORT, on every rank"
            )
        })
    }

    fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let [version, global] = fields.bytes()?;
        let (lid, mtu, queue_pair) = (fields.u16()?, fields.u32()?, fields.number()?);
        let port = Port { lid, gid: fields.bytes()?, global: global == 1, mtu };
        (version == VERSION && global <= 1 && mtu.is_power_of_two() && (256..=4096).contains(&mtu))
            .then_some(Self { port, queue_pair })
    }
}

/// How far one end of a connection has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// It has no queue pair.
    #[default]
    Closed,
    /// It has one, which is not connected.
    Calling,
    /// Its queue pair can receive, but the other end's may not.
    Listening,
    /// It knows that both can receive, so it may send.
    Ready,
    /// It takes no more work, and will destroy its queue pair.
    Closing,
    /// Its job has ended well, and its lane is about to go.
    Finished,
}

impl Stage {
    const ALL: [Self; 6] =
        [Self::Closed, Self::Calling, Self::Listening, Self::Ready, Self::Closing, Self::Finished];
}

/// What one end tells the other about its half of a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Offer {
    /// Its number for the channel, which frames to it carry.
    pub channel: u32,
    /// How many queue pairs it has had for the channel before this one.
    pub incarnation: u32,
    pub queue_pair: u32,
    pub first_psn: u32,
    /// Reads and atomics that it serves at a time.
    pub responder_reads: u8,
    /// The most frames that it ever takes before it returns a credit.
    pub window: u16,
    /// How many it takes at first.
    pub credits: u16,
    /// A word of its memory that a flush may read.
    pub probe_address: u64,
    pub probe_key: u32,
}

/// A datagram from a rank that is closing, because the job has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Warning {
    pub job: u64,
    pub culprit: Rank,
}

impl Warning {
    const MARK: [u8; 4] = *b"fail";

    pub fn encode(self) -> Vec<u8> {
        [&Self::MARK[..], &self.job.to_le_bytes(), &(self.culprit as u64).to_le_bytes()].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.strip_prefix(&Self::MARK)?);
        let warning = Self { job: fields.u64()?, culprit: fields.rank()? };
        fields.0.is_empty().then_some(warning)
    }
}

/// Which of a rank's lanes one is. It connects only to those with the same place: on separate
/// networks, another may have the very address that was called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub worker: u32,
    pub rail: u32,
}

/// The one message of the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hello {
    pub address: Address,
    pub job: u64,
    pub from: Rank,
    pub to: Rank,
    pub place: Place,
    pub stage: Stage,
    /// Whether its sender wants one back.
    pub asks: bool,
    /// The receiver's incarnation that its sender has connected to.
    pub partner: Option<u32>,
    pub offer: Offer,
}

impl Hello {
    pub fn encode(&self) -> Vec<u8> {
        let offer = &self.offer;
        let fields: [&[u8]; _] = [
            &self.address.encode(),
            &self.job.to_le_bytes(),
            &(self.from as u64).to_le_bytes(),
            &(self.to as u64).to_le_bytes(),
            &self.place.worker.to_le_bytes(),
            &self.place.rail.to_le_bytes(),
            &[self.stage as u8, self.asks.into(), offer.responder_reads],
            &self.partner.unwrap_or(u32::MAX).to_le_bytes(),
            &offer.channel.to_le_bytes(),
            &offer.incarnation.to_le_bytes(),
            &offer.queue_pair.to_le_bytes(),
            &offer.first_psn.to_le_bytes(),
            &offer.window.to_le_bytes(),
            &offer.credits.to_le_bytes(),
            &offer.probe_address.to_le_bytes(),
            &offer.probe_key.to_le_bytes(),
        ];
        fields.concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let address = Address::read(&mut fields)?;
        let (job, from, to) = (fields.u64()?, fields.rank()?, fields.rank()?);
        let place = Place { worker: fields.u32()?, rail: fields.u32()? };
        let [stage, asks, responder_reads] = fields.bytes()?;
        let stage = *Stage::ALL.get(usize::from(stage))?;
        let partner = Some(fields.u32()?).filter(|&it| it != u32::MAX);
        let offer = Offer {
            responder_reads,
            channel: fields.u32()?,
            incarnation: fields.u32()?,
            queue_pair: fields.number()?,
            first_psn: fields.number()?,
            window: fields.u16()?,
            credits: fields.u16()?,
            probe_address: fields.u64()?,
            probe_key: fields.u32()?,
        };
        let is_usable = responder_reads > 0 && (1..=offer.window).contains(&offer.credits);
        (fields.0.is_empty() && asks <= 1 && is_usable).then_some(Self {
            address,
            job,
            from,
            to,
            place,
            stage,
            asks: asks == 1,
            partner,
            offer,
        })
    }
}

/// The body of a send with no head, which is for the lane itself.
pub(super) enum Note {
    /// There is none: the send only returns credits.
    Empty,
    /// Its sender is [closing](super::closing), and this is the last that it sends.
    Fin,
    Ring(RingOffer),
}

impl Note {
    pub const FIN: [u8; 8] = *b"finished";

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes.len() {
            0 => Some(Self::Empty),
            RingOffer::LEN => RingOffer::decode(bytes).map(Self::Ring),
            _ => (bytes == Self::FIN).then_some(Self::Fin),
        }
    }
}

/// Where its sender's [ring](super::partners) lies, or none to
/// release the receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RingOffer(pub Option<RemoteAddress>);

impl RingOffer {
    const LEN: usize = 16;

    pub fn encode(self) -> [u8; Self::LEN] {
        let words = self.0.map_or([0; 2], |start| [start.address, start.key]);
        bytemuck::cast(words.map(u64::to_le))
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let start = RemoteAddress { address: fields.u64()?, key: fields.u64()? };
        Some(Self((start.address != 0).then_some(start)))
    }
}

/// The first word of every send on a reliable connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    /// The receiver's number for the channel.
    pub channel: u32,
    /// Credits that go back to the receiver.
    pub credits: u16,
    /// The bytes of the head that follows. Without a head, the send is for the lane itself.
    pub head_len: u16,
}

impl Header {
    pub const LEN: usize = 8;

    #[inline]
    pub fn encode(self) -> [u8; Self::LEN] {
        let Self { channel, credits, head_len } = self;
        (u64::from(channel) | u64::from(credits) << 32 | u64::from(head_len) << 48).to_le_bytes()
    }

    /// Splits what was received into its header, head and body.
    #[inline]
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let mut fields = Fields(bytes);
        let header =
            Self { channel: fields.u32()?, credits: fields.u16()?, head_len: fields.u16()? };
        let (head, body) = fields.0.split_at_checked(header.head_len.into())?;
        let fits = match head {
            [] => matches!(body.len(), 0 | 8 | RingOffer::LEN),
            _ => body.len() <= BODY_MAX,
        };
        (head.len() <= HEAD_MAX && head.len().is_multiple_of(8) && fits)
            .then_some((header, head, body))
    }
}

/// Bytes that are still to be decoded.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn u16(&mut self) -> Option<u16> {
        self.bytes().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn number(&mut self) -> Option<u32> {
        self.u32().filter(|&number| number <= NUMBER_MAX)
    }

    fn rank(&mut self) -> Option<Rank> {
        self.u64()?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const PORT: Port = Port { lid: 0x0102, gid: [7; 16], global: true, mtu: 1024 };
    const ADDRESS: Address = Address { port: PORT, queue_pair: 0x03_0405 };
    const OFFER: Offer = Offer {
        channel: 3,
        incarnation: 2,
        queue_pair: 77,
        first_psn: NUMBER_MAX,
        responder_reads: 16,
        window: 64,
        credits: 8,
        probe_address: 1 << 40,
        probe_key: 9,
    };
    const HELLO: Hello = Hello {
        address: ADDRESS,
        job: !1,
        from: 5,
        to: 6,
        place: Place { worker: 7, rail: 2 },
        stage: Stage::Listening,
        asks: true,
        partner: Some(1),
        offer: OFFER,
    };

    #[test]
    fn an_address_is_little_endian_and_checked() {
        let bytes = ADDRESS.encode();
        assert_eq!(bytes[..12], [VERSION, 1, 2, 1, 0, 4, 0, 0, 5, 4, 3, 0]);
        assert_eq!(Address::decode(0, &bytes).unwrap(), ADDRESS);

        // The version, the flag, the MTU and the top of the queue pair number.
        for at in [0, 1, 4, 11] {
            let mut bad = bytes.clone();
            bad[at] += 1;
            assert_eq!(Address::decode(0, &bad).unwrap_err().kind(), ErrorKind::Mismatch);
        }
        assert!(Address::decode(4, &[]).unwrap_err().to_string().contains("rank 4"));
        assert!(Address::decode(4, &HELLO.encode()).is_err());
    }

    #[test]
    fn only_a_whole_and_usable_hello_decodes() {
        let bytes = HELLO.encode();
        assert_eq!(Hello::decode(&bytes), Some(HELLO));
        assert!((0..bytes.len()).all(|len| Hello::decode(&bytes[..len]).is_none()));
        assert_eq!(Hello::decode(&[&bytes[..], &[0]].concat()), None);
        assert_eq!(Hello::decode(WAKE_UP), None);
        for offer in [
            Offer { window: 0, ..OFFER },
            Offer { credits: 0, ..OFFER },
            Offer { credits: 65, ..OFFER },
            Offer { responder_reads: 0, ..OFFER },
            Offer { first_psn: NUMBER_MAX + 1, ..OFFER },
        ] {
            assert_eq!(Hello::decode(&Hello { offer, ..HELLO }.encode()), None);
        }
    }

    #[test]
    fn a_frame_splits_only_within_its_limits() {
        let split = |head_len, rest| {
            let header = Header { channel: 0x0102_0304, credits: 0x0506, head_len };
            let bytes = [&header.encode()[..], &vec![0; rest]].concat();
            Header::split(&bytes).map(|(got, head, body)| (got == header, head.len(), body.len()))
        };
        assert_eq!(split(0, 0), Some((true, 0, 0)));
        assert_eq!(split(8, 11), Some((true, 8, 3)));
        assert_eq!(split(56, 56 + BODY_MAX), Some((true, 56, BODY_MAX)));
        for (head_len, rest) in [(0, 1), (4, 4), (16, 8), (64, 64), (8, 9 + BODY_MAX)] {
            assert_eq!(split(head_len, rest), None);
        }
        assert_eq!(Header::split(&[0; 7]), None);
    }
}
