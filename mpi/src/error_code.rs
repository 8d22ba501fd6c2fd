//! Error codes, their classes and their strings.
//!
//! A code of the library has its class in the low six bits, and above them a serial number that
//! finds its message: the last 255 of each class are kept. The program's own classes and codes lie
//! above `MPI_ERR_LASTCODE`.

use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

const CLASSES: c_int = 64;

/// The attribute `MPI_LASTUSEDCODE`: the largest class.
pub static LAST_CLASS: AtomicI32 = AtomicI32::new(MPI_ERR_LASTCODE);

static CODES: Mutex<Codes> = Mutex::new(Codes {
    serials: [0; CLASSES as usize],
    added: BTreeMap::new(),
    strings: BTreeMap::new(),
});

struct Codes {
    /// The last serial number used in each class.
    serials: [u8; CLASSES as usize],
    /// The class of each code that the program added. An added class maps to itself.
    added: BTreeMap<c_int, c_int>,
    strings: BTreeMap<c_int, Vec<u8>>,
}

/// A code of `class` whose string is `message`. Anything but a class of `mpi.h` stays as it is, and
/// so does `MPI_ERR_IN_STATUS`, which programs compare codes with.
pub fn record(class: c_int, message: String) -> c_int {
    if class == MPI_ERR_IN_STATUS || standard(class).is_none() {
        return class;
    }
    let codes = &mut *CODES.lock();
    let serial = &mut codes.serials[class as usize];
    let mut next = || {
        *serial = serial.checked_add(1).unwrap_or(1);
        c_int::from(*serial) * CLASSES + class
    };
    // `MPI_T_ERR_NOT_SUPPORTED` falls in the range of these codes, and is skipped.
    let code = Some(next()).filter(|&code| code != MPI_T_ERR_NOT_SUPPORTED).unwrap_or_else(next);
    codes.strings.insert(code, message.into());
    code
}

/// The name and text of a class of `mpi.h`.
pub fn standard(class: c_int) -> Option<(&'static str, &'static str)> {
    ERROR_CLASSES.get(usize::try_from(class).ok()?).copied()
}

pub fn class_of(code: c_int) -> Result<c_int> {
    let codes = CODES.lock();
    match code {
        _ if standard(code).is_some() => Ok(code),
        MPI_ERR_LASTCODE | MPI_T_ERR_NOT_SUPPORTED => Ok(code),
        ..MPI_ERR_LASTCODE if codes.strings.contains_key(&code) => Ok(code % CLASSES),
        _ => codes.added.get(&code).copied().ok_or_else(|| unknown(code)),
    }
}

pub fn string_of(code: c_int) -> Result<Vec<u8>> {
    class_of(code)?;
    Ok(match standard(code) {
        Some((name, text)) => format!("{name}: {text}").into(),
        None if code == MPI_T_ERR_NOT_SUPPORTED => {
            "MPI_T_ERR_NOT_SUPPORTED: farside has no tools interface".into()
        }
        None => CODES.lock().strings.get(&code).cloned().unwrap_or_default(),
    })
}

fn unknown(code: c_int) -> Error {
    error!(MPI_ERR_ARG, "{code} is no error code. Pass one that an MPI call gave")
}

impl Codes {
    /// Adds a code of `class`, or a class.
    fn add(&mut self, class: Option<c_int>) -> c_int {
        let code = self.added.last_key_value().map_or(MPI_ERR_LASTCODE, |(&last, _)| last) + 1;
        self.added.insert(code, class.unwrap_or(code));
        self.publish_last_class();
        code
    }

    fn class_of_added(&self, code: c_int) -> Result<c_int> {
        self.added.get(&code).copied().ok_or_else(|| {
            error!(MPI_ERR_ARG, "{code} is not from MPI_Add_error_class or MPI_Add_error_code")
        })
    }

    fn remove(&mut self, code: c_int, is_class: bool) -> Result<()> {
        if is_class != (self.class_of_added(code)? == code) {
            let (it, call) = if is_class { ("a code", "code") } else { ("a class", "class") };
            return Err(error!(MPI_ERR_ARG, "{code} is {it}. Use MPI_Remove_error_{call}"));
        }
        if self.strings.contains_key(&code) {
            return Err(error!(MPI_ERR_ARG, "{code} still has a string. Remove that first"));
        }
        if self.added.iter().any(|(&other, &class)| class == code && other != code) {
            return Err(error!(MPI_ERR_ARG, "class {code} still has codes. Remove them first"));
        }
        self.added.remove(&code);
        self.publish_last_class();
        Ok(())
    }

    fn publish_last_class(&self) {
        let last = self.added.iter().rfind(|(code, class)| code == class);
        LAST_CLASS.store(last.map_or(MPI_ERR_LASTCODE, |(&class, _)| class), Relaxed);
    }
}

export!(
    fn MPI_Error_class(errorcode: c_int, errorclass: Out<c_int>) -> Result<()> {
        errorclass.give(class_of(errorcode)?)
    }

    fn MPI_Error_string(
        errorcode: c_int,
        #[len(MPI_MAX_ERROR_STRING)] string: OutArray<c_char>,
        resultlen: Out<c_int>,
    ) -> Result<()> {
        resultlen.give(string.text(string_of(errorcode)?))
    }

    fn MPI_Add_error_class(errorclass: Out<c_int>) -> Result<()> {
        errorclass.give(CODES.lock().add(None))
    }

    fn MPI_Add_error_code(errorclass: c_int, errorcode: Out<c_int>) -> Result<()> {
        if errorclass == MPI_SUCCESS || class_of(errorclass)? != errorclass {
            return Err(error!(MPI_ERR_ARG, "{errorclass} is not a class of errors"));
        }
        errorcode.give(CODES.lock().add(Some(errorclass)))
    }

    fn MPI_Add_error_string(errorcode: c_int, string: &CStr) -> Result<()> {
        let mut codes = CODES.lock();
        codes.class_of_added(errorcode)?;
        if string.count_bytes() >= MPI_MAX_ERROR_STRING as usize {
            return Err(error!(MPI_ERR_ARG, "`string` does not fit MPI_MAX_ERROR_STRING"));
        }
        codes.strings.insert(errorcode, string.to_bytes().into());
        Ok(())
    }

    fn MPI_Remove_error_class(errorclass: c_int) -> Result<()> {
        CODES.lock().remove(errorclass, true)
    }

    fn MPI_Remove_error_code(errorcode: c_int) -> Result<()> {
        CODES.lock().remove(errorcode, false)
    }

    fn MPI_Remove_error_string(errorcode: c_int) -> Result<()> {
        let mut codes = CODES.lock();
        codes.class_of_added(errorcode)?;
        let removed = codes.strings.remove(&errorcode);
        removed.map(drop).ok_or_else(|| error!(MPI_ERR_ARG, "{errorcode} has no string"))
    }
);
