//! Reading a file only if it is of a sane size, and writing one so that a failure or a kill never
//! leaves half of it.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file that takes the place of its destination only when it is whole.
pub struct Draft {
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl Draft {
    pub fn new(destination: &Path) -> io::Result<Self> {
        // Writing through a link must not replace the link.
        let destination =
            destination.canonicalize().or_else(|_| std::path::absolute(destination))?;
        let folder = destination.parent().unwrap_or(Path::new("."));
        // Made with `File` and not the library's default, which only its owner could read.
        let temporary = tempfile::Builder::new()
            .prefix(".convscope")
            .make_in(folder, |path| File::create_new(path))?;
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
    let draft = Draft::new(path)?;
    let mut out = BufWriter::new(draft.file());
    write(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(draft.commit()?)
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

/// The first of `STEM-1.EXTENSION`, `STEM-2.EXTENSION`, … that is free in `folder`, which is made.
pub fn numbered(folder: &Path, stem: &str, extension: &str) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let mut paths = (1..).map(|number: u64| folder.join(format!("{stem}-{number}.{extension}")));
    Ok(paths.find(|path| !path.exists()).expect("numbers never end"))
}
