//! A read or write by one rank alone.
//!
//! A run that stands by itself goes straight between the file and the program's memory. Short runs
//! that lie close together go through a window, and so does memory with gaps.

use crate::rows::{self, Row, Rows};
use crate::storage::Storage;
use crate::window::{ROWS_MAX, Window};
use crate::{Direction, Result, Transfer};

/// Returns how many bytes were moved, which is all of them unless a read met the end of the file.
pub fn run(storage: &Storage, transfer: &Transfer) -> Result<usize> {
    let Transfer { direction, data, selection, policy, is_atomic } = transfer;
    let mut rules = policy.rules(*direction);
    let _whole = if *is_atomic && data.size() > 0 {
        rules.locks = false;
        Some(storage.lock(*direction, selection.survey().span)?)
    } else {
        None
    };
    let mut window = Window::new(storage, *direction, rules);
    let (mut rows, mut cluster, mut done) = (selection.rows(), Vec::new(), 0);
    while let Some(first) = rows.next() {
        cluster.clear();
        let longest = if data.contiguous().is_some() { u64::MAX } else { policy.window };
        match first.stride <= rules.reach.min(policy.window) {
            true => gather(&mut rows, first, rules.reach, policy.window, &mut cluster),
            false => cluster.push(rows.trim(first, first.len.min(longest) as usize)),
        }
        let (span, size) = (rows::span(&cluster), rows::size(&cluster));
        let has_gaps = span.end - span.start > size as u64;
        let moved = if let Some(bytes) = data.contiguous().filter(|_| !has_gaps) {
            let _lock = window.lock(span.clone())?;
            // SAFETY: these bytes are a part of the transfer's data, which is valid for its direction.
            unsafe { storage.transfer(*direction, span.start, bytes.slice(done, size)) }?
        } else {
            window.place(span.clone());
            let end = if *direction == Direction::Read { window.load()? } else { span.end };
            let moved = cluster.iter().map(|row| row.size_before(end)).sum();
            // SAFETY: the window has only just given the part.
            unsafe { transfer.copy(done, window.part(&cluster)?.part(0, moved)) };
            if *direction == Direction::Write {
                window.store()?;
            }
            moved
        };
        done += moved;
        if moved < size {
            break;
        }
    }
    Ok(done)
}

/// Takes the rows from `first` on for as long as they ascend, fit a window of `size` bytes, and have
/// each run within `reach` of the one before.
fn gather(rows: &mut Rows<'_>, first: Row, reach: u64, size: u64, cluster: &mut Vec<Row>) {
    let (limit, mut next) = (first.at + size, Some(first));
    let mut end = first.at;
    while let Some(row) = next {
        let is_near = (end..limit).contains(&row.at) && row.at + row.len - end <= reach;
        if !is_near || row.stride > reach || cluster.len() == ROWS_MAX {
            return rows.put_back(row);
        }
        let row = rows.trim(row, row.size_before(limit));
        cluster.push(row);
        (end, next) = (row.end(), rows.next());
    }
}
