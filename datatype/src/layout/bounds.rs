//! Lower and upper bounds, by the rules of MPI 5.0, sections 5.1 and 5.1.6 to 5.1.8.
//!
//! Invariant: unless something was resized, the bounds of a layout hold those of each part, padding
//! included, as a C struct holds its members. MPICH does the same and programs rely on it, although
//! the standard's type map forgets a part's padding. A part with no bytes adds nothing.
//!
//! Every `None` that a function returns is an overflow.

/// A range of displacements.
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

    /// The range that covers `count` copies of this one, `stride` apart. `count` must not be 0.
    #[inline]
    pub fn repeat(self, count: usize, stride: isize) -> Option<Self> {
        let last = scale(count - 1, stride)?;
        self.moved(last.min(0), last.max(0))
    }

    #[inline]
    fn moved(self, low: isize, high: isize) -> Option<Self> {
        Some(Self { low: self.low.checked_add(low)?, high: self.high.checked_add(high)? })
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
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
    /// The lower and upper bound, unless the layout is empty and was never resized. After a resize,
    /// `high` may be below `low`.
    pub nominal: Option<Interval>,
    /// Whether `nominal` was set explicitly. In a layout that is built from several, only such
    /// bounds count, if there are any.
    pub is_resized: bool,
    /// The strictest alignment of any element.
    pub align: usize,
}

impl Bounds {
    pub const EMPTY: Self = Self { data: None, nominal: None, is_resized: false, align: 1 };

    /// The bounds of an element whose bytes end at `high`.
    pub fn element(high: isize, align: usize) -> Self {
        let data = Some(Interval { low: 0, high });
        Self { data, nominal: data, is_resized: false, align }
    }

    pub fn repeat(self, count: usize, stride: isize) -> Option<Self> {
        match count {
            0 => Some(Self::EMPTY),
            _ => self.change(|interval| interval.repeat(count, stride)),
        }
    }

    pub fn shift(self, by: isize) -> Option<Self> {
        self.change(|interval| interval.moved(by, by))
    }

    /// Covers copies that are shifted by both ends of `by`.
    pub fn spread(self, by: Interval) -> Option<Self> {
        self.change(|interval| interval.moved(by.low, by.high))
    }

    pub fn union(self, other: Self) -> Self {
        let union = |a: Option<Interval>, b| a.into_iter().chain(b).reduce(Interval::union);
        let is_resized = self.is_resized || other.is_resized;
        let counting = |it: Self| it.nominal.filter(|_| it.is_resized == is_resized);
        Self {
            data: union(self.data, other.data),
            nominal: union(counting(self), counting(other)),
            is_resized,
            align: self.align.max(other.align),
        }
    }

    /// Pads the bounds to the alignment, unless they were resized. Returns the lower bound and the
    /// extent.
    pub fn settle(&mut self) -> Option<(isize, isize)> {
        self.data.map_or(Some(0), Interval::length)?;
        let Some(nominal) = &mut self.nominal else { return Some((0, 0)) };
        if !self.is_resized {
            let extent = (nominal.length()? as usize).checked_next_multiple_of(self.align)?;
            nominal.high = nominal.low.checked_add_unsigned(extent)?;
        }
        Some((nominal.low, nominal.length()?))
    }

    fn change(mut self, change: impl Fn(Interval) -> Option<Interval>) -> Option<Self> {
        for interval in [&mut self.data, &mut self.nominal].into_iter().flatten() {
            *interval = change(*interval)?;
        }
        Some(self)
    }
}
