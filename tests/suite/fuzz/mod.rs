//! Damaged copies of our own sample files are read or refused, and never cause a panic or a hang.
//! What is read must hold together. `FUZZ=first_seed,end_seed` runs more of them.

mod dumps;
mod kernels;
mod lessons;
mod models;
mod scenes;
mod sources;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fastrand::Rng;

use crate::apart::{apart, numbers_from};
use crate::mutation;

/// A guard against a hang, and no measure of speed.
const GIVE_UP: Duration = Duration::from_secs(120);

/// `read` damages a sample, may write it in the folder, and reads it. Each kind of refusal is
/// printed at the end, with its first seed.
fn fuzz(rounds: u64, mut read: impl FnMut(&Path, &mut Rng) -> anyhow::Result<()>) {
    apart(|folder| {
        let (alive, signs) = mpsc::channel();
        std::thread::spawn(move || {
            let end = std::iter::repeat_with(|| signs.recv_timeout(GIVE_UP)).find_map(Result::err);
            assert_ne!(end, Some(RecvTimeoutError::Timeout), "it hangs");
        });
        let [first, end] = numbers_from("FUZZ", [0, rounds]);
        let (mut accepted, mut refusals) = (0, BTreeMap::new());
        for seed in first..end {
            // It takes the place of the seed before.
            eprint!("\rseed {seed} ");
            alive.send(()).unwrap();
            let Err(refusal) = read(folder, &mut Rng::with_seed(seed)) else {
                accepted += 1;
                continue;
            };
            let cause = format!("{refusal:#}").replace(folder.to_str().unwrap(), "");
            assert!(cause.len() > 8, "no cause is named: {cause}");
            let kind = String::from_iter(cause.chars().filter(char::is_ascii_lowercase).take(60));
            refusals.entry(kind).or_insert((seed, cause));
        }
        for (seed, cause) in refusals.values() {
            println!("seed {seed}: {:.200}", cause.escape_debug().to_string());
        }
        let all = end - first;
        println!("{accepted} of {all} were accepted");
        assert!(all < 100 || (all / 50..all).contains(&accepted), "the damage is too much or none");
    });
}

fn files_in(folders: &[PathBuf], wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|p| p.is_file() && wanted(p.to_str().unwrap())).collect();
    paths.sort();
    paths
}

fn texts(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn written(path: PathBuf, contents: impl AsRef<[u8]>) -> PathBuf {
    fs::write(&path, contents).unwrap();
    path
}

/// Copies `parts` into `folder`, and damages one of them: text by its words, and others by bytes.
fn copy_and_damage(parts: &[PathBuf], folder: &Path, rng: &mut Rng) -> PathBuf {
    let place = |part: &Path| folder.join(part.file_name().unwrap());
    for part in parts {
        fs::copy(part, place(part)).unwrap();
    }
    let part = rng.choice(parts).unwrap();
    let damaged = match String::from_utf8(fs::read(part).unwrap()) {
        Ok(text) => mutation::text(&text, std::slice::from_ref(&text), rng).into(),
        Err(binary) => mutation::bytes(binary.as_bytes(), rng),
    };
    written(place(part), damaged)
}
