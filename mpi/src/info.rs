//! Info objects: lists of keys with values. They work before `MPI_Init` and after `MPI_Finalize`.

use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::environment;
use crate::error::Result;
use crate::handle::{Handle, Kind, Object};
use parking_lot::Mutex;
use std::ffi::{CStr, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

/// Keys keep the place at which they were first set.
#[derive(Default)]
pub struct Info(Mutex<Vec<(Vec<u8>, Vec<u8>)>>);

impl Object for Info {
    const KIND: Kind = Kind::INFO;
    own_table!(Info);

    fn predefined(handle: usize) -> Option<Self> {
        (handle == MPI_INFO_ENV).then(Self::environment)
    }
}

impl Info {
    /// The hints that a call was given, where `MPI_INFO_NULL` means none.
    pub fn hints(info: Handle<Self>) -> Result<&'static Self> {
        static NONE: Info = Info(Mutex::new(Vec::new()));
        if info == Handle::NULL { Ok(&NONE) } else { info.named("info") }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// The value of a hint, in lower case and without the space around it. An empty one is none.
    pub fn hint(&self, key: &str) -> Option<String> {
        let value = String::from_utf8_lossy(&self.get(key.as_bytes())?).trim().to_lowercase();
        (!value.is_empty()).then_some(value)
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.0.lock().iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone())
    }

    pub fn set(&self, key: impl AsRef<[u8]>, value: impl Into<Vec<u8>>) {
        let (mut entries, key, mut value) = (self.0.lock(), key.as_ref(), value.into());
        value.truncate(MPI_MAX_INFO_VAL as usize - 1);
        match entries.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => entry.1 = value,
            None => entries.push((key.into(), value)),
        }
    }

    pub fn duplicate(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }

    /// Hands it to the program.
    pub fn give(self, out: Out<Handle<Self>>) -> Result<()> {
        out.give(Handle::create(|_| self)?)
    }

    /// How the process was started. It is the same whenever it is asked for, so it lacks the keys
    /// that `MPI_Init` adds to `MPI_INFO_ENV`.
    fn environment() -> Self {
        static AT_FIRST: LazyLock<Info> = LazyLock::new(|| {
            let info = Info::default();
            let arguments: Vec<_> = std::env::args_os().map(OsStringExt::into_vec).collect();
            if let Some((command, rest)) = arguments.split_first() {
                info.set("command", &**command);
                info.set("argv", rest.join(&b' '));
            }
            info.set("host", environment::host());
            info.set("arch", std::env::consts::ARCH);
            if let Ok(folder) = std::env::current_dir() {
                info.set("wdir", folder.into_os_string().into_vec());
            }
            info
        });
        AT_FIRST.duplicate()
    }

    /// Says which kinds of memory a buffer may be in.
    pub fn describe_memory(&self) {
        self.set("mpi_memory_alloc_kinds", "mpi,system");
    }
}

fn checked(key: &CStr) -> Result<&[u8]> {
    match key.count_bytes() {
        len if (1..MPI_MAX_INFO_KEY as usize).contains(&len) => Ok(key.to_bytes()),
        len => Err(error!(
            MPI_ERR_INFO_KEY,
            "`key` has {len} characters. It must have 1 to {}",
            MPI_MAX_INFO_KEY - 1
        )),
    }
}

fn room(len: c_int, name: &str) -> Result<usize> {
    len.try_into().map_err(|_| error!(MPI_ERR_ARG, "`{name}` is {len}, but cannot be negative"))
}

export!(
    fn MPI_Info_create(info: Out<Handle<Info>>) -> Result<()> {
        Info::default().give(info)
    }

    fn MPI_Info_create_env(
        _argc: c_int,
        _argv: *mut *mut c_char,
        info: Out<Handle<Info>>,
    ) -> Result<()> {
        Info::environment().give(info)
    }

    fn MPI_Info_dup(info: &Info, newinfo: Out<Handle<Info>>) -> Result<()> {
        info.duplicate().give(newinfo)
    }

    fn MPI_Info_free(info: &mut Handle<Info>) -> Result<()> {
        // SAFETY: this call does not borrow the object.
        unsafe { info.free() }.map(drop)
    }

    fn MPI_Info_set(info: &Info, key: &CStr, value: &CStr) -> Result<()> {
        let (key, len, limit) = (checked(key)?, value.count_bytes(), MPI_MAX_INFO_VAL - 1);
        if len > limit as usize {
            return Err(error!(MPI_ERR_INFO_VALUE, "`value` has {len} characters, over {limit}"));
        }
        info.set(key, value.to_bytes());
        Ok(())
    }

    fn MPI_Info_delete(info: &Info, key: &CStr) -> Result<()> {
        let (bytes, mut entries) = (checked(key)?, info.0.lock());
        let index = entries.iter().position(|entry| entry.0 == bytes);
        entries.remove(index.ok_or_else(|| error!(MPI_ERR_INFO_NOKEY, "`info` has no {key:?}"))?);
        Ok(())
    }

    fn MPI_Info_get_string(
        info: &Info,
        key: &CStr,
        buflen: &mut c_int,
        #[len(room(*buflen, "buflen")?)] value: OutArray<c_char>,
        flag: Out<c_int>,
    ) -> Result<()> {
        let found = info.get(checked(key)?).inspect(|found| {
            *buflen = found.len() as c_int + 1;
            value.text(found);
        });
        flag.give(found.is_some().into())
    }

    fn MPI_Info_get(
        info: &Info,
        key: &CStr,
        _valuelen: c_int,
        #[len(room(_valuelen, "valuelen")? + 1)] value: OutArray<c_char>,
        flag: Out<c_int>,
    ) -> Result<()> {
        flag.give(info.get(checked(key)?).map(|found| value.text(found)).is_some().into())
    }

    fn MPI_Info_get_valuelen(
        info: &Info,
        key: &CStr,
        valuelen: Out<c_int>,
        flag: Out<c_int>,
    ) -> Result<()> {
        let found = info.get(checked(key)?).map(|found| valuelen.set(found.len() as c_int));
        flag.give(found.is_some().into())
    }

    fn MPI_Info_get_nkeys(info: &Info, nkeys: Out<c_int>) -> Result<()> {
        nkeys.give(info.0.lock().len() as c_int)
    }

    fn MPI_Info_get_nthkey(
        info: &Info,
        n: c_int,
        #[len(MPI_MAX_INFO_KEY)] key: OutArray<c_char>,
    ) -> Result<()> {
        let entries = info.0.lock();
        let Some((found, _)) = entries.get(room(n, "n")?) else {
            return Err(error!(MPI_ERR_ARG, "`n` is {n}, but `info` has {} keys", entries.len()));
        };
        key.text(found);
        Ok(())
    }
);

integer_forms!(Info: MPI_Info_toint, MPI_Info_fromint; MPI_Info_c2f, MPI_Info_f2c);
