//! What is kept between launches only to save time. Losing any of it does no harm.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use super::files;

/// The oldest entries past this many bytes are removed, once in each launch that adds one.
const MOST_BYTES: u64 = 128 << 20;
/// The least that a file takes on a disk.
const BLOCK: u64 = 4096;

/// In place of the system's folder, for a process that must leave the user's own alone.
pub static OTHER_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// `CONVSCOPE_CACHE` names another folder than the system's.
pub fn folder() -> PathBuf {
    let folders = directories::ProjectDirs::from("", "", "convscope");
    let usual = folders.map_or_else(|| ".convscope".into(), |f| f.cache_dir().to_owned());
    let named = std::env::var_os("CONVSCOPE_CACHE").map(PathBuf::from);
    named.or(OTHER_FOLDER.get().cloned()).unwrap_or(usual)
}

/// Bytes by key, a file for each, so that any number of processes can share the folder.
pub struct Cache {
    folder: PathBuf,
    owner: DefaultHasher,
    pruned: Once,
}

impl Cache {
    /// It finds only what was put there by an equal `owner`.
    pub fn new(folder: PathBuf, owner: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        owner.hash(&mut hasher);
        Self { folder, owner: hasher, pruned: Once::new() }
    }

    /// `None` if it is missing or damaged.
    pub fn get(&self, key: impl Hash) -> Option<Vec<u8>> {
        let file = files::read_within(&self.path(key), MOST_BYTES).ok()?;
        let (bytes, checksum) = file.split_last_chunk()?;
        (crc32fast::hash(bytes).to_le_bytes() == *checksum).then(|| bytes.to_vec())
    }

    /// Does nothing where the folder cannot be written.
    pub fn put(&self, key: impl Hash, bytes: &[u8]) {
        self.pruned.call_once(|| drop(self.prune(MOST_BYTES)));
        let _ = fs::create_dir_all(&self.folder).and_then(|()| {
            files::write_atomically(&self.path(key), |file| {
                file.write_all(bytes)?;
                file.write_all(&crc32fast::hash(bytes).to_le_bytes())
            })
        });
    }

    pub fn remove(&self, key: impl Hash) {
        let _ = fs::remove_file(self.path(key));
    }

    fn path(&self, key: impl Hash) -> PathBuf {
        let mut hasher = self.owner.clone();
        key.hash(&mut hasher);
        self.folder.join(format!("{:016x}.kept", hasher.finish()))
    }

    fn prune(&self, most_bytes: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if files::extension(&path) == "kept" {
                let file = path.metadata()?;
                entries.push((file.modified()?, file.len().max(BLOCK), path));
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.iter().rev() {
            total += bytes;
            if total > most_bytes {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn only_whole_entries_of_the_same_owner_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let cache = |owner| Cache::new(folder.path().join("new"), owner);
        cache("driver 1").put("key", b"value");
        assert_eq!(cache("driver 1").get("key").unwrap(), b"value");
        assert_eq!(cache("driver 2").get("key"), None);

        let path = cache("driver 1").path("key");
        let whole = fs::read(&path).unwrap();
        for damaged in [&whole[..2], &whole[1..], &[b"V", &whole[1..]].concat()] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache("driver 1").get("key"), None);
        }
    }

    #[test]
    fn pruning_removes_the_oldest_entries_and_no_other_file() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, other) =
            (Cache::new(folder.path().into(), ()), folder.path().join("notes.txt"));
        fs::write(&other, [0; 3 * BLOCK as usize]).unwrap();
        for age in 0..4 {
            cache.put(age, b"value");
            let file = fs::File::options().write(true).open(cache.path(age)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60 * age)).unwrap();
        }
        cache.prune(2 * BLOCK).unwrap();
        assert_eq!([0u64, 1, 2, 3].map(|age| cache.get(age).is_some()), [true, true, false, false]);
        assert!(other.exists());
    }
}
