//! Lower and upper bounds, by the rules of MPI 5.0, sections 5.1 and 5.1.6 to 5.1.8.
//!
//! Invariant: bounds depend on the type map alone, not on how it was built. So padding is never
//! stored here, and a part that has no bytes and was not resized adds nothing.
//!
//! Every `None` that a function returns is an overflow.

/// The least of some lower ends, and the greatest of their upper ends.
#[derive(Clone, Copy)]
pub struct Interval {
    pub low: isize,
    pub high: isize,
}

impl Interval {
    #[inline]
    pub fn length(self) -> Option<isize> {
        self.high.checked_sub(self.low)
    }

    /// Covers `count` copies, `stride` apart. There is at least one.
    #[inline]
    pub fn repeat(self, count: usize, stride: isize) -> Option<Self> {
        let last = scale(count - 1, stride)?;
        self.moved(last.min(0), last.max(0))
    }

    #[inline]
    fn moved(self, low: isize, high: isize) -> Option<Self> {
        Some(Self { low: self.low.checked_add(low)?, high: self.high.checked_add(high)? })
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// `count` times `stride`.
#[inline]
pub fn scale(count: usize, stride: isize) -> Option<isize> {
    (count as i128 * stride as i128).try_into().ok()
}

#[derive(Clone, Copy)]
pub struct Bounds {
    /// Where the bytes are, if there are any.
    pub data: Option<Interval>,
    /// The bounds that were set explicitly, which outrank `data` in all that is built from them.
    /// `high` may be below `low`.
    pub markers: Option<Interval>,
    /// The strictest alignment of any element.
    pub align: usize,
}

impl Bounds {
    pub const EMPTY: Self = Self { data: None, markers: None, align: 1 };

    pub fn repeat(self, count: usize, stride: isize) -> Option<Self> {
        match count {
            0 => Some(Self::EMPTY),
            _ => self.change(|interval| interval.repeat(count, stride)),
        }
    }

    pub fn shift(self, by: isize) -> Option<Self> {
        self.change(|interval| interval.moved(by, by))
    }

    pub fn union(self, other: Self) -> Self {
        let union = |a: Option<Interval>, b| a.into_iter().chain(b).reduce(Interval::union);
        Self {
            data: union(self.data, other.data),
            markers: union(self.markers, other.markers),
            align: self.align.max(other.align),
        }
    }

    /// The lower bound and the extent.
    pub fn settle(self) -> Option<(isize, isize)> {
        let data = self.data.unwrap_or(Interval { low: 0, high: 0 });
        let true_extent = data.length()? as usize;
        if let Some(markers) = self.markers {
            return Some((markers.low, markers.length()?));
        }
        let extent = true_extent.checked_next_multiple_of(self.align)?.try_into().ok()?;
        data.low.checked_add(extent).map(|_| (data.low, extent))
    }

    fn change(mut self, change: impl Fn(Interval) -> Option<Interval>) -> Option<Self> {
        for interval in [&mut self.data, &mut self.markers].into_iter().flatten() {
            *interval = change(*interval)?;
        }
        Some(self)
    }
}
