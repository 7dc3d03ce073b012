//! Every lesson with how much of it has been seen, and the steps of the one that is open.

use std::collections::BTreeSet;
use std::path::PathBuf;

use egui::{Button, RichText, Ui, vec2};

use crate::draw::display::theme;
use crate::draw::export;
use crate::learn::figure::Text;
use crate::learn::{LESSONS, Place};
use crate::ui::{ViewContext, icon, widgets};

/// In the data folder, with a line for each step.
const FILE: &str = "lessons-seen.txt";
const ROW: f32 = 20.0;

#[derive(Default)]
pub(super) struct Syllabus {
    /// Read when it is first shown.
    seen: Option<BTreeSet<String>>,
    /// The step that the list last scrolled to.
    shown: Option<Place>,
}

fn key(place: &Place) -> String {
    format!("{} {}", place.lesson.name, place.step + 1)
}

fn file(cx: &ViewContext) -> PathBuf {
    cx.session.document().data_folder.join(FILE)
}

fn read(cx: &ViewContext) -> BTreeSet<String> {
    std::fs::read_to_string(file(cx)).unwrap_or_default().lines().map(Into::into).collect()
}

impl Syllabus {
    pub(super) fn mark_seen(&mut self, cx: &ViewContext, place: &Place) {
        let seen = self.seen.get_or_insert_with(|| read(cx));
        if seen.insert(key(place)) {
            // Another window may have seen others.
            seen.extend(read(cx));
            let lines = String::from_iter(seen.iter().map(|key| format!("{key}\n")));
            let made = std::fs::create_dir_all(&cx.session.document().data_folder);
            if let Err(error) =
                made.map_err(Into::into).and_then(|()| export::text(&file(cx), &lines))
            {
                log::warn!("the lessons' progress is not kept: {error:#}");
            }
        }
    }

    /// Gives the step that was clicked.
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &ViewContext) -> Option<Place> {
        let (bookmark, colours) = (&cx.view.lesson, theme::colours(ui.ctx()));
        let (here, seen, mut chosen) =
            (Place::of(bookmark), self.seen.get_or_insert_with(|| read(cx)), None);
        let is_done = |place: &Place| match place.step().questions.is_empty() {
            true => seen.contains(&key(place)),
            false => place.open_question(bookmark).is_none(),
        };
        let tick = || RichText::new(icon::CHECK).color(colours.good);
        let plain = |markup: &str| Text::parse(markup, &colours).as_seen().to_string();
        let has_moved = self.shown.replace(here.clone()).is_none_or(|shown| shown != here);
        ui.spacing_mut().item_spacing.y = 0.0;
        ui.spacing_mut().button_padding = vec2(6.0, 1.0);
        ui.spacing_mut().interact_size.y = ROW;
        let row = |ui: &mut Ui, is_chosen, name: RichText, state: RichText| {
            let entry = Button::selectable(is_chosen, name).right_text(state).truncate();
            ui.add(entry.min_size(vec2(ui.available_width(), ROW)))
        };

        let built_in =
            LESSONS.iter().enumerate().map(|(i, it)| (format!("{}. ", i + 1), Place::first_of(it)));
        for (number, first) in
            Place::own(bookmark).map(|own| (String::new(), own)).into_iter().chain(built_in)
        {
            let (title, is_open) =
                (number + &plain(first.lesson.title()), first.lesson == here.lesson);
            let state = match (first.siblings().filter(is_done).count(), first.lesson.steps.len()) {
                (0, _) => RichText::new(""),
                (done, all) if done == all => tick(),
                (done, all) => RichText::new(format!("{done}/{all}")).small().weak(),
            };
            let name = RichText::new(&title);
            let name =
                if is_open { name.font(theme::strong(12.5)) } else { name.color(colours.weak) };
            let heading = row(ui, false, name, state).accessible_name(&title);
            if heading.clicked() {
                chosen = Some(first.clone());
            }
            if !is_open {
                continue;
            }
            let steps = ui.indent("steps", |ui| {
                let mut own = heading.rect;
                for place in first.siblings() {
                    let title = plain(place.step().title());
                    let state = if is_done(&place) { tick() } else { RichText::new("") };
                    let entry = row(ui, place == here, RichText::new(&title), state)
                        .accessible_name(&title);
                    if place == here {
                        own = entry.rect;
                    }
                    if entry.clicked() {
                        chosen = Some(place);
                    }
                }
                own
            });
            if has_moved {
                // All of the lesson if it fits, and otherwise the step.
                let all = heading.rect.union(steps.response.rect).expand(widgets::ROW_HEIGHT);
                let wanted = if all.height() < ui.clip_rect().height() { all } else { steps.inner };
                ui.scroll_to_rect_animation(wanted, None, egui::style::ScrollAnimation::none());
            }
        }
        chosen
    }
}
