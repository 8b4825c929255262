//! Folders in a process's own view of the file system, which may be a container's.
//!
//! The kernel would resolve a link under `/proc/PID/root` in the caller's root, so whoever controls the container could
//! lead the caller anywhere. Paths are therefore walked a step at a time, and a folder is held by its descriptor.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
use rustix::io::Errno;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub struct Folder {
    /// From the root down to this folder.
    chain: Vec<File>,
    /// As the process sees it, and free of links.
    path: PathBuf,
}

impl Folder {
    /// `root` is `/` or `/proc/PID/root`.
    pub fn root(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = rustix::fs::open(root.as_ref(), OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { chain: vec![root.into()], path: "/".into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path by which this process reaches the folder, for as long as `self` lives.
    pub fn handle(&self) -> PathBuf {
        handle_of(self.last())
    }

    /// Follows links, but never out of the root.
    pub fn descend(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        let chain = self.chain.iter().map(File::try_clone).collect::<io::Result<_>>()?;
        let mut folder = Self { chain, path: self.path.clone() };
        let mut steps: VecDeque<OsString> = path.as_ref().iter().map(OsStr::to_owned).collect();
        let mut links = 0;
        while let Some(step) = steps.pop_front() {
            if step == "/" {
                while folder.ascend() {}
            } else if step == ".." {
                folder.ascend();
            } else if step != "." {
                let entry = folder.open(&step, OFlags::PATH)?;
                let kind = entry.metadata()?.file_type();
                if kind.is_dir() {
                    folder.chain.push(entry);
                    folder.path.push(step);
                } else if !kind.is_symlink() {
                    return Err(Errno::NOTDIR.into());
                } else if links == MAX_LINKS {
                    return Err(Errno::LOOP.into());
                } else {
                    links += 1;
                    let target = fs::read_link(folder.handle().join(step))?;
                    steps = target.iter().map(OsStr::to_owned).chain(steps).collect();
                }
            }
        }
        Ok(folder)
    }

    fn ascend(&mut self) -> bool {
        self.path.pop() && self.chain.pop().is_some()
    }

    /// Descends into `name`, which is made if it is missing.
    pub fn make(&self, name: &OsStr) -> io::Result<Self> {
        match rustix::fs::mkdirat(self.last(), name, Mode::from(0o755)) {
            Ok(()) | Err(Errno::EXIST) => self.descend(name),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens an entry itself, not what it links to, and does not wait if it is a pipe.
    pub fn open(&self, name: impl AsRef<OsStr>, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file: OwnedFd = rustix::fs::openat(self.last(), name.as_ref(), flags, Mode::from(0o600))?;
        Ok(file.into())
    }

    /// Connects to a socket. `None` means that nobody listens there.
    pub fn connect(&self, name: &str) -> io::Result<Option<UnixStream>> {
        match self.open(name, OFlags::PATH).and_then(|socket| UnixStream::connect(handle_of(&socket))) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Of every folder from the root down to this one.
    pub fn lineage(&self) -> io::Result<Vec<Metadata>> {
        self.chain.iter().map(File::metadata).collect()
    }

    pub fn is_same(&self, other: &Self) -> io::Result<bool> {
        let (ours, theirs) = (self.last().metadata()?, other.last().metadata()?);
        Ok((ours.dev(), ours.ino()) == (theirs.dev(), theirs.ino()))
    }

    pub fn is_noexec(&self) -> io::Result<bool> {
        Ok(rustix::fs::fstatvfs(self.last())?.f_flag.contains(StatVfsMountFlags::NOEXEC))
    }

    fn last(&self) -> &File {
        self.chain.last().expect("the root is never left")
    }
}

fn handle_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_stay_inside_the_root() -> io::Result<()> {
        let scratch = tempfile::tempdir()?;
        let (inside, outside) = (scratch.path().join("root"), scratch.path().join("outside"));
        fs::create_dir_all(inside.join("var/data"))?;
        fs::create_dir(&outside)?;
        symlink("/var/data", inside.join("absolute"))?;
        symlink("../../../var/./data", inside.join("relative"))?;
        symlink(&outside, inside.join("escape"))?;
        symlink("../outside", inside.join("climb"))?;
        symlink("circle", inside.join("circle"))?;

        let root = Folder::root(&inside)?;
        for link in ["/absolute", "/relative"] {
            let folder = root.descend(link)?;
            assert_eq!(folder.path(), Path::new("/var/data"));
            assert!(folder.is_same(&Folder::root(inside.join("var/data"))?)?);
        }
        for link in ["/escape", "/climb", "/circle"] {
            assert!(root.descend(link).is_err(), "{link}");
        }
        assert!(root.open("escape", OFlags::RDONLY).is_err());
        Ok(())
    }
}
