//! The agent library that this command carries, and where it is put for a JVM to load.
//!
//! Whoever can replace the file runs code in the JVM, so it goes only where no other user can. Its folder is named
//! after its content, so that one version never overwrites another that a JVM has loaded.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, slice};

use anyhow::{Result, bail, ensure};
use rustix::fs::OFlags;
use rustix::process::geteuid;
use tempfile::NamedTempFile;

use crate::folder::Folder;

pub const NAME: &str = "libjtally.so";

unsafe extern "C" {
    static JTALLY_LIBRARY: u8;
    static JTALLY_LIBRARY_SIZE: usize;
}

fn bytes() -> &'static [u8] {
    // SAFETY: build.rs defines the two symbols, in read-only data, as the library's first byte and its size.
    unsafe { slice::from_raw_parts(&raw const JTALLY_LIBRARY, JTALLY_LIBRARY_SIZE) }
}

/// An existing folder, and the folders to make inside it.
struct Place(PathBuf, PathBuf);

impl Place {
    fn shared(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into(), format!(".jtally-{}", geteuid().as_raw()).into())
    }
}

/// Installs the library for a JVM that is yet to be launched. The path may be kept, so lasting places come first.
pub fn install() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(|cache| Place(cache.into(), "jtally/agent".into()));
    let home = env::home_dir().map(|home| Place(home, ".cache/jtally/agent".into()));
    let shared = ["/var/tmp".into(), env::temp_dir(), "/dev/shm".into()].map(Place::shared);
    let places = cache.into_iter().chain(home).chain(shared).filter(|place| place.0.is_absolute());
    install_in_first(&Folder::root("/")?, places, "Set XDG_CACHE_HOME to a folder of your own")
}

/// Installs the library for a running JVM, and gives the path that the JVM sees. It is called with the JVM's rights.
pub fn install_inside(root: &Folder, working_folder: &Path) -> Result<PathBuf> {
    let places = [Path::new("/tmp"), Path::new("/var/tmp"), Path::new("/dev/shm"), working_folder].map(Place::shared);
    install_in_first(root, places, "Launch the JVM with -agentpath:/path/to/libjtally.so=start=off")
}

fn install_in_first(root: &Folder, places: impl IntoIterator<Item = Place>, advice: &str) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes());
    let version = format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish());
    let mut reasons = String::new();
    for Place(base, inner) in places {
        match install_in(root, &base, &inner.join(&version)) {
            Ok(path) => return Ok(path),
            Err(error) => reasons += &format!("\n  {}: {error:#}", base.display()),
        }
    }
    bail!("there is no place for the agent library:{reasons}\n{advice}.")
}

fn install_in(root: &Folder, base: &Path, inner: &Path) -> Result<PathBuf> {
    // Kubernetes mounts a /tmp that is open to all, in a container that has only one user.
    let is_alone = base == Path::new("/tmp") && has_one_user(root).unwrap_or(false);
    let mut folder = root.descend(base)?;
    for name in inner {
        check(&folder, is_alone)?;
        folder = folder.make(name)?;
    }
    check(&folder, is_alone)?;
    if !is_installed(&folder).unwrap_or(false) {
        let mut file = NamedTempFile::new_in(folder.handle())?;
        file.write_all(bytes())?;
        file.as_file().set_permissions(Permissions::from_mode(0o555))?;
        file.persist(folder.handle().join(NAME))?;
    }
    Ok(folder.path().join(NAME))
}

fn check(folder: &Folder, is_alone: bool) -> Result<()> {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    const STICKY: u32 = 0o1000;
    let lineage = folder.lineage()?;
    // In a user namespace, root may appear under another number.
    let trusted = [0, lineage[0].uid(), geteuid().as_raw()];
    for step in &lineage {
        ensure!(trusted.contains(&step.uid()), "a folder on the way belongs to another user");
        let is_closed = step.mode() & WRITABLE_BY_OTHERS == 0 || step.mode() & STICKY != 0;
        ensure!(is_closed || is_alone, "other users can replace what is in it");
    }
    ensure!(!folder.is_noexec()?, "it is mounted noexec");
    ensure!(!folder.path().as_os_str().as_bytes().contains(&b'='), "-agentpath cannot take a path that holds `=`");
    Ok(())
}

/// Whether all processes that can be seen from `root` are this user's or root's.
fn has_one_user(root: &Folder) -> io::Result<bool> {
    let processes = root.descend("/proc")?;
    let mut owners = fs::read_dir(processes.handle())?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.uid()));
    Ok(owners.all(|owner| owner == 0 || owner == geteuid().as_raw()))
}

fn is_installed(folder: &Folder) -> io::Result<bool> {
    let file = folder.open(NAME, OFlags::RDONLY)?;
    if file.metadata()?.uid() != geteuid().as_raw() {
        return Ok(false);
    }
    let mut content = Vec::with_capacity(bytes().len() + 1);
    file.take(bytes().len() as u64 + 1).read_to_end(&mut content)?;
    Ok(content == bytes())
}
