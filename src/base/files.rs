//! Reading a file only if it is of a sane size, and writing one so that a failure or a kill never
//! leaves half of it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file that takes the place of its destination only when it is whole.
pub struct PendingFile {
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl PendingFile {
    pub fn new(destination: &Path) -> io::Result<Self> {
        // Writing through a link must not replace the link.
        let destination =
            destination.canonicalize().or_else(|_| std::path::absolute(destination))?;
        let temporary = temporary_in(destination.parent().unwrap_or(Path::new(".")))?;
        if let Ok(old) = destination.metadata() {
            if !old.is_file() {
                return Err(io::Error::other("it is not a file"));
            }
            if old.permissions().readonly() {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            temporary.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { temporary, destination })
    }

    /// For another program to write to.
    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn commit(self) -> io::Result<()> {
        self.temporary.persist(self.destination).map(drop).map_err(|error| error.error)
    }
}

pub fn write_atomically<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<(), E>,
) -> Result<(), E> {
    let pending = PendingFile::new(path)?;
    let mut out = BufWriter::new(pending.file());
    write(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(pending.commit()?)
}

/// Refuses a pipe or a device, which could keep us waiting, and a file of over `limit` bytes.
pub fn read_within(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    match path.metadata()? {
        file if !file.is_file() => Err(io::Error::other("it is not a file")),
        file if file.len() > limit => Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is past the limit of {} MiB", limit >> 20),
        )),
        _ => std::fs::read(path),
    }
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether both paths lead to one existing file or folder, through links of either kind.
pub fn is_same(a: &Path, b: &Path) -> bool {
    // Comparing opens both, and opening a pipe would wait.
    let can_open = |path: &Path| path.is_file() || path.is_dir();
    can_open(a) && can_open(b) && same_file::is_same_file(a, b).unwrap_or(false)
}

/// Stores `bytes` as the first of `STEM-1.EXTENSION`, `STEM-2.EXTENSION`, … that is free or holds
/// them already. It replaces no file, since some scene may use it.
pub fn add_numbered(
    folder: &Path,
    stem: &str,
    extension: &str,
    bytes: &[u8],
) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let mut temporary = temporary_in(folder)?;
    temporary.write_all(bytes)?;
    for number in 1.. {
        let path = folder.join(format!("{stem}-{number}.{extension}"));
        match temporary.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failed.error);
            }
            Err(_) if holds(&path, bytes) => return Ok(path),
            Err(failed) => temporary = failed.file,
        }
    }
    unreachable!("numbers never end")
}

fn holds(path: &Path, bytes: &[u8]) -> bool {
    let length = bytes.len() as u64;
    path.metadata().is_ok_and(|file| file.len() == length)
        && read_within(path, length).is_ok_and(|held| held == bytes)
}

/// Made with `File` and not the library's default, which only its owner could read.
fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(".convscope").make_in(folder, |path| File::create_new(path))
}
