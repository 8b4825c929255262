//! Taking a file name. A recording holds a lock on its file, which the kernel drops if the JVM is killed.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use tempfile::TempPath;

use super::names;

/// The file that lies at `path`, if any. It fails unless that is a regular file which we may overwrite.
pub(super) fn existing(path: &Path) -> io::Result<Option<File>> {
    // Opening a pipe could block.
    match OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path) {
        Ok(file) if file.metadata()?.is_file() => Ok(Some(file)),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a symbolic link, and jtally follows none")),
        Err(error) => Err(error),
    }
}

/// Whether a running recording holds the file.
pub(super) fn is_live(file: &File) -> bool {
    flock(file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK)
}

/// Whether a running recording writes `path`.
pub fn is_in_use(path: &Path) -> bool {
    existing(path).is_ok_and(|file| file.as_ref().is_some_and(is_live))
}

pub(super) fn is_deleted(file: &File) -> bool {
    file.metadata().map_or(true, |metadata| metadata.nlink() == 0)
}

/// Takes the lock unless another has it. A file system without locks is no reason not to record.
pub(super) fn lock(file: &File) -> bool {
    flock(file, FlockOperation::NonBlockingLockExclusive) != Err(Errno::WOULDBLOCK)
}

pub(super) fn unlock(file: &File) {
    // It can only fail where there was no lock.
    let _ = flock(file, FlockOperation::NonBlockingUnlock);
}

/// A new file beside `path`, under a hidden name that goes when it is dropped.
pub(crate) fn temporary(path: &Path) -> io::Result<(File, TempPath)> {
    // Unlike tempfile's own way, this leaves the permissions to the umask.
    let create = |path: &Path| OpenOptions::new().read(true).write(true).create_new(true).open(path);
    let made = tempfile::Builder::new().prefix(".jtally-").suffix(".tmp").make_in(names::folder_of(path), create);
    Ok(made?.into_parts())
}

/// Puts the file that `make` gives at `path`, unless a running recording writes there.
pub(crate) fn overwrite<E: From<io::Error>>(path: &Path, make: impl FnOnce() -> Result<TempPath, E>) -> Result<(), E> {
    let outcome = match existing(path)? {
        Some(old) if is_live(&old) => Err(io::Error::other("a running recording writes that file")),
        Some(old) => replace(&old, make()?, path),
        None => make()?.persist(path).map_err(Into::into),
    };
    Ok(outcome?)
}

/// Renames `new` over `old`, and keeps it as private as that was.
pub(super) fn replace(old: &File, new: TempPath, path: &Path) -> io::Result<()> {
    let mode = old.metadata()?.mode() & 0o777;
    if let Some(new) = existing(&new)?
        && new.metadata()?.mode() & 0o777 & !mode != 0
    {
        new.set_permissions(Permissions::from_mode(new.metadata()?.mode() & mode))?;
    }
    Ok(new.persist(path)?)
}

/// The wish for a name. It replaces no file but the one that was there at first, unchanged and out of use since.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub path: PathBuf,
    replaces: Option<SystemTime>,
}

impl Claim {
    pub fn new(path: &Path, may_replace: bool) -> io::Result<Self> {
        let old = existing(path)?.filter(|old| may_replace && !is_live(old));
        Ok(Self { path: path.to_owned(), replaces: old.map(|old| old.metadata()?.modified()).transpose()? })
    }

    pub fn is_destructive(&self) -> bool {
        self.replaces.is_some()
    }

    /// Gives `new` the name, or else the first free one of `NAME-2`, `NAME-3` and so on.
    pub fn settle(&self, mut new: TempPath) -> io::Result<PathBuf> {
        if let Ok(Some(old)) = existing(&self.path)
            && Some(old.metadata()?.modified()?) == self.replaces
            // Of two JVMs that get here together, one gets the lock while the file still has its name.
            && lock(&old)
            && !is_deleted(&old)
        {
            return replace(&old, new, &self.path).map(|()| self.path.clone());
        }
        let (mut path, mut number) = (self.path.clone(), 1u64);
        loop {
            match new.persist_noclobber(&path) {
                Ok(()) => break,
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => new = failure.path,
                Err(failure) => return Err(failure.error),
            }
            number += 1;
            path = names::marked(&self.path, &format!("-{number}"));
        }
        if number > 1 {
            log::warn!("{} holds another recording, so this one goes to {}", self.path.display(), path.display());
        }
        Ok(path)
    }
}
