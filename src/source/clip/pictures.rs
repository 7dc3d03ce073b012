//! Every picture of a source, in order, read ahead on other threads.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::{Opened, Shot, animation, folder};
use crate::math::tensor::Shape;
use crate::source::file::FileKind;
use crate::source::{Axes, CameraError, FeedOptions, Reading, Source, SourceError, Timeline};

/// Each thread keeps this many frames ready, unless they may be large.
const READ_AHEAD: usize = 8;
const SMALL_FRAME: usize = 1 << 19;

/// Which picture of its source it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// Where a feed has it.
    pub position: usize,
    /// A file's name, or a video's with the frame's number.
    pub name: String,
}

/// Dropping it stops the reading. A file that cannot be read is an item like any other.
pub struct Pictures {
    /// For a video, an estimate.
    pub length: usize,
    pub fps: f32,
    /// What to tell the user of files that are passed over.
    pub note: Option<String>,
    /// They take turns.
    readers: Vec<Receiver<Option<Item>>>,
    turn: usize,
}

type Item = (Label, Result<Reading, SourceError>);

impl Pictures {
    pub fn open(source: &Source, options: FeedOptions) -> Result<Self, SourceError> {
        let of_a_photo = options.size.of(Shape::new(1, 3, 3000, 4000));
        let is_small = of_a_photo.is_ok_and(|[height, width]| height * width <= SMALL_FRAME);
        let ahead = if is_small { READ_AHEAD } else { 0 };
        match source {
            Source::File(path) if path.is_dir() => Self::of_folder(path, options, ahead),
            _ => Self::of_one_file(source.clone(), options, ahead),
        }
    }

    /// The position of the first that can be read, or else of the first.
    pub fn first_readable(source: &Source, axes: Option<Axes>) -> Result<usize, SourceError> {
        let Source::File(path) = source else { return Ok(0) };
        if !path.is_dir() {
            return Ok(0);
        }
        let (files, _) = batch_of(path)?;
        let readable = files.iter().find(|(_, file)| crate::source::read(file, axes).is_ok());
        Ok(readable.unwrap_or(&files[0]).0)
    }

    /// Once all have been read: what to tell the user of a video that has ended well before its time.
    pub fn shortfall(&self) -> Option<String> {
        let (read, length) = (self.turn, self.length);
        (read + 2 + length / 20 < length).then(|| {
            format!("it ends after {read} frames of about {length}, so it may have been cut short")
        })
    }

    fn of_folder(path: &Path, options: FeedOptions, ahead: usize) -> Result<Self, SourceError> {
        let (files, note) = batch_of(path)?;
        let files: Arc<[_]> = files.into();
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(files.len());
        let reader = |first: usize| {
            let (files, (sender, receiver)) = (files.clone(), mpsc::sync_channel(ahead));
            let path = path.to_owned();
            thread::spawn(move || {
                let mut own = files.iter().skip(first).step_by(threads);
                own.try_for_each(|(position, file)| {
                    let label = Label { position: *position, name: folder::name(&path, file) };
                    sender.send(Some((label, Shot::of_file(file, options).map(Shot::reading))))
                })?;
                sender.send(None)
            });
            receiver
        };
        let readers = (0..threads).map(reader).collect();
        Ok(Self { length: files.len(), fps: folder::FPS, note, readers, turn: 0 })
    }

    /// A decoder cannot leave the thread that opened it.
    fn of_one_file(
        source: Source,
        options: FeedOptions,
        ahead: usize,
    ) -> Result<Self, SourceError> {
        let (opening, opened) = mpsc::channel();
        let (sender, receiver) = mpsc::sync_channel(8 * ahead);
        thread::spawn(move || {
            let title = source.title();
            match super::open(&source, options, &Arc::default()) {
                Err(error) => opening.send(Err(error)).ok()?,
                Ok(Opened::Camera(choice)) => {
                    let (index, cause) = (choice.index, CameraError::NeedsWindow);
                    opening.send(Err(SourceError::Camera { index, cause })).ok()?;
                }
                Ok(Opened::Still(shot)) => {
                    opening.send(Ok((1, folder::FPS))).ok()?;
                    let label = Label { position: 0, name: title };
                    sender.send(Some((label, Ok(shot.reading())))).ok()?;
                }
                Ok(Opened::Clip(mut clip)) => {
                    let Timeline { length, fps, .. } = clip.timeline(0);
                    opening.send(Ok((length, fps))).ok()?;
                    for position in 0.. {
                        let Some(shot) = clip.shot(position).transpose() else { break };
                        let label = Label { position, name: format!("{title}:{position}") };
                        let is_damaged = shot.is_err();
                        sender.send(Some((label, shot.map(Shot::reading)))).ok()?;
                        if is_damaged {
                            break;
                        }
                    }
                }
            }
            sender.send(None).ok()
        });
        let (length, fps) = opened.recv().expect("the reader says how opening went")?;
        Ok(Self { length, fps, note: None, readers: vec![receiver], turn: 0 })
    }
}

impl Iterator for Pictures {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let reader = self.readers.get(self.turn.checked_rem(self.readers.len())?)?;
        let item = reader.recv().expect("a reader says when it has finished");
        match item {
            Some(_) => self.turn += 1,
            None => self.readers.clear(),
        }
        item
    }
}

/// A folder's pictures or, if it has none, its arrays, with their positions; and a note of any that
/// are left out. Beside pictures, an array is more likely their labels or an earlier result.
#[expect(clippy::type_complexity)]
fn batch_of(path: &Path) -> Result<(Vec<(usize, PathBuf)>, Option<String>), SourceError> {
    let files = folder::sorted_files(path)?.into_iter().enumerate();
    let (arrays, pictures): (Vec<_>, Vec<_>) = files.partition(|(_, file)| folder::is_array(file));
    if pictures.is_empty() {
        return Ok((arrays, None));
    }
    let note = arrays.first().map(|(_, first)| {
        let others = if arrays.len() > 1 { " and other arrays are" } else { " is" };
        format!("{}{others} left out, since the folder has pictures", folder::name(path, first))
    });
    Ok((pictures, note))
}

impl Source {
    /// Whether it is a folder, a video or an animation. Reads the file's first bytes.
    pub fn is_sequence(&self) -> bool {
        let Self::File(path) = self else { return false };
        match FileKind::of(path) {
            Ok(FileKind::Other) => true,
            Ok(FileKind::Picture(format)) => {
                animation::count_frames(path, format).is_some_and(|frames| frames > 1)
            }
            _ => path.is_dir(),
        }
    }

    pub fn is_folder_of_arrays(&self) -> bool {
        let Self::File(path) = self else { return false };
        let Ok(files) = folder::members(path) else { return false };
        let mut files = files.peekable();
        files.peek().is_some() && files.all(|file| folder::is_array(&file))
    }
}
