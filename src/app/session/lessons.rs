//! A teacher's own lesson: opening its file, and taking in each save.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::Session;
use super::tasks::Effect;
use crate::base::progress::Progress;
use crate::draw::export;
use crate::learn::{self, Lesson, Place};
use crate::model::scene::{OwnLesson, Workspace};

/// The file is small, and reading it works however an editor saves and on any drive.
const POLL: Duration = Duration::from_millis(200);

pub(super) struct LessonWatch {
    path: PathBuf,
    texts: mpsc::Receiver<Result<Arc<str>, String>>,
    /// Dropping it ends the thread.
    _alive: mpsc::Sender<()>,
}

impl LessonWatch {
    fn new(path: &Path, wake: impl Fn() + Send + 'static) -> Self {
        let ((sender, texts), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let file = path.to_owned();
        std::thread::spawn(move || {
            let mut last = None;
            while ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                let text = Lesson::read(&file).map(|own| own.text).map_err(|it| format!("{it:#}"));
                // An editor may remove or empty the file on its way to saving, and a student has
                // only the scene.
                let is_there = file.is_file() && !text.as_ref().is_ok_and(|text| text.is_empty());
                if is_there && last.as_ref() != Some(&text) {
                    let _ = sender.send(last.insert(text).clone());
                    wake();
                }
            }
        });
        Self { path: path.into(), texts, _alive: alive }
    }
}

impl Session {
    pub(super) fn open_lesson(&mut self, path: PathBuf) {
        let read = move |_: &Progress| Lesson::read(&path);
        self.tasks.spawn("Opening", Effect::Edit, read, Self::turn_to_lesson);
    }

    pub(super) fn copy_lesson(&mut self, lesson: Arc<Lesson>, path: PathBuf) {
        let gpu = self.gpu.clone();
        let copy = move |_: &Progress| {
            export::text(&path, &learn::editable_copy(gpu, &lesson)?)?;
            Lesson::read(&path)
        };
        self.tasks.spawn("Copying the lesson", Effect::Outside, copy, |session, own: OwnLesson| {
            let told = format!("Edit {} in any text editor. Each save shows here.", own.name);
            session.turn_to_lesson(own);
            session.tell(told);
        });
    }

    fn turn_to_lesson(&mut self, mut own: OwnLesson) {
        self.take_in_lesson(own.text.clone());
        own.attempts = self.view.lesson.attempts().to_vec();
        (self.view.workspace, self.notice) = (Workspace::Learn, None);
        Place::open_own(own, &mut self.view.lesson);
    }

    /// Answers to questions that `text` lacks can still be recovered.
    fn take_in_lesson(&mut self, text: Arc<str>) {
        let before = self.file();
        Place::reread(text, &mut self.view.lesson);
        if self.view.lesson.attempts().len() < before.view.lesson.attempts().len() {
            self.document.set_aside(before);
        }
    }

    pub(super) fn follow_lesson(&mut self) {
        let path = self.view.lesson.own.as_ref().and_then(|own| own.path.as_deref());
        if self.lesson_watch.as_ref().map(|watch| &*watch.path) != path {
            self.lesson_watch = path.map(|path| LessonWatch::new(path, self.waker.callback()));
        }
        let newest = self.lesson_watch.as_ref().and_then(|watch| watch.texts.try_iter().last());
        match newest {
            Some(Ok(text)) => self.take_in_lesson(text),
            Some(Err(error)) => self.complain(error),
            None => {}
        }
    }
}
