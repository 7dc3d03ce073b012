//! What a view is given: the session to read, and the way to send it commands.

use std::path::PathBuf;

use super::cursor::Cursor;
use super::dialog::{Dialogs, Purpose};
use super::shell::Chrome;
use crate::app::session::{Command, Export, Session};
use crate::draw::display::Screen;
use crate::math::tensor::Shape;
use crate::model::network::Edit;
use crate::model::scene::{EXTENSION, Layer, View};

/// The session, and the state of the window that several views share.
pub(super) struct Shared {
    pub session: Session,
    pub screen: Screen,
    pub cursor: Cursor,
    pub chrome: Chrome,
    pub dialogs: Dialogs,
}

pub struct ViewContext<'a> {
    pub session: &'a Session,
    /// A copy for widgets to change. It is sent as a command if they have.
    pub view: View,
    pub ctx: egui::Context,
    pub screen: &'a Screen,
    pub cursor: &'a mut Cursor,
    pub chrome: &'a mut Chrome,
    pub dialogs: &'a mut Dialogs,
    commands: Vec<Command>,
}

impl Shared {
    /// Runs one part of the window, and then applies what it has sent.
    pub(super) fn run<R>(
        &mut self,
        ctx: &egui::Context,
        part: impl FnOnce(&mut ViewContext) -> R,
    ) -> R {
        let mut cx = ViewContext {
            session: &self.session,
            view: self.session.view().clone(),
            ctx: ctx.clone(),
            screen: &self.screen,
            cursor: &mut self.cursor,
            chrome: &mut self.chrome,
            dialogs: &mut self.dialogs,
            commands: Vec::new(),
        };
        let result = part(&mut cx);
        let ViewContext { view, commands, .. } = cx;
        if view != *self.session.view() {
            self.session.apply(Command::SetView(Box::new(view)));
        }
        for command in commands {
            self.session.apply(command);
        }
        result
    }
}

impl ViewContext<'_> {
    pub fn send(&mut self, command: Command) {
        self.commands.push(command);
    }

    pub fn tell(&mut self, text: impl std::fmt::Display) {
        self.send(Command::Tell(text.to_string()));
    }

    pub fn complain(&mut self, error: impl std::fmt::Display) {
        self.send(Command::Complain(format!("{error:#}")));
    }

    /// As [`Session::layer`], with the changes that have been sent but not yet applied: a field can
    /// hand over its text in the very frame in which a slider is clicked.
    pub fn layer(&self) -> Option<(Layer, Option<Shape>)> {
        let (layer, input) = self.session.layer()?;
        let sent = self.commands.iter().rev().find_map(|command| match command {
            Command::SetLayer(id, layer) if *id == self.session.controlled_layer() => Some(layer),
            _ => None,
        });
        Some((sent.map_or(layer, |sent| Layer::clone(sent)), input))
    }

    /// Lets `change` work on a copy of those settings, and sends that if it differs.
    pub fn change_layer(&mut self, change: impl FnOnce(&mut Layer)) {
        let Some((old, _)) = self.layer() else { return };
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            self.send(Command::SetLayer(self.session.controlled_layer(), Box::new(new)));
        }
    }

    /// The same for the edits of the trained layer with this name.
    pub(super) fn edit_layer(&mut self, name: &str, change: impl FnOnce(&mut Edit)) {
        let sent = self.commands.iter().rev().find_map(|command| match command {
            Command::SetEdit(edited, edit) if edited == name => Some(edit.clone()),
            _ => None,
        });
        let mut edit = sent.unwrap_or_else(|| Box::new(self.session.edit_of(name)));
        change(&mut edit);
        self.send(Command::SetEdit(name.into(), edit));
    }

    pub(super) fn silence(&mut self, layer: &str, map: usize, is_silenced: bool) {
        self.edit_layer(layer, |edit| match is_silenced {
            true => drop(edit.silenced.insert(map)),
            false => drop(edit.silenced.remove(&map)),
        });
    }

    pub(super) fn ask_to_open(&mut self, title: &str, purpose: Purpose) {
        self.ask_path(title, purpose, |path| Command::Open(vec![path]));
    }

    pub(super) fn ask_for_kernel(&mut self) {
        self.ask_path("Open a kernel's description or shader", Purpose::Open, Command::OpenKernel);
    }

    /// Asks where, if the scene has no file yet.
    pub fn save(&mut self) {
        match self.session.document().path() {
            Some(_) => self.send(Command::Save),
            None => self.save_as(),
        }
    }

    pub fn save_as(&mut self) {
        let name = format!("{}.{EXTENSION}", self.session.name());
        self.ask_path("Save the scene", Purpose::Save(name), Command::SaveAs);
    }

    pub fn export(&mut self, what: Export) {
        if let Some(refusal) = self.session.lack_of_results() {
            return self.complain(format_args!("there is nothing to export: {refusal}"));
        }
        let name = what.file_name(&self.session.name(), self.view.map);
        let theme = self.ctx.theme();
        let export = move |path: PathBuf| Command::Export(what, path, theme);
        self.ask_path(what.title(), Purpose::Save(name), export);
    }
}
