//! The bytes of a message, where the program keeps them.

use crate::memory::cursor::Cursor;
use crate::{Raw, Result, error};
use farside_datatype::Layout;

/// Memory that is read or written as one stream of packed bytes. Like a [`Raw`], it borrows nothing.
#[derive(Clone)]
pub struct Data {
    /// Without a layout, the bytes themselves. With one, its base address and the packed length.
    bytes: Raw,
    /// A layout with gaps, and how many instances of it there are.
    layout: Option<(Layout, usize)>,
    /// With a layout, the packed offset in those instances at which this data begins.
    skip: usize,
}

impl From<Raw> for Data {
    #[inline]
    fn from(bytes: Raw) -> Self {
        Self { bytes, layout: None, skip: 0 }
    }
}

impl Data {
    /// `count` instances of `layout` at `base`. It is `None` if their packed size overflows an
    /// `isize`.
    #[inline]
    pub fn typed(base: *mut u8, count: usize, layout: &Layout) -> Option<Self> {
        let len = count.checked_mul(layout.size()).filter(|&len| isize::try_from(len).is_ok())?;
        Some(match layout.as_contiguous(count) {
            Some(offset) => {
                let start = base.expose_provenance().wrapping_add_signed(offset);
                Raw::new(std::ptr::with_exposed_provenance_mut(start), len).into()
            }
            None => {
                Self { bytes: Raw::new(base, len), layout: Some((layout.clone(), count)), skip: 0 }
            }
        })
    }

    /// All of `bytes`, or one instance of `layout` from their start, which must lie inside them.
    #[inline]
    pub fn within(bytes: Raw, layout: Option<&Layout>) -> Result<Self> {
        let Some(layout) = layout else { return Ok(bytes.into()) };
        let len = bytes.len();
        let span = layout.span(1);
        let inside =
            span.as_ref().is_some_and(|s| s.is_empty() || s.start >= 0 && s.end as usize <= len);
        Self::typed(bytes.ptr(), 1, layout).filter(|_| inside).ok_or_else(|| {
            error!(
                Argument,
                "the layout covers bytes {:?}, and the buffer has {len}",
                span.unwrap_or(0..isize::MAX)
            )
        })
    }

    /// The number of packed bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The bytes, if they have no gaps.
    #[inline]
    pub fn contiguous(&self) -> Option<Raw> {
        self.layout.is_none().then_some(self.bytes)
    }

    /// Returns the bytes if they have no gaps, and otherwise gives `self` back.
    #[inline(always)]
    pub fn into_contiguous(self) -> std::result::Result<Raw, Self> {
        match self {
            Self { bytes, layout: None, .. } => Ok(bytes),
            gapped => Err(gapped),
        }
    }

    /// The least range of memory that holds it.
    pub fn span(&self) -> Option<Raw> {
        let Some((layout, count)) = &self.layout else { return Some(self.bytes) };
        let span = layout.span(*count)?;
        let start = self.bytes.ptr().expose_provenance().wrapping_add_signed(span.start);
        Some(Raw::new(std::ptr::with_exposed_provenance_mut(start), span.len()))
    }

    /// A walk over the addresses of its bytes, whose provenance is exposed.
    pub(crate) fn cursor(&self) -> Cursor<'_> {
        let base = self.bytes.ptr().expose_provenance();
        match &self.layout {
            Some((layout, count)) => {
                Cursor::over(base, layout, *count, self.skip..self.skip + self.size())
            }
            None => Cursor::along(base, self.size()),
        }
    }

    /// The `len` packed bytes from `offset` on.
    ///
    /// # Panics
    /// If that range goes past its end.
    #[inline]
    pub fn part(&self, offset: usize, len: usize) -> Self {
        let part = self.bytes.slice(offset, len);
        match &self.layout {
            Some(layout) if len > 0 => {
                let bytes = Raw::new(self.bytes.ptr(), len);
                Self { bytes, layout: Some(layout.clone()), skip: self.skip + offset }
            }
            _ => part.into(),
        }
    }

    /// The runs of memory that hold it, in packed order.
    pub fn runs(&self) -> impl Iterator<Item = Raw> {
        let (mut cursor, mut left) = (self.cursor(), self.size());
        std::iter::from_fn(move || {
            let run = cursor.memory(left).filter(|run| !run.is_empty())?;
            left -= run.len();
            Some(run)
        })
    }

    /// The base of the instance in which it begins, if it has gaps.
    pub fn first_instance(&self) -> Option<*mut u8> {
        let (layout, _) = self.layout.as_ref()?;
        Some(
            self.bytes
                .ptr()
                .wrapping_offset((self.skip / layout.size()) as isize * layout.extent()),
        )
    }

    /// Fills `out` with the packed bytes from `offset` on.
    ///
    /// # Safety
    /// This must be valid for reads, and `out` for writes.
    #[inline]
    pub unsafe fn pack(&self, offset: usize, out: Raw) {
        let part = self.bytes.slice(offset, out.len());
        // SAFETY: the caller guarantees that the data is readable and `out` writable. `slice` has
        // checked that the range lies within the packed bytes.
        unsafe {
            match &self.layout {
                None => out.copy_from(part),
                Some((layout, count)) => {
                    layout.pack(self.bytes.ptr(), *count, self.skip + offset, out.ptr(), out.len());
                }
            }
        }
    }

    /// A copy of all the packed bytes.
    ///
    /// # Safety
    /// This must be valid for reads.
    pub unsafe fn packed(&self) -> Result<Vec<u8>> {
        let (mut copy, size) = (Vec::new(), self.size());
        let reserved = copy.try_reserve_exact(size);
        reserved.map_err(|_| error!(Resource, "there is no memory to copy {size} bytes to"))?;
        // SAFETY: the caller guarantees that the data is readable. The vector has room for `size`
        // bytes, and `pack` initializes all of them before `set_len`.
        unsafe {
            self.pack(0, Raw::new(copy.as_mut_ptr(), size));
            copy.set_len(size);
        }
        Ok(copy)
    }

    /// Stores `input` as the packed bytes from `offset` on.
    ///
    /// # Safety
    /// This must be valid for writes, and `input` for reads.
    #[inline(always)]
    pub unsafe fn unpack(&self, offset: usize, input: Raw) {
        let part = self.bytes.slice(offset, input.len());
        // SAFETY: the caller guarantees that the data is writable and `input` readable. `slice` has
        // checked that the range lies within the packed bytes.
        unsafe {
            match &self.layout {
                None => part.copy_from(input),
                Some((layout, count)) => {
                    layout.unpack(
                        self.bytes.ptr(),
                        *count,
                        self.skip + offset,
                        input.ptr(),
                        input.len(),
                    );
                }
            }
        }
    }
}
